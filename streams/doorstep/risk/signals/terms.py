"""The pieces of evidence that recent counts give, and what each is worth by default."""

from typing import Literal, NamedTuple

import numpy as np

from doorstep.common.arrays import Floats
from doorstep.risk.signals.counter import HORIZON_DAYS
from doorstep.risk.signals.keys import CELL_METRES

AGES = np.arange(HORIZON_DAYS)
# The shop's rate is shrunk as if this many claims had been seen at the usual one.
SHOP_PRIOR = 50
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

_IS_AREA_RUN = np.array([[run.scope in CELL_METRES] for run in RUNS])
_IS_SHORT_RUN = np.array([[run.half_life_days < 10] for run in RUNS])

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
    Term("shop", "own", 10, SHOP_PRIOR): 0.25,
    Term("shop", "own", 40, SHOP_PRIOR): 0.15,
}


def usual_reported(mean_delay_days: float = 4.0) -> list[float]:
    """The share of claims that have come by each age, for a history that doesn't show it.

    Half are taken to come with the delivery itself, as all do from some carriers' feeds. Expecting
    too few would make every ordinary day look like the start of a wave.
    """
    awaited = np.exp(-(AGES + 0.25) / max(mean_delay_days, 0.01)) / 2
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

    def rates(self, normal: Floats, shares: Floats) -> Floats:
        """What each run says to expect. `normal` is each score as it would be with no signals."""
        rates: Floats = np.minimum(self.cautious**2 / normal[:, None], self.observed) * shares
        return rates


def run_shares(is_live: bool, in_areas: Floats) -> Floats:
    """(RUNS, labels): the share of a run's rate that the next order meets."""
    left = np.where(is_live & _IS_SHORT_RUN, _WAVE_LEFT_SOON, _WAVE_LEFT_LATER)
    return np.where(_IS_AREA_RUN, left * in_areas, 1)
