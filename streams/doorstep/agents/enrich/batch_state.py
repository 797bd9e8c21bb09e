"""What is known of a batch's orders as it is routed, and the records that keep it known."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from doorstep.agents.enrich.entries import (
    REVISION,
    RecentOrder,
    Revision,
    StateChange,
    WaitingOrder,
    waiting_key,
)
from doorstep.agents.enrich.items import Outbox
from doorstep.agents.enrich.lookups import Lookups
from doorstep.enrich.learning import Learner
from doorstep.kafka import Topics
from doorstep.kafka.publisher import Message
from doorstep.kafka.reader import source_of
from doorstep.orders import Position, Ruling, key_of, rank, supersedes
from doorstep.orders.facts import number_of


class BatchState:
    """Each change goes into the outbox, and is in force for the rest of the batch."""

    def __init__(
        self,
        order_ids: Iterable[str],
        more_numbers: Collection[int],
        *,
        topics: Topics,
        lookups: Lookups,
        learner: Learner,
        outbox: Outbox,
        now: float,
    ) -> None:
        self._topics, self._outbox, self._now = topics, outbox, now
        self.keys = {order_id: key_of(order_id) for order_id in order_ids}
        self._numbers = {order_id: number_of(key) for order_id, key in self.keys.items()}
        numbers = [*self._numbers.values(), *more_numbers]
        self._orders = lookups.orders.of(numbers)
        self._revisions = lookups.revisions(numbers)
        self._dropped: set[tuple[int, int]] = set()
        self._rulings = learner.rulings(numbers)
        self._waiting: defaultdict[int, dict[str, WaitingOrder]] = defaultdict(dict)
        for order in lookups.waiting(numbers):
            self._waiting[number_of(key_of(order.order_id))][waiting_key(order)] = order

    def newest(self, order_id: str) -> RecentOrder | None:
        entries = self._orders.get(self._numbers[order_id])
        return (
            max(entries.values(), key=lambda each: (each.rank, each.version)) if entries else None
        )

    def was_published(self, order_id: str) -> bool:
        number = self._numbers[order_id]
        return bool(self._orders.get(number) or self._revisions.get(number))

    def is_stale(self, order_id: str, updated_at: float | None, position: Position) -> bool:
        number = self._numbers[order_id]
        if (ruling := self._rulings.get(number)) and ruling.overrules(position, updated_at):
            return True
        if (newest := self.newest(order_id)) and not supersedes(
            updated_at, newest.rank, came_later=not newest.position.follows(position)
        ):
            return True
        revisions = self._revisions.get(number)
        return bool(revisions and not supersedes(updated_at, max(revisions.values())))

    def put(self, partition: int, recent: RecentOrder, *, unconfirmed: str = "") -> None:
        """With a reason, the entry is marked before the order is published, and cleared after."""
        outbox, order_id = self._outbox, recent.order_id
        number, entry = self._numbers[order_id], recent.encode()
        for other in self._orders[number].keys() - {partition}:
            self._drop(number, other)
        message = Message(self._topics.open_orders, _key(partition, order_id), entry, (), partition)
        if unconfirmed and (before := self._orders[number][partition].open):
            marked = replace(recent, open=replace(before, unconfirmed=unconfirmed))
            outbox.beforehand.append(message._replace(value=marked.encode()))
        # If this batch already tombstones the key, the new entry must be sent after that.
        is_last = unconfirmed or (number, partition) in self._dropped
        (outbox.afterwards if is_last else outbox.messages).append(message)
        outbox.orders.append(StateChange(partition, number, entry, self._now, recent.time))
        self._orders[number][partition] = recent
        if recent.rank > self._revisions.get(number, {}).get(partition, rank(None)):
            self._revisions[number][partition] = recent.rank
            self._keep(StateChange(partition, number, Revision(recent.rank).encode()))
        for earlier in list(self._waiting.get(number, {}).values()):
            if (earlier.revision, earlier.offset) < (recent.rank, recent.position.offset):
                self.end_wait(earlier)

    def renew(self, order_id: str) -> None:
        """Writes its entry again, so that it doesn't expire."""
        for partition, recent in list(self._orders[self._numbers[order_id]].items()):
            self.put(partition, recent)

    def erase(self, order_id: str, also_in: int | None = None) -> None:
        """`also_in` is a partition that may have an entry which this worker doesn't hold."""
        number = self._numbers[order_id]
        if also_in is not None and also_in not in self._orders[number]:
            key = _key(also_in, order_id)
            self._outbox.afterwards.append(
                Message(self._topics.open_orders, key, None, (), also_in)
            )
        for partition in list(self._orders[number]):
            self._drop(number, partition)
        self._drop_revisions(number)
        for waiting in list(self._waiting[number].values()):
            self.end_wait(waiting)

    def follow(self, ruling: Ruling) -> list[str]:
        """Drops what has lost to a record elsewhere. Gives the ids that must be erased for it."""
        number, erased = ruling.order, []
        for partition, recent in list(self._orders[number].items()):
            if ruling.overrules(recent.position, recent.rank):
                self._drop(number, partition)
                erased += [recent.order_id] * (ruling.winner is None)
        if ruling.erased and not (ruling.winner or self._orders[number]):
            self._drop_revisions(number)
        for order in list(self._waiting[number].values()):
            position = Position(source_of(order), order.offset, order.timestamp / 1000)
            if not position.follows(ruling.erased):
                self.end_wait(order)
        return erased

    def is_waiting(self, order: WaitingOrder) -> bool:
        return waiting_key(order) in self._waiting[self._numbers[order.order_id]]

    def wait(self, order: WaitingOrder) -> None:
        key = waiting_key(order)
        self._waiting[self._numbers[order.order_id]][key] = order
        self._keep(StateChange(order.partition, 0, order.encode(), waiting=key))

    def end_wait(self, order: WaitingOrder) -> None:
        key = waiting_key(order)
        if self._waiting[number_of(key_of(order.order_id))].pop(key, None):
            self._keep(StateChange(order.partition, 0, None, waiting=key), self._outbox.afterwards)

    def _drop(self, number: int, partition: int) -> None:
        key = _key(partition, self._orders[number].pop(partition).order_id)
        self._outbox.afterwards.append(Message(self._topics.open_orders, key, None, (), partition))
        self._outbox.orders.append(StateChange(partition, number, None))
        self._dropped.add((number, partition))

    def _drop_revisions(self, number: int) -> None:
        for partition in self._revisions.pop(number, ()):
            self._keep(StateChange(partition, number, None))

    def _keep(self, change: StateChange, step: list[Message] | None = None) -> None:
        key = _key(change.partition, change.waiting or f"{REVISION}{change.number}")
        message = Message(self._topics.order_state, key, change.entry, (), change.partition)
        (self._outbox.messages if step is None else step).append(message)
        self._outbox.state.append(change)


def _key(partition: int, name: str) -> bytes:
    return f"{partition}/{name}".encode()
