"""Opens an alert where defects exceed what is normal, and clears it once they are plainly back.

Each alert window is looked at whenever the watermark closes one of its steps. Looks happen in event
time, so a replay makes the same ones and gives its alerts the same ids.
"""

from typing import Literal, TypedDict

import msgspec
import numpy as np

from doorstep.cells import contains, name_of, resolution_of
from doorstep.hotspots.counts.buckets import Counts
from doorstep.hotspots.counts.expected import RateModels
from doorstep.hotspots.counts.words import Words
from doorstep.hotspots.records import Alert
from doorstep.hotspots.scan.looks import FEWEST_DEFECTS, Look, look_at
from doorstep.hotspots.scan.significance import allowance, p_value, threshold
from doorstep.hotspots.settings import DAY, HotspotSettings, Window
from doorstep.hotspots.store import Store
from doorstep.times import format_time

# Significance alone would report a rise of a few percent in a very busy cell.
OPENING_RATIO = 1.5
CLEARING_RATIO = 1.2
CLEARING_P_VALUE = 0.05
# An open alert is judged by what was normal when it opened, or its own defects would soon teach
# the baseline that all is well. After this long, they may.
NORMAL_HELD_FOR = 28 * DAY


class _Open(msgspec.Struct):
    record: Alert
    cell: int
    label: int
    opened: int
    # By window: the cell's level and its dispersion, as first seen.
    normal: dict[str, tuple[float, float]]
    calm_in: set[str]


class _State(msgspec.Struct):
    looked_at: dict[str, int]
    open: list[_Open]
    unsent: list[Alert]
    missed_outcomes: bool = False


