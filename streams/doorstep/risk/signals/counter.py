"""Counts orders, deliveries and claims into the signals, for the worker and for training alike."""

import math
from collections.abc import Mapping

from doorstep.orders import Delivery
from doorstep.risk.signals.keys import Site, counted_keys, personal_keys
from doorstep.risk.signals.state import (
    DAY,
    DELIVERIES,
    LAST_DAY,
    ORDERS,
    SignalState,
    claims_column,
    slot_of,
)

HORIZON_DAYS = 60


class SignalCounter:
    """It leaves out events up to `since`, since the bundle holds those.

    What is counted reaches the state at `flush`, which rewrites each key once.
    """

    def __init__(self, since: float = -math.inf, state: SignalState | None = None) -> None:
        self.since = since
        self.state: SignalState = SignalState() if state is None else state
        self._pending: dict[int, dict[int, int]] = {}

    def flush(self) -> None:
        pending, self._pending = self._pending, {}
        self.state.add(pending)

    def count_order(self, door: str, customer: str, time: float, sign: int = 1) -> None:
        """`door` is its `door_id`, if it has one."""
        if time > self.since:
            self._add(personal_keys(door, customer), time, [ORDERS], sign)

    def count_delivery(
        self, site: Site, time: float, claims: Mapping[str, float], sign: int = 1
    ) -> None:
        columns = [DELIVERIES] if time > self.since else []
        self._add(counted_keys(site), time, columns + self._columns(claims), sign)

    def count_claims(self, site: Site, delivered: float, claims: Mapping[str, float]) -> None:
        """Claims for a delivery that has been counted already."""
        self._add(counted_keys(site), delivered, self._columns(claims), 1)

    def _columns(self, claims: Mapping[str, float]) -> list[int]:
        return [claims_column(label) for label, time in claims.items() if time > self.since]

    def _add(self, keys: list[int], time: float, columns: list[int], sign: int) -> None:
        """A claim counts on its delivery's day, so that each day's rate has the right divisor."""
        if not 0 <= time / DAY < LAST_DAY + 1:
            return
        for column in columns:
            slot = slot_of(int(time // DAY), column)
            for key in keys:
                if (slots := self._pending.get(key)) is None:
                    self._pending[key] = {slot: sign}
                else:
                    slots[slot] = slots.get(slot, 0) + sign


def site_of(delivery: Delivery) -> Site:
    names, location = (delivery.door, delivery.door_id, delivery.customer), delivery.location
    if location is None or location.lat is None or location.lon is None:
        return Site(*names)
    return Site(*names, location.lat, location.lon, location.radius_m)
