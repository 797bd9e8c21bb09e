"""Looks one key up at a time in a sorted column, where numpy's overhead would outweigh the work."""

import numpy as np

from doorstep.common.arrays import Int64s, Ints, cells


class SortedKeys:
    def __init__(self, keys: Ints) -> None:
        self._keys: Int64s = cells(np.asarray(keys, np.int64))
        self._size: int = len(keys)

    def row_of(self, key: int) -> int:
        """The key's position, or -1 if it is not there."""
        low: int = 0
        high: int = self._size
        while low < high:
            middle: int = (low + high) >> 1
            if self._keys[middle] < key:
                low = middle + 1
            else:
                high = middle
        return low if low < self._size and self._keys[low] == key else -1
