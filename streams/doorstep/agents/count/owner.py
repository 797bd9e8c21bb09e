"""The live counting agent's round: tick, count, and now and then publish and checkpoint."""

import asyncio
import logging
import time
from contextlib import suppress

from doorstep.agents import metrics
from doorstep.agents.assignment import Assignment
from doorstep.agents.checkpoint.folder import StateFolder
from doorstep.agents.count.counting import Counting, open_counting
from doorstep.agents.settings import StreamSettings
from doorstep.hotspots import Tick
from doorstep.kafka.reader import Offsets, source_of

TICK_EVERY_S = 2
REST_S = 0.25
# A backlog is taken in parts, between which the agent can checkpoint or hand over.
FACTS_A_ROUND = 20_000

log = logging.getLogger(__name__)


class LedgerOwner:
    """`leaving` is set when the worker is shutting down, as opposed to rebalancing."""

    def __init__(
        self,
        settings: StreamSettings,
        folder: StateFolder,
        assignment: Assignment,
        leaving: asyncio.Event,
    ) -> None:
        self._settings = settings
        self._folder = folder
        self._assignment = assignment
        self._leaving = leaving
        self._earlier_ends: Offsets = {}

    async def run(self) -> None:
        settings, assignment = self._settings, self._assignment
        opened = open_counting(
            settings.connection,
            settings.topics,
            settings.hotspots,
            self._folder,
            assignment.check_fence,
            watching=settings.decoder.topics,
        )
        try:
            async with opened as counting:
                log.info("counting", extra={"ledger_offset": counting.position})
                metrics.ledger_owner.set(1)
                assignment.begin_at({counting.ledger: counting.position})
                await self._count(counting)
                publish = self._leaving.is_set() and await counting.catch_up(FACTS_A_ROUND)
                await self._checkpoint(counting, totals=publish)
        finally:
            metrics.consumer_lag.clear()
            for gauge in (metrics.ledger_owner, metrics.ledger_lag, metrics.watermark):
                gauge.set(0)

    async def _count(self, counting: Counting) -> None:
        ending = self._assignment.ending
        next_tick = next_checkpoint = 0.0
        # An earlier owner may have published up to here, and versions must never go back.
        taken_over_at = (await counting.reader.ends([counting.ledger]))[counting.ledger]
        while not ending.is_set():
            if time.monotonic() >= next_tick:
                await counting.tick(Tick(time.time(), await self._backlogs(counting)))
                next_tick = time.monotonic() + TICK_EVERY_S
            caught_up = await counting.catch_up(FACTS_A_ROUND)
            if time.monotonic() >= next_checkpoint:
                await self._checkpoint(counting, totals=counting.position >= taken_over_at)
                next_checkpoint = time.monotonic() + self._settings.publish_every
            if caught_up:
                with suppress(TimeoutError):
                    await asyncio.wait_for(ending.wait(), REST_S)

    async def _checkpoint(self, counting: Counting, *, totals: bool) -> None:
        await counting.checkpoint(totals=totals)
        # Only for tools that show a group's lag. The offset that counts is inside the checkpoint.
        self._assignment.acknowledge({counting.ledger: counting.position})

    async def _backlogs(self, counting: Counting) -> tuple[str, ...]:
        """The partitions that still hold records which were already there at the last tick.

        A committed offset means that the facts before it are in the ledger, ahead of this tick.
        """
        decoder, reader = self._settings.decoder, counting.reader
        partitions = reader.of(*decoder.topics)
        committed = await reader.committed(self._settings.topics.group, partitions)
        ends = await reader.ends(partitions)
        earlier, self._earlier_ends = self._earlier_ends or ends, ends
        for each in partitions:
            metrics.consumer_lag.labels(*each).set(max(0, ends[each] - committed[each]))
        return tuple(
            source_of(each)
            for each in partitions
            if committed[each] < earlier[each] and decoder.role_of(each.topic) != "addresses"
        )
