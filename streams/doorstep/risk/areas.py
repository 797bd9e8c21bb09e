"""Defect rates around an address, shrunk toward the usual rate where deliveries are few."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from doorstep.arrays import Floats, Ints
from doorstep.risk.scales import DOORS, Places, Scale, areas_at


class Rates(NamedTuple):
    """What is known of each address. Lifts are logs of the rate over the usual rate.

    The shapes are those for one scale. For several, each array has the scale as a first axis.
    """

    defects: Floats  # (addresses, labels)
    deliveries: Floats  # (addresses, labels): those whose outcome is known
    own_lift: Floats  # (addresses, labels)
    shared_lift: Floats  # (addresses, 1): all labels together, since they have causes in common

    @classmethod
    def of(cls, counts: Floats, usual: Floats, prior: Floats | float) -> "Rates":
        """`counts` has a column of defects for each label, then one of deliveries for each."""
        defects, deliveries = np.split(counts, 2, axis=-1)
        expected = deliveries * usual
        own = (defects + prior) / (expected + prior)
        seen, due = (each.sum(axis=-1, keepdims=True) for each in (defects, expected))
        return cls(defects, deliveries, np.log(own), np.log((seen + prior) / (due + prior)))


@dataclass(frozen=True)
class RateTable:
    """Counts by area at one scale, and what they weigh in each label's log-odds."""

    scale: Scale
    keys: Ints  # sorted
    counts: Floats
    usual: Floats  # each label's rate over all the counted deliveries
    own_weight: Floats
    shared_weight: Floats

    def counts_in(self, keys: Ints, shares: Floats) -> Floats:
        at = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        counts: Floats = (self.counts[at] * (shares * (self.keys[at] == keys))[:, :, None]).sum(1)
        return counts


class Areas:
    """Every scale's table, asked together."""

    def __init__(self, tables: Sequence[RateTable], labels: int) -> None:
        self.tables, self._labels = tables, labels
        self._usual, self._own_weight, self._shared_weight = (
            np.reshape([getattr(table, name) for table in tables], (len(tables), 1, labels))
            for name in ("usual", "own_weight", "shared_weight")
        )
        self.is_door = np.array([table.scale.name in DOORS for table in tables], bool)
        self._prior = np.array([table.scale.prior for table in tables])[:, None, None]

    def look_up(self, places: Places) -> tuple[Rates, Floats]:
        """Each table's rates, and what they add to the log-odds: (tables, addresses, labels)."""
        counts = np.empty((len(self.tables), len(places.addresses), 2 * self._labels))
        found = areas_at([table.scale for table in self.tables], places)
        for into, table, areas in zip(counts, self.tables, found, strict=True):
            into[:] = table.counts_in(*areas)
        rates = Rates.of(counts, self._usual, self._prior)
        return rates, rates.own_lift * self._own_weight + rates.shared_lift * self._shared_weight
