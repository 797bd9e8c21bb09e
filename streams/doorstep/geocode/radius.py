"""Turns an estimate's scale into a radius that holds nine times in ten, by conformal prediction."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from doorstep.gazetteer import Layer
from doorstep.geocode.estimate import RANGE, Estimate

COVERAGE = 0.9
MIN_SAMPLES = 40
UNCALIBRATED_FACTOR = 2.5
# A history with one point for each door can't show how far that is from where a van stops. Parcel
# centroids and phone fixes are typically 20 m off, with a long tail.
ASSUMED_FIX_ERROR_M = 75.0
# A postcode is an area, even where a history repeats its centroid exactly.
MIN_POSTCODE_RADIUS_M = 1000.0


def _groups(estimate: Estimate) -> tuple[str, str, str]:
    """The narrowest first. Each country and layer of points has a calibration of its own."""
    level = f"{estimate.method}/{estimate.precision}"
    # A search's scale already allows for how much of the address it matched.
    own = estimate.method if estimate.method == "retrieval" else level
    return f"{estimate.country}/{estimate.layer:d}/{own}", level, estimate.method


@dataclass(frozen=True)
class Radii:
    floor_m: float = ASSUMED_FIX_ERROR_M
    factors: dict[str, float] = field(default_factory=dict)

    @classmethod
    def calibrate(
        cls, estimates: Sequence[Estimate], errors_m: Sequence[float], floor_m: float
    ) -> "Radii":
        """From answers for addresses that were kept out of the index, and how far each missed."""
        needed: dict[str, list[float]] = defaultdict(list)
        for estimate, error in zip(estimates, errors_m, strict=True):
            for group in dict.fromkeys(_groups(estimate)) if estimate.layer != Layer.ATLAS else ():
                needed[group].append(error / estimate.scale_m if error > floor_m else 0.0)
        return cls(floor_m, {g: _bound(r) for g, r in needed.items() if len(r) >= MIN_SAMPLES})

    def of(self, estimate: Estimate) -> int:
        if estimate.layer in (Layer.ATLAS, Layer.LIVE) or estimate.method == RANGE:
            return math.ceil(estimate.scale_m)  # These come with a radius of their own.
        kind = estimate.country, estimate.layer, estimate.method, estimate.precision
        if (factor := self._by_kind.get(kind)) is None:
            known = filter(None, map(self.factors.get, _groups(estimate)))
            factor = self._by_kind[kind] = next(known, UNCALIBRATED_FACTOR)
        floor = MIN_POSTCODE_RADIUS_M if estimate.method == "postcode" else self.floor_m
        return math.ceil(max(floor, factor * estimate.scale_m))

    @cached_property
    def _by_kind(self) -> dict[tuple[str, Layer, str, str], float]:
        return {}


def _bound(ratios: list[float]) -> float:
    rank = math.ceil((len(ratios) + 1) * COVERAGE)
    # Where every miss was under the floor, a hard case must still get a wider circle.
    return max(float(sorted(ratios)[rank - 1]), 0.5)
