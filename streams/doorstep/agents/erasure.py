"""Finds a person's records on every topic, and tombstones them on Doorstep's own.

The sources are the shop's, and other programs read them, so nothing is written there.
"""

import time
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from aiokafka import TopicPartition
from msgspec.structs import replace

from doorstep.address import MAX_LENGTH
from doorstep.agents.enrich.entries import (
    REVISION,
    Delivered,
    KnownAddress,
    RecentOrder,
    WaitingOrder,
    decode_entry,
)
from doorstep.enrich import Pipeline
from doorstep.events import BadEvent, Event, Filtered, Tombstone
from doorstep.kafka import KafkaConnection, Topics
from doorstep.kafka.admin.metadata import describe_configs
from doorstep.kafka.plan import DAY_MS
from doorstep.kafka.publisher import Message, Publisher
from doorstep.kafka.reader import Reader, Record, open_reader
from doorstep.kafka.topics import FORGOTTEN
from doorstep.orders import Erasure, encode_fact
from doorstep.overrides import Override
from doorstep.sources import Decoder
from doorstep.sources.codecs.outputs import OutputReader
from doorstep.sources.letters import Letter
from doorstep.suppression import Suppression

# Kafka writes "never" as the largest number that it has.
NEVER_MS = 36_500 * DAY_MS


class Mention(msgspec.Struct):
    """As much of a record as it takes to tell whose it is. An enriched record decodes as one."""

    order_id: str | None = None
    address_id: str | None = None
    customer_id: str | None = None
    input: str | None = None
    country: str | None = None
    more_texts: tuple[str | None, ...] = ()

    @property
    def texts(self) -> set[tuple[str, str | None]]:
        """Each with its country and without, since a request may be worded either way."""
        trimmed = (text.strip()[:MAX_LENGTH] for text in (self.input, *self.more_texts) if text)
        return {(text, country) for text in trimmed if text for country in (self.country, None)}


class Subject:
    """The person to forget. It learns the ids of their orders and addresses as it meets them."""

    def __init__(self, asked: Suppression, customers: Collection[str], pipeline: Pipeline) -> None:
        self.orders: set[str] = set()
        self.addresses: set[str] = set()
        self._asked = asked
        self._customers = frozenset(customers)
        self._pipeline = pipeline
        # By hash, since a shop's topics hold millions of texts.
        self._is_theirs: dict[int, bool] = {}

    def read(self, mentions: Iterable[Mention]) -> None:
        """Cleans their texts as one batch. It must come before `owns`."""
        if not self._asked.addresses:
            return
        texts = {text for mention in mentions for text in mention.texts}
        if new := [text for text in texts if hash(text) not in self._is_theirs]:
            lines, countries = zip(*new, strict=True)
            for text, address in zip(
                new, self._pipeline.clean(lines, countries=countries), strict=True
            ):
                self._is_theirs[hash(text)] = self._asked.covers_address(address)

    def owns(self, mention: Mention) -> bool:
        is_theirs = (
            mention.order_id in self.orders
            or mention.address_id in self.addresses
            or mention.customer_id in self._customers
            or self._asked.covers_order(mention.order_id)
            or any(self._is_theirs.get(hash(text)) for text in mention.texts)
        )
        # To forget one order is not to forget the saved address that it went to.
        if is_theirs and mention.order_id:
            self.orders.add(mention.order_id)
        elif is_theirs and mention.address_id:
            self.addresses.add(mention.address_id)
        return is_theirs


class Remaining(NamedTuple):
    records: int
    until: str


@dataclass
class Erased:
    orders: Collection[str] = ()
    tombstones: Counter[str] = field(default_factory=Counter)
    remaining: dict[str, Remaining] = field(default_factory=dict)
    unprocessed: int = 0
    unreadable: Counter[str] = field(default_factory=Counter)


