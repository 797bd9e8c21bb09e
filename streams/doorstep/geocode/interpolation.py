"""Places a new house number among the known doors of its street.

The start is a straight line between the nearest doors on the number's own side. A network trained
on the history's own doors then shifts the point, since numbers jump at blocks and streets bend.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from doorstep.arrays import Floats, Ints, Mask
from doorstep.earth import distance, to_degrees
from doorstep.gazetteer import Layer
from doorstep.geocode.estimate import BASE_SCALE_M, Estimate, Weighed
from doorstep.geocode.neighbours import NO_DOOR, Doors, Neighbours
from doorstep.geocode.network import Networks

SLOTS = 8
BELOW, ABOVE, OPPOSITE_BELOW, OPPOSITE_ABOVE = 0, 2, 4, 6
# The far side's numbers can run out of step, so a door there counts as this much further off.
OPPOSITE_COST = 30
# Beyond the street's last known door by more than this, only the street is known.
MAX_EXTRAPOLATION = 100
FAR_GAP = 2000
_PAIRS = np.triu_indices(SLOTS, 1)


class Layout(NamedTuple):
    """A batch of numbers and their surrounding doors, ready for the network."""

    start: Floats
    offsets: Floats  # each door, from the start
    gaps: Floats
    present: Mask
    scale_m: Floats
    features: Floats


def lay_out(doors: list[Doors], neighbours: Neighbours) -> Layout:
    rows = np.array([each.rows for each in doors])
    present = rows != NO_DOOR
    wanted = np.array([each.number for each in doors])[:, None]
    theirs = neighbours.store.columns["doors.number"][rows].astype(int)
    gaps = np.where(present, np.abs(theirs - wanted), np.inf)
    points = np.nan_to_num(neighbours.xyz(rows.tolist()))

    start = np.einsum("bs,bsx->bx", _straight_line(gaps), points)
    offsets = (points - start[:, None]) * present[..., None]
    reach = distance(offsets, np.zeros(3))
    nearest = np.where(present, reach, np.inf).min(1)
    scale_m = BASE_SCALE_M + 0.3 * nearest + 0.5 * np.minimum(gaps.min(1), 2000)
    features = _features(wanted, theirs, present, offsets, reach)
    return Layout(start, offsets.astype(np.float32), gaps, present, scale_m, features)


def _straight_line(gaps: Floats) -> Floats:
    """Weights on the nearest door below and the nearest above, or on the one that there is."""
    weights = np.zeros_like(gaps)
    batch = np.arange(len(gaps))
    for own, opposite in ((BELOW, OPPOSITE_BELOW), (ABOVE, OPPOSITE_ABOVE)):
        slot = np.where(gaps[:, own] <= gaps[:, opposite] + OPPOSITE_COST, own, opposite)
        weights[batch, slot] = 1 / (gaps[batch, slot] + 0.01)
    normalized: Floats = weights / weights.sum(1, keepdims=True)
    return normalized


def _features(wanted: Ints, theirs: Ints, present: Mask, offsets: Floats, reach: Floats) -> Floats:
    gaps = np.abs(theirs - wanted)
    per_door = (
        np.ones_like(reach),
        np.log1p(gaps) / 3,
        1 / (1 + gaps / 4),
        np.minimum(np.abs(theirs // 100 - wanted // 100), 3) / 2,
        theirs // 100 == wanted // 100,
        theirs % 100 / 50,
        np.log1p(reach / 20) / 2,
    )
    first, second = _PAIRS
    both = present[:, first] & present[:, second]
    apart = np.log1p(distance(offsets[:, first], offsets[:, second]) / 20) / 2
    pace = apart - np.log1p(np.abs(theirs[:, first] - theirs[:, second]) / 4) / 2
    own = (wanted % 100 / 50, np.log1p(wanted % 100) / 3, np.log1p(wanted) / 6, wanted % 2)
    columns = [*(column * present for column in per_door), apart * both, pace * both, *own]
    return np.concatenate(columns, axis=1, dtype=np.float32)


def interpolate(doors: list[Doors], neighbours: Neighbours, networks: Networks) -> list[Estimate]:
    layout = lay_out(doors, neighbours)
    points, scales, gaps = layout.start, layout.scale_m, layout.gaps.min(1)
    if "interpolation" in networks:
        outputs = networks.run("interpolation", layout.features)
        # No example has a door of the same number, such as 53 for 53-A. It needs no shift.
        outputs[gaps == 0] = 0
        points = points + np.einsum("bs,bsx->bx", outputs[:, :SLOTS], layout.offsets)
        scales = scales * np.exp(np.clip(outputs[:, SLOTS], -3, 3))
    below = layout.present[:, [BELOW, OPPOSITE_BELOW]].any(1)
    above = layout.present[:, [ABOVE, OPPOSITE_ABOVE]].any(1)
    is_placed = gaps <= np.where(below & above, FAR_GAP, MAX_EXTRAPOLATION)
    # No history has examples this far out, so take a metre for each number.
    scales = np.where(gaps > FAR_GAP, np.minimum(gaps, 10_000), scales)
    layers = neighbours.store.values["doors.layer"]
    return [
        Estimate(
            (lat, lon), "interpolated" if placed else "street", "interpolation", scale_m,
            Layer(layers[max(each.rows)]), weighed=partial(_weighed, each, neighbours),
        )
        for each, (lat, lon), scale_m, placed in zip(
            doors, to_degrees(points).tolist(), scales.tolist(), is_placed.tolist(), strict=True
        )
    ]  # fmt: skip


def _weighed(doors: Doors, neighbours: Neighbours) -> list[Weighed]:
    store, numbers = neighbours.store, neighbours.store.values["doors.number"]
    gaps = sorted((abs(numbers[row] - doors.number), row) for row in doors.rows if row != NO_DOOR)
    found = ((gap, row, store.door(row).point) for gap, row in gaps)
    return [
        Weighed(store.house(row), point, {"numbers_away": gap})
        for gap, row, point in found
        if point
    ]
