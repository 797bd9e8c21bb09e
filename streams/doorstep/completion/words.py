"""Reduces typed text and place names to keys that can be compared by prefix."""

from collections.abc import Callable, Iterable
from functools import lru_cache

import regex

from doorstep.address.country import Country, countries
from doorstep.address.tokens import fold, is_ordinal, words_of

# House numbers are only ever kept, compared and shown to the model as blocks of a hundred.
BLOCK_SIZE = 100
NO_BLOCK = 1000

# What stands between spaces and commas, so that "3/1" and "12-B" stay whole.
CHUNK = regex.compile(r"[^\s,;]+")
_DIGITS = regex.compile(r"\d+")


def _everywhere(words: Callable[[Country], Iterable[str]]) -> frozenset[str]:
    """A few letters don't tell the country, so completion uses every country's words at once."""
    return frozenset(word for country in countries() for word in words(country))


SUFFIXES = _everywhere(lambda country: country.suffixes)
RARE_SUFFIXES = _everywhere(lambda country: {*country.all_suffixes, *country.routes.first_words})
DIRECTIONS = _everywhere(lambda country: country.directions)
LOCALITY_WORDS = _everywhere(lambda country: country.localities)
UNIT_WORDS = _everywhere(lambda country: country.units)
FLOOR_WORDS = _everywhere(lambda country: country.floors)
BUILDING_WORDS = _everywhere(lambda country: country.buildings)
LANDMARK_WORDS = _everywhere(lambda country: country.landmarks.first_words) | {"opp", "nr"}
CARE_OF_WORDS = frozenset({"co", "so", "do", "wo", "care", "attn", "mr", "mrs", "ms", "smt"})


def _key_forms() -> dict[str, str]:
    """One spelling for each group that means the same: the short one where that is the usual."""
    groups: dict[str, frozenset[str]] = {}
    for country in countries():
        for pair in country.same.items():
            joined = frozenset(pair).union(*(groups.get(word, ()) for word in pair))
            groups.update(dict.fromkeys(joined, joined))
    forms = {}
    for word, group in groups.items():
        by_length = sorted(group, key=lambda form: (len(form), form))
        is_usually_short = not group.isdisjoint(SUFFIXES | DIRECTIONS)
        forms[word] = by_length[0 if is_usually_short else -1]
        forms[word] = next(filter(is_ordinal, by_length), forms[word])
    return forms


KEY_FORMS = _key_forms()


@lru_cache(maxsize=65_536)
def plain(chunk: str) -> str:
    """Lower case, without punctuation or the accents of Latin letters."""
    return "and" if chunk == "&" else "".join(words_of(fold(chunk)))


def plain_words(text: str) -> list[str]:
    return [word for chunk in CHUNK.findall(text) if (word := plain(chunk))]


def join_words(words: Iterable[str]) -> str:
    """Drops spaces, so that Gun Hill finds Gunhill, but not the one that ends a number."""
    return "".join(word + " " if word[-1].isdigit() else word for word in words)


def join_key(words: Iterable[str]) -> str:
    return join_words(KEY_FORMS.get(word, word) for word in words)


@lru_cache(maxsize=65_536)
def key_of(text: str) -> str:
    return join_key(plain_words(text))


@lru_cache(maxsize=65_536)
def spaced_words(text: str) -> str:
    return "".join(word + " " for word in plain_words(text))


def has_number(word: str) -> bool:
    return bool(_DIGITS.search(word)) and not is_ordinal(word)


def is_private(words: list[str]) -> bool:
    """Whether a line says who lives where in a street: name, flat, floor, building or landmark."""
    return len(words) > 1 and (
        words[0] in LANDMARK_WORDS
        or words[0] in CARE_OF_WORDS
        or words[-1] in BUILDING_WORDS
        or words[-1] in FLOOR_WORDS
        or is_unit(words[0], words[1])
    )


def is_unit(word: str, name: str) -> bool:
    if word in FLOOR_WORDS:
        return name.isdigit() and len(name) < 4  # and not "FL 33101"
    return word in UNIT_WORDS and (len(name) == 1 or has_number(name))


def block_of(number: str) -> int:
    digits = _DIGITS.search(number)
    return min(int(digits[0][:9]) // BLOCK_SIZE, NO_BLOCK - 1) if digits else NO_BLOCK
