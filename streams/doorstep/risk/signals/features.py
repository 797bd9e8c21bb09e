"""Turns recent counts into evidence: decayed, allowing for late claims, and shrunk."""

from collections.abc import Sequence
from math import log, sqrt

import numpy as np

from doorstep.common.arrays import Float64s, FloatBuffer, Floats, cells
from doorstep.risk.signals.keys import DOOR, NEIGHBOURHOOD, SCOPES, WHOLE_SHOP
from doorstep.risk.signals.reader import FIRST_CLAIM, Recent, SignalReader, Signals
from doorstep.risk.signals.state import DELIVERIES, ORDERS
from doorstep.risk.signals.terms import AGES, RUNS, SHOP_PRIOR, Runs, Term

# The rate that a door is compared with is shrunk as if this many claims had been seen.
_NEIGHBOURHOOD_PRIOR = 4
_WIDEST_SHOP_LIFT = 2.0
# Claims don't grow by more than these allow. A feed that says so is leaving out clean deliveries.
_LIKELY_SHOP_LIFT, _MOST_CLAIMS_IN_WAVES = 5, 300
# How many standard deviations below its count a run of claims is taken to be.
_CAUTION = 2.2


class _Sums:
    """The decayed counts around one site at a time. A `span` is the number of a half-life."""

    def __init__(self, recent: Recent, usual: Floats, spans: int) -> None:
        self._sums: Float64s = cells(recent.weighted)
        self._usual: Float64s = cells(usual)
        self._scopes: int = len(SCOPES)
        self._spans = spans
        self.labels: int = len(usual)
        self.site = 0

    def _at(self, scope: int, span: int, column: int) -> float:
        row: int = (self.site * self._scopes + scope) * self._spans + span
        return self._sums[row * (1 + 2 * self.labels) + column]

    def orders(self, scope: int, span: int) -> float:
        return self._at(scope, span, 0)

    def claims(self, scope: int, span: int, label: int) -> float:
        return self._at(scope, span, 1 + label)

    def parcels(self, scope: int, span: int, label: int) -> float:
        return self._at(scope, span, 1 + self.labels + label)

    def shop_lift(self, span: int, label: int) -> float:
        seen: float = self.claims(WHOLE_SHOP, span, label)
        due: float = self.parcels(WHOLE_SHOP, span, label) * self._usual[label]
        shrunk: float = (seen + SHOP_PRIOR) / (due + SHOP_PRIOR)
        return max(shrunk, (seen - _MOST_CLAIMS_IN_WAVES) / max(due, 1.0))

    def expected(self, scope: int, span: int, label: int) -> float:
        # Places are compared with the shop as a whole. A feed that is slower or quicker than the
        # history's, or that leaves out clean deliveries, then moves no place against another.
        claims: float = self.parcels(scope, span, label) * self._usual[label]
        claims *= self.shop_lift(span, label)
        if scope == DOOR:
            # It is compared with its neighbours, so that a theft isn't held against its victim.
            seen: float = self.claims(NEIGHBOURHOOD, span, label) + _NEIGHBOURHOOD_PRIOR
            claims *= seen / (self.expected(NEIGHBOURHOOD, span, label) + _NEIGHBOURHOOD_PRIOR)
        return claims


