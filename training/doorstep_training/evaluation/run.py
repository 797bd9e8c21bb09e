"""Enriches a test set, and gathers every figure into one JSON-ready dictionary."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from tqdm import tqdm

from doorstep.arrays import Array, Floats, Mask
from doorstep.bundle import HISTORY
from doorstep.enrich import Pipeline, Request, Result, as_columns
from doorstep.records import Precision, Verdict
from doorstep_training.completion import evaluate_completion
from doorstep_training.evaluation.baseline import TfidfBaseline
from doorstep_training.evaluation.geocoding import (
    CURVE_M,
    Figures,
    as_ranking,
    error_curve,
    errors_m,
    geocoding_figures,
    retrieval_figures,
)
from doorstep_training.evaluation.risk import evaluate_risk
from doorstep_training.evaluation.silhouette import silhouette
from doorstep_training.history import History

_BATCH = 512
_WORST_MISSES = 25
_LARGEST_GROUPS = 30


@dataclass(frozen=True)
class _Answers:
    """One entry per test row."""

    records: list[Any]
    verdict: Array
    precision: Array
    truth: Floats
    point: Floats
    radius_m: Floats
    ranking: Floats
    baseline_ranking: Floats | None

    def geocoding(self, rows: Mask) -> Figures:
        truth = self.truth[rows]
        figures = {"doorstep": geocoding_figures(self.point[rows], truth, self.radius_m[rows])}
        if self.baseline_ranking is not None:
            figures["tfidf"] = geocoding_figures(self.baseline_ranking[rows, 0], truth)
        return figures

    def verdict_shares(self, rows: Mask) -> dict[str, float]:
        return {name: float(np.mean(self.verdict[rows] == name)) for name in get_args(Verdict)}


def evaluate(
    pipeline: Pipeline, test: History, *, by: Sequence[str] = (), skip: Collection[str] = ()
) -> Figures:
    """`by` names attributes of `test` to split by. `skip` may hold "baseline" and "completion"."""
    history = History.load(pipeline.bundle.path / HISTORY)
    located = test.has_point
    wants_baseline = "baseline" not in skip
    can_locate = located.any() and history.has_point.any()
    baseline = TfidfBaseline(history) if wants_baseline and can_locate else None
    answers = _answers(_enrich(pipeline, test), test, baseline)
    known_texts = set(history.address.tolist())
    texts = test.address.tolist()
    return {
        "bundle": pipeline.bundle.id,
        "rows": len(test),
        "text_in_history": sum(text in known_texts for text in texts) / len(test),
        "verdicts": answers.verdict_shares(np.ones(len(test), bool)),
        "geocoding": _geocoding(pipeline, test, answers, baseline) if located.any() else None,
        "by": {name: _groups(test.attributes[name], answers, located) for name in by},
        "risk": evaluate_risk(test, answers.records, history, baseline=wants_baseline),
        "completion": None if "completion" in skip else evaluate_completion(pipeline, texts),
    }


def _enrich(pipeline: Pipeline, test: History) -> list[Result]:
    names = [name for name in pipeline.bundle.attributes if name in test.attributes]
    results: list[Result] = []
    for start in tqdm(range(0, len(test), _BATCH), "Enriching", disable=None, leave=False):
        results += pipeline.enrich(
            [
                Request(test.address[row], attributes={n: test.attributes[n][row] for n in names})
                for row in range(start, min(start + _BATCH, len(test)))
            ]
        )
    return results


def _answers(results: list[Result], test: History, baseline: TfidfBaseline | None) -> _Answers:
    records: list[Any] = [result.record for result in results]
    geocodes = [record.get("geocode") for record in records]
    point, radius_m = as_columns(geocodes)
    return _Answers(
        records=records,
        verdict=np.array([record.get("verdict") for record in records], object),
        precision=np.array([geocode and geocode["precision"] for geocode in geocodes], object),
        truth=np.column_stack([test.lat, test.lon]),
        point=point,
        radius_m=radius_m,
        ranking=as_ranking([result.candidates for result in results]),
        baseline_ranking=baseline.ranking(test.address.tolist()) if baseline else None,
    )


def _geocoding(
    pipeline: Pipeline, test: History, answers: _Answers, baseline: TfidfBaseline | None
) -> Figures:
    rows = test.has_point
    truth, located = answers.truth[rows], test.take(rows)
    figures = answers.geocoding(rows)
    can_embed = "geoground" in pipeline.bundle.roles
    figures["doorstep"] |= {
        "retrieval": retrieval_figures(answers.ranking[rows], truth),
        "silhouette": silhouette(pipeline.embed, located) if can_embed else None,
        "curve": error_curve(answers.point[rows], truth),
    }
    if baseline and answers.baseline_ranking is not None:
        figures["tfidf"] |= {
            "retrieval": retrieval_figures(answers.baseline_ranking[rows], truth),
            "silhouette": silhouette(baseline.vectors, located),
            "curve": error_curve(answers.baseline_ranking[rows, 0], truth),
        }

    def split(column: Array, names: Sequence[str]) -> Figures:
        groups = {name: rows & (column == name) for name in names}
        return {name: answers.geocoding(of)["doorstep"] for name, of in groups.items() if of.any()}

    return figures | {
        "curve_m": list(CURVE_M),
        "by_precision": split(answers.precision, get_args(Precision)),
        "by_verdict": split(answers.verdict, get_args(Verdict)),
        "worst_misses": _worst_misses(answers),
    }


def _worst_misses(answers: _Answers) -> list[Figures]:
    """The answers that are furthest off, each text once."""
    errors = errors_m(answers.point, answers.truth)
    misses: dict[str, Figures] = {}
    for row in np.argsort(-errors, kind="stable"):
        if len(misses) == _WORST_MISSES:
            break
        if np.isfinite(errors[row]):
            record = answers.records[row]
            miss = {key: record[key] for key in ("input", "standardized", "verdict", "geocode")}
            truth = dict(zip(("lat", "lon"), answers.truth[row].tolist(), strict=True))
            misses.setdefault(miss["input"], miss | {"truth": truth, "error_m": float(errors[row])})
    return list(misses.values())


def _groups(column: Array, answers: _Answers, located: Mask) -> Figures:
    names = np.array([_group_name(value) for value in column], object)
    largest = sorted(name for name, _ in Counter(names).most_common(_LARGEST_GROUPS))
    groups = {name: names == name for name in largest}
    if (rest := ~np.any(list(groups.values()), axis=0)).any():
        groups["(all others)"] = rest
    return {
        name: {
            "rows": int(rows.sum()),
            "verdicts": answers.verdict_shares(rows),
            "geocoding": answers.geocoding(rows & located),
        }
        for name, rows in groups.items()
    }


def _group_name(value: object) -> str:
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "(blank)" if value is None else str(value)
