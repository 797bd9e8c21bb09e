"""Counts of orders, deliveries and claims, by key and day.

Nothing here is decayed or estimated. The counts are whole numbers, so the same events give the
same bytes in any order, and taking an event out leaves no trace of it.

A key's value is a sorted run of little-endian 64-bit entries, one for each count that isn't zero:
16 bits of day since the epoch, 16 bits of column, and 32 bits of count.
"""

import zlib
from datetime import date, timedelta
from pathlib import Path
from struct import Struct

import numpy as np
from safetensors.numpy import load_file, save_file

from doorstep.common.arrays import Array, Int64s, Ints, Uint32s, cells
from doorstep.common.sorted_keys import SortedKeys
from doorstep.common.values import Values
from doorstep.risk.signals.keys import LAST_KEY, SHOP

DAY = 86_400
LAST_DAY = LAST_COLUMN = 0xFFFF
ORDERS, DELIVERIES = 0, 1
DAY_BIT = 16
_pack_entry = Struct("<II").pack
_pack_key = Struct(">Q").pack
_ENTRY_BYTES = 8


def claims_column(label: str) -> int:
    """A hash, so that a value can be read without a list of the labels that its writer knew."""
    return DELIVERIES + 1 + zlib.crc32(label.encode(errors="replace")) % (LAST_COLUMN - DELIVERIES)


def slot_of(day: int, column: int) -> int:
    """The half of an entry that says what its count is of."""
    return day << DAY_BIT | column


def counts_and_slots(value: bytes) -> Uint32s:
    """Each entry's count, and then its slot."""
    return memoryview(value).cast("I")


class SignalState:
    """The counts that a stream has added. One thread may change them while others read."""

    def __init__(self, values: Values | None = None) -> None:
        self.values = Values() if values is None else values
        self.checksum = 0  # the sum of each key's, so it doesn't depend on the order of changes
        self.keys = 0

    @property
    def day(self) -> int | None:
        """The newest day with a delivery or a claim."""
        return _newest_day(self.get(SHOP))

    @property
    def name(self) -> str:
        return state_name(self.day, self.checksum)

    def get(self, key: int) -> bytes:
        return self.values[key]

    def _replace(self, key: int, before: bytes, value: bytes) -> None:
        of_key = zlib.crc32(_pack_key(key))
        if before:
            self.checksum -= zlib.crc32(before, of_key)
            self.keys -= 1
        if value:
            self.checksum += zlib.crc32(value, of_key)
            self.keys += 1
        self.values.put(key, value)

    def add(self, changes: dict[int, dict[int, int]]) -> None:
        """Takes, for each key, how much to add in each of its slots. A count stops at zero."""
        self.values.fetch(changes)
        for key, slots in changes.items():
            value = before = self.values[key]
            for slot, change in slots.items():
                value = _with_change(value, counts_and_slots(value), slot, change)
            self._replace(key, before, value)

    def drop_before(self, day: int) -> None:
        """For counts that are in memory, and that nothing retracts."""
        for key, value in list(self.values.items()):
            if old := _entries_before(counts_and_slots(value), slot_of(day, 0)):
                self._replace(key, value, value[old * _ENTRY_BYTES :])

    def snapshot(self) -> "SignalSnapshot":
        keys = sorted(key for key in self.values if key <= LAST_KEY)
        values = [*map(self.get, keys)]
        return SignalSnapshot(
            np.array(keys, np.int64),
            np.cumsum([0, *map(len, values)], dtype=np.int64) // _ENTRY_BYTES,
            np.frombuffer(b"".join(values), "<u8"),
        )


class SignalSnapshot:
    """The same counts as three arrays, which is how a bundle holds them."""

    def __init__(self, keys: Ints, starts: Ints, packed: Array) -> None:
        self._arrays = {"keys": keys, "starts": starts, "packed": packed}
        self._keys: SortedKeys = SortedKeys(keys)
        self._starts: Int64s = cells(starts)
        self._packed = packed.data
        self.checksum = zlib.crc32(packed, zlib.crc32(keys))  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path) -> "SignalSnapshot":
        return cls(**load_file(path)) if path.exists() else SignalState().snapshot()

    def save(self, path: Path) -> None:
        save_file(self._arrays, path)

    def get(self, key: int) -> bytes:
        row: int = self._keys.row_of(key)
        if row < 0:
            return b""
        return self._packed[self._starts[row] : self._starts[row + 1]].tobytes()


def state_name(day: int | None, checksum: int) -> str:
    when = "empty" if day is None else date(1970, 1, 1) + timedelta(day)
    return f"{when}.{checksum & 0xFFFFFFFF:08x}"


def _newest_day(value: bytes) -> int | None:
    return int.from_bytes(value[-2:], "little") if value else None


def _entries_before(entries: Uint32s, slot: int) -> int:
    """From the end, since most changes are to the last few days."""
    count: int = len(entries) // 2
    while count and entries[2 * count - 1] >= slot:
        count -= 1
    return count


def _with_change(value: bytes, entries: Uint32s, slot: int, change: int) -> bytes:
    at: int = _entries_before(entries, slot)
    start: int = at * _ENTRY_BYTES
    end: int = start
    if 2 * at < len(entries) and entries[2 * at + 1] == slot:
        change += entries[2 * at]
        end += _ENTRY_BYTES
    return value[:start] + (_pack_entry(change, slot) if change > 0 else b"") + value[end:]
