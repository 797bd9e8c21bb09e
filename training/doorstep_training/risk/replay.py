"""Plays a history's events through the worker's own counter, and reads the signals on the way."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from doorstep.common.arrays import Floats, Ints, Mask
from doorstep.risk.signals import HORIZON_DAYS, SignalCounter, Signals, Site, Sites
from doorstep.risk.signals.reader import Recent, SignalReader
from doorstep.risk.signals.state import DAY

# Orders are read in groups, each as things stood before its first order.
_MOST_READS = 4000
_LARGEST_READ = 2048
_ORDER, _DELIVERY, _CLAIM = range(3)


class Events(NamedTuple):
    """What happened to each row of a history, and when it became known. NaN is never."""

    sites: Sequence[Site]
    ordered: Floats
    delivered: Floats
    claimed: Floats
    labels: Sequence[str]
    defects: Mask  # (rows, labels)


class Replay:
    def __init__(self, events: Events, first_read: float) -> None:
        self._events = events
        self.signals = Signals()
        self._counter = SignalCounter(state=self.signals.live)
        # The stream's first word of a parcel is its delivery, even when that word is a claim.
        self._delivered = np.fmin(events.delivered, events.claimed)
        times = np.concatenate([events.ordered, self._delivered, events.claimed])
        needed = np.flatnonzero(times >= first_read - (HORIZON_DAYS + 1) * DAY)
        needed = needed[np.argsort(times[needed], kind="stable")]
        self._times = times[needed]
        self._kind, self._row = np.divmod(needed, max(len(events.sites), 1))
        self._played = self._first_day = 0

    def play_until(self, time: float) -> None:
        """Counts every event before `time`."""
        end = int(np.searchsorted(self._times, time))
        if end <= self._played:
            return
        events, counter, due = self._events, self._counter, slice(self._played, end)
        self._played = end
        first_day = math.ceil(self._times[end - 1] / DAY) - HORIZON_DAYS
        if first_day > self._first_day:
            self._first_day = first_day
            counter.state.drop_before(first_day)
        columns = self._kind[due].tolist(), self._row[due].tolist(), self._times[due].tolist()
        for kind, row, at in zip(*columns, strict=True):
            if kind == _ORDER:
                site = events.sites[row]
                counter.count_order(site.door_id or site.door, site.customer, at)
            elif kind == _DELIVERY:
                counter.count_delivery(events.sites[row], at, {})
            else:
                claims = dict.fromkeys(compress(events.labels, events.defects[row]), at)
                counter.count_claims(events.sites[row], self._delivered[row], claims)
        counter.flush()

    def read(
        self, reader: SignalReader, sites: Sites, times: Floats
    ) -> Iterator[tuple[Ints, Recent]]:
        """Groups of rows, with the counts that were known at their `times` or a little before."""
        order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
        size = min(max(math.ceil(len(order) / _MOST_READS), 16), _LARGEST_READ)
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            self.play_until(times[rows[0]])
            yield rows, reader.read(*sites.take(rows).keys())
