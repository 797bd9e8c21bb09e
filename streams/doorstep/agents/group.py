"""Faust's consumer, changed to hand over whole batches and to commit only what it is told to.

As it comes, it reads aborted transactions, acknowledges a record whose agent has failed, commits
one offset gap at a time, and crashes on a failed commit. This file alone uses private parts of
Faust and aiokafka, which is why both are pinned.
"""

import asyncio
import socket
import time
from collections.abc import Callable, Collection, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from faust.transport.drivers import aiokafka as driver

from doorstep.agents.assignment import Assignment, Commits, FencedError
from doorstep.kafka import KafkaConnection
from doorstep.kafka.clients import new_consumer
from doorstep.kafka.reader import Batch
from doorstep.kafka.retries import patiently

T = TypeVar("T")

IDLE_BATCH_MS = 500
HANDOVER_S = 10


@dataclass(frozen=True)
class Membership:
    """The `ledger` partition is assigned but never fetched: its holder is the counter."""

    connection: KafkaConnection
    group: str
    inputs: Collection[str]
    ledger: TopicPartition
    session_timeout: float


class GroupThread(driver.AIOKafkaConsumerThread):
    """Heartbeats go on in this thread while the agents are busy."""

    consumer: "GroupConsumer"
    mundane_level = "debug"

    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        membership = self.consumer.membership
        return new_consumer(
            membership.connection,
            group_id=membership.group,
            # The range assignor gives a one-partition topic to the member whose id sorts first.
            # That is now the oldest worker, so the ledger stays put while others come and go.
            client_id=f"doorstep-{time.time():.3f}-{socket.gethostname()}",
            partition_assignment_strategy=[RangePartitionAssignor],
            session_timeout_ms=int(membership.session_timeout * 1000),
            heartbeat_interval_ms=int(min(1, membership.session_timeout / 4) * 1000),
            rebalance_timeout_ms=3 * HANDOVER_S * 1000,
            metadata_max_age_ms=30_000,
            fetch_max_wait_ms=100,
        )

    async def on_partitions_assigned(self, assigned: set[Any], generation_id: int = 0) -> None:
        if self.consumer.membership.ledger in assigned:
            self._ensure_consumer().pause(self.consumer.membership.ledger)
        await super().on_partitions_assigned(assigned, generation_id)

    async def take(self, size: int) -> tuple[int, Batch]:
        consumer, ledger = self._ensure_consumer(), self.consumer.membership.ledger
        consumer.resume(*(consumer.paused() - {ledger}))
        fetched = await consumer.getmany(timeout_ms=IDLE_BATCH_MS, max_records=size)
        # Nothing is awaited from here on, so the three belong to one and the same assignment.
        rebalances = self.consumer.rebalances
        owned = consumer._subscription.subscription.assignment
        consumed = owned.all_consumed_offsets() if owned else {}
        positions = {each: at.offset for each, at in consumed.items() if each != ledger}
        records = [record for each in fetched if each != ledger for record in fetched[each]]
        if 0 < len(records) < size:
            # With no backlog, a prefetch would hold only the first record to arrive, and the
            # rest would wait for a second batch.
            consumer.pause(*consumer.assignment())
        return rebalances, Batch(records, positions)


class GroupConsumer(driver.Consumer):
    """`held` is None from the start of a rebalance until its end."""

    mundane_level = "debug"
    _thread: GroupThread
    membership: Membership
    on_assignment: Callable[[Assignment], Coroutine[Any, Any, None]]
    held: Assignment | None = None
    rebalances = 0

    def _new_consumer_thread(self) -> GroupThread:
        return GroupThread(self, loop=self.loop, beacon=self.beacon)

    async def join(self) -> None:
        await self.subscribe([*self.membership.inputs, self.membership.ledger.topic])

    async def take(self, size: int) -> tuple[Assignment, Batch] | None:
        """Up to `size` records. The batch is empty after a quiet spell, and None in a rebalance."""
        rebalances, batch = await patiently(
            f"serve the group {self.membership.group}",
            lambda: self._in_thread(self._thread.take(size)),
        )
        while self.held is None and rebalances == self.rebalances and batch.records:
            # The first records of an assignment can overtake the news of it.
            await asyncio.sleep(0.01)
        return (self.held, batch) if self.held and rebalances == self.rebalances else None

    async def on_partitions_revoked(self, revoked: set[Any]) -> None:
        assignment, self.held = self.held, None
        self.rebalances += 1
        if assignment:
            await assignment.end(HANDOVER_S)

    async def on_partitions_assigned(self, assigned: set[Any], generation_id: int = 0) -> None:
        self.held = Assignment([TopicPartition(*each) for each in assigned], self._commit_or_fence)
        await self.on_assignment(self.held)

    async def verify_all_partitions_active(self) -> None:
        """Faust's check for stuck partitions watches a path that these batches don't take."""

    async def _commit_or_fence(self, offsets: Commits) -> None:
        async def attempt() -> None:
            try:
                await self._in_thread(self._thread._ensure_consumer().commit(offsets))
            except (errors.CommitFailedError, errors.IllegalStateError) as error:
                raise FencedError from error

        if offsets:
            await patiently("commit offsets", attempt)

    async def _in_thread(self, call: Coroutine[Any, Any, T]) -> T:
        # Faust's own `call_thread` runs two calls at a time, and can't cancel one.
        return await asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(call, self._thread.thread_loop)
        )
