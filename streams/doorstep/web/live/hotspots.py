"""The latest hotspots and alerts, kept up to date from their topics."""

import h3
import msgspec

from doorstep.hotspots.records import Alert, Hotspot
from doorstep.hotspots.settings import parse_duration
from doorstep.kafka import Topics
from doorstep.web.live.follower import Copy

CLEARED_KEPT = 200


class Board(Copy):
    """Belongs to the server's event loop."""

    def __init__(self, topics: Topics) -> None:
        self._put = {topics.hotspots: self._put_hotspot, topics.hotspot_alerts: self._put_alert}
        super().__init__(*self._put)
        self.layers: dict[tuple[str, int], dict[bytes, Hotspot]] = {}  # by window and resolution
        self.window_seconds: dict[str, float] = {}
        self.labels: set[str] = set()
        self.open: dict[bytes, Alert] = {}
        self.cleared: dict[bytes, Alert] = {}

    async def put(self, topic: str, key: bytes, value: bytes | None) -> None:
        self._put[topic](key, value)

    def _put_hotspot(self, key: bytes, value: bytes | None) -> None:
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

    def _put_alert(self, key: bytes, value: bytes | None) -> None:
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
