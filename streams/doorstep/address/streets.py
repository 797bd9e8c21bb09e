"""The noisy channel over whole street names, within one area.

A word can be right and the street wrong: Mill for Hill, Green Ridge for Greenridge, or a name
without its suffix. Each street of the area competes with the chance that the name is a new one.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from doorstep.address.country import Country
from doorstep.address.gazetteer import Gazetteer, Name
from doorstep.address.result import Candidate
from doorstep.address.spelling import SPACE_COST, allowed_edits, channel, drops_a_word
from doorstep.address.street_names import Shape, shapes
from doorstep.address.tokens import CACHED_WORDS
from doorstep.address.vocabulary import SKELETON, Vocabulary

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


class Street(NamedTuple):
    text: str
    words: tuple[str, ...]
    entries: list[Name]  # one for each place of the area that has the street
    addresses: float


class Match(NamedTuple):
    street: Street
    parts: dict[str, float]

    @property
    def score(self) -> float:
        return sum(self.parts.values())


def _marks(stem: Sequence[str]) -> set[str]:
    """The B of Avenue B and the 5th of 5th St tell streets apart, and are never typos."""
    return {word for word in stem if len(word) == 1 or not word.isalpha()}


def _spellings(shape: Shape, country: Country) -> set[str]:
    short = [country.same.get(word, word) for word in shape.stem]
    return {"".join(shape.stem), "".join(short), "".join(country.longest.get(w, w) for w in short)}


@lru_cache(CACHED_WORDS)
def _shapes_of(words: tuple[str, ...], country: Country) -> list[tuple[Shape, set[str]]]:
    return [(shape, _spellings(shape, country)) for shape in shapes(words, country)]


def _all_spellings(words: Sequence[str], country: Country) -> Iterable[str]:
    same, last = country.same, words[-1]
    if len(words) > 1 and last in country.all_suffixes and same.keys().isdisjoint(words[:-1]):
        stem = "".join(words[:-1])  # most streets, without going through their shapes
        return {stem, stem + last, stem + same[last], stem + country.longest[same[last]]}
    return set().union(*(_spellings(shape, country) for shape in shapes(words, country)))


def _short_forms(stem: Sequence[str]) -> Iterator[str]:
    """Mass for Massachusetts, and JFK for John F Kennedy."""
    if len(stem) == 1 and stem[0].isalpha():
        yield from (stem[0][:size] for size in range(3, min(7, len(stem[0]) - 3)))
    elif len(stem) > 2:
        yield "".join(word[0] for word in stem)


class StreetIndex:
    """The streets of one area, by each way to write their stems."""

    def __init__(self, gazetteer: Gazetteer, vocabulary: Vocabulary, places: Sequence[int]) -> None:
        self._country, self._vocabulary = gazetteer.country, vocabulary
        entries: dict[str, list[Name]] = {}
        for place in places:
            for name in gazetteer.in_place.get(place, ()):
                entries.setdefault(name.text, []).append(name)
        streets = [
            Street(
                text, tuple(gazetteer.words[text]), names, sum([name.addresses for name in names])
            )
            for text, names in entries.items()
        ]
        self._by_stem: dict[str, list[Street]] = {}
        self._by_initial: dict[str, list[Street]] = {}
        for street in streets:
            self._by_initial.setdefault(street.words[0][0], []).append(street)
            for stem in _all_spellings(street.words, self._country):
                self._by_stem.setdefault(stem, []).append(street)
        self._stems = sorted(self._by_stem)
        self._addresses = sum([street.addresses for street in streets]) + 1
        once = sum([street.addresses < 2 for street in streets])
        self._log_novelty = math.log((once + 1) / self._addresses)
        self._log_sibling = -math.log(len(streets) + 1) - 1

    @cached_property
    def _skeletons(self) -> dict[str, str]:
        return {stem.translate(SKELETON): stem for stem in self._stems}

    def _spelled(self, stem: str) -> Iterator[tuple[Street, Shape]]:
        for street in self._by_stem.get(stem, ()):
            for shape, spellings in _shapes_of(street.words, self._country):
                if stem in spellings:
                    yield street, shape

    def _shortened(self, stem: str) -> Iterator[tuple[Street, Shape]]:
        for street in self._by_initial.get(stem[0], ()):
            if len(street.words) > 3 or street.words[0].startswith(stem):
                shape = next(shapes(street.words, self._country))
                if stem in _short_forms(shape.stem):
                    yield street, shape

    def best(
        self,
        words: Sequence[str],
        number: int | None,
        threshold: float,
        weighed: list[Candidate] | None = None,
    ) -> Street | None:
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
                vocabulary.letters.log_probability(word),
                vocabulary.log_frequency(word) if word in vocabulary else ODDEST_STREET,
            )
            for word in shape.stem
        )
        if "".join(shape.stem) in self._by_stem:  # courts are often named after the road beside
            name = max(name, self._log_sibling)
        return {"new street": self._log_novelty, "letters": name, "suffix": -NEW_SUFFIX_COST}

    def matches(self, words: Sequence[str], number: int | None) -> list[Match]:
        best: dict[str, Match] = {}
        for typed in shapes(words, self._country):
            for street, shape, parts in self._similar(typed):
                differences = self._differences(typed, shape, street, number, parts)
                if differences is None:
                    continue
                share = math.log(street.addresses / self._addresses)
                match = Match(street, {"street": share, **parts, **differences})
                if street.text not in best or match.score > best[street.text].score:
                    best[street.text] = match
        return sorted(best.values(), key=lambda match: (-match.score, match.street.text))

    def _similar(self, typed: Shape) -> Iterator[tuple[Street, Shape, dict[str, float]]]:
        country = self._country
        stem = "".join(typed.stem)
        unmasked = stem if stem.isalpha() else self._skeletons.get(stem.translate(SKELETON), stem)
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
        if holds_a_marker or not stem.isalpha():
            return
        marks = _marks(typed.stem)
        near = process.extract(
            stem, self._stems, scorer=OSA.distance, score_cutoff=allowed_edits(stem), limit=12
        )
        for spelling, distance, _ in near:
            # A stem much further off than the nearest cannot win, nor make the nearest doubtful.
            if (
                0 < distance <= near[0][1] + 1
                and spelling.isalpha()
                and len(spelling) > 2
                and not drops_a_word(typed.stem, spelling)
            ):
                parts = channel(stem, spelling, len(typed.stem))
                for street, shape in self._spelled(spelling):
                    if marks <= _marks(shape.stem):
                        yield street, shape, parts
        if len(stem) < 7 and (stem not in self._vocabulary or stem in country.states.first_words):
            for street, shape in self._shortened(stem):
                yield street, shape, {"shortened": -SHORTENING_COST}

    @staticmethod
    def _differences(
        typed: Shape, known: Shape, street: Street, number: int | None, parts: dict[str, float]
    ) -> dict[str, float] | None:
        """The score of everything but the stem, or None where the two must not be confused."""
        scores: dict[str, float] = {}
        is_door = any(entry.has(number) for entry in street.entries)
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
            blocks = min(entry.blocks_from(number) for entry in street.entries)
            doubt = min(4.0, math.log1p(street.addresses) + 0.5)
            scores["number"] = rarity if blocks == 0 else 0.5 * rarity if blocks <= 2 else -doubt
            # Only a completion may turn on the very door: spelling must not reveal who ordered.
            if is_door and not parts:
                scores["number"] += 2.0
        return scores
