"""Keeps a worker's pipeline level with the stream: overrides, reviews, signals and new doors."""

import asyncio
import time
from collections.abc import Iterable, Mapping

import msgspec

from doorstep.agents import metrics
from doorstep.agents.enrich.scoring import Scorer
from doorstep.agents.logs import describe
from doorstep.agents.rescore.changes import OVERRIDDEN, address_id_tag, address_tag, order_tag
from doorstep.common.errors import DoorstepError
from doorstep.enrich.learned import Learned
from doorstep.enrich.learning import Learner
from doorstep.enrich.overrides import Override
from doorstep.enrich.reviews import reviewed_order
from doorstep.kafka.reader import Reader

FOLLOW_EVERY_S = 0.25
SAVE_EVERY_S = 5
# A worker counts its own orders for one to two of these, by when the ledger has.
AGE_LINKS_EVERY_S = 15
PAGES_A_FETCH = 100
# Orders wait while these are learned.
PAGES_AT_ONCE = 10


class LiveOverrides:
    """It tells the learner which open orders an override or a review may change."""

    def __init__(self, scorer: Scorer, learner: Learner) -> None:
        self._pipeline = scorer.pipeline
        self._scorer = scorer
        self._learner = learner
        self.applied = 0

    async def put(self, key: str, value: bytes | None) -> None:
        """Raises `DoorstepError` for a bad record. Cleaning its address may need the models."""
        if (order_id := reviewed_order(key)) is not None:
            self._pipeline.reviews.put(key, value)
            self.applied += 1
            self._note([order_tag(order_id)])
            return
        with_models = self._scorer.with_models
        try:
            await with_models(lambda: self._pipeline.overrides.put(key, value))
            self.applied += 1
            if self._learner.changed is not None:
                self._note(await with_models(lambda: self._tags(key, value)))
        except DoorstepError:
            raise
        except Exception as error:
            # If this fails too, the fault is not the record's, and the worker stops.
            await self._scorer.warm_up()
            raise DoorstepError(f"its address could not be read: {describe(error)}") from error

    def _tags(self, key: str, value: bytes | None) -> list[int]:
        """Whatever this key pinned before is among the overridden orders."""
        if value is None:
            return [OVERRIDDEN]
        override = msgspec.json.decode(value, type=Override)
        if override.order_id is not None:
            return [OVERRIDDEN, order_tag(str(override.order_id))]
        if override.address_id is not None:
            return [OVERRIDDEN, address_id_tag(str(override.address_id))]
        (address,) = self._pipeline.clean([override.address or key])
        return [OVERRIDDEN, address_tag(address.key)]

    def _note(self, keys: Iterable[int]) -> None:
        if self._learner.changed is not None:
            self._learner.changed.update(keys)


class LiveSignals:
    """Follows the counts topic beside the batches, so that none of them waits for it."""

    def __init__(self, learned: Learned, reader: Reader) -> None:
        self._learned, self._reader = learned, reader
        self._next_save = 0.0
        pipeline = learned.learner.pipeline
        metrics.signal_keys.set_function(lambda: pipeline.signals.live.keys)
        metrics.live_doors.set_function(lambda: len(pipeline.live_doors))

    async def catch_up(self) -> None:
        learned, partitions = self._learned, self._reader.partitions
        if unread := [each for each in partitions if each.partition not in learned.positions]:
            starts = await self._reader.starts(unread)
            learned.positions |= {each.partition: start for each, start in starts.items()}
        positions = {each: learned.positions[each.partition] for each in partitions}
        ends = await self._reader.ends(partitions)
        async for batch in self._reader.read(positions, ends, PAGES_A_FETCH):
            pages = [(each.partition, each.key, each.value) for each in batch.records]
            for start in range(0, len(pages), PAGES_AT_ONCE):
                with metrics.stage_seconds.labels("signals").time():
                    learned.receive(pages[start : start + PAGES_AT_ONCE])
                await asyncio.sleep(0)
            learned.positions |= {each.partition: at for each, at in batch.positions.items()}
            if time.monotonic() >= self._next_save:
                learned.save()
                self._next_save = time.monotonic() + SAVE_EVERY_S

    async def follow(self) -> None:
        """Runs until it is cancelled."""
        next_aging = 0.0
        while True:
            await asyncio.sleep(FOLLOW_EVERY_S)
            await self.catch_up()
            if time.monotonic() >= next_aging:
                self._learned.learner.pipeline.flagger.links.age()
                next_aging = time.monotonic() + AGE_LINKS_EVERY_S

    async def reach(self, ledger_offsets: Mapping[int, int]) -> None:
        """Waits until the signals hold all the facts before these offsets."""
        counted = self._learned.counted
        while any(counted.get(each, 0) < offset for each, offset in ledger_offsets.items()):
            await asyncio.sleep(FOLLOW_EVERY_S)
