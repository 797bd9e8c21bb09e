"""Divides a history in time: labels too young to trust, rows held back, and periods."""

from dataclasses import replace
from time import time as now

import numpy as np

from doorstep.arrays import Floats, Ints, Mask
from doorstep.errors import DoorstepError
from doorstep.risk.scales import digest
from doorstep_training.history import History

PERIODS = 10
LATER_SHARE = 0.2
_DAY = 86_400


def label_matrix(history: History) -> Floats:
    """(rows, labels), NaN where unknown. A reference point is not a delivery, so it has none."""
    labels = np.array(list(history.labels.values()), np.float64)
    labels = labels.reshape(len(history.labels), len(history)).T
    return np.where(history.is_reference[:, None], np.nan, labels)


def labelled_rows(history: History) -> Mask:
    return np.asarray(np.isfinite(label_matrix(history)).any(axis=1))


def mature(history: History, days: float | None) -> History:
    """Makes the labels of the last `days` unknown.

    Their defects go too: keeping early claims and dropping the clean rows would inflate the rate.
    """
    if not days or not history.labels:
        return history
    # A mistyped year would otherwise make every real order look old.
    times = history.time[~history.is_reference & (history.time <= now() + _DAY)]
    if not len(times):
        raise DoorstepError("--label-maturity needs a history with a time column")
    young = history.time > times.max() - days * _DAY
    labels = {name: np.where(young, np.nan, column) for name, column in history.labels.items()}
    return replace(history, labels=labels)


def is_dated(time: Floats) -> bool:
    """Whether these times can put the rows in order: most are known, and they differ."""
    known = time[np.isfinite(time)]
    if len(known) <= len(time) / 2:
        return False
    return bool(np.unique(known, return_counts=True)[1].max() <= len(known) / 2)


def newest(time: Floats, share: float, seed: int) -> Mask:
    """About that share of the rows: the newest, or a random choice where times don't tell."""
    if not is_dated(time):
        return np.random.default_rng(seed).random(len(time)) < share
    return np.asarray(time >= np.nanquantile(time, 1 - share))


def later_rows(history: History, seed: int) -> Mask:
    """The labelled rows that no network may learn from, kept for fitting the blend."""
    labelled = labelled_rows(history)
    later = np.zeros(len(history), bool)
    if is_dated(history.time[labelled]):
        later[labelled] = newest(history.time[labelled], LATER_SHARE, seed)
    else:
        # Drawn by content, so that a row stays on its side when others are added or erased.
        rows = zip(history.order_id[labelled], history.address[labelled], strict=True)
        draws = [digest(f"{seed}|{order or text}") % 1000 for order, text in rows]
        later[labelled] = np.array(draws) < 1000 * LATER_SHARE
    return later


def periods(time: Floats, seed: int) -> Ints:
    """Each row's tenth of the history, oldest first. Equal times stay together."""
    rng = np.random.default_rng(seed)
    if not is_dated(time):
        return rng.integers(PERIODS, size=len(time))
    edges = np.nanquantile(time, np.arange(1, PERIODS) / PERIODS)
    undated = rng.integers(PERIODS // 2, size=len(time))
    return np.where(np.isfinite(time), np.searchsorted(edges, time, side="right"), undated)
