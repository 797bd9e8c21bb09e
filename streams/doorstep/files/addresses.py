"""Puts an address that is split over columns back on one line."""

import re
from collections.abc import Mapping

from doorstep.files.values import BLANKS, plain

_TOWN_ROLES = ("locality", "city", "state", "postcode", "country")
_UNITED_STATES = {"", "us", "usa", "u.s.", "u.s.a.", "united states", "united states of america"}
_SHORT_ZIP = re.compile(r"([0-9]{3,4})(-[0-9]{4})?|([0-9]{4})([0-9]{4})")
_WHOLE_NUMBER = re.compile(r"([0-9]+)[.,]0+")
_BARE_UNIT = re.compile(r"[A-Za-z]?-?[0-9]*-?[A-Za-z]?")
_SAMPLED_ROWS = 500


def roles_to_add(parts: Mapping[str, list[str]]) -> list[str]:
    """The columns that complete the `address` column, as opposed to those that repeat it.

    Decided for the whole file: one row's `12 Washington St` says nothing about its city.
    """
    if "address" not in parts:
        return []
    repeats = {role: _repeats(parts["address"], parts[role], role) for role in parts}
    is_whole = repeats.get("city") or repeats.get("postcode")
    return [
        role
        for role, repeated in repeats.items()
        if role not in ("address", "line1", "street")
        and not repeated
        and not (is_whole and (repeated is None or role in ("locality", "state", "country")))
    ]


def _repeats(addresses: list[str], cells: list[str], role: str) -> bool | None:
    pairs = [pair for pair in zip(addresses, cells, strict=True) if all(pair)][:_SAMPLED_ROWS]
    if not pairs:
        return None
    held = 0
    for address, cell in pairs:
        if role in _TOWN_ROLES:
            address = _after_street(address)
        if role == "postcode":
            held += _tidy_number(cell).split("-")[0].lstrip("0") in address
        else:
            held += f" {_words(cell)} " in f" {_words(address)} "
    return 2 * held >= len(pairs)


def _after_street(address: str) -> str:
    return address.partition(",")[2] if "," in address else " ".join(address.split()[3:])


def _words(text: str) -> str:
    return " ".join(text.casefold().replace(",", " ").split())


def join_addresses(parts: Mapping[str, list[str]], added: list[str]) -> list[str]:
    """One text per row. Where the `address` cell is blank, the other columns stand in for it."""
    whole = parts.get("address")
    texts = []
    for row in range(len(next(iter(parts.values())))):
        text = whole[row] if whole and whole[row].lower() not in BLANKS else ""
        if text and added:
            text = _join({role: parts[role][row] for role in added} | {"line1": text})
        elif not text:
            text = _join({role: cells[row] for role, cells in parts.items()})
        texts.append(text)
    return texts


def _join(cells: dict[str, str]) -> str:
    part = {role: cell for role, cell in cells.items() if cell.lower() not in BLANKS}.get
    street, number = part("line1") or part("street", ""), _tidy_number(part("number", ""))
    if street.startswith(f"{number} "):
        number = ""
    unit = _tidy_number(part("unit", ""))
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


def _tidy_number(cell: str) -> str:
    """Undoes what a spreadsheet or a data frame does to a column of digits."""
    if cell.isdigit() or not cell:
        return cell
    cell = plain(cell)
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(cell)) else cell


def _postcode(cell: str, country: str) -> str:
    """A ZIP code that was stored as a number gets its leading zeros back."""
    cell = _tidy_number(cell)
    match = _SHORT_ZIP.fullmatch(cell)
    if match is None or country.lower() not in _UNITED_STATES:
        return cell
    return f"0{match[3]}-{match[4]}" if match[3] else match[1].zfill(5) + (match[2] or "")
