"""Reads the times of a source that has a `time_format` or a `time_zone`."""

from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from doorstep.errors import DoorstepError
from doorstep.events import ReadTime
from doorstep.times import parse_time

# Debezium sends a DATE column in days, and the finest timestamps in nanoseconds.
SECONDS_PER_UNIT = {"days": 86_400.0, "nanoseconds": 1e-9}


def time_reader(time_format: str | None, time_zone: str | None) -> ReadTime:
    """Times in the standard forms stay readable, since a source's fields may differ in form."""
    if time_format is None and time_zone is None:
        return parse_time
    zone = _zone(time_zone)
    unit = SECONDS_PER_UNIT.get(time_format or "")
    if time_format is not None and unit is None:
        _check_pattern(time_format)

    def read(value: str | float) -> float:
        if not isinstance(value, str):
            return parse_time(value * unit if unit else value)
        moment = _written_time(value.strip(), None if unit else time_format)
        if moment is None:
            return parse_time(value)
        return parse_time(moment.replace(tzinfo=moment.tzinfo or zone))

    return read


def _written_time(text: str, pattern: str | None) -> datetime | None:
    try:
        if pattern:
            return datetime.strptime(text, pattern)
    except ValueError:
        pass
    try:
        return None if text.isdigit() else datetime.fromisoformat(text)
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
    except Exception:  # A repeated directive raises re.error, and an unknown one ValueError.
        keeps_the_date = False
    if not keeps_the_date:
        raise DoorstepError(
            f"time_format {pattern!r} is not days, nanoseconds, "
            "or a strptime pattern with a whole date, such as '%d %m %Y %H:%M:%S'"
        )
