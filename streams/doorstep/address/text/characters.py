"""Brings text to one form, without changing what a number says."""

import html
import re
import unicodedata
from functools import cache, lru_cache
from typing import NamedTuple

import regex

from doorstep.address.countries import world
from doorstep.address.countries.markers import items
from doorstep.address.text.tokens import words_of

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
_MAY_BE_MARKED_UP = re.compile(r"[&<\\:%_]|\d[,.]\d")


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


@cache
def _markup() -> re.Pattern[str]:
    """What a web form, a spreadsheet or a pasted e-mail leaves in an address."""
    labels = "|".join(sorted(items(world()["field_labels"]), key=len, reverse=True))
    return re.compile(
        r"(?P<entity>&(?:amp;)*(?:#\d{1,6}|#x[\da-f]{1,5}|[a-z]{2,8});)"
        r"|(?P<line>(?:</?(?:br|p|div|b|i|em|strong|span) {0,9}/?>"
        r"|(?-i:\\[rnt])|%0[ad]|_x000[ad]_)+)"
        rf"|(?P<label>(?<![^\s,;|])(?:{labels})(?: ?/ ?(?:{labels}))?(?: ?[123])? ?:)"
        r"|(?P<thousands>(?:^|(?<=[a-z], )|(?<=\n))[1-9]\d?,\d{3}(?= [a-z]))"
        r"|(?P<decimal>(?<![\d.])\d{4,6}\.00?(?![\d.]))",
        re.IGNORECASE,
    )


def normalize(text: str) -> tuple[str, list[Change]]:
    """The text with ASCII digits, no markup and no disguised letters, and what that changed."""
    changes: list[Change] = []

    def unmarked(match: re.Match[str]) -> str:
        before = match[0]
        after = {
            "entity": html.unescape(re.sub("&(?:amp;)+(?=.+;)", "&", before)),
            "thousands": before.replace(",", ""),
            "decimal": before.partition(".")[0],
        }.get(match.lastgroup or "", ",")
        if after != before:
            # With the letters that were glued to it, so that the correction accounts for them.
            glued = words_of(text[match.end() :][:40])[:1] if before[-1].isalpha() else []
            changes.append(Change("format", "".join([before, *glued]), after.strip(",")))
        return after

    def plain(match: regex.Match[str]) -> str:
        after, kind = _normalized(match[0])
        if kind:
            changes.append(Change(kind, match[0], after))
        return after

    if _MAY_BE_MARKED_UP.search(text):
        text = _markup().sub(unmarked, text)
    return (text if text.isascii() else _CHUNK.sub(plain, text)), changes
