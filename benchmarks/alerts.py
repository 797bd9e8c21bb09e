"""False alerts and caught waves on simulated deliveries, through the real detector.

    python -m benchmarks.alerts

Millions of deliveries are too many to replay one by one, so their hourly counts are booked straight
into the buckets. Everything after that is the worker's own code, at its default settings.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import click
import h3
import numpy as np

from doorstep.arrays import Array
from doorstep.hotspots import Alert, HotspotSettings, Store
from doorstep.hotspots.alerts.tracker import Alerts
from doorstep.hotspots.counts.buckets import Counts
from doorstep.hotspots.counts.expected import RateModels
from doorstep.hotspots.counts.tables import DELIVERIES
from doorstep.hotspots.counts.words import Words
from doorstep.hotspots.settings import DAY, HOUR, WEEK
from doorstep.times import parse_time

LABELS = ("lost", "damaged", "fake_return")
START = int(parse_time("2026-03-02"))
WARM_UP = 4 * WEEK
RATE, SPREAD, RISE = 0.015, 0.3, 3
WAVES_A_WEEK, WAVE_LENGTH = 25, 30 * DAY
EARLIEST_CLAIM, LATEST_CLAIM = 3 * DAY, 30 * DAY


@dataclass(frozen=True)
class Wave:
    cell: int
    label: int
    start: int


@dataclass(frozen=True)
class Scenario:
    deliveries_a_week: int
    late_claims: bool
    cells: int = 1000
    weeks: int = 4

    @property
    def follow_up(self) -> int:
        """How long after its start a wave can still bring claims into a window."""
        return WAVE_LENGTH + WEEK + LATEST_CLAIM * self.late_claims


def simulate(
    scenario: Scenario, cells: Array, waves: list[Wave], end: int, rng: np.random.Generator
) -> Iterator[tuple[int, Array, Array]]:
    """Each day's start, and its entries for the buckets and for the delays."""
    sigma = np.sqrt(np.log1p(SPREAD**2))
    rates = RATE * rng.lognormal(-(sigma**2) / 2, sigma, (len(cells), len(LABELS)))
    # Deliveries happen from 08:00 to 20:00, and at half the pace on two days of the week.
    by_hour = ((np.arange(24) >= 8) & (np.arange(24) < 20)) / 12
    by_weekday = np.array([2, 2, 2, 2, 2, 1, 1]) / 12
    claims = np.empty((0, 4), np.int64)
    for day in range(START, end, DAY):
        hours = day + HOUR * np.arange(24)
        daily = scenario.deliveries_a_week * by_weekday[(day - START) // DAY % 7]
        delivered = rng.poisson(daily * by_hour[:, None], (24, len(cells)))
        chances = np.tile(rates, (24, 1, 1))
        for wave in waves:
            during = (hours >= wave.start) & (hours < wave.start + WAVE_LENGTH)
            chances[during, wave.cell, wave.label] *= RISE
        defects = rng.binomial(delivered[:, :, None], chances)
        hour, cell, label = np.repeat(np.argwhere(defects), defects[defects > 0], axis=0).T
        waits = rng.integers(EARLIEST_CLAIM, LATEST_CLAIM, len(hour)) * scenario.late_claims
        reported = hours[hour] + waits
        new = [reported, cells[cell], 3 + 2 * label, (reported - day) // DAY]
        claims = np.concatenate([claims, np.column_stack(new)])
        due, claims = claims[claims[:, 0] < day + DAY], claims[claims[:, 0] >= day + DAY]

        hour, cell = np.nonzero(delivered)
        deliveries = [
            hours[hour],
            cells[cell],
            np.full(len(cell), DELIVERIES),
            delivered[hour, cell],
        ]
        ones = np.ones((len(due), 1), np.int64)
        entries = np.concatenate([np.column_stack(deliveries), np.hstack([due[:, :3], ones])])
        yield day, entries, np.hstack([due[:, [0, 3, 2]], ones])


def opened_alerts(days: Iterator[tuple[int, Array, Array]]) -> list[Alert]:
    settings = HotspotSettings()
    with closing(Store(None)) as store:
        counts = Counts(settings, store)
        counts.admit(LABELS)
        words = Words(settings.resolutions, store)
        alerts = Alerts(settings, counts, RateModels(counts, settings), words, store)
        for day, entries, delays in days:
            for step in {DAY, *(window.step for window in settings.alert_windows)}:
                counts.buckets[step].add(entries)
            counts.delays.add(delays)
            alerts.advance(day + DAY, caught_up=True)
        return [alert for alert in alerts.take() if alert["state"] == "open"]


def run(scenario: Scenario, seed: int, planted: bool) -> tuple[int, list[float]]:
    """The false alerts of the weeks after the warm-up, and the days it took to catch each wave."""
    rng = np.random.default_rng(seed)
    names = sorted(h3.grid_disk(h3.latlng_to_cell(42.37, -71.11, 9), 18))[: scenario.cells]
    first, last = START + WARM_UP, START + WARM_UP + scenario.weeks * WEEK
    chosen = rng.choice(len(names), WAVES_A_WEEK * scenario.weeks * planted, replace=False)
    waves = [
        Wave(cell, int(rng.integers(len(LABELS))), int(rng.integers(first, last)) // HOUR * HOUR)
        for cell in chosen
    ]
    cells = np.array([int(name, 16) for name in names])
    end = last + planted * (LATEST_CLAIM if scenario.late_claims else WEEK)
    caught_after = dict.fromkeys(waves, np.inf)
    false_alerts = 0
    for alert in opened_alerts(simulate(scenario, cells, waves, end, rng)):
        time = parse_time(alert["time"])
        causes = [
            wave
            for wave in waves
            if LABELS[wave.label] == alert["label"]
            and h3.cell_to_parent(names[wave.cell], alert["resolution"]) == alert["cell"]
            and 0 < time - wave.start <= scenario.follow_up
        ]
        false_alerts += not causes and first < time <= last
        # An alert on a larger cell is true, but only one on the cell itself counts as a catch.
        for wave in causes:
            if alert["cell"] == names[wave.cell]:
                caught_after[wave] = min(caught_after[wave], (time - wave.start) / DAY)
    return false_alerts, list(caught_after.values())


@click.command()
@click.option("--seeds", default=3, show_default=True, help="Runs of four weeks for each figure.")
@click.option("--first-seed", default=100, show_default=True)
@click.option("--deliveries", multiple=True, type=int, default=(1000, 300, 100), show_default=True)
def main(seeds: int, first_seed: int, deliveries: tuple[int, ...]) -> None:
    """1,000 cells and three labels at 1.5%, with hidden rates 30% apart, after four weeks."""
    click.echo(
        "| deliveries a cell a week | claims | false alerts a week, no waves | among waves "
        "| waves | caught in 7 days | in 14 days | in 30 days |\n" + "|---" * 8 + "|"
    )
    for scenario in [Scenario(volume, late) for late in (False, True) for volume in deliveries]:
        some = range(first_seed, first_seed + seeds)
        quiet, planted = ([run(scenario, seed, waves) for seed in some] for waves in (False, True))
        days = np.concatenate([caught for _, caught in planted])
        row = [
            f"{scenario.deliveries_a_week:,}",
            "3 to 30 days late" if scenario.late_claims else "at delivery",
            *(f"{np.mean([n for n, _ in runs]) / scenario.weeks:.2f}" for runs in (quiet, planted)),
            str(len(days)),
            *(f"{np.mean(days <= limit):.0%}" for limit in (7, 14, 30)),
        ]
        click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
