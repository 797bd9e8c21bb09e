"""How far a replay has come, kept as the offsets of its own consumer group."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, OffsetAndMetadata

from doorstep.errors import DoorstepError
from doorstep.kafka import KafkaConnection, Topics
from doorstep.kafka.reader import Offsets, Reader
from doorstep.kafka.retries import patiently


class Progress:
    """For each partition, the next offset, and in its metadata the end and the replay's terms."""

    def __init__(self, consumer: AIOKafkaConsumer, terms: str) -> None:
        self._consumer = consumer
        self._terms = terms
        self.positions: Offsets = {}
        self.ends: Offsets = {}

    async def load(self, reader: Reader, topics: Topics, resume: bool) -> None:
        self._consumer.assign(reader.partitions)
        self._consumer.pause(*reader.partitions)
        self.positions = await reader.starts(reader.partitions)
        self.ends = await reader.ends(reader.partitions)
        commits = await reader.commits(topics.group, reader.partitions) if resume else {}
        for partition, saved in commits.items():
            terms, _, end = saved.metadata.partition(" ")
            if terms != self._terms:
                raise DoorstepError(
                    f"{topics.namespace} was filled with another range, bundle or settings: "
                    "choose another --into"
                )
            self.positions[partition], self.ends[partition] = saved.offset, int(end)
        await self.save()

    async def save(self) -> None:
        offsets = {
            partition: OffsetAndMetadata(offset, f"{self._terms} {self.ends[partition]}")
            for partition, offset in self.positions.items()
        }
        await patiently("commit offsets", lambda: self._consumer.commit(offsets))

    @property
    def left(self) -> Offsets:
        return {
            each: end - at for each, end in self.ends.items() if (at := self.positions[each]) < end
        }


@asynccontextmanager
async def open_progress(
    connection: KafkaConnection, topics: Topics, reader: Reader, terms: object, resume: bool
) -> AsyncIterator[Progress]:
    consumer = AIOKafkaConsumer(
        **connection.aiokafka_arguments(), group_id=topics.group, enable_auto_commit=False
    )
    async with consumer:
        progress = Progress(consumer, hashlib.sha256(repr(terms).encode()).hexdigest()[:16])
        await progress.load(reader, topics, resume)
        yield progress
