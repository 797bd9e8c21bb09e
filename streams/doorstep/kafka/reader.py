"""Reads committed records by offset, in no consumer group and committing nothing.

`following` gives a worker a reader that waits out any outage. `open_reader` gives a command one
that fails with the cause instead.
"""

import math
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, TypeAlias, TypeVar

from aiokafka import AIOKafkaConsumer, ConsumerRecord, OffsetAndMetadata, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import CoordinatorNotAvailableError, KafkaError, UnknownTopicOrPartitionError

from doorstep.common.errors import DoorstepError
from doorstep.kafka.clients import new_admin, new_consumer
from doorstep.kafka.connection import KafkaConnection
from doorstep.kafka.errors import BrokerUnreachableError
from doorstep.kafka.retries import patiently

T = TypeVar("T")
Record: TypeAlias = ConsumerRecord
Offsets = dict[TopicPartition, int]
# The offsets to read in each partition. Compaction and transactions leave gaps in them.
Spans = Mapping[TopicPartition, range]

READ_RECORDS = 2000
COMMAND_TIMEOUT_S = 60


@dataclass(frozen=True, repr=False)
class Batch:
    """`positions` are the offsets to go on from. They step over transactions' markers too."""

    records: list[Record]
    positions: Offsets


def source_of(partition: TopicPartition | Record) -> str:
    return f"{partition.topic}/{partition.partition}"


