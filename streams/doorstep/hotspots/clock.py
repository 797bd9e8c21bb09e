"""Event time, as two hands.

`now` is the newest believable event time. Windows end there, so an event shows at once. The
`watermark` trails the slowest source by the grace period. Alerts and forgetting wait for it.
"""

from typing import NamedTuple

import msgspec

from doorstep.hotspots.facts import OrderFact, OutcomeFact, Tick
from doorstep.hotspots.settings import DAY, HOUR, MINUTE, HotspotSettings

# How far an event may be ahead of its own record before it needs witnesses.
CLOCK_SKEW = 10 * MINUTE
# A time zone read as UTC is off by less than this. Anything further ahead is never believed.
FURTHEST_AHEAD = DAY
WITNESSES = 5
# A stream this close to the wall clock is live, and its windows move on while it is quiet.
LIVE = HOUR


class Leap(NamedTuple):
    time: float
    received: float
    source: str


class Clock(msgspec.Struct):
    now: float | None = None
    watermark: float | None = None
    # By source: its newest believed event time, and the wall time at which it last spoke.
    newest: dict[str, float] = {}
    heard_at: dict[str, float | None] = {}
    # The orders that leapt ahead, until their source goes on from where it was.
    leaps: dict[str, Leap] = {}

    def observe(self, fact: OrderFact | OutcomeFact, key: bytes, horizon: int) -> bool:
        """Moves `now` up to an event, and says whether its time was believed."""
        time, source = fact.time, fact.source
        self.heard_at[source] = None
        if self.now is None or time > self.now:
            if time > fact.received + FURTHEST_AHEAD:
                return False
            if self._is_leap(time, fact.received, horizon):
                self._witness(key.hex(), Leap(time, fact.received, source), horizon)
                return self.now is not None and time <= self.now
            self.now = time
        if time > self.newest.get(source, -1):
            self.newest[source] = time
            if self.leaps:
                self.leaps = {
                    key: leap for key, leap in self.leaps.items() if leap.source != source
                }
        return True

    def tick(self, tick: Tick, settings: HotspotSettings) -> None:
        self.heard_at = {
            source: tick.time if heard_at is None else heard_at
            for source, heard_at in self.heard_at.items()
            if heard_at is None or tick.time - heard_at < settings.idle_after
        }
        if self.now is None:
            return
        if not tick.waiting and 0 < tick.time - self.now <= LIVE:
            self.now = tick.time
        if tick.final:
            self.watermark = self.now
        # A backlog that has not been read at all could start at any time.
        elif all(source in self.newest for source in tick.waiting):
            active = self.newest.keys() & {*tick.waiting, *self.heard_at}
            slowest = min((self.newest[source] for source in active), default=self.now)
            self.watermark = max(self.watermark or 0, slowest - settings.grace)

    def _is_leap(self, time: float, received: float, horizon: int) -> bool:
        return self.now is not None and (
            time > max(self.now, received) + CLOCK_SKEW or time > self.now + horizon
        )

    def _witness(self, key: str, leap: Leap, horizon: int) -> None:
        """Once enough orders have leapt, goes to the earliest, and on to those near it."""
        self.leaps = {key: old for key, old in self.leaps.items() if old.time > (self.now or 0)}
        self.leaps[key] = leap
        if len(self.leaps) < WITNESSES:
            return
        for at, (key, leap) in enumerate(sorted(self.leaps.items(), key=lambda item: item[1])):
            if at == 0 or not self._is_leap(leap.time, leap.received, horizon):
                self.now = self.newest[leap.source] = leap.time
                del self.leaps[key]
