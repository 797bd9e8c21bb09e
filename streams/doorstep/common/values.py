"""Bytes under 63-bit keys, in memory or in a file. A key with no value has `b""`."""

import sqlite3
import threading
from collections.abc import Iterable
from itertools import filterfalse
from operator import itemgetter

from doorstep.common.database import AMONG, as_json, insert

VALUES_SCHEMA = "CREATE TABLE IF NOT EXISTS held (key INTEGER PRIMARY KEY, value BLOB);"
MOST_CACHED = 200_000
# Writing so many takes a few milliseconds, for which orders wait.
WRITTEN_AT_ONCE = 1000


class Values(dict[int, bytes]):
    """One thread may change them while others read."""

    def __missing__(self, key: int) -> bytes:
        return b""

    def fetch(self, keys: Iterable[int]) -> None:
        """Says that these are about to be read."""

    def put(self, key: int, value: bytes) -> None:
        if value:
            self[key] = value
        else:
            self.pop(key, None)


class StoredValues(Values):
    """The dictionary is a cache of the file, which `write` brings up to date."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._changed: dict[int, bytes] = {}
        # Without it, a reader could put an old value back into a cache that was just emptied.
        self._lock = threading.Lock()

    def __missing__(self, key: int) -> bytes:
        self.fetch([key])
        return self[key]

    def fetch(self, keys: Iterable[int]) -> None:
        if absent := [*filterfalse(self.__contains__, keys)]:
            with self._lock:
                query = f"SELECT key, value FROM held WHERE key {AMONG}"
                found = dict(self._database.execute(query, (as_json(absent),)))
                for key in absent:
                    self.setdefault(key, found.get(key, b""))

    def put(self, key: int, value: bytes) -> None:
        self[key] = self._changed[key] = value

    def write_if_many(self) -> None:
        if len(self._changed) >= WRITTEN_AT_ONCE:
            self.write()

    def write(self) -> None:
        """Inside the caller's transaction."""
        with self._lock:
            changed, self._changed = sorted(self._changed.items(), key=itemgetter(0)), {}
            held = [pair for pair in changed if pair[1]]
            insert(self._database, "REPLACE INTO held VALUES {}", held)
            gone = [(key,) for key, value in changed if not value]
            self._database.executemany("DELETE FROM held WHERE key = ?", gone)
            if len(self) > MOST_CACHED:
                self.clear()
