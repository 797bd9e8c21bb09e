"""What one text of the history says, once it is parsed."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from doorstep.address import Cleaner
from doorstep.address.countries import Country
from doorstep.address.format.keys import house_number
from doorstep.address.format.standard import put_in_order, written
from doorstep.address.reading import Part
from doorstep.address.text.tokens import CACHED_WORDS, Token, is_number, texts, tokenize
from doorstep.identity import letters

# People's names and stray notes are nothing to learn spelling from.
PRIVATE = frozenset(("care_of", "other", "country"))
Text = tuple[str, str | None]  # an address, and the code of its country if a field gave it
Line = tuple[str, str]  # a component's name and its text


class Sighting(NamedTuple):
    text: Text
    orders: int
    country: str
    lines: tuple[Line, ...]  # in standard order
    number: int | None
    key: str
    is_tidy: bool  # it parsed with no guess, so it can teach before anything else is known
    is_number_last: bool
    listed_doors: int = 0  # where it stands for a whole street of a reference

    @property
    def weight(self) -> float:
        """A repeat customer repeats their typos too, so repeats count for little."""
        return self.listed_doors or 1 + math.log(self.orders)

    def get(self, label: str) -> str:
        for name, text in self.lines:
            if name == label:
                return text
        return ""


@dataclass
class Listed:
    """What a large reference says of one country. None of it is ever taken for a typo."""

    streets: list[Sighting] = field(default_factory=list)
    units: dict[str, list[str]] = field(default_factory=dict)  # by door

    def beside(self, sightings: Iterable[Sighting]) -> list[Sighting]:
        """The streets in those addresses' postcodes or, where either has none, in their cities."""
        if not self.streets:
            return []
        towns = {(each.get("postcode"), each.get("city")) for each in sightings}
        postcodes = {postcode for postcode, _ in towns if postcode}
        cities = {city for _, city in towns}
        uncoded = {city for postcode, city in towns if not postcode}
        return [
            each
            for each in self.streets
            if each.get("postcode") in postcodes
            or each.get("city") in (uncoded if each.get("postcode") else cities)
        ]


def unit_key(unit: str) -> str:
    """The 4b of Apt 4-B."""
    return letters(unit.rpartition(" ")[2])


@lru_cache(4 * CACHED_WORDS)
def tokens_of(text: str) -> tuple[Token, ...]:
    return tuple(tokenize(text))


@lru_cache(4 * CACHED_WORDS)
def words_in(text: str) -> tuple[str, ...]:
    return tuple(texts(tokens_of(text)))


def _street_as_written(part: Part, country: Country) -> str:
    """West Liberty Rd abbreviates its suffix and not its West, so West is part of the name."""
    if part.name or not country.directions:
        return str(part)
    typed = [
        token.edit.before[0].raw.title()
        if token.edit and token.edit.kind == "format" and token.text in country.same
        else token.raw
        for token in part.tokens
    ]
    spells_out_suffix = any(
        word.lower() in country.suffixes and len(word) > len(token.raw)
        for word, token in zip(typed, part.tokens, strict=True)
    )
    tokens = [replace(token, raw=word) for word, token in zip(typed, part.tokens, strict=True)]
    return str(part if spells_out_suffix else Part(part.label, tokens))


def observe(cleaner: Cleaner, counts: Iterable[tuple[Text, int]]) -> Iterator[Sighting]:
    shared: dict[Line, Line] = {}
    for text, orders in counts:
        reading = cleaner.read(*text)
        reader = cleaner.readers[reading.country]
        country = reader.country
        reader.resolve(reading)
        is_tidy = not any(
            token.edit and token.edit.kind == "lookalike" for token in reading.tokens()
        )
        if country.has_numbered_streets:
            street = reading.part("street")
            is_disguised = street and any(
                is_number(w) and not w.isdigit() for w in texts(street.tokens)
            )
            is_tidy &= (
                (reading.in_order or country.rules.keeps_text)
                and not reading.part("other")
                and not is_disguised
            )
        labels = [part.label for part in reading.parts if part.label in ("number", "street")]
        put_in_order(reading, country)
        lines = []
        for part in reading.parts:
            # What the atlas fills in is kept, so that a street's doors all have one town.
            is_guessed = part.is_inferred and (reading.known or not country.has_numbered_streets)
            if part.label in PRIVATE or is_guessed:
                continue
            line_text = str(part)
            if part.label == "street" and country.has_numbered_streets:
                line_text = _street_as_written(part, country)
            elif part.label == "postcode":
                line_text = (country.split_postcode(line_text) or ("",))[0]
            elif part.label == "city":
                end = country.town_end(texts(part.tokens))
                line_text = str(Part("", part.tokens[:end])) if part.tokens[end:] else line_text
            if line_text:
                lines.append(shared.setdefault(line := (part.label, line_text), line))
        door = reading.part("number")
        number = house_number(str(door)) if door else None
        key = reader.gazetteer.keys.door(written(reading, country)[0])
        yield Sighting(
            text,
            orders,
            country.code,
            tuple(lines),
            number,
            key,
            is_tidy,
            labels == ["street", "number"],
        )
