"""Times as spreadsheets write them. Events allow only RFC 3339 and epochs: see `times.py`."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from doorstep.files.values import BLANKS, AmbiguousValueError, BadValueError, plain
from doorstep.times import BadTimeError, parse_time

# Patterns for a date whose separators have become spaces.
_CERTAIN = (
    "%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%b %d %y", "%Y %b %d",
)  # fmt: skip
_BY_ORDER = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.IGNORECASE)
_SEPARATOR = re.compile(r"(?<=[0-9])(?:st|nd|rd|th)\b|[-/.,]")
_WITH_CLOCK = re.compile(
    r"(?P<date>.+?)(?:[T ,]+(?:at )?(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2}(?:[.,][0-9]+)?))?\s?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:Z|UTC|GMT)?(?P<offset>[+-][0-9:]{2,5})?)?",
    re.IGNORECASE,
)
_COMPACT = re.compile(r"(20[0-9]{2})([01][0-9])([0-3][0-9])(?:T?([0-9]{2})([0-9]{2})([0-9]{2})Z?)?")
# Spreadsheets count days from 1899. These are the years 1982 to 2064.
_SERIAL_DAY = re.compile(r"[3-5][0-9]{4}(?:[.,][0-9]+)?")
_SERIAL_OF_EPOCH = 25569
_NOT_A_TIME = (
    "not a time: write it like 2026-07-27T09:14:03Z, name another column with "
    "--column {0}=HEADER, or leave it out with --column {0}="
)


class TimeReader:
    """Reads one column. Its first cells say whether 01/02/2026 is in January or February."""

    def __init__(self, sample: Iterable[str], role: str, date_order: str | None) -> None:
        self._not_a_time = _NOT_A_TIME.format(role)
        cells = {plain(cell) for cell in sample if cell.lower() not in BLANKS}
        serial = sum(_SERIAL_DAY.fullmatch(cell) is not None for cell in cells)
        self._counts_days = serial > 0.9 * len(cells)
        self._orders = (date_order,) if date_order else _possible_orders(cells)

    def __call__(self, cell: str) -> float:
        cell = plain(cell)
        if self._counts_days and _SERIAL_DAY.fullmatch(cell):
            return float(round((float(cell.replace(",", ".")) - _SERIAL_OF_EPOCH) * 86400))
        if compact := _COMPACT.fullmatch(cell):
            cell = "{}-{}-{}T{}:{}:{}".format(*compact.groups("00"))
        try:
            return parse_time(cell)
        except BadTimeError:
            pass
        try:
            return parse_time(self._as_rfc_3339(cell))
        except BadTimeError:
            raise BadValueError(self._not_a_time) from None

    def _as_rfc_3339(self, cell: str) -> str:
        match = _WITH_CLOCK.fullmatch(cell) if len(cell) < 80 else None
        if match is None:
            raise BadValueError(self._not_a_time)
        days = {order: day for order in self._orders if (day := _day(match["date"], order))}
        if not days:
            raise BadValueError(self._not_a_time)
        if len(set(days.values())) > 1:
            choices = " or ".join(f"{day} (--date-order {order})" for order, day in days.items())
            raise AmbiguousValueError(f"either {choices}: say which")
        hour = int(match["hour"] or 0)
        if match["half"]:
            hour = hour % 12 + 12 * (match["half"].lower() == "p")
        second = (match["second"] or "00").replace(",", ".")
        clock = f"{hour:02}:{match['minute'] or '00'}:{second}{match['offset'] or ''}"
        return f"{next(iter(days.values()))}T{clock}"


def _possible_orders(cells: Iterable[str]) -> tuple[str, ...]:
    """The orders of day, month and year that no date in the column rules out."""
    matches = (
        _WITH_CLOCK.fullmatch(cell) for cell in cells if len(cell) < 80 and not cell.isdigit()
    )
    possible = set(_BY_ORDER)
    for date in {match["date"] for match in matches if match}:
        possible &= {order for order in _BY_ORDER if _day(date, order)} or possible
    # A column that mixes orders settles nothing, so its doubtful dates are refused.
    return tuple(order for order in _BY_ORDER if order in possible or not possible)


@lru_cache(maxsize=8192)
def _day(date: str, order: str) -> str | None:
    words = " ".join(_SEPARATOR.sub(" ", _WEEKDAY.sub("", date)).split())
    for pattern in (*_CERTAIN, *_BY_ORDER[order]):
        with suppress(ValueError):
            return datetime.strptime(words, pattern).date().isoformat()
    return None
