"""The ledger's records. Times are seconds since the epoch, and no fact holds an address.

A fact from an input topic names its `source` partition and its `offset` there. `received` is when
its record was written: the record's timestamp, or the worker's clock where that is earlier.
"""

from collections.abc import Sequence

import h3
import msgspec

from doorstep.errors import DoorstepError
from doorstep.hotspots.settings import FINEST_RESOLUTION
from doorstep.records import EnrichedRecord


class Place(msgspec.Struct, frozen=True, array_like=True):
    """A resolution 9 cell, how far off it may be, and the street and locality words there."""

    cell: str
    radius_m: float = 0
    words: tuple[str, ...] = ()


class _Fact(msgspec.Struct, frozen=True, omit_defaults=True, tag_field="kind"):
    """Each kind carries its format version, which changes when older readers would misread it."""


class OrderFact(_Fact, frozen=True, tag="order/1"):
    """One revision of an order. `flagged` says that its risk tier was raised."""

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


class OutcomeFact(_Fact, frozen=True, tag="outcome/1"):
    """All that is wrong with one shipment as of `time`, and its own place if it gave one."""

    order_id: str
    time: float
    received: float
    source: str
    offset: int
    shipment_id: str = ""
    defects: tuple[str, ...] = ()
    place: Place | None = None


class Erasure(_Fact, frozen=True, tag="erasure/1"):
    """Forget an order and its outcomes, or its outcomes alone."""

    order_id: str
    received: float
    source: str
    offset: int
    outcomes_only: bool = False


class Tick(_Fact, frozen=True, tag="tick/1"):
    """The wall clock, and the sources that have a backlog. `final` says that no more will come."""

    time: float
    waiting: tuple[str, ...] = ()
    final: bool = False


Event = OrderFact | OutcomeFact | Erasure
Fact = Event | Tick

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


def place_of(record: EnrichedRecord, words: Sequence[str] = ()) -> Place | None:
    geocode = record["geocode"]
    return Place(geocode["h3"], geocode["radius_m"], tuple(words)) if geocode else None


def place_at(lat: float, lon: float, words: Sequence[str] = ()) -> Place:
    return Place(h3.latlng_to_cell(lat, lon, FINEST_RESOLUTION), 0, tuple(words))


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
    )
