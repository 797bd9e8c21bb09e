"""Brings Unicode text to one form, without changing what a number says."""

import unicodedata
from functools import lru_cache
from typing import NamedTuple

import regex

from doorstep.address.tokens import words_of

CACHED_CHUNKS = 4096

_CHUNK = regex.compile(r"[^\s,]+")
# NFKC alone would make 535½ into 5351⁄2, and 12² into 122.
_RAISED_DIGIT = regex.compile(r"(?<=\p{N})\p{No}|(?<=\p{No})\p{N}")
_DIGIT = regex.compile(r"[^\P{Nd}0-9]")
# The last two make a digit into a keycap emoji.
_INVISIBLE = regex.compile(r"(?<!\p{M})[\u200c\u200d]|[^\P{Cf}\u200c\u200d]|[\ufe0f\u20e3]")
_HIDDEN_IN_A_WORD = regex.compile(r"[A-Za-z]\p{Cf}+[A-Za-z]")
_LATIN = regex.compile(r"[A-Za-z]")
_PUNCTUATION = str.maketrans("⁄‐‑‒–—−‘ʼ", "/------’’")
_FOREIGN_TWINS = str.maketrans(
    "АВЕКМНОРСТХІЅЈаеорсухіѕјԁΑΒΕΖΗΙΚΜΝΟΡΤΥΧοαν",
    "ABEKMHOPCTXISJaeopcyxisjdABEZHIKMNOPTYXoav",
)


class Change(NamedTuple):
    kind: str
    before: str
    after: str


def _plain(chunk: str) -> str:
    chunk = _RAISED_DIGIT.sub(r" \g<0>", _INVISIBLE.sub("", chunk))
    chunk = unicodedata.normalize("NFKC", chunk).translate(_PUNCTUATION)
    plain: str = _DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0], digit[0])), chunk)
    return plain


@lru_cache(CACHED_CHUNKS)
def _normalized(chunk: str) -> tuple[str, str]:
    """Its plain form, and the kind of change if that changed a word."""
    plain = _plain(chunk)
    latin = plain.translate(_FOREIGN_TWINS) if _LATIN.search(plain) else plain
    if latin != plain and latin.isascii():
        return latin, "lookalike"
    if words_of(plain) == words_of(chunk):
        return plain, ""
    return plain, "lookalike" if _HIDDEN_IN_A_WORD.search(chunk) else "format"


def normalize(text: str) -> tuple[str, list[Change]]:
    """The text with ASCII digits and no disguised letters, and the words that this changed."""
    changes: list[Change] = []

    def replace(match: regex.Match[str]) -> str:
        plain, kind = _normalized(match[0])
        if kind:
            changes.append(Change(kind, match[0], plain))
        return plain

    return (text if text.isascii() else _CHUNK.sub(replace, text)), changes
