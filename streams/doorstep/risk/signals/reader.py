"""Reads the bundle's signals and the stream's together, for a batch of orders."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from doorstep.arrays import Floats, Ints
from doorstep.risk.signals.counter import HORIZON_DAYS
from doorstep.risk.signals.keys import SCOPE_OF, SCOPES, Sites
from doorstep.risk.signals.state import (
    DAY,
    DELIVERIES,
    ORDERS,
    SignalSnapshot,
    SignalState,
    claims_column,
    state_name,
)

FIRST_CLAIM = DELIVERIES + 1
_SCOPE_STARTS = np.unique(SCOPE_OF, return_index=True)[1]


class Recent(NamedTuple):
    """The counts around a batch of sites."""

    counts: Floats  # (keys, columns, age in days): orders, deliveries, then each label's claims
    key: Ints  # (sites, keys read): positions in `counts`
    shares: Floats  # (sites, keys read)

    def by_scope(self, by_key: Floats) -> Floats:
        """Turns (keys, n) into (sites, scopes, n), by adding up each site's cells."""
        shared = by_key[self.key] * self.shares[:, :, None]
        return np.add.reduceat(shared, _SCOPE_STARTS, axis=1)

    def tally(self, site: int, scope: str, days: int) -> list[int]:
        """Plain counts of each column over the last `days`, in the cells that the site reads."""
        read = self.key[site, (self.shares[site] > 0) & (SCOPES.index(scope) == SCOPE_OF)]
        counts: list[int] = self.counts[read, :, :days].sum(axis=(0, 2)).astype(int).tolist()
        return counts


class Signals:
    """What the bundle knew at its last event, `since`, and what the stream has added after it."""

    def __init__(self, base: SignalSnapshot | None = None, since: float = -math.inf) -> None:
        self.live = SignalState()
        self.base = base or self.live.snapshot()
        self.since = since

    @property
    def is_live(self) -> bool:
        """Orders alone say nothing of outcomes, so the stream counts from its first delivery."""
        return self.live.day is not None

    @property
    def day(self) -> int | None:
        """The day that ages are counted from. It comes from the events, never from a clock."""
        stored = int(self.since // DAY) if math.isfinite(self.since) else None
        return max((day for day in (stored, self.live.day) if day is not None), default=None)

    @property
    def name(self) -> str:
        return state_name(self.day, self.base.checksum + self.is_live * self.live.checksum)

    def recent(self, sites: Sites, labels: Sequence[str]) -> Recent:
        day = self.day or 0
        keys, shares = sites.keys()
        distinct, position = np.unique(keys, return_inverse=True)
        layers = (self.base, self.live) if self.is_live else (self.base,)
        entries = [layer.entries(distinct) for layer in layers]
        owner, days, stored, counts = map(np.concatenate, zip(*entries, strict=True))
        wanted = np.array([ORDERS, DELIVERIES, *map(claims_column, labels)])
        order = np.argsort(wanted)
        column = order[np.searchsorted(wanted, stored, sorter=order) % len(wanted)]
        # Today's orders can be newer than the newest delivery.
        age = np.maximum(day - days, 0)
        kept = (wanted[column] == stored) & (age < HORIZON_DAYS) & (days <= day + 1)
        # Keys with nothing in them share the last row, which stays empty.
        used, owner = np.unique(owner[kept], return_inverse=True)
        row = np.full(len(distinct), len(used))
        row[used] = np.arange(len(used))
        shape = len(used) + 1, len(wanted), HORIZON_DAYS
        cells = np.ravel_multi_index((owner, column[kept], age[kept]), shape)
        dense = np.bincount(cells, counts[kept], math.prod(shape))
        return Recent(
            dense.astype(np.float64, copy=False).reshape(shape),
            row[position.reshape(keys.shape)],
            shares,
        )
