"""Avro's binary encoding, to and from the values that JSON would give."""

import base64
import io
import math
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import fastavro
import orjson

from doorstep.events import BadEvent
from doorstep.sources.codecs.json import MAX_DEPTH, as_number, too_deep

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def avro_reader(text: str, references: Mapping[str, str]) -> Callable[[bytes], Any]:
    named: dict[str, Any] = {}
    try:
        for reference in references.values():
            fastavro.parse_schema(orjson.loads(reference), named)
        schema = fastavro.parse_schema(orjson.loads(text), named)
    except Exception as error:  # fastavro raises whatever the text happens to trip.
        raise BadEvent("unknown_schema", f"is not valid Avro: {error!s:.200}") from None

    def read(payload: bytes) -> Any:
        stream = io.BytesIO(payload)
        try:
            value = fastavro.schemaless_reader(stream, schema, None)
        except Exception:  # Its message may quote the record.
            value, stream = None, io.BytesIO(b"?")
        if stream.read(1):
            raise BadEvent("invalid_avro", "the value does not fit its Avro schema")
        return _plain(value, MAX_DEPTH)

    return read


def avro_writer(schema: dict[str, Any]) -> Callable[[dict[str, Any]], bytes]:
    parsed = fastavro.parse_schema(schema)

    def write(record: dict[str, Any]) -> bytes:
        stream = io.BytesIO()
        fastavro.schemaless_writer(stream, parsed, record)
        return stream.getvalue()

    return write


def _plain(value: Any, depth: int) -> Any:
    if isinstance(value, dict | list) and not depth:
        raise too_deep()
    match value:
        case str() | int() | None:
            return value
        case dict():
            return {name: _plain(each, depth - 1) for name, each in value.items()}
        case list():
            return [_plain(each, depth - 1) for each in value]
        case float():
            return value if math.isfinite(value) else None
        case datetime() if value.tzinfo:
            # A number, as Connect's JSON converter writes it, so a source's settings fit both.
            microseconds = (value - EPOCH) // timedelta(microseconds=1)
            return microseconds if microseconds % 1000 else microseconds // 1000
        case date() | time():
            return value.isoformat()
        case Decimal():
            return as_number(value)
        case UUID():
            return str(value)
    return base64.b64encode(value).decode()
