"""Defect rates around an address, shrunk toward the usual rate where deliveries are few."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from doorstep.arrays import Floats, Ints
from doorstep.risk.scales import Places, Scale


class Rates(NamedTuple):
    """What one scale knows of each address. Lifts are logs of the rate over the usual rate."""

    defects: Floats  # (addresses, labels)
    deliveries: Floats  # (addresses, labels): those whose outcome is known
    own_lift: Floats  # (addresses, labels)
    shared_lift: Floats  # (addresses, 1): all labels together, since they have causes in common

    @classmethod
    def of(cls, counts: Floats, usual: Floats, prior: float) -> "Rates":
        """`counts` has a column of defects for each label, then one of deliveries for each."""
        defects, deliveries = counts[:, : len(usual)], counts[:, len(usual) :]
        expected = deliveries * usual
        own = (defects + prior) / (expected + prior)
        shared = (defects.sum(axis=1) + prior) / (expected.sum(axis=1) + prior)
        return cls(defects, deliveries, np.log(own), np.log(shared)[:, None])


@dataclass(frozen=True)
class RateTable:
    """Counts by area at one scale, and what they weigh in each label's log-odds."""

    scale: Scale
    keys: Ints  # sorted
    counts: Floats
    usual: Floats  # each label's rate over all the counted deliveries
    own_weight: Floats
    shared_weight: Floats

    def rates(self, keys: Ints, shares: Floats) -> Rates:
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        counts = self.counts[at] * (shares * (self.keys[at] == keys))[:, :, None]
        return Rates.of(counts.sum(axis=1), self.usual, self.scale.prior)

    def effect(self, rates: Rates) -> Floats:
        return rates.own_lift * self.own_weight + rates.shared_lift * self.shared_weight


def look_up(tables: Sequence[RateTable], places: Places) -> list[Rates]:
    """Each table's rates. A scale's recent and whole tables share the work of finding areas."""
    areas: dict[tuple[str, int], tuple[Ints, Floats]] = {}
    found = []
    for table in tables:
        size = table.scale.name, table.scale.metres
        if size not in areas:
            areas[size] = table.scale.areas(places)
        found.append(table.rates(*areas[size]))
    return found
