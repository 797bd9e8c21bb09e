"""A backtest as one HTML file, with no scripts and nothing to fetch."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from doorstep_training.backtest.figures import CURVE_SHARES, Figures
from doorstep_training.backtest.tables import summary, tables
from doorstep_training.evaluation.report import Chart, render, ticks_at

_SAVINGS = {
    "action": "action",
    "action_frozen": "action, frozen",
    "tier_high": "high tier",
    "tier_medium": "medium or high",
    "value": "value alone",
}
_TICKS = 4


def as_html(figures: Figures) -> str:
    charts = {"decisions": list(_savings(figures)), "scores": list(_scores(figures))}
    return render(
        "backtest/report.html.jinja",
        summary=summary(figures),
        figures=figures,
        tables=list(tables(figures)),
        charts=charts,
    )


def _savings(figures: Figures) -> Iterator[Chart]:
    if "action" in figures["rules"]:
        lines = {
            title: list(accumulate(figures["rules"][name]["saved_by_period"]))
            for name, title in _SAVINGS.items()
        }
        yield _over_time("Saved so far", "saved after costs", "{:,.0f}", figures["periods"], lines)


def _scores(figures: Figures) -> Iterator[Chart]:
    widest = CURVE_SHARES[-1]
    for label, found in figures["labels"].items():
        if not found["defects"]:
            continue
        curves = {kind: found[kind]["caught_by_share_flagged"] for kind in ("live", "frozen")}
        yield Chart(
            f"Catching {label}",
            "orders flagged, highest scores first",
            "defects caught",
            ticks_at(
                [widest * at / _TICKS for at in range(_TICKS + 1)], lambda x: x / widest, "{:.0%}"
            ),
            ticks_at([at / _TICKS for at in range(_TICKS + 1)], float, "{:.0%}"),
            {
                name: [(x / widest, y) for x, y in zip(CURVE_SHARES, curve, strict=True)]
                for name, curve in (curves | {"by chance": CURVE_SHARES}).items()
            },
        )
        lines = {f"{kind} score": found[kind]["mean_score_by_period"] for kind in curves}
        lines["observed"] = found["rate_by_period"]
        yield _over_time(f"Rate of {label}", "share of orders", "{:.1%}", figures["periods"], lines)


def _over_time(
    title: str,
    y_title: str,
    form: str,
    periods: Sequence[str],
    lines: Mapping[str, Sequence[float | None]],
) -> Chart:
    values = [0, *(value for line in lines.values() for value in line if value is not None)]
    step = _round_step((max(values) - min(values)) / _TICKS)
    low, high = math.floor(min(values) / step), max(math.ceil(max(values) / step), 1)
    last = max(len(periods) - 1, 1)

    def height(value: float) -> float:
        return (value / step - low) / (high - low)

    return Chart(
        title,
        "orders placed from",
        y_title,
        {at / last: periods[at] for at in range(0, len(periods), math.ceil(len(periods) / _TICKS))},
        ticks_at([step * at for at in range(low, high + 1)], height, form),
        {
            name: [(at / last, height(value)) for at, value in enumerate(line) if value is not None]
            for name, line in lines.items()
        },
    )


def _round_step(least: float) -> float:
    unit = 10.0 ** math.floor(math.log10(least or 1))
    return next(unit * digit for digit in (1, 2, 5, 10) if unit * digit >= least)
