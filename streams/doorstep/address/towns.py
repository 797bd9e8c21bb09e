"""Checks an address's city, state and postcode against the history, and fills their gaps."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.distance import OSA, LCSseq

from doorstep.address.gazetteer import WELL_KNOWN, Gazetteer, Name, Town, unambiguous
from doorstep.address.reading import Part, Reading
from doorstep.address.spelling import drops_a_word
from doorstep.address.street_names import rewritten
from doorstep.address.tokens import Token, edited, recased, texts, tokenize, undone

CACHED_TOWNS = 1 << 15


class Area(NamedTuple):
    """The places that a town may mean."""

    places: frozenset[int] = frozenset()
    is_contradictory: bool = False
    has_new_postcode: bool = False  # the city is known, but not this part of it


class Towns:
    def __init__(self, gazetteer: Gazetteer) -> None:
        self._gazetteer, self._country = gazetteer, gazetteer.country
        self.area = lru_cache(CACHED_TOWNS)(self._area)
        self._read = lru_cache(CACHED_TOWNS)(self._read_parts)
        self._filled = lru_cache(CACHED_TOWNS)(self._fill)

    def read(self, reading: Reading) -> Town:
        """Standardizes the state and the postcode, and keeps or undoes the city's respelling."""
        parts = reading.part("city"), reading.part("state"), reading.part("postcode")
        town, read = self._read(*[tuple(part.tokens) if part else () for part in parts])
        for part, standard in zip(parts, read, strict=True):
            if part:
                part.tokens = list(standard.tokens)
        return town

    def _read_parts(self, *written: tuple[Token, ...]) -> tuple[Town, list[Part]]:
        city, state, postcode = parts = [Part("", list(tokens)) for tokens in written]
        found = self._country.states.at(state.tokens, 0)
        code = found[1] if found else ""
        if found:
            state.tokens = _formatted(state, code)
        short = self._read_postcode(postcode, code) if postcode.tokens else ""
        return Town(self._read_city(city, code, short) if city.tokens else "", code, short), parts

    def _read_postcode(self, part: Part, state: str) -> str:
        country = self._country
        label = country.postcode_words.at(part.tokens, 0)
        typed = "".join(texts(part.tokens[label[0] if label else 0 :])).upper()
        padded = typed.zfill(country.postcode_length)
        if padded in self._gazetteer.by_postcode or (state and country.fits_state(padded, state)):
            typed = padded  # spreadsheets drop leading zeros
        match = country.postcode.fullmatch(typed)
        if not match:
            part.tokens = _formatted(part, typed)
            return ""
        short, *extension = filter(None, match.groups())
        part.tokens = _formatted(part, "-".join([short, *extension]))
        return str(short)

    def _read_city(self, part: Part, state: str, postcode: str) -> str:
        gazetteer, city_key = self._gazetteer, self._country.city_key
        proposed = city_key(texts(part.tokens))
        typed_tokens = undone(part.tokens)
        typed = city_key(texts(typed_tokens))
        places = gazetteer.in_state(gazetteer.by_city.get(proposed, ()), state)
        if typed != proposed and not self._bears_out(places, postcode):
            part.tokens, proposed, places = typed_tokens, typed, []
        if not places and typed not in gazetteer.by_city and postcode:
            places = self._like(texts(typed_tokens), postcode, state)
            part.tokens = typed_tokens
        if not places:
            return proposed
        usual = max(places, key=lambda number: gazetteer.places[number].addresses)
        # Bangalore is no misspelling of Bengaluru.
        if "".join(texts(part.tokens)) not in self._country.cities:
            part.tokens = rewritten(part.tokens, gazetteer.places[usual].city, self._country)
        return gazetteer.city_keys[usual]

    def _bears_out(self, places: Sequence[int], postcode: str) -> bool:
        postcodes = [self._gazetteer.places[number].postcode for number in places]
        if not postcode or not any(postcodes):
            return bool(places)
        size = None if self._country.has_street_line else 3
        return any(known[:size] == postcode[:size] for known in postcodes)

    def _like(self, words: list[str], postcode: str, state: str) -> list[int]:
        """The postcode's one city that the words misspell, or are a part of."""
        gazetteer, typed = self._gazetteer, "".join(words)
        if typed in self._country.cities:
            return []
        # Where addresses are phrases, villages with similar names share a postcode.
        has_one_town = self._country.has_street_line
        edits = (len(typed) + 2) // (4 if has_one_town else 8)
        found = []
        for number in gazetteer.in_state(gazetteer.by_postcode.get(postcode, ()), state):
            city = texts(tokenize(gazetteer.places[number].city))
            name = "".join(city)
            is_part = has_one_town and ({*words} < {*city} or _shortens(typed, name))
            if (
                city
                and (is_part or OSA.distance(typed, name) <= edits)
                and not drops_a_word(words, name)
            ):
                found.append(number)
        return found if len({gazetteer.city_keys[number] for number in found}) == 1 else []

    def _area(self, town: Town) -> Area:
        gazetteer, country = self._gazetteer, self._country
        city, state, postcode = town
        with_postcode = gazetteer.by_postcode.get(postcode, [])
        with_city = gazetteer.by_city.get(city, [])
        is_wrong = bool(postcode) and not (
            country.fits_state(postcode, state) and country.fits_city(postcode, city)
        )
        if both := sorted({*with_postcode} & {*with_city}):
            # What the history has seen often overrules the table of prefixes.
            agreeing = [n for n in both if gazetteer.places[n].state == state]
            is_wrong &= gazetteer.addresses(agreeing) < WELL_KNOWN
            return Area(self._widened(with_postcode, with_city), is_wrong)
        with_postcode = gazetteer.in_state(with_postcode, state) if not is_wrong else []
        with_city = gazetteer.in_state(with_city, state)
        if postcode and not state and not with_postcode:  # Manchester 03101 is another Manchester
            with_city = [
                n for n in with_city if country.fits_state(postcode, gazetteer.places[n].state)
            ]
        if not with_postcode:
            has_postcodes = any(gazetteer.places[number].postcode for number in with_city)
            return Area(
                frozenset(with_city), is_wrong, bool(postcode) and has_postcodes and not is_wrong
            )
        if city and self._contradicts(with_postcode, with_city, postcode):
            return Area(frozenset(with_postcode + with_city), True)
        return Area(self._widened(with_postcode, with_city))

    def _widened(self, with_postcode: list[int], with_city: list[int]) -> frozenset[int]:
        places = self._gazetteer.places
        return frozenset(with_postcode + [n for n in with_city if not places[n].postcode])

    def _contradicts(self, with_postcode: list[int], with_city: list[int], postcode: str) -> bool:
        """For a city and a known postcode that the history never has together."""
        gazetteer = self._gazetteer
        named = gazetteer.addresses(n for n in with_postcode if gazetteer.places[n].city)
        coded = [n for n in with_city if gazetteer.places[n].postcode]
        if self._country.has_street_line:
            return named >= WELL_KNOWN or bool(named and gazetteer.addresses(coded) >= WELL_KNOWN)
        # Many villages share a postcode, so only another region's contradicts a city.
        regions = {gazetteer.places[number].postcode[:2] for number in coded}
        return gazetteer.addresses(coded) >= WELL_KNOWN and postcode[:2] not in regions

    def complete(self, reading: Reading, town: Town, area: Area, names: Sequence[Name]) -> None:
        """Infers what is missing, from the places of its street or else of its town."""
        written = reading.part("postcode")
        if not area.is_contradictory and not all(town):
            streets = tuple((name.place, name.addresses) for name in names)
            for label, value in self._filled(town, area, streets):
                if not reading.part(label):
                    reading.parts.append(Part(label, edited([], value.split(), "inferred")))
        if written and not town.postcode:
            self._complete_postcode(reading, written, area, names)

    def _fill(
        self, town: Town, area: Area, streets: tuple[tuple[int, float], ...]
    ) -> list[tuple[str, str]]:
        places = self._gazetteer.places
        whole = [(number, places[number].addresses) for number in area.places]
        filled = []
        for label in ("city", "state", "postcode"):
            # A city's only known postcode need not be the postcode of a street that is new.
            for votes in (streets,) if label == "postcode" else (streets, whole):
                values = [(getattr(places[number], label), weight) for number, weight in votes]
                given = [(value, weight) for value, weight in values if value]
                total = sum(weight for _, weight in given)
                # Phrases are filled in only where most customers do, and enough of them.
                is_usual = total >= max(3, sum(weight for _, weight in values) / 2)
                if given and (is_usual or self._country.has_street_line):
                    if (value := unambiguous(given)) and not getattr(town, label):
                        filled.append((label, value))
                    break
        return filled

    def _complete_postcode(
        self, reading: Reading, part: Part, area: Area, names: Sequence[Name]
    ) -> None:
        places, typed = self._gazetteer.places, part.tokens[0].text
        votes = [(name.place, name.addresses) for name in names]
        whole = unambiguous(
            (postcode, weight)
            for number, weight in votes or [(n, places[n].addresses) for n in area.places]
            if len(postcode := places[number].postcode) == len(typed) + 1
            and OSA.distance(typed, postcode) == 1
        )
        if whole:
            part.tokens = edited(part.tokens, [whole], "inferred")
        reading.findings.append("postcode_completed" if whole else "invalid_postcode")


def _shortens(typed: str, name: str) -> bool:
    """Balto for Baltimore."""
    return (
        len(typed) > 3
        and name.startswith(typed[0])
        and LCSseq.similarity(typed, name) == len(typed)
    )


def _formatted(part: Part, standard: str) -> list[Token]:
    words = standard.split()
    if len(words) == len(part.tokens):
        return [recased(token, word) for token, word in zip(part.tokens, words, strict=True)]
    return edited(part.tokens, words, "format")
