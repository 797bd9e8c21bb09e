"""The Faust app: one agent enriches batches, and the other takes over and counts partitions."""

import asyncio
import logging
from collections.abc import AsyncIterable, Awaitable, Iterable
from dataclasses import dataclass, field
from typing import Any

import faust
from aiokafka import TopicPartition
from faust.app import BootStrategy

from doorstep.agents import metrics
from doorstep.agents.assignment import Assignment
from doorstep.agents.assignor import StickyByNumber
from doorstep.agents.group import GroupConsumer, Membership
from doorstep.agents.settings import StreamSettings
from doorstep.agents.stalls import PROBE_EVERY_S, Stalls
from doorstep.agents.state import WorkerState
from doorstep.agents.webhook import post_alerts
from doorstep.kafka.reader import Batch
from doorstep.sources.forgotten import keep_compacting

DRAIN_S = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PendingBatch:
    """A batch on its way to the agent. The agent takes the next once this one is `routed`."""

    assignment: Assignment
    batch: Batch
    routed: asyncio.Event = field(default_factory=asyncio.Event)


class AgentsOnly(BootStrategy):
    """No tables, which count twice after a crash, and no web server, which would show them."""

    def server(self) -> Iterable[Any]:
        return [self.app.agents, self.app.consumer]


class App(faust.App):
    BootStrategy = AgentsOnly
    consumer: GroupConsumer
    mundane_level = "debug"

    def _new_consumer(self) -> GroupConsumer:
        return GroupConsumer(
            self.transport,
            callback=self.topics.on_message,
            on_partitions_revoked=self._on_partitions_revoked,
            on_partitions_assigned=self._on_partitions_assigned,
            loop=self.loop,
            beacon=self.beacon,
        )

    async def on_first_start(self) -> None:
        """Faust would make a folder for its tables in the working directory."""

    async def on_stop(self) -> None:
        """Faust would drain its streams, which `Agents.drain` has done."""


