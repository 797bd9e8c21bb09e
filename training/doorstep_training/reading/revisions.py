"""A file in which an order may come again, edited or cancelled, as it does on a topic."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from doorstep.arrays import Floats, Mask
from doorstep.files import FileSettings, notes_on, read_orders
from doorstep.files.columns import check_chosen
from doorstep.orders import revisions
from doorstep_training.history import History
from doorstep_training.reading.deliveries import (
    BATCH_ROWS,
    as_history,
    finish,
    merge_repeats,
    usable_rows,
)


def read_newest_revisions(
    path: Path, settings: FileSettings, labels: Sequence[str], attributes: Sequence[str]
) -> tuple[History, Mask]:
    """One row for each order, and whether that row cancels it."""
    check_chosen(settings.columns, [*labels, *attributes])
    notes = notes_on(path)
    texts: dict[str, str] = {}
    parts, updated_at, cancelled = [], [], []
    for orders in read_orders(path, settings, notes, BATCH_ROWS):
        part = as_history(orders, labels, attributes, texts)
        usable = usable_rows(orders, part.address.tolist(), notes)
        parts.append(part.take(usable))
        updated_at.append(np.array(orders.times("updated_at"), float)[usable])
        cancelled.append(part.is_cancelled[usable])
    history = History.concat(parts)
    finish(history, notes)

    revision = revisions.ranks(np.concatenate(updated_at))
    oldest_first = revisions.oldest_first(revision)
    history, newest = _carry_forward(history.take(oldest_first), revision[oldest_first])
    if earlier := int((~newest).sum()):
        notes.say(f"{earlier:,} of the rows repeat an order, which counts once, as its newest")
    is_cancelled = np.concatenate(cancelled)[oldest_first][newest]
    return replace(history.take(newest), is_cancelled=is_cancelled), is_cancelled


def _carry_forward(history: History, revision: Floats) -> tuple[History, Mask]:
    """Gives each order's last row what its earlier ones knew, and says which rows are last."""
    ids, rows = history.order_id.tolist(), np.arange(len(history))
    last_row = {key: row for row, key in enumerate(ids)}
    last = np.array([last_row[key] if key else row for row, key in enumerate(ids)])
    history, _ = merge_repeats(history, np.where(revision == revision[last], last, rows))
    # An edit that says nothing of an outcome keeps it.
    for column in history.labels.values():
        known = ~np.isnan(column)
        column[last[known]] = column[known]
    return history, last == rows
