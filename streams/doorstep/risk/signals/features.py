"""Turns recent counts into evidence: decayed, allowing for late claims, and shrunk."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from doorstep.arrays import Floats, Ints
from doorstep.risk.signals.counter import HORIZON_DAYS
from doorstep.risk.signals.keys import SCOPES
from doorstep.risk.signals.reader import FIRST_CLAIM, Recent
from doorstep.risk.signals.state import DELIVERIES, ORDERS

HALF_LIVES_DAYS = (3, 10, 40)
_AGES = np.arange(HORIZON_DAYS)
_DECAY = 0.5 ** (_AGES[:, None] / HALF_LIVES_DAYS)
_SHOP = SCOPES.index("shop")
# The shop's own rate is shrunk as if this many claims had been seen at the usual one.
_SHOP_PRIOR = 50
_WIDEST_SHOP_LIFT = 2.0
# How many standard deviations below its count a run of claims is taken to be.
_CAUTION = 2.2
# A shop's claims don't grow this many times over. Its feed must be leaving out clean deliveries.
_LIKELY_SHOP_LIFT = 5
_MOST_CLAIMS_IN_WAVES = 300
# A wave is seen late and then passes, so an order meets only a part of what was seen.
_WAVE_LEFT_LIVE = {3: 0.7, 10: 0.35, 40: 0.3}  # by half-life
_WAVE_LEFT_STORED = 0.2


class Term(NamedTuple):
    """One piece of evidence, usually the log of claims seen over claims expected.

    `own` counts the label's claims, `rise` does too but is never negative, `others` counts the
    other labels' claims, and `orders` is the log of one more than the number of orders.
    """

    scope: str
    kind: Literal["own", "rise", "others", "orders"]
    half_life_days: int
    prior: float  # the rate is shrunk as if this many claims had been seen at the usual rate


# Where a run of claims raises a score whatever the weights say: see `Runs`.
RUNS = tuple(
    Term(scope, "own", half_life_days, 0)
    for scope, half_lives in (
        ("door", (10, 40)),
        ("customer", (10, 40)),
        ("block", (3, 10)),
        ("neighbourhood", (3, 10)),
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
    Term("door", "orders", 3, 0): 0.0,
    Term("customer", "own", 10, 0.2): 0.2,
    Term("customer", "own", 40, 0.2): 0.2,
    Term("customer", "others", 40, 0.5): 0.2,
    Term("customer", "orders", 3, 0): 0.0,
    Term("block", "own", 10, 1.5): 0.05,
    Term("block", "rise", 3, 1): 0.25,
    Term("block", "others", 40, 4): 0.0,
    Term("neighbourhood", "own", 3, 2): 0.35,
    Term("neighbourhood", "rise", 3, 1): 0.5,
    Term("neighbourhood", "own", 10, 4): 0.0,
    Term("neighbourhood", "others", 40, 4): 0.0,
    Term("district", "own", 3, 4): 0.15,
    Term("town", "own", 10, 8): 0.1,
    Term("shop", "own", 10, _SHOP_PRIOR): 0.25,
    Term("shop", "own", 40, _SHOP_PRIOR): 0.15,
}


def usual_reported(mean_delay_days: float = 4.0) -> list[float]:
    """The share of claims that have come by each age, for a history that doesn't show it."""
    shares: list[float] = (
        (1 - np.exp(-(_AGES + 0.25) / max(mean_delay_days, 0.01))).round(4).tolist()
    )
    return shares


def lasting(term: Term, is_live: bool) -> float:
    """How much of what a term has seen is left by the time an order is delivered."""
    if term.scope in ("door", "customer"):
        return 1.0
    return _WAVE_LEFT_LIVE[term.half_life_days] if is_live else _WAVE_LEFT_STORED


