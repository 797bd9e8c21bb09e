"""Holds a parsed address against the history: what it confirms, corrects, completes or lacks."""

import re
from collections.abc import Sequence
from functools import lru_cache

from doorstep.address.gazetteer import Gazetteer, Name, Town
from doorstep.address.line_parser import CONNECTORS
from doorstep.address.reading import Part, Reading
from doorstep.address.street_names import house_number, rewritten, standard_street
from doorstep.address.streets import StreetIndex
from doorstep.address.tokens import Token, edited, is_ordinal, texts, undone
from doorstep.address.towns import WELL_KNOWN, Area, Towns
from doorstep.address.vocabulary import Vocabulary

# A component is missed where at least this share of the area's addresses have it.
NORMALLY = 0.9
CACHED_AREAS = 2048
_GLUED_DIRECTION = re.compile(r"(\d+)([nsew])")


class Resolver:
    def __init__(self, gazetteer: Gazetteer, vocabulary: Vocabulary) -> None:
        self._gazetteer, self._country = gazetteer, gazetteer.country
        self._vocabulary = vocabulary
        self._towns = Towns(gazetteer)
        self.street_index = lru_cache(CACHED_AREAS)(self._street_index)
        self._norms = lru_cache(CACHED_AREAS)(self._usual_components)

    def _street_index(self, places: tuple[int, ...]) -> StreetIndex:
        return StreetIndex(self._gazetteer, self._vocabulary, places)

    def resolve(self, reading: Reading, threshold: float) -> None:
        town = self._towns.read(reading)
        area = self._towns.area(town)
        if self._country.has_street_line:
            area, names = self._resolve_line(reading, town, area, threshold)
        else:
            area, names = self._resolve_phrases(reading, town, area)
        reading.known = bool(area.places)
        self._towns.complete(reading, town, area, names)
        if area.is_contradictory:
            reading.findings.append("postcode_mismatch")
        self._find_gaps(reading, area, names)

    def _named(self, tokens: Sequence[Token]) -> list[Name]:
        return self._gazetteer.by_name.get(self._country.name_key(texts(tokens)), [])

    def _resolve_phrases(self, reading: Reading, town: Town, area: Area) -> tuple[Area, list[Name]]:
        names: list[Name] = []
        has_town = bool(town.city or town.postcode)
        for part in reading.parts:
            if part.label in ("care_of", "other"):
                part.tokens = undone(part.tokens)
            elif part.label == "locality" and (named := self._named(part.tokens)):
                names += [n for n in named if n.place in area.places] if has_town else named
        if not has_town:
            places = self._gazetteer.in_state({name.place for name in names}, town.state)
            names = [name for name in names if name.place in places]
            area = Area(tuple(sorted(places)) or self._only_townless())
        return area, names

    def _only_townless(self) -> tuple[int, ...]:
        """A history that never names a town is all one place."""
        gazetteer = self._gazetteer
        return () if gazetteer.by_city or gazetteer.by_postcode else tuple(gazetteer.townless)

    def _resolve_line(
        self, reading: Reading, town: Town, area: Area, threshold: float
    ) -> tuple[Area, list[Name]]:
        for part in reading.parts:
            if part.label in ("care_of", "building", "landmark", "other"):
                part.tokens = undone(part.tokens)
        street = reading.part("street")
        if not street:
            return area, []
        self._unglue_number(reading, street)
        door = reading.part("number")
        number = house_number(door.tokens) if door else None
        if not town.city and not town.postcode:
            area = self._area_of_street(street.tokens, number, town.state)
        if not area.places:
            area = (
                area._replace(places=self._only_townless()) if self._named(street.tokens) else area
            )
        tokens: list[Token] = []
        names: list[Name] = []
        for side in self._sides(street.tokens):
            if side[0].text in CONNECTORS and len(side) == 1:
                tokens += side if side[0].text == "&" else edited(side, ["&"], "format")
                continue
            made, found = self._street(reading, side, number, area, threshold)
            tokens += made
            names = names or found
            if not found and area.places and "unknown_street" not in reading.findings:
                reading.findings.append("unknown_street")
        street.tokens = tokens
        if town.postcode and area.places and (area.has_new_postcode or not names):
            area = self._check_postcode(reading, street, number, town, area)
        return area, self._at_number(names, number, area)

    def _sides(self, tokens: list[Token]) -> list[list[Token]]:
        """The two streets of a corner with the word between them, or else the one street."""
        if not self._named(tokens):
            for at in range(1, len(tokens)):
                if tokens[at].text in CONNECTORS and at + 1 < len(tokens):
                    return [tokens[:at], [tokens[at]], tokens[at + 1 :]]
                if "/" in tokens[at].joint:
                    return [
                        tokens[:at],
                        [Token("&", "&")],
                        [tokens[at]._replace(joint=" "), *tokens[at + 1 :]],
                    ]
        return [tokens]

    def _street(
        self,
        reading: Reading,
        tokens: list[Token],
        number: int | None,
        area: Area,
        threshold: float,
    ) -> tuple[list[Token], list[Name]]:
        country = self._country
        places = (*area.places, *self._gazetteer.townless) if area.places else ()
        typed = undone(tokens, "spelling")
        names = [name for name in self._named(typed) if name.place in places]
        if not names and places and not area.has_new_postcode:
            weighed = reading.candidates()
            street = self.street_index(places).best(texts(typed), number, threshold, weighed)
            reading.note("street", weighed, street.text if street else "no street of the area fits")
            names = street.entries if street else []
        if not names:
            tokens = undone(tokens)
            # The Point of Murray Point is no suffix where there is a Murray Point Rd.
            is_stem = places and country.name_key(texts(tokens)) in self._gazetteer.stems
            return tokens if is_stem else standard_street(tokens, country), []
        made = rewritten(typed, names[0].text, country)
        if any(token.edit and token.edit.kind == "inferred" for token in made):
            reading.findings.append("street_completed")
        return made, names

    def _unglue_number(self, reading: Reading, street: Part) -> None:
        """236E Joppa Rd and 12082nd St, where the history knows E Joppa Rd and 2nd St."""
        door = reading.part("number")
        if (
            door
            and len(door.tokens) == 1
            and (glued := _GLUED_DIRECTION.fullmatch(door.tokens[0].text))
        ):
            source, rest, cuts = door.tokens[0], street.tokens, [len(glued[1])]
        elif not door and is_ordinal(street.tokens[0].text) and not self._named(street.tokens):
            source, *rest = street.tokens
            cuts = list(range(max(1, len(source.text) - 5), len(source.text) - 1))
        else:
            return
        splits = [edited([source], [source.raw[:cut], source.raw[cut:]], "spacing") for cut in cuts]
        splits = [split for split in splits if self._named([split[1], *rest])]
        if not door:
            splits = [
                split
                for split in splits
                if any(name.spans(house_number(split)) for name in self._named([split[1], *rest]))
            ]
        if len(splits) == 1:
            street.tokens = [splits[0][1], *rest]
            reading.parts = [part for part in reading.parts if part is not door]
            reading.parts.insert(reading.parts.index(street), Part("number", splits[0][:1]))

    def _area_of_street(self, tokens: list[Token], number: int | None, state: str) -> Area:
        """With no town given, only a street that has numbers close by can place an address."""
        if number is None:
            return Area(self._only_townless())
        places = {name.place for name in self._named(tokens) if name.blocks_from(number) <= 1}
        return Area(tuple(sorted(self._gazetteer.in_state(places, state))) or self._only_townless())

    def _check_postcode(
        self, reading: Reading, street: Part, number: int | None, town: Town, area: Area
    ) -> Area:
        """The postcode is wrong if the city has that very door under another."""
        gazetteer = self._gazetteer
        in_city = gazetteer.in_state(gazetteer.by_city.get(town.city, ()), town.state)
        is_elsewhere = any(
            name.has(number) and name.place in in_city and gazetteer.places[name.place].postcode
            for name in self._named(street.tokens)
        )
        is_new = "unknown_street" in reading.findings
        if is_elsewhere and is_new:
            reading.findings.remove("unknown_street")
        elif not is_elsewhere and not is_new:
            reading.findings.append("unknown_street")
        return area._replace(is_contradictory=area.is_contradictory or is_elsewhere)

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
        has_one_postcode = len({places[place].postcode for place in area.places} - {""}) == 1
        return close or (names if has_one_postcode else [])

    def _usual_components(self, area: tuple[int, ...]) -> tuple[bool, bool]:
        """Whether the area's addresses normally have a number, and a street."""
        places = [self._gazetteer.places[number] for number in area]
        total = self._gazetteer.addresses(area)
        if total < WELL_KNOWN:
            return self._country.has_street_line, self._country.has_street_line
        return (
            sum(place.with_number for place in places) >= NORMALLY * total,
            sum(place.with_street for place in places) >= NORMALLY * total,
        )

    def _find_gaps(self, reading: Reading, area: Area, names: list[Name]) -> None:
        labels = {part.label for part in reading.parts}
        findings = reading.findings
        if labels <= {"other", "care_of", "country", "number", "unit", "floor"}:
            findings.append("no_address")
            return
        if not labels & {"po_box", "building"}:
            needs_number, needs_street = self._norms(area.places)
            street = reading.part("street")
            is_corner = street is not None and "&" in texts(street.tokens)
            is_unnumbered = (
                self._country.has_street_line and names and not any(n.numbers for n in names)
            )
            if needs_street and not street:
                findings.append("missing_street")
            elif needs_number and "number" not in labels and not is_corner and not is_unnumbered:
                findings.append("missing_number")
        if not labels & {"city", "postcode"} and not (area.places and self._only_townless()):
            findings.append("missing_town")
        elif not area.places:
            findings.append("unknown_area")
