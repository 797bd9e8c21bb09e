"""The figures as tables of text, which the terminal and the HTML report both show."""

from collections.abc import Iterator
from dataclasses import dataclass

from doorstep_training.evaluation.geocoding import RADII_M, RETRIEVAL_RADII_M, RETRIEVED, Figures

METHODS = {"doorstep": "Doorstep", "tfidf": "TF-IDF"}
_GROUP_RADII_M = ("50", "100", "500")
_MOST_FLAGGED = 10


@dataclass(frozen=True)
class Table:
    section: str  # geocoding, verdicts, risk, completion or comparison
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def metres(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f} m"


def _score(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def as_text(figures: Figures) -> str:
    parts = [summary(figures), *map(aligned, tables(figures))]
    return "\n\n".join(filter(None, [*parts, conclusion(figures)]))


def conclusion(figures: Figures) -> str:
    """Whether the new bundle is safe to ship, or "" with only one bundle."""
    if not (comparison := figures.get("comparison")):
        return ""
    new, old = comparison["new"], comparison["old"]
    worse = [check["measure"] for check in comparison["checks"] if check["change"] == "worse"]
    answer = {
        True: f"Safe to ship: {new} is no worse than {old} in anything that was measured.",
        False: f"Not safe to ship: {new} is worse than {old} in {'; '.join(worse)}.",
        None: f"Cannot tell whether {new} is safe to ship: that needs new orders with outcomes.",
    }[comparison["safe_to_ship"]]
    gaps = (f"Not measured: {gap['part']}: {gap['reason']}." for gap in comparison["not_measured"])
    return "\n".join([answer, *gaps])


def summary(figures: Figures) -> str:
    return (
        f"Bundle {figures['bundle']} on {figures['rows']:,} test rows, of which "
        f"{share(figures['text_in_history'])} are in the history letter for letter."
    )


def aligned(table: Table) -> str:
    rows = [[_printable(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    ]
    return "\n".join(
        filter(None, [_printable(table.title), *("  " + x for x in lines), table.note])
    )


def _printable(text: str) -> str:
    """Group names come from the user's file, and must not drive the terminal."""
    return (text if text.isprintable() else repr(text)[1:-1])[:60]


def tables(figures: Figures) -> Iterator[Table]:
    if geocoding := figures["geocoding"]:
        yield _accuracy(geocoding)
        if geocoding["by_precision"]:
            yield _radii(geocoding)
        for name, groups in figures["by"].items():
            yield _accuracy_by(name, groups)
    yield _verdicts(figures)
    for name, groups in figures["by"].items():
        rows = [
            [value, f"{group['rows']:,}", *map(share, group["verdicts"].values())]
            for value, group in groups.items()
        ]
        yield Table("verdicts", f"Verdicts by {name}", [name, "rows", *figures["verdicts"]], rows)
    if risk := figures["risk"]:
        yield from _risk(risk)
    if (completion := figures["completion"]) and completion["methods"]:
        yield _completion(completion)
    if (comparison := figures.get("comparison")) and comparison["checks"]:
        yield _comparison(comparison)


def _comparison(comparison: Figures) -> Table:
    rows = []
    for check in comparison["checks"]:
        show = _score if check["part"] == "risk" else share
        rows.append([check["measure"], show(check["old"]), show(check["new"]), check["change"]])
    return Table(
        "comparison",
        f"Old and new, on {comparison['rows']:,} rows",
        ["", f"old {comparison['old']}", f"new {comparison['new']}", "change"],
        rows,
        "A change that is small, or could be chance, counts as the same.",
    )


def _accuracy(geocoding: Figures) -> Table:
    methods = {title: geocoding[key] for key, title in METHODS.items() if key in geocoding}
    columns = [_accuracy_column(figures) for figures in methods.values()]
    return Table(
        "geocoding",
        f"Geocoding, {geocoding['doorstep']['rows']:,} rows with a true point",
        ["", *methods],
        [[name, *(column[name] for column in columns)] for name in columns[0]],
        "No answer is a miss, except in the mean.",
    )


def _accuracy_column(figures: Figures) -> dict[str, str]:
    column = {"answered": share(figures["answered"])}
    column |= {f"within {m:,} m": share(figures["within_m"][str(m)]) for m in RADII_M}
    column["median error"] = metres(figures["median_error_m"])
    column["mean error of answers"] = metres(figures["mean_error_m"])
    for radius in RETRIEVAL_RADII_M:
        found = figures["retrieval"][str(radius)]
        column[f"hit rate, {radius} m"] = share(found["hit_rate"])
        column[f"hit rate in top {RETRIEVED}, {radius} m"] = share(
            found[f"hit_rate_at_{RETRIEVED}"]
        )
        column[f"MRR, {radius} m"] = _score(found["mrr"])
    return column | {"silhouette": _score(figures["silhouette"])}


def _radii(geocoding: Figures) -> Table:
    return Table(
        "geocoding",
        "Radius coverage",
        ["precision", "rows", "within radius", "median radius", "median error"],
        [
            [
                name,
                f"{figures['rows']:,}",
                share(figures["radius_coverage"]),
                metres(figures["median_radius_m"]),
                metres(figures["median_error_m"]),
            ]
            for name, figures in (
                geocoding["by_precision"] | {"all": geocoding["doorstep"]}
            ).items()
        ],
        "The true point should lie within the radius nine times in ten.",
    )


def _accuracy_by(name: str, groups: Figures) -> Table:
    rows = [
        [
            f"{value}" if key == "doorstep" else f"  {METHODS[key]}",
            f"{figures['rows']:,}",
            *(share(figures["within_m"][radius]) for radius in _GROUP_RADII_M),
            metres(figures["median_error_m"]),
            share(figures.get("radius_coverage")),
        ]
        for value, group in groups.items()
        for key, figures in group["geocoding"].items()
    ]
    within = (f"{radius} m" for radius in _GROUP_RADII_M)
    header = [name, "rows", *within, "median error", "within radius"]
    return Table("geocoding", f"Geocoding by {name}", header, rows)


def _verdicts(figures: Figures) -> Table:
    located = figures["geocoding"]["by_verdict"] if figures["geocoding"] else {}
    rows = [
        [name, share(value), share(located[name]["within_m"]["250"] if name in located else None)]
        for name, value in figures["verdicts"].items()
    ]
    return Table("verdicts", "Verdicts", ["verdict", "share", "within 250 m"], rows)


def _risk(risk: Figures) -> Iterator[Table]:
    rows = []
    for label, found in risk["labels"].items():
        rates = [
            f"{found['positives']:,}",
            share(found["observed_rate"]),
            share(found["mean_score"]),
        ]
        rows.append([label, *rates, *_ranking_quality(found)])
        if found["baseline"]:
            rows.append(["  text alone", "", "", "", *_ranking_quality(found["baseline"])])
    top = f"precision in top {risk['top_share']:.0%}"
    overlap = "The test overlaps the history in time, so these figures flatter."
    yield Table(
        "risk",
        "Risk",
        ["label", "defects", "rate", "mean score", "ROC-AUC", "PR-AUC", top],
        rows,
        overlap if risk["later_than_history"] is False else "",
    )
    yield Table(
        "risk",
        "Risk tiers",
        ["tier", "rows", "share", "defect rate"],
        [
            [name, f"{tier['rows']:,}", share(tier["share"]), share(tier["defect_rate"])]
            for name, tier in risk["tiers"].items()
        ],
    )
    shares = ("high", "medium", "defect_rate")
    yield Table(
        "risk",
        "Most flagged postcodes",
        ["postcode", "rows", "high", "medium", "defect rate"],
        [
            [str(place["postcode"]), f"{place['rows']:,}", *(share(place[key]) for key in shares)]
            for place in risk["flagged_by_postcode"][:_MOST_FLAGGED]
        ],
    )


def _ranking_quality(figures: Figures) -> list[str]:
    return [
        _score(figures["roc_auc"]),
        _score(figures["pr_auc"]),
        share(figures["precision_at_top"]),
    ]


def _completion(completion: Figures) -> Table:
    return Table(
        "completion",
        f"Completion, {completion['queries']:,} prefixes",
        ["method", "BLEU-1", "BLEU-2", "top one", "top three"],
        [
            [
                name + " (served)" * (name == completion["served"]),
                _score(found["bleu_1"]),
                _score(found["bleu_2"]),
                share(found["top_one"]),
                share(found["top_three"]),
            ]
            for name, found in completion["methods"].items()
        ],
    )
