"""The demo's shop: simulated orders and deliveries, a day at a time, with a theft wave."""

import heapq
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import orjson

from doorstep.hotspots.settings import DAY, HOUR
from doorstep.kafka import Topics
from doorstep.times import format_time
from doorstep_training.sample import sample_orders

ORDERS_A_DAY = 400
DELIVERY_DELAY = 3 * HOUR
# Alerts need a week of the ordinary before they can call anything unusual.
CALM_DAYS = 10
WAVE_DAYS = 2
WAVE_EVERY_DAYS = 21
WAVE_LABEL = "lost"
# The sample has neither an address that can't be delivered nor one from another town.
AWKWARD_ADDRESSES = (
    "Main Street, Manchester, CT 06040",
    "1600 pennsylvania ave nw washington dc 20500",
)


class Event(NamedTuple):
    time: float
    topic: str
    key: str
    value: bytes


class Shop:
    """Opens at `start`, and gives out its events in time order."""

    def __init__(self, start: float, topics: Topics) -> None:
        self._start = start
        self._topics = topics
        self._days = count()
        self._planned_until = start
        self._planned: list[Event] = []
        for number, address in enumerate(AWKWARD_ADDRESSES, 1):
            self._plan(topics.orders, f"o-0-{number}", start, address=address)

    def events_until(self, time: float) -> Iterator[Event]:
        while self._planned_until < time:
            self._plan_day(next(self._days))
        while self._planned and self._planned[0].time < time:
            yield heapq.heappop(self._planned)

    def _plan_day(self, day: int) -> None:
        in_wave = day >= CALM_DAYS and (day - CALM_DAYS) % WAVE_EVERY_DAYS < WAVE_DAYS
        start = self._start + day * DAY
        # Seed 0 made the history.
        for order in sample_orders(
            ORDERS_A_DAY, day + 1, start=start, days=1, surge=WAVE_LABEL if in_wave else None
        ):
            self._plan(self._topics.orders, order.order_id, order.time, address=order.address)
            outcome = {"defects": order.defects, "lat": order.lat, "lon": order.lon}
            self._plan(
                self._topics.deliveries, order.order_id, order.time + DELIVERY_DELAY, **outcome
            )
        self._planned_until = start + DAY

    def _plan(self, topic: str, order_id: str, time: float, **fields: Any) -> None:
        value = orjson.dumps({"order_id": order_id, "time": format_time(time), **fields})
        heapq.heappush(self._planned, Event(time, topic, order_id, value))
