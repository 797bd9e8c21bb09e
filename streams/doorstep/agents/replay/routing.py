"""Which records a replay publishes, which only warm it up, and which it leaves out."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from doorstep.agents.enrich.lookups import Lookups
from doorstep.agents.enrich.routing import Item, Outbox, Router
from doorstep.bundle import Bundle
from doorstep.enrich import Request
from doorstep.events import AddressEvent, BadEvent, DeliveryEvent, Filtered, OrderEvent
from doorstep.hotspots.clock import LIVE
from doorstep.kafka import Topics


@dataclass(frozen=True)
class Period:
    """Outputs are for [start, end). Events in the `warm_up` before it only fill the windows."""

    start: float
    end: float
    warm_up: float

    def clock(self) -> float:
        """The wall clock, held inside a period so recent that it would move the windows."""
        now = time.time()
        return now if now - self.end > LIVE else min(now, self.end - 0.001)


class ReplayRouter(Router):
    """No order waits, because every address was loaded first."""

    def __init__(
        self,
        topics: Topics,
        lookups: Lookups,
        now: float,
        period: Period,
        bundle: Bundle,
        tally: Counter[str],
    ) -> None:
        super().__init__(topics, lookups, now, address_wait=0)
        self._period = period
        self._bundle = bundle
        self._tally = tally

    def request(self, item: Item) -> Request | None:
        event, period = item.event, self._period
        if isinstance(event, OrderEvent | DeliveryEvent):
            if not period.start - period.warm_up <= event.time < period.end:
                item.event = Filtered("orders")
            elif self._bundle.suppresses_order(event.order_id):
                item.suppressed = True
                return None
        elif isinstance(event, AddressEvent) and not period.start <= event.time < period.end:
            item.event = Filtered("addresses")
        elif isinstance(event, BadEvent) and item.record.timestamp / 1000 < period.start:
            # It has no time of its own, but nothing written before the range is likely to be in it.
            item.event = Filtered("orders")
        return super().request(item)

    def route(self, items: Sequence[Item]) -> Outbox:
        outbox = super().route(items)
        for (_, outcome), count in outbox.outcomes.items():
            self._tally[outcome] += count
        return outbox

    def _route(self, item: Item) -> str:
        if item.suppressed:
            return "suppressed"
        messages = self._outbox.messages
        before = len(messages)
        outcome = super()._route(item)
        event = item.event
        if isinstance(event, OrderEvent | DeliveryEvent) and event.time < self._period.start:
            internal = (self._topics.ledger, self._topics.order_state)
            messages[before:] = [each for each in messages[before:] if each.topic in internal]
            return "warm_up"
        return outcome

    def _remember(self, address_id: str, entry: bytes | None) -> None:
        """A replay keeps no address book: it reads the live one."""