class Alerts:
    def __init__(
        self,
        settings: HotspotSettings,
        counts: Counts,
        models: RateModels,
        words: Words,
        store: Store,
    ) -> None:
        self._settings, self._counts, self._models = settings, counts, models
        self._words, self._store = words, store
        saved = store.get_part("alerts")
        self._state = msgspec.json.decode(saved, type=_State) if saved else _State({}, [], [])
        names = {window.name for window in settings.alert_windows}
        looked_at = self._state.looked_at
        self._state.looked_at = {name: end for name, end in looked_at.items() if name in names}
        if not names:
            self._state.unsent += [{**alert, "state": "cleared"} for alert in self.open]
            self._state.open = []

    @property
    def open(self) -> list[Alert]:
        return [alert.record for alert in self._state.open]

    def take(self) -> list[Alert]:
        taken, self._state.unsent = self._state.unsent, []
        return taken

    def note_late_outcome(self) -> None:
        self._state.missed_outcomes = True

    def needs_from(self, window: Window) -> int:
        """The start of the latest look, which may have to be made again."""
        return self._state.looked_at.get(window.name, 0) - window.length

    def advance(self, watermark: float, *, caught_up: bool, final: bool = False) -> None:
        """Makes every look that is due, oldest first."""
        looked_at, windows = self._state.looked_at, self._settings.alert_windows
        last = {window: window.end(watermark) - (0 if final else window.step) for window in windows}
        # A carrier that reports hours late is late every time, and still deserves its alerts.
        again = caught_up and self._state.missed_outcomes
        due = {}
        for window in windows:
            done = looked_at.get(window.name)
            last[window] = max(last[window], done or 0)
            due[window] = done if again and done else self._next_end(window, done, last[window])
        self._state.missed_outcomes &= not again
        while ready := [window for window in windows if due[window] <= last[window]]:
            window = min(ready, key=due.__getitem__)
            self._look(window, due[window])
            looked_at[window.name] = due[window]
            due[window] = self._next_end(window, due[window], last[window])

    def save(self) -> None:
        self._store.put_part("alerts", msgspec.json.encode(self._state, order="deterministic"))

    def _next_end(self, window: Window, done: int | None, last: int) -> int:
        """The end of the next step, skipping a stretch of time in which nothing happened."""
        buckets = self._counts.buckets[window.step]
        end = (done or 0) + window.step
        if end >= last or (
            done and (self._state.open or buckets.between(end - window.length, end))
        ):
            return end
        return min(
            [last, *(start + window.step for start in buckets.tables if start >= end - window.step)]
        )

    def _look(self, window: Window, end: int) -> None:
        model, buckets = self._models.for_window_ending(end), self._counts.buckets[window.step]
        warm = model.baseline(window).days * DAY >= max(self._settings.alert_warm_up, 1)
        watched = [alert.cell for alert in self._state.open]
        if not (warm or watched):
            return
        if look := look_at(window, end, buckets, model, self._settings.resolutions, watched):
            self._clear_calm(look)
            if warm:
                self._open_new(look)

    def _clear_calm(self, look: Look) -> None:
        """Clears an alert once every window's latest look has found it calm."""
        name, names = look.window.name, {window.name for window in self._settings.alert_windows}
        for alert in list(self._state.open):
            at = look.row(alert.cell), alert.label
            if name not in alert.normal or look.end - alert.opened > NORMAL_HELD_FOR:
                alert.normal[name] = float(look.level[at]), float(look.dispersion[at])
            level, dispersion = alert.normal[name]
            observed, expected = int(look.observed[at]), float(look.typical[at] * level)
            chance = float(p_value(observed, expected, dispersion))
            if chance > CLEARING_P_VALUE or observed < CLEARING_RATIO * expected:
                alert.calm_in.add(name)
            else:
                alert.calm_in.discard(name)
            if alert.calm_in >= names and look.end > alert.opened:
                self._state.open.remove(alert)
                evidence = _evidence(look, "cleared", observed, expected, chance)
                self._state.unsent.append({**alert.record, **evidence})

    def _open_new(self, look: Look) -> None:
        expected = look.typical * look.level
        raised = (look.observed >= FEWEST_DEFECTS) & (look.observed >= OPENING_RATIO * expected)
        # Alerts that are open already must not loosen the threshold for the rest.
        for alert in self._state.open:
            raised[look.row(alert.cell), alert.label] = False
        chances = p_value(look.observed[raised], expected[raised], look.dispersion[raised])
        cut = threshold(chances, look.tests, allowance(look.window, self._settings))
        # Cells sort by resolution, so going backward lets the finest cell explain a wave first.
        for (row, label), chance in zip(np.argwhere(raised)[::-1], chances[::-1], strict=True):
            if chance <= cut and self._unexplained(look, int(row), int(label)) <= cut:
                self._open(look, int(row), int(label), float(chance))

    def _unexplained(self, look: Look, row: int, label: int) -> float:
        """A cell's p-value once the open alerts inside it and around it are allowed for."""
        cell = int(look.cells[row])
        alerted = sorted(alert.cell for alert in self._state.open if alert.label == label)
        observed, expected = look.counts(cell, label)
        rise = 1.0
        if around := [other for other in alerted if contains(other, cell)]:
            all_observed, all_expected = look.counts(around[-1], label)
            rise = max(rise, (all_observed - observed) / (all_expected - expected + 1))
        inside = [other for other in alerted if contains(cell, other)]
        for at, other in enumerate(inside):
            if not any(contains(outer, other) for outer in inside[:at]):
                its_observed, its_expected = look.counts(other, label)
                observed, expected = observed - its_observed, expected - its_expected
        if observed < FEWEST_DEFECTS:
            return 1.0
        return float(p_value(observed, expected * rise, look.dispersion[row, label]))

    def _open(self, look: Look, row: int, label: int, chance: float) -> None:
        cell, name, time = int(look.cells[row]), self._counts.labels[label], format_time(look.end)
        record: Alert = {
            "alert_id": f"{name}/{name_of(cell)}/{time}",
            "cell": name_of(cell),
            "resolution": resolution_of(cell),
            "label": name,
            "opened_at": time,
            **_evidence(look, "open", *look.counts(cell, label), chance),
            "words": self._words.behind(cell, name, look.end - look.window.length, look.end),
        }
        normal = {
            look.window.name: (float(look.level[row, label]), float(look.dispersion[row, label]))
        }
        self._state.open.append(_Open(record, cell, label, look.end, normal, set()))
        self._state.unsent.append(record)


class _Evidence(TypedDict):
    state: Literal["open", "cleared"]
    time: str
    window: str
    observed: int
    expected: float
    p_value: float


def _evidence(
    look: Look, state: Literal["open", "cleared"], observed: int, expected: float, chance: float
) -> _Evidence:
    return {
        "state": state,
        "time": format_time(look.end),
        "window": look.window.name,
        "observed": observed,
        "expected": round(expected, 2),
        "p_value": float(f"{chance:.3g}"),
    }
