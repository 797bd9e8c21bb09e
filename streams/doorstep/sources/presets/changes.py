"""What a preset makes of a payload."""

from enum import Enum, auto
from typing import Any, NamedTuple

Row = dict[str, Any]


class Kind(Enum):
    WRITE = auto()
    SNAPSHOT = auto()  # a row that was written at some unknown time before
    DELETE = auto()
    NONE = auto()


class Change(NamedTuple):
    kind: Kind
    row: Row
    # When it happened, where the producer knows better than the record's timestamp.
    time: float | None = None
    # Columns that the producer left out because they did not change.
    unavailable: frozenset[str] = frozenset()
