"""The signals topic holds risk's counts, under keys of 8 bytes, and the learned doors."""

import msgspec

from doorstep.orders.doors import DoorPoint

DOOR = b"door/"
# A key and its value. No value is a tombstone.
Record = tuple[bytes, bytes | None]


def door_record(door: str, point: DoorPoint | None) -> Record:
    return DOOR + door.encode(), msgspec.json.encode(point) if point else None


def door_of_key(key: bytes) -> str | None:
    return key.removeprefix(DOOR).decode() if key.startswith(DOOR) else None


def decode_point(value: bytes | None) -> DoorPoint | None:
    return msgspec.json.decode(value, type=DoorPoint) if value else None
