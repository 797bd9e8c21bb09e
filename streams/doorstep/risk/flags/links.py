"""Which customers have ordered to which households, and when.

Each order is entered under two keys: its household's, and its customer's. An entry is 64 bits: the
second at which the order was placed, then half of the other party's digest. A key's value is a run
of entries. So nothing here is readable, and taking an order out leaves no trace of it.
"""

import threading
from array import array
from bisect import insort
from struct import Struct

import numpy as np

from doorstep.common.values import Values
from doorstep.risk.signals.state import DAY

ENTRY = Struct("<II")  # the other party and the second, so that as one number it sorts by time
ENTRY_BYTES = ENTRY.size
# A mailroom or a marketplace's account would otherwise grow a value without end.
MOST_ENTRIES = 512
_MOST_BYTES = MOST_ENTRIES * ENTRY_BYTES
# The top byte of a key. They are stored with the signals, whose tags are lower.
_HOUSEHOLD, _CUSTOMER = 0x10, 0x11
_HALF = 0xFFFFFFFF
_WEEK = 7 * DAY

# An order as its household sees it, or as its customer does: a key, and the entry under it.
Side = tuple[int, bytes]


def keys_of(household: str, customer: str) -> tuple[int, int]:
    return _HOUSEHOLD << 56 | int(household, 16) >> 8, _CUSTOMER << 56 | int(customer, 16) >> 8


def link_tag(key: int) -> int:
    """Stands for a key in the index of open orders."""
    return key & _HALF


def sides_of(household: str, customer: str, time: float) -> tuple[Side, ...]:
    """From the two digests. A guest can't be told from the next, and so links nothing."""
    if not (household and customer and 0 <= time <= _HALF):
        return ()
    (at, whose), second = keys_of(household, customer), int(time)
    return (at, ENTRY.pack(whose & _HALF, second)), (whose, ENTRY.pack(at & _HALF, second))


def is_household(key: int) -> bool:
    return key >> 56 == _HOUSEHOLD


def _without(value: bytes, unwanted: bytes) -> bytes:
    known = set(array("Q", unwanted))
    return array("Q", [entry for entry in array("Q", value) if entry not in known]).tobytes()


def _thinned(value: bytes) -> bytes:
    """One entry a week for each party, then the parties with the lowest digests.

    That is the same sample of them at every age, so a steady flow still looks steady.
    """
    entries, fields = np.frombuffer(value, "<u8"), np.frombuffer(value, "<u4").astype(np.uint64)
    _, firsts = np.unique(fields[::2] << 32 | fields[1::2] // _WEEK, return_index=True)
    return np.sort(entries[firsts[:MOST_ENTRIES]]).tobytes()


class _Uncounted:
    """Orders that were placed in this process, and may not have been counted yet."""

    def __init__(self) -> None:
        self.values: dict[int, bytes] = {}
        self.orders: dict[str, tuple[Side, ...]] = {}

    def drop(self, key: int, entries: bytes) -> None:
        if key in self.values:
            self.values[key] = _without(self.values[key], entries)


class Links:
    """What a pipeline knows: the orders that were counted, and its own until they have been.

    A ring can place all its orders sooner than one of them gets to the ledger and back.
    """

    def __init__(self) -> None:
        self.counted: Values | None = None  # Whoever follows a stream gives it some.
        self._newer, self._older = _Uncounted(), _Uncounted()
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return self.counted is not None or bool(self._newer.values or self._older.values)

    def get(self, key: int) -> bytes:
        own = self._older.values.get(key, b"") + self._newer.values.get(key, b"")
        return own if self.counted is None else self.counted[key] + own

    def count(self, side: Side, sign: int) -> tuple[bytes, bytes]:
        """Puts an order in or takes it out. Gives the key's value before and after."""
        assert self.counted is not None
        key, packed = side
        before = self.counted[key]
        entries, entry = array("Q", before), int.from_bytes(packed, "little")
        if sign > 0:
            insort(entries, entry)
        else:
            with self._lock:
                self._newer.drop(*side)
                self._older.drop(*side)
            if entry in entries:
                entries.remove(entry)
        after = entries.tobytes() if len(entries) <= MOST_ENTRIES else _thinned(entries.tobytes())
        self.counted.put(key, after)
        return before, after

    def place(self, order_id: str, sides: tuple[Side, ...]) -> None:
        """It replaces any earlier revision. With no sides, it only takes that out."""
        with self._lock:
            newer, older = self._newer, self._older
            if order_id in newer.orders or order_id in older.orders:
                for own in (newer, older):
                    for side in own.orders.pop(order_id, ()):
                        own.drop(*side)
            newer.orders[order_id] = sides
            for key, entry in sides:
                held = newer.values.get(key, b"")
                if len(held) < _MOST_BYTES:
                    newer.values[key] = held + entry

    def age(self) -> None:
        """Forgets its own orders from before the last call."""
        with self._lock:
            self._newer, self._older = _Uncounted(), self._newer

    def settle(self) -> None:
        """Forgets all its own orders, for a caller that has just counted them."""
        self._newer, self._older = _Uncounted(), _Uncounted()
