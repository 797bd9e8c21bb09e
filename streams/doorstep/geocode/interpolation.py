"""Places a new house number among the known doors of its street.

The start is a straight line between the nearest doors on the number's own side. A network trained
on the history's own doors then shifts the point, since numbers jump at blocks and streets bend.
"""

from typing import NamedTuple

import numpy as np

from doorstep.arrays import Floats, Ints, Mask
from doorstep.earth import distance
from doorstep.geocode.estimate import Estimate, Evidence
from doorstep.geocode.network import Networks
from doorstep.geocode.places import BASE_SCALE_M, Places
from doorstep.geocode.streets import NO_DOOR, Doors

SLOTS = 8
BELOW, ABOVE, OPPOSITE_BELOW, OPPOSITE_ABOVE = 0, 2, 4, 6
# The far side's numbers can run out of step, so a door there counts as this much further off.
OPPOSITE_COST = 30
# Beyond the street's last known door by more than this, only the street is known.
MAX_EXTRAPOLATION = 100
UNUSUAL_GAP = 2000
_PAIRS = np.triu_indices(SLOTS, 1)


class Layout(NamedTuple):
    """A batch of numbers and their surrounding doors, ready for the network."""

    start: Floats
    offsets: Floats  # each door, from the start
    gaps: Floats
    present: Mask
    scale_m: Floats
    features: Floats


def lay_out(doors: list[Doors], places: Places, numbers: list[int]) -> Layout:
    rows = np.array([each.rows for each in doors])
    present = rows != NO_DOOR
    wanted = np.array([each.number for each in doors])[:, None]
    theirs = np.array([[numbers[row] for row in each.rows] for each in doors])
    gaps = np.where(present, np.abs(theirs - wanted), np.inf)
    points = places.xyz[rows]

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


def interpolate(
    doors: list[Doors], places: Places, numbers: list[int], networks: Networks
) -> list[Estimate]:
    layout = lay_out(doors, places, numbers)
    points, scales = layout.start, layout.scale_m
    if "interpolation" in networks:
        outputs = networks.run("interpolation", layout.features)
        # No example has a door of the same number, such as 53 for 53-A. It needs no shift.
        outputs[layout.gaps.min(1) == 0] = 0
        points = points + np.einsum("bs,bsx->bx", outputs[:, :SLOTS], layout.offsets)
        scales = scales * np.exp(np.clip(outputs[:, SLOTS], -3, 3))
    below = layout.present[:, [BELOW, OPPOSITE_BELOW]].any(1)
    above = layout.present[:, [ABOVE, OPPOSITE_ABOVE]].any(1)
    placed = (below & above) | (layout.gaps.min(1) <= MAX_EXTRAPOLATION)
    estimates = []
    for index, each in enumerate(doors):
        slots = np.argsort(layout.gaps[index], kind="stable")[: layout.present[index].sum()]
        evidence = Evidence(np.array(each.rows)[slots], {"numbers_away": layout.gaps[index, slots]})
        estimate = Estimate(points[index], "interpolated", "interpolation", float(scales[index]))
        if not placed[index]:
            estimate.precision = "street"
            if (gap := float(layout.gaps[index].min())) > UNUSUAL_GAP:
                # No history has examples this far out, so take a metre for each number.
                estimate.reasons, estimate.scale_m = ("unusual_number",), min(gap, 10_000)
        estimate.evidence = evidence
        estimates.append(estimate)
    return estimates
