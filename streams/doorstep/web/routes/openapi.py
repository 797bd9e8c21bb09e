"""Puts the msgspec types of bodies and replies into FastAPI's OpenAPI document."""

from typing import Any

import msgspec
from fastapi import FastAPI

from doorstep.web.routes import shapes

REFERENCE = "#/components/schemas/{name}"
DESCRIBED = (
    shapes.AddressBody, shapes.OrderBody, shapes.BatchBody, shapes.Suggestions, shapes.Tidied,
    shapes.Records, shapes.Hotspots, shapes.Alerts, shapes.Status, shapes.Refused,
)  # fmt: skip


def documented(reply: type, body: type | None = None) -> dict[str, Any]:
    """Arguments for a route's decorator."""
    extra: dict[str, Any] = {"security": [{"token": []}, {}]}
    if body:
        extra["requestBody"] = {"required": True, **_content(body)}
    refused = {"description": "Refused, with the cause", **_content(shapes.Refused)}
    return {"responses": {200: _content(reply), "4XX": refused}, "openapi_extra": extra}


def add_components(app: FastAPI) -> None:
    """Call it once every route is in place, since FastAPI builds the document only once."""
    _, schemas = msgspec.json.schema_components(DESCRIBED, ref_template=REFERENCE)
    app.openapi()["components"] = {
        "schemas": schemas,
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }


def _content(shape: type) -> dict[str, Any]:
    schema = {"$ref": REFERENCE.format(name=shape.__name__)}
    return {"content": {"application/json": {"schema": schema}}}
