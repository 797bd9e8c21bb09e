"""When each party first appears in a value of `links.py`.

A mailroom's value has hundreds of entries and changes with every order, so this makes no objects.
"""

import numpy as np

from doorstep.common.arrays import IntBuffer, Uint32s

NEVER = -1


class Arrivals:
    """The first `size` of `times` are the arrivals in order, and `parties` has whose they are."""

    def __init__(self, value: bytes) -> None:
        entries = np.sort(np.frombuffer(value, "<u8"))
        self.size = 0
        self.times: IntBuffer = _zeros(len(entries))
        self.parties: IntBuffer = _zeros(len(entries))
        # A hash table of each party's digest and first time. Both are stored plus 1, as 0 is empty.
        self._buckets: int = 2 * len(entries) + 1
        self._table: IntBuffer = _zeros(2 * self._buckets)
        self._read(entries.view("<u4").data)

    def time_of(self, party: int) -> int:
        """When it arrived, or `NEVER`."""
        return self._table[self._place_of(party) + 1] - 1

    def _place_of(self, party: int) -> int:
        bucket: int = party % self._buckets
        while self._table[2 * bucket] and self._table[2 * bucket] != party + 1:
            bucket = (bucket + 1) % self._buckets
        return 2 * bucket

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