class Reader:
    """Runs one read at a time, and keeps every partition paused until it is known to have news.

    A broker answers one request at a time on a connection, so a fetch that waited for records
    would hold up the question that the worker asks before every batch: where do the topics end?
    """

    def __init__(
        self, consumer: AIOKafkaConsumer, admin: AIOKafkaAdminClient, patient: bool
    ) -> None:
        self.admin = admin
        self.partitions: list[TopicPartition] = []
        self._consumer = consumer
        self._patient = patient

    async def topics(self) -> dict[str, list[int]]:
        """Every topic's partitions. Asking for one by name would have most brokers create it."""
        described: list[dict[str, Any]] = await self._ask("list topics", self.admin.describe_topics)
        return {
            topic["topic"]: sorted(each["partition"] for each in topic["partitions"])
            for topic in described
        }

    async def follow(self, topics: Iterable[str]) -> None:
        """Finds the partitions of topics that exist. Call it again to notice new ones."""
        names = sorted(topics)

        async def find() -> list[TopicPartition]:
            described: list[dict[str, Any]] = await self.admin.describe_topics(names)
            if unknown := [topic["topic"] for topic in described if not topic["partitions"]]:
                raise UnknownTopicOrPartitionError(*unknown)
            return sorted(
                TopicPartition(topic["topic"], each["partition"])
                for topic in described
                for each in topic["partitions"]
            )

        self._assign(await self._ask("describe its topics", find))

    def of(self, *topics: str) -> list[TopicPartition]:
        return [partition for partition in self.partitions if partition.topic in topics]

    async def starts(self, partitions: list[TopicPartition]) -> Offsets:
        ask = partial(self._consumer.beginning_offsets, partitions)
        return dict(await self._ask("list offsets", ask))

    async def ends(self, partitions: list[TopicPartition]) -> Offsets:
        """Up to the first transaction that is still open."""
        ask = partial(self._consumer.end_offsets, partitions)
        return dict(await self._ask("list offsets", ask))

    async def firsts_since(self, partitions: list[TopicPartition], since: float) -> Offsets:
        """Each partition's first record stamped `since` or later, where it has one."""
        times = dict.fromkeys(partitions, max(0, int(since * 1000)))
        found = await self._ask("list offsets", partial(self._consumer.offsets_for_times, times))
        return {partition: first.offset for partition, first in found.items() if first}

    async def spans(
        self, topics: Iterable[str], since: float | None = None
    ) -> dict[TopicPartition, range]:
        """All that the topics hold now, or all from the first record stamped `since` or later.

        A topic that does not exist has no spans.
        """
        known = await self.topics()
        wanted = [TopicPartition(name, number) for name in topics for number in known.get(name, ())]
        if not wanted:
            return {}
        ends = await self.ends(wanted)
        if since is None:
            starts = await self.starts(wanted)
        else:
            starts = ends | await self.firsts_since(wanted, since)
        return {each: range(min(starts[each], ends[each]), ends[each]) for each in wanted}

    async def commits(
        self, group: str, partitions: list[TopicPartition]
    ) -> dict[TopicPartition, OffsetAndMetadata]:
        async def attempt() -> dict[TopicPartition, OffsetAndMetadata]:
            found = await self.admin.list_consumer_group_offsets(group, partitions=partitions)
            # aiokafka drops the error of a coordinator that is still loading.
            if not found:
                raise CoordinatorNotAvailableError
            return {each: commit for each, commit in found.items() if commit.offset >= 0}

        return await self._ask(f"list the offsets of {group}", attempt) if partitions else {}

    async def committed(self, group: str, partitions: list[TopicPartition]) -> Offsets:
        """Where a group would go on from: its offsets, or else the partitions' starts."""
        found, starts = await self.commits(group, partitions), await self.starts(partitions)
        return starts | {each: max(found[each].offset, starts[each]) for each in found}

    async def read(
        self,
        starts: Mapping[TopicPartition, int],
        ends: Mapping[TopicPartition, int],
        size: int = READ_RECORDS,
        at_most: float = math.inf,
    ) -> AsyncGenerator[Batch, None]:
        """The committed records from `starts` to `ends`, each partition's in offset order.

        It stops early after about `at_most` records, shared evenly among those that have enough.
        """
        consumer = self._consumer
        behind = {each: starts[each] for each, end in ends.items() if starts[each] < end}
        if not behind:
            return
        self._assign(sorted({*self.partitions, *behind}))
        for partition, start in behind.items():
            consumer.seek(partition, start)
        # A read that was abandoned leaves its partitions running.
        consumer.pause(*(set(self.partitions) - behind.keys()))
        consumer.resume(*behind)
        moved, given = time.monotonic(), dict.fromkeys(behind, 0)
        while behind:
            share = (at_most - sum(given[each] for each in given.keys() - behind)) / len(behind)
            if not (due := [each for each in behind if given[each] < share]):
                consumer.pause(*behind)
                return
            most = math.ceil(min(size, share - min(given[each] for each in due)))
            fetched = await consumer.getmany(*due, timeout_ms=100, max_records=most)
            # The last offset may be a transaction's marker, so no record need ever show it.
            positions = {each: min(await consumer.position(each), ends[each]) for each in behind}
            stalled = positions == behind
            if stalled and not self._patient and time.monotonic() - moved > COMMAND_TIMEOUT_S:
                waiting = ", ".join(sorted({partition.topic for partition in behind}))
                raise BrokerUnreachableError(
                    f"Kafka sent nothing of {waiting} for {COMMAND_TIMEOUT_S} s"
                )
            given |= {each: given[each] + len(records) for each, records in fetched.items()}
            behind = {each: at for each, at in positions.items() if at < ends[each]}
            records = [
                record
                for partition, records in fetched.items()
                for record in records
                if record.offset < ends[partition]
            ]
            consumer.pause(*(positions.keys() - behind.keys()))
            yield Batch(records, positions)
            if not stalled:
                moved = time.monotonic()

    async def scan(self, spans: Spans) -> AsyncIterator[list[Record]]:
        """The same for spans, as lists of one partition's records. None is empty."""
        starts = {partition: span.start for partition, span in spans.items()}
        async for batch in self.read(starts, {each: span.stop for each, span in spans.items()}):
            for _, records in groupby(batch.records, source_of):
                yield list(records)

    async def first_from(self, partition: TopicPartition, start: int, end: int) -> Record | None:
        """The first record in a span of offsets that lies inside the partition."""
        async with aclosing(self.read({partition: start}, {partition: end}, size=1)) as batches:
            async for batch in batches:
                if batch.records:
                    return batch.records[0]
        return None

    async def start(self) -> None:
        await self._ask("connect", self.admin.start)
        await self._ask("connect", self._consumer.start)

    def _assign(self, partitions: list[TopicPartition]) -> None:
        if partitions != self.partitions:
            self.partitions = partitions
            self._consumer.assign(partitions)
            self._consumer.pause(*partitions)

    async def _ask(self, purpose: str, attempt: Callable[[], Awaitable[T]]) -> T:
        return await (patiently(purpose, attempt) if self._patient else attempt())


@asynccontextmanager
async def following(connection: KafkaConnection, topics: Iterable[str]) -> AsyncIterator[Reader]:
    """A reader that waits for as long as Kafka is away."""
    async with _reader(connection, patient=True) as reader:
        await reader.follow(topics)
        yield reader


@asynccontextmanager
async def open_reader(connection: KafkaConnection) -> AsyncIterator[Reader]:
    """Any error of Kafka's inside the block leaves it as a `DoorstepError`."""
    await connection.verify()
    try:
        async with _reader(connection, patient=False) as reader:
            yield reader
    except KafkaError as error:
        raise DoorstepError(f"Kafka at {connection.brokers} failed: {error}") from error


@asynccontextmanager
async def _reader(connection: KafkaConnection, patient: bool) -> AsyncIterator[Reader]:
    async with AsyncExitStack() as stack:
        admin = new_admin(connection, client_id="doorstep-reader")
        stack.push_async_callback(admin.close)
        consumer = new_consumer(connection, client_id="doorstep-reader", fetch_max_wait_ms=10)
        stack.push_async_callback(consumer.stop)
        reader = Reader(consumer, admin, patient)
        await reader.start()
        yield reader
