"""The headers that say where a dead letter came from, and why."""

from doorstep.events import BadEvent
from doorstep.sources.envelopes import Headers

CONNECT = "__connect.errors."
CODE = "doorstep.error.code"
# When the record was first written, in milliseconds. It can't stay in the record's own
# timestamp: Kafka would then expire a letter about an old record as soon as it arrived.
TIMESTAMP = "doorstep.timestamp"
# Kafka Connect's names for the steps at which a record can fail.
STAGES = {
    "invalid_json": "VALUE_CONVERTER",
    "too_large": "VALUE_CONVERTER",
    "too_deep": "VALUE_CONVERTER",
    "invalid_key": "KEY_CONVERTER",
    "missing_field": "TRANSFORMATION",
    "invalid_field": "TRANSFORMATION",
    "invalid_time": "TRANSFORMATION",
    "unmapped_value": "TRANSFORMATION",
    "expression_failed": "TRANSFORMATION",
}


def dead_letter_headers(
    error: BadEvent,
    *,
    topic: str,
    partition: int,
    offset: int,
    timestamp: float,
    headers: Headers | None,
    group: str,
) -> list[tuple[str, bytes | None]]:
    """The record's own headers, then Kafka Connect's, then the cause's code."""
    own = without_cause(headers or ())
    added = {
        f"{CONNECT}topic": topic,
        f"{CONNECT}partition": partition,
        f"{CONNECT}offset": offset,
        f"{CONNECT}connector.name": group,
        f"{CONNECT}task.id": 0,
        f"{CONNECT}stage": STAGES.get(error.code, "TASK_PUT"),
        f"{CONNECT}class.name": "doorstep.sources.Decoder" if error.code in STAGES else "doorstep",
        f"{CONNECT}exception.class.name": "doorstep.events.BadEvent",
        f"{CONNECT}exception.message": error.message,
        CODE: error.code,
    }
    if all(name != TIMESTAMP for name, _ in own):
        added[TIMESTAMP] = round(timestamp * 1000)
    return own + [(name, str(value).encode()) for name, value in added.items()]


def without_cause(headers: Headers) -> list[tuple[str, bytes | None]]:
    return [header for header in headers if header[0] != CODE and not header[0].startswith(CONNECT)]


def first_timestamp(headers: dict[str, str], timestamp: float) -> float:
    """When a record was first written, in seconds, even if it has been re-driven since."""
    written = headers.get(TIMESTAMP, "")
    is_time = written.isascii() and written.isdigit() and len(written) <= 13
    return int(written) / 1000 if is_time else timestamp
