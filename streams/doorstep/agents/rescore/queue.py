"""Finds the open orders that a change can reach, and hands them out, the nearest first."""

from collections.abc import Collection

import numpy as np

from doorstep.common.arrays import Array, Ints
from doorstep.risk.signals.keys import CUSTOMER, named_key

# Priorities. A shared map cell adds 1, and an order's own door, customer or override outranks all
# of its cells together.
SWEPT, URGENT = 1, 16
# The overrides' tags, and the keys of doors and customers, lie below those of the cells.
_LAST_OWN_KEY = named_key(CUSTOMER, "f" * 16)
# Keys are hashed to this many bits. A collision only has an order scored again for nothing.
_BITS = 32
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


class RescoreQueue:
    """Holds a row of keys for each order. Scanning them all is cheaper than indexing each key."""

    def __init__(self) -> None:
        self._size = 0
        self._rows = np.empty(0, np.int64)
        self._keys = np.empty((0, 0), np.uint32)
        self._is_raised = np.empty(0, bool)
        # 0 for an order that is not queued.
        self._priority = np.empty(0, np.uint8)
        self._queue: Ints | None = None
        # The scan that is under way. A table by a hash's last 16 bits fits the processor's cache,
        # and rules out nearly all keys.
        self._touched: Array = np.empty(0, np.uint32)
        self._own = self._touched
        self._may_be_touched = np.zeros(2**16, bool)
        self._unscanned = 0

    def __len__(self) -> int:
        return len(self._queued())

    def add(
        self, rows: Ints, keys: Ints, is_raised: Array, priority: Array, first_row: int
    ) -> None:
        """Rows ascend. Those before `first_row` have expired, and are dropped to make room."""
        if self._size + len(rows) > len(self._rows):
            self._make_room(len(rows), keys.shape[1], first_row)
        span = slice(self._size, self._size + len(rows))
        self._rows[span], self._keys[span] = rows, _hashed(keys)
        self._is_raised[span], self._priority[span] = is_raised, priority
        self._size = span.stop
        if priority.any():
            self._queue = None

    @property
    def is_scanning(self) -> bool:
        return self._unscanned > 0

    def touch(self, keys: Collection[int]) -> None:
        """Starts a scan for the orders that have these keys. The last scan must be over."""
        assert not self.is_scanning
        changed = np.fromiter(keys, np.int64, len(keys))
        changed = changed[changed != 0]
        self._touched, self._own = _hashed(changed), _hashed(changed[changed <= _LAST_OWN_KEY])
        self._may_be_touched[:] = False
        self._may_be_touched[self._touched.astype(np.uint16)] = True
        self._unscanned = self._size

    def scan(self, count: int) -> None:
        """Goes on through so many orders, the newest first. Those that share most keys lead."""
        if not self.is_scanning:
            return
        span = slice(max(0, self._unscanned - count), self._unscanned)
        keys, width = self._keys[span].ravel(), self._keys.shape[1]
        at = np.flatnonzero(self._may_be_touched.take(keys.astype(np.uint16)))
        weights = np.where(np.isin(keys[at], self._own), URGENT, np.isin(keys[at], self._touched))
        shared = np.bincount(at // width, weights, span.stop - span.start)
        self._raise_to(span, np.where(shared, np.minimum(shared + SWEPT, 255), 0))
        self._unscanned = span.start

    def sweep_raised(self) -> None:
        self._raise_to(slice(self._size), self._is_raised[: self._size] * SWEPT)

    def take(self, count: int, *, swept_too: bool) -> list[int]:
        head = self._queued()[:count]
        if not swept_too:
            head = head[self._priority[head] > SWEPT]
        self._queue = self._queued()[len(head) :]
        self._priority[head] = 0
        rows: list[int] = self._rows[head].tolist()
        return rows

    def retire(self, rows: list[int]) -> None:
        """For orders that are no longer open."""
        at = np.searchsorted(self._rows[: self._size], rows).clip(max=self._size - 1)
        at = at[self._rows[at] == rows]
        self._keys[at], self._is_raised[at] = 0, False

    def _raise_to(self, span: slice, priority: Array) -> None:
        if priority.any():
            held = self._priority[span]
            np.maximum(held, priority.astype(np.uint8), out=held)
            self._queue = None

    def _queued(self) -> Ints:
        if self._queue is None:
            queued = np.flatnonzero(self._priority[: self._size] > 0)
            self._queue = queued[np.argsort(255 - self._priority[queued], kind="stable")]
        return self._queue

    def _make_room(self, more: int, width: int, first_row: int) -> None:
        kept = slice(np.searchsorted(self._rows[: self._size], first_row), self._size)
        self._size = int(kept.stop - kept.start)
        self._unscanned = max(0, self._unscanned - int(kept.start))
        capacity = 3 * (self._size + more) // 2

        def moved(column: Array, *shape: int) -> Array:
            wider = np.zeros((capacity, *shape), column.dtype)
            wider[: self._size] = column[kept].reshape(-1, *shape)
            return wider

        self._rows, self._keys = moved(self._rows), moved(self._keys, width)
        self._is_raised, self._priority = moved(self._is_raised), moved(self._priority)
        self._queue = None


def _hashed(keys: Ints) -> Array:
    """A key of 0 stays 0."""
    return (keys.astype(np.uint64) * _SPREAD >> np.uint64(64 - _BITS)).astype(np.uint32)