class Runs(NamedTuple):
    """The rates of recent claims, as (sites, RUNS, labels).

    A history with no wave teaches no weight for one, so a run of claims needs none. Once even a
    cautious reading of it is above what is normal there, the score climbs toward the rate itself.
    """

    cautious: Floats  # zero until there is more than one claim
    observed: Floats

    def raised(self, scores: Floats, normal: Floats, is_live: bool) -> Floats:
        """What each run makes of `scores`. `normal` is what they would be with no signals."""
        share = np.array([[lasting(run, is_live)] for run in RUNS])
        climbed = np.minimum(self.cautious**2 / normal[:, None], self.observed) * share
        raised: Floats = np.maximum(scores[:, None], climbed)
        return raised


class Activity:
    """Decayed sums around a batch of orders. Arrays are (sites, scopes, half-lives, labels).

    `reported` is (labels, age in days): a parcel of yesterday counts for only the share of its
    claims that would have come by now. `usual` is each label's normal rate.
    """

    def __init__(self, recent: Recent, usual: Floats, reported: Floats) -> None:
        self.recent = recent
        counts, labels = recent.counts, len(usual)
        sums = [
            counts[:, ORDERS] @ _DECAY,
            (counts[:, FIRST_CLAIM:].reshape(-1, HORIZON_DAYS) @ _DECAY).reshape(len(counts), -1),
            counts[:, DELIVERIES] @ np.hstack([shares[:, None] * _DECAY for shares in reported]),
        ]
        shape = len(recent.key), len(SCOPES), 1 + 2 * labels, len(HALF_LIVES_DAYS)
        totals = recent.by_scope(np.hstack(sums)).reshape(shape).swapaxes(2, 3)
        self._orders, self._claims, self._parcels = np.split(totals, [1, 1 + labels], axis=3)
        expected = self._parcels * usual
        # Places are compared with the shop as a whole. A feed that is slower or quicker than the
        # history's, or that leaves out clean deliveries, then moves no place against another.
        seen, due = self._claims[:, _SHOP], expected[:, _SHOP]
        shrunk = (seen + _SHOP_PRIOR) / (due + _SHOP_PRIOR)
        self._shop_lift = np.maximum(shrunk, (seen - _MOST_CLAIMS_IN_WAVES) / np.maximum(due, 1))
        self._expected = expected * self._shop_lift[:, None]

    def features(self, terms: Sequence[Term]) -> Floats:
        """(sites, terms, labels)"""
        scope, span = _positions(terms)
        kinds = np.array([term.kind for term in terms])[:, None]
        prior = np.array([term.prior or 1 for term in terms])[:, None]
        claims, expected = (
            np.where(kinds == "others", sums.sum(axis=2, keepdims=True) - sums, sums)
            for sums in (self._claims[:, scope, span], self._expected[:, scope, span])
        )
        lift = (claims + prior) / (expected + prior)
        lift = np.where(kinds == "rise", np.maximum(lift, 1), lift)
        lift = np.where(kinds == "orders", 1 + self._orders[:, scope, span], lift)
        shop = self._shop_lift[:, span[scope == _SHOP]]
        lift[:, scope == _SHOP] = shop.clip(1 / _WIDEST_SHOP_LIFT, _WIDEST_SHOP_LIFT)
        return np.log(lift)

    def runs(self) -> Runs:
        scope, span = _positions(RUNS)
        claims, lift = self._claims[:, scope, span], self._shop_lift[:, span]
        fewest = np.maximum(np.sqrt(claims) - _CAUTION / 2, 0) ** 2
        parcels = np.maximum(self._parcels[:, scope, span], np.maximum(claims, 1))
        parcels *= np.maximum(np.minimum((lift / _LIKELY_SHOP_LIFT) ** 2, lift), 1)
        # Two more clean parcels keep a short run from being taken for a certainty.
        return Runs(fewest / parcels, claims / (parcels + 2))


def _positions(terms: Sequence[Term]) -> Ints:
    found = [(SCOPES.index(t.scope), HALF_LIVES_DAYS.index(t.half_life_days)) for t in terms]
    return np.array(found).T
