"""What the address book and the order state hold, on their topics and on disk."""

from typing import Self, TypeVar

import msgspec
from aiokafka import ConsumerRecord

from doorstep.agents.checkpoint.folder import STATE_FORMAT
from doorstep.errors import DoorstepError
from doorstep.events import OrderEvent
from doorstep.kafka.reader import source_of

VERSIONS_KEPT = 8
REVISION, WAITING = "revision/", "waiting/"


class Entry(msgspec.Struct, kw_only=True):
    format: int = STATE_FORMAT

    def encode(self) -> bytes:
        return msgspec.json.encode(self)


class Version(msgspec.Struct, order=True, array_like=True, frozen=True):
    """An address from `time` on. `written` and `offset` are those of its record."""

    time: float
    written: float
    offset: int
    text: str


class KnownAddress(Entry):
    """The newest few versions of one address id, oldest first."""

    versions: list[Version]

    def with_version(self, version: Version) -> "KnownAddress":
        return KnownAddress(sorted({*self.versions, version})[-VERSIONS_KEPT:])

    def for_order(self, placed: float, written: float) -> str:
        """The version in force when an order was placed, whenever the worker gets to it.

        Where event times don't settle that, the order in which the records were written does.
        """
        times = [version.time for version in self.versions if version.time <= placed]
        pool = (
            [each for each in self.versions if each.time == times[-1]] if times else self.versions
        )
        earlier = [version for version in pool if version.written <= written]
        return (earlier[-1] if earlier else pool[0]).text

    def outdates(self, version: Version) -> bool:
        """Whether a newer version had already been written when this one was."""
        arrival = (version.written, version.offset)
        return any(
            each.time > version.time and (each.written, each.offset) < arrival
            for each in self.versions
        )


class Revision(Entry):
    """The highest `updated_at` that has been published for an order."""

    updated_at: float


class WaitingOrder(Entry):
    """An order whose address has not come, with its record whole for the dead letters."""

    order_id: str
    address_id: str
    revision: float
    deadline: float
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]

    @classmethod
    def of(cls, record: ConsumerRecord, order: OrderEvent, deadline: float) -> Self:
        return cls(
            order.order_id, order.address_id or "", order.updated_at or 0, deadline,
            record.topic, record.partition, record.offset, record.timestamp,
            record.key, record.value, list(record.headers),
        )  # fmt: skip

    @property
    def record(self) -> ConsumerRecord:
        return ConsumerRecord(
            self.topic, self.partition, self.offset, self.timestamp, timestamp_type=0,
            key=self.key, value=self.value, headers=self.headers,
            checksum=None, serialized_key_size=-1, serialized_value_size=-1,
        )  # fmt: skip


def waiting_key(record: ConsumerRecord | WaitingOrder) -> str:
    """By position and not by order id, so that releasing one revision can't remove another."""
    return f"{WAITING}{source_of(record)}/{record.offset}"


E = TypeVar("E", bound=Entry)


def decode_entry(value: bytes, kind: type[E]) -> E:
    try:
        entry = msgspec.json.decode(value, type=kind)
    except msgspec.DecodeError:
        entry = None
    if entry is None or entry.format > STATE_FORMAT:
        raise DoorstepError(
            f"an internal topic holds a record that is not of format {STATE_FORMAT}: "
            "was it written by a later release, or by another program?"
        )
    return entry
