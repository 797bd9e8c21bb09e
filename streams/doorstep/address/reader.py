"""The steps of cleaning for one country, in their order."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from doorstep.address.correct.repair import Repairer
from doorstep.address.correct.resolver import Resolver
from doorstep.address.correct.spelling import Speller
from doorstep.address.correct.towns import LABELS
from doorstep.address.correct.typos import TypoModel
from doorstep.address.countries import TOWN
from doorstep.address.format.corrections import correction, corrections, edits_behind
from doorstep.address.format.layout import printed
from doorstep.address.format.standard import Standardizer, put_in_order, written
from doorstep.address.parse.search import parse
from doorstep.address.parse.street_names import rewritten
from doorstep.address.reading import Part, Reading
from doorstep.address.result import Address
from doorstep.address.text.characters import Change
from doorstep.address.text.repeats import without_repeats
from doorstep.address.text.tokens import Token, texts, undone
from doorstep.records import Correction

if TYPE_CHECKING:
    from doorstep.gazetteer import CountryGazetteer
    from doorstep.gazetteer.rows import Street

_LETTER_AS_DIGIT = re.compile(r"\dO\b|\d[OI]\d")
_CLUTTER = re.compile(r"[!?*~^%=_#]{2,}|[,.]{3,}")
_HOUSE = re.compile(r"[1-9][0-9]{0,5}")
_NUMBER_FIRST = re.compile(r"()([1-9][0-9]{0,5}) (.+)")
_NUMBER_LAST = re.compile(r"(\D+) ([1-9][0-9]{0,3})(,.+)")


def _line(tokens: Sequence[Token]) -> str:
    return "".join((", " if token.opens else " ") + token.raw for token in tokens).lstrip(", ")


def _has_moved(before: list[Part], after: list[Part]) -> bool:
    """Whether any of the customer's parts changed places."""
    if before == after:
        return False
    return [p for p in before if not p.is_inferred] != [p for p in after if not p.is_inferred]


def _findings_in(changes: list[Correction], raw: str, house: str) -> list[str]:
    kinds = {change["kind"] for change in changes}
    is_cluttered = len(_CLUTTER.findall(raw)) > 1
    is_obfuscated = "lookalike" in kinds or is_cluttered or bool(_LETTER_AS_DIGIT.search(house))
    return ["spelling_corrected"] * ("spelling" in kinds) + ["obfuscated"] * is_obfuscated


