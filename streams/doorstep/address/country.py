"""A country's rules, read from one file in `countries/`."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from doorstep.address.tokens import Token, fold, tokenize


class Rules(msgspec.Struct, forbid_unknown_fields=True):
    """The file's content. Lists part at commas, and groups at semicolons or line ends."""

    code: str
    names: str
    layout: Literal["line", "phrases"]
    postcode: str
    postcode_length: int
    phone: str
    suffixes: str
    states: str = ""
    cities: str = ""
    rare_suffixes: str = ""
    directions: str = ""
    routes: str = ""
    abbreviations: str = ""
    same_words: str = ""
    units: str = ""
    bare_units: str = ""
    floors: str = ""
    floor_names: str = ""
    number_words: str = ""
    plot_words: str = ""
    spelled_numbers: str = ""
    corners: str = ""
    postcode_words: str = ""
    care_of: str = ""
    po_boxes: str = ""
    box_routes: str = ""
    landmarks: str = ""
    buildings: str = ""
    localities: str = ""
    common_words: str = ""


def _items(text: str) -> list[str]:
    return [" ".join(item.split()) for item in text.split(",") if item.strip()]


def _groups(text: str) -> Iterator[tuple[list[str], str]]:
    """Each group's spellings, and what follows its colon."""
    for group in re.split(r"[;\n]", text):
        spellings, _, prefixes = group.partition(":")
        if spellings.strip():
            yield _items(spellings), prefixes


def _standards(text: str) -> dict[str, str]:
    return {fold(item): items[0] for items, _ in _groups(text) for item in items}


def _prefixes(text: str) -> dict[str, tuple[str, ...]]:
    """The postcode prefixes of each group, from ranges such as `010-027 055`."""
    return {
        items[0]: tuple(
            str(prefix).zfill(len(first))
            for first, _, last in (span.partition("-") for span in spans.split())
            for prefix in range(int(first), int(last or first) + 1)
        )
        for items, spans in _groups(text)
    }


def _words(text: str) -> frozenset[str]:
    return frozenset(map(fold, _items(text)))


class Markers:
    """Phrases of one or more words, each with a standard form, to be found among tokens."""

    def __init__(self, standards: dict[str, str]) -> None:
        self._standards: dict[tuple[str, ...], str] = {}
        for phrase, standard in standards.items():
            words = tuple(token.text for token in tokenize(phrase))
            self._standards[words] = standard
            self._standards[tuple("and" if word == "&" else word for word in words)] = standard
        self.first_words = frozenset(words[0] for words in self._standards)
        self._longest = max(map(len, self._standards), default=0)
        self._go_on = frozenset(words[0] for words in self._standards if len(words) > 1)

    @classmethod
    def listed(cls, text: str) -> "Markers":
        return cls({item: item for item in _items(text)})

    def at(self, tokens: Sequence[Token], start: int) -> tuple[int, str] | None:
        """Where the longest phrase that starts here ends, and its standard form."""
        if start >= len(tokens) or (first := tokens[start].text) not in self.first_words:
            return None
        if first not in self._go_on:
            return start + 1, self._standards[first,]
        found = None
        words: tuple[str, ...] = ()
        for end, token in enumerate(tokens[start : start + self._longest], start + 1):
            if words and token.opens:
                break
            words += (token.text,)
            if words in self._standards:
                found = end, self._standards[words]
        return found


