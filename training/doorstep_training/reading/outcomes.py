"""Joins a file of claims to the history, by order id."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from doorstep.arrays import Floats, Mask
from doorstep.errors import DoorstepError
from doorstep.files import FileSettings, Notes, notes_on
from doorstep.files.cells import ValueReader
from doorstep.files.columns import Columns, header_key
from doorstep.files.delimited import NoHeaderError
from doorstep.files.notes import quoted
from doorstep.files.rows import Rows
from doorstep.files.tables import read_rows
from doorstep.files.values import BLANKS, read_label, tidy_number
from doorstep_training.history import DEFAULT_LABELS, History
from doorstep_training.reading.deliveries import BATCH_ROWS, warn_of_blank_labels

# Headers of a column that names each claim's kind, as an alternative to one column per label.
_KIND_HEADERS = ("defects", "defect", "label", "claim_type", "claim", "outcome", "type", "reason")
_ANY_KIND = ""
_CLEAN_KINDS = {"delivered", "ok", "no", "false", "0", *map(header_key, BLANKS)}

Outcomes = dict[str, dict[str, float]]  # by label, then by order


def join_outcomes(
    history: History,
    path: Path,
    settings: FileSettings,
    labels: Sequence[str],
    *,
    all_tracked: bool = True,
) -> History:
    """`all_tracked` says that the shop records each of the labels, as it does a bundle's."""
    notes = notes_on(path)
    listed, outcomes = _read(path, settings, labels, all_tracked, notes)
    keys = [_key(order_id) if order_id else "" for order_id in history.order_id.tolist()]
    if not any(keys):
        raise DoorstepError(
            "--outcomes joins by order id, and the history has none: "
            "name its column with --column order_id=HEADER"
        )
    matched = listed.keys() & keys
    if not matched:
        raise DoorstepError(
            f"no order in {notes.name} is in the history: it has {quoted(next(iter(listed)))}, "
            f"and the history has {quoted(next(filter(None, keys)))}"
        )
    for key, line in listed.items():
        if key not in matched:
            notes.count("for an order that the history lacks", line, quoted(key))
    defective = {key for found in outcomes.values() for key, value in found.items() if value}
    # A list of claims says that all other orders went well. A list of deliveries does not.
    lists_claims = 2 * len(defective) >= len(listed)
    others = "went well" if lists_claims else "are unknown, since it lists clean deliveries too"
    notes.say(f"joined to {len(matched):,} orders; the others {others}")
    notes.report()
    joined = dict(history.labels)
    has_id = np.array(keys, object) != ""
    claimed = np.array([key in defective for key in keys])
    for name in filter(outcomes.__contains__, labels):
        own = joined.get(name, np.full(len(history), np.nan))
        column = np.fmax(own, [outcomes[name].get(key, np.nan) for key in keys])
        if lists_claims:
            column[np.isnan(column) & has_id & _covered(history.time, claimed, own)] = 0
        joined[name] = column
    history = replace(history, labels=joined)
    warn_of_blank_labels(history, notes)
    return history


def _covered(time: Floats, claimed: Mask, own: Floats) -> Mask:
    """Last week's claims say nothing of the rows that a history left unknown years ago."""
    first_claim = np.nanmin(time[claimed], initial=np.inf)
    last_known = np.nanmax(time[~np.isnan(own)], initial=-np.inf)
    return ~np.less(time, min(first_claim, last_known))


def _key(order_id: str) -> str:
    """Shopify writes `#1001` where a carrier writes `1001`."""
    return tidy_number(order_id).removeprefix("#")


def _read(
    path: Path, settings: FileSettings, labels: Sequence[str], all_tracked: bool, notes: Notes
) -> tuple[dict[str, int], Outcomes]:
    """The line of each order in the file, and its labels."""
    listed: dict[str, int] = {}
    outcomes: Outcomes = {}
    values = ValueReader(notes)
    needs = f"an order_id column, and either a `defect` column or one of {', '.join(labels)}"
    try:
        for rows in read_rows(
            path,
            lambda cells: len(cells) * (_id_column(cells, settings) is not None),
            settings.encoding,
            BATCH_ROWS,
            notes,
        ):
            position = _id_column(rows.header, settings)
            if position is None:
                raise DoorstepError(f"{notes.name} needs {needs}")
            keys = [_key(cell) for cell in rows.column(position)]
            for row, problem in rows.problems.items():
                notes.count("skipped", rows.lines[row], f"it {problem['message']}")
                keys[row] = ""
            listed |= {key: line for key, line in zip(keys, rows.lines, strict=True) if key}
            for name, column in _labels(rows, settings, labels, values, notes):
                found = outcomes.setdefault(name, {})
                for key, value in zip(keys, column, strict=True):
                    if key and value is not None:
                        found[key] = max(value, found.get(key, 0.0))
    except NoHeaderError as error:
        raise DoorstepError(f"{error}, but the file needs {needs}") from None
    if _ANY_KIND in outcomes:
        unnamed = [name for name in labels if not any(outcomes[name].values())]
        # A label that no claim names may be one that this shop doesn't track, which is not a
        # rate of zero. If no claim names any, the file was misunderstood.
        if not all_tracked or len(unnamed) == len(labels):
            outcomes = {name: found for name, found in outcomes.items() if name not in unnamed}
    if outcomes.keys().isdisjoint(labels) or not listed:
        raise DoorstepError(f"{notes.name} needs rows with {needs}{notes.first_complaint()}")
    return listed, outcomes


def _id_column(header: list[str], settings: FileSettings) -> int | None:
    """--column is meant for the history, so here it is only a first choice."""
    columns = Columns(header, {})
    choices = (
        columns.candidates(settings.columns.get("order_id", "")),
        columns.roles().get("order_id"),
        columns.candidates("name"),
        columns.candidates("id"),
    )
    return next((found[0] for found in choices if found), None)


def _labels(
    rows: Rows, settings: FileSettings, labels: Sequence[str], values: ValueReader, notes: Notes
) -> Iterator[tuple[str, Sequence[float | None]]]:
    columns, chosen = Columns(rows.header, {}), Columns(rows.header, settings.columns)
    # Defects that were not asked for still show whether the file lists claims or all deliveries.
    choices = {n: chosen.candidates(n) or columns.candidates(n) for n in (*labels, *DEFAULT_LABELS)}
    if named := {name: found for name, found in choices.items() if found}:
        for name, found in named.items():
            position = columns.only(name, found, notes.name)
            yield name, values.read(rows, position, lambda _: read_label)
    elif found := next(filter(None, map(columns.candidates, _KIND_HEADERS)), []):
        known = _CLEAN_KINDS | set(map(header_key, labels))
        cells = rows.column(found[0])
        kinds = [set(map(header_key, re.split("[,;|]", cell))) for cell in cells]
        for line, cell, row in zip(rows.lines, cells, kinds, strict=True):
            if row - known:
                notes.count("of a kind that is not among --labels", line, quoted(cell))
        yield _ANY_KIND, [float(bool(row - _CLEAN_KINDS)) for row in kinds]
        for name in labels:
            yield name, [float(header_key(name) in row) for row in kinds]
