"""The orders of one ledger partition, each as the facts about it that still matter.

The ledger is compacted, and a fact that no longer matters gets a tombstone. So the book is a copy
of its partition, and reading that from the start restores it.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from doorstep.common.database import insert
from doorstep.orders.clock import Clock
from doorstep.orders.counted import Location, PlacedOrder, encode_counted, for_signals, for_totals
from doorstep.orders.facts import (
    KEY_BYTES,
    Alias,
    Erasure,
    Event,
    Lead,
    OrderFact,
    OutcomeFact,
    Tick,
    decode_fact,
    encode_fact,
    event_time,
    number_of,
    possible_ids,
    reference_key,
)
from doorstep.orders.revisions import rank
from doorstep.orders.state import OrderState

BOOK_SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (key BLOB UNIQUE, last_active REAL, facts BLOB);
CREATE INDEX IF NOT EXISTS orders_by_age ON orders (last_active);
"""
_PUT = """
INSERT INTO orders VALUES {}
ON CONFLICT (key) DO UPDATE SET last_active = excluded.last_active, facts = excluded.facts
"""
_KEYS_A_QUERY = 500
MOST_WAITING = 100
# Facts are grouped by so many offsets. Each group has one page of signals and one of totals.
PAGE_FACTS = 64
SIGNALS, TOTALS = 0, 1
# What the keys of leads end in.
_QUESTION, _ANSWER = b"?", b"!"

# An offset, a key, and a fact or else None for a tombstone.
LedgerRecord = tuple[int, bytes, bytes | None]
# A page's number, an encoded `Counted`, and 1 to put it on that page or -1 to take it off.
Change = tuple[int, bytes, int]


class Dropped(NamedTuple):
    """The key of a fact that is due a tombstone, and the record that must first replace it."""

    key: bytes
    moved_to: tuple[bytes, bytes] | None = None


class _Row(msgspec.Struct, array_like=True, gc=False):
    # By the last four bytes of their ledger keys.
    facts: dict[bytes, bytes] = {}
    counted: list[tuple[int, bytes]] = []
    last_active: float = 0


_encode_row = msgspec.msgpack.Encoder().encode
_decode_row = msgspec.msgpack.Decoder(_Row).decode


def kind_of(page: int) -> int:
    return page % 2


