"""The gazetteer's rows, as its users see them."""

import math
from bisect import bisect_left
from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct

# With fewer addresses than this, the history can't say what is normal in a town.
WELL_KNOWN = 20
# A name that this many households write is nobody's own.
SHARED = 3
BLOCK_SIZE = 100


class Layer(IntEnum):
    """Where a row came from. A higher layer has the last word."""

    ATLAS = 0
    REFERENCE = 1
    HISTORY = 2
    LIVE = 3
    OVERRIDE = 4


class Town(NamedTuple):
    """What an address says of its town: the city's key, the state and the postcode's area."""

    city: str = ""
    state: str = ""
    postcode: str = ""


class Centre(NamedTuple):
    """The middle of an area. In the atlas, `spread_m` holds nine addresses in ten."""

    point: tuple[float, float]
    spread_m: float
    kind: str  # locality, postcode or city
    layer: Layer


class Place(Struct, frozen=True, gc=False):
    """A city, state and postcode that go together. Any of them may be empty."""

    row: int
    layer: Layer
    town: Town  # its id, which is the same in every bundle
    city: str
    is_town: bool  # not a district or a post office, which only hints at where an address is
    addresses: float
    point: tuple[float, float] | None
    spread_m: float


class Door(Struct, frozen=True, gc=False):
    layer: Layer
    point: tuple[float, float] | None
    spread_m: float
    fixes: int
    postcode: str = ""  # whole, where a postcode narrows to a few houses


class Street(Struct, eq=False, gc=False):
    """A street's stretch within one place or, where addresses are phrases, a locality."""

    row: int
    layer: Layer
    name: str
    place: Place
    addresses: float  # 0 for a spelling that has doors, but was too rare to be learned
    first_door: int
    numbers: tuple[int, ...]  # ascending, one for each door
    has_doors: bool  # False where the numbers stand only for their hundred-blocks

    def has(self, number: int | None) -> bool:
        if number is None or not self.has_doors:
            return False
        at = bisect_left(self.numbers, number)
        return self.numbers[at : at + 1] == (number,)

    def spans(self, number: int | None) -> bool:
        if number is None or not self.numbers:
            return False
        return self.numbers[0] <= number <= self.numbers[-1]

    def blocks_from(self, number: int) -> int:
        """How many hundreds lie between the number and the nearest that is known."""
        at = bisect_left(self.numbers, number)
        nearest = self.numbers[max(0, at - 1) : at + 1]
        block = number // BLOCK_SIZE
        return min([abs(known // BLOCK_SIZE - block) for known in nearest], default=0)


def point_of(lat: float, lon: float) -> tuple[float, float] | None:
    return None if math.isnan(lat) else (lat, lon)
