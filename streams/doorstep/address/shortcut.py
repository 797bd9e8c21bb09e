"""The usual case at a glance: a number, a known street and its town, all in standard form."""

from doorstep.address.reader import Reader
from doorstep.address.result import Address
from doorstep.address.tokens import texts, tokenize


class Shortcut:
    """Gives what the full steps would, or None."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._towns: dict[str, tuple[dict[str, str], str, dict[str, tuple[str, str]]]] = {}
        country, gazetteer = reader.country, reader.gazetteer
        for number, place in enumerate(gazetteer.places):
            is_whole = place.city and place.state and place.postcode
            if is_whole and country.fits_state(place.postcode, place.state):
                town = {"city": place.city, "state": place.state, "postcode": place.postcode}
                line = f"{place.city}, {place.state} {place.postcode}"
                streets = {
                    name.text.lower(): (name.text, " ".join(texts(tokenize(f"{name.text} {line}"))))
                    for name in gazetteer.in_place.get(number, ())
                }
                self._towns[line.lower()] = town, line, streets

    def clean(self, text: str) -> Address | None:
        first, _, last = text.lower().partition(", ")
        if (found := self._towns.get(last)) is None:
            return None
        town, line, streets = found
        number, _, typed = first.partition(" ")
        if typed not in streets or not (number.isascii() and number.isdigit()):
            return None
        street, words = streets[typed]
        key = f"{number} {words}"
        findings = ("missing_unit",) if key in self._reader.doors_with_units else ()
        components = {"number": number, "street": street, **town}
        standardized = f"{number} {street}, {line}"
        return Address(
            text, self._reader.country.code, components, standardized, [], findings, key, True
        )
