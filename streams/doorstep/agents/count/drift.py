"""Predicted against observed defects, over the deliveries of the last four weeks."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec

from doorstep.hotspots import Store
from doorstep.orders import Delivery, Revision
from doorstep.orders.state import SCORE_UNITS

DAY_S = 86_400
DAYS = 28
_PART = "drift"

# The share of a label's claims that has been reported so many days after a delivery.
ReportedShare = Callable[[str, float], float]


class DriftDay(NamedTuple):
    label: str
    age_days: int
    predicted: float
    observed: int


class _Sums(msgspec.Struct):
    """By day of delivery, and then by label."""

    today: int = 0
    predicted: dict[int, dict[str, int]] = {}
    observed: dict[int, dict[str, int]] = {}


class Drift:
    """An `OrderListener`. A claim counts on the day of its delivery, beside that order's score."""

    def __init__(self, store: Store) -> None:
        self._store = store
        stored = store.get_part(_PART)
        self.needs_recount = stored is None
        self._sums = msgspec.json.decode(stored or b"{}", type=_Sums)

    def add_order(self, order: Revision, sign: int) -> None:
        """A score is judged only once its order has an outcome."""

    def add_delivery(self, delivery: Delivery, sign: int) -> None:
        day, sums = int(delivery.time // DAY_S), self._sums
        if delivery.order is None or day <= sums.today - DAYS:
            return
        predicted, observed = sums.predicted.setdefault(day, {}), sums.observed.setdefault(day, {})
        for label, score in delivery.order.scores.items():
            predicted[label] = predicted.get(label, 0) + sign * score
            observed[label] = observed.get(label, 0) + sign * (label in delivery.defects)

    def advance(self, now: float, watermark: float) -> None:
        sums = self._sums
        sums.today = int(now // DAY_S)
        for day in [day for day in sums.predicted if day <= sums.today - DAYS]:
            del sums.predicted[day], sums.observed[day]

    def save(self) -> None:
        self._store.put_part(_PART, msgspec.json.encode(self._sums))

    def days(self) -> list[DriftDay]:
        sums = self._sums
        return [
            DriftDay(
                label, max(0, sums.today - day), score / SCORE_UNITS, sums.observed[day][label]
            )
            for day, scores in sums.predicted.items()
            for label, score in scores.items()
        ]


def totals_by_label(
    days: Iterable[DriftDay], reported_share: ReportedShare
) -> dict[str, tuple[float, int]]:
    """How many claims should have come by now, going by the scores, and how many have."""
    predicted: defaultdict[str, float] = defaultdict(float)
    observed: Counter[str] = Counter()
    for day in days:
        predicted[day.label] += day.predicted * reported_share(day.label, day.age_days)
        observed[day.label] += day.observed
    return {label: (total, observed[label]) for label, total in predicted.items()}
