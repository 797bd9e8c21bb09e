"""The ceilings of the ledger and of the signals, and whether their state levels off.

    python -m benchmarks.ledger [--events 240000] [--days 6] [--doors 100000] [--cells 1000]

Simulated facts go through the worker's own fold, with no Kafka, and its signals go on to a
follower as every worker has. Only their CPU time is counted.
"""

import heapq
import random
import resource
import sys
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import h3

from benchmarks.common import print_table
from doorstep.agents.count.fold import FoldSettings, LedgerFold
from doorstep.hotspots.settings import DAY, HOUR
from doorstep.orders import Fact, OrderFact, OutcomeFact, Place, Tick, digest, encode_fact, place_at
from doorstep.orders.door_records import door_of_key
from doorstep.risk.signals import SignalState
from doorstep.times import parse_time

LABELS = ("lost", "damaged", "fake_return")
START = parse_time("2026-01-05")
FACTS_PER_ORDER = 2.12
BATCH = 1000
# What a worker that is catching up at this speed would do every two and every ten seconds.
BATCHES_PER_TICK, BATCHES_PER_CHECKPOINT = 10, 40
READINGS = 6
# A dict's slot and a key of the follower's, beside the value itself.
KEY_BYTES = 36 + 40


def simulated_facts(events: int, days: int, doors: int, cells: int) -> Iterator[Fact]:
    """Orders with 5% edits and 3% repeats, their deliveries, and claims up to 30 days later.

    The orders go to each door in turn. Each door has one customer, and each delivery a GPS fix.
    """
    rng = random.Random(0)
    rings = next(rings for rings in count() if 3 * rings * (rings + 1) + 1 >= cells)
    area = [*map(h3.cell_to_latlng, h3.grid_disk(h3.latlng_to_cell(42.37, -71.11, 9), rings))]
    coming: list[tuple[float, int, Fact]] = []
    offsets = count()
    for number in count():
        now = START + number * days * DAY * FACTS_PER_ORDER / events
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


def ledger(facts: Iterator[Fact]) -> Iterator[list[tuple[int, bytes]]]:
    offsets = count()
    for number in count(1):
        batch = list(islice(facts, BATCH))
        if not batch:
            return
        if number % BATCHES_PER_TICK == 0:
            batch.append(Tick(number / 5))
        yield [(next(offsets), encode_fact(fact)) for fact in batch]


def megabytes(signals: SignalState) -> tuple[float, float]:
    """On the topic once it is compacted, and in a worker's memory."""
    values = [value for _, value in signals.items()]
    in_memory = sum(map(sys.getsizeof, values)) + KEY_BYTES * len(values)
    return (sum(map(len, values)) + 8 * len(values)) / 2**20, in_memory / 2**20


@click.command()
@click.option("--events", default=240_000, show_default=True)
@click.option("--days", default=6, show_default=True)
@click.option("--doors", default=100_000, show_default=True)
@click.option("--cells", default=1000, show_default=True)
def main(events: int, days: int, doors: int, cells: int) -> None:
    fold, follower = LedgerFold(), SignalState()
    folding = following = 0.0
    published, rows = 0, []
    with TemporaryDirectory() as folder:
        path = Path(folder, "counts.sqlite")
        fold.open(path)
        fold.start(FoldSettings())
        facts = islice(simulated_facts(events, days, doors, cells), events)
        for number, batch in enumerate(ledger(facts), 1):
            is_reading = number % max(1, events // BATCH // READINGS) == 0
            started = time.process_time()
            fold.apply(batch)
            fold.take_alerts()
            signals = fold.take_signals()
            if number % BATCHES_PER_CHECKPOINT == 0 or is_reading:
                fold.begin_totals()
                fold.next_totals(sys.maxsize)
                fold.checkpoint()
            folded = time.process_time()
            for key, value in signals:
                if not door_of_key(key):
                    follower.receive(key, value)
            folding, following = (
                folding + folded - started,
                following + time.process_time() - folded,
            )
            published += len(signals)
            if is_reading:
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
                counts = number * BATCH, number * BATCH * days / events, fold.count_orders()
                sizes = path.stat().st_size / 2**20, len(follower), *megabytes(follower), peak
                rows.append([f"{each:,.0f}" for each in (*counts, *sizes)])
        header = ["facts", "day", "orders held", "counts on disk, MB", "signal keys"]
        print_table([*header, "on the topic, MB", "in a worker, MB", "peak memory, MB"], rows)
        click.echo(f"\nledger: {events / folding:,.0f} facts a second of CPU time")
        click.echo(f"signals: {published / events:.1f} records a fact")
        click.echo(f"following them: {events / following:,.0f} facts a second of CPU time")
        report_recovery(fold, path)


def report_recovery(fold: LedgerFold, path: Path) -> None:
    fold.checkpoint()
    fold.close()
    marks = [time.process_time()]
    fold.open(path)
    fold.start(FoldSettings())
    marks.append(time.process_time())
    fold.begin_snapshot()
    chunks = list(iter(fold.next_chunk, None))
    marks.append(time.process_time())
    fold.close()
    fold.open(path.with_name("restored.sqlite"))
    fold.restore(chunks)
    marks.append(time.process_time())
    fold.close()
    steps = ("restart", f"snapshot of {sum(map(len, chunks)) / 2**20:.0f} MB", "restore")
    for step, start, end in zip(steps, marks, marks[1:], strict=False):
        click.echo(f"{step}: {end - start:.2f} s")


if __name__ == "__main__":
    main()
