"""The one time parser, for events, files and flags, and the one way that times are written."""

from doorstep.times.parser import (
    AmbiguousTimeError,
    BadTimeError,
    TimeParser,
    format_time,
    parse_time,
)
from doorstep.times.settings import column_reader, time_reader

__all__ = [
    "AmbiguousTimeError",
    "BadTimeError",
    "TimeParser",
    "column_reader",
    "format_time",
    "parse_time",
    "time_reader",
]
