"""Puts the msgspec types of bodies and replies into FastAPI's OpenAPI document."""

from typing import Any

import msgspec
from fastapi import FastAPI

from doorstep.web.routes import shapes

REFERENCE = "#/components/schemas/{name}"


def documented(reply: type, body: type | None = None, sample: object = None) -> dict[str, Any]:
    """Arguments for a route's decorator. `sample` is a body that the route accepts."""
    extra: dict[str, Any] = {"security": [{"token": []}, {}]}
    if body:
        extra["requestBody"] = {"required": True, **_content(body, example=sample)}
    refused = {"description": "Refused, with the cause", **_content(shapes.Refused)}
    responses = {200: _content(reply), "4XX": refused, "5XX": refused}
    return {"responses": responses, "openapi_extra": extra}


def example(value: str) -> dict[str, Any]:
    """Arguments for a query parameter, which the API page fills in with the value."""
    return {"openapi_examples": {"example": {"value": value}}}


def add_components(app: FastAPI) -> None:
    """Call it once every route is in place, since FastAPI builds the document only once."""
    _, schemas = msgspec.json.schema_components(shapes.DOCUMENTED, ref_template=REFERENCE)
    app.openapi()["components"] = {
        "schemas": schemas,
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }


def _content(shape: type, **more: object) -> dict[str, Any]:
    schema = {"$ref": REFERENCE.format(name=shape.__name__)}
    return {"content": {"application/json": {"schema": schema, **more}}}
