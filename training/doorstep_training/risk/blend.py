"""Fits each label's blend and calibration on deliveries that its parts never learned from."""

import numpy as np

from doorstep.arrays import Floats, Mask
from doorstep.risk.model import PARTS, Blend
from doorstep_training.risk.logistic import Fit, base_logit, base_rate, fit_logistic

# Below this many defects (or clean deliveries), a label gets its base rate.
MIN_POSITIVES = 20
_MIN_LATER_POSITIVES = 5
# Areas, signs and attributes arrive as fitted log-odds, so their weights should be near one. The
# networks mostly repeat what the areas say, so theirs start from zero.
_USUAL_WEIGHTS = np.array([1.0, 1.0, 1.0, 0.0, 0.0])
_SPREADS = np.array([0.25, 0.25, 0.25, 0.5, 0.5])
# Nats that a part must gain on the later rows. A weight chosen on those rows always gains a little.
_NEEDED_GAINS = np.array([0.0, 0.0, 0.0, 1.5, 1.5])


def is_learnable(outcomes: Floats) -> bool:
    return bool(min((outcomes == 1).sum(), (outcomes == 0).sum()) >= MIN_POSITIVES)


def base_blend(outcomes: Floats) -> Blend:
    known, nothing = outcomes[np.isfinite(outcomes)], dict.fromkeys(PARTS, 0.0)
    return Blend(base_rate(known), base_logit(known), nothing, nothing)


def choose_weights(parts: Floats, outcomes: Floats) -> Floats:
    """A weight for each column of `parts`, from the later rows. Zero for one that adds nothing."""
    known = np.isfinite(outcomes)
    parts, outcomes = parts[known], outcomes[known]
    if outcomes.sum() < _MIN_LATER_POSITIVES:
        return _USUAL_WEIGHTS.copy()
    parts = parts - parts.mean(axis=0)

    def fit(kept: list[int]) -> Fit:
        centre, spread = _USUAL_WEIGHTS[kept], _SPREADS[kept]
        return fit_logistic(parts[:, kept], outcomes, centre=centre, spread=spread, lowest=0)

    kept = np.flatnonzero(parts.std(axis=0) > 1e-6).tolist()
    best = fit(kept)
    while kept:
        without = {part: fit([other for other in kept if other != part]) for part in kept}
        weakest = min(kept, key=lambda part: without[part].loss - _NEEDED_GAINS[part])
        if without[weakest].loss - best.loss > _NEEDED_GAINS[weakest]:
            break
        kept.remove(weakest)
        best = without[weakest]
    weights = np.zeros(len(PARTS))
    weights[kept] = best.weights
    return weights


def calibrate(weights: Floats, parts: Floats, outcomes: Floats, later: Mask) -> Blend:
    """Sets the level of the scores from the later rows.

    Few defects fall in those, so their rate is noisy. It moves the level away from the whole
    history's only as far as the difference stands out from chance.
    """
    known = np.isfinite(outcomes)
    parts, outcomes, later = parts[known], outcomes[known], later[known]
    judged = later if outcomes[later].sum() >= _MIN_LATER_POSITIVES else np.ones_like(later)
    means = parts[judged].mean(axis=0)
    added = (parts[judged] - means) @ weights
    level = fit_logistic(parts[judged, :0], outcomes[judged], spread=1, offset=added).intercept
    drift = base_logit(outcomes[judged]) - base_logit(outcomes)
    noise = 1 / outcomes[judged].sum()
    intercept = level - drift * min(1, 3 * noise / max(drift**2, 1e-12))
    return Blend(
        base_rate(outcomes),
        float(intercept),
        dict(zip(PARTS, weights.tolist(), strict=True)),
        dict(zip(PARTS, means.tolist(), strict=True)),
    )
