"""Hotspots as GeoJSON (RFC 7946), for maps."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import h3

from doorstep.hotspots.records import Hotspot

# A map asks for the same cells every few seconds, and their outlines are most of the work.
RINGS_KEPT = 20_000


def to_geojson(hotspots: Iterable[Hotspot]) -> dict[str, Any]:
    """One polygon for each hotspot, with the whole record as its properties."""
    features = [
        {
            "type": "Feature",
            "id": f"{hotspot['window']}/{hotspot['cell']}",
            "geometry": {"type": "Polygon", "coordinates": [_ring(hotspot["cell"])]},
            "properties": hotspot,
        }
        for hotspot in hotspots
    ]
    return {"type": "FeatureCollection", "features": features}


@lru_cache(RINGS_KEPT)
def _ring(cell: str) -> tuple[tuple[float, float], ...]:
    corners = h3.cell_to_boundary(cell)
    # A cell on the antimeridian stays in one piece, where it would otherwise circle the globe.
    first = corners[0][1]
    ring = [
        (round(lon + 360 * round((first - lon) / 360), 6), round(lat, 6)) for lat, lon in corners
    ]
    return (*ring, ring[0])
