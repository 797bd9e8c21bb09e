"""Which alerts belong to which theft waves."""

from collections.abc import Sequence
from typing import NamedTuple

import h3
import numpy as np

from doorstep.hotspots import Alert
from doorstep.hotspots.settings import DAY, WEEK
from doorstep.times import parse_time

LARGE = 20
_NEAR_M = 200
_CLAIMS_FOLLOW_FOR = 3 * WEEK


class Wave(NamedTuple):
    lat: float
    lon: float
    radius_m: float
    start: float
    end: float
    losses: int


class Tally(NamedTuple):
    """`days` has, for each large wave, the days from its start to its first alert, or infinity."""

    days: list[float]
    true_alerts: int
    waves_alerted: int
    false_alerts: int


def belongs(alert: Alert, wave: Wave) -> bool:
    """It opens between the wave's start and three weeks after its end, with a cell near it."""
    return (
        alert["label"] == "lost"
        and wave.start <= parse_time(alert["opened_at"]) <= wave.end + _CLAIMS_FOLLOW_FOR
        and any(
            h3.great_circle_distance(h3.cell_to_latlng(cell), wave[:2], "m")
            <= wave.radius_m + _NEAR_M
            for cell in alert["cells"]
        )
    )


def tally(alerts: Sequence[Alert], waves: Sequence[Wave]) -> Tally:
    """An alert near two waves counts for both. One of any other label is false."""
    opened = [alert for alert in alerts if alert["state"] == "open"]
    of_wave = [[alert for alert in opened if belongs(alert, wave)] for wave in waves]
    days = [
        min(((parse_time(each["opened_at"]) - wave.start) / DAY for each in its), default=np.inf)
        for wave, its in zip(waves, of_wave, strict=True)
        if wave.losses >= LARGE
    ]
    false_alerts = sum(not any(belongs(alert, wave) for wave in waves) for alert in opened)
    return Tally(days, sum(map(len, of_wave)), sum(map(bool, of_wave)), false_alerts)
