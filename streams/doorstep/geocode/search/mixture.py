"""The ranker's answer is a probability over the map, from which come the point and the radius.

It is a mixture of heavy-tailed kernels, one of each width on every candidate. A door in the same
building gets a narrow kernel, and one that only shares the locality a wide one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from doorstep.arrays import Floats
from doorstep.earth import closeness
from doorstep.geocode.search.features import squared_metres

WIDTHS_M = np.array([15, 60, 200, 600, 2500, 12_000], np.float32)
AGREEMENT_M = (60.0, 250.0, 1000.0)
# What it is worth to be within each of these distances of the door.
WORTH = {50: 0.3, 100: 0.15, 500: 1.0}
COVERAGE = 0.9
STARTS = 4
_RADII_M = np.geomspace(20, 100_000, 48, dtype=np.float32)


def kernel_logits(xp: Any, mix: Callable[[Any], Any], ranked: Any, squared_m: Any) -> Any:
    """Lets each candidate hear from those near it. `xp` is numpy, or torch in training.

    `ranked` has each candidate's score, and then what else the ranker has to say of it.
    """
    scores, notes = ranked[..., :1], ranked[..., 1:]
    odds = xp.exp(scores - xp.amax(scores, -2)[..., None])
    chances = odds / odds.sum(-2)[..., None]
    heard = [xp.log(chances + 1e-3) / 3 + 1, notes]
    for scale in (*AGREEMENT_M, 1e8):
        near = closeness(squared_m, scale)
        support = near @ chances + 1e-3
        heard += [xp.log(support) / 3 + 1, near @ (chances * notes) / support]
    return scores + mix(xp.concatenate(heard, -1))


def _mass(weights: Floats, squared_m: Floats, radii_m: Floats) -> Floats:
    """The probability within each radius of each point, which has a closed form for this kernel."""
    radius, offset, width = radii_m[:, None, None, None] ** 2, squared_m[..., None], WIDTHS_M**2
    gap = radius - offset - width
    inside = 0.5 + 0.5 * gap / np.sqrt(gap**2 + 4 * radius * width)
    mass: Floats = inside.reshape(*inside.shape[:2], -1) @ weights.ravel()
    return mass


def best_point(weights: Floats, points: Floats, squared_m: Floats) -> tuple[Floats, float]:
    """The point that is worth most, and the radius around it that holds `COVERAGE`."""
    radii_m, worth = np.array([*WORTH.items()], np.float32).T
    chances = weights[:, :-2].sum(1) + 1e-9
    starts = np.argsort(-chances * (closeness(squared_m, 300.0) @ chances), kind="stable")[:STARTS]
    tried = [points[starts]]
    for scale in (100.0, 500.0, 1200.0):
        pull = (closeness(squared_m[starts], scale) * chances).astype(float)
        tried.append(pull @ points / pull.sum(1, keepdims=True))
    places = np.concatenate(tried)
    apart = squared_metres(places, points)
    best = (worth @ _mass(weights, apart, radii_m)).argmax()
    covered = _mass(weights, apart[[best]], _RADII_M)[:, 0]
    return places[best], float(np.exp(np.interp(COVERAGE, covered, np.log(_RADII_M))))