class Country:
    """The rules as tables, keyed by folded words."""

    def __init__(self, rules: Rules) -> None:
        self.code = rules.code
        self.has_street_line = rules.layout == "line"
        self.postcode = re.compile(rules.postcode, re.IGNORECASE | re.ASCII)
        self.postcode_length = rules.postcode_length
        self.phone = rules.phone
        self.names = Markers.listed(rules.names)
        self.states = Markers(_standards(rules.states))
        self.cities = {
            name.replace(" ", ""): city for name, city in _standards(rules.cities).items()
        }
        self.state_prefixes = _prefixes(rules.states)
        self._city_prefixes = {
            fold(city).replace(" ", ""): found for city, found in _prefixes(rules.cities).items()
        }

        self.suffixes = _standards(rules.suffixes)
        self.all_suffixes = _standards(rules.rare_suffixes) | self.suffixes
        self.directions = _standards(rules.directions)
        self.abbreviations = _standards(rules.abbreviations)
        self.units = _standards(rules.units)
        self.bare_units = _standards(rules.bare_units)
        self.floors = _standards(rules.floors)
        self.floor_names = _words(rules.floor_names)
        self.number_words = _words(rules.number_words)
        self.plot_words = _words(rules.plot_words)
        self.spelled_numbers = _words(rules.spelled_numbers)
        self.corners = Markers.listed(rules.corners)
        self.buildings = _words(rules.buildings)
        self.localities = _words(rules.localities)
        self.routes = Markers.listed(rules.routes)
        self.postcode_words = Markers.listed(rules.postcode_words)
        self.care_of = Markers.listed(rules.care_of)
        self.po_boxes = Markers.listed(rules.po_boxes)
        self.box_routes = Markers.listed(rules.box_routes)
        self.landmarks = Markers.listed(rules.landmarks)

        markers = (self.care_of, self.po_boxes, self.landmarks, self.corners)
        self.marker_words = frozenset(
            (*self.suffixes, *self.units, *self.bare_units, *self.floors)
        ).union(*(each.first_words for each in markers))

        # One spelling for all that mean the same, for comparing names: saint and st, rd and road.
        standards = self.all_suffixes | self.directions | self.abbreviations | self.floors
        self.same = {
            word: fold(standard)
            for word, standard in (standards | _standards(rules.same_words)).items()
        }
        self.longest = {self.same[word]: word for word in sorted(self.same, key=len)}
        self._in_full = {word: self.longest[short] for word, short in self.same.items()}
        self._in_keys = {
            word: short
            if short in self.suffixes or short in self.directions or not short.isalpha()
            else self.longest[short]
            for word, short in self.same.items()
        }
        patterns = {"code", "layout", "postcode", "postcode_length", "phone"}
        self.words = {
            token.text: token.raw
            for field in rules.__struct_fields__
            if field not in patterns
            for token in tokenize(getattr(rules, field))
            if token.text.isalpha()
        }

    def name_key(self, words: Sequence[str]) -> str:
        """Equal for two ways to abbreviate or space one name."""
        return "".join([self.same.get(word, word) for word in words])

    def key_words(self, words: Sequence[str]) -> str:
        """One spelling that still reads as a name: n point rd, mount auburn st, 5th ave."""
        return " ".join([self._in_keys.get(word, word) for word in words])

    def city_key(self, words: Sequence[str]) -> str:
        listed = self.cities.get("".join(words))
        if listed:
            return fold(listed).replace(" ", "")
        # Spelled out, so that "White Hall" and "Whitehall", "Mt Airy" and "Mountairy" are equal.
        return "".join([self._in_full.get(word, word) for word in words])

    def fits_state(self, postcode: str, state: str) -> bool:
        prefixes = self.state_prefixes.get(state)
        return not prefixes or postcode.startswith(prefixes)

    def fits_city(self, postcode: str, city_key: str) -> bool:
        return postcode.startswith(self._city_prefixes.get(city_key) or "")


def read_country(path: Path) -> Country:
    return Country(msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8")), Rules))


@cache
def countries() -> tuple[Country, ...]:
    return tuple(map(read_country, sorted(Path(__file__).with_name("countries").glob("*.toml"))))


@cache
def country_rules(code: str) -> Country:
    return {country.code: country for country in countries()}[code]


def numbers_follow_streets(code: str) -> bool:
    """Whether house numbers run in order along named streets."""
    return country_rules(code).has_street_line
