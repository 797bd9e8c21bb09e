"""What a worker looks up while enriching: addresses by id, revisions, and recent orders.

It is a copy of what Kafka holds, written only by reading that back, together with the offsets.
"""

import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from aiokafka import TopicPartition

from doorstep.agents.checkpoint.folder import orders_beside
from doorstep.agents.enrich.entries import (
    REVISION,
    KnownAddress,
    Revision,
    Version,
    WaitingOrder,
    decode_entry,
)
from doorstep.agents.enrich.recent_orders import AMONG, RecentOrders, as_json
from doorstep.kafka.plan import ORDER_STATE_DAYS
from doorstep.kafka.reader import Offsets, source_of

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS addresses (id TEXT PRIMARY KEY, entry BLOB) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS revisions (id TEXT PRIMARY KEY, updated_at REAL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS revisions_by_time ON revisions (updated_at);
CREATE TABLE IF NOT EXISTS waiting (
    key TEXT PRIMARY KEY, source TEXT, order_id TEXT, address_id TEXT, due REAL, entry BLOB
);
CREATE INDEX IF NOT EXISTS waiting_by_order ON waiting (order_id);
CREATE INDEX IF NOT EXISTS waiting_by_address ON waiting (address_id);
CREATE INDEX IF NOT EXISTS waiting_by_due ON waiting (due);
CREATE TABLE IF NOT EXISTS positions (
    topic TEXT, partition INTEGER, next INTEGER, PRIMARY KEY (topic, partition)
);
CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, value REAL);
"""
# Whatever their age. In a backfill, one partition can be read months ahead of another.
REVISIONS_KEPT = 10_000


class Lookups:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._database = sqlite3.connect(path, check_same_thread=False)
        try:
            self._database.executescript(SCHEMA)
            self.orders = RecentOrders(orders_beside(path))
        except sqlite3.DatabaseError:
            self._database.close()
            raise

    def close(self) -> None:
        self.orders.close()
        self._database.close()

    def address(self, address_id: str) -> KnownAddress | None:
        query = "SELECT entry FROM addresses WHERE id = ?"
        row = self._database.execute(query, (address_id,)).fetchone()
        return decode_entry(row[0], KnownAddress) if row else None

    def revisions(self, order_ids: Collection[str]) -> dict[str, float]:
        query = f"SELECT id, updated_at FROM revisions WHERE id {AMONG}"
        return dict(self._database.execute(query, (as_json(order_ids),)))

    def waiting(self, order_ids: Collection[str]) -> list[WaitingOrder]:
        query = f"SELECT entry FROM waiting WHERE order_id {AMONG}"
        rows = self._database.execute(query, (as_json(order_ids),))
        return [decode_entry(entry, WaitingOrder) for (entry,) in rows]

    def due(self, sources: Collection[str], now: float, limit: int) -> list[WaitingOrder]:
        """Waiting orders whose address has come or whose time is up, in their first order."""
        query = f"SELECT entry FROM waiting WHERE due <= ? AND source {AMONG} LIMIT ?"
        rows = self._database.execute(query, (now, as_json(sources), limit))
        orders = [decode_entry(entry, WaitingOrder) for (entry,) in rows]
        return sorted(orders, key=lambda order: order.offset)

    def count_waiting(self, sources: Collection[str]) -> int:
        """On its own connection: a scrape can come during a scrub, and would make that fail."""
        query = f"SELECT count(*) FROM waiting WHERE source {AMONG}"
        with closing(sqlite3.connect(self._path)) as database:
            return int(database.execute(query, (as_json(sources),)).fetchone()[0])

    def positions(self) -> Offsets:
        rows = self._database.execute("SELECT topic, partition, next FROM positions")
        own = {TopicPartition(topic, partition): offset for topic, partition, offset in rows}
        return own | self.orders.positions()

    @property
    def current_at(self) -> float:
        """When this copy was last known to have read everything."""
        return self._mark("current_at")

    @property
    def holds_erased_bytes(self) -> bool:
        return bool(self._mark("erased"))

    @contextmanager
    def changing(self, positions: Offsets) -> Iterator[None]:
        """The changes made inside are kept together with the offsets that they lead to, or not."""
        with self._database, self.orders.changing():
            yield
            self._database.executemany(
                "REPLACE INTO positions VALUES (?, ?, ?)",
                [(*partition, offset) for partition, offset in positions.items()],
            )

    def add_version(self, address_id: str, version: Version) -> None:
        known = self.address(address_id) or KnownAddress([])
        self.put_address(address_id, known.with_version(version).encode())

    def put_address(self, address_id: str, entry: bytes | None) -> None:
        if entry is None:
            self._erase("DELETE FROM addresses WHERE id = ?", address_id)
            return
        self._database.execute("REPLACE INTO addresses VALUES (?, ?)", (address_id, entry))
        self._database.execute("UPDATE waiting SET due = 0 WHERE address_id = ?", (address_id,))

    def put_order_state(self, key: str, entry: bytes | None) -> None:
        if key.startswith(REVISION):
            self._put_revision(key.removeprefix(REVISION), entry)
        elif entry is None:
            self._erase("DELETE FROM waiting WHERE key = ?", key)
        else:
            order = decode_entry(entry, WaitingOrder)
            due = 0 if self.address(order.address_id) else order.deadline
            row = (key, source_of(order), order.order_id, order.address_id, due, entry)
            self._database.execute("REPLACE INTO waiting VALUES (?, ?, ?, ?, ?, ?)", row)

    def tidy(self, open_for: float) -> None:
        """Notes that the copy is current, and drops the orders and revisions that are too old."""
        now = time.time()
        self.orders.expire(now - open_for, self.orders.newest - ORDER_STATE_DAYS * 86_400)
        self.orders.scrub()
        with self._database:
            self._set_mark("current_at", now)
            self._database.execute(
                "DELETE FROM revisions WHERE updated_at < "
                "min((SELECT max(updated_at) FROM revisions WHERE updated_at <= ?) - ?, "
                "(SELECT updated_at FROM revisions ORDER BY updated_at DESC LIMIT 1 OFFSET ?))",
                (now, ORDER_STATE_DAYS * 86_400, REVISIONS_KEPT - 1),
            )

    def scrub(self) -> None:
        """Rewrites the file: even `secure_delete` leaves copies of rows where pages split."""
        self._database.execute("VACUUM")
        self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with self._database:
            self._set_mark("erased", 0)

    def _put_revision(self, order_id: str, entry: bytes | None) -> None:
        if entry is None:
            self._erase("DELETE FROM revisions WHERE id = ?", order_id)
        else:
            row = (order_id, decode_entry(entry, Revision).updated_at)
            self._database.execute("REPLACE INTO revisions VALUES (?, ?)", row)

    def _erase(self, statement: str, key: str) -> None:
        if self._database.execute(statement, (key,)).rowcount:
            self._set_mark("erased", 1)

    def _mark(self, name: str) -> float:
        row = self._database.execute("SELECT value FROM marks WHERE name = ?", (name,)).fetchone()
        return row[0] if row else 0.0

    def _set_mark(self, name: str, value: float) -> None:
        self._database.execute("REPLACE INTO marks VALUES (?, ?)", (name, value))
