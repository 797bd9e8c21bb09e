"""The steps of learning risk, in order."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from doorstep.address import Address
from doorstep.arrays import Array, Floats, Ints, Mask
from doorstep.risk.areas import RateTable
from doorstep.risk.model import (
    ELSEWHERE,
    Blend,
    Budget,
    Cutoffs,
    RiskModel,
    any_defect,
    contributions,
    probabilities,
    save_tables,
)
from doorstep.risk.scales import Places
from doorstep.risk.words import Vocabulary
from doorstep_training import eager, mtpot
from doorstep_training.history import History
from doorstep_training.risk import text_model
from doorstep_training.risk.areas import count_areas, weigh_areas
from doorstep_training.risk.blend import (
    MIN_POSITIVES,
    base_blend,
    calibrate,
    choose_weights,
    is_learnable,
)
from doorstep_training.risk.periods import is_dated, label_matrix, labelled_rows, periods
from doorstep_training.risk.settings import RiskSettings
from doorstep_training.risk.traits import TraitLearner, Traits

# Every delivery is counted in the area tables. Weights need far fewer rows than that.
MAX_FITTED_ROWS = 500_000
_MIN_CUTOFF_ROWS = 1000


@dataclass(frozen=True)
class Deliveries:
    """The labelled rows. `place` is each row's position in `places`."""

    places: Places
    place: Ints
    labels: Floats  # all unknown for a label with too few defects to learn from
    time: Floats
    later: Mask
    defect_logits: Floats
    attributes: dict[str, Array]


def learn_risk(
    history: History,
    addresses: Sequence[Address],
    points: Floats,
    radius_m: Floats,
    defect_logits: Floats,
    later: Mask,
    out: Path,
    *,
    seed: int,
    effort: float,
    device: str,
    reuse: Path | None = None,
    settings: RiskSettings,
) -> dict[str, Any]:
    """Writes `out/risk`, and `out/models/mtpot` if there is enough to train it on.

    Every argument has an entry for each row of the history, and rows with the same `Address`
    object have the same point. No network may have seen the labels of the `later` rows.
    """
    settings = settings.inherit(reuse)
    folder = out / "risk"
    folder.mkdir(parents=True, exist_ok=True)
    outcomes = label_matrix(history)
    networks_until = _networks_until(history, later, reuse)
    if networks_until is not None:
        later = later & (history.time > networks_until)
    data = _deliveries(history, Places(addresses, points, radius_m), defect_logits, later)
    rng = np.random.default_rng(seed)
    sample = np.sort(rng.permutation(len(data.place))[:MAX_FITTED_ROWS])

    read, network = (
        _reused_network(reuse, list(history.labels), out)
        if reuse
        else _new_network(data, out, settings, seed, effort, device)
    )
    vocabulary = Vocabulary(read, text_model.shared_words(data.places.addresses))
    mtpot_logits = np.zeros(data.labels[sample].shape)
    if network is not None and len(sample):
        sentences, sentence = text_model.encode(
            vocabulary, data.places.addresses, data.place[sample]
        )
        mtpot_logits = eager.runner(network)(sentences)[0][sentence]

    tables, traits, parts, weights = _fit_parts(data, sample, mtpot_logits, seed)
    blends = {
        name: calibrate(weights[at], parts[:, :, at].T, data.labels[sample, at], data.later[sample])
        if is_learnable(data.labels[sample, at])
        else base_blend(outcomes[:, at])
        for at, name in enumerate(history.labels)
    }
    budgets = {ELSEWHERE: Budget()} | settings.budgets
    countries = np.array([data.places.addresses[at].country for at in data.place[sample]], object)
    cutoffs = _cutoffs(list(blends.values()), parts, countries, data.later[sample], budgets)

    RiskModel(
        blends,
        [table.scale for table in tables],
        traits.signs,
        traits.attributes,
        cutoffs,
        budgets,
        settings.label_maturity_days or 0,
        networks_until,
    ).save(folder)
    save_tables(folder, tables)
    vocabulary.save(folder)
    return {
        "labels": {
            name: {
                "deliveries": int(np.isfinite(column).sum()),
                "defects": int(np.nansum(column)),
                "weights": {part: round(weight, 3) for part, weight in blend.weights.items()},
            }
            for (name, blend), column in zip(blends.items(), outcomes.T, strict=True)
        },
        "warnings": [
            *_label_warnings(history, outcomes, settings),
            *(
                f"the history has no labelled order in {country}, so its review budget is unused"
                for country in budgets
                if blends and country not in cutoffs
            ),
        ],
    }


def _networks_until(history: History, later: Mask, reuse: Path | None) -> float | None:
    """Adding old rows, or erasing new ones, moves `later` back over what reused networks saw."""
    labelled = labelled_rows(history)
    if not is_dated(history.time[labelled]):
        return None
    if reuse:
        return RiskModel.load(reuse / "risk").networks_until
    seen = history.time[labelled & ~later & np.isfinite(history.time)]
    return float(seen.max()) if len(seen) else None


