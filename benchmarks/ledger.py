"""What the ledger costs: restoring orders after a lost disk, summing them, and learning from them.

    python -m benchmarks.ledger [--orders 200000] [--days 55] [--doors 200000] [--cells 4000]

Simulated facts go through the worker's own code, with no Kafka. Each of the three steps has a
process of its own, which starts with no disk and reads what the step before it published.
"""

import heapq
import pickle
import random
import resource
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import h3

from benchmarks.common import print_table
from doorstep.agents.count.ledger import FACTS_AT_ONCE
from doorstep.agents.enrich.live import PAGES_AT_ONCE
from doorstep.common.garbage import collect_less_often
from doorstep.enrich.learned import Learned
from doorstep.enrich.pipeline import Pipeline
from doorstep.hotspots.settings import DAY, HOUR, HotspotSettings
from doorstep.hotspots.summing import Summing
from doorstep.orders import (
    Event,
    OrderFact,
    OutcomeFact,
    Place,
    Tick,
    digest,
    encode_fact,
    key_of,
    place_at,
)
from doorstep.orders.facts import TICK_KEY, ledger_key
from doorstep.orders.partition import LedgerPartition
from doorstep.times import parse_time

LABELS = ("lost", "damaged", "fake_return")
START = parse_time("2026-01-05")
SETTINGS = HotspotSettings()
# About what a worker that is catching up gets through between two checkpoints.
BATCHES_A_CHECKPOINT = 60


def simulated_facts(orders: int, days: int, doors: int, cells: int) -> Iterator[Event]:
    """Orders with 5% edits and 3% repeats, their deliveries, and claims up to 30 days later.

    The orders go to each door in turn. Each door has one customer, and each delivery a GPS fix.
    """
    rng = random.Random(0)
    rings = next(rings for rings in count() if 3 * rings * (rings + 1) + 1 >= cells)
    area = [*map(h3.cell_to_latlng, h3.grid_disk(h3.latlng_to_cell(42.37, -71.11, 9), rings))]
    coming: list[tuple[float, int, Event]] = []
    offsets = count()
    for number in range(orders):
        now = START + number * days * DAY / orders
        while coming and coming[0][0] <= now:
            yield heapq.heappop(coming)[2]
        order_id, partition, door = f"order-{number}", number % 6, number % doors
        at = door * 7919 % cells
        lat, lon = area[at][0] + door % 23 * 1e-4 - 1e-3, area[at][1] + door % 29 * 1e-4 - 1e-3
        gps, words = place_at(lat, lon), (f"street{at}", f"town{at // 50}")
        place = Place(gps.cell, 30, words, lat, lon, "address", ", ".join(words))
        scores = {label: round(rng.random() * 0.03, 5) for label in LABELS}
        for edited in [None, now + HOUR] if rng.random() < 0.05 else [None]:
            order = OrderFact(
                *(order_id, now, edited or now, f"orders/{partition}", next(offsets), edited),
                place=place,
                scores=scores,
                flagged=rng.random() < 0.1,
                door=digest(f"door {door}"),
                door_id=digest(f"id {door}"),
                household=digest(f"home {door}"),
                customer=digest(f"customer {door}"),
                value=60,
            )
            for _ in range(1 + (rng.random() < 0.03)):
                heapq.heappush(coming, (order.received, next(offsets), order))
        delivered = now + rng.uniform(1, 3) * DAY
        reports: list[tuple[float, tuple[str, ...]]] = [(delivered, ())]
        if defects := tuple(label for label in LABELS if rng.random() < 0.015):
            reports.append((delivered + rng.uniform(0, 30) * DAY, defects))
        for known, defects in reports:
            offset, source = next(offsets), f"deliveries/{partition}"
            outcome = OutcomeFact(order_id, known, known, source, offset, "", defects, gps)
            heapq.heappush(coming, (known, offset, outcome))


def restore(folder: Path, *shop: int) -> tuple[int, float]:
    """All as one partition. Making the facts is not timed."""
    fold = LedgerPartition(folder / "ledger.sqlite", 1, SETTINGS.join_horizon)
    facts, offset, seconds = simulated_facts(*shop), 0, 0.0
    with (folder / "counts").open("wb") as topic:
        for number in count(1):
            keyed = [
                (ledger_key(key_of(f.order_id), f), encode_fact(f))
                for f in islice(facts, FACTS_AT_ONCE)
            ]
            is_last = not keyed
            records = [
                (at, *each)
                for at, each in enumerate(keyed or [(TICK_KEY, encode_fact(Tick(0)))], offset)
            ]
            offset, started = offset + len(records), time.process_time()
            fold.apply(records, offset)
            if is_last or number % BATCHES_A_CHECKPOINT == 0:
                while (output := fold.take()).pages:
                    pickle.dump(output.pages, topic)
                fold.checkpoint()
            seconds += time.process_time() - started
            if is_last:
                fold.close()
                return offset, seconds
    raise AssertionError


def published(folder: Path) -> Iterator[list[tuple[bytes, bytes | None]]]:
    with (folder / "counts").open("rb") as topic:
        while topic.peek(1):
            yield pickle.load(topic)


def sum_up(folder: Path) -> None:
    summing = Summing(folder / "totals.sqlite", HotspotSettings(alert_windows=()), None, {})
    for pages in published(folder):
        summing.receive([(0, *page) for page in pages])
    summing.finish(Tick(0, final=True), {0: 0})
    summing.begin_totals(0)
    summing.next_hotspots(10**9)
    summing.take_parts()


def learn(folder: Path) -> None:
    learned = Learned(Pipeline.open(None), folder / "signals.sqlite")
    for pages in published(folder):
        for start in range(0, len(pages), PAGES_AT_ONCE):
            learned.receive([(0, *page) for page in pages[start : start + PAGES_AT_ONCE]])
            if start % 1000 == 0:
                learned.save()
    learned.save()
    learned.close()


def measured(step: Callable[..., Any], *arguments: Any) -> tuple[Any, float, float]:
    collect_less_often()
    started = time.process_time()
    result = step(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return result, time.process_time() - started, peak


@click.command()
@click.option("--orders", default=200_000, show_default=True)
@click.option("--days", default=55, show_default=True)
@click.option("--doors", default=200_000, show_default=True)
@click.option("--cells", default=4000, show_default=True)
def main(orders: int, days: int, doors: int, cells: int) -> None:
    steps = {
        "a partition's owner restores": (restore, "ledger", (orders, days, doors, cells)),
        "the leader sums": (sum_up, "totals", ()),
        "every worker learns": (learn, "signals", ()),
    }
    rows = []
    with TemporaryDirectory() as folder:
        for name, (step, file, more) in steps.items():
            with ProcessPoolExecutor(1) as process:
                result, seconds, peak = process.submit(measured, step, Path(folder), *more).result()
            if result:
                facts, seconds = result
            size = Path(folder, f"{file}.sqlite").stat().st_size / orders
            rows.append([name, *(f"{n:,.0f}" for n in (seconds, facts / seconds, size, peak))])
    header = "CPU seconds", "facts a second", "bytes on disk an order", "peak memory, MB"
    print_table([f"{orders:,} orders, {facts:,} facts", *header], rows)


if __name__ == "__main__":
    main()
