"""Splits typed text into the customer's own part, which is kept, and the start of a place."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from rapidfuzz.distance import OSA

from doorstep.completion.places import Place
from doorstep.completion.words import (
    BUILDING_WORDS,
    CHUNK,
    DIRECTIONS,
    FLOOR_WORDS,
    KEY_FORMS,
    LOCALITY_WORDS,
    SUFFIXES,
    UNIT_WORDS,
    has_number,
    is_private,
    is_unit,
    join_key,
    join_words,
    plain,
)

FRACTIONS = {"1/2", "½", "1/4", "¼", "3/4", "¾"}
# Keys hold the short form of these, so the search for typos can't see one in them.
SPELLED_OUT = sorted(word for word in SUFFIXES | DIRECTIONS if len(word) > len(KEY_FORMS[word]) + 1)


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
    splits_number: bool  # its first word may be the house number's tail, as in 12 B Oak
    asides: list[tuple[int, str]]  # own lines among the place's, with how many came before

    def prefixes(self) -> list[str]:
        """Keys to look up: "charles stre" is also on its way to the key "charlesst"."""
        *done, last = self.words
        if self.unfinished:
            grown = {form for word, form in KEY_FORMS.items() if word.startswith(last)}
            endings = [last, *sorted(form for form in grown if not form.startswith(last))]
        else:
            endings = [join_key([last]), join_words([last])]
        return [join_key(done) + ending for ending in dict.fromkeys(endings)]

    def respelled(self) -> "Reading":
        """With "stret" or "nroth" put right."""
        return self._replace(words=[_spelled_out(word) for word in self.words])

    def first_line(self, place: Place) -> str:
        """The address without its town: what was typed of the customer's own, around the place."""
        lines = list(place.lines)
        for before, aside in reversed(self.asides):
            lines.insert(1 if place.follows_number else min(before, len(place.lines)), aside)
        if place.follows_number:
            lines[: len(self.asides) + 1] = [" ".join(lines[: len(self.asides) + 1])]
        return (self.lead + ", ".join(lines)).rstrip(", ")


def _spelled_out(word: str) -> str:
    near = (each for each in SPELLED_OUT if OSA.distance(word, each, score_cutoff=1) <= 1)
    return word if len(word) < 4 or word in KEY_FORMS else next(near, word)


def readings(text: str, name_keys: set[str]) -> Iterator[Reading]:
    """Tries each point where the place could begin, from the left.

    Text that names a place is never passed over, since keeping it beside a suggestion
    could make a combination that the history lacks.
    """
    chunks = _chunks(text)
    for start in range(len(chunks)):
        lead, rest = chunks[:start], chunks[start:]
        if not _may_begin(lead, rest[0]):
            continue
        if any(_names_place(line, name_keys) for line in _lines(lead)):
            return
        numbers = _house_numbers(lead)
        ends_in_number = bool(numbers) and all(map(_is_tail, lead[numbers[-1] + 1 :]))
        # "IN 46201" begins like a landmark, so whole lines are set aside only at a second try.
        units_only, whole_lines = (_set_aside(rest, name_keys, lines) for lines in (False, True))
        for kept, asides in (
            [units_only] if units_only == whole_lines else [units_only, whole_lines]
        ):
            if any(letter.isalpha() for chunk in kept for letter in chunk.word):
                yield Reading(
                    lead=text[: rest[0].start],
                    number=lead[numbers[-1 if ends_in_number else 0]].text if numbers else "",
                    ends_in_number=ends_in_number,
                    words=[chunk.word for chunk in kept],
                    unfinished=kept[-1].start + len(kept[-1].text) == len(text),
                    splits_number=ends_in_number and _is_tail(rest[0]),
                    asides=asides,
                )


def _chunks(text: str) -> list[Chunk]:
    return [
        Chunk(found[0], word, found.start(), text.count(",", 0, found.start()))
        for found in CHUNK.finditer(text)
        if (word := plain(found[0]) or ("no" if found[0] == "#" else ""))
    ]


def _lines(chunks: list[Chunk]) -> list[list[Chunk]]:
    return [list(line) for _, line in groupby(chunks, key=lambda chunk: chunk.line)]


def _may_begin(lead: list[Chunk], first: Chunk) -> bool:
    if not lead:
        return True
    last = lead[-1]
    ends_number = has_number(last.word) or (
        _is_tail(last) and len(lead) > 1 and has_number(lead[-2].word)
    )
    return last.line != first.line or ends_number or last.word in BUILDING_WORDS | FLOOR_WORDS


def _is_tail(chunk: Chunk) -> bool:
    """Whether it could finish a house number. A direction belongs to the street."""
    is_letter = len(chunk.word) == 1 and chunk.word.isalpha()
    return chunk.text in FRACTIONS or (is_letter and chunk.word not in DIRECTIONS)


def _names_place(line: list[Chunk], name_keys: set[str]) -> bool:
    words = [chunk.word for chunk in line]
    if is_private(words):
        return False
    # "Dr Rao" is no street, and neither is the "Block 4" of a building.
    if not SUFFIXES.isdisjoint(words[1:]) or not LOCALITY_WORDS.isdisjoint(words[1:]):
        return True
    after_numbers = [0, *(at + 1 for at, word in enumerate(words) if has_number(word))]
    return any(join_key(words[start:]) in name_keys for start in after_numbers)


def _house_numbers(lead: list[Chunk]) -> list[int]:
    """Where the lead has a number that is neither a flat's nor a fraction."""
    return [
        at
        for at, chunk in enumerate(lead)
        if has_number(chunk.word)
        and not (at and (chunk.text in FRACTIONS or lead[at - 1].word in UNIT_WORDS))
    ]


def _set_aside(
    rest: list[Chunk], name_keys: set[str], whole_lines: bool
) -> tuple[list[Chunk], list[tuple[int, str]]]:
    """Takes out the units that stand among the place's words, and perhaps other private lines."""
    kept: list[Chunk] = []
    asides = []
    for line in _lines(rest):
        words = [chunk.word for chunk in line]
        if whole_lines and kept and is_private(words) and join_key(words) not in name_keys:
            own = line
        else:
            own = _units(line if kept else line[1:])
        kept += [chunk for chunk in line if chunk not in own]
        if own:
            asides.append((len(_lines(kept)), " ".join(chunk.text for chunk in own)))
    return kept, asides


def _units(line: list[Chunk]) -> list[Chunk]:
    own = {chunk for chunk in line if chunk.text.startswith("#")}
    for first, second in pairwise(line):
        if first.text == "#" or is_unit(first.word, second.word):
            own |= {first, second}
    return [chunk for chunk in line if chunk in own]