def _deliveries(history: History, rows: Places, defect_logits: Floats, later: Mask) -> Deliveries:
    identities = np.fromiter(map(id, rows.addresses), np.int64, len(history))
    _, first, place = np.unique(identities, return_index=True, return_inverse=True)
    # In order of first appearance, since memory addresses differ from one run to the next.
    order = np.argsort(first)
    first, place = first[order], np.argsort(order)[place]
    places = Places([rows.addresses[at] for at in first], rows.points[first], rows.radius_m[first])
    labelled = labelled_rows(history)
    labels = label_matrix(history)[labelled]
    labels[:, [not is_learnable(column) for column in labels.T]] = np.nan
    logits = defect_logits[labelled] if defect_logits.size else np.zeros(labels.shape)
    return Deliveries(
        places,
        place[labelled],
        labels,
        history.time[labelled],
        later[labelled],
        np.nan_to_num(logits, posinf=0, neginf=0),
        {name: column[labelled] for name, column in history.attributes.items()},
    )


def _new_network(
    data: Deliveries, out: Path, settings: RiskSettings, seed: int, effort: float, device: str
) -> tuple[list[int], mtpot.Mtpot | None]:
    earlier = ~data.later
    if not (data.labels[earlier] == 1).any():
        return [], None
    addresses, place = data.places.addresses, data.place[earlier]
    vocabulary = Vocabulary(text_model.common_tokens(addresses, place))
    train, check = text_model.split_examples(
        *text_model.encode(vocabulary, addresses, place),
        data.labels[earlier],
        data.time[earlier],
        seed,
    )
    if not len(train.tokens) or not len(check.tokens):
        return [], None
    network = text_model.train_mtpot(
        vocabulary,
        train,
        check,
        out / "models" / "mtpot",
        settings=settings,
        seed=seed,
        effort=effort,
        device=device,
    )
    return list(vocabulary.ids), network


def _reused_network(
    old: Path, labels: list[str], out: Path
) -> tuple[list[int], mtpot.Mtpot | None]:
    source = old / "models" / "mtpot"
    if not source.exists() or list(RiskModel.load(old / "risk").blends) != labels:
        return [], None
    shutil.copytree(source, out / "models" / "mtpot", dirs_exist_ok=True)
    return list(Vocabulary.load(old / "risk").ids), mtpot.load(source)


def _fit_parts(
    data: Deliveries, sample: Ints, mtpot_logits: Floats, seed: int
) -> tuple[list[RateTable], Traits, Floats, list[Floats]]:
    """Tables and traits, every part's value on the sampled rows, and each label's blend weights.

    The blend judges parts that were fitted on the earlier rows. Once it has, areas and traits are
    fitted again on all rows, since the newest deliveries are the most telling.
    """
    labels, later = data.labels[sample], data.later[sample]
    period, dated = periods(data.time, seed), is_dated(data.time)
    counted = list(count_areas(data.places, data.place, data.labels, period, sample, dated))
    attributes = {name: column[sample] for name, column in data.attributes.items()}
    trait_learner = TraitLearner(data.places.addresses, data.place[sample], attributes)

    def fit(rows: Mask) -> tuple[list[RateTable], Traits, Floats]:
        tables, area_effects = weigh_areas(counted, labels, rows)
        traits = trait_learner.learn(labels, area_effects, rows)
        learned = area_effects, traits.sign_effects, traits.attribute_effects
        return tables, traits, np.array([*learned, mtpot_logits, data.defect_logits[sample]])

    *_, parts = fit(~later)
    weights = [
        choose_weights(parts[:, later, at].T, labels[later, at]) for at in range(labels.shape[1])
    ]
    return *fit(np.ones_like(later)), weights


def _cutoffs(
    blends: list[Blend], parts: Floats, countries: Array, later: Mask, budgets: dict[str, Budget]
) -> dict[str, Cutoffs]:
    """The scores that spend each budget. Orders tied at a cutoff stay below it."""
    cutoffs = {ELSEWHERE: Cutoffs(1, 1)}
    if not blends or not len(countries):
        return cutoffs
    chance = any_defect(probabilities(blends, contributions(blends, parts)))
    for country, budget in budgets.items():
        rows = countries == country
        if country == ELSEWHERE:
            rows = np.array([name not in budgets for name in countries])
            rows |= not rows.any()
        if (rows & later).sum() >= _MIN_CUTOFF_ROWS:
            rows &= later
        if rows.any():
            shares = np.array([budget.high, budget.medium])
            scores = np.quantile(chance[rows], 1 - shares, method="higher")
            cutoffs[country] = Cutoffs(
                *np.select([shares == 0, shares == 1], [1, 0], scores).tolist()
            )
    return cutoffs


def _label_warnings(history: History, outcomes: Floats, settings: RiskSettings) -> list[str]:
    warnings = []
    for name, column in zip(history.labels, outcomes.T, strict=True):
        known = np.isfinite(column)
        if not is_learnable(column):
            warnings.append(
                f"{name} has {int(np.nansum(column))} defects in {known.sum()} deliveries, so "
                f"every order gets its base rate: scoring needs {MIN_POSITIVES} of each outcome"
            )
        elif not settings.label_maturity_days and _ends_clean(column[known], history.time[known]):
            warnings.append(
                f"the newest deliveries have far fewer {name} defects than the rest: if their "
                "claims have yet to arrive, set --label-maturity"
            )
    return warnings


def _ends_clean(outcomes: Floats, time: Floats) -> bool:
    if not is_dated(time):
        return False
    last = outcomes[time >= np.nanquantile(time, 0.9)]
    expected = len(last) * outcomes.mean()
    return bool(last.sum() < min(0.7 * expected, expected - 3 * np.sqrt(expected)))
