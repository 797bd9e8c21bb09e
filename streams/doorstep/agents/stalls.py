"""Notices a worker that is alive and in its group, but gets nothing done."""

import time

from doorstep.kafka.reader import Offsets
from doorstep.kafka.retries import stalled_for

PROBE_EVERY_S = 2
KAFKA_STALL_S = 10
# A full batch on a slow processor must not look like a stall.
INPUT_STALL_S = 30


class Stalls:
    def __init__(self) -> None:
        self._positions: Offsets = {}
        self._waiting_since: float | None = None

    def observe(self, positions: Offsets, ends: Offsets) -> None:
        """Takes how far the worker has come in its input partitions, and where those end."""
        has_moved, self._positions = positions != self._positions, positions
        if not any(positions.get(partition, 0) < end for partition, end in ends.items()):
            self._waiting_since = None
        elif has_moved or self._waiting_since is None:
            self._waiting_since = time.monotonic()

    @property
    def seconds(self) -> float:
        return max(stalled_for(), self._input_seconds)

    @property
    def obstacle(self) -> str | None:
        if stalled_for() > KAFKA_STALL_S:
            return "Kafka"
        return "its input to move" if self._input_seconds > INPUT_STALL_S else None

    @property
    def _input_seconds(self) -> float:
        return time.monotonic() - self._waiting_since if self._waiting_since else 0.0
