"""Defect rates around an address, shrunk toward the usual rate where deliveries are few."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from doorstep.common.arrays import Float32s, FloatBuffer, Floats, Ints, cells
from doorstep.common.sorted_keys import SortedKeys
from doorstep.risk.lattice import CORNERS, Square
from doorstep.risk.scales import DOORS, Places, Scale, area_key


class Rates(NamedTuple):
    """What is known of each address. Lifts are logs of the rate over the usual rate.

    The shapes are those for one scale. For several, each array has the scale as a first axis.
    """

    defects: Floats  # (addresses, labels)
    deliveries: Floats  # (addresses, labels): those whose outcome is known
    own_lift: Floats  # (addresses, labels): from each label's own defects
    shared_lift: Floats  # (addresses, 1): from all labels together, which have causes in common

    @classmethod
    def of(cls, counts: Floats, usual: Floats, prior: Floats | float) -> "Rates":
        """`counts` has a column of defects for each label, then one of deliveries for each."""
        labels = counts.shape[-1] // 2
        defects, deliveries = counts[..., :labels], counts[..., labels:]
        expected = deliveries * usual
        own = (defects + prior) / (expected + prior)
        # Several times quicker than `sum` over so short an axis.
        every_label = np.ones((labels, 1))
        all_defects, all_expected = defects @ every_label, expected @ every_label
        return cls(
            defects, deliveries, np.log(own), np.log((all_defects + prior) / (all_expected + prior))
        )


@dataclass(frozen=True)
class RateTable:
    """Counts by area at one scale, and what they weigh in each label's log-odds."""

    scale: Scale
    keys: Ints  # sorted
    counts: Floats
    usual: Floats  # each label's rate over all the counted deliveries
    own_weight: Floats  # of `Rates.own_lift`
    shared_weight: Floats  # of `Rates.shared_lift`


class _Counts:
    """A table's counts, by key."""

    def __init__(self, table: RateTable) -> None:
        self.name: str = table.scale.name
        self.metres: int = table.scale.metres
        self._keys: SortedKeys = SortedKeys(table.keys)
        self._counts: Float32s = cells(np.asarray(table.counts, np.float32))
        self._width: int = table.counts.shape[1]

    def add(self, key: int, share: float, sums: FloatBuffer, start: int) -> None:
        row: int = self._keys.row_of(key)
        if row >= 0:
            for column in range(self._width):
                sums[start + column] += share * self._counts[row * self._width + column]


class Areas:
    """Looks addresses up in all scales' tables. `tables` has the named areas first."""

    def __init__(self, tables: Sequence[RateTable], labels: int) -> None:
        self.tables = tables = sorted(tables, key=lambda table: table.scale.metres > 0)
        self._counts: list[_Counts] = [_Counts(table) for table in tables]
        self._width: int = 2 * labels
        shape = len(tables), 1, labels
        self._usual = np.reshape([table.usual for table in tables], shape)
        self._own_weight = np.reshape([table.own_weight for table in tables], shape)
        self._shared_weight = np.reshape([table.shared_weight for table in tables], shape)
        is_door = np.array([table.scale.name in DOORS for table in tables], bool)
        self._part_of_table = np.array([~is_door, is_door], np.float64)
        self._prior = np.array([table.scale.prior for table in tables])[:, None, None]

    def look_up(self, places: Places) -> tuple[Rates, Floats]:
        """Each table's rates, and what they add to the log-odds: (tables, addresses, labels)."""
        addresses = places.addresses
        square: Square = Square(places.points, places.radius_m)
        counts = np.zeros((len(self._counts), len(addresses), self._width))
        sums: FloatBuffer = cells(counts)
        start: int = 0
        for table in self._counts:
            for row in range(len(addresses)):
                if table.metres:
                    square.move_to(row, table.metres)
                    for corner in range(CORNERS):
                        table.add(square.key(corner), square.shares[corner], sums, start)
                elif key := area_key(table.name, addresses[row]):
                    table.add(key, 1.0, sums, start)
                start += self._width
        rates = Rates.of(counts, self._usual, self._prior)
        return rates, rates.own_lift * self._own_weight + rates.shared_lift * self._shared_weight

    def parts(self, effects: Floats) -> Floats:
        """The tables' effects, summed into the blend's two parts `areas` and `doors`."""
        tables, addresses, labels = effects.shape
        summed = self._part_of_table @ effects.reshape(tables, addresses * labels)
        return summed.reshape(2, addresses, labels)
