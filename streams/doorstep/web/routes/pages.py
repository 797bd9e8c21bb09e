"""The page, the API's documentation, and the files that they load."""

import gzip
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from doorstep.completion.places import Places
from doorstep.web.http.replies import json_reply
from doorstep.web.settings import WebSettings

STATIC = Path(__file__).parents[1] / "static"
SWAGGER = "vendor/swagger-ui/swagger-ui-bundle.js"
MAX_TOWNS = 500


def page_routes(places: Places, settings: WebSettings) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    towns = _towns(places)

    @router.get("/")
    async def page() -> Response:
        return FileResponse(STATIC / "index.html")

    @router.get("/docs")
    async def docs() -> Response:
        return FileResponse(STATIC / "docs.html")

    @router.get(f"/static/{SWAGGER}")
    def swagger() -> Response:
        return Response(_unpacked_swagger(), media_type="text/javascript")

    @router.get("/page.json")
    async def page_settings() -> Response:
        """For the page alone, and no part of the API."""
        tiles = {"url": settings.tile_url, "attribution": settings.tile_attribution}
        return json_reply({"notice": settings.notice, "tiles": tiles, "towns": towns})

    @router.get("/healthz")
    async def health() -> Response:
        return json_reply({"ok": True})

    return router


@cache
def _unpacked_swagger() -> bytes:
    return gzip.decompress((STATIC / f"{SWAGGER}.gz").read_bytes())


def _towns(places: Places) -> list[dict[str, Any]]:
    """Names for a map that has no tiles, the busiest first."""
    rows = defaultdict(list)
    for row in np.flatnonzero(np.isfinite(places.points[:, 0])):
        place = places.places[row]
        name = place.city if place.follows_number or not place.lines else place.lines[-1]
        if name:
            rows[name, place.city, place.state].append(row)
    busiest = sorted(rows, key=lambda town: -places.doors[rows[town]].sum())[:MAX_TOWNS]
    middles = (np.median(places.points[rows[town]], axis=0).tolist() for town in busiest)
    return [
        {"name": town[0], "lat": round(lat, 3), "lon": round(lon, 3)}
        for town, (lat, lon) in zip(busiest, middles, strict=True)
    ]
