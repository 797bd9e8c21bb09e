"""Copies of the counting state on Kafka, so that a new owner need not read the whole ledger.

A snapshot is a run of chunks under one key, and then a manifest. One without a manifest is ignored.
"""

import uuid
from collections.abc import AsyncIterator

from aiokafka import ConsumerRecord, TopicPartition

from doorstep.agents.enrich.entries import Entry, decode_entry
from doorstep.kafka.publisher import Message, Publisher
from doorstep.kafka.reader import Reader

# The key that format 1 gave it.
MANIFEST_KEY = b"seal"


class Manifest(Entry):
    """`first` is the offset of the snapshot's first chunk, and `ledger` the last fact in it."""

    key: str
    first: int
    ledger: int
    time: float


class Snapshots:
    def __init__(self, topic: str, reader: Reader, publisher: Publisher) -> None:
        self.partition = TopicPartition(topic, 0)
        self._reader = reader
        self._publisher = publisher

    async def write(self, chunks: AsyncIterator[bytes], ledger: int, time: float) -> Manifest:
        manifest = Manifest(uuid.uuid4().hex, (await self._span()).stop, ledger, time)
        number = 0
        async for chunk in chunks:
            # Chunks can land twice after an outage, so each says which it is.
            await self._append(f"{manifest.key}/{number}".encode(), chunk)
            number += 1
        await self._append(MANIFEST_KEY, manifest.encode())
        return manifest

    async def newest(self) -> Manifest | None:
        """The last one whose chunks are all still there."""
        span = await self._span()
        for start in (max(span.start, span.stop - 1), span.start):
            records = self._records(range(start, span.stop))
            manifests = [
                decode_entry(each.value, Manifest)
                async for each in records
                if each.key == MANIFEST_KEY
            ]
            if whole := [manifest for manifest in manifests if manifest.first >= span.start]:
                return whole[-1]
        return None

    async def chunks(self, manifest: Manifest) -> list[bytes]:
        records = self._records(range(manifest.first, (await self._span()).stop))
        prefix = f"{manifest.key}/".encode()
        found = {each.key: each.value async for each in records if each.key.startswith(prefix)}
        return list(found.values())

    async def _append(self, key: bytes, value: bytes) -> None:
        await self._publisher.publish([Message(self.partition.topic, key, value, partition=0)])

    async def _span(self) -> range:
        partitions = [self.partition]
        starts, ends = await self._reader.starts(partitions), await self._reader.ends(partitions)
        return range(starts[self.partition], ends[self.partition])

    async def _records(self, span: range) -> AsyncIterator[ConsumerRecord]:
        partition = self.partition
        async for batch in self._reader.read({partition: span.start}, {partition: span.stop}):
            for record in batch.records:
                yield record
