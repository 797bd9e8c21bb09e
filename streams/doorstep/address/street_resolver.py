"""Holds a street line's street against the streets of its area."""

import re
from collections.abc import Sequence
from functools import lru_cache

from doorstep.address.gazetteer import Gazetteer, Name, Town
from doorstep.address.line_spans import CONNECTORS
from doorstep.address.reading import Part, Reading
from doorstep.address.street_names import house_number, rewritten, standard_street
from doorstep.address.streets import StreetIndex
from doorstep.address.tokens import Token, edited, is_ordinal, texts, undone
from doorstep.address.towns import Area
from doorstep.address.vocabulary import Vocabulary

CACHED_AREAS = 1024
_GLUED_NUMBER = re.compile(r"(\d+)(?:[nsew]|[a-z]{2})")


class StreetResolver:
    def __init__(self, gazetteer: Gazetteer, vocabulary: Vocabulary) -> None:
        self._gazetteer, self._country = gazetteer, gazetteer.country
        self._vocabulary = vocabulary
        self.index = lru_cache(CACHED_AREAS)(self._index)

    def _index(self, places: frozenset[int]) -> StreetIndex:
        return StreetIndex(
            self._gazetteer, self._vocabulary, sorted(places | self._gazetteer.townless)
        )

    def resolve(
        self, reading: Reading, street: Part, town: Town, area: Area, threshold: float
    ) -> tuple[Area, list[Name]]:
        """The area, which the street may have supplied, and the stretches that hold the door."""
        self._unglue_number(reading, street)
        door = reading.part("number")
        number = house_number(door.tokens) if door else None
        if not area.places:
            area = self._area_of_street(street.tokens, number, town, area)
        first, *corner = self._sides(street.tokens)
        street.tokens, names = self._street(reading, first, number, area, threshold)
        is_known = bool(names)
        if corner:
            tokens, others = self._street(reading, corner[1], None, area, threshold)
            street.tokens += [*corner[0], *tokens]
            is_known &= bool(others)
        if town.postcode and area.places and (area.has_new_postcode or not is_known):
            # The postcode is wrong if the city has that very door under another.
            is_known = self._is_elsewhere_in_city(street.tokens, number, town)
            area = area._replace(is_contradictory=area.is_contradictory or is_known)
        if area.places and not is_known:
            reading.findings.append("unknown_street")
        return area, self._at_number(names, number, area)

    def _named(self, tokens: Sequence[Token]) -> list[Name]:
        return self._gazetteer.named(texts(tokens))

    def _unglue_number(self, reading: Reading, street: Part) -> None:
        """236E Joppa Rd and 12082nd St, where the history knows E Joppa Rd and 2nd St."""
        door = reading.part("number")
        glued = door and len(door.tokens) == 1 and _GLUED_NUMBER.fullmatch(door.tokens[0].text)
        cuts: Sequence[int]
        if door and glued:
            source, rest, cuts = door.tokens[0], street.tokens, [len(glued[1])]
        elif not door and is_ordinal(street.tokens[0].text) and not self._named(street.tokens):
            source, *rest = street.tokens
            cuts = range(max(1, len(source.text) - 5), len(source.text) - 1)
        else:
            return
        splits = [
            split
            for split in (
                edited([source], [source.raw[:at], source.raw[at:]], "spacing") for at in cuts
            )
            if any(
                door or name.spans(house_number(split)) for name in self._named([split[1], *rest])
            )
        ]
        if len(splits) == 1:
            number, word = splits[0]
            street.tokens = [word, *rest]
            reading.parts = [part for part in reading.parts if part is not door]
            reading.parts.insert(reading.parts.index(street), Part("number", [number]))

    def _area_of_street(
        self, tokens: list[Token], number: int | None, town: Town, area: Area
    ) -> Area:
        """With no town given, only a street that has numbers close by can place an address."""
        gazetteer, names = self._gazetteer, self._named(tokens)
        if town.city or town.postcode:
            return area._replace(places=gazetteer.everywhere) if names else area
        close = {
            name.place for name in names if number is not None and name.blocks_from(number) <= 1
        }
        return Area(frozenset(gazetteer.in_state(close, town.state)) or gazetteer.everywhere)

    def _sides(self, tokens: list[Token]) -> list[list[Token]]:
        """The two streets of a corner with an & between them, or else the one street."""
        for at in range(1, len(tokens)) if not self._named(tokens) else ():
            token, rest = tokens[at], tokens[at + 1 :]
            if token.text in CONNECTORS and rest:
                sign = [token] if token.text == "&" else edited([token], ["&"], "format")
                return [tokens[:at], sign, rest]
            if "/" in token.joint:
                return [tokens[:at], [Token("&", "&")], [token._replace(joint=" "), *rest]]
        return [tokens]

    def _street(
        self,
        reading: Reading,
        tokens: list[Token],
        number: int | None,
        area: Area,
        threshold: float,
    ) -> tuple[list[Token], list[Name]]:
        """The history's name for it, or else the customer's in standard form."""
        country, gazetteer = self._country, self._gazetteer
        if not area.places:
            return standard_street(undone(tokens), country), []
        typed = undone(tokens, "spelling")
        names = [
            n for n in self._named(typed) if n.place in area.places or n.place in gazetteer.townless
        ]
        if not names and not area.has_new_postcode:
            weighed = reading.candidates()
            street = self.index(area.places).best(texts(typed), number, threshold, weighed)
            reading.note("street", weighed, street.text if street else "no street of the area fits")
            names = street.entries if street else []
        if not names:
            tokens = undone(tokens)
            # The Point of Murray Point is no suffix where there is a Murray Point Rd.
            is_stem = (
                country.name_key(texts(tokens)) in gazetteer.stems
                and tokens[-1].text not in country.suffixes
            )
            return tokens if is_stem else standard_street(tokens, country), []
        made = rewritten(typed, names[0].text, country)
        if any(token.edit and token.edit.kind == "inferred" for token in made):
            reading.findings.append("street_completed")
        return made, names

    def _is_elsewhere_in_city(self, tokens: list[Token], number: int | None, town: Town) -> bool:
        gazetteer = self._gazetteer
        in_city = gazetteer.in_state(gazetteer.by_city.get(town.city, ()), town.state)
        return any(
            name.has(number) and name.place in in_city and gazetteer.places[name.place].postcode
            for name in self._named(tokens)
        )

    def _at_number(self, names: list[Name], number: int | None, area: Area) -> list[Name]:
        """The stretches of a street that can say where this number is."""
        if number is None:
            return names
        places = self._gazetteer.places
        coded = [name for name in names if places[name.place].postcode] or names
        close = (
            [name for name in coded if name.has(number)]
            or [name for name in coded if name.spans(number)]
            or [name for name in coded if name.blocks_from(number) <= 2]
        )
        if close or len({places[place].postcode for place in area.places} - {""}) > 1:
            return close
        return names
