"""The ledger's records. Times are seconds since the epoch, and no fact holds an address.

A fact from an input topic names its `source` partition and its `offset` there. `received` is when
its record was written: the record's timestamp, or the worker's clock where that is earlier.
`sent` is when a worker last published the order for that record.
"""

import zlib
from collections.abc import Mapping, Sequence
from hashlib import blake2b

import h3
import msgspec

from doorstep.common.cells import FINEST_RESOLUTION
from doorstep.common.errors import DoorstepError
from doorstep.records import EnrichedRecord
from doorstep.records.events import as_reference

# How far an event's time may be ahead of its own record's before it is taken to be wrong.
CLOCK_SKEW = 600
# A ledger key is its order's key, and then a checksum that tells the order's facts apart.
KEY_BYTES = 12
TICK_KEY = b"tick of the clock"  # a byte longer than any other key


class Place(msgspec.Struct, frozen=True, array_like=True):
    """A resolution 9 cell, how far off it may be, and the street and locality words there.

    The point is a geocode, or a GPS fix where `precision` is empty.
    """

    cell: str
    radius_m: float = 0
    words: tuple[str, ...] = ()
    lat: float | None = None
    lon: float | None = None
    precision: str = ""
    # The street or locality and its town, without the house.
    name: str = ""


class _Fact(msgspec.Struct, frozen=True, omit_defaults=True, tag_field="kind"):
    """Each kind carries its format version, which changes when older readers would misread it."""


class OrderFact(_Fact, frozen=True, tag="order/1"):
    """One revision of an order. `flagged` says that its risk tier was raised.

    `door`, `unit` and `customer` are digests, and empty where they are unknown. `door` is that of
    the exact key, and claims are counted by `door_id`. GPS fixes are kept by `spelling`.
    """

    order_id: str
    time: float
    received: float
    source: str
    offset: int
    updated_at: float | None = None
    cancelled: bool = False
    place: Place | None = None
    scores: dict[str, float] = {}
    flagged: bool = False
    door: str = ""
    unit: str = ""
    customer: str = ""
    value: float | None = None
    door_id: str = ""
    household: str = ""
    spelling: str = ""
    sent: float = 0


class OutcomeFact(_Fact, frozen=True, tag="outcome/1"):
    """All that one feed holds against a shipment as of `time`, and its own place and door.

    One that came with no order id has `names`, which are its references as they were written. It
    waits under the first one's key, until an `Alias` or a `Lead` shows its order.
    """

    order_id: str
    time: float
    received: float
    source: str
    offset: int
    shipment_id: str = ""
    defects: tuple[str, ...] = ()
    place: Place | None = None
    door: str = ""
    is_attempt: bool = False
    withdrawn: tuple[str, ...] = ()
    door_id: str = ""
    spelling: str = ""
    names: tuple[str, ...] = ()

    @property
    def by_reference(self) -> bool:
        return bool(self.names)


class Erasure(_Fact, frozen=True, tag="erasure/1"):
    """Forget an order and its outcomes, or its outcomes alone."""

    order_id: str
    received: float
    source: str
    offset: int
    outcomes_only: bool = False
    sent: float = 0


class Alias(_Fact, frozen=True, tag="alias/1"):
    """Under a reference's key, such as a tracking number's: the key of the order that it names."""

    order: bytes
    received: float


class Lead(_Fact, frozen=True, tag="lead/1"):
    """Asks for a waiting outcome, under another key that its names could have, whose that is.

    It goes back with the `order`. The outcome stays in one place, and so can't count twice.
    """

    outcome: bytes  # its ledger key
    received: float
    order: bytes = b""


class Tick(_Fact, frozen=True, tag="tick/1"):
    """The wall clock, and the sources that have a backlog. `final` says that no more will come.

    The rest tells each partition how far event time has come in them all.
    """

    time: float
    waiting: tuple[str, ...] = ()
    final: bool = False
    now: float | None = None
    watermark: float | None = None
    forget_before: float = 0


Event = OrderFact | OutcomeFact | Erasure
Fact = Event | Alias | Lead | Tick

_ENCODER = msgspec.json.Encoder()
_DECODER: msgspec.json.Decoder[Fact] = msgspec.json.Decoder(Fact)


def encode_fact(fact: Fact) -> bytes:
    return _ENCODER.encode(fact)


