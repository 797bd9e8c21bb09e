"""The sizes of area over which defects are counted, from one door to a region."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from doorstep.common.arrays import Floats, Ints, Mask
from doorstep.identity import door_id, ids_of
from doorstep.match import Address
from doorstep.risk.lattice import nodes_around

# A point with a wider radius than this can't say which small areas an address is in.
VAGUE_M = 1000
_HOUSE_NUMBER = re.compile(r"[0-9]{1,9}")


@lru_cache(maxsize=2**16)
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


def _household(address: Address) -> str:
    """Empty for an address with no unit, which the scale `door_id` already counts."""
    door, household = ids_of(address)
    return household if household and household != door else ""


# These two count by an address's exact key, as older bundles do. The ids allow other spellings.
EXACT_DOORS = ("unit", "door")
DOORS = ("household_id", "door_id", *EXACT_DOORS)
# The name of the area that holds an address, or "" where the text doesn't say.
AREA_NAMES: dict[str, Callable[[Address], str]] = {
    "unit": _unit,
    "door": door_of,
    "household_id": _household,
    "door_id": lambda address: door_id(address) or door_of(address),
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

    @property
    def is_unplaced(self) -> Mask:
        """No point, or one too vague to find the small areas around it."""
        return np.asarray(~(np.isfinite(self.points[:, 0]) & (self.radius_m <= VAGUE_M)))


class Scale(NamedTuple):
    """Either areas that the text names, or a lattice of overlapping areas around the point."""

    name: str  # a key of AREA_NAMES, or "around"
    metres: int  # the lattice's spacing; 0 for named areas
    prior: float  # rates are shrunk as if this many defects had been seen at the usual rate
    recent: bool = False  # counts only the newest part of the history, and its reason says so


def area_key(name: str, address: Address) -> int:
    """The key of the named area that holds an address, or 0 where the text doesn't say."""
    text = AREA_NAMES[name](address)
    return digest(text) if text else 0


def areas_at(scale: Scale, places: Places) -> tuple[Ints, Floats]:
    """The keys of the areas that each place is in, and its share in each."""
    if scale.metres:
        return nodes_around(places.points, places.radius_m, scale.metres)
    keys = np.array([area_key(scale.name, each) for each in places.addresses], np.int64)[:, None]
    return keys, (keys != 0).astype(np.float64)
