"""Holds a numbered street against the streets of its area."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from doorstep.address.correct.streets import StreetIndex
from doorstep.address.correct.towns import infer, unambiguous
from doorstep.address.format.keys import house_key, house_number
from doorstep.address.parse.street_names import rewritten, standard_street
from doorstep.address.parse.street_spans import CONNECTORS
from doorstep.address.reading import Part, Reading
from doorstep.address.text.tokens import Memo, Token, edited, is_ordinal, texts, undone

if TYPE_CHECKING:
    from doorstep.gazetteer import CountryGazetteer
    from doorstep.gazetteer.rows import Street, Town
    from doorstep.gazetteer.towns import Area

CACHED_AREAS = 1024
# A respelling that also moves the address to another postcode has to be this much likelier.
OTHER_POSTCODE_COST = 2.0
_GLUED_NUMBER = re.compile(r"(\d+)(?:[nsew]|[a-z]{2})")


class StreetResolver:
    def __init__(self, gazetteer: "CountryGazetteer") -> None:
        self._gazetteer, self._country = gazetteer, gazetteer.country
        self.index: Memo[frozenset[int], StreetIndex] = Memo(
            lambda places: StreetIndex(gazetteer, places), CACHED_AREAS
        )

    def resolve(
        self, reading: Reading, street: Part, town: "Town", area: "Area", threshold: float
    ) -> "tuple[Area, list[Street]]":
        """The area, which the street may have supplied, and the stretches that hold the door."""
        self._unglue_number(reading, street)
        door = reading.part("number")
        number = house_number(str(door)) if door else None
        if not area.places:
            area = self._area_of_street(street.tokens, number, town, area)
        first, *corner = self._sides(street.tokens)
        street.tokens, streets = self._street(reading, first, number, area, threshold)
        here = [
            each for each in streets if each.place.row in area.places or not any(each.place.town)
        ]
        is_known = bool(here)
        if corner:
            tokens, others = self._street(reading, corner[1], None, area, threshold)
            street.tokens += [*corner[0], *tokens]
            is_known &= bool(others)
        elif streets:
            street.name = streets[0].name
        if streets and not corner and not any(each.spans(number) for each in here):
            area = self._under_another_postcode(reading, texts(street.tokens), number, town, area)
        elif area.is_contradictory and is_known:
            self._take_sides(reading, [each for each in here if each.spans(number)], town)
        elif is_known and all(each.place.town.postcode != town.postcode for each in here):
            area = self._under_another_postcode(reading, texts(street.tokens), number, town, area)
        reading.checks["street"] = (
            "confirmed" if is_known else "plausible" if streets else "unknown"
        )
        if area.places and not is_known and not (streets and area.is_contradictory):
            reading.findings.append("unknown_street")
            if not streets and not corner:
                self._suggest_street(reading, texts(street.tokens), number, area)
        if (
            door
            and here
            and self._country.rules.needs_whole_postcode
            and not reading.part("postcode")
        ):
            found = self._gazetteer.door_on(
                here, number or 0, house_key(str(door), self._country), area
            )
            if found and found.postcode:
                infer(reading, "postcode", found.postcode)
        return area, self._at_number(here, number, area)

    def _unglue_number(self, reading: Reading, street: Part) -> None:
        """236E Joppa Rd and 12082nd St, where the history knows E Joppa Rd and 2nd St."""
        door, named = reading.part("number"), self._gazetteer.named
        glued = door and len(door.tokens) == 1 and _GLUED_NUMBER.fullmatch(door.tokens[0].text)
        cuts: Sequence[int]
        if door and glued and self._country.is_number_first:
            source, rest, cuts = door.tokens[0], street.tokens, [len(glued[1])]
        elif not door and is_ordinal(street.tokens[0].text) and not named(texts(street.tokens)):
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
                door or each.spans(house_number(split[0].text))
                for each in named(texts([split[1], *rest]))
            )
        ]
        if len(splits) == 1:
            number, word = splits[0]
            street.tokens = [word, *rest]
            reading.parts = [part for part in reading.parts if part is not door]
            reading.parts.insert(reading.parts.index(street), Part("number", [number]))

    def _area_of_street(
        self, tokens: list[Token], number: int | None, town: "Town", area: "Area"
    ) -> "Area":
        """With no town given, only a street that has numbers close by can place an address."""
        gazetteer, streets = self._gazetteer, self._gazetteer.named(texts(tokens))
        if town.city or town.postcode:
            return replace(area, places=gazetteer.everywhere) if streets else area
        close = [s.place for s in streets if number is not None and s.blocks_from(number) <= 1]
        places = frozenset(place.row for place in gazetteer.towns.in_state(close, town.state))
        return replace(area, places=places or gazetteer.everywhere)

    def _sides(self, tokens: list[Token]) -> list[list[Token]]:
        """The two streets of a corner with an & between them, or else the one street."""
        for at in range(1, len(tokens)) if not self._gazetteer.is_named(texts(tokens)) else ():
            token, rest = tokens[at], tokens[at + 1 :]
            if token.text in CONNECTORS and rest:
                sign = [token] if token.text == "&" else edited([token], ["&"], "format")
                return [tokens[:at], sign, rest]
            if "/" in token.joint and len(tokens[at - 1].text) > 1:  # C/ is a Calle
                return [tokens[:at], [Token("&", "&")], [replace(token, joint=" "), *rest]]
        return [tokens]

    def _street(
        self,
        reading: Reading,
        tokens: list[Token],
        number: int | None,
        area: "Area",
        threshold: float,
    ) -> "tuple[list[Token], list[Street]]":
        """The history's name for it, or else the customer's in standard form."""
        country, gazetteer = self._country, self._gazetteer
        if not area.places:
            return standard_street(undone(tokens), country), []
        typed = undone(tokens, "spelling")
        words, wider = texts(typed), area.places | area.in_city
        streets = gazetteer.named(words, area.places)
        if not streets and not area.has_new_postcode:
            streets = self._respelled(reading, words, number, area.places, threshold)
        if not streets and (area.has_new_postcode or wider != area.places):
            streets = gazetteer.named(words, wider) or self._respelled(
                reading, words, number, wider, threshold + OTHER_POSTCODE_COST
            )
        if not streets:
            tokens = undone(tokens)
            # The Point of Murray Point is no suffix where there is a Murray Point Rd.
            is_stem = gazetteer.is_stem[country.name_key(texts(tokens))]
            is_a_name = is_stem and tokens[-1].text not in country.suffixes
            return tokens if is_a_name else standard_street(tokens, country), []
        made = rewritten(typed, streets[0].name, country)
        if any(token.edit and token.edit.kind == "inferred" for token in made):
            reading.findings.append("street_completed")
        return made, streets

    def _respelled(
        self,
        reading: Reading,
        words: list[str],
        number: int | None,
        places: frozenset[int],
        threshold: float,
    ) -> "list[Street]":
        weighed = reading.candidates()
        best = self.index[places].best(words, number, threshold, weighed)
        reading.note("street", weighed, best.text if best else "no street of the area fits")
        return best.stretches if best else []

    def _suggest_street(
        self, reading: Reading, words: list[str], number: int | None, area: "Area"
    ) -> None:
        if similar := self.index[area.places | area.in_city].similar(words, number):
            reading.checks["street"], reading.suggested["street"] = "suspicious", similar.text

    def _under_another_postcode(
        self, reading: Reading, words: list[str], number: int | None, town: "Town", area: "Area"
    ) -> "Area":
        """The postcode is wrong if the city has that very door under another."""
        streets = self._gazetteer.named(words, area.in_city) if town.postcode else []
        codes = {each.place.town.postcode for each in streets if each.has(number)} - {""}
        if not codes or town.postcode in codes:
            return area
        reading.checks["postcode"] = "suspicious"
        if len(codes) == 1 and not self._country.rules.needs_whole_postcode:
            reading.suggested["postcode"] = min(codes)
        return replace(area, is_contradictory=True)

    def _take_sides(self, reading: Reading, streets: "list[Street]", town: "Town") -> None:
        """Where the parts of a town disagree, a known street shows which of them is wrong."""
        if any(each.place.town.city == town.city for each in streets):
            reading.suggested.pop("city", None)
        usual = unambiguous((str(at), each.addresses) for at, each in enumerate(streets))
        if usual is None:
            return
        place = streets[int(usual)].place
        values = {"city": place.city, "state": place.town.state, "postcode": place.town.postcode}
        if all(values[label] for label in values if getattr(town, label)):
            wrong = [
                label
                for label in values
                if getattr(town, label) not in ("", getattr(place.town, label))
            ]
            if len(wrong) == 1 and not (
                wrong == ["postcode"] and self._country.rules.needs_whole_postcode
            ):
                reading.checks |= {
                    label: "confirmed" for label in values if label in reading.checks
                }
                reading.checks[wrong[0]] = "suspicious"
                reading.suggested = {wrong[0]: values[wrong[0]]}

    def _at_number(
        self, streets: "list[Street]", number: int | None, area: "Area"
    ) -> "list[Street]":
        """The stretches of a street that can say where this number is."""
        if number is None:
            return streets
        coded = [each for each in streets if each.place.town.postcode] or streets
        close = (
            [each for each in coded if each.has(number)]
            or [each for each in coded if each.spans(number)]
            or [each for each in coded if each.blocks_from(number) <= 2]
        )
        place = self._gazetteer.store.place
        if close or len({place[row].town.postcode for row in area.places} - {""}) > 1:
            return close
        return streets
