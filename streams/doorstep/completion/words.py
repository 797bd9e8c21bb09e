"""Reduces typed text and place names to keys that can be compared by prefix."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import regex

SHORT_FORMS = {
    "north": "n", "south": "s", "east": "e", "west": "w", "street": "st", "road": "rd",
    "avenue": "ave", "drive": "dr", "court": "ct", "lane": "ln", "circle": "cir", "place": "pl",
}  # fmt: skip
STREET_WORDS = {"st", "rd", "ave", "dr", "ct", "ln", "cir", "pl", "way", "cross", "main", "ter"}
LOCALITY_WORDS = {"nagar", "layout", "colony", "sector", "block", "stage", "phase"}
UNIT_WORDS = {"apt", "apartment", "unit", "ste", "suite", "flat", "room", "rm", "shop"}
FLOOR_WORDS = {"floor", "flr", "fl"}
LANDMARK_WORDS = {"near", "opposite", "opp", "behind", "beside", "next", "above", "below"}
BUILDING_WORDS = {"tower", "towers", "complex", "apartments", "building", "nivas", "mall"}

# What stands between spaces and commas, so that "3/1" and "12-B" stay whole.
CHUNK = regex.compile(r"[^\s,]+")
_NOT_KEPT = regex.compile(r"[^\p{L}\p{M}\p{N}]|(?<=\p{Latin})\p{M}+")
_ORDINAL = regex.compile(r"\d+(?:st|nd|rd|th)")
_DIGITS = regex.compile(r"\d+")

# House numbers are only ever kept, compared and shown to the model as blocks of a hundred.
BLOCK_SIZE = 100
NO_BLOCK = 1000


@lru_cache(maxsize=65_536)
def plain(chunk: str) -> str:
    """Lower case, without punctuation or the accents of Latin letters."""
    return str(_NOT_KEPT.sub("", unicodedata.normalize("NFKD", chunk.casefold())))


def plain_words(text: str) -> list[str]:
    return [word for chunk in CHUNK.findall(text) if (word := plain(chunk))]


def short_words(text: str) -> list[str]:
    return [SHORT_FORMS.get(word, word) for word in plain_words(text)]


def join_key(words: Iterable[str]) -> str:
    """Drops spaces, so that Gun Hill finds Gunhill, but not the one that ends a number."""
    return "".join(word + " " if word[-1].isdigit() else word for word in words)


@lru_cache(maxsize=65_536)
def key_of(text: str) -> str:
    return join_key(short_words(text))


def is_number(word: str) -> bool:
    return bool(_DIGITS.search(word)) and not _ORDINAL.fullmatch(word)


def is_private(words: list[str]) -> bool:
    """Whether a line says where someone lives within a street: flat, floor, building, landmark."""
    return bool(words) and (
        words[0] in LANDMARK_WORDS
        or words[-1] in BUILDING_WORDS
        or words[-1] in FLOOR_WORDS
        or (len(words) > 1 and words[0] in UNIT_WORDS | FLOOR_WORDS and is_number(words[1]))
    )


def block_of(number: str) -> int:
    digits = _DIGITS.search(number)
    return min(int(digits[0][:9]) // BLOCK_SIZE, NO_BLOCK - 1) if digits else NO_BLOCK
