"""Holds a parsed address against the gazetteer: what it confirms, corrects, completes or lacks."""

from itertools import takewhile
from typing import TYPE_CHECKING

from msgspec.structs import replace

from doorstep.address.correct.street_resolver import StreetResolver
from doorstep.address.correct.towns import LABELS, TownReader
from doorstep.address.countries import TOWN
from doorstep.address.parse.phrase_labels import is_head
from doorstep.address.reading import Part, Reading
from doorstep.address.text.characters import Change
from doorstep.address.text.tokens import texts, undone

if TYPE_CHECKING:
    from doorstep.gazetteer import CountryGazetteer
    from doorstep.gazetteer.rows import Street, Town
    from doorstep.gazetteer.towns import Area

_NO_PLACE = frozenset(("other", "care_of", "country", "number", "unit", "floor"))
_AS_TYPED = frozenset(("care_of", "building", "landmark", "locality", "other"))


class Resolver:
    def __init__(self, gazetteer: "CountryGazetteer") -> None:
        self._gazetteer, self._country = gazetteer, gazetteer.country
        self.towns = TownReader(gazetteer)
        self.streets = StreetResolver(gazetteer)

    def resolve(self, reading: Reading, threshold: float) -> None:
        for part in [part for part in reading.parts if part.label == "repeat"]:
            reading.parts.remove(part)
            reading.changes.append(Change("duplicate", str(part), ""))
        town = self.towns.read(reading)
        area = self._gazetteer.towns.area[town]
        reading.checks, reading.suggested = dict(area.checks), dict(area.suggested)
        if self._country.has_numbered_streets:
            area, streets = self._resolve_line(reading, town, area, threshold)
        else:
            area, streets = self._resolve_phrases(reading, town, area)
        reading.known = bool(area.places)
        self.towns.complete(reading, town, area, streets)
        self._check_town(reading, town, area)
        self._find_gaps(reading, area, streets)

    def _resolve_line(
        self, reading: Reading, town: "Town", area: "Area", threshold: float
    ) -> "tuple[Area, list[Street]]":
        parts = reading.parts
        for part in parts:
            if part.label in _AS_TYPED:
                part.tokens = undone(part.tokens)
        if parts and parts[0].label == "other" and reading.in_order:
            above = list(takewhile(lambda part: part.label == "other", parts))
            if len(parts) > len(above) + 1 and parts[len(above)].label in (
                "number",
                "street",
                "po_box",
            ):
                self._label_lines_above(reading, above)
        street, city = reading.part("street"), reading.part("city")
        if not street:
            if (number := reading.part("number")) and reading.part("po_box"):
                number.label = "care_of"  # a customer's number, as at a Packstation
            return area, []
        area, streets = self.streets.resolve(reading, street, town, area, threshold)
        is_unsupported = not town.postcode and reading.checks["street"] == "unknown"
        if (
            city
            and is_unsupported
            and any(token.edit and token.edit.kind == "spelling" for token in city.tokens)
            and any(token.edit and token.edit.tentative for token in reading.proposed)
        ):
            # Nothing bears out that Marlton meant Parkton, so the speller's guess is undone.
            return replace(area, places=frozenset()), []
        return area, streets

    def _label_lines_above(self, reading: Reading, above: list[Part]) -> None:
        """They name a person or a firm or, on a street with no number, the house."""
        has_number = reading.part("number") or reading.part("po_box")
        for part in above if has_number else ():
            part.label = "care_of"
        if not has_number and self._country.rules.has_house_names:
            above[-1].label = "building"

    def _resolve_phrases(
        self, reading: Reading, town: "Town", area: "Area"
    ) -> "tuple[Area, list[Street]]":
        gazetteer = self._gazetteer
        found: dict[str, list[Street]] = {}
        for part in reading.parts:
            if part.label in ("care_of", "other"):
                part.tokens = undone(part.tokens)
            elif part.label in ("locality", "street"):
                found.setdefault(part.label, []).extend(gazetteer.named(texts(part.tokens)))
        if not town.city and not town.postcode:
            places = gazetteer.towns.in_state(
                (each.place for each in found.get("locality", ())), town.state
            )
            area = replace(area, places=frozenset(p.row for p in places) or gazetteer.everywhere)
        here = {
            label: [s for s in names if s.place.row in area.places]
            for label, names in found.items()
        }
        for label, names in here.items():
            reading.checks[label] = "confirmed" if names else "unknown"
        if reading.checks.get("locality") == "unknown" and self._has_listed_locality(reading, town):
            reading.checks["locality"] = "confirmed"
        if not self._names_a_place(reading):
            reading.findings.append("vague_address")
        return area, here.get("locality", [])

    def _has_listed_locality(self, reading: Reading, town: "Town") -> bool:
        """The atlas's post offices are named after their localities."""
        offices = {place.town.city for place in self._gazetteer.towns.coded[town.postcode]}
        localities = (texts(part.tokens) for part in reading.parts if part.label == "locality")
        return any(self._country.city_key(words) in offices for words in localities)

    def _names_a_place(self, reading: Reading) -> bool:
        """A street or a locality, or else two phrases that describe where it is."""
        country, phrases = self._country, 0
        # In a village, a number or its Main Road is enough.
        city = reading.part("city")
        is_village = city and "".join(texts(city.tokens)) not in country.cities
        for part in reading.parts:
            words = texts(part.tokens)
            is_generic = all(word in country.words and word.isalpha() for word in words)
            if part.label == "po_box" or (part.label == "street" and not is_generic):
                return True
            if is_village and part.label in ("number", "street"):
                return True
            if part.label == "locality":
                is_shaped = any(
                    is_head(w, country) or w.endswith(country.locality_endings) for w in words
                )
                if is_shaped or self._gazetteer.is_listed_town[country.city_key(words)]:
                    return True
            if part.label not in (*TOWN, "care_of"):
                phrases += part.label == "street" or not is_generic
        return phrases > 1 or reading.checks.get("locality") == "confirmed"

    def _check_town(self, reading: Reading, town: "Town", area: "Area") -> None:
        findings, checks = reading.findings, reading.checks
        for label in LABELS:
            if label not in checks and reading.part(label):
                is_invalid = label == "postcode" and "invalid_postcode" in findings
                checks[label] = "suspicious" if is_invalid else "plausible"
        if not (town.city or town.postcode) and (reading.part("city") or reading.part("postcode")):
            findings.append("town_inferred")
        if area.is_contradictory:
            findings.append("postcode_mismatch" if town.postcode else "state_mismatch")
        elif town.postcode and checks["postcode"] == "suspicious":
            box = reading.part("po_box")
            if box and self._country.unlisted_boxes.at(box.tokens, 0):
                checks["postcode"] = "unknown"
                reading.suggested.pop("postcode", None)
            else:
                findings.append("unknown_postcode")
        loose = (
            ("other",) if self._country.has_numbered_streets else ("other", "locality", "number")
        )
        for part in reading.parts[1:] if town.postcode else ():
            is_loose = part.label in loose and not self._country.openers["other"].at(part.tokens, 0)
            second = is_loose and self._country.split_postcode(part.tokens[-1].text)
            if second and second[0] != town.postcode and self._gazetteer.towns.coded[second[0]]:
                checks["postcode"] = "suspicious"
                findings.append("two_postcodes")

    def _find_gaps(self, reading: Reading, area: "Area", streets: "list[Street]") -> None:
        labels = {part.label for part in reading.parts}
        findings, keeps_text = reading.findings, self._country.rules.keeps_text
        if labels <= _NO_PLACE and not (
            keeps_text and any(len(t.text) > 3 for t in reading.tokens())
        ):
            findings[:] = ["no_address"]
            return
        # Scripts without spaces put a whole address in one word.
        if keeps_text and labels <= {*TOWN} and all(t.text.isascii() for t in reading.tokens()):
            findings.append("vague_address")
        if not labels >= {"number", "street"} and labels.isdisjoint(("po_box", "building")):
            needs_number, needs_street = self._gazetteer.norms[area.places]
            is_hamlet = self._country.rules.has_house_names and "locality" in labels
            if needs_street and "street" not in labels and not is_hamlet:
                findings.append("missing_street")
            elif needs_number and "number" not in labels and self._is_numbered(reading, streets):
                if streets or not self._country.rules.has_house_names:
                    findings.append("missing_number")
                elif "unit" not in labels and "street" in labels:
                    findings.append("unnumbered")
        if "unit" in labels:
            self._check_units(reading)
        # An unread remainder may be a town, in a country that has no rules here.
        is_townless = labels.isdisjoint(("city", "postcode", "other")) and not keeps_text
        if is_townless and not self._gazetteer.everywhere:
            findings.append("missing_town")
        elif not area.places:
            findings.append("unknown_area")

    def _check_units(self, reading: Reading) -> None:
        units = [texts(part.tokens) for part in reading.parts if part.label == "unit"]
        designators, bare = self._country.units, self._country.bare_units
        # Apt 2, Unit 5 and #7 all name a home, which the file's first designator stands for.
        home, plain = next(iter(designators.values()), ""), self._country.rules.plain_unit
        named = {(designators.get(w[0], home), w[-1]) for w in units if w[0] not in bare}
        kinds = [kind for kind, _ in {(home if k == plain else k, unit) for k, unit in named}]
        if any(
            len(words) == 1 and words[0] in designators and words[0] not in bare for words in units
        ):
            reading.findings.append("missing_unit")
        elif len(set(kinds)) < len(kinds) and self._country.has_numbered_streets:
            reading.findings.append("two_units")

    def _is_numbered(self, reading: Reading, streets: "list[Street]") -> bool:
        """Corners have no numbers, and nor do some streets."""
        street = reading.part("street")
        if street and "&" in texts(street.tokens):
            return False
        return not (self._country.has_numbered_streets and streets) or any(
            s.numbers for s in streets
        )
