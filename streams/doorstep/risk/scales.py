"""The sizes of area over which defects are counted, from one door to a region."""

import re
from collections.abc import Callable, Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from doorstep.address import Address
from doorstep.arrays import Floats, Ints

METRES_PER_DEGREE = 111_195
_HOUSE_NUMBER = re.compile(r"[0-9]{1,9}")


def digest(text: str) -> int:
    """A stable 64-bit key, so that no table has to hold readable text."""
    hashed = blake2b(text.casefold().encode(errors="replace"), digest_size=8)
    return int.from_bytes(hashed.digest(), signed=True)


def hundred_block(address: Address) -> str:
    """The stretch of a street whose numbers share their hundreds, or "" with no such number."""
    number = _HOUSE_NUMBER.match(address.components.get("number", ""))
    street = _within_town(address, "street")
    return f"{int(number[0]) // 100}|{street}" if number and street else ""


def _within_town(address: Address, component: str) -> str:
    parts = address.components
    name = parts.get(component)
    return f"{name}|{parts.get('city') or parts.get('postcode')}" if name else ""


def _within_country(address: Address, component: str, letters: int | None = None) -> str:
    name = address.components.get(component)
    return f"{name[:letters]}|{address.country}" if name else ""


def _postcode(address: Address) -> str:
    # ZIP+4 is left at five digits, as most customers write it.
    name = address.components.get("postcode")
    return f"{name.partition('-')[0]}|{address.country}" if name else ""


def door_of(address: Address) -> str:
    """The address's key, or "": without a number or a building, equal texts are not one door."""
    parts = address.components
    return address.key if "number" in parts or "building" in parts or "po_box" in parts else ""


def _unit(address: Address) -> str:
    unit, door = address.components.get("unit"), door_of(address)
    return f"{unit.rpartition(' ')[2].lstrip('#')}|{door}" if unit and door else ""


# The name of the area that holds an address, or "" where the text doesn't say.
AREA_NAMES: dict[str, Callable[[Address], str]] = {
    "unit": _unit,
    "door": door_of,
    "block": hundred_block,
    "street": lambda address: _within_town(address, "street"),
    "locality": lambda address: _within_town(address, "locality"),
    "postcode": _postcode,
    "district": lambda address: _within_country(address, "postcode", 3),
    "city": lambda address: _within_country(address, "city"),
    "state": lambda address: _within_country(address, "state"),
}


class Places(NamedTuple):
    """Addresses with their predicted points (latitude, longitude; NaN when unknown)."""

    addresses: Sequence[Address]
    points: Floats
    radius_m: Floats


class Scale(NamedTuple):
    """Either areas that the text names, or a lattice of overlapping areas around the point."""

    name: str  # a key of AREA_NAMES, or "around"
    metres: int  # the lattice's spacing; 0 for named areas
    prior: float  # rates are shrunk as if this many defects had been seen at the usual rate
    recent: bool = False  # counts only the newest part of the history

    def areas(self, places: Places) -> tuple[Ints, Floats]:
        """The keys of the areas that each place is in, and how much it belongs to each."""
        if self.metres:
            rows, columns, shares = lattice(places.points, places.radius_m, self.metres)
            return rows * 2**32 + columns, shares
        names = [AREA_NAMES[self.name](address) for address in places.addresses]
        keys = np.array([digest(name) if name else 0 for name in names], np.int64)[:, None]
        return keys, (keys != 0).astype(np.float64)


def lattice(points: Floats, radius_m: Floats, metres: int | Ints) -> tuple[Ints, Ints, Floats]:
    """The rows and columns of the four nodes around each point, and the point's share in each.

    Sharing a point among four nodes means that no border splits neighbours.
    """
    located = np.isfinite(points.sum(axis=1))
    lat, lon = np.where(located[:, None], points, 0).astype(np.float64).T
    steps = METRES_PER_DEGREE / metres
    y = lat[:, None] * steps
    rows = np.floor(y) + np.array([0, 0, 1, 1])
    # Each row has its own spacing in longitude, which keeps nodes evenly apart at any latitude.
    x = lon[:, None] * steps * np.cos(np.radians(rows / steps))
    columns = np.floor(x) + np.array([0, 1, 0, 1])
    shares = (1 - np.abs(y - rows)) * (1 - np.abs(x - columns))
    # With unit length, a delivery counts fully at its own point wherever that lies between nodes.
    shares /= np.sqrt((shares**2).sum(axis=1, keepdims=True))
    # A postcode's centre says nothing about the few houses that happen to stand there.
    sharpness = 1 / (1 + (np.nan_to_num(radius_m)[:, None] / (2 * metres)) ** 2)
    return rows.astype(np.int64), columns.astype(np.int64), shares * sharpness * located[:, None]
