"""Puts what orders count for into a pipeline: signals, links between people and doors, new doors.

The worker, `serve`, a replay and a backtest all learn through this.
"""

from collections.abc import Iterable

import msgspec

from doorstep.common.values import Values
from doorstep.enrich.pipeline import Pipeline
from doorstep.gazetteer.live import LiveDoors, fixes_key
from doorstep.orders import Counted, Delivery, PlacedOrder, Ruling
from doorstep.orders.doors import agreed_point, with_fix
from doorstep.risk.flags.bursts import Bursts
from doorstep.risk.flags.links import Links, link_tag, sides_of
from doorstep.risk.signals.counter import SignalCounter, site_of
from doorstep.risk.signals.keys import DOOR, counted_keys, named_key
from doorstep.risk.signals.state import SignalState

_RULING = 0x30 << 56  # above the keys of signals, links and doors
_encode_rulings = msgspec.msgpack.Encoder().encode
_decode_rulings = msgspec.msgpack.Decoder(list[Ruling]).decode


class Learner:
    """`changed` gathers the keys under which open orders should be scored again, if it is a set.

    `disputed` gathers the orders with a new ruling that a worker may have to act on.
    """

    def __init__(self, pipeline: Pipeline, values: Values | None = None) -> None:
        self._values = values = Values() if values is None else values
        self.pipeline = pipeline
        self._links: Links = pipeline.flagger.links
        self._links.counted = values
        pipeline.signals.live = SignalState(values)
        pipeline.live_doors = LiveDoors(values)
        # What is published depends on no bundle. This one leaves out what it already holds.
        self._signals: SignalCounter = SignalCounter(pipeline.signals.since, pipeline.signals.live)
        self.changed: set[int] | None = None
        self.disputed: set[int] | None = None

    def learn(self, changes: Iterable[tuple[Counted, int]]) -> None:
        changes = list(changes)
        self.count_signals(changes)
        self._link([(each, sign) for each, sign in changes if isinstance(each, PlacedOrder)])
        self._fix([(each, sign) for each, sign in changes if isinstance(each, Delivery)])
        self._rule([(each, sign) for each, sign in changes if isinstance(each, Ruling)])

    def count_signals(self, changes: Iterable[tuple[Counted, int]]) -> None:
        """The only part that depends on the bundle."""
        counter = self._signals
        for each, sign in changes:
            if isinstance(each, PlacedOrder):
                counter.count_order(each.door, each.customer, each.time, sign)
            elif isinstance(each, Delivery):
                counter.count_delivery(site := site_of(each), each.time, each.defects, sign)
                if each.defects and self.changed is not None:
                    self.changed.update(counted_keys(site))
        counter.flush()

    def rulings(self, orders: Iterable[int]) -> dict[int, Ruling]:
        """For those of these orders that have one, by their numbers."""
        keys = {_ruling_key(order): order for order in orders}
        self._values.fetch(keys)
        return {
            order: ruling
            for key, order in keys.items()
            if (value := self._values[key])
            for ruling in _decode_rulings(value)
            if ruling.order == order
        }

    def note_disputed(self, rulings: Iterable[Ruling]) -> None:
        if self.disputed is not None:
            self.disputed.update(each.order for each in rulings if each.erased or each.winner)

    def _link(self, orders: list[tuple[PlacedOrder, int]]) -> None:
        sides = [
            (side, sign)
            for order, sign in orders
            for side in sides_of(order.household, order.customer, order.time)
        ]
        self._values.fetch([side[0] for side, _ in sides])
        bursts: Bursts = self.pipeline.flagger.bursts
        for side, sign in sides:
            before, after = self._links.count(side, sign)
            if self.changed is not None and bursts.is_news(side[0], before, after):
                self.changed.add(link_tag(side[0]))

    def _fix(self, deliveries: list[tuple[Delivery, int]]) -> None:
        values, live_doors = self._values, self.pipeline.live_doors
        doors = {each.spelling: each.door for each, _ in deliveries if each.fix}
        values.fetch(map(fixes_key, doors))
        live_doors.fetch(list(doors))
        for each, sign in deliveries:
            if each.fix:
                key = fixes_key(each.spelling)
                values.put(key, with_fix(values[key], each.fix, sign))
        for spelling, door in doors.items():
            is_news = live_doors.put(spelling, agreed_point(values[fixes_key(spelling)]))
            if is_news and self.changed is not None:
                self.changed.add(named_key(DOOR, door))

    def _rule(self, rulings: list[tuple[Ruling, int]]) -> None:
        """A new ruling may be on an earlier page than the retraction of the one before."""
        self._values.fetch([_ruling_key(ruling.order) for ruling, _ in rulings])
        for ruling, sign in rulings:
            key = _ruling_key(ruling.order)
            value = self._values[key]
            held = _decode_rulings(value) if value else []
            (held.append if sign > 0 else held.remove)(ruling)
            self._values.put(key, _encode_rulings(held) if held else b"")
        self.note_disputed([ruling for ruling, sign in rulings if sign > 0])


def _ruling_key(order: int) -> int:
    return _RULING | order & (1 << 56) - 1
