"""Puts the routes, the guard and the topics' followers together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from doorstep.completion import Completer
from doorstep.enrich import Pipeline
from doorstep.inference import ModelsUnavailableError
from doorstep.kafka import KafkaConnection, Topics
from doorstep.web.http.guard import Guard
from doorstep.web.http.replies import Refusal
from doorstep.web.live.follower import StaffCorrections
from doorstep.web.live.hotspots import Board
from doorstep.web.routes.addresses import checkout_routes, enrichment_routes
from doorstep.web.routes.hotspots import map_routes
from doorstep.web.routes.openapi import add_components
from doorstep.web.routes.pages import STATIC, page_routes
from doorstep.web.settings import WebSettings

DESCRIPTION = """Completes, locates and scores addresses, and shows where deliveries go wrong.

Only the **Checkout** routes may be opened to the public. Verdicts, points and risk would
reveal who is in the history."""


def create_app(
    pipeline: Pipeline,
    settings: WebSettings,
    connection: KafkaConnection | None = None,
    topics: Topics | None = None,
) -> FastAPI:
    topics = topics or Topics()
    board, corrections = Board(topics), StaffCorrections(pipeline.overrides, topics)

    @asynccontextmanager
    async def following(_: FastAPI) -> AsyncIterator[None]:
        tasks = []
        if connection:
            tasks = [asyncio.create_task(each.follow(connection)) for each in (corrections, board)]
            # Or the first requests after a restart would be answered without their overrides.
            await corrections.tried.wait()
        yield
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    app = FastAPI(
        title="Doorstep",
        description=DESCRIPTION,
        version=version("doorstep"),
        lifespan=following,
        # FastAPI's own documentation pages load from a CDN.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    completer = Completer.of(pipeline.bundle.path, pipeline.models, pipeline.gazetteer)
    app.include_router(checkout_routes(completer, pipeline, settings))
    app.include_router(enrichment_routes(pipeline, settings))
    app.include_router(map_routes(board, pipeline.bundle))
    app.include_router(page_routes(completer.places, settings))
    app.mount("/static", StaticFiles(directory=STATIC))
    for error in (
        Refusal,
        RequestValidationError,
        HTTPException,
        ModelsUnavailableError,
        Exception,
    ):
        app.add_exception_handler(error, _explain)
    app.add_middleware(Guard, settings=settings)
    add_components(app)
    return app


async def _explain(_: Request, error: Exception) -> Response:
    match error:
        case Refusal():
            return error.reply
        case RequestValidationError():
            causes = "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
            return Refusal(422, "invalid_request", causes).reply
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return Refusal(error.status_code, code, error.detail, dict(error.headers or {})).reply
        case ModelsUnavailableError():
            message = "the model server is away"
            return Refusal(503, "models_unavailable", message, {"Retry-After": "5"}).reply
        case _:
            return Refusal(500, "internal_error", "the server's log has the cause").reply
