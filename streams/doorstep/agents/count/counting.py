"""The ledger's owner: it counts the facts, publishes totals and alerts, and checkpoints."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import islice
from typing import Any, TypeVar

import msgspec
import orjson
from aiokafka import ConsumerRecord, TopicPartition

from doorstep.agents import metrics
from doorstep.agents.checkpoint.folder import StateFolder
from doorstep.agents.checkpoint.recovery import Fingerprint, open_store, restore_if_better
from doorstep.agents.checkpoint.snapshots import Manifest, Snapshots
from doorstep.agents.enrich.batches import CheckFence
from doorstep.hotspots import Aggregator, HotspotSettings, Store, Tick, decode_fact, encode_fact
from doorstep.kafka import KafkaConnection, Topics
from doorstep.kafka.publisher import Message, Publisher
from doorstep.kafka.reader import Reader, following
from doorstep.kafka.retries import RefusedError
from doorstep.times import parse_time

T = TypeVar("T")

DAY_S = 86_400
# A larger state waits for as many facts as it has orders, which keeps the cost per fact level.
SNAPSHOT_AFTER_FACTS = 50_000
FACTS_AT_ONCE = 5000
TOTALS_AT_ONCE = 200

log = logging.getLogger(__name__)


class Counting:
    """`reader` follows the ledger and the snapshots. Alerts before `alerts_from` are withheld."""

    def __init__(
        self,
        topics: Topics,
        folder: StateFolder,
        reader: Reader,
        publisher: Publisher,
        check_fence: CheckFence,
        alerts_from: float,
    ) -> None:
        self.ledger = TopicPartition(topics.ledger, 0)
        self.reader = reader
        self._topics = topics
        self._folder = folder
        self._publisher = publisher
        self._check_fence = check_fence
        self._alerts_from = alerts_from
        self._snapshots = Snapshots(topics.snapshots, reader, publisher)
        # One thread, so that even a call whose caller was cancelled ends before the store closes.
        self._thread = ThreadPoolExecutor(1, "count")
        self._store: Store | None = None
        self._fingerprint: Fingerprint | None = None

    async def recover(self, settings: HotspotSettings) -> None:
        self._store = store = await open_store(self._folder, self.ledger, self.reader)
        manifest = await restore_if_better(
            store, self.ledger, self.reader, self._snapshots, self._in_thread
        )
        self._aggregator = await self._in_thread(Aggregator, settings, store)
        await self._plan_snapshot(manifest or Manifest("", 0, -1, time.time()))
        self.position = self._aggregator.offset + 1

    async def close(self) -> None:
        if self._store:
            await self._in_thread(self._store.close)
        self._thread.shutdown()

    async def tick(self, tick: Tick) -> None:
        """The clock goes through the ledger too, so that any owner reaches the same result."""
        await self._check_fence()
        await self._publisher.publish([Message(self.ledger.topic, None, encode_fact(tick))])

    async def catch_up(self, at_most: float = math.inf) -> bool:
        """Counts the ledger's news, and says whether that took it to the end."""
        ledger = self.ledger
        end = (await self.reader.ends([ledger]))[ledger]
        stop = int(min(end, self.position + at_most))
        async for batch in self.reader.read({ledger: self.position}, {ledger: stop}, FACTS_AT_ONCE):
            if batch.records:
                await self._in_thread(self._apply, batch.records)
            self.position = batch.positions[ledger]
            metrics.ledger_lag.set(end - self.position)
            await self._publish(await self._in_thread(self._take_alerts))
        return stop == end

    async def checkpoint(self, *, totals: bool = True) -> None:
        """Each step is safe to repeat, and none starts before the one above it has succeeded.

        A failure anywhere leaves the last checkpoint in force, and the facts since are counted
        again from there. Totals are not increments, so publishing them twice changes nothing.
        """
        if totals:
            await self._publish_totals()
        await self._in_thread(self._save_fingerprint)
        await self._in_thread(self._aggregator.checkpoint)
        if totals and self._is_snapshot_due():
            manifest = await self._write_snapshot()
            await self._trim(manifest)
            await self._plan_snapshot(manifest)

    def _apply(self, records: list[ConsumerRecord]) -> None:
        aggregator = self._aggregator
        with metrics.stage_seconds.labels("count").time():
            aggregator.apply([(record.offset, decode_fact(record.value)) for record in records])
        self._fingerprint = Fingerprint.of(records[-1])
        metrics.late_events.inc(aggregator.counters.pop("late", 0))
        metrics.future_events.inc(aggregator.counters.pop("future", 0))
        metrics.watermark.set(aggregator.watermark or 0)

    def _take_alerts(self) -> list[Message]:
        messages = []
        for alert in self._aggregator.take_alerts():
            if parse_time(alert["time"]) >= self._alerts_from:
                key = alert["alert_id"].encode()
                messages.append(Message(self._topics.hotspot_alerts, key, orjson.dumps(alert)))
                metrics.alerts.labels(alert["state"]).inc()
        return messages

    async def _publish_totals(self) -> None:
        """In parts, so that orders get the processor too. They grow, so a large map ends soon."""
        with metrics.stage_seconds.labels("totals").time():
            await self._publish(await self._in_thread(self._take_alerts))
            changes, sent = await self._in_thread(self._aggregator.take_hotspots), 0
            while part := [
                Message(self._topics.hotspots, key.encode(), total and orjson.dumps(total))
                for key, total in islice(changes, max(TOTALS_AT_ONCE, sent // 32))
            ]:
                await self._publish(part)
                sent += len(part)

    async def _publish(self, messages: list[Message]) -> None:
        if messages:
            await self._check_fence()
            await self._publisher.publish(messages)

    def _save_fingerprint(self) -> None:
        if self._fingerprint:
            unfinished = self._folder.fingerprint.with_suffix(".new")
            unfinished.write_bytes(msgspec.json.encode(self._fingerprint))
            unfinished.replace(self._folder.fingerprint)

    async def _plan_snapshot(self, last: Manifest) -> None:
        orders = await self._in_thread(getattr, self._store, "orders")
        self._snapshot_at = last.ledger + max(SNAPSHOT_AFTER_FACTS, orders)
        self._snapshot_by = last.time + DAY_S

    def _is_snapshot_due(self) -> bool:
        return self.position > self._snapshot_at or time.time() > self._snapshot_by

    async def _write_snapshot(self) -> Manifest:
        assert self._store
        await self._check_fence()
        opened = self._store.snapshot()
        snapshot = await self._in_thread(opened.__enter__)

        async def chunks() -> AsyncIterator[bytes]:
            while chunk := await self._in_thread(next, snapshot.chunks, None):
                yield chunk

        try:
            manifest = await self._snapshots.write(chunks(), snapshot.offset, time.time())
        finally:
            await self._in_thread(opened.__exit__, None, None, None)
        log.info("wrote a snapshot", extra={"ledger_offset": manifest.ledger})
        return manifest

    async def _trim(self, manifest: Manifest) -> None:
        """A day of the ledger is kept behind the snapshot, for an owner that is being replaced."""
        recent = await self.reader.first_since(self.ledger, time.time() - DAY_S)
        try:
            await self.reader.trim(self._snapshots.partition, before=manifest.first)
            before = manifest.ledger if recent is None else min(recent, manifest.ledger)
            await self.reader.trim(self.ledger, before=max(0, before))
        except RefusedError as error:
            log.error("the internal topics will grow", extra={"cause": str(error)})

    async def _in_thread(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)


@asynccontextmanager
async def open_counting(
    connection: KafkaConnection,
    topics: Topics,
    settings: HotspotSettings,
    folder: StateFolder,
    check_fence: CheckFence,
    *,
    watching: Iterable[str] = (),
    alerts_from: float = 0,
) -> AsyncIterator[Counting]:
    """`watching` names more topics whose offsets the caller will ask the reader for."""
    async with AsyncExitStack() as stack:
        followed = [topics.ledger, topics.snapshots, *watching]
        reader = await stack.enter_async_context(following(connection, followed))
        publisher = await stack.enter_async_context(Publisher(connection))
        counting = Counting(topics, folder, reader, publisher, check_fence, alerts_from)
        stack.push_async_callback(counting.close)
        await counting.recover(settings)
        yield counting
