"""Turns doors into the table of places, which keeps no house number and no exact point."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pyarrow as pa

from doorstep.completion.places import SCHEMA, Place
from doorstep.completion.words import block_of
from doorstep_training.completion.doors import Door

# About a kilometre: enough for a bias, and no use for finding a house by probing with points.
POINT_DECIMALS = 2


@dataclass
class Tally:
    blocks: Counter[int] = field(default_factory=Counter)
    points: list[tuple[float, float]] = field(default_factory=list)


def tally_places(doors: list[Door], min_doors: int) -> dict[Place, Tally]:
    tallies: defaultdict[Place, Tally] = defaultdict(Tally)
    for door in doors:
        for place in _with_wider_places(door.place):
            tally = tallies[place]
            tally.blocks[block_of(door.number)] += door.weight
            if np.isfinite(door.lat):
                tally.points.append((door.lat, door.lon))
    return {place: tally for place, tally in tallies.items() if tally.blocks.total() >= min_doors}


def _with_wider_places(place: Place) -> Iterator[Place]:
    """Where addresses are free in form, people also start at the second line, or the third."""
    yield place
    if not place.follows_number:
        for start in range(1, len(place.lines)):
            yield place._replace(lines=place.lines[start:])


def place_table(tallies: dict[Place, Tally], tokens: Mapping[Place, list[int]]) -> pa.Table:
    telling = _telling_tokens({place: tokens.get(place, []) for place in tallies})
    rows = []
    for place, tally in sorted(tallies.items(), key=lambda item: item[0]):
        lat, lon = _middle(tally.points)
        blocks, doors = zip(*sorted(tally.blocks.items()), strict=True)
        rest = {"lat": lat, "lon": lon, "blocks": blocks, "doors": doors, "tokens": telling[place]}
        rows.append(place._asdict() | rest)
    return pa.Table.from_pylist(rows, SCHEMA)


def _middle(points: list[tuple[float, float]]) -> list[float]:
    if not points:
        return [np.nan, np.nan]
    return [
        round(sorted(axis)[len(axis) // 2], POINT_DECIMALS) for axis in zip(*points, strict=True)
    ]


def _telling_tokens(tokens: dict[Place, list[int]]) -> dict[Place, list[int]]:
    """Cuts each path one token past what it shares with another. The rest is certain."""
    order = sorted(tokens, key=tokens.__getitem__)
    shared = dict.fromkeys(order, 0)
    for first, second in pairwise(order):
        pairs = zip(tokens[first], tokens[second], strict=False)
        length = next((at for at, (a, b) in enumerate(pairs) if a != b), len(tokens[first]))
        shared[first] = max(shared[first], length)
        shared[second] = length
    return {place: tokens[place][: shared[place] + 1] for place in order}
