"""Simulated orders through three brokers with SCRAM, TLS and only the printed ACLs, as they fail.

python -m benchmarks.reliability.broker_faults --events 1000000
"""

import asyncio
import json
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from benchmarks.common import print_table, work_option
from benchmarks.reliability.faults import sample_bundle
from doorstep.bundle import Bundle
from doorstep.kafka import KafkaConnection
from doorstep.kafka.publisher import Message, Publisher
from doorstep.kafka.reader import Offsets, Reader, following
from doorstep.local import Kafka, start_triton
from tests import managed, shop
from tests.servers import make_certificates
from tests.streaming import PATIENCE_S, Stream, eventually

WORKERS = 2
# Enough keys to reach every partition.
PROBES = 40


class BrokerFaultRun:
    """Each fault strikes while a share of the records is being worked."""

    def __init__(self, stream: Stream, brokers: Sequence[Kafka], certificates: Any) -> None:
        self.stream, self.brokers = stream, brokers
        self.login = managed.scram_flags(brokers, certificates)
        self.probes: list[shop.Record] = []
        # From each fault until every partition gives output again, with the broker still out.
        self.pauses: dict[str, float] = {}

    def run(
        self, events: int, faults: Sequence[Callable[[], None]], bundle: Path, *flags: object
    ) -> dict[str, int]:
        """Raises AssertionError, naming the first difference, unless the outputs are exact."""
        stream, records = self.stream, shop.traffic(events, seed=1)
        managed.provide(self.brokers, managed.printed_needs(stream))
        flags = (*self.login, "--address-wait", 10, "--publish-every", 2, *flags)
        workers = [stream.start_worker(bundle, *flags) for _ in range(WORKERS)]
        for worker in workers:
            worker.logged("ready")
        *shares, last = shop.shares(records, len(faults) + 1)
        for fault, share in zip(faults, shares, strict=True):
            # A long run's backlog is worked off first, or it would count as a pause.
            *ahead, struck = shop.shares(share, 1 + len(share) // 2000)
            if ahead:
                shop.send(stream, [record for part in ahead for record in part])
                stream.settle()
            shop.send(stream, struck)
            click.echo(fault.__name__.replace("_", " "), err=True)
            fault()
            self.wait_until_in_sync()
        shop.send(stream, last)
        stream.settle()
        sent = records + self.probes
        found: dict[str, int] = eventually(lambda: shop.check_outputs(stream, sent), 900, every=3)
        return found | eventually(lambda: shop.check_counts(stream), 900, every=3)

    def kill_the_ledgers_leader(self) -> None:
        self.probe("leader killed", killed(self.leader_of(self.stream.topics.ledger)))

    def freeze_the_ledgers_leader(self) -> None:
        self.probe("leader frozen", self.leader_of(self.stream.topics.ledger).frozen())

    def freeze_the_groups_coordinator(self) -> None:
        self.probe("coordinator frozen", self.leader_of("__consumer_offsets").frozen())

    def freeze_the_clusters_controller(self) -> None:
        """The worst case, since another must be elected before it can be fenced."""
        quorum = self.brokers[0].log.with_name("data") / "__cluster_metadata-0" / "quorum-state"
        controller = self.brokers[json.loads(quorum.read_bytes())["leaderId"] - 1]
        self.probe("controller frozen", controller.frozen())

    def restart_each_broker(self) -> None:
        for broker in self.brokers:
            broker.stop()
            broker.start()
            self.wait_until_in_sync()

    def leader_of(self, topic: str) -> Kafka:
        listed = managed.admin_of(self.brokers).list_topics(timeout=PATIENCE_S)
        return self.brokers[listed.topics[topic].partitions[0].leader - 1]

    def wait_until_in_sync(self) -> None:
        admin = managed.admin_of(self.brokers)

        def in_sync() -> None:
            listed = admin.list_topics(timeout=PATIENCE_S)
            assert len(listed.brokers) == len(self.brokers)
            for topic in listed.topics.values():
                assert all(len(p.isrs) == len(p.replicas) for p in topic.partitions.values())

        eventually(in_sync, every=0.5)

    def probe(self, name: str, fault: AbstractContextManager[object]) -> None:
        """Its producer is at work before the fault, as a shop's is.

        A new one could wait 30 s for its id, which a broker may ask of a frozen controller.
        """

        async def timed() -> None:
            connection, topics = KafkaConnection(self.stream.broker), self.stream.topics
            async with (
                following(connection, [topics.order_risk]) as reader,
                Publisher(connection) as publisher,
            ):
                await publisher.publish(self._erasures(1))
                positions = await reader.ends(reader.partitions)
                with fault:
                    started, erasures = time.monotonic(), self._erasures(PROBES)
                    await publisher.publish(erasures)
                    await _until_out(reader, positions, {each.key for each in erasures})
                    self.pauses[name] = time.monotonic() - started

        asyncio.run(asyncio.wait_for(timed(), PATIENCE_S))

    def _erasures(self, count: int) -> list[Message]:
        """Of orders that never were."""
        keys = [f"probe-{len(self.probes) + number}" for number in range(count)]
        self.probes += [shop.Record(shop.END, "orders", key, None) for key in keys]
        return [Message(self.stream.topics.orders, key.encode(), None) for key in keys]


async def _until_out(reader: Reader, positions: Offsets, keys: set[bytes | None]) -> None:
    while keys:
        async for batch in reader.read(positions, await reader.ends(reader.partitions)):
            keys -= {record.key for record in batch.records}
            positions |= batch.positions
        await asyncio.sleep(0.2)


@contextmanager
def killed(broker: Kafka) -> Iterator[None]:
    broker.kill()
    yield
    broker.start()


@click.command()
@click.option("--events", default=100_000, show_default=True)
@click.option("--bundle", type=Path, help="By default, one trained on the demo's history.")
@work_option
def main(events: int, bundle: Path | None, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    bundle = bundle or sample_bundle(work, seed=0)
    with TemporaryDirectory(dir=work) as folder:
        certificates = make_certificates(Path(folder).resolve())
        with (
            managed.start_managed(3, certificates) as brokers,
            start_triton(Bundle.open(bundle).model_repository) as triton,
            Stream(managed.addresses(brokers), Path(folder).resolve()) as stream,
        ):
            run = BrokerFaultRun(stream, brokers, certificates)
            faults = (
                run.kill_the_ledgers_leader,
                run.freeze_the_ledgers_leader,
                run.restart_each_broker,
                run.freeze_the_clusters_controller,
                run.freeze_the_groups_coordinator,
            )
            try:
                found = run.run(events, faults, bundle.resolve(), "--triton", triton.address)
            except BaseException:
                kept = shutil.copytree(folder, work / "broker-faults", dirs_exist_ok=True)
                click.echo(f"failed; the workers' logs are in {kept}", err=True)
                raise
    print_table(["events", *found, "result"], [[events, *found.values(), "exact"]])
    print_table(
        ["fault", "seconds without output"], [[k, round(s, 1)] for k, s in run.pauses.items()]
    )


if __name__ == "__main__":
    main()
