"""The lookups' copy of the open-orders topic.

Every worker holds every recent order, so it can take over any partition at once.
"""

import sqlite3
from collections.abc import Collection

import orjson

from doorstep.agents.enrich.entries import (
    Delivered,
    RecentOrder,
    decode_entry,
    delivered_key,
)

# A row's number only ever grows, so rows are in the order of their writing. A delivery's mark is
# a row with no version, and an order that can't be scored again is one with no source.
SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (
    row INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, written REAL, time REAL,
    version INTEGER, source TEXT, door TEXT, entry BLOB
);
CREATE INDEX IF NOT EXISTS orders_by_door ON orders (door) WHERE door IS NOT NULL;
"""
AMONG = "IN (SELECT value FROM json_each(?))"
_PUT = """
REPLACE INTO orders (key, written, time, version, source, door, entry) VALUES (?, ?, ?, ?, ?, ?, ?)
"""


class RecentOrders:
    """`newest` is the latest time at which any of them was placed. Ages are counted from it."""

    def __init__(self, database: sqlite3.Connection, newest: float) -> None:
        self._database = database
        self.newest = newest

    def put(self, key: str, value: bytes, written: float) -> None:
        entry: RecentOrder | Delivered = decode_entry(value, RecentOrder | Delivered)
        rest: tuple[object, ...] = (None, None, None, None)
        if isinstance(entry, RecentOrder):
            self.newest = max(self.newest, entry.time)
            kept = entry.open
            rest = (kept.source, kept.door or None, value) if kept else (None, None, None)
            rest = (entry.version, *rest)
        self._database.execute(_PUT, (key, written, entry.time, *rest))

    def versions(self, order_ids: Collection[str]) -> dict[str, int]:
        query = f"SELECT key, version FROM orders WHERE key {AMONG} AND version IS NOT NULL"
        return dict(self._database.execute(query, (as_json(order_ids),)))

    def address_at(self, door: str) -> str | None:
        """The newest order's address at a door, if there is a recent one."""
        query = "SELECT entry FROM orders WHERE door = ? ORDER BY row DESC LIMIT 1"
        row = self._database.execute(query, (door,)).fetchone()
        kept = decode_entry(row[0], RecentOrder).open if row else None
        return kept.last.standardized if kept else None

    def rows(self) -> range:
        query = "SELECT (SELECT min(row) FROM orders), (SELECT max(row) FROM orders)"
        first, last = self._database.execute(query).fetchone()
        return range(first, last + 1) if first else range(0)

    def between(self, rows: range, sources: Collection[str]) -> dict[int, RecentOrder]:
        """The orders in these rows that were open when they were written."""
        query = f"SELECT row, entry FROM orders WHERE row >= ? AND row < ? AND source {AMONG}"
        return self._decoded(query, rows.start, rows.stop, as_json(sources))

    def at(self, rows: Collection[int]) -> dict[int, RecentOrder]:
        """A row is gone once its order is edited, scored again or erased."""
        return self._decoded(f"SELECT row, entry FROM orders WHERE row {AMONG}", as_json(rows))

    def delivered(self, order_ids: Collection[str]) -> set[str]:
        by_key = {delivered_key(order_id): order_id for order_id in order_ids}
        rows = self._database.execute(
            f"SELECT key FROM orders WHERE key {AMONG}", (as_json(by_key),)
        )
        return {by_key[key] for (key,) in rows}

    def expire(self, written_before: float, dated_before: float) -> None:
        """Stops at the first row that is to stay, so that it never reads the whole table."""
        self._database.execute(
            "DELETE FROM orders WHERE row < coalesce("
            "(SELECT row FROM orders WHERE written >= ? AND time >= ? ORDER BY row LIMIT 1), ?)",
            (written_before, dated_before, self.rows().stop),
        )

    def _decoded(self, query: str, *parameters: object) -> dict[int, RecentOrder]:
        rows = self._database.execute(query, parameters)
        return {row: decode_entry(entry, RecentOrder) for row, entry in rows}


def as_json(values: Collection[str] | Collection[int]) -> str:
    return orjson.dumps(list(values)).decode()
