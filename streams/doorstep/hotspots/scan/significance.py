"""How surprising a count is, and how surprising it must be when so many are looked at so often."""

import math
from statistics import NormalDist

import numpy as np
from scipy.special import betainc

from doorstep.arrays import Array
from doorstep.hotspots.settings import WEEK, HotspotSettings, Window

# A small shop is held to the standard of one with this many tests, and so gets fewer false alerts.
FEWEST_TESTS = 1000
# No cell is so safe that a defect or two there is out of the question.
_LEAST_EXPECTED = 0.02
# Alert thresholds lie about this many standard deviations out.
_TYPICAL_THRESHOLD = 4.0
# The budget is a ceiling, and the model behind the p-values is only close to the truth.
_MARGIN = 0.5


def p_value(observed: Array | float, expected: Array | float, dispersion: Array | float) -> Array:
    """The chance of at least `observed`, from a Poisson count with a gamma-distributed mean."""
    mean, shape = np.maximum(expected, _LEAST_EXPECTED), 1 / np.asarray(dispersion)
    tail = betainc(np.maximum(observed, 1), shape, mean / (mean + shape))
    return np.where(np.asarray(observed) > 0, tail, 1.0)


def allowance(window: Window, settings: HotspotSettings) -> float:
    """The false-discovery rate of one look, such that a week of looks keeps to the budget."""
    # A short window is there for sharp waves, which clear any threshold, so it gets less.
    share = math.sqrt(window.length) / sum(math.sqrt(w.length) for w in settings.alert_windows)
    return _MARGIN * settings.false_alerts * share / _independent_looks_a_week(window)


def threshold(p_values: Array, tests: int, rate: float) -> float:
    """Benjamini and Hochberg's cut-off, given the smallest p-values of `tests` tests."""
    limits = rate * np.arange(1, len(p_values) + 1) / max(tests, FEWEST_TESTS)
    passing = limits[np.sort(p_values) <= limits]
    return float(passing[-1]) if len(passing) else -1.0


def _independent_looks_a_week(window: Window) -> float:
    """Looks at overlapping windows mostly repeat each other.

    This is the usual approximation for how often a moving sum crosses a high threshold, with
    Siegmund's correction for looking only at whole steps.
    """
    drift = _TYPICAL_THRESHOLD**2 * window.step / window.length
    half, normal = math.sqrt(drift / 2), NormalDist()
    overshoot = (normal.cdf(half) - 0.5) / half / (half * normal.cdf(half) + normal.pdf(half))
    return WEEK / window.step * drift * overshoot
