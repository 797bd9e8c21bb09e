"""When each party first appears in a value of `links.py`.

A mailroom's value has hundreds of entries and changes with every order, so this makes no objects.
"""

import numpy as np

from doorstep.common.arrays import IntBuffer, Uint32s

NEVER = -1


class Arrivals:
    """`times` has so many of them, the earliest first, and `parties` has whose they are."""

    def __init__(self, value: bytes) -> None:
        entries = np.sort(np.frombuffer(value, "<u8"))
        self.size = 0
        self.times: IntBuffer = _zeros(len(entries))
        self.parties: IntBuffer = _zeros(len(entries))
        # A hash table, in which a party's digest and its first time are one more than they are.
        self._slots: int = 2 * len(entries) + 1
        self._table: IntBuffer = _zeros(2 * self._slots)
        self._read(entries.view("<u4").data)

    def time_of(self, party: int) -> int:
        """Or `NEVER`."""
        return self._table[self._place_of(party) + 1] - 1

    def _place_of(self, party: int) -> int:
        slot: int = party % self._slots
        while self._table[2 * slot] and self._table[2 * slot] != party + 1:
            slot = (slot + 1) % self._slots
        return 2 * slot

    def _read(self, entries: Uint32s) -> None:
        for at in range(0, len(entries), 2):
            party: int = entries[at]
            time: int = entries[at + 1]
            place: int = self._place_of(party)
            if not self._table[place]:
                self._table[place], self._table[place + 1] = party + 1, time + 1
                self.parties[self.size], self.times[self.size] = party, time
                self.size += 1


def _zeros(count: int) -> IntBuffer:
    return memoryview(bytearray(8 * count)).cast("q")
