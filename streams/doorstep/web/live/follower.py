"""Keeps copies of compacted topics in the server's memory."""

import asyncio
import logging
from abc import ABC, abstractmethod
from typing import Literal

import msgspec
from aiokafka import TopicPartition

from doorstep.errors import DoorstepError
from doorstep.inference import ModelsUnavailableError
from doorstep.kafka import KafkaConnection, Topics
from doorstep.kafka.reader import Reader, Record, open_reader
from doorstep.overrides import Overrides

Feed = Literal["off", "loading", "live", "away"]

POLL_S = 1.0
RETRY_S = 3.0

log = logging.getLogger(__name__)


class Copy(ABC):
    def __init__(self, *topics: str) -> None:
        self.feed: Feed = "off"
        self.tried = asyncio.Event()  # set once the first reading has ended, well or not
        self._topics = topics
        self._positions: dict[TopicPartition, int] = {}

    @abstractmethod
    async def put(self, topic: str, key: bytes, value: bytes | None) -> None: ...

    @abstractmethod
    def clear(self) -> None: ...

    async def follow(self, connection: KafkaConnection) -> None:
        """Reads the topics from their start, in no consumer group, and outlasts any outage."""
        self.feed = "loading"
        while True:
            try:
                async with open_reader(connection) as reader:
                    while True:
                        await self._catch_up(reader)
                        self.feed = "live"
                        self.tried.set()
                        await asyncio.sleep(POLL_S)
            except Exception as error:  # or the copy would stay "live" and never change again
                if self.feed != "away":
                    log.warning("cannot follow %s for now: %s", " and ".join(self._topics), error)
                self.feed = "away"
                self.tried.set()
                await asyncio.sleep(RETRY_S)

    async def _catch_up(self, reader: Reader) -> None:
        spans, positions = await reader.spans(self._topics), self._positions
        if any(span.stop < positions.get(partition, 0) for partition, span in spans.items()):
            # A topic was made anew, and its offsets and versions start again.
            self.clear()
            positions.clear()
        unread = {
            partition: range(max(span.start, positions.get(partition, 0)), span.stop)
            for partition, span in spans.items()
        }
        async for records in reader.scan(unread):
            for record in records:
                await self._take(record)
        positions.update({partition: span.stop for partition, span in spans.items()})

    async def _take(self, record: Record) -> None:
        try:
            await self.put(record.topic, record.key or b"", record.value)
        except ModelsUnavailableError:
            raise  # The record is sound, and will be read again.
        except (msgspec.DecodeError, ValueError, OverflowError, RecursionError, DoorstepError):
            log.warning("skipped an unreadable record: %s at %d", record.topic, record.offset)


class StaffCorrections(Copy):
    """Applies the overrides topic to a pipeline's overrides."""

    def __init__(self, overrides: Overrides, topics: Topics) -> None:
        super().__init__(topics.address_overrides)
        self._overrides = overrides
        self._keys: set[str] = set()

    async def put(self, topic: str, key: bytes, value: bytes | None) -> None:
        # Off the event loop, since cleaning its address may call a model.
        await asyncio.to_thread(self._overrides.put, key.decode(), value)
        self._keys.add(key.decode())

    def clear(self) -> None:
        """Those from a file stay."""
        while self._keys:
            self._overrides.put(self._keys.pop(), None)
