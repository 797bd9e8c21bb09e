"""Boxes and cells, as query parameters give them."""

from typing import NamedTuple

import h3

from doorstep.web.http.replies import Refusal


class Box(NamedTuple):
    west: float
    south: float
    east: float
    north: float

    def holds(self, lat: float, lon: float) -> bool:
        west, south, east, north = self
        # As in GeoJSON, a box whose west is past its east crosses the antimeridian.
        between = west <= lon <= east if west <= east else not east < lon < west
        return between and south <= lat <= north


def parse_box(text: str) -> Box:
    try:
        west, south, east, north = map(float, text.split(","))
    except ValueError:
        raise Refusal(422, "invalid_request", "bbox must be west,south,east,north") from None
    if not (-90 <= south <= north <= 90 and abs(west) <= 180 and abs(east) <= 180):
        raise Refusal(422, "invalid_request", "bbox must be west,south,east,north, in degrees")
    return Box(west, south, east, north)


def check_cell(text: str) -> str:
    # The length comes first, since h3 overflows on a longer number.
    if len(text) != 15 or not text.isalnum() or not h3.is_valid_cell(text):
        raise Refusal(422, "invalid_request", "cell must be an H3 cell, such as 892a14badb7ffff")
    return text.lower()
