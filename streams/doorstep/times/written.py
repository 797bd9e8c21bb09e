"""Dates as people and spreadsheets write them, such as `Mon, 2 Mar 2026 9:05 PM` or `13/02/26`."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

# Patterns for a date whose separators have become spaces.
_CERTAIN = (
    "%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%b %d %y", "%Y %b %d",
)  # fmt: skip
_BY_ORDER = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_ZONES = {
    "Z": "+00", "UTC": "+00", "GMT": "+00", "CET": "+01", "CEST": "+02", "BST": "+01",
    "EST": "-05", "EDT": "-04", "CST": "-06", "CDT": "-05", "MST": "-07", "MDT": "-06",
    "PST": "-08", "PDT": "-07", "AEST": "+10", "AEDT": "+11", "IST": "+05:30",
}  # fmt: skip
_LONGEST = 80
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.IGNORECASE)
_SEPARATOR = re.compile(r"(?<=[0-9])(?:st|nd|rd|th)\b|(?<=[Ss]ep)t\b|[-/.,]")
_WITH_CLOCK = re.compile(
    r"(?P<date>.+?)(?:[T ,]+(?:at )?(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2}(?:[.,][0-9]+)?))?\s?(?:(?P<half>[ap])\.?m\.?)?"
    rf" ?(?P<zone>{'|'.join(_ZONES)})?(?P<offset>[+-][0-9:]{{2,5}})?)?",
    re.IGNORECASE,
)


def as_rfc_3339(text: str, orders: Sequence[str]) -> dict[str, str]:
    """The text's reading under each of the orders of day, month and year that it allows."""
    match = _WITH_CLOCK.fullmatch(text) if len(text) < _LONGEST else None
    if match is None:
        return {}
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    second = (match["second"] or "00").replace(",", ".")
    offset = match["offset"] or _ZONES.get((match["zone"] or "").upper(), "")
    clock = f"T{hour:02}:{match['minute'] or '00'}:{second}{offset}"
    return {order: day + clock for order in orders or [""] if (day := _day(match["date"], order))}


def possible_orders(texts: Iterable[str]) -> tuple[str, ...]:
    """The orders of day, month and year that none of the dates rules out."""
    matches = (_WITH_CLOCK.fullmatch(t) for t in texts if len(t) < _LONGEST and not t.isdigit())
    possible = set(_BY_ORDER)
    for date in {match["date"] for match in matches if match}:
        possible &= {order for order in _BY_ORDER if _day(date, order)} or possible
    # Dates that mix orders settle nothing, so the doubtful ones among them are refused.
    return tuple(order for order in _BY_ORDER if order in possible or not possible)


@lru_cache(maxsize=8192)
def _day(date: str, order: str) -> str | None:
    words = " ".join(_SEPARATOR.sub(" ", _WEEKDAY.sub("", date)).split())
    for pattern in (*_CERTAIN, *_BY_ORDER.get(order, ())):
        with suppress(ValueError):
            return datetime.strptime(words, pattern).date().isoformat()
    return None
