"""Fits each label's blend and calibration on evidence that never saw the row's own label."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from doorstep.common.arrays import Array, Floats, Mask
from doorstep.risk.model import (
    ELSEWHERE,
    NETWORKS,
    PARTS,
    Blend,
    Blender,
    Budget,
    Cutoffs,
    any_defect,
    rounded,
)
from doorstep.risk.signals.terms import USUAL_WEIGHTS, calm_weight
from doorstep_training.risk.logistic import Fit, base_logit, base_rate, fit_logistic
from doorstep_training.risk.signals import Readings

# Below this many defects (or clean deliveries), a label gets its base rate.
MIN_POSITIVES = 20
_MIN_LATER_POSITIVES = 5
_MIN_CUTOFF_ROWS = 1000
_COUNTED = [PARTS.index(part) for part in ("areas", "doors", "signs", "attributes")]
_NETWORKS = [PARTS.index(part) for part in NETWORKS]
_SIGNALS = PARTS.index("signals")
_PART_SPREAD, _NETWORK_SPREAD = 0.25, 0.5
_LOCAL = np.array([term.scope != "shop" and term.kind != "orders" for term in USUAL_WEIGHTS])
_RISING = np.array([term.kind == "rise" for term in USUAL_WEIGHTS])
_PERSONAL = np.array([term.scope in ("door", "customer") for term in USUAL_WEIGHTS])
_LASTING = np.array([term.kind in ("others", "quiet") for term in USUAL_WEIGHTS])
_LEFT_WEEKS_LATER = 0.3
_BY_CUSTOMER = np.array([term.scope == "customer" for term in USUAL_WEIGHTS])
# Nats that a network must gain on the later rows. A weight chosen there always gains a little.
_NEEDED_GAIN = 1.5
# Chance alone gains a few nats from this many terms.
_WAVE_GAIN = 8


class Fitted(NamedTuple):
    """The rows that blends are fitted on. Parts are (PARTS but for the signals, rows, labels)."""

    labels: Floats
    parts: Floats
    past_areas: Floats  # the areas' and doors' parts from earlier periods alone
    early_parts: Floats  # as they came out when the `later` rows were left out of every fit
    unplaced_areas: Floats  # the early areas' part, had the rows no sharp point
    is_unplaced: Mask
    in_waves: Mask  # for each label, in areas and then at doors
    later: Mask  # no network saw these
    recent: Mask
    countries: Array


class _Prior(NamedTuple):
    """What is believed of the signals' weights before the history is read."""

    centre: Floats
    spread: Floats
    lowest: Floats

    @classmethod
    def of(cls, is_live: bool, in_waves: Mask) -> "_Prior":
        calm = np.array([*map(calm_weight, USUAL_WEIGHTS)])
        is_moving = np.where(_PERSONAL | _LASTING, in_waves[1], in_waves[0])
        centre = np.where(is_moving, [*USUAL_WEIGHTS.values()], calm)
        # The shop's rate and the number of orders move slowly, so the rows hold less evidence
        # about them than their number suggests.
        spread = np.where(_LOCAL & (is_moving | _BY_CUSTOMER), 0.3, 0.07)
        if is_live:
            return cls(centre, spread, calm * _RISING)
        return cls(centre * np.where(_PERSONAL, 1, _LEFT_WEEKS_LATER), spread, np.zeros_like(calm))


def fit_blends(
    rows: Fitted, signals: Readings, fallbacks: dict[str, Blend], budgets: dict[str, Budget]
) -> tuple[dict[str, Blend], dict[str, Cutoffs]]:
    """Each label's blend, or its fallback where it has too few defects, and the tiers' cutoffs."""
    blends = {
        label: _fit_blend(rows, signals, at) if is_learnable(rows.labels[:, at]) else fallback
        for at, (label, fallback) in enumerate(fallbacks.items())
    }
    if not blends or not len(rows.labels):
        return blends, {ELSEWHERE: Cutoffs(1, 1)}
    fitted = list(blends.values())
    blender = Blender(fitted, signals.is_live)
    effects = (signals.features * blender.signal_weights).sum(axis=1)
    added = blender.contributions(np.array([*rows.parts, effects]), rows.is_unplaced)
    raised = blender.with_runs(blender.chances(added), added, signals.runs)
    scores = rounded(raised.max(axis=1))
    uses_networks = any(blend.weights[network] for blend in fitted for network in NETWORKS)
    judged = rows.later if uses_networks else rows.recent
    return blends, _cutoffs(scores, list(blends), rows.countries, judged, budgets)


