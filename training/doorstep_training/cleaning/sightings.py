"""What one text of the history says, once it is parsed."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from doorstep.address.cleaner import Cleaner
from doorstep.address.country import Country
from doorstep.address.reading import Part
from doorstep.address.standard import put_in_order, written
from doorstep.address.street_names import house_number
from doorstep.address.tokens import CACHED_WORDS, Token, is_number, texts, tokenize

# People's names and stray notes are nothing to learn spelling from.
PRIVATE = frozenset(("care_of", "other", "country"))
Line = tuple[str, str]  # a component's name and its text


class Sighting(NamedTuple):
    text: str
    orders: int
    country: str
    lines: tuple[Line, ...]  # in standard order
    number: int | None
    key: str
    is_tidy: bool  # it parsed with no guess, so it can teach before anything else is known

    @property
    def weight(self) -> float:
        """A repeat customer repeats their typos too, so repeats count for little."""
        return 1 + math.log(self.orders)

    def get(self, label: str) -> str:
        for name, text in self.lines:
            if name == label:
                return text
        return ""


@lru_cache(4 * CACHED_WORDS)
def tokens_of(text: str) -> tuple[Token, ...]:
    return tuple(tokenize(text))


@lru_cache(4 * CACHED_WORDS)
def words_in(text: str) -> tuple[str, ...]:
    return tuple(texts(tokens_of(text)))


def _street_as_written(part: Part, country: Country) -> str:
    """West Liberty Rd abbreviates its suffix and not its West, so West is part of the name."""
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
    tokens = [token._replace(raw=word) for word, token in zip(typed, part.tokens, strict=True)]
    return str(part if spells_out_suffix else Part(part.label, tokens))


def observe(cleaner: Cleaner, counts: Iterable[tuple[str, int]]) -> Iterator[Sighting]:
    shared: dict[Line, Line] = {}
    for text, orders in counts:
        reading = cleaner.read(text)
        reader = cleaner.readers[reading.country]
        country = reader.country
        reader.resolve(reading)
        is_tidy = not any(
            token.edit and token.edit.kind == "lookalike" for token in reading.tokens()
        )
        if country.has_street_line:
            street = reading.part("street")
            is_disguised = street and any(
                is_number(w) and not w.isdigit() for w in texts(street.tokens)
            )
            is_tidy &= reading.in_order and not reading.part("other") and not is_disguised
        put_in_order(reading, country)
        lines = []
        for part in reading.parts:
            if part.label in PRIVATE or part.is_inferred:
                continue
            line_text = str(part)
            if part.label == "street" and country.has_street_line:
                line_text = _street_as_written(part, country)
            elif part.label == "postcode":
                match = country.postcode.fullmatch(line_text)
                line_text = match[1] if match else ""
            if line_text:
                lines.append(shared.setdefault(line := (part.label, line_text), line))
        door = reading.part("number")
        number = house_number(door.tokens) if door else None
        key = reader.keys.door(written(reading, country)[0])
        yield Sighting(text, orders, country.code, tuple(lines), number, key, is_tidy)
