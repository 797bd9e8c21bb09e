"""Decides which of a file's columns make up its addresses."""

import re
from collections.abc import Mapping, Sequence

from rapidfuzz.fuzz import partial_ratio

from doorstep.files.address.forms import AddressForm, form_of, form_without_country
from doorstep.files.values import BLANKS, whole_number

_TOWN_ROLES = ("locality", "city", "district", "state", "postcode")
# What an address that already names its town may still lack.
_EXTRA_ROLES = ("unit", "floor", "line2", "line3", "line4", "landmark", "city", "postcode")
_POSTCODE = re.compile(
    r"[0-9]{4}|[0-9]{3} [0-9]{3}|\b[A-Za-z]{1,2}[0-9][0-9A-Za-z]? ?[0-9][A-Za-z]"
)
_ZIP_CODE = re.compile(r"[0-9]{5}(?:-?[0-9]{4})?")
_SAMPLED_ROWS = 500


class AddressJoiner:
    """Knows which columns complete the `address` column, and which only repeat it.

    That is decided for the whole file: one row's `12 Washington St` says nothing about its city.
    """

    def __init__(
        self, sample: Mapping[str, list[str]], country: str | None = None, says_zip: bool = False
    ) -> None:
        """`country` and `says_zip` are what the header suggests, for rows that name no country."""
        self.added: list[str] = list(sample)
        self.left_out: list[str] = []  # columns that say something that no address will
        self._added_if_missing: list[str] = []
        self._country = country
        postcodes = map(whole_number, sample.get("postcode", ()))
        self._has_zip_codes = says_zip or any(map(_ZIP_CODE.fullmatch, postcodes))
        whole = sample.get("address", [])
        if not any(whole):
            return
        repeats = {r: _repeats(whole, cells, r) for r, cells in sample.items() if r != "address"}
        if not (repeats.get("city") or repeats.get("postcode")):
            self.added = ["address", *(role for role, repeated in repeats.items() if not repeated)]
            return
        new = [role for role, repeated in repeats.items() if repeated is False]
        self.added = ["address", *(role for role in new if role in _EXTRA_ROLES)]
        self.left_out = [role for role in new if role not in (*_EXTRA_ROLES, "state", "district")]
        # Columns down to the street were parsed out of the address, so they can add nothing.
        if not repeats.get("street"):
            self._added_if_missing = [role for role in ("city", "postcode") if repeats.get(role)]

    def join(self, parts: Mapping[str, list[str]], countries: Sequence[str | None]) -> list[str]:
        """One text per row. Where the `address` cell is blank, the other columns stand in."""
        whole = parts.get("address")
        is_complete = len(self.added) == 1 and not self._added_if_missing
        texts = []
        for row, country in enumerate(countries):
            text = whole[row] if whole else ""
            if text.lower() in BLANKS:
                text = self._join({role: cells[row] for role, cells in parts.items()}, country)
            elif not is_complete:
                missing = (r for r in self._added_if_missing if _lacks(text, parts[r][row], r))
                text = self._join({r: parts[r][row] for r in (*self.added, *missing)}, country)
            texts.append(text)
        return texts

    def form(self, country: str | None, state: str) -> AddressForm:
        if country := country or self._country:
            return form_of(country)
        return form_without_country(state, self._has_zip_codes)

    def _join(self, cells: dict[str, str], country: str | None) -> str:
        parts = {role: cell for role, cell in cells.items() if cell and cell.lower() not in BLANKS}
        return self.form(country, parts.get("state", "")).join(parts)


def names_its_town(addresses: list[str]) -> bool:
    """Whether a column's addresses mostly go on to a postcode."""
    filled = list(filter(None, addresses))[:_SAMPLED_ROWS]
    return 2 * sum(bool(_POSTCODE.search(_after_street(each))) for each in filled) > len(filled)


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
            code = whole_number(cell).split("-")[0].lstrip("0")
            held += code.replace(" ", "").upper() in address.replace(" ", "").upper()
        else:
            held += f" {_words(cell)} " in f" {_words(address)} "
    return 2 * held >= len(pairs)


def _after_street(address: str) -> str:
    return address.partition(",")[2] if "," in address else " ".join(address.split()[3:])


def _words(text: str) -> str:
    return " ".join(text.casefold().replace(",", " ").split())
