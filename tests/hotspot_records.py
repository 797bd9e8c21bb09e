"""Hotspots and alerts as the worker publishes them, for the tests of the API and the page."""

import time
import uuid
from dataclasses import replace

import h3
import orjson
from confluent_kafka import Producer

from doorstep.kafka import KafkaConnection, Topics

CELL = h3.latlng_to_cell(41.78, -72.52, 9)
NEXT_CELL = h3.grid_ring(CELL, 1)[0]
TIME = "2026-07-27T10:00:00Z"


def hotspot(cell=CELL, window="24h", version=1, orders=40, lost=1, words=("elm",)):
    totals = {"predicted": 0.8, "observed": lost, "expected": 1.0, "rate": (lost + 1) / 80}
    return {
        "cell": cell, "resolution": h3.get_resolution(cell), "window": window, "window_end": TIME,
        "version": version, "orders": orders, "deliveries": orders, "words": list(words),
        "labels": {"lost": totals, "damaged": totals | {"observed": 0, "rate": 0.01}},
    }  # fmt: skip


def alert(state="open", words=("elm",)):
    return {
        "alert_id": "a-1", "state": state, "time": TIME, "opened_at": TIME, "window": "24h",
        "cell": CELL, "resolution": 9, "label": "lost", "observed": 14, "expected": 1.0,
        "p_value": 1e-9, "words": list(words),
    }  # fmt: skip


class Feed:
    """Topics of its own on a real broker."""

    def __init__(self, broker):
        self.connection = KafkaConnection(broker)
        prefix = f"web-{uuid.uuid4().hex[:8]}"
        self.topics = replace(Topics().into(prefix), address_overrides=f"{prefix}-overrides")
        self._producer = Producer({"bootstrap.servers": broker, "log_level": 0})

    def send(self, topic, key, value):
        self._producer.produce(topic, value, key)
        assert self._producer.flush(30) == 0

    def hotspot(self, **fields):
        record = hotspot(**fields)
        self.send(
            self.topics.hotspots, f"{record['window']}/{record['cell']}", orjson.dumps(record)
        )

    def alert(self, **fields):
        self.send(self.topics.hotspot_alerts, "a-1", orjson.dumps(alert(**fields)))


def eventually(read, wanted):
    deadline = time.monotonic() + 60
    while (found := read()) != wanted and time.monotonic() < deadline:
        time.sleep(0.1)
    assert found == wanted
