"""Cleans a batch of addresses."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from doorstep.address.countries import country_code, country_rules, numbers_follow_streets
from doorstep.address.detection import Detector
from doorstep.address.parse.order import MOST_WORDS, orders
from doorstep.address.reader import Reader
from doorstep.address.reading import Reading
from doorstep.address.result import Address, Candidate
from doorstep.address.text.characters import normalize
from doorstep.address.text.contacts import take_emails, take_phones
from doorstep.address.text.tokens import Memo, texts, tokenize

if TYPE_CHECKING:
    from doorstep.arrays import RunModel
    from doorstep.gazetteer import Gazetteer

MAX_LENGTH = 1000
MOST_READINGS = 5
_ASIDE = ("phone", "email", "country")
_PLAIN = frozenset(("number", "street", "unit", "city", "state", "postcode", *_ASIDE))
_OF_CHANGES = ("spelling_corrected", "street_completed", "postcode_completed", "obfuscated")


def _is_settled(address: Address) -> bool:
    if address.raw == address.standardized:
        return True
    if address.raw.isascii() and address.raw.lower() == address.standardized.lower():
        return True
    is_whole = address.components.keys() >= {"number", "street", "city"}
    is_whole = is_whole and numbers_follow_streets(address.country)
    unit = address.components.get("unit", "").split()
    if not is_whole or len(set(unit)) < len(unit):  # Apt 4 Apt 4 shows as a repeat only now
        return False
    if address.known and "unknown_street" not in address.findings:
        if address.components.keys() <= _PLAIN:
            return True
        if all(change["kind"] == "inferred" for change in address.corrections):
            return address.standardized.lower().startswith(address.raw.lower())
    if address.standardized.count("#") > address.raw.count("#"):
        return False  # The sign may bind its unit to the word before it.
    is_plain = address.components.keys() <= _PLAIN and address.raw.count(",") > 1
    return is_plain and all(change["kind"] == "format" for change in address.corrections)


def _after(first: Address, second: Address) -> Address:
    """The result of two cleanings, with the changes of both."""
    if second.standardized == first.standardized:
        return first
    aside = {name: first.components[name] for name in _ASIDE if name in first.components}
    findings = [code for code in first.findings if code in _OF_CHANGES]
    return replace(
        second,
        raw=first.raw,
        components=second.components | aside,
        corrections=first.corrections + second.corrections,
        findings=tuple(dict.fromkeys((*findings, *second.findings))),
        steps=first.steps + second.steps,
    )


class Cleaner:
    def __init__(self, gazetteer: "Gazetteer", *, reads_abroad_as_home: bool = False) -> None:
        """Format 1 learned every address under one of two countries' rules, and is asked so."""
        self._reads_abroad_as_home = reads_abroad_as_home
        self.gazetteer = gazetteer
        self.readers: Memo[str, Reader] = Memo(lambda code: Reader(gazetteer[code]))
        self._detector = Detector(gazetteer)
        self._numbered = [
            code for code, store in gazetteer.learned.items() if store.country.has_numbered_streets
        ]

    def clean(
        self,
        texts: Sequence[str],
        order_model: "RunModel | None" = None,
        trace: bool = False,
        countries: Sequence[str | None] = (),
    ) -> list[Address]:
        """One address for each text. With `trace`, each also tells its steps.

        `countries` has each text's country field, as a code or a name.
        """
        codes = [*map(country_code, countries)] or [None] * len(texts)
        codes = [*map(self._unless_a_state, codes, texts)]
        cleaned = self._clean(texts, codes, order_model, trace, MOST_READINGS)
        for address in cleaned:
            if address.checks.get("postcode") != "confirmed" and self._is_abroad(address):
                address.findings += ("country_mismatch",)
        for home in self._numbered if self._reads_abroad_as_home else ():
            rows = [
                at for at, each in enumerate(cleaned) if each.country not in self.gazetteer.learned
            ]
            again = self._clean(
                [texts[at] for at in rows], [home] * len(rows), order_model, trace, MOST_READINGS
            )
            for at, address in zip(rows, again, strict=True):
                if address.checks.get("street") == "confirmed":
                    cleaned[at] = replace(
                        address,
                        findings=tuple(f for f in address.findings if f in _OF_CHANGES),
                        checks={"street": "confirmed"},
                        suggested={},
                    )
        for address, code, field in zip(cleaned, codes, countries, strict=False):
            if field and field.strip():
                address.components["country"] = code or field.strip()
        return cleaned

    def _unless_a_state(self, code: str | None, text: str) -> str | None:
        """Beside CA 93721, a country field of CA only repeats the state."""
        if code and f" {code} " in text:
            return self._detector.by_state_and_postcode(tokenize(text)) or code
        return code

    def _is_abroad(self, address: Address) -> bool:
        """Its state and postcode are another country's than the one that it was said to be in."""
        if address.known or country_rules(address.country).rules.keeps_text:
            return False
        shown = self._detector.by_state_and_postcode(tokenize(address.raw))
        return shown not in (None, address.country)

    def _clean(
        self,
        texts: Sequence[str],
        codes: Sequence[str | None],
        order_model: "RunModel | None",
        trace: bool,
        readings_left: int,
    ) -> list[Address]:
        given = zip(texts, codes, strict=True)
        usual = [self._first_half(text, code, trace) for text, code in given]
        readings = [each for each in usual if isinstance(each, Reading)]
        if order_model:
            self._reorder(readings, order_model)
        cleaned = list(map(self._finish, readings))
        # Messy text can read differently once it is tidy, so it is cleaned until it holds still.
        messy = [at for at, address in enumerate(cleaned) if not _is_settled(address)]
        if messy and readings_left > 1:
            tidied = [cleaned[at].standardized for at in messy]
            codes = [cleaned[at].country for at in messy]
            again = self._clean(tidied, codes, order_model, trace, readings_left - 1)
            for at, address in zip(messy, again, strict=True):
                cleaned[at] = _after(cleaned[at], address)
        rest = iter(cleaned)
        return [next(rest) if isinstance(each, Reading) else each for each in usual]

    def _first_half(self, text: str, code: str | None, trace: bool) -> Address | Reading:
        """From text to parts or, by a short path, all the way."""
        for each in self._numbered if not trace else ():
            if code in (None, each) and (address := self.readers[each].at_a_glance(text)):
                return address
        reading = self.read(text, code, trace)
        if trace or reading.country not in self._numbered:
            return reading
        return self.readers[reading.country].at_a_second_glance(reading) or reading

    def read(self, text: str, code: str | None = None, trace: bool = False) -> Reading:
        plain, changes = normalize(text)
        plain, emails = take_emails(plain)
        tokens = tokenize(plain)
        at_home = None
        if not code and not trace and (home := self._detector.home):
            # Most addresses are in the history's one country, and a known street proves it.
            at_home = self._read(
                Reading(text, plain, home, tokens, changes=[*changes], contacts=emails)
            )
            if self.readers[home].knows_its_street(at_home):
                return at_home
        weighed: list[Candidate] = []
        code = code or self._detector.country_of(tokens, weighed if trace else None)
        if at_home and code == at_home.country:
            return at_home
        reading = Reading(text, plain, code, tokens, changes=changes, contacts=emails)
        if trace:
            reading.steps = []
            reading.note("tokens", result=" | ".join(token.raw for token in tokens) or "none")
            reading.note("country", weighed, code)
        return self._read(reading)

    def _read(self, reading: Reading) -> Reading:
        reading.text, phones = take_phones(reading.text, reading.country)
        if phones:
            reading.typed, reading.contacts = tokenize(reading.text), phones + reading.contacts
        self.readers[reading.country].read(reading)
        return reading

    def _reorder(self, readings: Sequence[Reading], model: "RunModel") -> None:
        wanting = [
            (reading, words)
            for reading in readings
            if self.readers[reading.country].wants_order(reading)
            and len(words := texts(reading.tokens())) <= MOST_WORDS
        ]
        if wanting:
            found = orders([words for _, words in wanting], model)
            for (reading, _), order in zip(wanting, found, strict=True):
                self.readers[reading.country].reorder(reading, order)

    def _finish(self, reading: Reading) -> Address:
        reader = self.readers[reading.country]
        reader.resolve(reading)
        return reader.write(reading)
