"""Reads topics up to where they end now, in no consumer group and committing nothing."""

import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeAlias

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from doorstep.errors import DoorstepError
from doorstep.sources.connection import BrokerUnreachableError, KafkaConnection

PATIENCE_S = 60
# The offsets to read in each partition. Compaction and transactions leave gaps in them.
Spans = Mapping[TopicPartition, range]
Record: TypeAlias = ConsumerRecord


class TopicReader:
    """Sees committed records only. It runs one `read` at a time."""

    def __init__(self, consumer: AIOKafkaConsumer, admin: AIOKafkaAdminClient) -> None:
        self.admin = admin
        self._consumer = consumer

    async def partitions(self) -> dict[str, list[int]]:
        """Of every topic, because asking for one by name would have most brokers create it."""
        described: list[dict[str, Any]] = await self.admin.describe_topics()
        return {
            topic["topic"]: sorted(each["partition"] for each in topic["partitions"])
            for topic in described
        }

    async def spans(
        self, topics: Iterable[str], since: float | None = None
    ) -> dict[TopicPartition, range]:
        """All that the topics hold now, or all from the first record stamped `since` or later.

        A topic that does not exist has no spans.
        """
        known = await self.partitions()
        wanted = [TopicPartition(name, number) for name in topics for number in known.get(name, ())]
        if not wanted:
            return {}
        ends = await self._consumer.end_offsets(wanted)
        if since is None:
            starts = await self._consumer.beginning_offsets(wanted)
        else:
            times = dict.fromkeys(wanted, max(0, int(since * 1000)))
            found = await self._consumer.offsets_for_times(times)
            starts = {each: found[each].offset if found[each] else ends[each] for each in wanted}
        return {each: range(min(starts[each], ends[each]), ends[each]) for each in wanted}

    async def read(self, spans: Spans) -> AsyncIterator[list[Record]]:
        """Batches of one partition's records, in offset order. Their timestamps are in ms."""
        positions = {partition: span.start for partition, span in spans.items() if span}
        if not positions:
            return
        self._consumer.unsubscribe()
        self._consumer.assign(list(positions))
        for partition, start in positions.items():
            self._consumer.seek(partition, start)
        moved = time.monotonic()
        while positions:
            batches = await self._consumer.getmany(*positions, timeout_ms=200)
            for partition, records in batches.items():
                if inside := [each for each in records if each.offset < spans[partition].stop]:
                    yield inside
            # The last offset may be a transaction's marker, so no record need ever show it.
            for partition, before in list(positions.items()):
                positions[partition] = await self._consumer.position(partition)
                if positions[partition] != before:
                    moved = time.monotonic()
                if positions[partition] >= spans[partition].stop:
                    del positions[partition]
                    self._consumer.pause(partition)
            if time.monotonic() - moved > PATIENCE_S:
                waiting = ", ".join(sorted({partition.topic for partition in positions}))
                raise BrokerUnreachableError(f"Kafka sent nothing of {waiting} for {PATIENCE_S} s")


@asynccontextmanager
async def open_reader(connection: KafkaConnection) -> AsyncIterator[TopicReader]:
    """Any error of Kafka's inside the block leaves it as a `DoorstepError`."""
    await connection.verify()
    try:
        async with AsyncExitStack() as stack:
            arguments = connection.aiokafka_arguments() | {"client_id": "doorstep-reader"}
            admin = AIOKafkaAdminClient(**arguments)
            stack.push_async_callback(admin.close)
            await admin.start()
            consumer = AIOKafkaConsumer(
                **arguments,
                enable_auto_commit=False,
                auto_offset_reset="earliest",
                isolation_level="read_committed",
                fetch_max_wait_ms=100,
            )
            stack.push_async_callback(consumer.stop)
            await consumer.start()
            yield TopicReader(consumer, admin)
    except KafkaError as error:
        raise DoorstepError(f"Kafka at {connection.brokers} failed: {error}") from error
