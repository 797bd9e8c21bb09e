"""Holds a parsed address against the history: what it confirms, corrects, completes or lacks."""

from functools import lru_cache
from itertools import takewhile

from doorstep.address.gazetteer import WELL_KNOWN, Gazetteer, Name, Town
from doorstep.address.reading import Reading
from doorstep.address.street_resolver import CACHED_AREAS, StreetResolver
from doorstep.address.tokens import texts, undone
from doorstep.address.towns import Area, Towns
from doorstep.address.vocabulary import Vocabulary

# A component is missed where at least this share of the area's addresses have it.
NORMALLY = 0.9
_NO_PLACE = frozenset(("other", "care_of", "country", "number", "unit", "floor"))


class Resolver:
    def __init__(self, gazetteer: Gazetteer, vocabulary: Vocabulary) -> None:
        self._gazetteer, self._country = gazetteer, gazetteer.country
        self._towns = Towns(gazetteer)
        self.streets = StreetResolver(gazetteer, vocabulary)
        self._norms = lru_cache(CACHED_AREAS)(self._usual_components)

    def resolve(self, reading: Reading, threshold: float) -> None:
        town = self._towns.read(reading)
        area = self._towns.area(town)
        if self._country.has_street_line:
            area, names = self._resolve_line(reading, town, area, threshold)
        else:
            area, names = self._resolve_phrases(reading, town, area)
        reading.known = bool(area.places)
        self._towns.complete(reading, town, area, names)
        if not (town.city or town.postcode) and (reading.part("city") or reading.part("postcode")):
            reading.findings.append("town_inferred")
        if area.is_contradictory:
            reading.findings.append("postcode_mismatch")
        self._find_gaps(reading, area, names)

    def _resolve_line(
        self, reading: Reading, town: Town, area: Area, threshold: float
    ) -> tuple[Area, list[Name]]:
        parts = reading.parts
        for part in parts:
            if part.label in ("care_of", "building", "landmark", "other"):
                part.tokens = undone(part.tokens)
        if parts and parts[0].label == "other" and reading.in_order:
            above = list(takewhile(lambda part: part.label == "other", parts))
            if len(parts) > len(above) + 1 and parts[len(above)].label == "number":
                for part in above:
                    part.label = "care_of"  # a person or a firm, on the lines above
        street, city = reading.part("street"), reading.part("city")
        if not street:
            return area, []
        area, names = self.streets.resolve(reading, street, town, area, threshold)
        if city and not town.postcode and "unknown_street" in reading.findings:
            edits = (token.edit for token in city.tokens)
            if any(edit and edit.kind == "spelling" for edit in edits):
                return Area(), []  # nothing bears out that Marlton meant Parkton
        return area, names

    def _resolve_phrases(self, reading: Reading, town: Town, area: Area) -> tuple[Area, list[Name]]:
        gazetteer = self._gazetteer
        names: list[Name] = []
        for part in reading.parts:
            if part.label in ("care_of", "other"):
                part.tokens = undone(part.tokens)
            elif part.label == "locality":
                names += gazetteer.named(texts(part.tokens))
        if not town.city and not town.postcode:
            places = gazetteer.in_state({name.place for name in names}, town.state)
            area = Area(frozenset(places) or gazetteer.everywhere)
        return area, [name for name in names if name.place in area.places]

    def _usual_components(self, area: frozenset[int]) -> tuple[bool, bool]:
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
        if labels <= _NO_PLACE:
            findings.append("no_address")
            return
        if not labels >= {"number", "street"} and labels.isdisjoint(("po_box", "building")):
            needs_number, needs_street = self._norms(area.places)
            if needs_street and "street" not in labels:
                findings.append("missing_street")
            elif needs_number and "number" not in labels and self._is_numbered(reading, names):
                findings.append("missing_number")
        # An unread remainder may be a town, in a country that has no rules here.
        if labels.isdisjoint(("city", "postcode", "other")) and not self._gazetteer.everywhere:
            findings.append("missing_town")
        elif not area.places:
            findings.append("unknown_area")

    def _is_numbered(self, reading: Reading, names: list[Name]) -> bool:
        """Corners have no numbers, and nor do some streets."""
        street = reading.part("street")
        if street and "&" in texts(street.tokens):
            return False
        return not (self._country.has_street_line and names) or any(name.numbers for name in names)
