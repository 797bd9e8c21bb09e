"""What a process has learned from the counts topic, kept in a file with its offsets."""

import math
from collections.abc import Iterable
from pathlib import Path

import msgspec

from doorstep.common.database import empty_log, open_database
from doorstep.common.values import VALUES_SCHEMA, StoredValues
from doorstep.enrich.learning import Learner
from doorstep.enrich.pipeline import Pipeline
from doorstep.orders.book import SIGNALS
from doorstep.orders.pages import PAGES_SCHEMA, PROGRESS_KEY, Pages, decode_progress, differences
from doorstep.risk.signals.keys import LAST_KEY

_SCHEMA = f"""{VALUES_SCHEMA} {PAGES_SCHEMA}
CREATE TABLE IF NOT EXISTS header (id INTEGER PRIMARY KEY, header BLOB);
"""


class _Header(msgspec.Struct):
    since: float = math.nan  # which equals no other
    checksum: int = 0
    keys: int = 0
    positions: dict[int, int] = {}
    counted: dict[int, int] = {}


class Learned:
    """`positions` has the next offset to read in each partition. It is the caller's to move.

    `counted` has the offset in each ledger partition up to which the facts have been learned.
    """

    def __init__(self, pipeline: Pipeline, path: Path | None) -> None:
        self._database = open_database(path, _SCHEMA, shrinks=True)
        self._pipeline, self._path = pipeline, path
        self._values, self._pages = StoredValues(self._database), Pages(self._database)
        self.learner = Learner(pipeline, self._values)
        stored = self._database.execute("SELECT header FROM header").fetchone()
        header = msgspec.msgpack.decode(stored[0], type=_Header) if stored else _Header()
        self.positions, self.counted = header.positions, header.counted
        signals = pipeline.signals
        if header.since == signals.since:
            signals.live.checksum, signals.live.keys = header.checksum, header.keys
        else:
            self._recount()

    def receive(self, records: Iterable[tuple[int, bytes | None, bytes | None]]) -> None:
        """Takes records of the counts topic: each one's partition, key and value."""
        changes = []
        for partition, key, page in records:
            if key == PROGRESS_KEY and page:
                self.counted[partition] = decode_progress(page).offset
            changes += self._pages.receive(SIGNALS, partition, key, page)
        if changes:
            self.learner.learn(changes)
            self._values.write_if_many()

    def save(self) -> None:
        signals = self._pipeline.signals
        header = _Header(
            signals.since, signals.live.checksum, signals.live.keys, self.positions, self.counted
        )
        with self._database:
            self._values.write()
            encoded = msgspec.msgpack.encode(header)
            self._database.execute("REPLACE INTO header VALUES (0, ?)", (encoded,))
        # A temporary file has no log, and SQLite would refuse while a server's threads read it.
        if self._path:
            empty_log(self._database)

    def close(self) -> None:
        """What came after the last `save` is dropped."""
        self._database.close()

    def _recount(self) -> None:
        """For another bundle, whose history ends at another time."""
        self._database.execute("DELETE FROM held WHERE key <= ?", (LAST_KEY,))
        for _, page in self._pages:
            self.learner.count_signals(differences(None, page))
            self._values.write_if_many()
        self.save()
