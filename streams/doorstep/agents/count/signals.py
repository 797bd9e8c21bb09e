"""Keeps the signals topic equal to the owner's own signals, whoever else has written to it."""

import logging
from collections.abc import Awaitable, Callable

from aiokafka import TopicPartition

from doorstep.agents.count.fold import LedgerFold
from doorstep.agents.count.hosts import FoldThread
from doorstep.kafka.reader import Reader
from doorstep.orders.door_records import Record

log = logging.getLogger(__name__)
Publish = Callable[[str, list[Record]], Awaitable[None]]


class SignalsTopic:
    """Values are whole counts, so writing one twice changes nothing."""

    def __init__(self, topic: str, reader: Reader, fold: FoldThread, publish: Publish) -> None:
        self._partition = TopicPartition(topic, 0)
        self._reader = reader
        self._fold = fold
        self._publish = publish
        # The topic was right up to this offset, and this owner has written so many records since.
        self._verified: int | None = None
        self._written = 0

    async def publish_changes(self) -> None:
        if self._verified is not None:
            await self._write(await self._fold.call(LedgerFold.take_signals))
            return
        # An earlier owner may have crashed halfway, or have counted for another bundle.
        await self._fold.call(LedgerFold.skip_signals)
        start = (await self._reader.starts([self._partition]))[self._partition]
        await self._correct(start, await self._end(), whole=True)

    async def verify(self) -> None:
        """More records than this owner wrote mean that a frozen owner woke and wrote old ones."""
        await self.publish_changes()
        assert self._verified is not None
        end = await self._end()
        if end == self._verified + self._written:
            self._verified, self._written = end, 0
        else:
            await self._correct(min(self._verified, end), end, whole=end < self._verified)

    async def _correct(self, start: int, end: int, *, whole: bool) -> None:
        partition = self._partition
        async for batch in self._reader.read({partition: start}, {partition: end}):
            published = [(record.key, record.value) for record in batch.records if record.key]
            await self._fold.call(LedgerFold.compare_signals, published)
        corrections = await self._fold.call(LedgerFold.signal_corrections, saw_whole_topic=whole)
        if corrections:
            log.info("bringing the signals topic up to date", extra={"keys": len(corrections)})
        self._verified, self._written = end, 0
        await self._write(corrections)

    async def _write(self, records: list[Record]) -> None:
        await self._publish(self._partition.topic, records)
        self._written += len(records)

    async def _end(self) -> int:
        return (await self._reader.ends([self._partition]))[self._partition]
