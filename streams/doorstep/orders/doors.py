"""Learns where a door is from the GPS fixes of its clean deliveries, once they agree."""

import math
import struct
import zlib
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple, Protocol

import h3

from doorstep.orders.state import Delivery, Revision

DAY = 86_400
# Handsets are off by some tens of metres, and parcels are scanned at the kerb as well as the door.
AGREE_WITHIN_M = 60
LEAST_RADIUS_M = 20
LEAST_ORDERS = 2
# Parcels that are all scanned at the depot agree too, so a point far from the address needs more.
LEAST_ORDERS_IF_FAR = 4
FAR_M = 2000
NEWEST_FIXES = 25
# A door is entered as it was typed, since a new street may have been respelled into a known one.
# One order may hold a typo, so several are used.
SPELLINGS = 3
# The text and the country.
Spelling = tuple[str, str | None]

_FOLDER, _MARK = "doors", "doors-counted"


class Parts(Protocol):
    """Where the fixes are checkpointed."""

    def get_part(self, name: str) -> bytes | None: ...
    def get_parts(self, folder: str) -> Iterator[tuple[str, bytes]]: ...
    def put_part(self, name: str, value: bytes | None) -> None: ...


class DoorPoint(NamedTuple):
    lat: float
    lon: float
    radius_m: int


class GpsFix(NamedTuple):
    """`order` tells orders apart, since the parcels of one order are no second opinion."""

    time: int
    order: int
    lat: float
    lon: float
    # Whether the order's own geocode had missed this point, and whether by a long way.
    is_news: bool
    is_far: bool


_PACKED = struct.Struct("<qIdd??")


def agreed_point(fixes: list[GpsFix]) -> DoorPoint | None:
    """The middle of the fixes that agree, if they are most of the newest and tell anything new."""
    newest = list({fix.order: fix for fix in sorted(fixes)[-NEWEST_FIXES:]}.values())
    if len(newest) < LEAST_ORDERS or not any(fix.is_news for fix in fixes):
        return None
    centre = _middle(newest)
    agreeing = [fix for fix in newest if _metres(centre, fix) <= AGREE_WITHIN_M]
    needed = LEAST_ORDERS_IF_FAR if any(fix.is_far for fix in agreeing) else LEAST_ORDERS
    if len(agreeing) < needed or 2 * len(agreeing) <= len(newest):
        return None
    centre = _middle(agreeing)
    spread = max(_metres(centre, fix) for fix in agreeing)
    if len(agreeing) == LEAST_ORDERS and 2 * spread > AGREE_WITHIN_M:
        return None
    # A new door that a later order was sent to is no longer news, so any fix there will do.
    if not any(fix.is_news and _metres(centre, fix) <= AGREE_WITHIN_M for fix in fixes):
        return None
    radius_m = max(LEAST_RADIUS_M, math.ceil(spread))
    return DoorPoint(round(centre[0], 6), round(centre[1], 6), radius_m)


class DoorLearner:
    """An `OrderListener`. Doors are known by their digests, so it never sees an address.

    A fix is dropped after `horizon`, since an erasure could no longer find its order by then.
    """

    def __init__(self, store: Parts | None = None, horizon: float = 60 * DAY) -> None:
        self._store, self._horizon = store, horizon
        self.needs_recount = store is not None and store.get_part(_MARK) is None
        self._kept_from = int(store.get_part(_MARK) or 0) if store else 0
        self._fixes = dict(store.get_parts(_FOLDER)) if store else {}
        self._points: dict[str, DoorPoint] = {}
        self._unjudged = set(self._fixes)
        self._unsaved: set[str] = set()

    @property
    def points(self) -> dict[str, DoorPoint]:
        """Every learned door, as of the last `take_changes`."""
        return self._points

    def add_order(self, order: Revision, sign: int) -> None:
        """An order says nothing until it is delivered."""

    def add_delivery(self, delivery: Delivery, sign: int) -> None:
        fix = _fix_of(delivery)
        if fix is None or fix.time < self._kept_from:
            return
        packed = self._fixes.get(delivery.door, b"")
        if sign > 0:
            self._put(delivery.door, packed + _PACKED.pack(*fix))
        elif fix in (fixes := _unpack(packed)):
            fixes.remove(fix)
            self._put(delivery.door, _pack(fixes))

    def advance(self, now: float, watermark: float) -> None:
        kept_from = math.ceil((now - self._horizon) / DAY) * DAY
        if kept_from <= self._kept_from:
            return
        self._kept_from = kept_from
        for door, packed in list(self._fixes.items()):
            if min(_PACKED.iter_unpack(packed))[0] < kept_from:
                self._put(door, _pack([fix for fix in _unpack(packed) if fix.time >= kept_from]))

    def take_changes(self) -> list[tuple[str, DoorPoint | None]]:
        """The doors that were learned, moved or lost (None) since the last call."""
        changes = []
        for door in sorted(self._unjudged):
            point = agreed_point(_unpack(self._fixes.get(door, b"")))
            if point != self._points.get(door):
                changes.append((door, point))
                if point:
                    self._points[door] = point
                else:
                    del self._points[door]
        self._unjudged.clear()
        return changes

    def save(self) -> None:
        if self._store:
            self._store.put_part(_MARK, b"%d" % self._kept_from)
            for door in self._unsaved:
                self._store.put_part(f"{_FOLDER}/{door}", self._fixes.get(door))
        self._unsaved.clear()

    def _put(self, door: str, packed: bytes) -> None:
        if packed:
            self._fixes[door] = packed
        else:
            self._fixes.pop(door, None)
        self._unjudged.add(door)
        if self._store:
            self._unsaved.add(door)


def _fix_of(delivery: Delivery) -> GpsFix | None:
    """A parcel with a defect may well have been left at the wrong door."""
    gps, order = delivery.fix, delivery.order
    if not delivery.door or delivery.defects or gps is None or gps.radius_m > AGREE_WITHIN_M:
        return None
    assert gps.lat is not None and gps.lon is not None  # noqa: PT018
    is_news, is_far = True, False
    if order and (known := order.location) and known.lat is not None and known.lon is not None:
        off = h3.great_circle_distance((known.lat, known.lon), (gps.lat, gps.lon), "m")
        is_news = known.precision != "address" or off > known.radius_m + AGREE_WITHIN_M
        is_far = off > 3 * known.radius_m + FAR_M
    name = f"{order.position.source}/{order.position.offset}" if order else delivery.time
    identity = zlib.crc32(str(name).encode())
    return GpsFix(int(delivery.time), identity, gps.lat, gps.lon, is_news, is_far)


def _middle(fixes: list[GpsFix]) -> tuple[float, float]:
    return median(fix.lat for fix in fixes), median(fix.lon for fix in fixes)


def _metres(centre: tuple[float, float], fix: GpsFix) -> float:
    return float(h3.great_circle_distance(centre, (fix.lat, fix.lon), "m"))


def _pack(fixes: list[GpsFix]) -> bytes:
    return b"".join(_PACKED.pack(*fix) for fix in fixes)


def _unpack(packed: bytes) -> list[GpsFix]:
    return list(map(GpsFix._make, _PACKED.iter_unpack(packed)))
