"""The recent orders of this worker's partitions: its copy of its share of the open-orders topic.

The file is too large to rewrite for each erasure. SQLite leaves stray copies of a row only where
it moves rows between pages, so the entries are in a table that is only appended to, and are
overwritten with zeros where they lie. The other table holds nothing but digests and times.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from doorstep.agents.enrich.entries import RecentOrder, StateChange, decode_entry
from doorstep.common.database import AMONG, as_json, empty_log, insert, open_database

# Rows are numbered in the order of their writing.
SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (
    row INTEGER PRIMARY KEY, number INTEGER, partition INTEGER, written REAL, time REAL,
    UNIQUE (number, partition)
);
CREATE TABLE IF NOT EXISTS entries (row INTEGER PRIMARY KEY, entry BLOB);
CREATE TRIGGER IF NOT EXISTS wipe AFTER DELETE ON orders BEGIN
    UPDATE entries SET entry = zeroblob(length(entry)) WHERE row = old.row;
END;
CREATE TABLE IF NOT EXISTS positions (partition INTEGER PRIMARY KEY, next INTEGER);
"""
_ENTRIES = "FROM orders JOIN entries USING (row) WHERE"
# Deleting the oldest entries moves the next ones, so this many wiped ones stay between.
WIPED_KEPT = 200
ROWS_AT_ONCE = 4000


class RecentOrders:
    """`newest` is the latest time at which any of them was placed. Ages are counted from it."""

    def __init__(self, path: Path) -> None:
        self._database = database = open_database(path, SCHEMA)
        (last,) = database.execute("SELECT max(row) FROM entries").fetchone()
        (newest,) = database.execute("SELECT max(time) FROM orders").fetchone()
        self._next_row: int = (last or 0) + 1
        self.newest: float = newest or 0
        # A crash may have come between an erasure and the emptying of the log.
        self._log_holds_erased = True

    def close(self) -> None:
        self._database.close()

    def positions(self) -> dict[int, int]:
        """For each partition that it holds, the offset up to which it has all that was written."""
        return dict(self._database.execute("SELECT partition, next FROM positions"))

    def put(self, changes: Sequence[StateChange], positions: Mapping[int, int]) -> None:
        orders, entries, gone = [], [], []
        last = {(each.number, each.partition): each for each in changes}
        for key, each in sorted(last.items(), key=lambda item: item[1].written):
            if each.entry is None:
                gone.append(key)
                continue
            orders.append((self._next_row, *key, each.written, each.time))
            entries.append((self._next_row, each.entry))
            self._next_row += 1
            self.newest = max(self.newest, each.time)
        with self._database as database:
            insert(database, "INSERT INTO entries VALUES {}", entries)
            insert(database, "REPLACE INTO orders VALUES {}", orders)
            if gone:
                database.executemany("DELETE FROM orders WHERE number = ? AND partition = ?", gone)
                self._log_holds_erased = True
            if positions:
                database.executemany("REPLACE INTO positions VALUES (?, ?)", positions.items())

    def release(self, partitions: Collection[int]) -> None:
        with self._database as database:
            for table in ("positions", "orders"):
                query = f"DELETE FROM {table} WHERE partition {AMONG}"
                database.execute(query, (as_json(partitions),))
        self._log_holds_erased = True

    def of(self, numbers: Collection[int]) -> dict[int, dict[int, RecentOrder]]:
        """By order and then by partition. An order that isn't keyed by its id can be in several."""
        found: defaultdict[int, dict[int, RecentOrder]] = defaultdict(dict)
        query = f"SELECT number, partition, entry {_ENTRIES} number {AMONG}"
        for number, partition, entry in self._database.execute(query, (as_json(numbers),)):
            found[number][partition] = decode_entry(entry, RecentOrder)
        return found

    def numbers_in(self, partition: int) -> Iterator[list[int]]:
        query = "SELECT number FROM orders WHERE row BETWEEN ? AND ? AND partition = ?"
        for first in self.rows()[::ROWS_AT_ONCE]:
            rows = self._database.execute(query, (first, first + ROWS_AT_ONCE - 1, partition))
            yield [number for (number,) in rows]

    def rows(self) -> range:
        (first,) = self._database.execute("SELECT min(row) FROM orders").fetchone()
        return range(first or self._next_row, self._next_row)

    def between(self, rows: range) -> dict[int, RecentOrder]:
        return self._entries("row >= ? AND row < ?", rows.start, rows.stop)

    def at(self, rows: Collection[int]) -> dict[int, RecentOrder]:
        """A row is gone once its order is edited, scored again or erased."""
        return self._entries(f"row {AMONG}", as_json(rows))

    def expire(self, written_before: float, dated_before: float) -> None:
        """Stops at the first row that is to stay, so that it never reads the whole table."""
        execute = self._database.execute
        query = "SELECT row FROM orders WHERE written >= ? AND time >= ? ORDER BY row LIMIT 1"
        (first,) = execute(query, (written_before, dated_before)).fetchone() or (self._next_row,)
        with self._database:
            execute("DELETE FROM orders WHERE row < ?", (first,))
            execute(
                "DELETE FROM entries WHERE row < "
                "(SELECT row FROM entries WHERE row < ? ORDER BY row DESC LIMIT 1 OFFSET ?)",
                (first, WIPED_KEPT),
            )

    def scrub(self) -> None:
        if self._log_holds_erased:
            self._log_holds_erased = not empty_log(self._database)

    def _entries(self, condition: str, *parameters: object) -> dict[int, RecentOrder]:
        rows = self._database.execute(f"SELECT row, entry {_ENTRIES} {condition}", parameters)
        return {row: decode_entry(entry, RecentOrder) for row, entry in rows}
