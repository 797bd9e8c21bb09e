"""Weighs what cleaning and geocoding found, and says what to do with the parcel."""

from doorstep.address import FINDINGS, Address, Finding
from doorstep.records import Geocode, Verdict

REASONS = FINDINGS | {
    "similar_street": Finding("confirm", "It was placed on a known street with a similar name."),
    "unusual_number": Finding("unverified", "The number is far beyond the street's known ones."),
    "only_town_known": Finding("unverified", "Only its town could be placed."),
    "not_found": Finding("unverified", "Nothing in the history places it."),
    "coarse_location": Finding("accept", "The radius is wider than --coarse-radius."),
    "overridden": Finding("accept", "Staff pinned its point or its text."),
}
_WORST_FIRST: tuple[Verdict, ...] = ("fix", "unverified", "confirm", "accept")


def judge(
    address: Address, geocode: Geocode | None, located: tuple[str, ...], coarse_radius_m: float
) -> tuple[Verdict, list[str]]:
    """`located` holds the geocoder's own reasons."""
    reasons = [*address.findings, *located]
    if "similar_street" in reasons and "unknown_street" in reasons:
        reasons.remove("unknown_street")
    if geocode and geocode["radius_m"] > coarse_radius_m:
        reasons.append("coarse_location")
    if not reasons:
        return "accept", reasons
    return min((REASONS[code].verdict for code in reasons), key=_WORST_FIRST.index), reasons
