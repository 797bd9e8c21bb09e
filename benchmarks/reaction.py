"""How long a burst of claims takes to re-score open orders and to raise the next one's score.

python -m benchmarks.reaction [--bundle DIR]

Two workers and real Kafka. The bundle is the sample's, and the orders are simulated.
"""

import time
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.common import print_table, work_option
from benchmarks.reliability.faults import sample_bundle
from doorstep.local import start_kafka
from doorstep_training.sample import sample_doors
from tests.streaming import Stream, eventually

PARTITIONS = 2
CLAIMS = 10
NUMBERS = count()


def order(stream: Stream, address: str, partition: int) -> tuple[str, float, str]:
    """Its id, its score for `lost` and its tier."""
    key = str(next(NUMBERS))
    stream.send(
        stream.topics.orders, key, {"order_id": key, "address": address}, partition=partition
    )
    stream.flush()
    risk = stream.output(stream.topics.order_risk, key)["risk"]
    return key, risk["scores"]["lost"], risk["tier"]


def burst(stream: Stream, address: str) -> list[str] | None:
    """None for a door whose tier is raised already."""
    waiting = [order(stream, address, partition) for partition in range(PARTITIONS)]
    if any(tier != "low" for _, _, tier in waiting):
        return None
    lost = [order(stream, address, 0)[0] for _ in range(CLAIMS)]
    started = time.monotonic()
    for key in lost:
        stream.send(stream.topics.deliveries, key, {"order_id": key, "defects": ["lost"]})
    stream.flush()
    for key, _, _ in waiting:
        stream.output(stream.topics.order_risk, key, rescored_because="signals")
    seconds = time.monotonic() - started
    after = min(order(stream, address, partition)[1] for partition in range(PARTITIONS))
    return [f"{waiting[0][1]:.3f}", f"{after:.3f}", f"{seconds:.1f}"]


@click.command()
@click.option("--bundle", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@work_option
def main(bundle: Path | None, work: Path) -> None:
    bundle = bundle or sample_bundle(work, seed=0)
    with (
        TemporaryDirectory() as folder,
        start_kafka() as kafka,
        Stream(kafka.address, Path(folder)) as stream,
    ):
        stream.create_topics(PARTITIONS)
        for _ in range(PARTITIONS):
            stream.start_worker(bundle)
        eventually(stream.check_shared)
        doors = [door.text for door in sample_doors() if not door.trouble]
        rows = [row for door in doors[:: len(doors) // 6] if (row := burst(stream, door))]
    print_table(["score before", "next score", "seconds until both workers had re-scored"], rows)


if __name__ == "__main__":
    main()
