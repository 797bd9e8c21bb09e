"""Follows a few topics on demand, outside the workers' group."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRecord, OffsetAndMetadata, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete
from aiokafka.errors import CoordinatorNotAvailableError, UnknownTopicOrPartitionError

from doorstep.agents.retries import patiently
from doorstep.sources import KafkaConnection

Offsets = dict[TopicPartition, int]
READ_RECORDS = 2000


@dataclass(frozen=True, repr=False)
class Batch:
    """`positions` are the offsets to go on from. They step over transactions' markers too."""

    records: list[ConsumerRecord]
    positions: Offsets


def source_of(partition: TopicPartition | ConsumerRecord) -> str:
    return f"{partition.topic}/{partition.partition}"


class Reader:
    """Keeps every partition paused until it is known to have news.

    A broker answers one request at a time on a connection, so a fetch that waited for records
    would hold up the question that the worker asks before every batch: where do the topics end?
    """

    def __init__(self, consumer: AIOKafkaConsumer, admin: AIOKafkaAdminClient) -> None:
        self._consumer = consumer
        self._admin = admin
        self.partitions: list[TopicPartition] = []

    async def follow(self, topics: Iterable[str]) -> None:
        """Finds the topics' partitions. Call it again to notice new ones."""
        names = sorted(topics)

        async def find() -> list[TopicPartition]:
            described: list[dict[str, Any]] = await self._admin.describe_topics(names)
            if unknown := [topic["topic"] for topic in described if not topic["partitions"]]:
                raise UnknownTopicOrPartitionError(*unknown)
            return sorted(
                TopicPartition(topic["topic"], each["partition"])
                for topic in described
                for each in topic["partitions"]
            )

        partitions = await patiently("describe its topics", find)
        if partitions != self.partitions:
            self.partitions = partitions
            self._consumer.assign(partitions)
            self._consumer.pause(*partitions)

    def of(self, *topics: str) -> list[TopicPartition]:
        return [partition for partition in self.partitions if partition.topic in topics]

    async def starts(self, partitions: list[TopicPartition]) -> Offsets:
        return dict(
            await patiently("list offsets", partial(self._consumer.beginning_offsets, partitions))
        )

    async def ends(self, partitions: list[TopicPartition]) -> Offsets:
        """Up to the first transaction that is still open."""
        return dict(
            await patiently("list offsets", partial(self._consumer.end_offsets, partitions))
        )

    async def first_since(self, partition: TopicPartition, time: float) -> int | None:
        times = {partition: int(time * 1000)}
        found = await patiently("list offsets", lambda: self._consumer.offsets_for_times(times))
        return found[partition].offset if found[partition] else None

    async def commits(
        self, group: str, partitions: list[TopicPartition]
    ) -> dict[TopicPartition, OffsetAndMetadata]:
        async def attempt() -> dict[TopicPartition, OffsetAndMetadata]:
            found = await self._admin.list_consumer_group_offsets(group, partitions=partitions)
            # aiokafka drops the error of a coordinator that is still loading.
            if not found:
                raise CoordinatorNotAvailableError
            return {each: commit for each, commit in found.items() if commit.offset >= 0}

        return await patiently(f"list the offsets of {group}", attempt) if partitions else {}

    async def committed(self, group: str, partitions: list[TopicPartition]) -> Offsets:
        """Where a group would go on from: its offsets, or else the partitions' starts."""
        found, starts = await self.commits(group, partitions), await self.starts(partitions)
        return starts | {each: max(found[each].offset, starts[each]) for each in found}

    async def trim(self, partition: TopicPartition, before: int) -> None:
        request = {partition: RecordsToDelete(before_offset=before)}
        await patiently(f"trim {partition.topic}", lambda: self._admin.delete_records(request))

    async def read(
        self,
        starts: Mapping[TopicPartition, int],
        ends: Mapping[TopicPartition, int],
        size: int = READ_RECORDS,
    ) -> AsyncGenerator[Batch, None]:
        """The committed records from `starts` to `ends`. Run one read at a time."""
        consumer = self._consumer
        behind = {each for each, end in ends.items() if starts[each] < end}
        for partition in behind:
            consumer.seek(partition, starts[partition])
        # A read that was abandoned leaves its partitions running.
        consumer.pause(*(set(self.partitions) - behind))
        consumer.resume(*behind)
        while behind:
            fetched = await consumer.getmany(*behind, timeout_ms=100, max_records=size)
            positions = {each: min(await consumer.position(each), ends[each]) for each in behind}
            finished = {each for each in behind if positions[each] == ends[each]}
            consumer.pause(*finished)
            behind -= finished
            records = [
                record
                for partition, records in fetched.items()
                for record in records
                if record.offset < ends[partition]
            ]
            yield Batch(records, positions)

    async def first_from(
        self, partition: TopicPartition, start: int, end: int
    ) -> ConsumerRecord | None:
        """The first record in a span of offsets that lies inside the partition."""
        async with aclosing(self.read({partition: start}, {partition: end}, size=1)) as batches:
            async for batch in batches:
                if batch.records:
                    return batch.records[0]
        return None


@asynccontextmanager
async def following(connection: KafkaConnection, topics: Iterable[str]) -> AsyncIterator[Reader]:
    arguments = connection.aiokafka_arguments() | {"client_id": "doorstep-follower"}
    admin = AIOKafkaAdminClient(**arguments)
    consumer = AIOKafkaConsumer(
        **arguments,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        fetch_max_wait_ms=10,
    )
    try:
        await patiently("connect", admin.start)
        await patiently("connect", consumer.start)
        reader = Reader(consumer, admin)
        await reader.follow(topics)
        yield reader
    finally:
        await consumer.stop()
        await admin.close()
