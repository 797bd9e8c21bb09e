"""Follows the live signals and doors, so that the API scores an order as a worker would."""

import time

from doorstep.enrich.learned import Learned
from doorstep.enrich.pipeline import Pipeline
from doorstep.kafka import Topics
from doorstep.kafka.reader import Record
from doorstep.web.live.follower import Follower

SAVE_EVERY_S = 5


class SignalView(Follower):
    """What it has learned is in a temporary file, since that grows with the shop."""

    def __init__(self, pipeline: Pipeline, topics: Topics) -> None:
        super().__init__(topics.counts)
        self._pipeline = pipeline
        self.learned = Learned(pipeline, None)
        self._next_save = 0.0

    async def put(self, record: Record) -> None:
        self.learned.receive([(record.partition, record.key, record.value)])
        if time.monotonic() >= self._next_save:
            self.learned.save()
            self._next_save = time.monotonic() + SAVE_EVERY_S

    def clear(self) -> None:
        self.learned = Learned(self._pipeline, None)
