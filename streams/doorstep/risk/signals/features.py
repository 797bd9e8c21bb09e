"""Turns recent counts into evidence: decayed, allowing for late claims, and shrunk."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from doorstep.arrays import Floats
from doorstep.risk.signals.counter import HORIZON_DAYS
from doorstep.risk.signals.keys import CELL_METRES, SCOPES
from doorstep.risk.signals.reader import FIRST_CLAIM, Recent
from doorstep.risk.signals.state import DELIVERIES, ORDERS

_AGES = np.arange(HORIZON_DAYS)
_SHOP, _DOOR, _NEIGHBOURHOOD = map(SCOPES.index, ("shop", "door", "neighbourhood"))
# The shop's rate is shrunk as if this many claims had been seen at the usual one. Likewise the
# rate that a door is compared with.
_SHOP_PRIOR, _NEIGHBOURHOOD_PRIOR = 50, 4
_WIDEST_SHOP_LIFT = 2.0
# Claims don't grow by more than these allow. A feed that says so is leaving out clean deliveries.
_LIKELY_SHOP_LIFT, _MOST_CLAIMS_IN_WAVES = 5, 300
# How many standard deviations below its count a run of claims is taken to be.
_CAUTION = 2.2
# A wave is seen late and then passes, so an order meets only a part of what was seen.
_WAVE_LEFT_SOON, _WAVE_LEFT_LATER = 0.7, 0.35


class Term(NamedTuple):
    """One piece of evidence, usually the log of claims seen over claims expected.

    | kind | counts |
    |---|---|
    | own | the label's claims |
    | rise | the same, but only above what is expected |
    | passed | the same again, negated: the longer a wave has run, the less of it is left |
    | others | the other labels' claims |
    | quiet | all claims, but only below what is expected, which no wave can bring about |
    | orders | orders, as the log of one more than their number |
    """

    scope: str
    kind: Literal["own", "rise", "passed", "others", "quiet", "orders"]
    half_life_days: int
    prior: float  # the rate is shrunk as if this many claims had been seen at the usual rate


# Where a run of claims raises a score whatever the weights say: see `Runs`.
RUNS = tuple(
    Term(scope, "own", half_life_days, 0)
    for scope, half_lives in (
        ("door", (10, 40)),
        ("customer", (10, 40)),
        ("block", (4, 10)),
        ("neighbourhood", (4, 10)),
    )
    for half_life_days in half_lives
)

# Each term's weight in the log-odds, until a history says otherwise.
USUAL_WEIGHTS = {
    Term("door", "own", 10, 0.2): 0.3,
    Term("door", "own", 40, 0.2): 0.2,
    Term("door", "rise", 40, 0.2): 0.25,
    Term("door", "others", 10, 0.3): 0.3,
    Term("door", "others", 40, 0.5): 0.1,
    Term("door", "orders", 2, 0): 0.0,
    Term("customer", "own", 10, 0.2): 0.2,
    Term("customer", "own", 40, 0.2): 0.2,
    Term("customer", "others", 40, 0.5): 0.2,
    Term("customer", "orders", 2, 0): 0.0,
    Term("block", "own", 10, 1.5): 0.05,
    Term("block", "rise", 2, 1): 0.25,
    Term("block", "others", 40, 4): 0.05,
    Term("block", "quiet", 40, 2): 0.05,
    Term("neighbourhood", "own", 2, 2): 0.35,
    Term("neighbourhood", "rise", 2, 1): 0.4,
    Term("neighbourhood", "rise", 4, 1): 0.2,
    Term("neighbourhood", "passed", 40, 4): 0.1,
    Term("neighbourhood", "quiet", 40, 2): 0.1,
    Term("neighbourhood", "others", 40, 4): 0.0,
    Term("district", "own", 2, 4): 0.15,
    Term("town", "own", 10, 8): 0.1,
    Term("shop", "own", 10, _SHOP_PRIOR): 0.25,
    Term("shop", "own", 40, _SHOP_PRIOR): 0.15,
}


def usual_reported(mean_delay_days: float = 4.0) -> list[float]:
    """The share of claims that have come by each age, for a history that doesn't show it.

    Half are taken to come with the delivery itself, as all do from some carriers' feeds. Expecting
    too few would make every ordinary day look like the start of a wave.
    """
    awaited = np.exp(-(_AGES + 0.25) / max(mean_delay_days, 0.01)) / 2
    shares: list[float] = (1 - awaited).round(4).tolist()
    return shares


def calm_weight(term: Term) -> float:
    """A term's weight where no history has shown what a wave is like. `Runs` then answer for it.

    The lasting rates already know a door and its area, and recent counts would say the same again.
    """
    if term.scope in ("shop", "customer"):
        return USUAL_WEIGHTS[term]
    return USUAL_WEIGHTS[term] * (term.kind == "rise") * (1 if term.scope == "door" else 0.125)


class Runs(NamedTuple):
    """The rates of recent claims, as (sites, RUNS, labels).

    A history with no wave teaches no weight for one, so a run of claims needs none. Once even a
    cautious reading of it is above what is normal there, the score climbs toward the rate itself.
    """

    cautious: Floats  # zero until there is more than one claim
    observed: Floats

    def rates(self, normal: Floats, is_live: bool, in_areas: Floats) -> Floats:
        """What each run says to expect. `normal` is each score as it would be with no signals."""
        spans = np.array([[run.half_life_days] for run in RUNS])
        left = np.where(is_live & (spans < 10), _WAVE_LEFT_SOON, _WAVE_LEFT_LATER) * in_areas
        shares = np.where([[run.scope in CELL_METRES] for run in RUNS], left, 1)
        rates: Floats = np.minimum(self.cautious**2 / normal[:, None], self.observed) * shares
        return rates


class Features:
    """Works out `terms` and `RUNS` for a batch.

    `usual` is each label's normal rate. `reported` is (labels, age in days): yesterday's parcel
    counts for only the share of its claims that would have come by now.
    """

    def __init__(self, terms: Sequence[Term], usual: Floats, reported: Floats) -> None:
        half_lives = sorted({term.half_life_days for term in (*terms, *RUNS)})
        self._usual, self._decay = usual, 0.5 ** (_AGES[:, None] / half_lives)
        self._matured = np.hstack([shares[:, None] * self._decay for shares in reported])
        self._terms, self._runs = (
            np.array([(SCOPES.index(t.scope), half_lives.index(t.half_life_days)) for t in each]).T
            for each in (terms, RUNS)
        )
        self._prior = np.array([[term.prior or 1] for term in terms])
        self._are = {
            kind: np.flatnonzero([term.kind == kind for term in terms])
            for kind in ("rise", "passed", "others", "quiet", "orders")
        }

    def read(self, recent: Recent) -> tuple[Floats, Runs]:
        """Each term's value, as (sites, terms, labels), and the runs."""
        orders, claims, parcels = self._decayed(recent)
        expected = parcels * self._usual
        # Places are compared with the shop as a whole. A feed that is slower or quicker than the
        # history's, or that leaves out clean deliveries, then moves no place against another.
        seen, due = claims[:, _SHOP], expected[:, _SHOP]
        shop_lift = np.maximum(
            (seen + _SHOP_PRIOR) / (due + _SHOP_PRIOR),
            (seen - _MOST_CLAIMS_IN_WAVES) / np.maximum(due, 1),
        )
        expected *= shop_lift[:, None]
        # A door is compared with its neighbours, so that a theft isn't held against its victim.
        around = claims[:, _NEIGHBOURHOOD], expected[:, _NEIGHBOURHOOD]
        expected[:, _DOOR] *= np.divide(*(sums + _NEIGHBOURHOOD_PRIOR for sums in around))
        values = self._values(orders, claims, expected, shop_lift)
        return values, self._run_rates(claims, parcels, shop_lift)

    def _decayed(self, recent: Recent) -> list[Floats]:
        """Orders, claims and parcels, each as (sites, scopes, half-lives, labels or 1)."""
        counts, labels = recent.counts, len(self._usual)
        claims = counts[:, FIRST_CLAIM:].reshape(-1, HORIZON_DAYS) @ self._decay
        sums = (
            counts[:, ORDERS] @ self._decay,
            claims.reshape(len(counts), -1),
            counts[:, DELIVERIES] @ self._matured,
        )
        shape = len(recent.key), len(SCOPES), 1 + 2 * labels, -1
        totals = recent.by_scope(np.hstack(sums)).reshape(shape).swapaxes(2, 3)
        return np.split(totals, [1, 1 + labels], axis=3)

    def _values(self, orders: Floats, claims: Floats, expected: Floats, shop: Floats) -> Floats:
        (scope, span), are = self._terms, self._are
        claims, expected = claims[:, scope, span], expected[:, scope, span]
        for sums in (claims, expected):
            others, quiet = sums[:, are["others"]], sums[:, are["quiet"]]
            sums[:, are["others"]] = others.sum(axis=2, keepdims=True) - others
            sums[:, are["quiet"]] = quiet.sum(axis=2, keepdims=True)
        lift = (claims + self._prior) / (expected + self._prior)
        lift[:, are["rise"]] = np.maximum(lift[:, are["rise"]], 1)
        lift[:, are["passed"]] = 1 / np.maximum(lift[:, are["passed"]], 1)
        lift[:, are["quiet"]] = np.minimum(lift[:, are["quiet"]], 1)
        lift[:, are["orders"]] = 1 + orders[:, scope[are["orders"]], span[are["orders"]]]
        widest = 1 / _WIDEST_SHOP_LIFT, _WIDEST_SHOP_LIFT
        lift[:, scope == _SHOP] = shop[:, span[scope == _SHOP]].clip(*widest)
        values: Floats = np.log(lift)
        return values

    def _run_rates(self, claims: Floats, parcels: Floats, shop_lift: Floats) -> Runs:
        scope, span = self._runs
        claims, lift = claims[:, scope, span], shop_lift[:, span]
        fewest = np.maximum(np.sqrt(claims) - _CAUTION / 2, 0) ** 2
        parcels = np.maximum(parcels[:, scope, span], np.maximum(claims, 1))
        parcels *= np.maximum(np.minimum((lift / _LIKELY_SHOP_LIFT) ** 2, lift), 1)
        # Two more clean parcels keep a short run from being taken for a certainty.
        return Runs(fewest / parcels, claims / (parcels + 2))
