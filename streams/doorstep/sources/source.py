"""One `[[sources.ROLE]]` table: turns a topic's own records into events."""

import re
from typing import Any

import msgspec

from doorstep.errors import DoorstepError
from doorstep.events import (
    MESSAGES,
    AddressParts,
    BadEvent,
    Event,
    Filtered,
    Role,
    Tombstone,
    as_id,
)
from doorstep.sources.envelopes import open_key, open_value
from doorstep.sources.expressions import Expression
from doorstep.sources.presets import Change, Row, preset_named
from doorstep.times import time_reader

ANY_OTHER_VALUE = "*"


class SourceSettings(msgspec.Struct, forbid_unknown_fields=True):
    topic: str | list[str]
    preset: str | None = None
    filter: str | None = None
    delete: str | None = None
    time_format: str | None = None
    time_zone: str | None = None
    fields: dict[str, str | dict[str, str]] = {}
    values: dict[str, dict[str, Any]] = {}


class Source:
    def __init__(self, role: Role, settings: SourceSettings) -> None:
        self.role = role
        self._message = MESSAGES[role]
        self._id_field = "address_id" if role == "addresses" else "order_id"
        self._preset = preset_named(settings.preset, role)
        paths = _overlay(self._preset.fields[role], _dotted(settings.fields))
        self._fields = {name: Expression(path, f"fields.{name}") for name, path in paths.items()}
        self._values = _value_maps(settings.values)
        for name in (*self._fields, *self._values):
            self._check_field(name)
        self._filter = Expression(settings.filter, "filter") if settings.filter else None
        self._delete = Expression(settings.delete, "delete") if settings.delete else None
        self._read_time = time_reader(settings.time_format, settings.time_zone)
        expressions = filter(None, (*self._fields.values(), self._filter, self._delete))
        self._sees_record = any({"_key", "_headers"} & each.names for each in expressions)
        self._unmapped = [name for name in self._message.__struct_fields__ if name not in paths]
        self._in_parts = {name.partition(".")[0] for name in paths if "." in name}

    def decode(
        self, key: bytes | None, value: bytes | None, headers: dict[str, str], timestamp: float
    ) -> Event:
        if value is None:
            return self._tombstone(key, timestamp)
        change, row = self._preset.read(open_value(value, headers), headers)
        if change is Change.NONE:
            return Filtered(self.role)
        if self._sees_record:
            row = row | {"_key": open_key(key), "_headers": headers}
        if change is Change.DELETE or (self._delete and self._delete.holds(row)):
            return self._deletion(row, key, timestamp)
        if self._filter and not self._filter.holds(row):
            return Filtered(self.role)
        try:
            # Not strict, because databases and webhooks send 1 for true and "39.4" for a number.
            message = msgspec.convert(self._mapped(row), self._message, strict=False)
        except msgspec.ValidationError as error:
            raise _refusal(str(error)) from None
        return message.event(timestamp, self._read_time)

    def _mapped(self, row: Row) -> Row:
        if not self._fields and not self._values:
            return row
        message = {name: row[name] for name in self._unmapped if row.get(name) is not None}
        for field in self._in_parts:
            # Parts with no path keep their own names, as whole fields do.
            message[field] = dict(own) if isinstance(own := message.get(field), dict) else {}
        for name, expression in self._fields.items():
            field, _, part = name.partition(".")
            if (value := expression(row)) is not None and value != "":
                (message[field] if part else message)[part or field] = value
        for name, table in self._values.items():
            field, _, part = name.partition(".")
            holder = message.get(field) if part else message
            if isinstance(holder, dict) and holder.get(part or field) is not None:
                holder[part or field] = _translated(holder[part or field], table, name)
        if isinstance(message.get("defects"), str):
            message["defects"] = [message["defects"]]
        return message

    def _id_in(self, row: Row) -> str | None:
        path = self._fields.get(self._id_field)
        return as_id(path(row) if path else row.get(self._id_field))

    def _id_in_key(self, key: bytes | None) -> str | None:
        """A structured key must name the id: its only field could be some other number."""
        opened = open_key(key)
        if isinstance(opened, dict):
            return self._id_in(opened | {"_key": opened})
        path = self._fields.get(self._id_field)
        if path and "_key" in path.names:
            return self._id_in({"_key": opened})
        return as_id(opened)

    def _tombstone(self, key: bytes | None, timestamp: float) -> Event:
        if (erased := self._id_in_key(key)) is not None:
            return Tombstone(self.role, erased, timestamp)
        if self._preset.announces_deletes:
            return Filtered(self.role)
        raise BadEvent("invalid_key", f"the tombstone's key does not give the {self._id_field}")

    def _deletion(self, row: Row, key: bytes | None, timestamp: float) -> Tombstone:
        if (erased := self._id_in(row) or self._id_in_key(key)) is None:
            raise BadEvent("missing_field", f"the delete does not give the {self._id_field}")
        return Tombstone(self.role, erased, timestamp)

    def _check_field(self, name: str) -> None:
        field, _, part = name.partition(".")
        known = self._message.__struct_fields__
        if field not in known:
            raise DoorstepError(f"{self.role} have no field {field!r}, only {', '.join(known)}")
        if field == "address" and part and part not in AddressParts.__struct_fields__:
            parts = ", ".join(AddressParts.__struct_fields__)
            raise DoorstepError(f"an address has no part {part!r}, only {parts}")
        if part and field not in ("address", "attributes"):
            raise DoorstepError(f"{field} has no parts, so {name} can't be set")
        if part and field in self._fields and name in self._fields:
            raise DoorstepError(f"fields has both {field} and {name}")


def _dotted(fields: dict[str, str | dict[str, str]]) -> dict[str, str]:
    paths = {}
    for field, path in fields.items():
        if isinstance(path, str):
            paths[field] = path
        else:
            paths |= {f"{field}.{part}": inner for part, inner in path.items()}
    return paths


def _overlay(defaults: dict[str, str], own: dict[str, str]) -> dict[str, str]:
    """A path for a whole field, such as `address`, replaces a preset's paths for its parts."""
    kept = {name: path for name, path in defaults.items() if name.partition(".")[0] not in own}
    return kept | own


def _value_maps(values: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    maps = {}
    for field, table in values.items():
        has_parts = all(isinstance(inner, dict) for inner in table.values())
        tables = {f"{field}.{part}": table[part] for part in table} if has_parts else {field: table}
        for name, entries in tables.items():
            maps[name] = {_spelling(written): meant for written, meant in entries.items()}
    return maps


def _spelling(value: Any) -> str:
    """TOML keys are always text, so 7 and true must match "7" and "true"."""
    return str(value).strip().casefold()


def _translated(value: Any, table: dict[str, Any], name: str) -> Any:
    if isinstance(value, list):
        items = [_translated(item, table, name) for item in value]
        return [each for item in items for each in (item if isinstance(item, list) else [item])]
    meant = table.get(_spelling(value), table.get(ANY_OTHER_VALUE))
    if meant is None:
        raise BadEvent("unmapped_value", f"{name} has a value that values.{name} does not list")
    return meant


def _refusal(validation: str) -> BadEvent:
    """Rewords msgspec's message, which names types and paths but never a value."""
    if missing := re.fullmatch(r"Object missing required field `(\w+)`", validation):
        return BadEvent("missing_field", f"{missing[1]} is missing")
    problem, _, path = validation.replace("`", "").partition(" - at $.")
    return BadEvent("invalid_field", f"{path or 'the value'}: {problem[:1].lower()}{problem[1:]}")