class Agents:
    """Any failure in an agent ends up in `failure`. Faust would restart it at the next batch."""

    def __init__(self, settings: StreamSettings, state: WorkerState) -> None:
        self._settings = settings
        self._state = state
        self._in_hand: set[asyncio.Task[None]] = set()
        self.stalls = Stalls()
        metrics.stalled.set_function(lambda: self.stalls.seconds)
        self._leaving = asyncio.Event()
        self._enriched_for: Assignment | None = None
        self.joined = asyncio.Event()
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        topics = settings.topics
        self._app = app = App(topics.group, web_enabled=False, stream_wait_empty=False)
        # Faust types a channel as holding events, but passes any other value on as it is.
        self._batches: Any = app.channel(maxsize=1)
        self._assignments: Any = app.channel()
        app.agent(self._batches, name="enrich")(self._enrich)
        app.agent(self._assignments, name="count")(self._count)
        app.consumer.on_assignment = self._on_assignment
        app.consumer.membership = Membership(
            settings.connection,
            topics.group,
            inputs=[*settings.decoder.topics, topics.address_overrides],
            ledger=topics.ledger,
            assignor=StickyByNumber(state.folder.partitions()),
            session_timeout=settings.session_timeout,
        )

    @property
    def in_group(self) -> bool:
        assignment = self._app.consumer.held
        return assignment is not None and not assignment.ending.is_set()

    async def start(self) -> None:
        await self._app.start()
        self._app.flow_control.resume()
        await self._app.consumer.join()
        self._feeding = asyncio.create_task(self._watched(self._feed()))
        compacting = keep_compacting(self._settings.connection, self._settings.topics)
        beside = self._probe(), compacting, self._state.signals.follow()
        self._beside = [asyncio.create_task(self._watched(work)) for work in beside]
        self._posting = asyncio.create_task(self._watched(self._post_alerts()))

    async def drain(self) -> None:
        """Finishes the batch in hand, counts and publishes what is in the ledger, and commits."""
        self._leaving.set()
        await asyncio.wait([self._feeding], timeout=DRAIN_S / 2)
        if assignment := self._app.consumer.held:
            await assignment.end(DRAIN_S / 2)

    async def stop(self) -> None:
        """Leaves the group, so that the others take over at once."""
        self._leaving.set()
        for task in (self._feeding, *self._beside):
            task.cancel()
        if assignment := self._app.consumer.held:
            await assignment.end(0)
        self._posting.cancel()
        await self._app.stop()
        await asyncio.wait([self._posting, *self._beside])

    async def _post_alerts(self) -> None:
        settings = self._settings
        if settings.alert_webhook:
            await post_alerts(settings.connection, settings.topics, settings.alert_webhook)

    async def _on_assignment(self, assignment: Assignment) -> None:
        if self._leaving.is_set():
            # Work that began now would outlive the worker's files and its place in the group.
            return
        log.info("assigned", extra={"partitions": assignment.sources})
        self._state.restorer.pause()
        self.joined.set()
        await self._assignments.put(assignment)

    async def _feed(self) -> None:
        """Reads at most one batch ahead, so a slow Triton shows as lag and not as memory."""
        settings, clock = self._settings, asyncio.get_running_loop().time
        earlier = None
        while not self._leaving.is_set():
            taken = await self._app.consumer.take(settings.batch_size, self._state.restorer.ready)
            if earlier:
                await earlier.routed.wait()
            # Committing before a migration would wipe the notes that it reads from the commits.
            if taken and self._state.deployment and not self._leaving.is_set():
                earlier, started = PendingBatch(*taken), clock()
                await self._batches.put(earlier)
                if len(earlier.batch.records) < settings.batch_size:
                    # With no backlog, reading ahead would make the next records wait twice.
                    await earlier.routed.wait()
                    await asyncio.sleep(max(0, settings.batch_wait - (clock() - started)))
        if earlier:
            await earlier.routed.wait()

    async def _enrich(self, batches: AsyncIterable[PendingBatch]) -> None:
        async for pending in batches:
            task = asyncio.create_task(self._see_through(pending))
            self._in_hand.add(task)
            task.add_done_callback(self._in_hand.discard)
            await pending.routed.wait()

    async def _see_through(self, pending: PendingBatch) -> None:
        await self._watched(pending.assignment.run(self._enrich_batch(pending)))
        if not self.failure.done():
            pending.routed.set()

    async def _enrich_batch(self, pending: PendingBatch) -> None:
        assignment, batch, enrichment = pending.assignment, pending.batch, self._state.enrichment
        if assignment is not self._enriched_for:
            await enrichment.begin(self._inputs_of(assignment), assignment.check_fence)
            self._enriched_for = assignment
        firsts = {(each.topic, each.partition): each.offset for each in reversed(batch.records)}
        assignment.begin_at(
            batch.positions | {TopicPartition(*each): offset for each, offset in firsts.items()}
        )
        is_full = len(batch.records) >= self._settings.batch_size
        await enrichment.process(batch, is_full=is_full, on_routed=pending.routed.set)
        assignment.acknowledge(batch.positions)
        pending.routed.set()
        await assignment.commit_if_due()

    async def _count(self, assignments: AsyncIterable[Assignment]) -> None:
        async for assignment in assignments:
            await self._watched(assignment.run(self._state.serve(assignment, self._leaving)))

    async def _probe(self) -> None:
        """A fetch from a frozen broker looks just like one from a quiet topic. This does not."""
        while True:
            await asyncio.sleep(PROBE_EVERY_S)
            assignment = self._app.consumer.held
            inputs = self._inputs_of(assignment) if assignment else []
            inputs = [each for each in inputs if each.partition in self._state.restorer.ready]
            ends = await self._state.follower.reader.ends(inputs) if inputs else {}
            positions = assignment.acknowledged if assignment else {}
            self.stalls.observe({each: positions.get(each, 0) for each in inputs}, ends)

    def _inputs_of(self, assignment: Assignment) -> list[TopicPartition]:
        return sorted(
            each for each in assignment.partitions if each.topic != self._settings.topics.ledger
        )

    async def _watched(self, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:
            if not self.failure.done():
                self.failure.set_exception(error)
