"""The usual case at a glance: a number, a known street and its town, in the standard order."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from doorstep.address.corrections import corrections
from doorstep.address.gazetteer import Place
from doorstep.address.reader import Reader
from doorstep.address.reading import Part, Reading
from doorstep.address.result import Address
from doorstep.address.street_names import rewritten
from doorstep.address.tokens import CACHED_WORDS, texts, tokenize
from doorstep.records import Correction

CACHED_PLACES = 4096
LONGEST_NUMBER = 6


class KnownStreet(NamedTuple):
    name: str
    corrections: Sequence[Correction] = ()


class Shortcut:
    """Gives what the full steps would, or None."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._cities: dict[tuple[str, str], list[tuple[str, int]]] = {}
        for at, place in enumerate(reader.gazetteer.places):
            is_whole = place.city and place.state and place.postcode
            if is_whole and reader.country.fits_state(place.postcode, place.state):
                cities = self._cities.setdefault((place.state.lower(), place.postcode.lower()), [])
                cities.append((f" {place.city.lower()}", at))
        self._standard = lru_cache(CACHED_PLACES)(self._streets_in)
        self._abbreviated = lru_cache(CACHED_WORDS)(self._street_like)

    def clean(self, text: str) -> Address | None:
        number, _, rest = text.partition(" ")
        if not (number.isdigit() and text.isascii() and len(number) <= LONGEST_NUMBER):
            return None
        rest, _, postcode = rest.rpartition(" ")
        rest, _, state = rest.rpartition(" ")
        rest = rest.removesuffix(",")
        for city, at in self._cities.get((state.lower(), postcode.lower()), ()):
            if rest.lower().endswith(city):
                typed = rest[: -len(city)].removesuffix(",")
                if street := self._standard(at).get(typed.lower()) or self._abbreviated(typed, at):
                    return self._address(text, number, street, self._reader.gazetteer.places[at])
        return None

    def _streets_in(self, place: int) -> dict[str, KnownStreet]:
        names = self._reader.gazetteer.in_place.get(place, ())
        return {name.text.lower(): KnownStreet(name.text) for name in names}

    def _street_like(self, typed: str, place: int) -> KnownStreet | None:
        """A street of that place, if only its abbreviations differ."""
        if not typed.replace(" ", "").replace(".", "").isalnum():
            return None
        reader, country = self._reader, self._reader.country
        tokens = tokenize(typed)
        words = texts(tokens)
        names = reader.gazetteer.named(words)
        if all(other.place != place for other in names):
            return None
        name = names[0].text
        if any(other.text != name for other in names):
            return None
        is_alike = country.key_words(words) == country.key_words(reader.gazetteer.words[name])
        if not is_alike or not all(word in reader.vocabulary for word in words):
            return None
        street = Part("street", rewritten(tokens, name, country))
        changes = corrections(Reading(typed, country.code, tokens, [street]))
        return KnownStreet(name, changes)

    def _address(self, text: str, number: str, street: KnownStreet, place: Place) -> Address:
        components = {
            "number": number,
            "street": street.name,
            "city": place.city,
            "state": place.state,
            "postcode": place.postcode,
        }
        key = self._reader.keys.door(components)
        return Address(
            raw=text,
            country=self._reader.country.code,
            components=components,
            standardized=f"{number} {street.name}, {place.city}, {place.state} {place.postcode}",
            corrections=[change.copy() for change in street.corrections],
            findings=("missing_unit",) if key in self._reader.doors_with_units else (),
            key=key,
            known=True,
        )
