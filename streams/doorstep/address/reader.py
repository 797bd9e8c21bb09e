"""The steps of cleaning for one country, in their order."""

import re
from collections.abc import Sequence
from itertools import chain

from doorstep.address.characters import Change
from doorstep.address.corrections import correction, corrections, edits_behind
from doorstep.address.country import Country
from doorstep.address.gazetteer import Gazetteer
from doorstep.address.keys import Keys
from doorstep.address.layout import TOWN
from doorstep.address.lexicon import Lexicon
from doorstep.address.line_parser import parse_line
from doorstep.address.phrase_parser import parse_phrases
from doorstep.address.reading import Part, Reading
from doorstep.address.repair import Repairer
from doorstep.address.repeats import without_repeats
from doorstep.address.resolver import Resolver
from doorstep.address.result import Address
from doorstep.address.spelling import Speller
from doorstep.address.standard import Standardizer, put_in_order, written
from doorstep.address.tokens import Token, texts
from doorstep.address.vocabulary import Vocabulary

_LETTER_AS_DIGIT = re.compile(r"\dO\b|\d[OI]\d")
_CLUTTER = re.compile(r"[!?*~^%=_#]{2,}|[,.]{3,}")


def _line(tokens: Sequence[Token]) -> str:
    return "".join((", " if token.opens else " ") + token.raw for token in tokens).lstrip(", ")


def _has_moved(before: list[Part], after: list[Part]) -> bool:
    """Whether any of the customer's parts changed places."""
    if before == after:
        return False
    return [p for p in before if not p.is_inferred] != [p for p in after if not p.is_inferred]


class Reader:
    def __init__(self, country: Country, lexicon: Lexicon) -> None:
        tables = lexicon.tables
        self.country, self.threshold = country, tables.threshold
        self.doors_with_units = frozenset(tables.doors_with_units)
        self.vocabulary = Vocabulary(country, tables.words, lexicon.pairs, lexicon.pair_counts)
        self.gazetteer = Gazetteer(country, tables.places, tables.names)
        self.speller = Speller(country, self.vocabulary)
        self.resolver = Resolver(self.gazetteer, self.vocabulary)
        self.keys = Keys(self.gazetteer)
        self._repairer = Repairer(country, self.vocabulary)
        self._standardizer = Standardizer(country, self.vocabulary)
        self._parse = parse_line if country.has_street_line else parse_phrases

    def read(self, reading: Reading) -> None:
        """Repairs, respells and parses."""
        tokens, repeated = without_repeats(self._repairer.repair(reading.typed), self.country)
        if repeated:
            reading.changes += [
                Change(edit.kind, _line(edit.before), " ".join(edit.after))
                for edit in dict.fromkeys(
                    edit for token in repeated for edit in edits_behind(token)
                )
            ]
            reading.changes.append(Change("duplicate", _line(repeated), ""))
        reading.typed = tokens
        weighed = reading.candidates()
        if weighed is not None:
            reading.note("repair", result=_line(tokens) or "nothing")
        if self.gazetteer.places:
            # A street line's respellings only help to parse it: the street is judged as a whole.
            threshold = 0.0 if self.country.has_street_line else self.threshold
            tokens = self.speller.correct(tokens, threshold, weighed)
        if weighed is not None:
            reading.note("spelling", weighed, _line(tokens) or "nothing")
        reading.parts, reading.in_order = self._parse(self.gazetteer, tokens)
        reading.note("components")

    def wants_order(self, reading: Reading) -> bool:
        """Out of order, in a way that the rules and the history leave open."""
        if not self.country.has_street_line:
            return not reading.in_order and sum(p.label not in TOWN for p in reading.parts) > 2
        street = reading.part("street")
        is_scrambled = street is not None and street.tokens[0].text in self.country.suffixes
        if reading.in_order and not is_scrambled and not reading.part("other"):
            return False
        if self._has_known_street(reading):
            return not reading.in_order and reading.part("other") is not None
        return True

    def _has_known_street(self, reading: Reading) -> bool:
        street = reading.part("street")
        key = self.country.name_key(texts(street.tokens)) if street else ""
        return key in self.gazetteer.by_name

    def reorder(self, reading: Reading, order: Sequence[int]) -> None:
        """Takes the model's order: for phrases whole, and for a street line if it reads better."""
        tokens = list(reading.tokens())
        ordered = [tokens[at] for at in order]
        if self.country.has_street_line:
            other = Reading(reading.raw, reading.country, [])
            unbroken = [token._replace(opens=False) for token in ordered]
            other.parts, in_order = self._parse(self.gazetteer, unbroken)
            is_taken = in_order and self._has_known_street(other) and not other.part("other")
            if is_taken:
                reading.parts, reading.in_order = other.parts, False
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
        """Checks it against the history. Outside the history, no respelling stands."""
        parsed = [part.tokens for part in reading.parts]
        self.resolver.resolve(reading, self.threshold)
        if not reading.known and any(t.edit and t.edit.tentative for t in chain(*parsed)):
            reading.findings.clear()
            reading.parts, reading.in_order = self._parse(self.gazetteer, reading.typed)
            self.resolver.resolve(reading, self.threshold)
        self._standardizer.standardize(reading)
        if reading.steps is not None:
            reading.note(
                "history",
                result="its area is known"
                if reading.known
                else "its area is not in the history, so nothing is respelled",
            )

    def write(self, reading: Reading) -> Address:
        """The standard form, with its corrections and findings."""
        changes = corrections(reading)
        given = list(reading.parts)
        put_in_order(reading, self.country)
        components, standardized = written(reading, self.country)
        if not reading.in_order or _has_moved(given, reading.parts):
            changes.append(correction("order", "address", _line(reading.typed), standardized))
        key = self.keys.door(components)
        kinds = {change["kind"] for change in changes}
        findings = reading.findings
        if "spelling" in kinds:
            findings.append("spelling_corrected")
        is_cluttered = len(_CLUTTER.findall(reading.raw)) > 1
        if (
            "lookalike" in kinds
            or is_cluttered
            or _LETTER_AS_DIGIT.search(components.get("number", ""))
        ):
            findings.append("obfuscated")
        if key in self.doors_with_units and not components.keys() & {"unit", "floor"}:
            findings.append("missing_unit")
        reading.note("standard", result=standardized or "nothing")
        return Address(
            reading.raw, reading.country, components, standardized, changes,
            tuple(dict.fromkeys(findings)), key, reading.known, tuple(reading.steps or ()),
        )  # fmt: skip
