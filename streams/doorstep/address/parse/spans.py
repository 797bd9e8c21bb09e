"""What every grammar shares: the runs of tokens that could be a postcode, a state or a country.

A sure reading costs 0, a plausible one about 1, and a word that nothing explains about 3.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from doorstep.address.countries import country_names
from doorstep.address.reading import Part
from doorstep.address.text.tokens import Memo, Token, texts

if TYPE_CHECKING:
    from doorstep.gazetteer import CountryGazetteer

Span = tuple[str, int, float]  # its label, where it ends, and its cost

# A reading keeps track of these. All but the box come at most once.
BIT = {
    label: 1 << at
    for at, label in enumerate(
        ("po_box", "number", "street", "city", "state", "postcode", "country")
    )
}
LEAST_GUESS = 0.8
LONG = 40  # tokens
LONGEST_CITY = 6  # words


class Costs(NamedTuple):
    joining: Memo[tuple[str, str, int], float | None]  # by last label, label and labels used
    lacking: Memo[int, float]


class Spans(ABC):
    costs: Costs

    def __init__(self, gazetteer: "CountryGazetteer", tokens: Sequence[Token]) -> None:
        self.gazetteer, self.country, self.tokens = gazetteer, gazetteer.country, tokens
        self.size = size = len(tokens)
        self.words = [*texts(tokens), "", "", ""]  # padded, for looking ahead or behind
        self.is_number = [*map(self.country.is_number.__getitem__, self.words)]
        self.stops = [size] * (size + 1)  # where each token's phrase ends
        for at in range(size - 1, 0, -1):
            self.stops[at - 1] = at if tokens[at].opens else self.stops[at]
        # Most of a long text is a note, whose words must not use up the street and the city.
        self.is_long = size >= LONG

    @abstractmethod
    def sure(self, at: int) -> Iterator[Span]:
        """The spans that a marker or the gazetteer vouches for."""

    def guessed(self, at: int) -> Iterator[Span]:
        """The others, each of which costs at least `LEAST_GUESS`."""
        return iter(())

    def repeats(self, path: Sequence[tuple[str, int]], label: str, start: int, end: int) -> bool:
        return False

    @abstractmethod
    def finish(self, parts: list[Part]) -> tuple[list[Part], bool]: ...

    def postcode_ends(self, at: int) -> list[int]:
        """A postcode may be written as two words, which comes first, or as one."""
        if not self.is_number[at]:
            return []
        split, (word, following) = self.country.split_postcode, self.words[at : at + 2]
        ends = [at + 1] if split(word) else []
        # 21093 1720 is a postcode and a house number, unless it ends the address.
        goes_on = not (ends and following.isdigit()) or at + 2 == self.size
        is_close = self.stops[at] > at + 1 or (following and not word.isdigit())
        if goes_on and is_close and split(f"{word} {following}"):
            ends.insert(0, at + 2)
        return ends

    @cached_property
    def towns_of_postcodes(self) -> set[str]:
        """The towns that any layer gives for what looks like a postcode here."""
        split, coded = self.country.split_postcode, self.gazetteer.towns.coded
        found = (split(self.words[at]) for at in range(self.size) if self.is_number[at])
        return {
            place.town.city
            for parts in found
            if parts
            for place in coded[parts[0]]
            if place.is_town
        }

    def with_ending(self, end: int) -> Iterator[int]:
        """Where a town's name ends, and where it does with its CEDEX 08 or its Urban."""
        yield end
        while self.words[end] in self.country.town_endings:
            yield (end := end + 1)
            if len(self.words[end]) <= 2 and self.words[end].isdigit():
                yield end + 1

    def country_end(self, at: int) -> int | None:
        """A bare code is also a common word, so it must end the text or stand alone."""
        found = country_names().at(self.tokens, at)
        if not found or found[1] != self.country.code:
            return None
        is_code = (
            len(self.words[at]) <= 3 and found[0] == at + 1 and not self.tokens[at].raw.isupper()
        )
        is_alone = found[0] == self.size or (self.tokens[at].opens and self.stops[at] == found[0])
        return found[0] if is_alone or not is_code else None