def decode_fact(value: bytes) -> Fact:
    try:
        return _DECODER.decode(value)
    except msgspec.DecodeError as error:
        raise DoorstepError(
            f"the ledger holds a record that this version of Doorstep cannot read: {error}"
        ) from error


def key_of(order_id: str) -> bytes:
    """Orders are kept under a digest, so that the mark left by an erasure doesn't hold the id."""
    return blake2b(order_id.encode(), digest_size=KEY_BYTES).digest()


def reference_key(name: str) -> bytes:
    reference = as_reference(name) or ""
    return blake2b(reference.encode(), digest_size=KEY_BYTES, person=b"reference").digest()


def possible_ids(names: Sequence[str]) -> dict[bytes, str]:
    """The order ids that these references could be, by their keys."""
    bare = (name.strip().lstrip("#") for name in names)
    spellings = (each for name in bare for each in (name, name.lower(), name.upper()))
    return {key_of(each): each for name in spellings for each in (name, f"#{name}")}


def number_of(key: bytes) -> int:
    """An order's key or a ledger key as a signed 64-bit number."""
    return int.from_bytes(key[:8], signed=True)


def ledger_key(order: bytes, fact: Event | Alias) -> bytes:
    """The same input record always gives the same key, so a repeat replaces its first fact."""
    origin = fact if isinstance(fact, Alias) else (type(fact).__name__, fact.source, fact.offset)
    return order + zlib.crc32(_ENCODER.encode(origin)).to_bytes(4)


def partition_hash(key: bytes) -> int:
    """Its remainder by the number of partitions is the partition of all the order's facts."""
    return int.from_bytes(key[:4])


def forgetting(now: float) -> Erasure:
    """Erases whatever was sent until now, in any partition."""
    return Erasure("", now, "forget", int(now * 1000))


def digest(text: str | None) -> str:
    """Stands for a door or a customer where only sameness matters."""
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest() if text else ""


def is_misdated(fact: OrderFact | OutcomeFact) -> bool:
    """Nothing happens after the record that tells of it. A wrong time zone is the usual cause."""
    return fact.time > fact.received + CLOCK_SKEW


def event_time(fact: OrderFact | OutcomeFact) -> float:
    """The time at which an event counts: its own, or its record's if its own can't be right."""
    return fact.received if is_misdated(fact) else fact.time


def place_name(components: Mapping[str, str]) -> str:
    named = (components.get("locality") or components.get("street"), components.get("city"))
    return ", ".join(filter(None, named))


def unit_digest(components: Mapping[str, str]) -> str:
    """Without its designator: Apt 2 and #2 are one unit."""
    return digest(components.get("unit", "").rpartition(" ")[2].lstrip("#").lower())


def place_of(record: EnrichedRecord, words: Sequence[str] = ()) -> Place | None:
    if not (geocode := record["geocode"]):
        return None
    point = geocode["lat"], geocode["lon"], geocode["precision"]
    name = place_name(record["components"])
    return Place(geocode["h3"], geocode["radius_m"], tuple(words), *point, name)


def place_at(lat: float, lon: float, words: Sequence[str] = (), accuracy_m: float = 0) -> Place:
    return Place(h3.latlng_to_cell(lat, lon, FINEST_RESOLUTION), accuracy_m, tuple(words), lat, lon)


def order_fact(
    record: EnrichedRecord,
    words: Sequence[str],
    *,
    order_id: str,
    time: float,
    received: float,
    source: str,
    offset: int,
    updated_at: float | None = None,
    cancelled: bool = False,
    door_key: str | None = None,
    spelling: str = "",
    sent: float = 0,
    customer_id: str | None = None,
    value: float | None = None,
) -> OrderFact:
    risk = record["risk"]
    # JSON has no NaN, and one fact that can't be read back would stop all counting.
    scores = {label: p for label, p in risk["scores"].items() if 0 <= p <= 1} if risk else {}
    return OrderFact(
        order_id,
        time,
        received,
        source,
        offset,
        updated_at,
        cancelled,
        place_of(record, words),
        scores=scores,
        flagged=risk is not None and risk["tier"] != "low",
        door=digest(door_key),
        unit=unit_digest(record["components"]),
        customer=digest(customer_id),
        value=value,
        door_id=record["door_id"] or "",
        household=record["household_id"] or "",
        spelling=spelling,
        sent=sent,
    )