def _fit_blend(rows: Fitted, readings: Readings, label: int) -> Blend:
    outcomes, later, signals = rows.labels[:, label], rows.later, readings.features[:, :, label]
    prior = _Prior.of(readings.is_live, rows.in_waves[label])

    def weigh(static: Floats, among: Mask) -> tuple[Floats, Floats, Floats]:
        parts = static[:, :, label].T
        weights, signal_weights = _weigh_counts(
            parts[among], signals[among], outcomes[among], prior
        )
        return weights, signal_weights, np.column_stack([parts, signals @ signal_weights])

    weights, _, parts = weigh(rows.early_parts, ~later)
    scale, networks = _weigh_networks(weights, parts[later], outcomes[later])
    unplaced = np.zeros(len(PARTS))
    if rows.is_unplaced.mean() < 0.5:  # Otherwise the blend is for such addresses already.
        parts[:, PARTS.index("areas")] = rows.unplaced_areas[:, label]
        unplaced = _weigh_networks(weights, parts[later], outcomes[later])[1] - networks
    # Where trouble comes and goes, the periods around a row tell of the wave that it is in, which
    # no bundle could have known. Elsewhere they only make its rates steadier.
    foreseen, moving = rows.parts.copy(), np.flatnonzero(rows.in_waves[label])
    foreseen[moving] = rows.past_areas[moving]
    weights, signal_weights, parts = weigh(foreseen, np.ones_like(later))
    # The level comes from rates that rest on nearly as many deliveries as the bundle's do.
    parts[:, :_SIGNALS] = rows.parts[:, :, label].T
    weights[_COUNTED] *= scale
    judged = later if networks.any() else rows.recent
    blend = _calibrate(weights + networks, signal_weights, parts, outcomes, judged)
    besides = {PARTS[at]: float(unplaced[at]) for at in _NETWORKS if unplaced[at] > 0}
    blend = replace(blend, unplaced_weights=besides)
    # Weights that were learned from waves know better than the rule for runs how one goes on.
    return replace(blend, area_runs=0.5) if readings.is_live and rows.in_waves[label, 0] else blend


def is_learnable(outcomes: Floats) -> bool:
    return bool(min((outcomes == 1).sum(), (outcomes == 0).sum()) >= MIN_POSITIVES)


def base_blend(outcomes: Floats) -> Blend:
    """Too few defects to weigh anything. A run of claims still sets a floor under the score."""
    known, nothing = outcomes[np.isfinite(outcomes)], dict.fromkeys(PARTS, 0.0)
    return Blend(base_rate(known), base_logit(known), nothing, nothing, (0.0,) * len(USUAL_WEIGHTS))


def comes_in_waves(parts: Floats, signals: Floats, outcomes: Floats) -> list[bool]:
    """Whether recent claims say more than the lasting rates do: in areas, and then at doors."""
    known = np.isfinite(outcomes)
    if not is_learnable(outcomes):
        return [False, False]
    rates = parts[known][:, _COUNTED].sum(axis=1, keepdims=True)
    both, *without = (
        fit_logistic(
            np.hstack([rates, signals[known][:, terms]]), outcomes[known], spread=1, lowest=0
        ).loss
        for terms in (_LOCAL, _LOCAL & _PERSONAL, _LOCAL & ~_PERSONAL)
    )
    in_areas, at_doors = (loss - both > _WAVE_GAIN for loss in without)
    return [in_areas, in_areas or at_doors]  # A wave in an area reaches its doors too.


def _weigh_counts(
    parts: Floats, signals: Floats, outcomes: Floats, prior: _Prior
) -> tuple[Floats, Floats]:
    """Weights for PARTS, with none for the networks, and for each term of the signals.

    These parts leave out each row's own label, so all the rows can judge them, and no one week
    decides. They arrive as fitted log-odds, so their weights should be near one.
    """
    known = np.isfinite(outcomes)
    if not known.any():
        return np.zeros(len(PARTS)), prior.centre
    counted = len(_COUNTED)
    fitted = fit_logistic(
        np.hstack([parts[known][:, _COUNTED], signals[known]]),
        outcomes[known],
        centre=np.r_[np.ones(counted), prior.centre],
        spread=np.r_[np.full(counted, _PART_SPREAD), prior.spread],
        lowest=np.r_[np.zeros(counted), prior.lowest],
    ).weights
    weights = np.zeros(len(PARTS))
    weights[_COUNTED] = fitted[:counted] * (parts[known][:, _COUNTED].std(axis=0) > 1e-6)
    weights[_SIGNALS] = 1
    return weights, fitted[counted:]


