"""Finds a numbered street, and the known doors on either side of a new number."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from doorstep.address import Address
from doorstep.earth import distance
from doorstep.geocode.areas import postcode_of
from doorstep.geocode.estimate import Estimate
from doorstep.geocode.places import BASE_SCALE_M, Places

NO_DOOR = -1
# A door in another postcode counts as this many numbers further away.
OTHER_POSTCODE_COST = 150
# Two stretches are one street if their doors are no further apart than this allows.
SAME_STREET_M = 600
METRES_PER_NUMBER = 8
MAX_STRETCHES = 40
_DIGITS = re.compile(r"\d{1,7}")


def house_number(address: Address) -> int | None:
    digits = _DIGITS.search(address.components.get("number", ""))
    return int(digits[0]) if digits else None


def street_of(address: Address) -> tuple[str, str, str, str]:
    """Name, state, city and postcode, as the places table has them."""
    parts = address.components
    name, state, city = (parts.get(part, "").casefold() for part in ("street", "state", "city"))
    return name, state, city, postcode_of(address)


@dataclass(slots=True)
class Stretch:
    """One street's doors in one town and postcode: even rows from `start`, odd from `middle`."""

    name: str
    state: str
    city: str
    postcode: str
    start: int
    middle: int
    end: int


class Doors(NamedTuple):
    """Rows around a number: two below and two above on its side, then the same opposite."""

    number: int
    rows: list[int]


class Streets:
    def __init__(self, places: Places) -> None:
        self._places = places
        self.numbers: list[int] = places.table["number"].fill_null(0).to_pylist()
        self._stretches = _stretches(places)
        self._starts = [stretch.start for stretch in self._stretches]
        self._index: dict[tuple[str, ...], list[Stretch]] = defaultdict(list)
        for stretch in self._stretches:
            for area in {"", stretch.city, stretch.postcode}:
                self._index[stretch.name, area].append(stretch)

    def find(self, name: str, state: str, city: str, postcode: str) -> list[Stretch]:
        """A street's stretches in the postcode, then those elsewhere in the city."""
        here = self._index.get((name, postcode), []) if postcode else []
        in_city = self._index.get((name, city), []) if city else []
        same_state = [
            stretch
            for stretch in in_city
            if stretch.state == state or not (state and stretch.state)
        ]
        # A city and a state that agree outvote a postcode.
        if same_state and state and all(stretch.state not in ("", state) for stretch in here):
            return same_state
        return here + [stretch for stretch in same_state if stretch not in here]

    def near(self, name: str, area: Estimate | None) -> list[Stretch]:
        """A street that the history knows only under a neighbouring town's name, or under none."""
        stretches = self._index.get((name, ""), [])
        if not stretches:
            return []
        points = self._places.xyz[[stretch.start for stretch in stretches]]
        if area is None:
            is_one_street = distance(points, points[0]).max() < 10 * SAME_STREET_M
            return stretches[:MAX_STRETCHES] if is_one_street else []
        close = np.flatnonzero(distance(points, area.xyz) <= 2 * area.scale_m + 2000)
        return [stretches[index] for index in close[:MAX_STRETCHES]]

    def holding(self, row: int) -> Stretch | None:
        index = bisect_right(self._starts, row) - 1
        return self._stretches[index] if index >= 0 and row < self._stretches[index].end else None

    def middle_of(self, stretches: list[Stretch], postcode: str) -> Estimate:
        chosen = [stretch for stretch in stretches if stretch.postcode == postcode] or stretches
        points = np.concatenate([self._places.xyz[each.start : each.end] for each in chosen])
        # A door, since the average of a bent street's doors is not on it.
        middle = points[distance(points, np.median(points, axis=0)).argmin()]
        reach = np.sort(distance(points, middle))[int(0.9 * len(points))]
        return Estimate(middle, "street", "street", float(reach) + 3 * BASE_SCALE_M)

    def doors_around(
        self, stretches: list[Stretch], number: int, postcode: str, hidden: int = 0
    ) -> Doors:
        """Doors less than `hidden` numbers away are left out, so that training can guess them."""
        found = [self._around(stretch, number, hidden) for stretch in stretches]
        if sum(map(bool, found)) > 1:
            found = self._on_one_street(stretches, found, number, postcode)
        sides: list[list[int]] = [[], [], [], []]
        for row in sorted(chain(*found), key=lambda row: abs(self.numbers[row] - number)):
            gap = self.numbers[row] - number
            sides[2 * (gap % 2) + (gap > 0)].append(row)
        return Doors(number, [row for side in sides for row in [*side, NO_DOOR, NO_DOOR][:2]])

    def _around(self, stretch: Stretch, number: int, hidden: int) -> list[int]:
        rows: list[int] = []
        for start, end in ((stretch.start, stretch.middle), (stretch.middle, stretch.end)):
            below = bisect_right(self.numbers, number - hidden, start, end)
            above = bisect_left(self.numbers, number + max(hidden, 1), start, end)
            rows += (*range(max(start, below - 2), below), *range(above, min(end, above + 2)))
        return rows

    def _on_one_street(
        self, stretches: list[Stretch], found: list[list[int]], number: int, postcode: str
    ) -> list[list[int]]:
        """Keeps the likeliest stretch and those that continue it, and drops its namesakes."""
        nearest = []
        for stretch, rows in zip(stretches, found, strict=True):
            if rows:
                gap, row = min((abs(self.numbers[row] - number), row) for row in rows)
                elsewhere = postcode not in ("", stretch.postcode)
                nearest.append((gap + OTHER_POSTCODE_COST * elsewhere, row, rows))
        _, anchor, _ = min(nearest)
        return [
            rows
            for _, row, rows in nearest
            if math.dist(self._places.xyz[row], self._places.xyz[anchor])
            <= SAME_STREET_M + METRES_PER_NUMBER * abs(self.numbers[row] - self.numbers[anchor])
        ]


def _stretches(places: Places) -> list[Stretch]:
    # Doors come first in the table, and each stretch's are contiguous.
    doors = places.table.slice(0, len(places.table) - places.table["number"].null_count)
    names = ["street", "state", "city", "postcode"]
    doors = doors.append_column("odd", [doors["number"].to_numpy() % 2])
    groups = doors.group_by(names, use_threads=False).aggregate([("odd", "count"), ("odd", "sum")])
    stretches, start = [], 0
    for group in groups.sort_by([(name, "ascending") for name in names]).to_pylist():
        end = start + group["odd_count"]
        stretches.append(Stretch(*map(group.get, names), start, end - group["odd_sum"], end))  # type: ignore[call-arg]
        start = end
    return stretches
