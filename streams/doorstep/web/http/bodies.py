"""Reads a request's JSON body, within limits of size and time."""

import asyncio
from typing import TypeVar

import msgspec
from starlette.requests import ClientDisconnect, Request

from doorstep.web.http.replies import Refusal

Body = TypeVar("Body")

BODY_TIMEOUT_S = 30
# Room for the longest address, even when every character is a JSON escape.
SMALL_BODY = 16_000


async def read_body(request: Request, shape: type[Body], limit: int) -> Body:
    too_large = Refusal(413, "body_too_large", f"the limit is {limit} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_TIMEOUT_S):
            async for part in request.stream():
                body += part
                if len(body) > limit:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, "body_incomplete", "the body did not arrive in time") from None
    try:
        return msgspec.json.decode(body, type=shape)
    except msgspec.ValidationError as error:
        raise Refusal(422, "invalid_request", str(error)) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Refusal(400, "invalid_json", "the body is not JSON in UTF-8") from None
