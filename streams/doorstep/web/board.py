"""The latest hotspots and alerts, kept up to date from their topics."""

import asyncio
import logging
from typing import Literal

import h3
import msgspec
from aiokafka import TopicPartition

from doorstep.errors import DoorstepError
from doorstep.hotspots.records import Alert, Hotspot
from doorstep.hotspots.settings import parse_duration
from doorstep.sources import KafkaConnection, Topics
from doorstep.sources.reader import TopicReader, open_reader

Feed = Literal["off", "loading", "live", "away"]

POLL_S = 1.0
RETRY_S = 3.0
CLEARED_KEPT = 200

log = logging.getLogger(__name__)


class Board:
    """Belongs to the server's event loop."""

    def __init__(self) -> None:
        self.feed: Feed = "off"
        self.layers: dict[tuple[str, int], dict[bytes, Hotspot]] = {}  # by window and resolution
        self.window_seconds: dict[str, float] = {}
        self.labels: set[str] = set()
        self.open: dict[bytes, Alert] = {}
        self.cleared: dict[bytes, Alert] = {}

    def put_hotspot(self, key: bytes, value: bytes | None) -> None:
        if value is None:
            for layer in self.layers.values():
                layer.pop(key, None)
            return
        hotspot = msgspec.json.decode(value, type=Hotspot)
        _check_cell(hotspot["cell"])
        window = hotspot["window"]
        if window not in self.window_seconds:
            self.window_seconds[window] = parse_duration(window)
        layer = self.layers.setdefault((window, hotspot["resolution"]), {})
        if key not in layer or hotspot["version"] >= layer[key]["version"]:
            layer[key] = hotspot
            self.labels.update(hotspot["labels"])

    def put_alert(self, key: bytes, value: bytes | None) -> None:
        alert = None if value is None else msgspec.json.decode(value, type=Alert)
        if alert:
            _check_cell(alert["cell"])
        self.open.pop(key, None)
        self.cleared.pop(key, None)
        if alert:
            (self.open if alert["state"] == "open" else self.cleared)[key] = alert
        if len(self.cleared) > CLEARED_KEPT:
            del self.cleared[next(iter(self.cleared))]

    def clear(self) -> None:
        for records in (self.layers, self.labels, self.open, self.cleared):
            records.clear()


def _check_cell(cell: str) -> None:
    if not h3.is_valid_cell(cell):
        raise ValueError("not an H3 cell")


async def follow(board: Board, connection: KafkaConnection, topics: Topics) -> None:
    """Reads both topics from their start, in no consumer group, and outlasts any outage."""
    board.feed = "loading"
    positions: dict[TopicPartition, int] = {}
    while True:
        try:
            async with open_reader(connection) as reader:
                while True:
                    await _catch_up(board, reader, topics, positions)
                    board.feed = "live"
                    await asyncio.sleep(POLL_S)
        except Exception as error:  # or the map would stay "live" and never change again
            if board.feed != "away":
                log.warning("the map is not live until Kafka is back: %s", error)
            board.feed = "away"
            await asyncio.sleep(RETRY_S)


async def _catch_up(
    board: Board, reader: TopicReader, topics: Topics, positions: dict[TopicPartition, int]
) -> None:
    put = {topics.hotspots: board.put_hotspot, topics.hotspot_alerts: board.put_alert}
    spans = await reader.spans(put)
    if any(span.stop < positions.get(partition, 0) for partition, span in spans.items()):
        # A topic was made anew, and its versions start again.
        board.clear()
        positions.clear()
    unread = {
        partition: range(max(span.start, positions.get(partition, 0)), span.stop)
        for partition, span in spans.items()
    }
    async for records in reader.read(unread):
        for record in records:
            try:
                put[record.topic](record.key or b"", record.value)
            except (msgspec.DecodeError, ValueError, OverflowError, RecursionError, DoorstepError):
                log.warning("skipped an unreadable record: %s at %d", record.topic, record.offset)
    positions.update({partition: span.stop for partition, span in spans.items()})
