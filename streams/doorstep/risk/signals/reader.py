"""Reads the bundle's signals and the stream's together, for a batch of orders."""

import math
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from doorstep.common.arrays import Float64s, FloatBuffer, Floats, Int64s, Ints, Uint32s, cells
from doorstep.risk.signals.counter import HORIZON_DAYS
from doorstep.risk.signals.keys import SCOPE_OF, SCOPES
from doorstep.risk.signals.state import (
    DAY,
    DAY_BIT,
    DELIVERIES,
    LAST_COLUMN,
    ORDERS,
    SignalSnapshot,
    SignalState,
    claims_column,
    counts_and_slots,
    state_name,
)

FIRST_CLAIM = 2  # the column after those of orders and deliveries
# Plain counts are kept over two spans, for reasons to quote: so many days, and the whole horizon.
LAST_DAYS = 14
QUOTED_SPANS = 2
_MOST_CACHED_KEYS = 1 << 15


class Recent(NamedTuple):
    """The counts around a batch of sites, with each site's cells of one size added up.

    Columns are orders, deliveries, and then each label's claims.
    """

    weighted: Floats  # (sites, scopes, the reader's weighted sums)
    plain: Floats  # (sites, scopes, quoted spans, columns)


class Signals:
    """What the bundle knew at its last event, `since`, and what the stream has added after it."""

    def __init__(self, base: SignalSnapshot | None = None, since: float = -math.inf) -> None:
        self.live = SignalState()
        self.base: SignalSnapshot = base or self.live.snapshot()
        self.since = since

    @property
    def is_live(self) -> bool:
        """Orders alone say nothing of outcomes, so the stream counts from its first delivery."""
        return self.live.day is not None

    @property
    def day(self) -> int | None:
        """The day that ages are counted from. It comes from the events, never from a clock."""
        live = self.live.day
        return max(int(self.since // DAY), live or 0) if math.isfinite(self.since) else live

    @property
    def name(self) -> str:
        return state_name(self.day, self.base.checksum + self.is_live * self.live.checksum)


class SignalReader:
    """Sums each key's counts by `weights`, which is (columns, age in days, sums).

    Neighbouring orders read the same wide cells, so a key's sums are kept until its value changes
    or the signals' day moves on.
    """

    def __init__(self, signals: Signals, labels: Sequence[str], weights: Floats) -> None:
        self._signals = signals
        self._weights: Float64s = cells(np.asarray(weights, np.float64))
        self._columns: int = weights.shape[0]
        self._weighted: int = weights.shape[2]
        self._plain: int = QUOTED_SPANS * self._columns
        positions = np.full(LAST_COLUMN + 1, -1, np.int64)
        positions[[ORDERS, DELIVERIES, *map(claims_column, labels)]] = np.arange(self._columns)
        self._positions: Int64s = cells(positions)
        self._scope_of: Int64s = cells(SCOPE_OF.astype(np.int64))
        self._day = 0
        # Each cached key has a row of weighted and then plain sums, and the live value behind it.
        self._rows: dict[int, int] = {}
        self._live_values: list[bytes] = []
        self._sums: FloatBuffer = cells(np.empty((_MOST_CACHED_KEYS, self._weighted + self._plain)))
        self._lock = threading.Lock()

    def read(self, keys: Ints, shares: Floats) -> Recent:
        """Takes what `Sites.keys` gives."""
        weighted = np.zeros((len(keys), len(SCOPES), self._weighted))
        plain = np.zeros((len(keys), len(SCOPES), QUOTED_SPANS, self._columns))
        with self._lock:
            self._read(keys.ravel().tolist(), cells(shares), cells(weighted), cells(plain))
        return Recent(weighted, plain)

    def _read(
        self, keys: list[int], shares: Float64s, weighted: FloatBuffer, plain: FloatBuffer
    ) -> None:
        if (day := self._signals.day or 0) != self._day:
            self._day = day
            self._forget()
        live = self._signals.live.values if self._signals.is_live else None
        if live is not None:
            live.fetch(keys)
        each_site: int = len(self._scope_of)
        scopes: int = len(SCOPES)
        for at in range(len(keys)):
            share: float = shares[at]
            if share > 0:
                start: int = self._start_of(keys[at], b"" if live is None else live[keys[at]])
                row: int = at // each_site * scopes + self._scope_of[at % each_site]
                for each in range(self._weighted):
                    weighted[row * self._weighted + each] += share * self._sums[start + each]
                for each in range(self._plain):
                    plain[row * self._plain + each] += self._sums[start + self._weighted + each]

    def _start_of(self, key: int, live_value: bytes) -> int:
        """Where the key's sums are, once they are up to date."""
        width: int = self._weighted + self._plain
        row: int = self._rows.get(key, -1)
        if row >= 0 and self._live_values[row] == live_value:
            return row * width
        if row < 0:
            if len(self._rows) == _MOST_CACHED_KEYS:
                self._forget()
            row = self._rows[key] = len(self._live_values)
            self._live_values.append(live_value)
        self._live_values[row] = live_value
        for at in range(row * width, (row + 1) * width):
            self._sums[at] = 0.0
        if value := self._signals.base.get(key) + live_value:
            self._sum(counts_and_slots(value), row * width)
        return row * width

    def _sum(self, entries: Uint32s, start: int) -> None:
        for at in range(0, len(entries), 2):
            count: float = entries[at]
            slot: int = entries[at + 1]
            column: int = self._positions[slot & LAST_COLUMN]
            age: int = self._day - (slot >> DAY_BIT)
            # Today's orders can be newer than the newest delivery.
            if column >= 0 and -1 <= age < HORIZON_DAYS:
                first: int = (column * HORIZON_DAYS + max(age, 0)) * self._weighted
                for each in range(self._weighted):
                    self._sums[start + each] += count * self._weights[first + each]
                if age < LAST_DAYS:
                    self._sums[start + self._weighted + column] += count
                self._sums[start + self._weighted + self._columns + column] += count

    def _forget(self) -> None:
        self._rows.clear()
        self._live_values.clear()
