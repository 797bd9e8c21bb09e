"""The routes behind the map: hotspots, alerts and what there is to choose from."""

from functools import lru_cache
from typing import Annotated, Literal

import h3
from fastapi import APIRouter, Query, Response
from starlette.concurrency import run_in_threadpool

from doorstep.bundle import Bundle
from doorstep.hotspots.geojson import to_geojson
from doorstep.hotspots.records import Alert, Hotspot
from doorstep.web.http.replies import Refusal, json_reply
from doorstep.web.live.hotspots import Board
from doorstep.web.routes import shapes
from doorstep.web.routes.openapi import documented

MAX_CELLS = 50_000
Box = tuple[float, float, float, float]
centre = lru_cache(maxsize=200_000)(h3.cell_to_latlng)


def map_routes(board: Board, bundle: Bundle) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["Hotspots"])

    @router.get("/hotspots", **documented(shapes.Hotspots))
    async def hotspots(
        window: Annotated[str, Query(pattern=r"^\d{1,6}[smhd]$")] = "24h",
        resolution: Annotated[int, Query(ge=0, le=15)] = 9,
        bbox: Annotated[str | None, Query(description="west,south,east,north")] = None,
        limit: Annotated[int, Query(ge=1, le=MAX_CELLS)] = 5000,
    ) -> Response:
        """Rolling totals by H3 cell, as GeoJSON. Cells with the most defects come first."""
        box = None if bbox is None else _box(bbox)
        cells = list(board.layers.get((window, resolution), {}).values())
        return await run_in_threadpool(_collection, cells, box, limit)

    @router.get("/alerts", **documented(shapes.Alerts))
    async def alerts(state: Literal["open", "cleared"] = "open") -> Response:
        """The alerts that are open, or the last 200 that cleared."""
        found = (board.open if state == "open" else board.cleared).values()
        newest_first = sorted(found, key=lambda alert: alert["time"], reverse=True)
        return json_reply({"alerts": list(map(_located, newest_first))})

    @router.get("/status", **documented(shapes.Status))
    async def status() -> Response:
        """The bundle being served, and the labels, windows and resolutions seen so far."""
        layers = [name for name, cells in board.layers.items() if cells]
        return json_reply(
            shapes.Status(
                bundle=bundle.id,
                feed=board.feed,
                labels=list(dict.fromkeys([*bundle.labels, *sorted(board.labels)])),
                windows=sorted(
                    {window for window, _ in layers}, key=board.window_seconds.__getitem__
                ),
                resolutions=sorted({resolution for _, resolution in layers}),
            )
        )

    return router


def _located(alert: Alert) -> shapes.LocatedAlert:
    lat, lon = centre(alert["cell"])
    outline = h3.cells_to_geo([alert["cell"]])
    return {**alert, "lat": round(lat, 6), "lon": round(lon, 6), "geometry": outline}


def _collection(cells: list[Hotspot], box: Box | None, limit: int) -> Response:
    shown = [
        cell for cell in cells if any(_size(cell)) and (box is None or _holds(box, cell["cell"]))
    ]
    shown.sort(key=_size, reverse=True)
    return json_reply({**to_geojson(shown[:limit]), "truncated": len(shown) > limit})


def _size(cell: Hotspot) -> tuple[int, int]:
    defects = sum(totals["observed"] for totals in cell["labels"].values())
    return defects, cell["orders"] + cell["deliveries"]


def _box(text: str) -> Box:
    try:
        west, south, east, north = map(float, text.split(","))
    except ValueError:
        raise Refusal(422, "invalid_request", "bbox must be west,south,east,north") from None
    if not (-90 <= south <= north <= 90 and abs(west) <= 180 and abs(east) <= 180):
        raise Refusal(422, "invalid_request", "bbox must be west,south,east,north, in degrees")
    return west, south, east, north


def _holds(box: Box, cell: str) -> bool:
    west, south, east, north = box
    lat, lon = centre(cell)
    # As in GeoJSON, a box whose west is past its east crosses the antimeridian.
    between = west <= lon <= east if west <= east else not east < lon < west
    return bool(between and south <= lat <= north)
