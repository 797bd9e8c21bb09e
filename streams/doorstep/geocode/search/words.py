"""Splits text into words, spelled so that transliterations meet."""

import regex

MAX_WORDS = 40
_WORD = regex.compile(r"[\p{L}\p{M}]+|\p{N}+")
# Transliterations differ in doubled letters and aspirates: Marathahalli, Maratahali.
_VARIABLE = regex.compile(r"(?<=([a-z]))\1|(?<=[bdgjkt])h")


def words_of(text: str) -> list[str]:
    words: list[str] = _WORD.findall(_VARIABLE.sub("", text.casefold()))
    return words[-MAX_WORDS:]
