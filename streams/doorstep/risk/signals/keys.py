"""What signals are counted by: a door, a customer, grid cells of several sizes, and the shop.

A key is a positive 64-bit number. Its top byte says which of these it is.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from doorstep.common.arrays import FloatBuffer, Floats, IntBuffer, Ints, cells
from doorstep.identity.ids import door_id
from doorstep.match import Address
from doorstep.orders import digest
from doorstep.risk.lattice import CORNERS, Square, column_at, row_at
from doorstep.risk.scales import Places, door_of

# Keys are stored and published, so a scope keeps its position and its cell size for good.
CELL_METRES = {"block": 125, "neighbourhood": 300, "district": 800, "town": 5000}
SCOPES = ("shop", "door", "customer", *CELL_METRES)
WHOLE_SHOP, DOOR, CUSTOMER, BLOCK, NEIGHBOURHOOD, DISTRICT, TOWN = range(7)  # as in `SCOPES`
_METRES = [CELL_METRES.get(scope, 0) for scope in SCOPES]
# The scope of each key that a site reads.
SCOPE_OF = np.repeat(np.arange(len(SCOPES)), [1, 2, 1, *[CORNERS] * len(CELL_METRES)])
_NAMED = 4  # the keys that come before the cells
_WATCHED = ~np.isin(SCOPE_OF, [WHOLE_SHOP, TOWN])
_TAG_BIT = 56
_AXIS_BITS = 24
_ORIGIN = 1 << _AXIS_BITS - 1  # the row and the column of latitude and longitude zero
SHOP = (WHOLE_SHOP + 1) << _TAG_BIT
LAST_KEY = ((TOWN + 2) << _TAG_BIT) - 1
# An event counts in a cell only if its point is about as sharp as the cell is small.
_BLUR_IN_CELLS = 3


class Site(NamedTuple):
    """Where an order goes and whose it is. Each name is a digest, or "" if unknown.

    An event counts under its `door_id`, or under the exact `door` if it has none, as those that
    an earlier release stored have not. An order reads both.
    """

    door: str = ""
    door_id: str = ""
    customer: str = ""
    lat: float = math.nan
    lon: float = math.nan
    radius_m: float = 0


class Sites(NamedTuple):
    """A batch of sites, as columns."""

    named: Ints  # the keys of the shop, the door, its id and the customer, or 0 where unknown
    points: Floats
    radius_m: Floats

    @classmethod
    def of(cls, sites: Sequence[Site]) -> "Sites":
        located = np.array([site[3:] for site in sites], np.float64).reshape(-1, 3)
        named = [_named_keys(site.door, site.door_id, site.customer) for site in sites]
        return cls(np.array(named, np.int64).reshape(-1, _NAMED), located[:, :2], located[:, 2])

    @classmethod
    def at(cls, places: Places, customer_ids: Sequence[str | None]) -> "Sites":
        """The sites that `site_at` gives one by one."""
        named = [
            _named_keys(digest(door_of(address)), door_id(address) or "", digest(customer))
            for address, customer in zip(places.addresses, customer_ids, strict=True)
        ]
        return cls(np.array(named, np.int64).reshape(-1, _NAMED), places.points, places.radius_m)

    def take(self, rows: Ints) -> "Sites":
        return Sites(self.named[rows], self.points[rows], self.radius_m[rows])

    def keys(self) -> tuple[Ints, Floats]:
        """The keys that each site reads, laid out as `SCOPE_OF` says, and how much each counts."""
        shape = len(self.named), len(SCOPE_OF)
        keys, shares = np.empty(shape, np.int64), np.empty(shape)
        keys[:, :_NAMED], shares[:, :_NAMED] = self.named, self.named.astype(bool)
        _add_cells(Square(self.points, self.radius_m), len(keys), cells(keys), cells(shares))
        return keys, shares

    def watched_keys(self) -> Ints:
        """For each site, the keys under which one claim can change its tier, padded with 0."""
        keys, shares = self.keys()
        return np.where(shares > 0.1, keys, 0)[:, _WATCHED]


def _named_keys(door: str, door_id: str, customer: str) -> tuple[int, int, int, int]:
    return SHOP, named_key(DOOR, door), named_key(DOOR, door_id), named_key(CUSTOMER, customer)


def _add_cells(square: Square, sites: int, keys: IntBuffer, shares: FloatBuffer) -> None:
    at: int = 0
    for site in range(sites):
        at += _NAMED
        for scope in range(BLOCK, TOWN + 1):
            square.move_to(site, _METRES[scope])
            for corner in range(CORNERS):
                keys[at] = _cell_key(scope, square.rows[corner], square.columns[corner])
                shares[at] = square.shares[corner]
                at += 1


def site_at(
    address: Address, point: Sequence[float], radius_m: float, customer: str | None
) -> Site:
    """The site that the ledger's facts about this order will give."""
    names = digest(door_of(address)), door_id(address) or "", digest(customer)
    return Site(*names, point[0], point[1], radius_m)


def named_key(scope: int, name: str) -> int:
    return (scope + 1) << _TAG_BIT | int(name[: _TAG_BIT // 4], 16) if name else 0


def personal_keys(door: str, customer: str) -> list[int]:
    keys = [named_key(DOOR, door)] if door else []
    if customer:
        keys.append(named_key(CUSTOMER, customer))
    return keys


def counted_keys(site: Site) -> list[int]:
    """The keys that a delivery adds to: one cell of each size, although an order reads four."""
    keys = [SHOP, *personal_keys(site.door_id or site.door, site.customer)]
    if math.isfinite(site.lat + site.lon):
        for scope in range(BLOCK, TOWN + 1):
            metres: int = _METRES[scope]
            if site.radius_m <= _BLUR_IN_CELLS * metres:
                row: int = round(row_at(site.lat, metres))
                keys.append(_cell_key(scope, row, round(column_at(site.lon, row, metres))))
    return keys


def _cell_key(scope: int, row: int, column: int) -> int:
    return ((scope + 1) << _TAG_BIT) + ((_ORIGIN + row) << _AXIS_BITS) + _ORIGIN + column
