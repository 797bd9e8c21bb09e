"""A square grid of nodes, among which each point is shared.

A point is shared among the four corners of its square, more to the nearer ones. Neighbours
therefore get nearly the same counts, which a border would split.
"""

from math import cos, fabs, isfinite, sqrt

import numpy as np

from doorstep.common.arrays import Float64s, FloatBuffer, Floats, IntBuffer, Ints, cells
from doorstep.common.earth import RADIANS

METRES_PER_DEGREE = 111_195
CORNERS = 4
_ROW_STEP = 1 << 32


class Square:
    """The corners around one point at a time: south-west, south-east, north-west, north-east."""

    def __init__(self, points: Floats, radius_m: Floats) -> None:
        self._points: Float64s = cells(np.asarray(points, np.float64))
        self._radius_m: Float64s = cells(np.asarray(radius_m, np.float64))
        self.rows: IntBuffer = cells(np.empty(CORNERS, np.int64))
        self.columns: IntBuffer = cells(np.empty(CORNERS, np.int64))
        self.shares: FloatBuffer = cells(np.empty(CORNERS))

    def move_to(self, point: int, metres: int) -> None:
        """On the lattice of that spacing. A point that is not known has no share anywhere."""
        lat: float = self._points[2 * point]
        lon: float = self._points[2 * point + 1]
        radius_m: float = self._radius_m[point]
        # A vague point counts for less on a fine lattice: a postcode's centre says nothing about
        # the few houses that happen to stand there.
        blur: float = radius_m / (2 * metres) if radius_m > 0 else 0.0
        weight: float = 1 / (1 + blur * blur)
        if not isfinite(lat + lon):
            lat = lon = weight = 0.0
        y: float = row_at(lat, metres)
        south: int = int(y // 1)
        squares: float = 0.0
        for row in range(south, south + 2):
            x: float = column_at(lon, row, metres)
            west: int = int(x // 1)
            for column in range(west, west + 2):
                share: float = (1 - fabs(y - row)) * (1 - fabs(x - column))
                corner: int = 2 * (row - south) + column - west
                self.rows[corner], self.columns[corner], self.shares[corner] = row, column, share
                squares += share * share
        # The shares' squares sum to 1, so a delivery counts as exactly one at its own point.
        for corner in range(CORNERS):
            self.shares[corner] = self.shares[corner] / sqrt(squares) * weight

    def key(self, corner: int) -> int:
        """As the tables of rates have it."""
        return self.rows[corner] * _ROW_STEP + self.columns[corner]


def row_at(lat: float, metres: int) -> float:
    return lat * (METRES_PER_DEGREE / metres)


def column_at(lon: float, row: int, metres: int) -> float:
    """Each row has its own spacing, which keeps nodes evenly apart at any latitude."""
    steps: float = METRES_PER_DEGREE / metres
    return lon * steps * cos(row / steps * RADIANS)


def nodes_around(points: Floats, radius_m: Floats, metres: int) -> tuple[Ints, Floats]:
    """The keys of each point's corners, and its share in each."""
    square: Square = Square(points, radius_m)
    keys, shares = np.empty((len(points), CORNERS), np.int64), np.empty((len(points), CORNERS))
    flat_keys: IntBuffer = cells(keys)
    flat_shares: FloatBuffer = cells(shares)
    for point in range(len(points)):
        square.move_to(point, metres)
        for corner in range(CORNERS):
            flat_keys[CORNERS * point + corner] = square.key(corner)
            flat_shares[CORNERS * point + corner] = square.shares[corner]
    return keys, shares
