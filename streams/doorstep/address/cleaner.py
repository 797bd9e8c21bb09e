"""Cleans a batch of addresses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from doorstep.address.abroad import Abroad
from doorstep.address.characters import normalize
from doorstep.address.country import Country, countries
from doorstep.address.detection import Signs
from doorstep.address.lexicon import Lexicon, load_lexicons
from doorstep.address.order import MOST_WORDS, orders
from doorstep.address.phones import take_phones
from doorstep.address.reader import Reader
from doorstep.address.reading import Reading
from doorstep.address.result import Address, Candidate
from doorstep.address.shortcut import Shortcut
from doorstep.address.tokens import Token, texts, tokenize
from doorstep.arrays import RunModel

MAX_LENGTH = 1000
MOST_READINGS = 5
_PLAIN = frozenset(("number", "street", "unit", "city", "state", "postcode", "country", "phone"))
_OF_CHANGES = ("spelling_corrected", "street_completed", "postcode_completed", "obfuscated")


def _is_settled(address: Address) -> bool:
    if address.raw == address.standardized:
        return True
    if address.raw.isascii() and address.raw.lower() == address.standardized.lower():
        return True
    is_whole = address.components.keys() >= {"number", "street", "city", "state"}
    unit = address.components.get("unit", "").split()
    if not is_whole or len(set(unit)) < len(unit):  # Apt 4 Apt 4 shows as a repeat only now
        return False
    if address.known and "unknown_street" not in address.findings:
        if address.components.keys() <= _PLAIN:
            return True
        if all(change["kind"] == "inferred" for change in address.corrections):
            return address.standardized.lower().startswith(address.raw.lower())
    is_plain = address.components.keys() <= _PLAIN and address.raw.count(",") > 1
    return is_plain and all(change["kind"] == "format" for change in address.corrections)


def _after(first: Address, second: Address) -> Address:
    """The result of two cleanings, with the changes of both."""
    if second.standardized == first.standardized:
        return first
    aside = {
        name: first.components[name] for name in ("phone", "country") if name in first.components
    }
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
    def __init__(self, lexicons: Mapping[str, Lexicon], rules: Sequence[Country] = ()) -> None:
        # Street lines first: with no sign of any country, an address is read as one.
        rules = sorted(rules or countries(), key=lambda country: not country.has_street_line)
        self.readers = {
            country.code: Reader(country, lexicons.get(country.code) or Lexicon())
            for country in rules
        }
        readers = list(self.readers.values())
        sizes = [sum(place.addresses for place in each.gazetteer.places) for each in readers]
        self._signs = [
            (
                reader,
                Signs(reader, [r for r in readers if r is not reader], size / (sum(sizes) or 1)),
            )
            for reader, size in zip(readers, sizes, strict=True)
        ]
        self._abroad = Abroad([each.gazetteer for each in readers])
        self._shortcuts = [Shortcut(each) for each in readers if each.country.has_street_line]

    @classmethod
    def empty(cls) -> "Cleaner":
        """Knows the countries' rules and no history."""
        return cls({})

    @classmethod
    def load(cls, folder: Path) -> "Cleaner":
        return cls(load_lexicons(folder))

    def clean(
        self, texts: Sequence[str], order_model: RunModel | None = None, trace: bool = False
    ) -> list[Address]:
        """One address for each text. With `trace`, each also tells its steps."""
        return self._clean(texts, order_model, trace, MOST_READINGS)

    def _clean(
        self, texts: Sequence[str], order_model: RunModel | None, trace: bool, readings_left: int
    ) -> list[Address]:
        usual = [None if trace else self._at_a_glance(text) for text in texts]
        readings = [
            self.read(text, trace) for text, done in zip(texts, usual, strict=True) if not done
        ]
        if order_model:
            self._reorder(readings, order_model)
        cleaned = list(map(self._finish, readings))
        # Messy text can read differently once it is tidy, so it is cleaned until it holds still.
        messy = [at for at, address in enumerate(cleaned) if not _is_settled(address)]
        if messy and readings_left > 1:
            tidied = [cleaned[at].standardized for at in messy]
            again = self._clean(tidied, order_model, trace, readings_left - 1)
            for at, address in zip(messy, again, strict=True):
                cleaned[at] = _after(cleaned[at], address)
        rest = iter(cleaned)
        return [address or next(rest) for address in usual]

    def read(self, text: str, trace: bool = False) -> Reading:
        """The first half of cleaning: from text to parts."""
        plain, changes = normalize(text)
        tokens = tokenize(plain)
        reader, weighed = self._country_of(tokens, trace)
        plain, phones = take_phones(plain, reader.country.phone)
        if phones:
            tokens = tokenize(plain)
        reading = Reading(text, reader.country.code, tokens, changes=changes, phones=phones)
        if trace:
            reading.steps = []
            reading.note("tokens", result=" | ".join(token.raw for token in tokens) or "none")
            reading.note("country", weighed, reading.country)
        reader.read(reading)
        return reading

    def _country_of(self, tokens: list[Token], trace: bool) -> tuple[Reader, list[Candidate]]:
        chosen = next((reader for reader, signs in self._signs if signs.are_decisive(tokens)), None)
        if chosen and not trace:
            return chosen, []
        evidence = [(reader, signs.weigh(tokens)) for reader, signs in self._signs]
        chosen = chosen or max(evidence, key=lambda entry: sum(entry[1].values()))[0]
        return chosen, [
            Candidate(each.country.code, parts, each is chosen) for each, parts in evidence
        ]

    def _at_a_glance(self, text: str) -> Address | None:
        for shortcut in self._shortcuts:
            if address := shortcut.clean(text):
                return address
        return None

    def _reorder(self, readings: Sequence[Reading], model: RunModel) -> None:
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
        if foreign := self._abroad.clean(reading):
            return foreign
        reader = self.readers[reading.country]
        reader.resolve(reading)
        return reader.write(reading)
