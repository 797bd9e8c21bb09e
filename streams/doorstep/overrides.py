"""Corrections by staff, which pin an address's point or its text."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from doorstep.address import MAX_LENGTH, Address, format_address
from doorstep.earth import looks_swapped
from doorstep.errors import DoorstepError
from doorstep.geocode.geocoder import geocode_at
from doorstep.identity import as_typed, by_rules_alone, readings, unit_of
from doorstep.records import Correction, Geocode

# What belongs to the parcel's recipient, and so survives a pinned text that doesn't mention it.
RECIPIENT_PARTS = ("care_of", "unit", "floor", "phone")
TOWN_PARTS = ("city", "state", "postcode")
Text = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_LENGTH)]


class Override(msgspec.Struct, frozen=True):
    """A correction. It applies to `address_id`, or else to `address`, or else to its key as one.

    With `order_id`, it applies to that order alone, for as long as the order has `address`.
    """

    address: Text | None = None
    address_id: str | int | None = None
    text: Text | None = None
    lat: Annotated[float, msgspec.Meta(ge=-90, le=90)] | None = None
    lon: Annotated[float, msgspec.Meta(ge=-180, le=180)] | None = None
    radius_m: Annotated[int, msgspec.Meta(ge=1, le=100_000)] = 10
    order_id: str | int | None = None

    def __post_init__(self) -> None:
        if self.order_id is not None and (self.address is None or self.address_id is not None):
            raise ValueError("`order_id` needs the order's `address`, and no `address_id`")
        if (self.lat is None) != (self.lon is None):
            raise ValueError("lat and lon must come together")
        if self.lat is None and self.text is None:
            raise ValueError("it needs `text`, or `lat` and `lon`")
        if self.lat is not None and looks_swapped(np.array(self.lat), np.array(self.lon)):
            raise ValueError("the point is in a polar region, so lat and lon look swapped")
        if self.lat == self.lon == 0:
            raise ValueError("(0, 0) is no point: leave lat and lon out")


@dataclass(frozen=True)
class Pin:
    text: Address | None
    geocode: Geocode | None


class Overrides:
    """Matches by cleaned address, so a pin covers every spelling, under whichever bundle."""

    def __init__(self, clean: Callable[[str], Address]) -> None:
        self._clean = clean
        self._targets: dict[str, tuple[str, ...]] = {}
        # Several keys may pin one target. The newest wins, and deleting it uncovers the one before.
        self._pins: dict[tuple[str, ...], dict[str, Pin]] = {}

    def read(self, path: Path) -> None:
        """Adds a JSON Lines file of overrides."""
        for number, line in enumerate(
            path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines(), 1
        ):
            if line.strip():
                try:
                    override = _decode(line)
                    if override.address is None and override.address_id is None:
                        raise DoorstepError("an override needs `address` or `address_id`")
                    self._add(f"\0line {number}", override)
                except DoorstepError as error:
                    raise DoorstepError(f"{path}, line {number}: {error}") from error

    def put(self, key: str, value: bytes | None) -> None:
        """Applies a record of the overrides topic. No value deletes the key's override."""
        if not key:
            raise DoorstepError("an override needs a key")
        if value is None:
            self._remove(key)
        else:
            self._add(key, _decode(value))

    def _add(self, key: str, override: Override) -> None:
        if override.address_id is not None:
            target: tuple[str, ...] = (str(override.address_id),)
        elif override.order_id is not None:
            target = _order_target(str(override.order_id), override.address or "")
        else:
            address = as_typed(self._clean((override.address or key)[:MAX_LENGTH]))
            if not address.key:
                raise DoorstepError("the override names no address to apply to")
            target = (address.key, unit_of(address))
        geocode = None
        if override.lat is not None and override.lon is not None:
            geocode = geocode_at(override.lat, override.lon, "address", override.radius_m)
        # The bundle's spelling is not applied: it may be the very thing that staff are correcting.
        text = by_rules_alone(override.text) if override.text else None
        self._remove(key)
        self._targets[key] = target
        self._pins[target] = self._pins.get(target, {}) | {key: Pin(text, geocode)}

    def _remove(self, key: str) -> None:
        if target := self._targets.pop(key, None):
            # Replaced, never changed in place, because other threads are reading.
            if others := {name: pin for name, pin in self._pins[target].items() if name != key}:
                self._pins[target] = others
            else:
                del self._pins[target]

    def find(self, address: Address, address_id: str | None, order_id: str = "") -> Pin | None:
        """The most specific pin: for the order, the address's id, the unit, or the building."""
        if not self._pins:
            return None
        targets = [_order_target(order_id, address.raw), (address_id or "",)]
        for each in readings(address):
            targets += (each.key, unit_of(each)), (each.key, "")
        pins = next(filter(None, map(self._pins.get, targets)), None)
        return next(reversed(pins.values())) if pins else None


def _order_target(order_id: str, typed: str) -> tuple[str, ...]:
    """By the text as typed, since text that needs correcting may have no key."""
    return "order", order_id, typed.strip()


def _decode(value: bytes) -> Override:
    try:
        return msgspec.json.decode(value, type=Override)
    except (ValueError, RecursionError) as error:
        raise DoorstepError(f"not a valid override: {error}") from error


def as_pinned(address: Address, pin: Pin | None) -> Address:
    if pin is None:
        return address
    # Staff have settled the doubts about the door, but not about which unit behind it.
    findings = tuple(code for code in address.findings if code == "missing_unit")
    if pin.text is None:
        return msgspec.structs.replace(address, findings=findings, checks={}, suggested={})
    has_town = not pin.text.components.keys().isdisjoint(TOWN_PARTS)
    kept = RECIPIENT_PARTS if has_town else (*RECIPIENT_PARTS, *TOWN_PARTS)
    components = {name: part for name, part in address.components.items() if name in kept}
    components |= pin.text.components
    country = pin.text.country if has_town else address.country
    text = format_address(components, country)
    change: Correction = {
        "kind": "override",
        "component": "address",
        "from": address.raw,
        "to": text,
    }
    findings = () if "unit" in components else findings
    key = by_rules_alone(text, country).key
    return Address(address.raw, country, components, text, [change], findings, key, known=True)
