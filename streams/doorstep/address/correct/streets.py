"""The noisy channel over whole street names, within one area.

A word can be right and the street wrong: Mill for Hill, Green Ridge for Greenridge, or a name
without its suffix. Each street of the area competes with the chance that the name is a new one.
"""

import math
import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from msgspec import Struct
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from doorstep.address.correct.spelling import SPACE_COST, allowed_edits, channel, drops_a_word
from doorstep.address.countries import Country
from doorstep.address.parse.street_names import Shape, shapes, spellings
from doorstep.address.result import Candidate
from doorstep.address.text.tokens import CACHED_WORDS, SKELETON, is_ordinal, ordinal

if TYPE_CHECKING:
    from doorstep.gazetteer import CountryGazetteer
    from doorstep.gazetteer.rows import Street

# Costs in nats, as in spelling.py.
OMISSION_COST = 1.0
DIRECTION_COST = 3.0
OTHER_SUFFIX_COST = 3.0
SHORTENING_COST = 6.0
NEW_SUFFIX_COST = 2.0
ODDEST_STREET = -14.5
# Short courts and places share the low numbers of the road that they are named after.
PAST_THE_COURTS = 40
# The best street must beat the next by this much, or nothing is changed.
LEAD = 1.5
SIMILAR = 85  # of 100
SHORTEST_PART = 5  # letters
_DIGITS = re.compile(r"\d+")


class Named(Struct, frozen=True):
    """All that an area has under one name."""

    text: str
    words: tuple[str, ...]
    stretches: "list[Street]"
    addresses: float


class Match(Struct, frozen=True):
    street: Named
    parts: dict[str, float]

    @property
    def score(self) -> float:
        return sum(self.parts.values())


def _marks(stem: Sequence[str], country: Country) -> set[str]:
    """The B of Avenue B and the 5th of Fifth St tell streets apart, and are never typos."""
    words = map(country.canonical.__getitem__, stem)
    return {word for word in words if len(word) == 1 or word[0].isdigit()}


@lru_cache(CACHED_WORDS)
def _shapes_of(words: tuple[str, ...], country: Country) -> list[tuple[Shape, set[str]]]:
    return [(shape, spellings(shape, country)) for shape in shapes(words, country)]


def _short_forms(stem: Sequence[str]) -> Iterator[str]:
    """Mass for Massachusetts, and JFK for John F Kennedy."""
    if len(stem) == 1 and stem[0].isalpha():
        yield from (stem[0][:size] for size in range(3, min(7, len(stem[0]) - 3)))
    elif len(stem) > 2:
        yield "".join(word[0] for word in stem)


def _starting(ascending: Sequence[str], start: str) -> list[str]:
    past = start + chr(sys.maxunicode)
    return [*dict.fromkeys(ascending[bisect_left(ascending, start) : bisect_left(ascending, past)])]


