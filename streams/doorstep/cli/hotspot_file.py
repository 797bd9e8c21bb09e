"""A file's rows as the facts that a worker would have written for them."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import click
import numpy as np
from tqdm import tqdm

from doorstep.arrays import Floats, Mask
from doorstep.cells import resolution_of
from doorstep.enrich import Pipeline, Request
from doorstep.hotspots import (
    Aggregator,
    Alert,
    Fact,
    Hotspot,
    HotspotSettings,
    OrderFact,
    OutcomeFact,
    Place,
    Store,
    Tick,
    Window,
    order_fact,
    place_at,
)
from doorstep.hotspots.settings import DAY
from doorstep.orders.state import Location
from doorstep_training.history import History

BATCH_ROWS = 512
_SOURCE = "file"
_UNPLACED = "whose address could not be placed"


def showing(
    settings: HotspotSettings, window: str | None, resolution: int | None
) -> tuple[HotspotSettings, int]:
    """Settings that count only the window to show, and the resolution to show."""
    shown = Window.parse(window) if window else max(settings.windows, key=lambda each: each.length)
    resolution = settings.resolutions[-1] if resolution is None else resolution
    return replace(
        settings,
        windows=(shown,),
        resolutions=(*settings.resolutions, resolution),
        join_horizon=max(settings.join_horizon, shown.length),
    ), resolution


def count_history(
    history: History,
    cancelled: Mask,
    pipeline: Pipeline,
    settings: HotspotSettings,
    resolution: int,
) -> tuple[list[Hotspot], list[Alert]]:
    """The hotspots at the file's end, and each alert's opening and clearing on the way there."""
    times, left_out = _times(history), Counter[str]()
    with closing(Store(None)) as store:
        aggregator = Aggregator(settings, store)
        facts = _facts(history, times, cancelled, pipeline, left_out)
        aggregator.apply(enumerate(_noting_coarse(facts, resolution, left_out)))
        hotspots, alerts = aggregator.hotspots(), aggregator.take_alerts()
    window = settings.windows[0]
    end = window.end(aggregator.now or 0)
    left_out[_UNPLACED] += aggregator.counters["unlocated"]
    left_out["dated far after the rest, or in the future"] = int((times >= end).sum())
    left_out[f"older than the {window.name} window (see --window)"] = int(
        (times < end - window.length).sum()
    )
    left_out["with no time"] = int(np.isnan(times).sum())
    for why, rows in (+left_out).items():
        click.echo(f"not counted as orders: {rows:,} row{'s' * (rows > 1)} {why}", err=True)
    return [each for each in hotspots if each["resolution"] == resolution], alerts


def _noting_coarse(
    facts: Iterator[Fact], resolution: int, left_out: Counter[str]
) -> Iterator[Fact]:
    for fact in facts:
        spot = Location.of(fact.place) if isinstance(fact, OrderFact) else None
        if spot and resolution_of(spot.cell) < resolution:
            left_out[f"whose geocode is too coarse for --resolution {resolution}"] += 1
        yield fact


def _times(history: History) -> Floats:
    if not np.isnan(history.time).all():
        return history.time
    click.echo("the file has no times, so every row counts as today's", err=True)
    return np.full(len(history), time.time() // DAY * DAY)


def _facts(
    history: History, times: Floats, cancelled: Mask, pipeline: Pipeline, left_out: Counter[str]
) -> Iterator[Fact]:
    """Oldest first, with a tick for each batch, so that old orders are forgotten as it goes."""
    rows = np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))].tolist()
    received = time.time()
    with tqdm(total=len(rows), unit=" rows", disable=None, leave=False) as progress:
        for start in range(0, len(rows), BATCH_ROWS):
            batch = rows[start : start + BATCH_ROWS]
            results = pipeline.enrich([_request(history, row) for row in batch])
            for row, result in zip(batch, results, strict=True):
                order_id = history.order_id[row]
                if result.suppressed or (order_id and pipeline.bundle.suppresses_order(order_id)):
                    left_out["on the bundle's suppression list"] += 1
                elif "error" in result.record:
                    left_out[_UNPLACED] += 1
                else:
                    order = order_fact(
                        result.record,
                        result.words,
                        order_id=str(row),
                        time=float(times[row]),
                        received=received,
                        source=_SOURCE,
                        offset=row,
                        cancelled=bool(cancelled[row]),
                    )
                    yield order
                    yield from _outcome(history, row, order, _point(history, row, result.words))
            yield Tick(0, waiting=(_SOURCE,))
            progress.update(len(batch))
    yield Tick(0, final=True)


def _request(history: History, row: int) -> Request:
    attributes = {name: column[row] for name, column in history.attributes.items()}
    return Request(history.address[row], attributes=attributes or None)


def _point(history: History, row: int, words: tuple[str, ...]) -> Place | None:
    lat, lon, accuracy = history.lat[row], history.lon[row], history.accuracy_m[row]
    if math.isnan(lat) or math.isnan(lon):
        return None
    return Place(place_at(lat, lon).cell, 0 if math.isnan(accuracy) else float(accuracy), words)


def _outcome(history: History, row: int, order: OrderFact, point: Place | None) -> Iterator[Fact]:
    """A row is a delivery once any of its labels is known."""
    labels = {name: column[row] for name, column in history.labels.items()}
    if not all(map(math.isnan, labels.values())):
        defects = tuple(name for name, value in labels.items() if value == 1)
        yield OutcomeFact(
            order.order_id, order.time, order.received, _SOURCE, order.offset, "", defects, point
        )
