"""One look at one window: what each cell that might matter has seen, and what was normal there."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from doorstep.arrays import Array, Mask
from doorstep.cells import parent, resolution_of
from doorstep.hotspots.counts.expected import RateModel
from doorstep.hotspots.counts.shrinkage import ASSUMED_VARIANCE, Level
from doorstep.hotspots.counts.tables import OBSERVED, OUTCOMES, Buckets, Table, find
from doorstep.hotspots.settings import Window

FEWEST_DEFECTS = 3
_WIDESPREAD_PLACES = 5


class Look(NamedTuple):
    """`tests` counts all cells and labels. The arrays, cells by labels, hold only some cells."""

    window: Window
    end: int
    tests: int
    cells: Array
    observed: Array
    typical: Array
    level: Array
    dispersion: Array

    def row(self, cell: int) -> int:
        return int(self.cells.searchsorted(cell))

    def counts(self, cell: int, label: int) -> tuple[int, float]:
        """Observed and expected defects."""
        at = self.row(cell), label
        return int(self.observed[at]), float(self.typical[at] * self.level[at])


def look_at(
    window: Window,
    end: int,
    buckets: Buckets,
    model: RateModel,
    resolutions: tuple[int, ...],
    watched: Sequence[int],
) -> Look | None:
    """Covers the `watched` cells, and those with enough defects for an alert, if there are any."""
    places = buckets.total(end - window.length, end).without_zeros(OUTCOMES)
    table = places.rolled_up(resolutions)
    tested = ~_repeats_a_child(table, resolutions)
    suspects = tested & (table.values[:, OBSERVED] >= FEWEST_DEFECTS).any(axis=1)
    if not (suspects.any() or watched):
        return None
    cells = np.union1d(table.cells[suspects], np.array(watched, np.int64))
    rows = Table(cells, table.at(cells))
    observed, typical = rows.values[:, OBSERVED], model.typical(rows, end - window.length, end)
    baseline = model.baseline(window)
    level = baseline.levels.at(cells)
    widespread = np.count_nonzero(places.values[:, OBSERVED], axis=0) >= _WIDESPREAD_PLACES
    if (new := widespread & baseline.new_labels).any():
        shop = table.where(resolution_of(table.cells) == resolutions[0])
        others_observed = shop.values[:, OBSERVED].sum(axis=0) - observed
        others_typical = model.typical(shop, end - window.length, end).sum(axis=0) - typical
        level = _as_elsewhere(level, new, others_observed, others_typical)
    tests = np.count_nonzero(tested) * observed.shape[1]
    return Look(window, end, int(tests), cells, observed, typical, *level)


def _as_elsewhere(level: Level, labels: Mask, observed: Array, typical: Array) -> Level:
    """Judges cells by the rest of the shop now, for labels that have just begun to be reported.

    A new kind of claim, or the first of some slow ones, would otherwise alert in every cell.
    """
    elsewhere = observed / np.maximum(typical, 1e-9)
    higher = labels & (elsewhere > level.mean)
    dispersion = ASSUMED_VARIANCE + 1 / np.maximum(observed, 1)
    return Level(
        np.where(higher, elsewhere, level.mean), np.where(higher, dispersion, level.dispersion)
    )


def _repeats_a_child(table: Table, resolutions: tuple[int, ...]) -> Mask:
    """The cells whose outcomes all lie in one finer cell, and so are no test of their own."""
    repeats, own = np.zeros(len(table.cells), bool), resolution_of(table.cells)
    outcomes = table.values[:, OUTCOMES].sum(axis=1)
    for coarse, fine in pairwise(resolutions):
        children = np.flatnonzero(own == fine)
        parents, _ = find(table.cells, parent(table.cells[children], coarse))
        repeats[parents[outcomes[parents] == outcomes[children]]] = True
    return repeats