class LedgerOrders:
    """It writes inside the caller's transaction. `dropped` grows until the caller empties it."""

    def __init__(self, database: sqlite3.Connection, clock: Clock, horizon: int) -> None:
        self._database, self._clock, self._horizon = database, clock, horizon
        self.counters: Counter[str] = Counter()
        self.dropped: list[Dropped] = []
        self.has_erased_ids = False

    def __len__(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM orders").fetchone()[0])

    def apply(self, records: list[LedgerRecord]) -> list[Change]:
        rows = self._read({key[:KEY_BYTES] for _, key, _ in records})
        changes: list[Change] = []
        changed: dict[bytes, _Row] = {}
        for offset, key, value in records:
            order, name = key[:KEY_BYTES], key[KEY_BYTES:]
            row = rows.get(order) or rows.setdefault(order, _Row())
            if row.facts.get(name) == value:
                continue
            if value is None:
                del row.facts[name]
            else:
                row.facts[name] = value
            counted = self._fold(order, row, news=name)
            _recount(row, counted, offset // PAGE_FACTS * 2, changes)
            changed[order] = row
        kept = [(key, row.last_active, _encode_row(row)) for key, row in changed.items()]
        insert(self._database, _PUT, kept)
        self._delete(key for key, row in changed.items() if not row.facts)
        return changes

    def forget(self, before: float, at_most: int = -1) -> list[Change]:
        """Takes out the orders of which nothing has been heard since then."""
        query = "SELECT key, facts FROM orders WHERE last_active < ? LIMIT ?"
        old = self._database.execute(query, (before, at_most)).fetchall()
        changes: list[Change] = []
        for order, stored in old:
            row = _decode_row(stored)
            self.dropped += [Dropped(order + name) for name in row.facts]
            changes += [(page, counted, -1) for page, counted in row.counted]
        self._delete(order for order, _ in old)
        return changes

    def _fold(self, order: bytes, row: _Row, news: bytes) -> Iterable[tuple[int, bytes]]:
        """Drops the facts that no longer matter, and gives what the others count for."""
        facts: dict[bytes, Event] = {}
        joining: dict[bytes, Alias | Lead | OutcomeFact] = {}
        for name, value in row.facts.items():
            fact = decode_fact(value)
            if isinstance(fact, Alias | Lead) or (
                isinstance(fact, OutcomeFact) and fact.by_reference
            ):
                joining[name] = fact
            elif not isinstance(fact, Tick):
                facts[name] = fact
        if joining:
            self._move_to_order(order, row, joining, news, is_order=bool(facts))
        state = OrderState.of(facts.values())
        if len(needed := state.facts()) < len(facts):
            kept = set(map(id, needed))
            for name, fact in facts.items():
                if id(fact) not in kept:
                    self._drop(order, row, name)
                    self.has_erased_ids |= (
                        bool(fact.order_id) and (state.erased or state.outcomes_erased) is not None
                    )
        if new := facts.get(news):
            self._note(order, row, new, is_stale=news not in row.facts, is_first=len(facts) == 1)
        return _counted_for(state, order)

    def _move_to_order(
        self,
        key: bytes,
        row: _Row,
        joining: dict[bytes, Alias | Lead | OutcomeFact],
        news: bytes,
        *,
        is_order: bool,
    ) -> None:
        """Outcomes that came by a reference, such as a tracking number, go to its newest order."""
        if not is_order and news in joining:
            row.last_active = max(row.last_active, self._capped_at_now(joining[news].received))
        aliases = sorted((a.received, n, a.order) for n, a in joining.items() if type(a) is Alias)
        for _, name, _ in aliases[:-1]:
            self._drop(key, row, name)
        named = key if is_order else aliases[-1][2] if aliases else b""
        answers = {each.outcome: each.order for each in joining.values() if type(each) is Lead}
        for name, fact in joining.items():
            if isinstance(fact, OutcomeFact):
                if order := named or answers.get(key + name):
                    # An alert lists its claims by order id.
                    order_id = possible_ids(fact.names).get(order, "") if fact.defects else ""
                    joined = replace(fact, order_id=order_id, names=())
                    self._drop(key, row, name, (order + name, encode_fact(joined)))
                elif name == news:
                    self._ask_elsewhere(key + name, fact)
            elif isinstance(fact, Lead) and fact.order:
                self._drop(key, row, name)
            elif isinstance(fact, Lead) and named:
                answer = encode_fact(replace(fact, order=named))
                self._drop(key, row, name, (fact.outcome + _ANSWER, answer))
        # A placeholder, such as a tracking number of zeros, may never name an order.
        waiting = sorted((each.received, n) for n, each in joining.items() if n in row.facts)
        for _, name in waiting[:-MOST_WAITING]:
            self._drop(key, row, name)

    def _ask_elsewhere(self, outcome: bytes, fact: OutcomeFact) -> None:
        """Leaves a lead under each later reference, and each id that a reference could be."""
        lead, name = encode_fact(Lead(outcome, fact.received)), outcome[KEY_BYTES:] + _QUESTION
        keys = {*map(reference_key, fact.names), *possible_ids(fact.names)} - {outcome[:KEY_BYTES]}
        # A lead leaves as a fact that moves does, from a key of its own that was never written.
        self.dropped += [Dropped(outcome + key, (key + name, lead)) for key in sorted(keys)]

    def _note(
        self, order: bytes, row: _Row, fact: Event, *, is_stale: bool, is_first: bool
    ) -> None:
        """Moves the clock, and the time from which the order is remembered."""
        if isinstance(fact, Erasure):
            row.last_active = max(row.last_active, self._capped_at_now(fact.received))
            return
        clock, time = self._clock, event_time(fact)
        if not clock.observe(fact, order, self._horizon):
            self.counters["future"] += 1
        if is_stale:
            self.counters["stale"] += 1
            return
        edited = self._capped_at_now(rank(fact.updated_at)) if isinstance(fact, OrderFact) else 0
        row.last_active = max(row.last_active, time, edited)
        is_edit = isinstance(fact, OrderFact) and (not is_first or edited > time)
        if time < (clock.watermark or 0) and not is_edit:
            self.counters["late"] += 1

    def _capped_at_now(self, time: float) -> float:
        """In a backfill, the wall clock is far ahead of the events."""
        return min(time, self._clock.now or time)

    def _drop(
        self, order: bytes, row: _Row, name: bytes, moved_to: tuple[bytes, bytes] | None = None
    ) -> None:
        del row.facts[name]
        self.dropped.append(Dropped(order + name, moved_to))

    def _read(self, orders: set[bytes]) -> dict[bytes, _Row]:
        wanted, rows = list(orders), {}
        for start in range(0, len(wanted), _KEYS_A_QUERY):
            some = wanted[start : start + _KEYS_A_QUERY]
            query = f"SELECT key, facts FROM orders WHERE key IN ({','.join('?' * len(some))})"
            for order, stored in self._database.execute(query, some):
                rows[order] = _decode_row(stored)
        return rows

    def _delete(self, orders: Iterable[bytes]) -> None:
        self._database.executemany("DELETE FROM orders WHERE key = ?", zip(orders, strict=True))


def _counted_for(state: OrderState, key: bytes) -> Iterator[tuple[int, bytes]]:
    if (order := state.order) and not order.cancelled:
        time, door = event_time(order), order.door_id or order.door
        if door or order.customer:
            placed = PlacedOrder(time, None, {}, door, order.customer, order.household)
            yield SIGNALS, encode_counted(placed)
        if at := Location.of(order.place):
            location = Location(at.cell, at.words if order.flagged else ())
            yield TOTALS, encode_counted(PlacedOrder(time, location, state.scores()))
    for delivery in state.deliveries():
        yield SIGNALS, encode_counted(for_signals(delivery))
        yield TOTALS, encode_counted(for_totals(delivery))
    if ruling := state.ruling(number_of(key)):
        yield SIGNALS, encode_counted(ruling)


def _recount(
    row: _Row, counted: Iterable[tuple[int, bytes]], first_page: int, changes: list[Change]
) -> None:
    """What hasn't changed stays on its page."""
    before, row.counted, added = row.counted, [], []
    for kind, each in counted:
        for at, (page, earlier) in enumerate(before):
            if earlier == each and kind_of(page) == kind:
                row.counted.append(before.pop(at))
                break
        else:
            row.counted.append((first_page + kind, each))
            added.append((first_page + kind, each, 1))
    changes += [(page, each, -1) for page, each in before]
    changes += added
