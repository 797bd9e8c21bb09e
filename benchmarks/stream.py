"""One worker's throughput, latency and memory, with Kafka, Triton and the client on this machine.

python -m benchmarks.stream DATA_FOLDER [--set simulated-deliveries]
"""

import json
import random
import re
import sys
import threading
import time
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from confluent_kafka import OFFSET_END

from benchmarks import remembering
from benchmarks.common import (
    bundle_for,
    data_argument,
    data_file,
    print_table,
    read_rows,
    work_option,
)
from doorstep.bundle import Bundle
from doorstep.local import start_kafka, start_triton
from doorstep.local.process import Process
from doorstep_training.noise import add_noise
from tests.streaming import Stream, Worker, eventually

WARM_UP_EVENTS = 3000
STAGES = (
    *("follow", "decode", "clean", "encode", "geocode", "risk", "verdict"),
    *("route", "publish", "count", "totals"),
)
ORDER_IDS = count()


def distinct_addresses(history: Path) -> Iterator[str]:
    """The history's addresses, six in seven with generated noise, and none of them twice."""
    rng, seen = random.Random(0), set()
    texts = [row["address"] for row in read_rows(history)]
    rng.shuffle(texts)
    for text in cycle(texts):
        typed = add_noise(text, rng) if rng.random() < 6 / 7 else text
        if typed not in seen:
            seen.add(typed)
            yield typed


def orders(addresses: Iterator[str], events: int) -> list[tuple[str, str]]:
    keyed = ((str(next(ORDER_IDS)), text) for text in islice(addresses, events))
    return [(key, json.dumps({"order_id": key, "address": text})) for key, text in keyed]


def throughput(stream: Stream, records: list[tuple[str, str]]) -> float:
    """Events a second, from the first one sent to the last one on `order-risk`."""
    topics = stream.topics
    wanted = stream.length(topics.order_risk) + len(records)
    started = time.perf_counter()
    for number, (key, value) in enumerate(records, 1):
        stream.send(topics.orders, key, value)
        if number % 50_000 == 0:
            stream.flush()
    stream.flush()

    def arrived() -> None:
        assert stream.length(topics.order_risk) >= wanted

    eventually(arrived, patience=3600, every=0.2)
    return len(records) / (time.perf_counter() - started)


def latencies(stream: Stream, records: list[tuple[str, str]], rate: int) -> list[float]:
    """Milliseconds from when each order was due to be sent until a consumer has its output."""
    consumer = stream.consumer("latency")
    partitions = stream.partitions(stream.topics.order_risk)
    for partition in partitions:
        partition.offset = OFFSET_END
    consumer.assign(partitions)
    consumer.poll(2)
    started = time.perf_counter() + 0.1
    due = {key.encode(): started + number / rate for number, (key, _) in enumerate(records)}

    def send() -> None:
        for key, value in records:
            time.sleep(max(0, due[key.encode()] - time.perf_counter()))
            stream.send(stream.topics.orders, key, value)
        stream.flush()

    sender = threading.Thread(target=send)
    sender.start()
    taken: dict[bytes, float] = {}
    while len(taken) < len(records):
        record = consumer.poll(120)
        if record is None:
            raise click.ClickException("the outputs stopped coming")
        taken.setdefault(record.key(), 1000 * (time.perf_counter() - due[record.key()]))
    sender.join()
    consumer.close()
    return list(taken.values())


def peak_megabytes(worker: Worker) -> float:
    status = Path(f"/proc/{worker.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def spent(worker: Worker) -> dict[str, float]:
    stages = {name: worker.metric("doorstep_stage_seconds_sum", stage=name) for name in STAGES}
    return stages | {"worker's CPU": worker.metric("process_cpu_seconds_total")}


def measure_worker(
    stream: Stream, worker: Worker, addresses: Iterator[str], events: int, rate: int, seconds: int
) -> Iterator[tuple[str, str]]:
    throughput(stream, orders(addresses, WARM_UP_EVENTS))
    records, before = orders(addresses, events), spent(worker)
    yield "events a second, hotspots on", f"{throughput(stream, records):,.0f}"
    for name, total in spent(worker).items():
        yield f"  {name}, µs an event", f"{1e6 * (total - before[name]) / events:.0f}"
    if seconds:
        taken = latencies(stream, orders(addresses, rate * seconds), rate)
        for percentile in (50, 95, 99):
            yield f"p{percentile} at {rate} a second, ms", f"{np.percentile(taken, percentile):.1f}"
    yield "worker's peak memory, MB", f"{peak_megabytes(worker):.0f}"


def measure_transport(stream: Stream, addresses: list[str], events: int) -> str:
    throughput(stream, orders(cycle(addresses), WARM_UP_EVENTS))
    return f"{throughput(stream, orders(cycle(addresses), events)):,.0f}"


@click.command()
@data_argument
@click.option("--set", "name", default="baltimore", show_default=True)
@click.option("--events", default=40_000, show_default=True)
@click.option("--rate", default=500, show_default=True, help="For the latency.")
@click.option("--seconds", default=40, show_default=True, help="For the latency. 0 skips it.")
@click.option("--transport/--no-transport", default=True, help="Also time it without the models.")
@work_option
def main(
    data: Path, name: str, events: int, rate: int, seconds: int, transport: bool, work: Path
) -> None:
    bundle = bundle_for(data, name, work).resolve()
    addresses = distinct_addresses(data_file(data, name, "history"))
    with (
        TemporaryDirectory() as folder,
        start_kafka() as kafka,
        start_triton(Bundle.open(bundle).model_repository) as triton,
    ):

        def new_stream() -> Stream:
            stream = Stream(kafka.address, Path(folder))
            stream.create_topics(partitions=6)
            return stream

        with new_stream() as stream:
            worker = stream.start_worker(bundle, "--triton", triton.address)
            rows = list(measure_worker(stream, worker, addresses, events, rate, seconds))
        few = list(islice(addresses, 200))
        if transport:
            with new_stream() as stream:
                stream.program = remembering.PROGRAM
                stream.start_worker(bundle, "--triton", triton.address)
                measured = measure_transport(stream, few, 3 * events)
                rows.append(("events a second, all but the enrichment", measured))
        if transport and find_spec("quixstreams"):
            with new_stream() as stream:
                peer = Path(__file__).with_name("quix_pass_through.py")
                names = (stream.topics.orders, stream.topics.order_risk)
                command = [sys.executable, "-P", str(peer), kafka.address, *names]
                with Process("Quix Streams", command, Path(folder, "quix.log")):
                    measured = measure_transport(stream, few, 3 * events)
                rows.append(("events a second, Quix Streams pass-through", measured))
        elif transport:
            click.echo("quixstreams is not installed, so it was left out", err=True)
    print_table([name, "measured"], rows)


if __name__ == "__main__":
    main()
