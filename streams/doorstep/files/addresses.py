"""Puts an address that is split over columns back on one line."""

import re
from collections.abc import Mapping

from rapidfuzz.fuzz import partial_ratio

from doorstep.files.values import BLANKS, tidy_number

_TOWN_ROLES = ("locality", "city", "state", "postcode", "country")
# What an address that already names its town may still lack.
_EXTRA_ROLES = ("unit", "line2", "line3", "landmark", "city", "postcode")
_UNITED_STATES = {"", "us", "usa", "u.s.", "u.s.a.", "united states", "united states of america"}
_SHORT_ZIP = re.compile(r"([0-9]{3,4})(-[0-9]{4})?|([0-9]{4})([0-9]{4})")
_POSTCODE = re.compile(r"[0-9]{4}|[0-9]{3} [0-9]{3}")
_BARE_UNIT = re.compile(r"[A-Za-z]?-?[0-9]*-?[A-Za-z]?")
_SAMPLED_ROWS = 500


class AddressJoiner:
    """Knows which columns complete the `address` column, and which only repeat it.

    That is decided for the whole file: one row's `12 Washington St` says nothing about its city.
    """

    def __init__(self, sample: Mapping[str, list[str]]) -> None:
        self.added: list[str] = []
        self._added_if_missing: list[str] = []
        whole = sample.get("address", [])
        if not any(whole):
            self.added = [role for role in sample if role != "street" or "line1" not in sample]
            return
        repeats = {r: _repeats(whole, cells, r) for r, cells in sample.items() if r != "address"}
        if not (repeats.get("city") or repeats.get("postcode")):
            self.added = ["address", *(role for role, repeated in repeats.items() if not repeated)]
            return
        self.added = ["address", *(role for role in _EXTRA_ROLES if repeats.get(role) is False)]
        # Columns down to the street were parsed out of the address, so they can add nothing.
        if not repeats.get("street"):
            self._added_if_missing = [role for role in ("city", "postcode") if repeats.get(role)]

    def join(self, parts: Mapping[str, list[str]]) -> list[str]:
        """One text per row. Where the `address` cell is blank, the other columns stand in."""
        whole = parts.get("address")
        texts = []
        for row in range(len(next(iter(parts.values())))):
            text = whole[row] if whole else ""
            if text.lower() in BLANKS:
                text = _join({role: cells[row] for role, cells in parts.items()})
            elif len(self.added) > 1 or self._added_if_missing:
                missing = (r for r in self._added_if_missing if _lacks(text, parts[r][row], r))
                text = _join({role: parts[role][row] for role in (*self.added, *missing)})
            texts.append(text)
        return texts


def _lacks(address: str, cell: str, role: str) -> bool:
    """A misspelled city, or another postcode, is there all the same."""
    if cell in address:
        return False
    if role == "postcode":
        return not _POSTCODE.search(_after_street(address))
    return partial_ratio(cell.lower(), address.lower()) < 70


def _repeats(addresses: list[str], cells: list[str], role: str) -> bool | None:
    pairs = [pair for pair in zip(addresses, cells, strict=True) if all(pair)][:_SAMPLED_ROWS]
    if not pairs:
        return None
    held = 0
    for address, cell in pairs:
        if role in _TOWN_ROLES:
            address = _after_street(address)
        if role == "postcode":
            held += tidy_number(cell).split("-")[0].lstrip("0") in address
        else:
            held += f" {_words(cell)} " in f" {_words(address)} "
    return 2 * held >= len(pairs)


def _after_street(address: str) -> str:
    return address.partition(",")[2] if "," in address else " ".join(address.split()[3:])


def _words(text: str) -> str:
    return " ".join(text.casefold().replace(",", " ").split())


def _join(cells: dict[str, str]) -> str:
    part = {role: cell for role, cell in cells.items() if cell.lower() not in BLANKS}.get
    street, number = part("line1") or part("street", ""), tidy_number(part("number", ""))
    street = ", ".join(filter(None, (part("address"), street)))
    if street.startswith(f"{number} "):
        number = ""
    unit = tidy_number(part("unit", ""))
    if unit and _BARE_UNIT.fullmatch(unit):
        unit = f"Unit {unit}"
    postcode = _postcode(part("postcode", ""), part("country", ""))
    pieces = (
        " ".join(filter(None, (number, street, unit))),
        *(part(role) for role in ("line2", "line3", "landmark", "locality", "city")),
        f"{part('state', '')} {postcode}".strip(),
    )
    text = ", ".join(filter(None, pieces))
    return f"{text}, {part('country')}" if text and part("country") else text


def _postcode(cell: str, country: str) -> str:
    """A ZIP code that was stored as a number gets its leading zeros back."""
    cell = tidy_number(cell)
    match = _SHORT_ZIP.fullmatch(cell)
    if match is None or country.lower() not in _UNITED_STATES:
        return cell
    return f"0{match[3]}-{match[4]}" if match[3] else match[1].zfill(5) + (match[2] or "")
