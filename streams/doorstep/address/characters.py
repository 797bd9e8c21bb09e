"""Brings Unicode text to one form, without changing what a number says."""

import unicodedata
from typing import NamedTuple

import regex

from doorstep.address.tokens import words_of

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


def normalize(text: str) -> tuple[str, list[Change]]:
    """The text with ASCII digits and no disguised letters, and the words that this changed."""
    changes: list[Change] = []

    def replace(match: regex.Match[str]) -> str:
        chunk: str = match[0]
        plain = _plain(chunk)
        latin = plain.translate(_FOREIGN_TWINS) if _LATIN.search(plain) else plain
        if latin != plain and latin.isascii():
            changes.append(Change("lookalike", chunk, latin))
            return latin
        if words_of(plain) != words_of(chunk):
            kind = "lookalike" if _HIDDEN_IN_A_WORD.search(chunk) else "format"
            changes.append(Change(kind, chunk, plain))
        return plain

    return (text if text.isascii() else _CHUNK.sub(replace, text)), changes
