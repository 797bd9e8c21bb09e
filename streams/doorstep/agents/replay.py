"""Backfills a range of event time into topics of its own, with the worker's own two stages.

It joins no group. Its progress is kept as the offsets of its own namespace's group, so a second
run goes on from there, on any host.
"""

import hashlib
import math
import shutil
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from aiokafka import AIOKafkaConsumer, OffsetAndMetadata
from tqdm import tqdm

from doorstep.agents.counting import Counting, open_counting
from doorstep.agents.enrichment import Enrichment
from doorstep.agents.folder import claim_folder
from doorstep.agents.follower import open_follower
from doorstep.agents.lookups import Lookups
from doorstep.agents.publisher import Publisher
from doorstep.agents.reading import Offsets, Reader, following, source_of
from doorstep.agents.retries import patiently
from doorstep.agents.routing import Item, Outbox, Router
from doorstep.agents.scoring import Scorer
from doorstep.agents.settings import StreamSettings
from doorstep.agents.topics import prepare_topics
from doorstep.bundle import Bundle
from doorstep.enrich import Pipeline, Request
from doorstep.errors import DoorstepError
from doorstep.events import AddressEvent, BadEvent, DeliveryEvent, Filtered, OrderEvent
from doorstep.hotspots import Tick
from doorstep.hotspots.clock import LIVE
from doorstep.sources import KafkaConnection, Topics
from doorstep.sources.reader import open_reader
from doorstep.times import format_time

SAVE_EVERY_S = 2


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


class Progress:
    """For each partition, the next offset, and in its metadata the end and the replay's terms."""

    def __init__(self, consumer: AIOKafkaConsumer, terms: str) -> None:
        self._consumer = consumer
        self._terms = terms
        self.positions: Offsets = {}
        self.ends: Offsets = {}

    async def load(self, reader: Reader, topics: Topics, resume: bool) -> None:
        self._consumer.assign(reader.partitions)
        self._consumer.pause(*reader.partitions)
        self.positions = await reader.starts(reader.partitions)
        self.ends = await reader.ends(reader.partitions)
        commits = await reader.commits(topics.group, reader.partitions) if resume else {}
        for partition, saved in commits.items():
            terms, _, end = saved.metadata.partition(" ")
            if terms != self._terms:
                raise DoorstepError(
                    f"{topics.namespace} was filled with another range, bundle or settings: "
                    "choose another --into"
                )
            self.positions[partition], self.ends[partition] = saved.offset, int(end)
        await self.save()

    async def save(self) -> None:
        offsets = {
            partition: OffsetAndMetadata(offset, f"{self._terms} {self.ends[partition]}")
            for partition, offset in self.positions.items()
        }
        await patiently("commit offsets", lambda: self._consumer.commit(offsets))

    @property
    def left(self) -> Offsets:
        return {
            each: end - at for each, end in self.ends.items() if (at := self.positions[each]) < end
        }


@asynccontextmanager
async def _open_progress(
    connection: KafkaConnection, topics: Topics, reader: Reader, terms: object, resume: bool
) -> AsyncIterator[Progress]:
    consumer = AIOKafkaConsumer(
        **connection.aiokafka_arguments(), group_id=topics.group, enable_auto_commit=False
    )
    async with consumer:
        progress = Progress(consumer, hashlib.sha256(repr(terms).encode()).hexdigest()[:16])
        await progress.load(reader, topics, resume)
        yield progress


async def replay(
    settings: StreamSettings,
    pipeline: Pipeline,
    period: Period,
    into: Topics,
    warn: Callable[[str], None],
) -> Counter[str]:
    """Returns what became of the records that this run read. `settings` has the live topics."""
    connection, decoder = settings.connection, settings.decoder
    existing = await _existing_topics(connection)
    sources = [name for name in decoder.topics if name in existing]
    if not sources:
        raise DoorstepError(f"nothing to replay: Kafka has none of {', '.join(decoder.topics)}")
    cluster = await prepare_topics(connection, into, (), settings.partitions)
    tally: Counter[str] = Counter()
    scorer = Scorer(pipeline)
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        reader = await enter(following(connection, sources))
        terms = (period, pipeline.bundle.id, settings.hotspots, sorted(decoder.topics))
        # The group's offsets outlive the topics that they describe.
        resume = into.ledger in existing
        progress = await enter(_open_progress(connection, into, reader, terms, resume))
        await _warn_of_lost_records(reader, period, warn)
        folder = stack.enter_context(claim_folder(settings.state_dir, into.namespace))
        folder.adopt(cluster.id)
        # Its copy of the addresses would outlive any erasure, and a second run can rebuild it.
        stack.callback(shutil.rmtree, folder.path)
        follower = await enter(
            open_follower(
                connection,
                decoder,
                into,
                live=settings.topics,
                existing=cluster.topics,
                path=folder.lookups,
                put_override=scorer.put_override,
            )
        )
        enrichment = Enrichment(
            into,
            decoder,
            follower,
            scorer,
            await enter(Publisher(connection)),
            lambda lookups, now: ReplayRouter(into, lookups, now, period, pipeline.bundle, tally),
        )
        counting = await enter(
            open_counting(
                connection, into, settings.hotspots, folder, _unrivalled, alerts_from=period.start
            )
        )
        await _run(settings, period, reader, progress, enrichment, counting)
    return tally


async def _run(
    settings: StreamSettings,
    period: Period,
    reader: Reader,
    progress: Progress,
    enrichment: Enrichment,
    counting: Counting,
) -> None:
    async def count(*, final: bool) -> None:
        await progress.save()
        timed = (
            each for each in progress.left if settings.decoder.role_of(each.topic) != "addresses"
        )
        await counting.tick(Tick(period.clock(), tuple(map(source_of, timed)), final))
        await counting.catch_up()
        # Totals from part of the range would only mislead, so they come once, at the end.
        await counting.checkpoint(totals=final)

    next_save = time.monotonic() + SAVE_EVERY_S
    total = sum(progress.left.values())
    with tqdm(total=total, desc="replay", unit=" records", mininterval=1, disable=not total) as bar:
        async for batch in reader.read(progress.positions, progress.ends, settings.batch_size):
            await enrichment.process(batch.records, (), _unrivalled)
            progress.positions |= batch.positions
            bar.update(total - sum(progress.left.values()) - bar.n)
            if time.monotonic() >= next_save:
                await count(final=False)
                next_save = time.monotonic() + SAVE_EVERY_S
    await count(final=True)


async def _unrivalled() -> None:
    """A replay has no group to be ousted from."""


async def _existing_topics(connection: KafkaConnection) -> set[str]:
    async with open_reader(connection) as reader:
        return set(await reader.partitions())


async def _warn_of_lost_records(
    reader: Reader, period: Period, warn: Callable[[str], None]
) -> None:
    starts, ends = await reader.starts(reader.partitions), await reader.ends(reader.partitions)
    kept_from: dict[str, float] = {}
    for partition, start in starts.items():
        if start > 0:
            first = await reader.first_from(partition, start, ends[partition])
            since = first.timestamp / 1000 if first else time.time()
            kept_from[partition.topic] = max(since, kept_from.get(partition.topic, -math.inf))
    for topic, since in kept_from.items():
        if since > period.start - period.warm_up:
            what = "the range" if since > period.start else "the warm-up"
            warn(
                f"{what} starts before the retention of {topic}, "
                f"which has dropped records written before {format_time(since)}"
            )
