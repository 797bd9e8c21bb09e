"""Takes a batch of input records all the way to outputs that the broker has confirmed."""

import logging
import time
from collections.abc import Awaitable, Callable, Collection, Sequence

import msgspec
from aiokafka import ConsumerRecord

from doorstep.agents import metrics
from doorstep.agents.enrich.follower import Follower, decode
from doorstep.agents.enrich.lookups import Lookups
from doorstep.agents.enrich.routing import Item, Outbox, OverrideChanged, Router
from doorstep.agents.enrich.scoring import Scorer
from doorstep.kafka import Topics
from doorstep.kafka.publisher import Message, Publisher
from doorstep.kafka.retries import TOO_LARGE, RefusedError
from doorstep.overrides import Override
from doorstep.sources import Decoder
from doorstep.sources.dead_letters import without_cause

BATCH_RECORDS = 1024
# Kafka's default limit, less room for a batch's own header.
LETTER_BYTES = 1_000_000

log = logging.getLogger(__name__)
NewRouter = Callable[[Lookups, float], Router]
# Returns only if this process is still the one that should write.
CheckFence = Callable[[], Awaitable[None]]


class Enrichment:
    def __init__(
        self,
        topics: Topics,
        decoder: Decoder,
        follower: Follower,
        scorer: Scorer,
        publisher: Publisher,
        new_router: NewRouter,
    ) -> None:
        self._topics = topics
        self._decoder = decoder
        self._follower = follower
        self._scorer = scorer
        self._publisher = publisher
        self._new_router = new_router

    async def process(
        self, records: Sequence[ConsumerRecord], sources: Collection[str], check_fence: CheckFence
    ) -> None:
        """The records' offsets may be committed once this returns, and no sooner.

        Orders from `sources` whose wait for an address is over go along with the batch.
        """
        with metrics.stage_seconds.labels("follow").time():
            await self._follower.catch_up()
        router = self._new_router(self._follower.lookups, time.time())
        items = self._released(sources)
        if not items and not records:
            return
        with metrics.stage_seconds.labels("decode").time():
            items += map(self._item, records)
            for item in items:
                item.request = router.request(item)
        await self._scorer.score(items)
        with metrics.stage_seconds.labels("route").time():
            outbox = router.route(items)
        await check_fence()
        with metrics.stage_seconds.labels("publish").time():
            await self._publish(outbox.messages)
            await self._publish(outbox.afterwards)
        await self._mend(items, check_fence)
        _report(outbox, records)

    async def _mend(self, items: list[Item], check_fence: CheckFence) -> None:
        """An address that an override republished may have landed after its owner's newer word.

        Without this, an erased address would stay in the compacted topic for good.
        """
        while any(item.republished_id for item in items):
            await self._follower.catch_up()
            router = self._new_router(self._follower.lookups, time.time())
            items = router.overtaken(items)
            await self._scorer.score(items)
            await check_fence()
            await self._publish(router.route(items).messages)

    def _released(self, sources: Collection[str]) -> list[Item]:
        due = self._follower.lookups.due(sources, time.time(), BATCH_RECORDS)
        return [Item(order.record, decode(self._decoder, order.record), order) for order in due]

    def _item(self, record: ConsumerRecord) -> Item:
        if record.topic != self._topics.address_overrides:
            return Item(record, decode(self._decoder, record))
        if failure := self._follower.bad_overrides.get((record.partition, record.offset)):
            return Item(record, failure)
        return Item(record, OverrideChanged(_overridden_id(record)))

    async def _publish(self, messages: list[Message]) -> None:
        try:
            await self._publisher.publish(messages)
        except RefusedError as error:
            if not isinstance(error.__cause__, TOO_LARGE):
                raise
            log.error("the dead-letters topic refused a large record: raise its max.message.bytes")
            await self._publisher.publish([self._shortened(message) for message in messages])

    def _shortened(self, message: Message) -> Message:
        """A letter too large for its topic keeps only the headers that say where the record is."""
        parts = [message.key, message.value, *(value for _, value in message.headers)]
        size = sum(len(part or b"") for part in parts)
        if message.topic != self._topics.dead_letters or size < LETTER_BYTES:
            return message
        own = without_cause(message.headers)
        cause = [header for header in message.headers if header not in own]
        key = message.key and message.key[:1000]
        return Message(message.topic, key, b"", [*cause, ("doorstep.truncated", b"true")])


def _overridden_id(record: ConsumerRecord) -> str:
    """A deleted override has only its key to go by."""
    try:
        if record.value is not None:
            return str(msgspec.json.decode(record.value, type=Override).address_id or "")
        return str((record.key or b"").decode())
    except ValueError:
        # Compacted away before this worker's follower could have refused it.
        return ""


def _report(outbox: Outbox, records: Sequence[ConsumerRecord]) -> None:
    for (topic, outcome), count in outbox.outcomes.items():
        metrics.events.labels(topic, outcome).inc(count)
    for metric, counts in (
        (metrics.verdicts, outbox.verdicts),
        (metrics.risk_tiers, outbox.tiers),
        (metrics.dead_letters, outbox.causes),
    ):
        for label, count in counts.items():
            metric.labels(label).inc(count)
    if outbox.causes:
        log.warning("sent records to the dead letters", extra={"causes": dict(outbox.causes)})
    if records:
        metrics.latency.observe(max(0, time.time() - min(r.timestamp for r in records) / 1000))