def _weigh_networks(weights: Floats, parts: Floats, outcomes: Floats) -> tuple[float, Floats]:
    """From rows that no network saw: what to scale the other weights by, and the networks' own.

    The networks mostly repeat what the areas say, so one gets weight only for a clear gain.
    """
    known = np.isfinite(outcomes)
    parts, outcomes, added = parts[known], outcomes[known], np.zeros(len(PARTS))
    if outcomes.sum() < _MIN_LATER_POSITIVES:
        return 1.0, added
    parts = parts - parts.mean(axis=0)

    def fit(networks: list[int]) -> Fit:
        return fit_logistic(
            np.column_stack([parts[:, _COUNTED] @ weights[_COUNTED], parts[:, networks]]),
            outcomes,
            centre=np.r_[1, np.zeros(len(networks))],
            spread=np.r_[_PART_SPREAD, np.full(len(networks), _NETWORK_SPREAD)],
            lowest=0,
            offset=parts[:, _SIGNALS],
        )

    choices = [[], *([network] for network in _NETWORKS), _NETWORKS]
    fits = [(fit(kept), kept) for kept in choices if (parts[:, kept].std(axis=0) > 1e-6).all()]
    best, kept = min(fits, key=lambda found: found[0].loss + _NEEDED_GAIN * len(found[1]))
    added[kept] = best.weights[1:]
    # An odd week may hand some of the areas' weight to a network, but never all of it.
    return float(np.clip(best.weights[0], 0.5, 1)) if kept else 1.0, added


def _calibrate(
    weights: Floats, signal_weights: Floats, parts: Floats, outcomes: Floats, recent: Mask
) -> Blend:
    """Sets the level of the scores from the recent rows.

    Few defects fall in those, so their rate is noisy. It moves the level away from the whole
    history's only as far as the difference stands out from chance.
    """
    known = np.isfinite(outcomes)
    parts, outcomes, recent = parts[known], outcomes[known], recent[known]
    judged = recent if outcomes[recent].sum() >= _MIN_LATER_POSITIVES else np.ones_like(recent)
    means = parts[judged].mean(axis=0)
    added = (parts - means) @ weights

    def level(rows: Mask, offset: Floats) -> float:
        return fit_logistic(
            parts[rows, :0], outcomes[rows], spread=1, offset=offset[rows]
        ).intercept

    # The networks saw the earlier rows, so they have no part in comparing those with the recent.
    counted = added - (parts - means)[:, _NETWORKS] @ weights[_NETWORKS]
    drift = level(judged, counted) - level(np.ones_like(judged), counted)
    noise = 1 / outcomes[judged].sum()
    intercept = level(judged, added) - drift * min(1, 3 * noise / max(drift**2, 1e-12))
    return Blend(
        base_rate(outcomes),
        float(intercept),
        dict(zip(PARTS, weights.tolist(), strict=True)),
        dict(zip(PARTS, means.tolist(), strict=True)),
        tuple(signal_weights.tolist()),
    )


def _cutoffs(
    scores: Floats, labels: list[str], countries: Array, recent: Mask, budgets: dict[str, Budget]
) -> dict[str, Cutoffs]:
    """The scores that spend each budget: once on any defect, and once on each label alone."""
    cutoffs = {}
    for country, budget in budgets.items():
        rows = countries == country
        if country == ELSEWHERE:
            rows = np.array([name not in budgets for name in countries])
            rows |= not rows.any()
        if (rows & recent).sum() >= _MIN_CUTOFF_ROWS:
            rows &= recent
        if rows.any():
            own = {
                label: Cutoffs(*_spend(budget, scores[rows, at])) for at, label in enumerate(labels)
            }
            cutoffs[country] = Cutoffs(*_spend(budget, any_defect(scores[rows])), own)
    return cutoffs


def _spend(budget: Budget, chances: Floats) -> tuple[float, float]:
    """Orders tied at a cutoff stay below it."""
    shares = np.array([budget.high, budget.medium])
    quantiles = np.quantile(chances, 1 - shares, method="higher")
    high, medium = np.select([shares == 0, shares == 1], [1, 0], quantiles).tolist()
    return high, medium
