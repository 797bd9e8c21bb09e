"""The live layer: doors that this week's deliveries have agreed on."""

from collections.abc import Callable, Sequence

from doorstep.gazetteer.rows import Door, Layer


class LiveDoors:
    """`door_key` cleans an address. Several keys may put one door, and the newest wins."""

    def __init__(self, door_key: Callable[[str, str | None], str]) -> None:
        self._door_key = door_key
        self._door_of: dict[str, str] = {}
        self._doors: dict[str, dict[str, Door]] = {}

    def __len__(self) -> int:
        return len(self._doors)

    def put(
        self,
        key: str,
        address: str,
        lat: float,
        lon: float,
        radius_m: float,
        country: str | None = None,
    ) -> None:
        self.remove(key)
        if door := self._door_key(address, country):
            self._door_of[key] = door
            # Replaced, never changed in place, because other threads are reading.
            self._doors[door] = self._doors.get(door, {}) | {
                key: Door(Layer.LIVE, (lat, lon), radius_m, 1)
            }

    def remove(self, key: str) -> None:
        if door := self._door_of.pop(key, None):
            if others := {name: each for name, each in self._doors[door].items() if name != key}:
                self._doors[door] = others
            else:
                del self._doors[door]

    def find(self, door_keys: Sequence[str]) -> Door | None:
        found = next(filter(None, map(self._doors.get, door_keys)), None)
        return next(reversed(found.values())) if found else None
