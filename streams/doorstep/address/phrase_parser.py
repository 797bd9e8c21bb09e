"""Finds the components where addresses are a list of phrases, as in India.

The town is taken out first. What is left stays in the customer's order, and is cut only where
another phrase clearly begins.
"""

from collections.abc import Iterator, Sequence

from doorstep.address.gazetteer import Gazetteer
from doorstep.address.layout import TOWN
from doorstep.address.phrase_labels import (
    LONGEST_NAME,
    could_be_city,
    is_head,
    label_of,
    number_end,
)
from doorstep.address.phrase_town import TownFinder
from doorstep.address.reading import Part
from doorstep.address.tokens import Token, is_number, is_ordinal, texts

_PAST_THE_DOOR = frozenset(("street", "locality", *TOWN))


class Cutter:
    def __init__(self, gazetteer: Gazetteer, lacks_commas: bool, has_number: bool) -> None:
        self.gazetteer, self.country = gazetteer, gazetteer.country
        self.lacks_commas, self.has_number = lacks_commas, has_number

    def cut(self, tokens: list[Token]) -> Iterator[list[Token]]:
        while tokens:
            end = self._first_phrase(tokens) if len(tokens) > 1 else 1
            yield tokens[:end]
            tokens = tokens[end:]

    def _is_name(self, tokens: Sequence[Token]) -> bool:
        return len(tokens) <= 2 * LONGEST_NAME and bool(self.gazetteer.named(texts(tokens)))

    def _first_phrase(self, tokens: list[Token]) -> int:
        country, size = self.country, len(tokens)
        if country.landmarks.at(tokens, 0) or country.care_of.at(tokens, 0):
            starts = range(3, size) if self.lacks_commas else ()
            return next((start for start in starts if self._is_name(tokens[start:])), size)
        end = number_end(tokens, int(tokens[0].text in country.units), country)
        if end == size or (end and self._number_stands_alone(tokens, end)):
            return end
        for end in range(min(size, LONGEST_NAME), 0, -1) if self.lacks_commas else ():
            if self._is_name(tokens[:end]) and (
                end == size or not is_head(tokens[end].text, country)
            ):
                return end
        return next((at for at in range(1, size) if self._starts_phrase(tokens, at)), size)

    def _number_stands_alone(self, tokens: list[Token], end: int) -> bool:
        """True of 418 Lakeview Residency, but not of 80 Feet Road or 4 Cross."""
        country = self.country
        following = country.same.get(tokens[end].text, tokens[end].text)
        if is_head(following, country) or following in ("feet", "&", *country.floors):
            return False
        is_wanted = self.lacks_commas or tokens[0].text in country.units or not self.has_number
        return is_wanted and is_number(tokens[end - 1].text)

    def _names_a_floor(self, token: Token) -> bool:
        word = self.country.same.get(token.text, token.text)
        return is_ordinal(word) or word in self.country.floor_names

    def _starts_phrase(self, tokens: list[Token], at: int) -> bool:
        country, word, before = self.country, tokens[at].text, tokens[at - 1].text
        following = tokens[at + 1].text if at + 1 < len(tokens) else ""
        if found := country.landmarks.at(tokens, at) or country.care_of.at(tokens, at):
            return found[0] < len(tokens) and not is_head(tokens[found[0]].text, country)
        if following in country.floors and self._names_a_floor(tokens[at]):
            return before not in ("&", "and") and not self._names_a_floor(tokens[at - 1])
        if before in country.floors and at > 1:
            return True
        if is_head(word, country):
            return False
        ends_a_name = at > 1 and is_head(before, country)
        if not self.lacks_commas:  # only where one comma is plainly missing
            is_two_names = ends_a_name and self._is_name(tokens[at:]) and not self._is_name(tokens)
            return is_two_names and not is_ordinal(word)
        if is_head(before, country):
            takes_a_number = country.same.get(before, before) in country.localities  # Phase 2
            return ends_a_name and not (takes_a_number and is_number(word) and len(word) <= 2)
        is_door = is_number(word) and not is_head(following, country) and len(before) > 2
        return is_door or is_ordinal(word) or self._is_name(tokens[at:])


def _label_by_place(parts: list[Part], gazetteer: Gazetteer) -> None:
    """Phrases that no word gives away are told by where they stand."""
    country, labels = gazetteer.country, [part.label for part in parts]

    def is_unsure(part: Part) -> bool:
        words = texts(part.tokens)
        is_sure = gazetteer.named(words) or any(is_head(word, country) for word in words)
        return part.label == "locality" and not is_sure

    body = [part for part in parts if part.label not in TOWN]
    could_end_in_city = "city" not in labels and len(body) + ("postcode" in labels) > 1
    if could_end_in_city and is_unsure(body[-1]) and could_be_city(body[-1].tokens, country):
        body[-1].label = "city"
    door = labels.index("number") if "number" in labels[:3] else 0
    for part in filter(is_unsure, parts[:door]):
        part.label = "building"
    is_past_the_door = has_number = False
    for part in parts:
        if part.label == "number" and is_past_the_door:
            first = part.tokens[0].text  # late in an address, N-4 is a zone and not a door
            if has_number or not (first[0].isdigit() or (first.isalpha() and len(first) > 2)):
                part.label = "other"
        has_number |= part.label == "number"
        is_past_the_door |= part.label in _PAST_THE_DOOR


def parse_phrases(gazetteer: Gazetteer, tokens: list[Token]) -> tuple[list[Part], bool]:
    """The parts as they came, and False if they were plainly shuffled or reversed."""
    if not tokens:
        return [], True
    country = gazetteer.country
    starts = [at for at, token in enumerate(tokens) if token.opens or at == 0]
    typed = [Part("", tokens[a:b]) for a, b in zip(starts, [*starts[1:], len(tokens)], strict=True)]
    lacks_commas = len(typed) <= 2 and len(tokens) > 2 * len(typed)
    has_number = number_end(typed[0].tokens, 0, country) == len(typed[0].tokens)
    cutter = Cutter(gazetteer, lacks_commas, has_number)
    parts: list[Part] = []
    for part in TownFinder(gazetteer, typed, lacks_commas).take_town():
        phrases = () if part.label else cutter.cut(part.tokens)
        parts += [Part(label_of(phrase, country), phrase) for phrase in phrases] or [part]
    _label_by_place(parts, gazetteer)

    labels = [part.label for part in parts]
    door = labels.index("number") if "number" in labels else 0
    town_comes_first = labels[0] in TOWN and any(label not in TOWN for label in labels)
    return parts, not town_comes_first and _PAST_THE_DOOR.isdisjoint(labels[:door])
