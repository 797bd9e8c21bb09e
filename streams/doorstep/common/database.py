"""SQLite files that hold copies of what is on Kafka."""

import sqlite3
import time
from collections.abc import Collection, Sequence
from itertools import chain
from pathlib import Path

import orjson

# `secure_delete` overwrites what is deleted. A crash may lose the last commits, but never half one.
_SETTINGS = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
PRAGMA recursive_triggers = ON;
PRAGMA cache_size = -16384;
PRAGMA journal_size_limit = {32 * 2**20};
PRAGMA wal_autocheckpoint = 8000;
"""
# SQLite takes this only before anything has been written to a new file.
_SHRINKING = "PRAGMA auto_vacuum = FULL;"
# Follows a column's name in a query, and takes one parameter from `as_json`.
AMONG = "IN (SELECT value FROM json_each(?))"
_ROWS_A_STATEMENT = 128  # Before 3.32, SQLite takes only 999 parameters.


def open_database(path: Path | None, schema: str, *, shrinks: bool = False) -> sqlite3.Connection:
    """A damaged file is started afresh. With no path, the file goes when it is closed.

    A file that `shrinks` gives back its free space at each commit, which makes commits dearer.
    """
    database = sqlite3.connect(path or "", check_same_thread=False)
    try:
        database.executescript((_SHRINKING if shrinks else "") + _SETTINGS + schema)
    except sqlite3.DatabaseError as error:
        database.close()
        if path is None or isinstance(error, sqlite3.OperationalError):
            raise
        discard(path)
        return open_database(path, schema, shrinks=shrinks)
    return database


def as_json(values: Collection[str] | Collection[int]) -> str:
    return orjson.dumps(list(values)).decode()


def insert(database: sqlite3.Connection, statement: str, rows: Sequence[Sequence[object]]) -> None:
    """`statement` has `{}` for its values. `executemany` would pass the GIL around at each row."""
    start = 0
    while start < len(rows):
        # A power of two, so that there are few statements for SQLite to prepare.
        count = min(1 << (len(rows) - start).bit_length() - 1, _ROWS_A_STATEMENT)
        values = ",".join([f"({','.join('?' * len(rows[0]))})"] * count)
        parameters = [*chain.from_iterable(rows[start : start + count])]
        database.execute(statement.format(values), parameters)
        start += count


def empty_log(database: sqlite3.Connection) -> bool:
    """The write-ahead log holds deleted rows as they were. Says whether it could be emptied."""
    (is_busy, *_) = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not is_busy


class Scrubber:
    """Rewrites a file, since even `secure_delete` leaves copies of rows where pages have split."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._due = database, 0.0

    def rewrite_if_due(self) -> bool:
        """It takes a fiftieth of the time at most."""
        if (started := time.monotonic()) < self._due:
            return False
        self._database.execute("VACUUM")
        empty_log(self._database)
        self._due = started + 50 * (time.monotonic() - started)
        return True


def discard(path: Path) -> None:
    """Removes a file that is not open, with its journals."""
    for suffix in ("", "-wal", "-shm", "-journal"):
        path.with_name(path.name + suffix).unlink(missing_ok=True)
