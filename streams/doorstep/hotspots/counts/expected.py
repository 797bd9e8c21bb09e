"""What is normal: how many defects a cell should report in a window, given its deliveries so far.

The whole shop shows what share of deliveries draw a claim 0, 1, 2... days later. Laid over a cell's
deliveries, that gives its *typical* count. Its level, learned from before the window, scales it.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from doorstep.arrays import Array, Mask
from doorstep.cells import parent, resolution_of
from doorstep.hotspots.counts.buckets import DELAY_DAYS, Counts
from doorstep.hotspots.counts.shrinkage import Levels
from doorstep.hotspots.counts.tables import DELIVERIES, OBSERVED, Table, find
from doorstep.hotspots.settings import DAY, HotspotSettings, Window

BASELINE_DAYS = 42
_SILENT_SHARE = 0.2
# Before any claim, a shop is taken to have had ten deliveries with 1% defects, mostly prompt ones.
_ASSUMED_DELIVERIES = 10
_ASSUMED_CLAIMS = np.array([0.09] + [0.01 / (DELAY_DAYS - 1)] * (DELAY_DAYS - 1))[:, None]


def days_remembered(settings: HotspotSettings) -> int:
    return -(-settings.longest_window // DAY) + BASELINE_DAYS + DELAY_DAYS


class Baseline(NamedTuple):
    """The six weeks before a window: each cell's level, and how much there was to learn from."""

    levels: Levels
    days: int
    deliveries: int
    # The labels that no one reported until much of the baseline had gone by.
    new_labels: Mask


class RateModel:
    """All outcomes before the start of one day."""

    def __init__(self, counts: Counts, settings: HotspotSettings, today: int) -> None:
        self._resolutions, self._days = settings.resolutions, days_remembered(settings)
        self._first = today - self._days * DAY
        self._baselines: dict[Window, Baseline] = {}
        tables = counts.days.between(self._first, today)
        rows = [Table.total([], counts.days.width), *tables.values()]
        days = np.repeat(
            [0, *((day - self._first) // DAY for day in tables)], [len(row.cells) for row in rows]
        )
        places, place = np.unique(np.concatenate([row.cells for row in rows]), return_inverse=True)
        self._cells, self._roll_up = _ancestry(places, self._resolutions)

        def by_place_and_day(column: int) -> csr_array:
            amounts = np.concatenate([row.values[:, column] for row in rows])
            some = np.flatnonzero(amounts)
            entries = (amounts[some].astype(float), (place[some], days[some]))
            return csr_array(entries, shape=(len(places), self._days))

        self._deliveries = by_place_and_day(DELIVERIES)
        self._defects = [by_place_and_day(at) for at in range(counts.days.width)[OBSERVED]]
        self._daily_deliveries = self._deliveries.sum(axis=0)
        self._claims_by_delay = self._learn_delays(counts, today)
        self.rates: Array = self._claims_by_delay.sum(axis=0)

    def typical(self, table: Table, start: int, end: int) -> Array:
        """The defects that the shop's rates would bring to each row of a window that ends today."""
        edges = self._first + DAY * np.arange(self._days + 2)
        covered = np.diff(np.clip(edges, start, end)) / DAY
        delayed = self._roll_up @ (self._deliveries @ self._claims_on(covered, first_delay=1))
        prompt = table.values[:, DELIVERIES, None] * self._claims_by_delay[0]
        typical: Array = prompt + Table(self._cells, delayed).at(table.cells)
        return typical

    def baseline(self, window: Window) -> Baseline:
        if window not in self._baselines:
            # It ends before the earliest start that the window has today.
            end = self._days + (window.step - window.length) // DAY
            covered = np.zeros(self._days + 1)
            covered[end - BASELINE_DAYS : end] = 1
            typical = self._roll_up @ (self._deliveries @ self._claims_on(covered, first_delay=0))
            observed = np.zeros_like(typical)
            for label, defects in enumerate(self._defects):
                observed[:, label] = self._roll_up @ (defects @ covered[:-1])
            daily = self._daily_deliveries * covered[:-1]
            levels = Levels(self._cells, observed, typical, self._resolutions)
            silent = [daily[defects.sum(axis=0).cumsum() == 0].sum() for defects in self._defects]
            new_labels = np.array(silent) > _SILENT_SHARE * daily.sum()
            days, deliveries = int(np.count_nonzero(daily)), int(daily.sum())
            self._baselines[window] = Baseline(levels, days, deliveries, new_labels)
        return self._baselines[window]

    def _claims_on(self, covered: Array, first_delay: int) -> Array:
        """By delivery day and label: the chance of a claim within the covered parts of days."""
        padded = np.concatenate([covered, np.zeros(DELAY_DAYS)])
        reached = padded[np.arange(self._days)[:, None] + np.arange(first_delay, DELAY_DAYS)]
        chances: Array = reached @ self._claims_by_delay[first_delay:]
        return chances

    def _learn_delays(self, counts: Counts, today: int) -> Array:
        """Claims at each delay, over the deliveries that have been waiting for that long."""
        delays = np.arange(DELAY_DAYS)
        since = self._days - BASELINE_DAYS
        claims = counts.delays.total(self._first + since * DAY, today).at(delays)[:, OBSERVED]
        delivered = np.concatenate([[0], np.cumsum(self._daily_deliveries)])
        at_risk = delivered[self._days - delays] - delivered[since - delays]
        # One claim on one stray old delivery is not a rate of 100%.
        at_risk = np.maximum(at_risk, at_risk.max() / BASELINE_DAYS)
        shares: Array = (claims + _ASSUMED_CLAIMS) / (at_risk[:, None] + _ASSUMED_DELIVERIES)
        return shares


class RateModels:
    """Keeps the models of the watermark's day and the newest day, until their counts change."""

    def __init__(self, counts: Counts, settings: HotspotSettings) -> None:
        self._counts, self._settings = counts, settings
        self._known: dict[int, RateModel] = {}

    def for_window_ending(self, end: int) -> RateModel:
        today = (end - 1) // DAY * DAY
        if (rewritten := self._counts.rewritten_from) is not None:
            self._known = {day: model for day, model in self._known.items() if day <= rewritten}
            self._counts.rewritten_from = None
        model = self._known.pop(today, None) or RateModel(self._counts, self._settings, today)
        self._known = dict([*self._known.items()][-1:]) | {today: model}
        return model


def _ancestry(places: Array, resolutions: tuple[int, ...]) -> tuple[Array, csr_array]:
    """The cells that `places` count in, and the matrix that sums places into those cells."""
    fine = [np.flatnonzero(resolution_of(places) >= resolution) for resolution in resolutions]
    ancestors = np.concatenate(
        [parent(places[some], level) for some, level in zip(fine, resolutions, strict=True)]
    )
    cells = np.unique(ancestors)
    entries = (np.ones(len(ancestors)), (find(cells, ancestors)[0], np.concatenate(fine)))
    return cells, csr_array(entries, shape=(len(cells), len(places)))
