"""From a record's bytes to its JSON payload, within the limits on size and depth."""

import base64
from collections.abc import Sequence
from typing import Any

import orjson

from doorstep.events import BadEvent

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
# Schema Registry puts a zero byte and a four-byte schema id before the payload.
FRAME_BYTES = 5

Headers = Sequence[tuple[str, bytes | None]]


def header_texts(headers: Headers | None) -> dict[str, str]:
    """Headers by lower-case name, since those copied from HTTP come in any case."""
    return {name.lower(): (value or b"").decode(errors="replace") for name, value in headers or ()}


def open_value(value: bytes, headers: dict[str, str]) -> dict[str, Any]:
    """The payload. A CloudEvents envelope's attributes are added to `headers` as `ce_*`."""
    framed = value[:1] == b"\0"
    payload = parse_json(value[FRAME_BYTES:] if framed else value, framed)
    if isinstance(payload, dict) and _is_cloud_event(payload, headers):
        payload = _open_cloud_event(payload, headers)
    payload = _without_schema(payload)
    if not isinstance(payload, dict):
        raise BadEvent("invalid_json", "the value is JSON, but not an object")
    return payload


def open_key(key: bytes | None) -> Any:
    """A structured or quoted key as its JSON, and any other as text. None if it is neither."""
    if not key or len(key) > MAX_BYTES:
        return None
    bare = key[FRAME_BYTES:] if key[:1] == b"\0" else key
    try:
        if bare[:1] in (b"{", b'"'):
            return _without_schema(parse_json(bare))
    except BadEvent:
        pass  # Text may begin with a brace too, as a GUID does.
    try:
        text = key.decode()
    except UnicodeDecodeError:
        return None
    return text if text.isprintable() else None


def parse_json(text: bytes, framed: bool = False) -> Any:
    if len(text) > MAX_BYTES:
        raise BadEvent("too_large", f"the value has {len(text):,} bytes; the limit is 1 MB")
    try:
        parsed = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise _too_deep() from None
        cause = "it is not UTF-8" if "UTF-8" in error.msg else f"{error.msg} at {error.pos}"
        hint = " (it begins like Schema Registry's Avro or Protobuf)" if framed else ""
        raise BadEvent("invalid_json", f"the value is not JSON: {cause}{hint}") from None
    # Most records have too few brackets to be nested that deep.
    if text.count(b"{") + text.count(b"[") > MAX_DEPTH and _is_too_deep(parsed):
        raise _too_deep()
    return parsed


def _too_deep() -> BadEvent:
    return BadEvent("too_deep", f"the value is nested more than {MAX_DEPTH} deep")


def _is_too_deep(parsed: Any) -> bool:
    level = [parsed] if type(parsed) in (dict, list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in (dict, list)
        ]
        if not level:
            return False
    return True


def _is_cloud_event(payload: dict[str, Any], headers: dict[str, str]) -> bool:
    if headers.get("content-type", "").lower().startswith("application/cloudevents"):
        return True
    # Debezium's CloudEvents converter and many bridges send the envelope without that header.
    return "specversion" in payload and ("data" in payload or "data_base64" in payload)


def _open_cloud_event(envelope: dict[str, Any], headers: dict[str, str]) -> Any:
    data, encoded = envelope.pop("data", None), envelope.pop("data_base64", None)
    headers.update({f"ce_{name}": str(value) for name, value in envelope.items()})
    if isinstance(encoded, str):
        try:
            return parse_json(base64.b64decode(encoded))
        except ValueError:
            raise BadEvent("invalid_json", "the CloudEvent's data_base64 is not base64") from None
    if data is None:
        raise BadEvent("missing_field", "the CloudEvent has no data")
    return parse_json(data.encode()) if isinstance(data, str) else data


def _without_schema(parsed: Any) -> Any:
    """Kafka Connect's JSON converter wraps keys and values in their schema unless told not to."""
    is_wrapped = isinstance(parsed, dict) and parsed.keys() == {"schema", "payload"}
    return parsed["payload"] if is_wrapped else parsed
