"""The counting agent's ceiling, and whether its memory and state level off.

    python -m benchmarks.ledger [--events 1000000] [--days 200] [--cells 1000]

Simulated facts are decoded, counted, published and checkpointed as a worker does it, with no Kafka.
Only the agent's own CPU time is counted.
"""

import heapq
import random
import resource
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count, islice

import click
import h3
import orjson

from doorstep.hotspots import (
    Aggregator,
    Fact,
    HotspotSettings,
    OrderFact,
    OutcomeFact,
    Place,
    Store,
    Tick,
    decode_fact,
    encode_fact,
)
from doorstep.hotspots.settings import DAY, HOUR
from doorstep.times import parse_time

LABELS = ("lost", "damaged", "fake_return")
START = parse_time("2026-01-05")
FACTS_PER_ORDER = 2.12
BATCH = 1000
# What a worker that is catching up at this speed would do every two and every ten seconds.
BATCHES_PER_CHECKPOINT, BATCHES_PER_PUBLICATION = 30, 150


def simulated_facts(events: int, days: int, cells: int) -> Iterator[Fact]:
    """Orders with 5% edits and 3% repeats, their deliveries, and claims up to 30 days later."""
    rng = random.Random(0)
    rings = next(rings for rings in count() if 3 * rings * (rings + 1) + 1 >= cells)
    area = h3.grid_disk(h3.latlng_to_cell(42.37, -71.11, 9), rings)[:cells]
    places = [Place(cell, 30, (f"street{at}", f"town{at // 50}")) for at, cell in enumerate(area)]
    coming: list[tuple[float, int, Fact]] = []
    offsets = count()
    for number in count():
        now = START + number * days * DAY * FACTS_PER_ORDER / events
        while coming and coming[0][0] <= now:
            yield heapq.heappop(coming)[2]
        order_id, partition = f"order-{number}", number % 6
        scores = {label: round(rng.random() * 0.03, 5) for label in LABELS}
        edits = [None, now + HOUR] if rng.random() < 0.05 else [None]
        for edited in edits:
            at, offset = edited or now, next(offsets)
            order = OrderFact(
                *(order_id, now, at, f"orders/{partition}", offset, edited),
                place=rng.choice(places),
                scores=scores,
                flagged=rng.random() < 0.1,
            )
            for _ in range(1 + (rng.random() < 0.03)):
                heapq.heappush(coming, (at, next(offsets), order))
        delivered = now + rng.uniform(1, 3) * DAY
        reports: list[tuple[float, tuple[str, ...]]] = [(delivered, ())]
        if defects := tuple(label for label in LABELS if rng.random() < 0.015):
            reports.append((delivered + rng.uniform(0, 30) * DAY, defects))
        for at, defects in reports:
            offset = next(offsets)
            outcome = OutcomeFact(order_id, at, at, f"deliveries/{partition}", offset, "", defects)
            heapq.heappush(coming, (at, offset, outcome))


def ledger(events: int, days: int, cells: int) -> Iterator[list[bytes]]:
    facts = islice(simulated_facts(events, days, cells), events)
    for number in count(1):
        batch = list(islice(facts, BATCH))
        if not batch:
            return
        if number % BATCHES_PER_CHECKPOINT == 0:
            batch.append(Tick(number / 15))
        yield [encode_fact(fact) for fact in batch]


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


@click.command()
@click.option("--events", default=1_000_000, show_default=True)
@click.option("--days", default=200, show_default=True)
@click.option("--cells", default=1000, show_default=True)
def main(events: int, days: int, cells: int) -> None:
    settings, spent = HotspotSettings(), 0.0
    click.echo("| facts | day | orders held | state, MB | peak memory, MB |\n" + "|---" * 5 + "|")
    with closing(Store(None)) as store:
        aggregator = Aggregator(settings, store)
        for number, batch in enumerate(ledger(events, days, cells), 1):
            started = time.process_time()
            aggregator.apply(enumerate(map(decode_fact, batch), aggregator.offset + 1))
            aggregator.take_alerts()
            if number % BATCHES_PER_PUBLICATION == 0:
                for _, record in aggregator.take_hotspots():
                    orjson.dumps(record)
            if number % BATCHES_PER_CHECKPOINT == 0:
                aggregator.checkpoint()
            spent += time.process_time() - started
            if number % (4 * BATCHES_PER_CHECKPOINT) == 0:
                day = ((aggregator.now or START) - START) / DAY
                click.echo(
                    f"| {number * BATCH:,} | {day:.0f} | {store.orders:,} "
                    f"| {store.size / 2**20:.0f} | {peak_megabytes():.0f} |"
                )
        aggregator.checkpoint()
        click.echo(f"\n{events / spent:,.0f} facts a second of CPU time")
        report_recovery(settings, store)


def report_recovery(settings: HotspotSettings, store: Store) -> None:
    marks = [time.process_time()]
    aggregator = Aggregator(settings, store)
    marks.append(time.process_time())
    records = list(aggregator.take_hotspots())
    marks.append(time.process_time())
    with store.snapshot() as snapshot:
        chunks = list(snapshot.chunks)
    marks.append(time.process_time())
    with closing(Store(None)) as restored:
        restored.restore(chunks)
    marks.append(time.process_time())
    steps = (
        "restart",
        f"publish all {len(records):,} records",
        f"snapshot of {sum(map(len, chunks)) / 2**20:.0f} MB",
        "restore",
    )
    for step, start, end in zip(steps, marks, marks[1:], strict=False):
        click.echo(f"{step}: {end - start:.2f} s")


if __name__ == "__main__":
    main()