class _Search:
    def __init__(
        self, reader: Reader, topics: Topics, decoder: Decoder, outputs: OutputReader
    ) -> None:
        self._reader, self._topics, self._decoder, self._outputs = reader, topics, decoder, outputs
        self.result = Erased()
        self.held: Counter[str] = Counter()
        # The records of theirs that no tombstone follows, by topic, partition and key.
        self.standing: dict[tuple[str, int, bytes], None] = {}

    async def run(self, subject: Subject) -> None:
        """Addresses come before the orders that name them, and orders before what follows them."""
        topics, decoder = self._topics, self._decoder
        spans = await self._reader.spans(decoder.topics)
        committed = await self._reader.committed(topics.group, list(spans)) if spans else {}
        names = (
            topics.address_overrides,
            *(*decoder.topics_of("addresses"), topics.address_book, topics.addresses_enriched),
            *(*decoder.topics_of("orders"), topics.open_orders, topics.order_risk),
            *decoder.topics_of("deliveries"),
        )
        # An edit can show that the order's earlier records were theirs too.
        for name in names:
            async for _, mention in self._mentions(name, subject):
                if mention:
                    subject.owns(mention)
        self.result.unreadable.clear()
        for name in (*names, topics.order_state, topics.dead_letters):
            async for record, mention in self._mentions(name, subject):
                place = (record.topic, record.partition, record.key)
                if record.value is None:
                    self.standing.pop(place, None)
                elif mention and subject.owns(mention):
                    self.held[name] += 1
                    if name in decoder.sources:
                        position = committed.get(TopicPartition(name, record.partition), 0)
                        self.result.unprocessed += record.offset >= position
                    elif name != topics.dead_letters and record.key:
                        self.standing[place] = None

    async def _mentions(
        self, topic: str, subject: Subject
    ) -> AsyncIterator[tuple[Record, Mention | None]]:
        async for records in self._reader.scan(await self._reader.spans([topic])):
            mentions: list[Mention | None] = []
            for record in records:
                try:
                    mentions.append(None if record.value is None else await self._mention(record))
                except (BadEvent, msgspec.DecodeError, UnicodeDecodeError):
                    mentions.append(None)
                    self.result.unreadable[topic] += 1
            subject.read(filter(None, mentions))
            for pair in zip(records, mentions, strict=True):
                yield pair

    async def _mention(self, record: Record) -> Mention | None:
        topics, topic = self._topics, record.topic
        if topic in self._decoder.sources:
            return self._from_source(topic, record)
        if topic == topics.dead_letters:
            letter = Letter.of(record)
            is_ours = letter is not None and letter.topic in self._decoder.sources
            return self._from_source(letter.topic, record) if letter and is_ours else None
        key = (record.key or b"").decode()
        if topic == topics.address_book:
            versions = decode_entry(record.value, KnownAddress).versions
            texts, country = tuple(each.text for each in versions), versions[-1].country or None
            return Mention(address_id=key, country=country, more_texts=texts)
        if topic == topics.open_orders:
            recent: RecentOrder | Delivered = decode_entry(record.value, RecentOrder | Delivered)
            if isinstance(recent, Delivered):
                return None
            return _of_event(recent.open.order) if recent.open else Mention(key)
        if topic == topics.order_state:
            if key.startswith(REVISION):
                return Mention(key.removeprefix(REVISION))
            waiting = decode_entry(record.value, WaitingOrder)
            return Mention(waiting.order_id, waiting.address_id)
        if topic == topics.address_overrides:
            pin = msgspec.json.decode(record.value, type=Override)
            order_id, address_id = (of and str(of) for of in (pin.order_id, pin.address_id))
            return Mention(
                order_id or None, address_id or None, None, pin.address or key, None, (pin.text,)
            )
        value = await self._outputs.as_json(topic, record.value)
        named = "order_id" if topic == topics.order_risk else "address_id"
        return replace(msgspec.json.decode(value or b"", type=Mention), **{named: key})

    def _from_source(self, topic: str, record: Record) -> Mention | None:
        try:
            return _of_event(
                self._decoder.decode(topic, record.key, record.value, record.headers, 0)
            )
        except BadEvent as error:
            if error.order:
                return _of_event(error.order)
            raise


def _of_event(event: Event) -> Mention | None:
    if isinstance(event, Tombstone | Filtered):
        return None
    names = ("order_id", "address_id", "customer_id")
    order_id, address_id, customer_id = (getattr(event, name, None) for name in names)
    return Mention(order_id, address_id, customer_id, event.address, event.country)


async def erase(
    connection: KafkaConnection, topics: Topics, decoder: Decoder, subject: Subject
) -> Erased:
    """Needs no worker to be running. Repeating it does no harm."""
    async with open_reader(connection) as reader, Publisher(connection) as publisher:
        search = _Search(reader, topics, decoder, OutputReader(connection.registry, topics))
        await search.run(subject)
        tombstones = [
            Message(topic, key, None, [(FORGOTTEN, b"true")], partition)
            for topic, partition, key in search.standing
        ]
        facts, now = [], time.time()
        if topics.ledger in await reader.topics():
            search.result.orders = sorted(subject.orders)
            facts = [Erasure(each, now, "forget", int(now * 1000)) for each in search.result.orders]
        # What a worker could publish again goes first: an open order, or a saved address.
        outputs = (topics.order_risk, topics.addresses_enriched)
        await publisher.publish([each for each in tombstones if each.topic not in outputs])
        await publisher.publish([Message(topics.ledger, None, encode_fact(each)) for each in facts])
        await publisher.publish([each for each in tombstones if each.topic in outputs])
        search.result.tombstones.update(each.topic for each in tombstones)

        configs = await describe_configs(reader.admin, "topic", search.held) if search.held else {}
        for topic, count in search.held.items():
            is_tombstoned = topic not in decoder.sources and topic != topics.dead_letters
            search.result.remaining[topic] = Remaining(
                count, _until(configs.get(topic), is_tombstoned)
            )
        if facts:
            until = "without the address, until the workers trim it, in about 2 days"
            search.result.remaining[topics.ledger] = Remaining(len(facts), until)
    return search.result


def _until(config: dict[str, str] | None, is_tombstoned: bool) -> str:
    """By the topic's real settings, where this login may see them."""
    how = "compaction" if is_tombstoned else "retention"
    if config is None:
        return f"until {how} removes them"
    policy = config.get("cleanup.policy", "")
    if is_tombstoned and "compact" in policy:
        limit = int(config.get("max.compaction.lag.ms") or NEVER_MS)
    elif "delete" in policy and int(config.get("retention.ms") or -1) >= 0:
        how, limit = "retention", int(config["retention.ms"])
    else:
        return "until you remove them: nothing in its settings will"
    within = f", in about {limit / DAY_MS:.3g} days" if limit < NEVER_MS else ", with no deadline"
    return f"until {how} removes them{within}"
