"""Finds the known doors on either side of a new number, and the middle of a street or a corner."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from doorstep.address.text.tokens import Memo
from doorstep.arrays import Floats
from doorstep.earth import distance, metres_apart, to_degrees, to_xyz
from doorstep.gazetteer.rows import Street
from doorstep.gazetteer.store import Store
from doorstep.geocode.estimate import BASE_SCALE_M, Estimate

NO_DOOR = -1
# A door in another postcode counts as this many numbers further away.
OTHER_POSTCODE_COST = 150
# Two stretches are one street if their doors are no further apart than this allows.
SAME_STREET_M = 600
METRES_PER_NUMBER = 8
CORNER_M = 300
MOST_COMPARED = 500  # doors of each street at a corner
Side = tuple[list[int], list[int]]  # the numbers and the rows of its doors that have a point


class Doors(NamedTuple):
    """Rows around a number: two below and two above on its side, then the same opposite."""

    number: int
    rows: list[int]


class Neighbours:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._numbers, self._lat, self._lon = (
            store.values[f"doors.{n}"] for n in ("number", "lat", "lon")
        )
        self._sides = Memo(self._placed_sides)

    def _placed_sides(self, street: Street) -> tuple[Side, Side]:
        sides: tuple[Side, Side] = ([], []), ([], [])
        for row, number in enumerate(street.numbers if street.has_doors else (), street.first_door):
            if self._lat[row] == self._lat[row]:
                sides[number % 2][0].append(number)
                sides[number % 2][1].append(row)
        return sides

    def xyz(self, rows: Sequence[int] | Sequence[Sequence[int]]) -> Floats:
        columns, wanted = self.store.columns, np.asarray(rows, int)
        return to_xyz(columns["doors.lat"][wanted], columns["doors.lon"][wanted])

    def _points(self, streets: Sequence[Street]) -> Floats:
        return self.xyz(
            [row for street in streets for _, rows in self._sides[street] for row in rows]
        )

    def middle_of(self, streets: Sequence[Street], places: frozenset[int]) -> Estimate | None:
        points = self._points([each for each in streets if each.place.row in places] or streets)
        if not len(points):
            return None
        # A door, since the average of a bent street's doors is not on it.
        middle = points[distance(points, np.median(points, axis=0)).argmin()]
        reach = np.sort(distance(points, middle))[int(0.9 * len(points))]
        return Estimate(as_point(middle), "street", "street", float(reach) + 3 * BASE_SCALE_M)

    def corner_of(self, first: Sequence[Street], second: Sequence[Street]) -> Estimate | None:
        """Between the two streets' closest doors."""
        ours, theirs = (
            p[:: 1 + len(p) // MOST_COMPARED] for p in map(self._points, (first, second))
        )
        apart = distance(ours[:, None], theirs[None])
        if not apart.size or apart.min() > CORNER_M:
            return None
        our, their = np.unravel_index(apart.argmin(), apart.shape)
        middle = (ours[our] + theirs[their]) / 2
        return Estimate(as_point(middle), "street", "corner", float(apart.min()) + BASE_SCALE_M)

    def around(
        self, streets: Sequence[Street], number: int, places: frozenset[int], hidden: int = 0
    ) -> Doors | None:
        """Doors less than `hidden` numbers away are left out, so that training can guess them."""
        found = [self._around(street, number, hidden) for street in streets]
        if sum(map(bool, found)) > 1:
            found = self._on_one_street(streets, found, number, places)
        sides: list[list[int]] = [[], [], [], []]
        for row in sorted(chain(*found), key=lambda row: abs(self._numbers[row] - number)):
            gap = self._numbers[row] - number
            sides[2 * (gap % 2) + (gap > 0)].append(row)
        rows = [row for side in sides for row in [*side, NO_DOOR, NO_DOOR][:2]]
        return Doors(number, rows) if any(sides) else None

    def _around(self, street: Street, number: int, hidden: int) -> list[int]:
        found: list[int] = []
        for numbers, rows in self._sides[street]:
            below = bisect_right(numbers, number - hidden)
            above = bisect_left(numbers, number + max(hidden, 1))
            found += rows[max(0, below - 2) : below] + rows[above : above + 2]
        return found

    def _on_one_street(
        self, streets: Sequence[Street], found: list[list[int]], number: int, places: frozenset[int]
    ) -> list[list[int]]:
        """Keeps the likeliest stretch and those that continue it, and drops its namesakes."""
        numbers, nearest = self._numbers, []
        for street, rows in zip(streets, found, strict=True):
            if rows:
                gap, row = min((abs(numbers[row] - number), row) for row in rows)
                nearest.append(
                    (gap + OTHER_POSTCODE_COST * (street.place.row not in places), row, rows)
                )
        _, anchor, _ = min(nearest)
        there = self._lat[anchor], self._lon[anchor]
        return [
            rows
            for _, row, rows in nearest
            if metres_apart((self._lat[row], self._lon[row]), there)
            <= SAME_STREET_M + METRES_PER_NUMBER * abs(numbers[row] - numbers[anchor])
        ]


def as_point(xyz: Floats) -> tuple[float, float]:
    lat, lon = to_degrees(xyz).tolist()
    return lat, lon
