"""A worker's peak memory on a backlog of huge records that gzip has made tiny.

python -m benchmarks.reliability.backlog [--records 900] [--megabytes 2]
"""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.common import print_table
from benchmarks.stream import peak_megabytes
from doorstep.local import start_kafka
from tests.streaming import Stream

LIMIT_MB = 1500
PARTITIONS = 3


@click.command()
@click.option("--records", default=900, show_default=True)
@click.option("--megabytes", default=2, show_default=True)
@click.option("--bundle", type=click.Path(exists=True, resolve_path=True, path_type=Path))
def main(records: int, megabytes: int, bundle: Path | None) -> None:
    with (
        TemporaryDirectory() as folder,
        start_kafka() as kafka,
        Stream(kafka.address, Path(folder)) as stream,
    ):
        stream.create_topics(PARTITIONS)
        topics, producer = stream.topics, stream.producer(**{"compression.type": "gzip"})
        for number in range(records):
            huge = {"order_id": f"huge-{number}", "address": "a" * (megabytes * 10**6)}
            good = {"order_id": number, "address": f"{number + 1} Main St, Manchester, CT"}
            for order in (huge, good):
                key, partition = str(order["order_id"]), number % PARTITIONS
                producer.produce(topics.orders, json.dumps(order), key, partition)
            producer.flush()
        started = time.monotonic()
        worker = stream.start_worker(bundle)
        stream.settle()
        letters, orders = stream.length(topics.dead_letters), stream.length(topics.order_risk)
        peak = peak_megabytes(worker)
        row = [letters, orders, f"{peak:.0f}", f"{time.monotonic() - started:.0f}"]
    print_table(["dead letters", "good orders out", "peak memory, MB", "seconds"], [row])
    if peak > LIMIT_MB or min(letters, orders) < records:
        raise click.ClickException(f"every record should be out, within {LIMIT_MB} MB")


if __name__ == "__main__":
    main()
