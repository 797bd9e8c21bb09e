"""Times as events carry them, and as seconds since the epoch."""

import re
from datetime import UTC, datetime, timedelta

from doorstep.errors import DoorstepError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# 10^11 seconds is the year 5138, and 10^11 milliseconds is 1973, so size tells the units apart.
_LATEST = 1e11
_UNITS_PER_SECOND = (1, 1e3, 1e6)
_NUMBER = re.compile(r"[0-9]{1,20}(\.[0-9]{1,20})?")
# Shopify writes "2026-07-27 09:14:03 -0400", and BigQuery ends with " UTC".
_RFC_3339 = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::(\d\d(?:\.\d{1,12})?))?"
    r" ?(?:Z|UTC|([+-][\d:]{2,5}))?)?",
    re.ASCII | re.IGNORECASE,
)


class BadTimeError(DoorstepError, ValueError):
    """A value that is not a time."""

    def __init__(self, value: object) -> None:
        super().__init__(
            f"{value!r:.60} is not a time: use RFC 3339, such as 2026-07-27T09:14:03Z, "
            "or an epoch in seconds, milliseconds or microseconds"
        )


def parse_time(value: object) -> float:
    """Seconds since the epoch, from RFC 3339 (UTC without an offset) or from an epoch number."""
    seconds = None
    if isinstance(value, str):
        text = value.strip()
        seconds = _from_epoch(float(text)) if _NUMBER.fullmatch(text) else _from_rfc_3339(text)
    elif isinstance(value, datetime):
        seconds = (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        seconds = _from_epoch(value)
    if seconds is None or not 0 <= seconds < _LATEST:
        raise BadTimeError(value)
    return seconds


def format_time(seconds: float) -> str:
    """RFC 3339 in UTC, with as many decimals as the time needs: none, three or six."""
    moment = (_EPOCH + timedelta(seconds=seconds)).replace(tzinfo=None)
    if moment.microsecond and not moment.microsecond % 1000:
        return moment.isoformat(timespec="milliseconds") + "Z"
    return moment.isoformat() + "Z"


def _from_epoch(number: float) -> float | None:
    for units in _UNITS_PER_SECOND:
        if 0 <= number < _LATEST * units:
            return number / units
    return None


def _from_rfc_3339(text: str) -> float | None:
    match = _RFC_3339.fullmatch(text)
    if match is None:
        return None
    day, minute, second, offset = match.groups()
    try:
        start = datetime.fromisoformat(f"{day}T{minute or '00:00'}{offset or 'Z'}")
    except ValueError:
        return None
    # Seconds are added by hand, because RFC 3339 allows a 60th and `datetime` does not.
    seconds = float(second or 0)
    return start.timestamp() + seconds if seconds < 61 else None
