"""What the text of an address can give away, and the verdict that each finding asks for."""

from typing import NamedTuple

from doorstep.records import Verdict


class Finding(NamedTuple):
    verdict: Verdict
    meaning: str


FINDINGS: dict[str, Finding] = {
    "no_address": Finding("fix", "The text names no place."),
    "missing_number": Finding("fix", "No house number, where addresses normally have one."),
    "missing_street": Finding("fix", "No street, where addresses normally have one."),
    "missing_town": Finding("fix", "No city or postcode, and the history cannot supply one."),
    "missing_unit": Finding("confirm", "No unit, and the history knows several at that number."),
    "postcode_mismatch": Finding("confirm", "The postcode contradicts the city or the state."),
    "invalid_postcode": Finding("confirm", "The postcode has too few or too many digits."),
    "postcode_completed": Finding("confirm", "The postcode lacked a digit that the history gave."),
    "spelling_corrected": Finding("confirm", "A name was respelled."),
    "street_completed": Finding("confirm", "The street's suffix or direction is the history's."),
    "town_inferred": Finding(
        "confirm", "No city or postcode was given: the history supplied them."
    ),
    "obfuscated": Finding("confirm", "Letters were disguised, as in M@IN."),
    "unknown_street": Finding("unverified", "The history knows the town but not the street."),
    "unknown_area": Finding("unverified", "The history has no address in that town."),
}
