"""The usual case at a glance: a number, a known street and its town, all in standard form."""

from functools import lru_cache

from doorstep.address.gazetteer import Place
from doorstep.address.reader import Reader
from doorstep.address.result import Address
from doorstep.address.tokens import texts, tokenize

CACHED_PLACES = 4096


def _town_line(place: Place) -> str:
    return f"{place.city}, {place.state} {place.postcode}"


class Shortcut:
    """Gives what the full steps would, or None."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._country = reader, reader.country
        self._places = {
            _town_line(place).lower(): number
            for number, place in enumerate(reader.gazetteer.places)
            if place.city and place.state and place.postcode
            if reader.country.fits_state(place.postcode, place.state)
        }
        self._streets = lru_cache(CACHED_PLACES)(self._streets_in)

    def _streets_in(self, number: int) -> dict[str, tuple[str, str]]:
        """Each street's name, and its doors' key but for the house number."""
        gazetteer, key_words = self._reader.gazetteer, self._country.key_words
        place = gazetteer.places[number]
        town = f"{key_words(texts(tokenize(place.city)))} {place.state} {place.postcode}".lower()
        return {
            name.text.lower(): (name.text, f"{key_words(texts(tokenize(name.text)))} {town}")
            for name in gazetteer.in_place.get(number, ())
        }

    def clean(self, text: str) -> Address | None:
        line, _, town = text.lower().partition(", ")
        number, _, typed = line.partition(" ")
        at = self._places.get(town)
        if at is None or not (number.isdigit() and text.isascii() and len(number) < 7):
            return None
        if (found := self._streets(at).get(typed)) is None:
            return None
        place, street, key = self._reader.gazetteer.places[at], found[0], f"{number} {found[1]}"
        return Address(
            raw=text,
            country=self._country.code,
            components={
                "number": number,
                "street": street,
                "city": place.city,
                "state": place.state,
                "postcode": place.postcode,
            },
            standardized=f"{number} {street}, {_town_line(place)}",
            corrections=[],
            findings=("missing_unit",) if key in self._reader.doors_with_units else (),
            key=key,
            known=True,
        )
