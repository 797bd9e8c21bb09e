"""Splits text into words and phrases, spelled so that transliterations meet."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np
import regex

from doorstep.arrays import Array, Ints

MAX_WORDS = 40
LONG_WORD = 8
STEM_LETTERS = 5
# A phrase's hash has the top bit set, and a character n-gram's doesn't.
PHRASE_BIT = 1 << 31
AS_WRITTEN, STEM, NEXT_NUMBER = range(3)
_WORD = regex.compile(r"[\p{L}\p{M}]+|\p{N}+")
_ORDINAL_ENDING = regex.compile(r"(?<=\d)\p{L}{2}\b")
# Transliterations differ in doubled letters and aspirates: Marathahalli, Maratahali.
_VARIABLE = regex.compile(r"(?<=([a-z]))\1|(?<=[bdgjkt])h")
_WITHOUT_VOWELS = str.maketrans("", "", "aeiouy")
# Voiced and voiceless consonants stand in for each other: Bagalagunte, Bagalukunte.
_SOUNDS = str.maketrans("bfwdgcqzj", "ppvtkkkss", "aeiouyh") | {ord("x"): "ks"}


class Phrases(NamedTuple):
    words: list[str]
    lines: Ints  # how many commas come before each word
    # The rest have an entry for each phrase. The single words come first.
    hashes: Array
    first: Ints
    last: Ints
    kinds: Ints


def words_of(text: str) -> list[str]:
    words: list[str] = _WORD.findall(_VARIABLE.sub("", text.casefold()))
    return words[-MAX_WORDS:]


@lru_cache(100_000)
def phrase_hash(phrase: str) -> int:
    # A long name is known by its consonants, since its vowels are spelled in many ways.
    consonants = phrase[0] + phrase[1:].translate(_WITHOUT_VOWELS)
    return crc32((consonants if len(consonants) >= 4 else phrase).encode()) | PHRASE_BIT


def phrases_of(text: str, *, by_line: bool) -> Phrases:
    """Words and pairs of words. A pair is joined, so that "Tubara Halli" meets "Tubarahalli".

    `by_line`, which format 1 lacks, adds triples within a line, the stems of long words, and the
    numbers on either side: 4th Cross and 6th Cross are evidence for 5th Cross.
    """
    split = _ORDINAL_ENDING.sub("", text).split(",") if by_line else [text]
    found = [(word, line) for line, part in enumerate(split) for word in words_of(part)]
    del found[:-MAX_WORDS]
    words, lines = [word for word, _ in found], [line for _, line in found]
    phrases = [(word, at, at, AS_WRITTEN) for at, word in enumerate(words)]
    for at, (a, b) in enumerate(pairwise(words)):
        phrases.append(
            (f"{a}/{b}" if a.isdigit() and b.isdigit() else a + b, at, at + 1, AS_WRITTEN)
        )
    for at, word in enumerate(words if by_line else ()):
        if len(word) >= LONG_WORD:
            for stem in (word[:STEM_LETTERS], word.translate(_SOUNDS).upper()):
                phrases.append((f"{crc32(stem.encode())}*", at, at, STEM))
        if lines[at + 2 : at + 3] == [lines[at]]:
            phrases.append(("".join(words[at : at + 3]), at, at + 2, AS_WRITTEN))
        if word.isdecimal() and len(word) < 4:
            for other in (at - 1, at + 1):
                if lines[other : other + 1] == [lines[at]] and words[other].isalpha():
                    for near in (str(int(word) - 1), str(int(word) + 1)):
                        pair = words[other] + near if other < at else near + words[other]
                        phrases.append((pair, min(at, other), max(at, other), NEXT_NUMBER))
    table = np.array([(phrase_hash(name), *rest) for name, *rest in phrases], int).reshape(-1, 4)
    return Phrases(words, np.array(lines, int), table[:, 0].astype(np.uint32), *table.T[1:])
