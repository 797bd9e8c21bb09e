"""One HTML file with no scripts and nothing to fetch, so that it can be mailed or archived."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from doorstep_training.evaluation.geocoding import Figures
from doorstep_training.evaluation.tables import METHODS, conclusion, metres, share, summary, tables

Point = tuple[float, float]
Ticks = dict[float, str]


@dataclass(frozen=True)
class Chart:
    """Lines and ticks, with both axes running from 0 to 1."""

    title: str
    x_title: str
    y_title: str
    x_ticks: Ticks
    y_ticks: Ticks
    lines: dict[str, list[Point]]
    is_calibration: bool = False


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("doorstep_training", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"share": share, "metres": metres}
    return environment.get_template(template).render(**values)


def as_html(figures: Figures) -> str:
    geocoding, risk = figures["geocoding"], figures["risk"]
    return render(
        "evaluation/report.html.jinja",
        summary=summary(figures),
        conclusion=conclusion(figures).splitlines(),
        figures=figures,
        tables=list(tables(figures)),
        charts={
            "geocoding": _error_curve(geocoding) if geocoding else None,
            "risk": _calibration(risk) if risk else None,
        },
    )


def ticks_at(values: Sequence[float], place: Callable[[float], float], form: str) -> Ticks:
    return {place(value): form.format(value) for value in values}


def _error_curve(geocoding: Figures) -> Chart:
    distances = geocoding["curve_m"]

    def place(distance: float) -> float:
        return math.log(distance / distances[0], distances[-1] / distances[0])

    return Chart(
        "Error curve",
        "distance from the true point",
        "rows within it",
        ticks_at((10, 50, 250, 1000, 5000, 20000), place, "{:,} m"),
        ticks_at((0, 0.25, 0.5, 0.75, 1), float, "{:.0%}"),
        {
            title: list(zip(map(place, distances), geocoding[key]["curve"], strict=True))
            for key, title in METHODS.items()
            if key in geocoding
        },
    )


def _calibration(risk: Figures) -> Chart:
    lines = {
        label: [(group["mean_score"], group["observed_rate"]) for group in found["calibration"]]
        for label, found in risk["labels"].items()
    }
    highest = max((max(point) for points in lines.values() for point in points), default=1)
    top = next(top for top in (0.02, 0.04, 0.08, 0.12, 0.2, 0.4, 0.6, 1) if top >= highest)
    ticks = ticks_at([top * step / 4 for step in range(5)], lambda value: value / top, "{:.1%}")
    return Chart(
        "Calibration",
        "mean score, in groups of equal size",
        "observed rate",
        ticks,
        ticks,
        {label: [(x / top, y / top) for x, y in points] for label, points in lines.items()},
        is_calibration=True,
    )
