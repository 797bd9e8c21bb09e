"""The one agent that counts: ledger facts go in, and hotspots and alerts come out.

Totals and alerts depend on the facts alone. They are the same however the facts are batched, and
wherever the agent was checkpointed, restarted or restored.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest

import msgspec

from doorstep.hotspots.alerts import Alerts
from doorstep.hotspots.board import Board, Change
from doorstep.hotspots.clock import Clock
from doorstep.hotspots.counts import MAX_LABELS_FROM_DEFECTS, Counts
from doorstep.hotspots.facts import Erasure, Event, Fact, OrderFact, OutcomeFact, Tick
from doorstep.hotspots.normal import Pasts, days_remembered
from doorstep.hotspots.orders import Delivery, Life, Revision, key_of
from doorstep.hotspots.records import Alert, Hotspot
from doorstep.hotspots.settings import DAY, HotspotSettings
from doorstep.hotspots.store import Store
from doorstep.hotspots.tally import Table
from doorstep.hotspots.view import View, summarise
from doorstep.hotspots.words import Words

_EVENTS_AT_ONCE = 2000
_MOST_UNBOOKED = 100_000


class Aggregator:
    """After an exception, close the store and start again from its checkpoint."""

    def __init__(self, settings: HotspotSettings, store: Store) -> None:
        self.settings, self._store = settings, store
        self.offset = store.offset
        self.counters: Counter[str] = Counter()
        layout = msgspec.json.encode(
            [settings.windows, settings.alert_windows, settings.resolutions]
        )
        layout_changed = store.get_part("layout") not in (None, layout)
        store.put_part("layout", layout)
        if layout_changed:
            store.drop_parts("steps")
            store.drop_parts("words")
        self._clock = msgspec.json.decode(store.get_part("clock") or b"{}", type=Clock)
        self._counts = Counts(settings, store)
        self._words = Words(settings.resolutions, store)
        self._pasts = Pasts(self._counts, settings)
        self._alerts = Alerts(settings, self._counts, self._pasts, self._words, store)
        self._board = Board(store)
        self._booked_at = self.now
        self._erased = False
        self._forget()
        if layout_changed:
            self._recount()

    @property
    def now(self) -> float | None:
        return self._clock.now

    @property
    def watermark(self) -> float | None:
        return self._clock.watermark

    @property
    def open_alerts(self) -> list[Alert]:
        return self._alerts.open

    def apply(self, facts: Iterable[tuple[int, Fact]]) -> None:
        """Takes facts with their ledger offsets, in order. Offsets already applied are skipped."""
        events: list[Event] = []
        for offset, fact in facts:
            if offset <= self.offset:
                continue
            self.offset = offset
            if isinstance(fact, Tick):
                self._apply_events(events)
                self._tick(fact)
            else:
                events.append(fact)
                if len(events) == _EVENTS_AT_ONCE:
                    self._apply_events(events)
        self._apply_events(events)

    def take_alerts(self) -> list[Alert]:
        """The alerts that opened or cleared since the last call, in order."""
        return self._alerts.take()

    def take_hotspots(self) -> Iterator[Change]:
        """Each key whose record has changed since the last call. The first call gives them all."""
        return self._board.changes(self._views(), self.offset)

    def hotspots(self) -> list[Hotspot]:
        """The record of every cell that has anything in a window."""
        views = self._views()
        return [record for view in views for record in view.records(view.table.cells, self.offset)]

    def checkpoint(self) -> None:
        """Makes the state durable with its offset. Publish what was taken before calling this."""
        self._book()
        self._store.put_part("clock", msgspec.json.encode(self._clock))
        for part in (self._counts, self._words, self._alerts, self._board):
            part.save()
        self._store.checkpoint(self.offset, scrub=self._erased)
        self._erased = False

    def _apply_events(self, events: list[Event]) -> None:
        """Empties `events` into the lives of their orders."""
        keys = [key_of(event.order_id) for event in events]
        lives, changed = self._store.get_lives(set(keys)), {}
        for key, event in zip(keys, events, strict=True):
            life = lives.get(key) or lives.setdefault(key, Life())
            order, deliveries = life.order, list(life.deliveries()) if life.shipments else []
            if self._live_through(life, key, event):
                changed[key] = life
                self._count_change(life, order, deliveries)
        self._store.put_lives(changed)
        self.counters["facts"] += len(events)
        events.clear()
        if self._counts.unbooked > _MOST_UNBOOKED:
            self._book()

    def _live_through(self, life: Life, key: bytes, event: Event) -> bool:
        """Says whether the event changed the life."""
        if isinstance(event, Erasure):
            self._erased = True
            life.last_active = max(life.last_active, self.now or event.received)
            return life.erase(event)
        if not self._clock.observe(event, key, self.settings.join_horizon):
            self.counters["future"] += 1
        if isinstance(event, OrderFact):
            return self._revise(life, event)
        return self._report(life, event)

    def _revise(self, life: Life, fact: OrderFact) -> bool:
        scores = {label: fact.scores[label] for label in self._counts.admit(fact.scores)}
        datable, is_edit = self._is_datable(fact), life.order is not None
        if not life.revise(fact, scores, counted=datable and not fact.cancelled):
            self.counters["stale"] += 1
            return False
        now = self.now or fact.received
        edited = min(fact.updated_at or 0, now)
        life.last_active = max(life.last_active, fact.time if datable else now, edited)
        if not is_edit and fact.time < (self.watermark or 0) and edited <= fact.time:
            self.counters["late"] += 1
        if fact.place is None and not fact.cancelled:
            self.counters["unlocated"] += 1
        return True

    def _report(self, life: Life, fact: OutcomeFact) -> bool:
        watermark = self.watermark or 0
        if not self._is_datable(fact):
            return False
        # Its order may have been forgotten, and then a repeat could not be told from news.
        if fact.time < watermark - self.settings.join_horizon:
            self.counters.update(("late", "expired"))
            return False
        defects = self._counts.admit(fact.defects, MAX_LABELS_FROM_DEFECTS)
        if not life.report(fact, tuple(sorted(set(defects)))):
            self.counters["stale"] += 1
            return False
        life.last_active = max(life.last_active, fact.time)
        if fact.time < watermark:
            self.counters["late"] += 1
        return True

    def _is_datable(self, fact: OrderFact | OutcomeFact) -> bool:
        """An event that is not due within the horizon would have to be kept without limit."""
        return fact.time <= fact.received + self.settings.join_horizon

    def _count_change(self, life: Life, order: Revision | None, deliveries: list[Delivery]) -> None:
        """Takes out what a life counted for before, and puts in what it counts for now."""
        if life.order is not order:
            self._count_order(order, -1)
            self._count_order(life.order, +1)
        current = list(life.deliveries()) if life.shipments else []
        for was, becomes in zip_longest(deliveries, current):
            if was != becomes:
                self._count_delivery(was, -1)
                self._count_delivery(becomes, +1)

    def _count_order(self, order: Revision | None, sign: int) -> None:
        if order and order.counted and order.spot:
            self._counts.add_order(order, order.spot.cell, sign)
            if order.flagged:
                self._words.add(order.time, order.spot, None, sign)

    def _count_delivery(self, delivery: Delivery | None, sign: int) -> None:
        if delivery is None:
            return
        self._counts.add_delivery(delivery, sign)
        for label, time in delivery.defects.items():
            self._words.add(time, delivery.spot, label, sign)
            if time < (self.watermark or 0):
                self._alerts.note_late_outcome()

    def _tick(self, tick: Tick) -> None:
        self._clock.tick(tick, self.settings)
        if self.watermark is not None:
            self._book()
            self._alerts.advance(self.watermark, caught_up=not tick.waiting, final=tick.final)
            self._store.forget_lives(before=self.watermark - self.settings.join_horizon)
            self._forget()

    def _book(self) -> None:
        """Books the entries, and lists each cell that a window has held since the last time."""
        gains = self._counts.book()
        if self.now is None:
            return
        for window in self.settings.windows:
            before, end = window.end(self._booked_at or 0), window.end(self.now)
            tally, gained = self._counts.tallies[window.step], gains.get(window.step, {})
            held = [gain for at, gain in gained.items() if before - window.length <= at < end]
            held += tally.between(before, end).values()
            if held:
                places = Table.total(held, tally.width)
                self._board.list_cells(
                    window.name, places.rolled_up(self.settings.resolutions).cells
                )
        self._booked_at = self.now
        self._forget()

    def _forget(self) -> None:
        """Drops the counts that no window, look or baseline can reach any more."""
        if self.now is None:
            return
        settings = self.settings
        needs = [(window.step, window.end(self.now) - window.length) for window in settings.windows]
        needs += [
            (window.step, self._alerts.needs_from(window)) for window in settings.alert_windows
        ]
        earliest = min(start for _, start in needs)
        self._words.forget(earliest)
        ends = [
            self._alerts.needs_from(window) + window.length for window in settings.alert_windows
        ]
        remembered = max((days_remembered(settings) + 1) * DAY, settings.join_horizon)
        needs.append((DAY, min([int(self.now), *ends]) - remembered))
        for step, tally in self._counts.tallies.items():
            tally.forget(min(start for its_step, start in needs if its_step == step))
        self._counts.delays.forget(needs[-1][1])

    def _recount(self) -> None:
        """Fills new windows from the remembered orders. Daily counts suit any settings."""
        for life in self._store.all_lives():
            self._count_change(life, None, [])
            if self._counts.unbooked > _MOST_UNBOOKED:
                self._counts.book(days=False)
        self._counts.book(days=False)

    def _views(self) -> list[View]:
        self._book()
        if self.now is None:
            return []
        windows, resolutions = self.settings.windows, self.settings.resolutions
        ends = [window.end(self.now) for window in windows]
        spans = [(end - window.length, end) for window, end in zip(windows, ends, strict=True)]
        views = []
        for window, end, words in zip(windows, ends, self._words.by_cell(spans), strict=True):
            past = self._pasts.for_window_ending(end)
            table = summarise(self._counts, past, window, end, resolutions)
            views.append(View(window, end, tuple(self._counts.labels), table, words))
        return views
