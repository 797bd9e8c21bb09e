"""Signs in how an address was written. Training decides which of them matter to a shop."""

from collections.abc import Callable
from typing import NamedTuple

import regex

from doorstep.address import Address

# Digits are suspect only between letters, or "2nd", "4B" and "MA02139" would count.
_DISGUISED = regex.compile(r"\p{L}[@$]|[@$]\p{L}|\p{L}{2}[013457!]\p{L}{2}")
_CLUTTERED = regex.compile(r"[!?*~^_|]|[.,;#-]{3}|--|\.\.")


class Sign(NamedTuple):
    wording: str  # completes "The address ..."
    shows: Callable[[Address], object]


def _has(component: str) -> Callable[[Address], bool]:
    return lambda address: component in address.components


def _needed(correction: str) -> Callable[[Address], bool]:
    return lambda address: any(change["kind"] == correction for change in address.corrections)


def _is_obfuscated(address: Address) -> bool:
    raw = address.raw
    return bool(
        "obfuscated" in address.findings or _CLUTTERED.search(raw) or _DISGUISED.search(raw)
    )


SIGNS = {
    "obfuscated": Sign("has disguised letters or stray symbols", _is_obfuscated),
    "misspelled": Sign("is misspelled", _needed("spelling")),
    "run_together": Sign("has words run together", _needed("spacing")),
    "reordered": Sign("has its parts out of order", _needed("order")),
    "incomplete": Sign("leaves out its city, state or postcode", _needed("inferred")),
    "no_number": Sign("has no house number", lambda address: "number" not in address.components),
    "missing_unit": Sign(
        "lacks a unit, in a building that has several",
        lambda address: "missing_unit" in address.findings,
    ),
    "postcode_mismatch": Sign(
        "has a postcode that doesn't match its town",
        lambda address: "postcode_mismatch" in address.findings,
    ),
    "unit": Sign("is a unit in a shared building", _has("unit")),
    "po_box": Sign("is a PO box", _has("po_box")),
    "care_of": Sign("is in someone else's care", _has("care_of")),
    "landmark": Sign("relies on a landmark", _has("landmark")),
}
