"""Splits typed text into the customer's own part, which is kept, and the start of a place."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from doorstep.completion.places import Place
from doorstep.completion.words import (
    BUILDING_WORDS,
    CHUNK,
    FLOOR_WORDS,
    LOCALITY_WORDS,
    SHORT_FORMS,
    STREET_WORDS,
    UNIT_WORDS,
    is_number,
    is_private,
    join_key,
    key_of,
    plain,
)

FRACTIONS = {"1/2", "½", "1/4", "¼", "3/4", "¾"}


class Chunk(NamedTuple):
    text: str
    word: str
    start: int
    line: int  # how many commas come before it


class Reading(NamedTuple):
    """One way to read the text, such as "12" then "main st" with "Apt 4" set aside."""

    lead: str  # all that was typed before the place
    number: str
    ends_in_number: bool
    words: list[str]  # of the place, so far
    unfinished: bool  # the last of them may still grow
    asides: list[tuple[int, str]]  # own lines among the place's, with how many came before

    def keys(self) -> list[str]:
        """Prefixes to look up: "charles stre" is also on its way to the key "charlesst"."""
        *done, last = self.words
        stem = join_key(SHORT_FORMS.get(word, word) for word in done)
        if not self.unfinished:
            return list(dict.fromkeys([stem + key_of(last), stem + join_key([last])]))
        grown = sorted({short for long, short in SHORT_FORMS.items() if long.startswith(last)})
        return [stem + ending for ending in dict.fromkeys([last, *grown])]

    def first_line(self, place: Place) -> str:
        """The address without its town: what was typed of the customer's own, around the place."""
        lines = list(place.lines)
        for before, aside in reversed(self.asides):
            if place.follows_number:
                lines.insert(1, aside)
            else:
                lines.insert(before, aside)
        return (self.lead + (" " if place.follows_number else ", ").join(lines)).rstrip(", ")


def readings(text: str, name_keys: set[str]) -> Iterator[Reading]:
    """Tries each point where the place could begin, from the left.

    It stops once the text passed over names a place, since keeping that beside
    a suggestion could make a combination that the history lacks.
    """
    chunks = _chunks(text)
    for start in range(len(chunks)):
        lead, rest = chunks[:start], chunks[start:]
        if not _may_begin(lead, rest[0]):
            continue
        if any(_names_place(line, name_keys) for line in _lines(lead)):
            return
        kept, asides = _set_aside(rest, name_keys)
        if not any(letter.isalpha() for chunk in kept for letter in chunk.word):
            continue
        numbers = _house_numbers(lead)
        ends_in_number = bool(numbers) and all(c.text in FRACTIONS for c in lead[numbers[-1] + 1 :])
        yield Reading(
            lead=text[: rest[0].start],
            number=lead[numbers[-1 if ends_in_number else 0]].text if numbers else "",
            ends_in_number=ends_in_number,
            words=[chunk.word for chunk in kept],
            unfinished=kept[-1] is chunks[-1] and text.endswith(kept[-1].text),
            asides=asides,
        )


def _chunks(text: str) -> list[Chunk]:
    return [
        Chunk(found[0], word, found.start(), text.count(",", 0, found.start()))
        for found in CHUNK.finditer(text)
        if (word := plain(found[0]) or ("unit" if found[0] == "#" else ""))
    ]


def _lines(chunks: list[Chunk]) -> list[list[Chunk]]:
    return [list(line) for _, line in groupby(chunks, key=lambda chunk: chunk.line)]


def _may_begin(lead: list[Chunk], first: Chunk) -> bool:
    if not lead:
        return True
    last = lead[-1]
    ends_own_part = is_number(last.word) or last.word in BUILDING_WORDS | FLOOR_WORDS
    return last.line != first.line or ends_own_part


def _names_place(line: list[Chunk], name_keys: set[str]) -> bool:
    words = [SHORT_FORMS.get(chunk.word, chunk.word) for chunk in line]
    if is_private(words):
        return False
    # The first word is left out, for "Dr Rao" and "St Mary's School".
    if not (STREET_WORDS | LOCALITY_WORDS).isdisjoint(words[1:]):
        return True
    return any(join_key(words[start:]) in name_keys for start in range(len(words)))


def _house_numbers(lead: list[Chunk]) -> list[int]:
    """Where the lead has a number that is neither a flat's nor a fraction."""
    return [
        at
        for at, chunk in enumerate(lead)
        if is_number(chunk.word)
        and chunk.text not in FRACTIONS
        and not (at and lead[at - 1].word in UNIT_WORDS)
    ]


def _set_aside(rest: list[Chunk], name_keys: set[str]) -> tuple[list[Chunk], list[tuple[int, str]]]:
    """Takes out the units, floors, buildings and landmarks that stand among the place's words."""
    kept: list[Chunk] = []
    asides = []
    for line in _lines(rest):
        is_name = key_of(" ".join(chunk.text for chunk in line)) in name_keys
        if kept and not is_name and is_private([chunk.word for chunk in line]):
            unit = _unit(line) if line[0].word in UNIT_WORDS else []
            own = unit or line
        else:
            own = _unit(line if kept else line[1:])
        kept += [chunk for chunk in line if chunk not in own]
        if own:
            asides.append((len(_lines(kept)), " ".join(chunk.text for chunk in own)))
    return kept, asides


def _unit(line: list[Chunk]) -> list[Chunk]:
    for at, chunk in enumerate(line):
        if chunk.text.startswith("#") and chunk.text != "#":
            return [chunk]
        name = line[at + 1].word if at + 1 < len(line) else ""
        if chunk.word in UNIT_WORDS and (len(name) == 1 or is_number(name)):
            return line[at : at + 2]
    return []
