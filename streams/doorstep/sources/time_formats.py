"""Reads the times of a source that has a `time_format` or a `time_zone`."""

import re
from datetime import UTC, datetime, tzinfo
from fractions import Fraction
from zoneinfo import ZoneInfo

from doorstep.errors import DoorstepError
from doorstep.events import ReadTime
from doorstep.times import parse_time

# Debezium sends a DATE column in days, and the finest timestamps in nanoseconds. Each unit has
# its length in seconds, and the numbers that can't be an epoch in a standard unit instead.
UNITS = {"days": (Fraction(86_400), 0, 1e6), "nanoseconds": (Fraction(1, 10**9), 1e17, 1e20)}


def time_reader(time_format: str | None, time_zone: str | None) -> ReadTime:
    """Times in the standard forms stay readable, since a source's fields may differ in form."""
    if time_format is None and time_zone is None:
        return parse_time
    zone = _zone(time_zone)
    unit = UNITS.get(time_format or "")
    pattern = None if unit else time_format
    if pattern is not None:
        _check_pattern(pattern)

    def read(value: str | float) -> float:
        if unit and not isinstance(value, str) and unit[1] <= value < unit[2]:
            return parse_time(float(Fraction(value) * unit[0]))
        text = value.strip() if isinstance(value, str) else f"{value:.17g}"
        moment = _by_pattern(text, pattern) or _by_iso(text)
        return parse_time(moment.replace(tzinfo=moment.tzinfo or zone) if moment else value)

    return read


def _by_pattern(text: str, pattern: str | None) -> datetime | None:
    try:
        moment = datetime.strptime(text, pattern) if pattern else None
    except ValueError:
        return None
    # With no separators in the pattern, the epoch 1785143643 would pass for a day in 1785.
    return moment if moment and moment.year >= 1970 else None


def _by_iso(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if "-" in text else None
    except ValueError:
        return None


def _zone(name: str | None) -> tzinfo:
    try:
        return UTC if name is None else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise DoorstepError(f"time_zone {name!r} is not a zone such as Asia/Kolkata") from None


def _check_pattern(pattern: str) -> None:
    sample = datetime(2024, 11, 23, tzinfo=UTC)
    try:
        keeps_the_date = (
            datetime.strptime(sample.strftime(pattern), pattern).date() == sample.date()
        )
    except (ValueError, re.error):  # A repeated directive raises the second.
        keeps_the_date = False
    if not keeps_the_date:
        raise DoorstepError(
            f"time_format {pattern!r} is not days, nanoseconds, "
            "or a strptime pattern with a whole date, such as '%d %m %Y %H:%M:%S'"
        )
