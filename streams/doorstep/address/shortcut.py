"""The usual case at a glance: a number, a known street and its town, all in standard form."""

from functools import lru_cache

from doorstep.address.gazetteer import Place
from doorstep.address.reader import Reader
from doorstep.address.result import Address

CACHED_PLACES = 4096


def _town_line(place: Place) -> str:
    return f"{place.city}, {place.state} {place.postcode}"


class Shortcut:
    """Gives what the full steps would, or None."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._places = {
            _town_line(place).lower(): number
            for number, place in enumerate(reader.gazetteer.places)
            if place.city and place.state and place.postcode
            if reader.country.fits_state(place.postcode, place.state)
        }
        self._streets = lru_cache(CACHED_PLACES)(self._streets_in)

    def _streets_in(self, place: int) -> dict[str, str]:
        return {
            name.text.lower(): name.text for name in self._reader.gazetteer.in_place.get(place, ())
        }

    def clean(self, text: str) -> Address | None:
        line, _, town = text.lower().partition(", ")
        number, _, typed = line.partition(" ")
        at = self._places.get(town)
        if at is None or not (number.isdigit() and text.isascii() and len(number) < 7):
            return None
        if (street := self._streets(at).get(typed)) is None:
            return None
        place = self._reader.gazetteer.places[at]
        components = {
            "number": number,
            "street": street,
            "city": place.city,
            "state": place.state,
            "postcode": place.postcode,
        }
        key = self._reader.keys.door(components)
        return Address(
            raw=text,
            country=self._reader.country.code,
            components=components,
            standardized=f"{number} {street}, {_town_line(place)}",
            corrections=[],
            findings=("missing_unit",) if key in self._reader.doors_with_units else (),
            key=key,
            known=True,
        )
