"""Addresses in a country that has no rules here, which are kept as they were written."""

import re
import tomllib
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from doorstep.address.corrections import corrections
from doorstep.address.country import Markers
from doorstep.address.gazetteer import Gazetteer
from doorstep.address.layout import TOWN
from doorstep.address.reading import Part, Reading
from doorstep.address.result import Address
from doorstep.address.tokens import Token, is_number, texts, words_of

LONGEST_NAME = 3  # words
SHORTEST_POSTCODE = 4


def _name_start(names: Markers, tokens: Sequence[Token]) -> int | None:
    """Where the longest of the names that ends the tokens starts."""
    for start in range(max(0, len(tokens) - LONGEST_NAME), len(tokens)):
        if (found := names.at(tokens, start)) and found[0] == len(tokens):
            return start
    return None


class Abroad:
    def __init__(self, gazetteers: Sequence[Gazetteer]) -> None:
        signs = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
        self._gazetteers = gazetteers
        self._rules = [gazetteer.country for gazetteer in gazetteers]
        self._countries = Markers.listed(signs["countries"])
        self._doubtful = Markers.listed(signs["doubtful_countries"])
        self._regions = Markers.listed(signs["regions"])
        self._postcode = re.compile(signs["postcode"], re.ASCII)
        names = (self._countries, self._doubtful, self._regions)
        self._first_words = frozenset[str]().union(*(each.first_words for each in names))

    def clean(self, reading: Reading) -> Address | None:
        """None unless it ends in a foreign country, region or postcode."""
        tokens = reading.typed
        if not (town := self._foreign_end(tokens)):
            return None
        rest = tokens
        reading.parts = []
        while town and len(reading.parts) < len(TOWN):  # ON, N8M 1A1 and Canada, from the end
            rest = rest[: -sum(len(part.tokens) for part in town)]
            reading.parts[:0] = town
            town = self._foreign_end(rest)
        reading.parts[:0] = _before_the_end(rest)
        components: dict[str, str] = {}
        for part in reading.parts:
            earlier = components.get(part.label)
            components[part.label] = f"{earlier}, {part}" if earlier else str(part)
        if reading.phones:
            components["phone"] = ", ".join(phone.after for phone in reading.phones)
        line = ", ".join(str(Part("", phrase)) for phrase in _phrases(tokens))
        reading.note("abroad", result="its country has no rules, so it is kept as written")
        return Address(
            reading.raw, reading.country, components, line, corrections(reading),
            ("unknown_area",), " ".join(words_of(line)), False, tuple(reading.steps or ()),
        )  # fmt: skip

    def _foreign_end(self, tokens: list[Token]) -> list[Part]:
        last = texts(tokens[-LONGEST_NAME - 1 :])
        for size in (2, 1) if last and not last[-1].isdigit() else ():
            if len(tokens) > size and self._postcode.fullmatch(" ".join(last[-size:])):
                code = "".join(last[-size:])
                if not any(rules.postcode.fullmatch(code) for rules in self._rules):
                    return [Part("postcode", tokens[-size:])]
        if self._first_words.isdisjoint(last):
            return []
        if last[-1].isdigit() and len(last[-1]) >= SHORTEST_POSTCODE:
            name = self._name(tokens[:-1], last[-1])
            return [name, Part("postcode", tokens[-1:])] if name else []
        return [name] if (name := self._name(tokens, "")) else []

    def _name(self, tokens: list[Token], postcode: str) -> Part | None:
        for names in (self._regions, self._countries, self._doubtful):
            start = _name_start(names, tokens)
            if not start or self._is_at_home(tokens, start):
                continue
            before = tokens[start - 1].text
            if names is self._countries:  # but not the Bank of Japan
                is_sure = tokens[start].opens or is_number(before) or self._ends_a_town(before)
            elif postcode:
                is_sure = names is self._regions and self._is_foreign_code(postcode, tokens[start])
            else:
                is_sure = tokens[start].opens and self._follows_a_town(tokens[:start])
            if is_sure:
                return Part("state" if names is self._regions else "country", tokens[start:])
        return None

    def _is_at_home(self, tokens: list[Token], start: int) -> bool:
        """The name is a town or street of the history, or ends a name that some rules have."""
        words = texts(tokens[start:])
        return any(
            each.country.city_key(words) in each.by_city
            or each.named(words)
            or _name_start(each.country.states, tokens) is not None
            or _name_start(each.country.names, tokens) is not None
            for each in self._gazetteers
        )

    def _ends_a_town(self, word: str) -> bool:
        return any(word in each.city_words for each in self._gazetteers)

    def _is_foreign_code(self, postcode: str, region: Token) -> bool:
        """NSW 2000, but not Victoria 77901 or a note that ends in "on 1225"."""
        is_a_name = region.opens or region.raw.isupper() or len(region.text) > 2
        return is_a_name and not any(rules.postcode.fullmatch(postcode) for rules in self._rules)

    def _follows_a_town(self, tokens: list[Token]) -> bool:
        """A street and a town, and no state that would make the name a town out of its place."""
        *lines, town = _phrases(tokens)
        return (
            bool(lines)
            and not is_number(town[-1].text)
            and not any(
                town[-1].text in rules.suffixes
                or any(rules.states.at(phrase, 0) for phrase in (*lines, town))
                for rules in self._rules
            )
        )


def _phrases(tokens: list[Token]) -> list[list[Token]]:
    starts = [at for at, token in enumerate(tokens) if token.opens or not at]
    return [tokens[start:end] for start, end in pairwise([*starts, len(tokens)])]


def _before_the_end(tokens: list[Token]) -> list[Part]:
    """Only what holds in most countries: a leading number with its street, and a last town."""
    parts = [Part("other", phrase) for phrase in _phrases(tokens)]
    if len(parts) > 1 and not any(is_number(token.text) for token in parts[-1].tokens):
        parts[-1].label = "city"
    first, *street = parts[0].tokens
    if is_number(first.text) and not street:
        parts[0].label = "number"
    elif is_number(first.text) and len(parts) > 1:
        parts[:1] = Part("number", [first]), Part("street", street)
    return parts
