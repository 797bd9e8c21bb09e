"""The routes that take an address: completion, tidying and enrichment."""

import asyncio
import time
from typing import Annotated, TypeVar

import msgspec
from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from doorstep import enrich
from doorstep.address import MAX_LENGTH
from doorstep.completion import MAX_PREFIX, MAX_SUGGESTIONS, Completer
from doorstep.records import EnrichedRecord, ErrorRecord
from doorstep.enrich import Pipeline
from doorstep.web.http.replies import Refusal, json_reply
from doorstep.web.routes import shapes
from doorstep.web.routes.openapi import documented
from doorstep.web.settings import WebSettings

Body = TypeVar("Body")

BODY_PATIENCE_S = 30
# Room for the longest address, even when every character is a JSON escape.
CHECKOUT_BODY = 16_000


def checkout_routes(completer: Completer, pipeline: Pipeline, settings: WebSettings) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["Checkout"])

    @router.get("/complete", **documented(shapes.Suggestions))
    def complete(
        q: Annotated[str, Query(max_length=MAX_PREFIX, description="What has been typed so far")],
        limit: Annotated[int, Query(ge=1, le=MAX_SUGGESTIONS)] = 3,
        postcode: Annotated[str | None, Query(max_length=16, description="Favour it")] = None,
        lat: Annotated[float | None, Query(ge=-90, le=90, description="Favour near here")] = None,
        lon: Annotated[float | None, Query(ge=-180, le=180)] = None,
    ) -> Response:
        """Finishes a half-typed address. The house number and any unit are the ones typed."""
        if (lat is None) != (lon is None):
            raise Refusal(422, "invalid_request", "lat and lon go together")
        point = None if lat is None or lon is None else (lat, lon)
        return json_reply({"suggestions": completer.complete(q, limit, postcode, point)})

    @router.post("/tidy", **documented(shapes.Tidied, shapes.AddressBody))
    async def tidy(request: Request) -> Response:
        """Corrects spelling and format. It gives no verdict, point or risk."""
        body = await _read(request, shapes.AddressBody, min(CHECKOUT_BODY, settings.max_body))
        if len(body.text) > MAX_LENGTH:
            raise Refusal(
                422, "address_too_long", f"the address is longer than {MAX_LENGTH} characters"
            )
        text, corrections = await run_in_threadpool(pipeline.tidy, body.text)
        return json_reply({"address": text, "corrections": corrections})

    return router


def enrichment_routes(pipeline: enrich.Pipeline, settings: WebSettings) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["Enrichment"])

    def records(orders: list[shapes.OrderBody]) -> list[EnrichedRecord | ErrorRecord]:
        now = time.time()
        requests = [
            enrich.Request(
                order.text, str(at if order.id is None else order.id), now, order.attributes
            )
            for at, order in enumerate(orders, start=1)
        ]
        return [result.record for result in pipeline.enrich(requests)]

    @router.post("/enrich", **documented(EnrichedRecord, shapes.OrderBody))
    async def enrich_one(request: Request) -> Response:
        """Cleans, locates, judges and scores one address."""
        order = await _read(request, shapes.OrderBody, settings.max_body)
        (record,) = await run_in_threadpool(records, [order])
        return json_reply(record, 422 if "error" in record else 200)

    @router.post("/enrich/batch", **documented(shapes.Records, shapes.BatchBody))
    async def enrich_batch(request: Request) -> Response:
        """The same for many. One bad address does not fail the others."""
        entries = (await _read(request, shapes.BatchBody, settings.max_body)).addresses
        if len(entries) > settings.max_batch:
            raise Refusal(413, "batch_too_large", f"the limit is {settings.max_batch} addresses")
        orders = [shapes.OrderBody(each) if isinstance(each, str) else each for each in entries]
        return json_reply({"records": await run_in_threadpool(records, orders)})

    return router


async def _read(request: Request, shape: type[Body], limit: int) -> Body:
    too_large = Refusal(413, "body_too_large", f"the limit is {limit} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_PATIENCE_S):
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
