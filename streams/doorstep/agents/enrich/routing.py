"""Decides what each record of a batch produces. It talks to neither Kafka nor the models."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import orjson
from aiokafka import ConsumerRecord

from doorstep.agents.enrich.entries import REVISION, Revision, WaitingOrder, waiting_key
from doorstep.agents.enrich.follower import version_of
from doorstep.agents.enrich.lookups import Lookups
from doorstep.enrich import Request
from doorstep.events import AddressEvent, BadEvent, DeliveryEvent, Event, OrderEvent, Tombstone
from doorstep.hotspots import (
    Erasure,
    Fact,
    OrderFact,
    OutcomeFact,
    encode_fact,
    order_fact,
    place_at,
    place_of,
)
from doorstep.kafka import Topics
from doorstep.kafka.publisher import Message
from doorstep.kafka.reader import source_of
from doorstep.orders import rank, supersedes
from doorstep.records import EnrichedRecord
from doorstep.sources import dead_letter_headers
from doorstep.times import format_time


@dataclass(frozen=True)
class OverrideChanged:
    """A record of `address-overrides`. If it names a known address, that is published again."""

    address_id: str
    # Whether this worker has published it already, and has since seen it replaced or erased.
    overtaken: bool = False


@dataclass(slots=True)
class Item:
    """A record on its way. Enrichment fills in `enriched` and `words`, or else `failure`."""

    record: ConsumerRecord
    event: Event | BadEvent | OverrideChanged
    waited: WaitingOrder | None = None
    request: Request | None = None
    enriched: EnrichedRecord | None = None
    words: Sequence[str] = ()
    suppressed: bool = False
    failure: BadEvent | None = None

    @property
    def republished_id(self) -> str | None:
        """The address that an override had published again, whichever worker owns it."""
        event = self.event
        if isinstance(event, OverrideChanged) and (self.enriched or event.overtaken):
            return event.address_id
        return None


@dataclass
class Outbox:
    """`afterwards` ends waits, so it may be sent only once `messages` are confirmed."""

    messages: list[Message] = field(default_factory=list)
    afterwards: list[Message] = field(default_factory=list)
    outcomes: Counter[tuple[str, str]] = field(default_factory=Counter)
    verdicts: Counter[str] = field(default_factory=Counter)
    tiers: Counter[str] = field(default_factory=Counter)
    causes: Counter[str] = field(default_factory=Counter)


class Router:
    """Serves one batch: first `request` for each item, then `route` for them all."""

    def __init__(self, topics: Topics, lookups: Lookups, now: float, address_wait: float) -> None:
        self._topics = topics
        self._lookups = lookups
        self._now = now
        self._address_wait = address_wait
        self._outbox = Outbox()
        self._revisions: dict[str, float] = {}
        self._waiting: defaultdict[str, dict[str, WaitingOrder]] = defaultdict(dict)

    def request(self, item: Item) -> Request | None:
        """What the item needs enriched, if anything. Text is trimmed, as a file's cells are."""
        match item.event:
            case OrderEvent() as order:
                text = order.address or self._joined(order, item.record)
                if text:
                    id_, attributes = order.order_id, order.attributes
                    return Request(text.strip(), id_, order.time, attributes, order.address_id)
            case AddressEvent(address_id, text, time):
                return Request(text.strip(), address_id, time, address_id=address_id)
            case DeliveryEvent(address=str(text), lat=None) as delivery:
                return Request(text, delivery.order_id, delivery.time)
            case OverrideChanged(address_id) if known := self._lookups.address(address_id):
                newest = known.versions[-1]
                return Request(newest.text, address_id, newest.time, address_id=address_id)
        return None

    def overtaken(self, items: Sequence[Item]) -> list[Item]:
        """New items for the republished addresses that have been replaced or erased meanwhile."""
        return [
            Item(item.record, OverrideChanged(address_id, overtaken=True), request=request)
            for item in items
            if (address_id := item.republished_id)
            and (request := self.request(item)) != item.request
        ]

    def route(self, items: Sequence[Item]) -> Outbox:
        order_ids = {
            event.order_id if isinstance(event, OrderEvent) else event.id
            for item in items
            if isinstance(event := item.event, OrderEvent | Tombstone)
        }
        self._revisions = self._lookups.revisions(order_ids)
        for order in self._lookups.waiting(order_ids):
            self._waiting[order.order_id][waiting_key(order)] = order
        for item in items:
            outcome = self._route(item)
            self._outbox.outcomes[item.record.topic, outcome] += 1
            if item.waited and outcome != "waiting":
                self._end_wait(item.waited)
        return self._outbox

    def _route(self, item: Item) -> str:
        """Returns what became of the item, as the metrics name it."""
        match item.event:
            case OrderEvent() as order:
                return self._order(item, order)
            case DeliveryEvent() as delivery:
                return self._delivery(item, delivery)
            case AddressEvent() as address:
                return self._address(item, address)
            case Tombstone() as tombstone:
                return self._erase(item.record, tombstone)
            case BadEvent() as error:
                return self._dead_letter(item.record, error)
            case OverrideChanged(address_id, overtaken):
                topic = self._topics.addresses_enriched
                if item.enriched:
                    self._output(item, topic, {"address_id": address_id})
                elif overtaken and item.request is None:
                    self._outbox.messages.append(Message(topic, address_id.encode(), None))
                return "processed"
        return "filtered"

    def _joined(self, order: OrderEvent, record: ConsumerRecord) -> str | None:
        known = self._lookups.address(order.address_id or "")
        return known.for_order(order.time, record.timestamp / 1000) if known else None

    def _order(self, item: Item, order: OrderEvent) -> str:
        record, revision = item.record, rank(order.updated_at)
        if not supersedes(revision, self._revisions.get(order.order_id)):
            return "stale"
        origin = self._origin(record)
        if item.enriched is None:
            if order.cancelled:
                # Taking an order out of the totals needs no address, which may be erased by now.
                self._fact(OrderFact(order.order_id, order.time, *origin, order.updated_at, True))
            return (
                self._dead_letter(record, item.failure) if item.failure else self._wait(item, order)
            )

        stated = {
            "order_id": order.order_id,
            "address_id": order.address_id,
            "updated_at": None if order.updated_at is None else format_time(order.updated_at),
            "cancelled": order.cancelled,
        }
        self._output(item, self._topics.order_risk, stated)
        if risk := item.enriched["risk"]:
            self._outbox.tiers[risk["tier"]] += 1
        received, source, offset = origin
        fact = order_fact(
            item.enriched, item.words, order_id=order.order_id, time=order.time,
            received=received, source=source, offset=offset,
            updated_at=order.updated_at, cancelled=bool(order.cancelled),
        )  # fmt: skip
        self._fact(fact)
        if revision > self._revisions.get(order.order_id, 0):
            self._revisions[order.order_id] = revision
            self._keep(REVISION + order.order_id, Revision(revision).encode())
        for earlier in list(self._waiting.get(order.order_id, {}).values()):
            if (earlier.revision, earlier.offset) < (revision, record.offset):
                self._end_wait(earlier)
        return "processed"

    def _wait(self, item: Item, order: OrderEvent) -> str:
        deadline = item.waited.deadline if item.waited else self._now + self._address_wait
        if deadline <= self._now:
            message = f"no address with this address_id came within {self._address_wait:g} s"
            return self._dead_letter(item.record, BadEvent("unknown_address", message))
        waiting = WaitingOrder.of(item.record, order, deadline)
        self._waiting[order.order_id][waiting_key(waiting)] = waiting
        self._keep(waiting_key(waiting), waiting.encode())
        return "waiting"

    def _end_wait(self, order: WaitingOrder) -> None:
        key = waiting_key(order)
        if self._waiting[order.order_id].pop(key, None):
            self._outbox.afterwards.append(Message(self._topics.order_state, key.encode(), None))

    def _delivery(self, item: Item, delivery: DeliveryEvent) -> str:
        # Without a place of its own, it takes its order's.
        place = place_of(item.enriched, item.words) if item.enriched else None
        if delivery.lat is not None and delivery.lon is not None:
            place = place_at(delivery.lat, delivery.lon)
        origin, shipment = self._origin(item.record), delivery.shipment_id or ""
        self._fact(
            OutcomeFact(
                delivery.order_id, delivery.time, *origin, shipment, delivery.defects, place
            )
        )
        return "processed"

    def _address(self, item: Item, address: AddressEvent) -> str:
        # The lookups are never behind this record, so the book gets the id's whole story.
        known = self._lookups.address(address.address_id)
        self._remember(address.address_id, known.encode() if known else None)
        if item.failure:
            return self._dead_letter(item.record, item.failure)
        if known and known.outdates(version_of(address, item.record)):
            return "stale"
        self._output(item, self._topics.addresses_enriched, {"address_id": address.address_id})
        return "processed"

    def _erase(self, record: ConsumerRecord, tombstone: Tombstone) -> str:
        key, send = tombstone.id.encode(), self._outbox.messages.append
        if tombstone.role == "addresses":
            self._remember(tombstone.id, None)
            send(Message(self._topics.addresses_enriched, key, None))
            return "erased"
        outcomes_only = tombstone.role == "deliveries"
        self._fact(Erasure(tombstone.id, *self._origin(record), outcomes_only))
        if not outcomes_only:
            send(Message(self._topics.order_risk, key, None))
            self._revisions.pop(tombstone.id, None)
            self._keep(REVISION + tombstone.id, None)
            for waiting in list(self._waiting[tombstone.id].values()):
                self._end_wait(waiting)
        return "erased"

    def _dead_letter(self, record: ConsumerRecord, error: BadEvent) -> str:
        headers = dead_letter_headers(
            error,
            topic=record.topic,
            partition=record.partition,
            offset=record.offset,
            timestamp=record.timestamp / 1000,
            headers=record.headers,
            group=self._topics.group,
        )
        letter = Message(self._topics.dead_letters, record.key, record.value, headers)
        self._outbox.messages.append(letter)
        self._outbox.causes[error.code] += 1
        return "dead_letter"

    def _output(self, item: Item, topic: str, stated: Mapping[str, object]) -> None:
        assert item.enriched
        value = {**item.enriched, **{name: of for name, of in stated.items() if of is not None}}
        key = item.enriched["id"].encode()
        self._outbox.messages.append(Message(topic, key, orjson.dumps(value)))
        self._outbox.verdicts[item.enriched["verdict"]] += 1

    def _origin(self, record: ConsumerRecord) -> tuple[float, str, int]:
        return min(record.timestamp / 1000, self._now), source_of(record), record.offset

    def _fact(self, fact: Fact) -> None:
        self._outbox.messages.append(Message(self._topics.ledger, None, encode_fact(fact)))

    def _keep(self, key: str, entry: bytes | None) -> None:
        self._outbox.messages.append(Message(self._topics.order_state, key.encode(), entry))

    def _remember(self, address_id: str, entry: bytes | None) -> None:
        self._outbox.messages.append(Message(self._topics.address_book, address_id.encode(), entry))