class Reader:
    def __init__(self, gazetteer: "CountryGazetteer") -> None:
        self.gazetteer, self.country = gazetteer, gazetteer.country
        self.threshold = gazetteer.threshold
        typos = TypoModel(gazetteer) if gazetteer.store.facts["typo_model"] else None
        self.speller = Speller(self.country, gazetteer.vocabulary, typos)
        self.resolver = Resolver(gazetteer)
        self._repairer = Repairer(self.country, gazetteer.vocabulary)
        self._standardizer = Standardizer(self.country, gazetteer.vocabulary.forms)
        door = (label for label in self.country.order if label in ("number", "street", *LABELS))
        self._door_labels = dict.fromkeys(door).keys()

    def at_a_glance(self, text: str) -> Address | None:
        """The short path: a number, and a line that the gazetteer has as it is printed.

        It gives what the full steps would, or None.
        """
        country, gazetteer = self.country, self.gazetteer
        found = (_NUMBER_FIRST if country.is_number_first else _NUMBER_LAST).fullmatch(text)
        street = found and gazetteer.printed_as(found[1] + found[3])
        if not found or not street or not street.spans(int(found[2])):
            return None
        return self._on_its_street(text, found[2], street, street.name, [])

    def at_a_second_glance(self, reading: Reading) -> Address | None:
        """The same for a parsed address whose parts, however written, name one stretch."""
        gazetteer, parts = self.gazetteer, {part.label: part for part in reading.parts}
        if len(parts) < len(reading.parts) or parts.keys() != self._door_labels or reading.contacts:
            return None
        number, street = parts["number"], parts["street"]
        house, is_respelled = str(number), undone(street.tokens) != street.tokens
        if is_respelled or self.country.rules.keeps_text or not _HOUSE.fullmatch(house):
            return None
        town, standard = self.resolver.towns.standard(parts)
        streets = gazetteer.named(texts(street.tokens), gazetteer.towns.area[town].places)
        here = [each for each in streets if each.place.town == town and each.spans(int(house))]
        if not here or (standard[0].name, str(standard[2])) != (here[0].place.city, town.postcode):
            return None
        named = Part("street", rewritten(street.tokens, streets[0].name, self.country))
        changed = {"number": number, "street": named} | dict(zip(LABELS, standard, strict=True))
        changes = corrections(reading, [changed[label] for label in parts])
        address = self._on_its_street(reading.raw, house, here[0], streets[0].name, changes)
        if address and not reading.in_order:
            changes.append(
                correction("order", "address", _line(reading.typed), address.standardized)
            )
        if address:
            address.findings = (*_findings_in(changes, reading.raw, house), *address.findings)
        return address

    def _on_its_street(
        self, text: str, house: str, street: "Street", name: str, changes: list[Correction]
    ) -> Address | None:
        country, gazetteer, town = self.country, self.gazetteer, street.place.town
        parts = {"number": house, "street": name, "city": street.place.city}
        parts |= {"state": town.state, "postcode": town.postcode}
        components = {label: parts[label] for label in self._door_labels}
        checks = gazetteer.towns.area[town].checks
        if not all(components.values()) or "suspicious" in checks.values():
            return None
        key = gazetteer.keys.door(components)
        return Address(
            text, country.code, components, printed(components, country), changes,
            ("missing_unit",) if gazetteer.units(key)[1] else (), key, True, (),
            checks | {"street": "confirmed"},
        )  # fmt: skip

    def read(self, reading: Reading) -> None:
        """Repairs, respells and parses."""
        tokens, repeated = without_repeats(self._repairer.repair(reading.typed), self.country)
        if repeated:
            edits = dict.fromkeys(edit for token in repeated for edit in edits_behind(token))
            reading.changes += [Change(e.kind, _line(e.before), " ".join(e.after)) for e in edits]
            reading.changes.append(Change("duplicate", _line(repeated), ""))
        reading.typed = tokens
        weighed = reading.candidates()
        if weighed is not None:
            reading.note("repair", result=_line(tokens) or "nothing")
        if self.gazetteer.addresses:
            # A street line's respellings only help to parse it: the street is judged as a whole.
            threshold = 0.0 if self.country.has_numbered_streets else self.threshold
            tokens = self.speller.correct(tokens, threshold, weighed)
        if weighed is not None:
            reading.note("spelling", weighed, _line(tokens) or "nothing")
        reading.proposed = tokens
        reading.parts, reading.in_order = parse(self.gazetteer, tokens)
        reading.note("components")

    def knows_its_street(self, reading: Reading) -> bool:
        """And its town, with nothing after them that could name another country."""
        parts = {part.label: part.tokens for part in reading.parts}
        if "street" not in parts or "city" not in parts or reading.parts[-1].label == "other":
            return False
        gazetteer, country = self.gazetteer, self.country
        postcode = country.split_postcode(" ".join(texts(parts.get("postcode", ()))))
        if "postcode" in parts and postcode and not gazetteer.has_postcode(postcode[0]):
            return False
        street = country.name_key(texts(parts["street"]))
        is_named = bool(gazetteer.street_rows[street]) or gazetteer.is_stem[street]
        return is_named and gazetteer.has_city[country.city_key(texts(parts["city"]))]

    def wants_order(self, reading: Reading) -> bool:
        """Out of order, in a way that the rules and the history leave open."""
        if not self.gazetteer.addresses:
            return False
        if not self.country.has_numbered_streets:
            return not reading.in_order and sum(p.label not in TOWN for p in reading.parts) > 2
        street, other = reading.part("street"), reading.part("other")
        key = self.country.name_key(texts(street.tokens)) if street else ""
        if street and (
            self.gazetteer.street_rows[key] or (self.gazetteer.is_stem[key] and reading.in_order)
        ):
            return not reading.in_order and other is not None
        is_scrambled = street is not None and street.tokens[0].text in self.country.suffixes
        return (
            not reading.in_order
            or other is not None
            or (is_scrambled and not self.country.prefixes)
        )

    def reorder(self, reading: Reading, order: Sequence[int]) -> None:
        """Takes the model's order: for phrases whole, and for a street line if it reads better."""
        tokens = list(reading.tokens())
        ordered = [tokens[at] for at in order]
        if self.country.has_numbered_streets:
            parts, in_order = parse(self.gazetteer, [replace(t, opens=False) for t in ordered])
            labelled = {part.label: texts(part.tokens) for part in parts}
            is_known = self.gazetteer.is_named(labelled.get("street", ()))
            if is_taken := in_order and is_known and "other" not in labelled:
                reading.parts, reading.in_order = parts, False
        else:
            is_taken = True
            place = {at: new for new, at in enumerate(order)}
            middles, start = {}, 0
            for part in reading.parts:
                end = start + len(part.tokens)
                middles[id(part)] = sum(place[at] for at in range(start, end)) / (end - start)
                start = end
            reading.parts.sort(key=lambda part: middles[id(part)])
        if reading.steps is not None:
            words = " ".join(token.raw for token in ordered)
            reading.note("order", result=words if is_taken else f"{words} (reads no better)")

    def resolve(self, reading: Reading) -> None:
        """Checks it against the gazetteer. Outside the history, no respelling of a word stands."""
        changes = len(reading.changes)
        self.resolver.resolve(reading, self.threshold)
        if not reading.known and any(t.edit and t.edit.tentative for t in reading.proposed):
            del reading.findings[:], reading.changes[changes:]
            reading.proposed = reading.typed
            reading.parts, reading.in_order = parse(self.gazetteer, reading.typed)
            self.resolver.resolve(reading, self.threshold)
        self._standardizer.standardize(reading)
        if reading.steps is not None:
            checks = ", ".join(f"{label} {check}" for label, check in reading.checks.items())
            known = "its area is known" if reading.known else "its area is not in the history"
            reading.note("gazetteer", result=f"{known}; {checks}" if checks else known)

    def write(self, reading: Reading) -> Address:
        """The standard form, with its corrections and findings."""
        changes = corrections(reading, reading.parts)
        given, keeps_text = list(reading.parts), self.country.rules.keeps_text
        if not keeps_text:
            put_in_order(reading, self.country)
        components, standardized = written(reading, self.country)
        is_joined = self.country.rules.unit_joint and components.get("unit", "").isalnum()
        is_moved = not reading.in_order or (not is_joined and _has_moved(given, reading.parts))
        if is_moved and not keeps_text:
            changes.append(correction("order", "address", _line(reading.typed), standardized))
        key = self.gazetteer.keys.door(components)
        findings = reading.findings + _findings_in(
            changes, reading.raw, components.get("number", "")
        )
        if "unit" not in components and "floor" not in components and self.gazetteer.units(key)[1]:
            findings.append("missing_unit")
        reading.note("standard", result=standardized or "nothing")
        return Address(
            reading.raw, reading.country, components, standardized, changes,
            tuple(dict.fromkeys(findings)), key, reading.known, tuple(reading.steps or ()),
            reading.checks, reading.suggested,
        )  # fmt: skip
