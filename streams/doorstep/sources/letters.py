"""Reads the dead letters back, each once, and knows which have been dealt with."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from doorstep.kafka.reader import Reader, Record, Spans
from doorstep.kafka.topics import Topics
from doorstep.sources.codecs import header_texts
from doorstep.sources.dead_letters import CODE, CONNECT, TRUNCATED, first_timestamp


@dataclass(frozen=True)
class Letter:
    """A record of `dead-letters`, with the place and time at which it was first written."""

    record: Record
    topic: str
    partition: int
    offset: int
    timestamp: float
    cause: str
    message: str
    is_whole: bool

    @classmethod
    def of(cls, record: Record) -> "Letter | None":
        """None for a record that another program put in the topic."""
        headers = header_texts(record.headers)
        try:
            return cls(
                record,
                headers[f"{CONNECT}topic"],
                int(headers[f"{CONNECT}partition"]),
                int(headers[f"{CONNECT}offset"]),
                first_timestamp(headers, record.timestamp / 1000),
                headers[CODE],
                headers[f"{CONNECT}exception.message"],
                is_whole=TRUNCATED not in headers,
            )
        except (KeyError, ValueError):
            return None

    @property
    def id(self) -> bytes:
        """Equal for the copies that a worker writes when it retries a record.

        It includes the time because offsets start again when a topic is deleted and recreated.
        """
        return f"{self.topic}/{self.partition}/{self.offset}/{self.timestamp:.3f}".encode()


@dataclass(frozen=True)
class Letters:
    """The dead letters of one moment, which can be read more than once."""

    reader: Reader
    spans: Spans
    causes: tuple[str, ...]
    settled: frozenset[bytes]

    @classmethod
    async def open(cls, reader: Reader, topics: Topics, causes: tuple[str, ...] = ()) -> "Letters":
        markers = reader.scan(await reader.spans([topics.redriven]))
        settled = frozenset([marker.key async for batch in markers for marker in batch])
        return cls(reader, await reader.spans([topics.dead_letters]), causes, settled)

    async def all(self) -> AsyncIterator[Letter]:
        seen = set()
        async for batch in self.reader.scan(self.spans):
            for letter in filter(None, map(Letter.of, batch)):
                if letter.id not in seen and (not self.causes or letter.cause in self.causes):
                    seen.add(letter.id)
                    yield letter

    async def pending(self) -> AsyncIterator[Letter]:
        async for letter in self.all():
            if letter.id not in self.settled:
                yield letter