class StreetIndex:
    """The streets of one area, by each way to write their stems."""

    def __init__(self, gazetteer: "CountryGazetteer", places: frozenset[int]) -> None:
        self._gazetteer, self._country, self._places = gazetteer, gazetteer.country, places
        self._vocabulary = gazetteer.vocabulary
        found = [gazetteer.store.stems(place) for place in sorted(places | gazetteer.townless)]
        stems = [stem for spelled, _ in found for stem in spelled]
        rows = [row for _, streets in found for row in streets]
        # A state has a thousand areas of as many stems, and the collector skips flat tuples.
        order = sorted(range(len(stems)), key=stems.__getitem__)
        self._sorted = tuple(map(stems.__getitem__, order))
        self._rows = tuple(map(rows.__getitem__, order))
        self._stems = tuple(sorted(dict.fromkeys(stems), key=len))
        names, weights = (
            gazetteer.store.texts["streets.name"],
            gazetteer.store.values["streets.addresses"],
        )
        sizes: dict[str, float] = {}
        for row in set(rows):
            name = names[row]
            sizes[name] = sizes.get(name, 0) + weights[row]
        self._addresses = sum(sizes.values()) + 1
        self._log_novelty = math.log(
            (sum([size < 2 for size in sizes.values()]) + 1) / self._addresses
        )
        self._log_sibling = -math.log(len(sizes) + 1) - 1

    def _rows_of(self, stem: str) -> Sequence[int]:
        return self._rows[bisect_left(self._sorted, stem) : bisect_right(self._sorted, stem)]

    @cached_property
    def _backwards(self) -> Sequence[str]:
        return tuple(sorted([stem[::-1] for stem in self._stems]))

    def _as_long_as(self, stem: str, slack: int) -> Sequence[str]:
        first = bisect_left(self._stems, len(stem) - slack, key=len)
        return self._stems[first : bisect_right(self._stems, len(stem) + slack, key=len)]

    @cached_property
    def _skeletons(self) -> dict[str, str]:
        return {stem.translate(SKELETON): stem for stem in self._stems}

    def _streets(self, stem: str) -> Iterator[Named]:
        gazetteer = self._gazetteer
        for name in dict.fromkeys(gazetteer.store.street[row].name for row in self._rows_of(stem)):
            stretches = gazetteer.named(words := gazetteer.words[name], self._places)
            yield Named(name, tuple(words), stretches, sum([each.addresses for each in stretches]))

    def _spelled(self, stem: str) -> Iterator[tuple[Named, Shape]]:
        for street in self._streets(stem):
            for shape, spelled in _shapes_of(street.words, self._country):
                if stem in spelled:
                    yield street, shape

    def _shortened(self, stem: str) -> Iterator[tuple[Named, Shape]]:
        for longer in _starting(self._sorted, stem if len(stem) > 4 else stem[0]):
            if longer.startswith(stem) or (len(stem) < 5 and stem[-1] in longer):
                for street, shape in self._spelled(longer):
                    if stem in _short_forms(shape.stem):
                        yield street, shape

    def similar(self, words: Sequence[str], number: int | None) -> Named | None:
        """A street too unlike to be taken as meant, but the best guess at where to go."""
        country, found = self._country, []
        for shape in shapes(words, country):
            if all(word in country.leading_words for word in shape.stem):
                continue
            stem = country.name_key(shape.stem)
            near = process.extract(stem, self._stems, scorer=fuzz.ratio, score_cutoff=SIMILAR)
            found += [(score, other) for other, score, _ in near]
            if len(stem) >= SHORTEST_PART:  # a word too few, or a word too many
                longer = _starting(self._sorted, stem)
                longer += [each[::-1] for each in _starting(self._backwards, stem[::-1])]
                cuts = range(1, len(shape.stem))
                runs = (run for at in cuts for run in (shape.stem[:at], shape.stem[at:]))
                shorter = [s for s in map(country.name_key, runs) if len(s) >= SHORTEST_PART]
                found += [(SIMILAR, other) for other in (*longer, *shorter)]
        digits, kind = _DIGITS.findall(country.name_key(words)), next(shapes(words, country)).suffix
        ranked = [
            (
                score - 5 * blocks + 10 * (next(shapes(street.words, country)).suffix == kind),
                street.addresses,
                street.text,
                street,
            )
            for score, stem in found
            for street in self._streets(stem)
            if _DIGITS.findall(country.name_key(street.words)) == digits
            if (blocks := min(s.blocks_from(number) for s in street.stretches) if number else 0)
            <= 2
        ]
        return max(ranked, key=lambda each: each[:3])[3] if ranked else None

    def best(
        self,
        words: Sequence[str],
        number: int | None,
        threshold: float,
        weighed: list[Candidate] | None = None,
    ) -> Named | None:
        """The street that was meant, if one is clearly likelier than any other reading."""
        matches = self.matches(words, number)
        if not matches:
            return None
        first = matches[0]
        as_typed = self.as_typed(words)
        # A name that is spelled right and only lacks its suffix is not being corrected.
        is_completion = first.parts.keys() <= {"street", "omitted", "spaces", "number"}
        needed = 0.0 if is_completion else threshold
        is_accepted = first.score > sum(as_typed.values()) + needed and all(
            # Of two streets with one name, being the longer is no proof.
            first.score - rival.score
            > LEAD + is_completion * max(0, first.parts["street"] - rival.parts["street"])
            for rival in matches[1:3]
        )
        if weighed is not None:
            parts = {**as_typed, "threshold": needed}
            weighed.append(Candidate(f"{' '.join(words)} (as typed)", parts, not is_accepted))
            weighed += [
                Candidate(match.street.text, match.parts, is_accepted and match is first)
                for match in matches[:5]
            ]
        return first.street if is_accepted else None

    def as_typed(self, words: Sequence[str]) -> dict[str, float]:
        """The score of a real street that the history lacks."""
        vocabulary = self._vocabulary
        shape = next(shapes(words, self._country))
        name = sum(
            max(
                vocabulary.log_letters[word],
                vocabulary.log_frequency(word) if word in vocabulary else ODDEST_STREET,
            )
            for word in shape.stem
        )
        if self._rows_of("".join(shape.stem)):  # courts are often named after the road beside
            name = max(name, self._log_sibling)
        return {"new street": self._log_novelty, "letters": name, "suffix": -NEW_SUFFIX_COST}

    def matches(self, words: Sequence[str], number: int | None) -> list[Match]:
        best: dict[str, Match] = {}
        for typed in shapes(words, self._country):
            for street, shape, parts in self._candidates(typed):
                differences = self._differences(typed, shape, street, number, parts)
                if differences is None:
                    continue
                share = math.log(street.addresses / self._addresses)
                match = Match(street, {"street": share, **parts, **differences})
                if street.text not in best or match.score > best[street.text].score:
                    best[street.text] = match
        return sorted(best.values(), key=lambda match: (-match.score, match.street.text))

    def _candidates(self, typed: Shape) -> Iterator[tuple[Named, Shape, dict[str, float]]]:
        country = self._country
        stem = unmasked = country.plain("".join(typed.stem))
        is_disguised = not all(
            w.isalpha() or w[:-1].isdigit() or w.isdigit() or is_ordinal(w) for w in typed.stem
        )
        if is_disguised or (len(stem) > 3 and not stem.isalpha() and not stem[0].isdigit()):
            unmasked = self._skeletons.get(stem.translate(SKELETON), stem)
            unmasked = unmasked if unmasked.isalpha() else stem  # 49th is no disguise of 46th
        elif stem.isdigit():
            unmasked = ordinal(stem)
        for spelling in dict.fromkeys((stem, unmasked, country.name_key(typed.stem))):
            for street, shape in self._spelled(spelling):
                is_spaced_alike = len(shape.stem) == len(typed.stem)
                yield street, shape, {} if is_spaced_alike else {"spaces": -SPACE_COST}
        last = typed.stem[-1]
        is_suffix = last in country.suffixes or (len(last) <= 2 and last in country.all_suffixes)
        # One letter parts Oak St from Oak Ct and N Main from S Main, and it is no typo.
        holds_a_marker = len(typed.stem) > 1 and (
            (not typed.suffix and is_suffix)
            or typed.stem[0] in country.directions
            or (typed.stem[-1] in country.directions and not typed.suffix)
        )
        if holds_a_marker or is_disguised or not any(map(str.isalpha, typed.stem)):
            return
        marks, digits = _marks(typed.stem, country), _DIGITS.findall(country.name_key(typed.stem))
        edits = allowed_edits(stem)
        near = process.extract(
            stem, self._as_long_as(stem, edits), scorer=OSA.distance, score_cutoff=edits, limit=12
        )
        for spelling, distance, _ in near:
            # A stem much further off than the nearest cannot win, nor make the nearest doubtful.
            if (
                0 < distance <= near[0][1] + 1
                and len(spelling) > 2
                and not drops_a_word(typed.stem, spelling)
            ):
                parts = channel(stem, spelling, country, len(typed.stem))
                for street, shape in self._spelled(spelling):
                    is_same_number = _DIGITS.findall(country.name_key(shape.stem)) == digits
                    if marks <= _marks(shape.stem, country) and is_same_number:
                        yield street, shape, parts
        if len(stem) < 7 and (stem not in self._vocabulary or stem in country.states.first_words):
            for street, shape in self._shortened(stem):
                yield street, shape, {"shortened": -SHORTENING_COST}

    @staticmethod
    def _differences(
        typed: Shape, known: Shape, street: Named, number: int | None, parts: dict[str, float]
    ) -> dict[str, float] | None:
        """The score of everything but the stem, or None where the two must not be confused."""
        scores: dict[str, float] = {}
        is_door = any(entry.has(number) for entry in street.stretches)
        if typed.direction != known.direction:
            if typed.direction:
                return None
            scores["direction"] = -DIRECTION_COST
        if typed.suffix != known.suffix:
            if not typed.suffix:
                scores["omitted"] = -OMISSION_COST
            elif is_door and not parts and (number or 0) >= PAST_THE_COURTS:
                scores["suffix"] = -OTHER_SUFFIX_COST
            else:
                return None
        if number is not None:
            # Most streets have a 12, so it proves little. Few have a 19103.
            rarity = min(3.0, max(0.5, 1.2 * math.log10(number + 1) - 1))
            blocks = min(entry.blocks_from(number) for entry in street.stretches)
            doubt = min(4.0, math.log1p(street.addresses) + 0.5)
            scores["number"] = rarity if blocks == 0 else 0.5 * rarity if blocks <= 2 else -doubt
            # Only a completion may turn on the very door: spelling must not reveal who ordered.
            if is_door and not parts:
                scores["number"] += 2.0
        return scores
