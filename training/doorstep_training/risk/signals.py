"""The signals as they stood when each past order was placed, and at the history's end."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from doorstep.common.arrays import Floats, Ints, Mask
from doorstep.risk.scales import Places
from doorstep.risk.signals import HORIZON_DAYS, SignalSnapshot, SignalState, Sites, site_at
from doorstep.risk.signals.features import Features
from doorstep.risk.signals.state import DAY
from doorstep.risk.signals.terms import RUNS, USUAL_WEIGHTS, Runs, usual_reported
from doorstep_training.history import History, OutcomeDelays, is_dated, last_event
from doorstep_training.risk.periods import label_matrix
from doorstep_training.risk.replay import Events, Replay

TERMS = list(USUAL_WEIGHTS)
# Newer deliveries have had time for their quick claims only, and would make claims look quick.
_SETTLED_DAYS = 30
_FEWEST_CLAIMS = 20
_LEAST_REPORTED = 0.05


class Readings(NamedTuple):
    """The evidence that some rows would have been scored with."""

    features: Floats  # (rows, TERMS, labels)
    runs: Runs
    is_live: bool


class PastSignals(NamedTuple):
    since: float | None
    reported: dict[str, list[float]]
    snapshot: SignalSnapshot
    streaming: Readings
    stored: Readings


def past_signals(
    history: History,
    places: Places,
    rows: Ints,
    trained: Floats,
    usual: Floats,
    delays: OutcomeDelays,
) -> PastSignals:
    """`places` has an entry for each row of the history. `rows` are those to read signals for.

    With no stream, a row would have had the signals of its time in `trained`.
    """
    labels = list(history.labels)
    features = np.zeros((2 * len(rows), len(TERMS), len(labels)), np.float32)
    runs = np.zeros((len(Runs._fields), 2 * len(rows), len(RUNS), len(labels)), np.float32)
    since, reported = None, dict.fromkeys(labels, usual_reported(delays.claim_days))
    snapshot = SignalState().snapshot()
    if labels and is_dated(history.time[~history.is_reference]):
        since = last_event(history)
        placed = np.where(history.time[rows] <= since, history.time[rows], np.nan)
        times = np.concatenate([placed, np.minimum(placed, trained)])
        known = _events(history, places, delays)
        events = _until(known, since)
        reported |= _reported_shares(events, np.isfinite(history.claimed_at), since)
        replay = Replay(events, np.nanmin(times, initial=since))
        sites = Sites.of([events.sites[row] for row in rows]).take(np.tile(np.arange(len(rows)), 2))
        evidence = Features(TERMS, usual, np.array([reported[label] for label in labels]))
        for read, recent in replay.read(evidence.reader(replay.signals, labels), sites, times):
            features[read], runs[:, read] = evidence.read(recent)
        if (early := _assumed_waits(history, known, delays)).any():
            moved = known._replace(delivered=known.delivered - early, claimed=known.claimed - early)
            replay = Replay(_until(moved, since), since)
        replay.play_until(math.nextafter(since, math.inf))
        snapshot = replay.signals.live.snapshot()
    streaming = Readings(features[: len(rows)], Runs(*runs[:, : len(rows)]), is_live=True)
    stored = Readings(features[len(rows) :], Runs(*runs[:, len(rows) :]), is_live=False)
    return PastSignals(since, reported, snapshot, streaming, stored)


def _events(history: History, places: Places, delays: OutcomeDelays) -> Events:
    outcomes = label_matrix(history)
    defects = outcomes == 1
    has_outcome = np.isfinite(outcomes).any(axis=1) & ~history.is_undelivered | defects.any(axis=1)
    delivered, claimed = (np.where(has_outcome, at, np.nan) for at in history.outcome_times(delays))
    ordered = np.where(history.is_reference | history.is_cancelled, np.nan, history.time)
    columns = places.addresses, places.points.tolist(), places.radius_m.tolist()
    sites = [*map(site_at, *columns, history.customers)]
    return Events(sites, ordered, delivered, claimed, list(history.labels), defects)


def _until(events: Events, since: float) -> Events:
    times = events.ordered, events.delivered, events.claimed
    ordered, delivered, claimed = (np.where(at <= since, at, np.nan) for at in times)
    return events._replace(ordered=ordered, delivered=delivered, claimed=claimed)


def _assumed_waits(history: History, events: Events, delays: OutcomeDelays) -> Floats:
    """How much earlier to date each outcome in the bundle's own signals.

    A default delay dates the newest outcomes after the last event, although the history knows
    them. Counting from that later time instead would hide the stream's first days.
    """
    is_assumed = np.isfinite(events.claimed) & np.isnan(history.claimed_at)
    lacks_claim_times = is_assumed.sum() > np.isfinite(events.claimed).sum() / 2
    lacks_delivery_time = np.isfinite(events.delivered) & np.isnan(history.delivered_at)
    days = delays.delivery_days * lacks_delivery_time + delays.claim_days * lacks_claim_times
    overhang = np.where(is_assumed, events.claimed - last_event(history), 0)
    waits: Floats = np.maximum(days * DAY, overhang)
    return waits


def _reported_shares(events: Events, is_stated: Mask, since: float) -> dict[str, list[float]]:
    """Each label's own delays if it has enough claims, or else those of all the labels."""
    wait = np.maximum(events.claimed // DAY - events.delivered // DAY, 0)
    claimed, settled = np.isfinite(wait) & is_stated, events.delivered < since - _SETTLED_DAYS * DAY
    shares = {}
    for label, own in zip(events.labels, events.defects.T, strict=True):
        for rows in (claimed & own & settled, claimed & settled, claimed):
            if rows.sum() >= _FEWEST_CLAIMS:
                shares[label] = _cumulative(wait[rows].astype(int).tolist())
                break
    return shares


def _cumulative(waits: Sequence[int]) -> list[float]:
    """On average half of today's claims are in, at the moment when an order is scored."""
    by_day = np.bincount(waits, minlength=HORIZON_DAYS)[:HORIZON_DAYS] / len(waits)
    shares: list[float] = (
        np.maximum(by_day.cumsum() - by_day / 2, _LEAST_REPORTED).round(4).tolist()
    )
    return shares
