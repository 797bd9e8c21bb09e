"""Finds the known doors on either side of a new number, and the middle of a street or a corner."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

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

    def xyz(self, rows: Sequence[int] | Sequence[Sequence[int]]) -> Floats:
        columns, wanted = self.store.columns, np.asarray(rows, int)
        return to_xyz(columns["doors.lat"][wanted], columns["doors.lon"][wanted])

    def _points(self, streets: Sequence[Street]) -> Floats:
        doors = (range(s.first_door, s.first_door + len(s.numbers)) for s in streets if s.has_doors)
        points = self.xyz([*chain(*doors)])
        return points[~np.isnan(points[:, 0])]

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
        rows = [NO_DOOR] * 8
        for _, row in sorted([(abs(self._numbers[row] - number), row) for row in chain(*found)]):
            gap = self._numbers[row] - number
            slot = 4 * (gap % 2) + 2 * (gap > 0)
            slot += rows[slot] != NO_DOOR
            rows[slot] = row if rows[slot] == NO_DOOR else rows[slot]
        return Doors(number, rows) if max(rows) != NO_DOOR else None

    def _around(self, street: Street, number: int, hidden: int) -> list[int]:
        """Going down and then up, the first two doors with a point on each side of the street."""
        found: list[int] = []
        numbers, first, lat = street.numbers, street.first_door, self._lat
        below = range(bisect_right(numbers, number - hidden) - 1, -1, -1)
        above = range(bisect_left(numbers, number + max(hidden, 1)), len(numbers))
        for doors in (below, above) if street.has_doors else ():
            wanted = [2, 2]
            for at in doors:
                if wanted[side := numbers[at] % 2] and lat[first + at] == lat[first + at]:
                    found.append(first + at)
                    wanted[side] -= 1
                    if wanted == [0, 0]:
                        break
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
