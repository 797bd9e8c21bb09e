"""Counts defects by area at every scale, and learns what each scale is worth."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy import sparse

from doorstep.arrays import Floats, Ints, Mask
from doorstep.risk.areas import Rates, RateTable
from doorstep.risk.scales import AREA_NAMES, Places, Scale
from doorstep_training.risk.logistic import fit_logistic
from doorstep_training.risk.periods import PERIODS

SCALES = (
    *(Scale(name, 0, prior=2 if name in ("unit", "door") else 8) for name in AREA_NAMES),
    *(
        Scale("around", metres, prior=4)
        for metres in (75, 150, 300, 600, 1500, 5000, 20_000, 100_000)
    ),
)
_ALSO_RECENT = {("door", 0), ("postcode", 0), ("around", 300), ("around", 5000)}
_RECENT_PERIODS = 2
# Bounds a worker's memory. The areas left out are those with the fewest deliveries.
_MAX_AREAS = 1_000_000
# A scale that weighs less than this is not worth a look-up for every order.
_MIN_WEIGHT = 0.02
_SPREAD = 0.3


class Counted(NamedTuple):
    """A table of the whole history, and the lifts that sampled rows get from other periods."""

    table: RateTable
    own_lift: Floats
    shared_lift: Floats


def count_areas(
    places: Places, place: Ints, labels: Floats, period: Ints, sample: Ints, dated: bool
) -> Iterator[Counted]:
    """`place`, `labels` and `period` have an entry for each delivery; `sample` picks among them.

    A row's lifts leave out its whole period, not just the row: the parcels of one order share a
    fate, and would otherwise make a door's record look more telling than it is.
    """
    outcomes = np.hstack([labels == 1, np.isfinite(labels)]).astype(np.float32)
    rows_of = [np.flatnonzero(period == number) for number in range(PERIODS)]
    outcomes_of = [sparse.csr_array(outcomes[rows]) for rows in rows_of]
    totals = np.array([outcomes[rows].sum(axis=0, dtype=np.float64) for rows in rows_of])
    deliveries = np.bincount(place, minlength=len(places.addresses))
    for scale in SCALES:
        keys, membership = _membership(scale, places, deliveries)
        if len(keys) < 2:
            continue
        by_period = [
            (membership[place[rows]].T @ counts).tocsr()
            for rows, counts in zip(rows_of, outcomes_of, strict=True)
        ]
        counter = _Counter(keys, by_period, totals, membership[place[sample]], period[sample])
        yield counter.at(scale)
        if dated and (scale.name, scale.metres) in _ALSO_RECENT:
            yield counter.at(scale._replace(recent=True))


def _membership(scale: Scale, places: Places, deliveries: Ints) -> tuple[Ints, sparse.csr_array]:
    """The keys of the areas that have deliveries, and a matrix of places by areas."""
    keys, shares = scale.areas(places)
    rows, columns = np.nonzero(shares * deliveries[:, None])
    distinct, area = np.unique(keys[rows, columns], return_inverse=True)
    entries = shares[rows, columns].astype(np.float32), (rows, area)
    matrix = sparse.csr_array(entries, shape=(len(keys), len(distinct)))
    busiest = np.sort(np.argsort(-(deliveries @ matrix), kind="stable")[:_MAX_AREAS])
    return distinct[busiest], matrix[:, busiest]


class _Counter(NamedTuple):
    keys: Ints
    by_period: list[sparse.csr_array]
    totals: Floats
    sampled: sparse.csr_array
    sampled_period: Ints

    def at(self, scale: Scale) -> Counted:
        labels = self.totals.shape[1] // 2
        own = np.zeros((len(self.sampled_period), labels), np.float32)
        shared = np.zeros(len(own), np.float32)
        for number in range(PERIODS):
            rows, seen = np.flatnonzero(self.sampled_period == number), _seen_from(number, scale)
            counts = np.zeros((len(rows), 2 * labels))
            members = self.sampled[rows]
            for other in seen:
                counts += (members @ self.by_period[other]).toarray()
            rates = Rates.of(counts, self._usual(seen), scale.prior)
            own[rows], shared[rows] = rates.own_lift, rates.shared_lift[:, 0]
        seen = _seen_from(PERIODS, scale)
        counts = reduce(add, (self.by_period[number] for number in seen)).toarray()
        usual, unweighted = self._usual(seen), np.zeros(labels)
        kept = counts.any(axis=1)
        table = RateTable(scale, self.keys[kept], counts[kept], usual, unweighted, unweighted)
        return Counted(table, own, shared)

    def _usual(self, seen: list[int]) -> Floats:
        defects, deliveries = np.split(self.totals[seen].sum(axis=0), 2)
        usual: Floats = defects / np.maximum(deliveries, 1)
        return usual


def _seen_from(period: int, scale: Scale) -> list[int]:
    """The periods that count toward a row's rates. Live orders are in period PERIODS."""
    if scale.recent:
        return list(range(max(period - _RECENT_PERIODS, 0), period))
    return [other for other in range(PERIODS) if other != period]


def weigh_areas(
    counted: list[Counted], labels: Floats, fitted: Mask
) -> tuple[list[RateTable], Floats]:
    """The tables that earn weight on the `fitted` rows, and their effect on every sampled row.

    The scales of the shared lift are weighed once, on all the labels' defects. A rare label then
    has only to learn how closely it follows that one map, and where its own record adds to it.
    """
    effects = np.zeros(labels.shape)
    own_weights = np.zeros((len(counted), labels.shape[1]))
    shared_weights = np.zeros_like(own_weights)
    if not counted or not fitted.any():
        return [], effects
    shared_lifts = np.column_stack([entry.shared_lift for entry in counted])
    troubled = (labels[fitted] == 1).any(axis=1).astype(np.float64)
    shared = fit_logistic(shared_lifts[fitted], troubled, spread=_SPREAD, lowest=0).weights
    shared[shared < _MIN_WEIGHT] = 0
    for column, outcomes in enumerate(labels.T):
        rows = fitted & np.isfinite(outcomes)
        if not rows.any():
            continue
        features = np.column_stack(
            [shared_lifts @ shared, *(entry.own_lift[:, column] for entry in counted)]
        )
        weights = fit_logistic(
            features[rows],
            outcomes[rows],
            centre=np.r_[1, np.zeros(len(counted))],
            spread=np.r_[0.5, np.full(len(counted), _SPREAD / 2)],
            lowest=0,
        ).weights
        weights[weights < _MIN_WEIGHT] = 0
        shared_weights[:, column], own_weights[:, column] = weights[0] * shared, weights[1:]
        effects[:, column] = features @ weights
    tables = [
        replace(entry.table, own_weight=own, shared_weight=shared)
        for entry, own, shared in zip(counted, own_weights, shared_weights, strict=True)
        if len(entry.table.keys) and (own.any() or shared.any())
    ]
    return tables, effects
