"""`doorstep explain`"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import click

from doorstep.cli.options import pipeline_options
from doorstep.cli.terminal import printable
from doorstep.errors import DoorstepError

if TYPE_CHECKING:
    from doorstep.enrich import Pipeline, Result
    from doorstep.records import EnrichedRecord

SHOWN_CANDIDATES = 5


@click.command("explain")
@click.argument("text")
@pipeline_options
def command(text: str, open_pipeline: Callable[[], "Pipeline"]) -> None:
    """Show each step for one address, with the candidates and their scores."""
    from doorstep.enrich import Request

    pipeline = open_pipeline()
    [result] = pipeline.enrich([Request(text)], trace=True)
    if "error" in result.record:
        raise DoorstepError(result.record["error"]["message"])  # type: ignore[typeddict-item]
    record: EnrichedRecord = result.record
    lines = [_line("input", text)]
    for step in result.address.steps if result.address else ():
        lines += str(step).splitlines()
    lines += [*_changes(record), *_location(pipeline, result, record), *_judgement(record)]
    click.echo("\n".join(map(printable, lines)))


def _line(name: str, text: str) -> str:
    return f"{name:<11} {text}"


def _changes(record: "EnrichedRecord") -> Iterator[str]:
    for each in record["corrections"]:
        change = f"{each['from']!r} -> {each['to']!r}"
        yield _line("change", f"{each['kind']}, {each['component']}: {change}")


def _location(pipeline: "Pipeline", result: "Result", record: "EnrichedRecord") -> Iterator[str]:
    geocode, estimate = record["geocode"], result.estimate
    if geocode is None:
        yield _line("geocode", "none")
        return
    method = estimate.method if estimate else "override"
    point = f"{geocode['lat']}, {geocode['lon']} within {geocode['radius_m']} m"
    yield _line("geocode", f"{point} (precision {geocode['precision']}, method {method})")
    if estimate and estimate.evidence and pipeline.geocoder:
        for rank, row in enumerate(estimate.evidence.places[:SHOWN_CANDIDATES]):
            parts = (
                f"{name} {values[rank]:.3g}" for name, values in estimate.evidence.parts.items()
            )
            yield _line("", f"{pipeline.geocoder.places.keys[row]}  ({'  '.join(parts)})")


def _judgement(record: "EnrichedRecord") -> Iterator[str]:
    from doorstep.verdict import REASONS

    yield _line("verdict", record["verdict"])
    for code in record["reasons"]:
        yield _line("", f"{code}: {REASONS[code].meaning}")
    if risk := record["risk"]:
        scores = "  ".join(f"{label} {score:.3f}" for label, score in risk["scores"].items())
        yield _line("risk", f"{risk['tier']}  ({scores})")
        for reason in risk["reasons"]:
            yield _line("", reason["text"])