class _Formula:
    """How one term is worked out from the sums. `Term` describes each kind."""

    def __init__(self, term: Term, half_lives: list[int]) -> None:
        self._scope: int = SCOPES.index(term.scope)
        self._span: int = half_lives.index(term.half_life_days)
        self._prior: float = term.prior or 1
        self._counts_orders: bool = term.kind == "orders"
        self._counts_own: bool = term.kind != "others"
        self._counts_others: bool = term.kind in ("others", "quiet")
        widest = _WIDEST_SHOP_LIFT if term.scope == "shop" else np.inf
        self._lowest: float = 1 if term.kind in ("rise", "passed") else 1 / widest
        self._highest: float = 1 if term.kind == "quiet" else widest
        self._sign: float = -1 if term.kind == "passed" else 1

    def value(self, sums: _Sums, label: int) -> float:
        return log(min(max(self._lift(sums, label), self._lowest), self._highest)) * self._sign

    def _lift(self, sums: _Sums, label: int) -> float:
        if self._scope == WHOLE_SHOP:
            return sums.shop_lift(self._span, label)
        if self._counts_orders:
            return 1 + sums.orders(self._scope, self._span)
        seen: float = 0.0
        expected: float = 0.0
        for other in range(sums.labels):
            if self._counts_own if other == label else self._counts_others:
                seen += sums.claims(self._scope, self._span, other)
                expected += sums.expected(self._scope, self._span, other)
        return (seen + self._prior) / (expected + self._prior)

    def cautious_rate(self, sums: _Sums, label: int) -> float:
        root: float = max(sqrt(sums.claims(self._scope, self._span, label)) - _CAUTION / 2, 0.0)
        return root * root / self._parcels(sums, label)

    def observed_rate(self, sums: _Sums, label: int) -> float:
        # Two more clean parcels keep a short run from being taken for a certainty.
        return sums.claims(self._scope, self._span, label) / (self._parcels(sums, label) + 2)

    def _parcels(self, sums: _Sums, label: int) -> float:
        claims: float = sums.claims(self._scope, self._span, label)
        parcels: float = max(sums.parcels(self._scope, self._span, label), claims, 1.0)
        lift: float = sums.shop_lift(self._span, label)
        unlikely: float = lift / _LIKELY_SHOP_LIFT
        return parcels * max(min(unlikely * unlikely, lift), 1.0)


class Features:
    """Works out `terms` and `RUNS` for a batch.

    `usual` is each label's normal rate. `reported` is (labels, age in days): yesterday's parcel
    counts for only the share of its claims that would have come by now.
    """

    def __init__(self, terms: Sequence[Term], usual: Floats, reported: Floats) -> None:
        self._half_lives = spans = sorted({term.half_life_days for term in (*terms, *RUNS)})
        self._usual = np.asarray(usual, np.float64)
        self._reported = reported
        self._terms: list[_Formula] = [_Formula(term, spans) for term in terms]
        self._runs: list[_Formula] = [_Formula(run, spans) for run in RUNS]

    def reader(self, signals: Signals, labels: Sequence[str]) -> SignalReader:
        """Its sums are the decayed orders, claims and parcels at each half-life."""
        decay, count = np.power(0.5, AGES[:, None] / self._half_lives), len(labels)
        weights = np.zeros((FIRST_CLAIM + count, *decay.shape, 1 + 2 * count))
        weights[ORDERS, ..., 0] = decay
        for at, reported in enumerate(self._reported):
            weights[FIRST_CLAIM + at, ..., 1 + at] = decay
            weights[DELIVERIES, ..., 1 + count + at] = decay * reported[:, None]
        return SignalReader(signals, labels, weights.reshape(len(weights), len(decay), -1))

    def read(self, recent: Recent) -> tuple[Floats, Runs]:
        """Each term's value, as (sites, terms, labels), and the runs."""
        sums: _Sums = _Sums(recent, self._usual, len(self._half_lives))
        sites: int = len(recent.weighted)
        values = np.empty((sites, len(self._terms), sums.labels))
        runs = Runs(*np.empty((2, sites, len(self._runs), sums.labels)))
        of_terms: FloatBuffer = cells(values)
        cautious: FloatBuffer = cells(runs.cautious)
        observed: FloatBuffer = cells(runs.observed)
        next_value: int = 0
        next_rate: int = 0
        for site in range(sites):
            sums.site = site
            for term in self._terms:
                for label in range(sums.labels):
                    of_terms[next_value] = term.value(sums, label)
                    next_value += 1
            for run in self._runs:
                for label in range(sums.labels):
                    cautious[next_rate] = run.cautious_rate(sums, label)
                    observed[next_rate] = run.observed_rate(sums, label)
                    next_rate += 1
        return values, runs
