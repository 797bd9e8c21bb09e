"""What each way of locating an address hands back."""

from dataclasses import dataclass

from doorstep.arrays import Floats, Ints
from doorstep.records import Precision


@dataclass(slots=True)
class Evidence:
    """The places that an estimate was made from, best first, with their named score parts."""

    places: Ints
    parts: dict[str, Floats]


@dataclass(slots=True)
class Estimate:
    xyz: Floats
    precision: Precision
    method: str
    # How hard this one looks. Calibration turns it into a radius.
    scale_m: float
    reasons: tuple[str, ...] = ()
    evidence: Evidence | None = None
