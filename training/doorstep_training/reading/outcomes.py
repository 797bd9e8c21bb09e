"""Joins a file of claims to the history, by order id."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from doorstep.arrays import Floats, Mask
from doorstep.errors import DoorstepError
from doorstep.files import FileSettings, Notes, notes_on
from doorstep.files.cells import ValueReader
from doorstep.files.columns import Columns
from doorstep.files.formats import NoHeaderError, Rows, read_rows
from doorstep.files.notes import quoted
from doorstep.files.values import BLANKS, TimeReader, read_label, read_status, tidy_number
from doorstep.files.vocabulary import header_key
from doorstep_training.history import DEFAULT_LABELS, History
from doorstep_training.reading.deliveries import BATCH_ROWS, warn_of_blank_labels

# Headers of a column that names each claim's kind, as an alternative to one column per label.
_KIND_HEADERS = ("defects", "defect", "label", "claim_type", "claim", "outcome", "type", "reason")
_ANY_KIND = ""
_DATES = ("time", "timestamp", "date", "datetime", "createdat")
_CLEAN_KINDS = {"delivered", "ok", "no", "false", "0", *map(header_key, BLANKS)}

Outcomes = dict[str, dict[str, float]]  # by label, then by order


@dataclass
class _Reports:
    """What a file of outcomes says beside its labels, by order."""

    times: dict[str, dict[str, float]] = field(default_factory=dict)  # by role, then by order
    statuses: dict[str, str] = field(default_factory=dict)  # the last that it gives

    def add(self, rows: Rows, keys: list[str], settings: FileSettings, values: ValueReader) -> None:
        columns = Columns(rows.header, {})
        # A bare date is the claim's, unless its name says that it is the order's.
        plain = [at for at in columns.all_named("time") if header_key(rows.header[at]) in _DATES]
        for role in ("delivered_at", "claimed_at"):
            chosen = columns.candidates(settings.columns.get(role, ""))
            if found := chosen or columns.all_named(role) or plain * (role == "claimed_at"):
                reader = partial(TimeReader, role=role, date_order=settings.date_order)
                cells = values.read(rows, found[0], role, reader, is_optional=True)
                times = self.times.setdefault(role, {})
                for key, time in zip(keys, cells, strict=True):
                    if key and time is not None:
                        times[key] = min(time, times.get(key, time))
        # A claim's own status, such as `rejected`, says nothing about the parcel.
        for at in columns.all_named("status"):
            if header_key(rows.header[at]) != "status":
                self.statuses |= zip(keys, map(read_status, rows.column(at)), strict=True)

    def joined(self, history: History, keys: list[str]) -> History:
        times = {
            role: np.fmin(getattr(history, role), [found.get(key, np.nan) for key in keys])
            for role, found in self.times.items()
        }
        statuses = np.array([key and self.statuses.get(key, "") for key in keys], str)
        return replace(
            history,
            is_cancelled=history.is_cancelled | (statuses == "cancelled"),
            is_undelivered=history.is_undelivered | (statuses == "undelivered"),
            **times,
        )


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
    listed, outcomes, reports = _read(path, settings, labels, all_tracked, notes)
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
    history = reports.joined(replace(history, labels=joined), keys)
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
) -> tuple[dict[str, int], Outcomes, _Reports]:
    """The line of each order in the file, its labels, and the rest."""
    listed: dict[str, int] = {}
    outcomes: Outcomes = {}
    values, reports = ValueReader(notes), _Reports()
    needs = f"an order_id column, and either a `defect` column or one of {', '.join(labels)}"
    try:
        for rows in read_rows(
            path,
            lambda cells: len(cells) * (_id_column(cells, settings) is not None),
            settings,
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
            reports.add(rows, keys, settings, values)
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
    return listed, outcomes, reports


def _id_column(header: list[str], settings: FileSettings) -> int | None:
    """--column is meant for the history, so here it is only a first choice."""
    columns = Columns(header, {})
    choices = (
        columns.candidates(settings.columns.get("order_id", "")),
        columns.roles.get("order_id"),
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
            yield name, values.read(rows, position, "label", lambda _: read_label)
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
