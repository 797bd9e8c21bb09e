"""Cuts free text where another phrase clearly begins, and says what each phrase is."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from doorstep.address.countries import Country
from doorstep.address.text.tokens import Token, is_number, is_ordinal, texts

if TYPE_CHECKING:
    from doorstep.gazetteer import CountryGazetteer

LONGEST_NAME = 4  # words


def is_head(word: str, country: Country) -> bool:
    """The word that ends a name and gives its kind: Road, Nagar, Towers."""
    word = country.same.get(word, word)
    return word in country.suffixes or word in country.localities or word in country.buildings


def number_end(tokens: Sequence[Token], start: int, country: Country) -> int:
    """Past a door number with its words (27, Plot No 5, G 24, 31 & 34), or else `start`."""
    end = start
    for at in range(start, len(tokens)):
        word = tokens[at].text
        is_letters = len(word) <= 2 and word.isascii() and word not in country.floors
        is_last_letter = is_letters and word != "&" and start < end == at == len(tokens) - 1
        if is_number(word) or is_last_letter:
            end = at + 1
        elif not (is_letters or word in country.number_words or word in country.plot_words):
            break
    return end


def label_of(tokens: Sequence[Token], country: Country) -> str:
    words = [country.same.get(token.text, token.text) for token in tokens]
    first, size = words[0], len(words)
    if country.care_of.at(tokens, 0):
        return "care_of"
    if country.po_boxes.at(tokens, 0):
        return "po_box"
    is_initials = size == len(tokens[0].text) == 2 and words[1] in country.localities  # NR Colony
    if (country.landmarks.at(tokens, 0) and not is_initials) or words[-1] == "opposite":
        return "landmark"
    if not country.floors.keys().isdisjoint(words) or (size == 1 and first in country.floor_names):
        return "floor"
    if first in country.units and size > 1 and number_end(tokens, 1, country) == size:
        return "unit"
    if number_end(tokens, 0, country) == size:
        return "number"
    for at in reversed(range(size)):
        # Road No 5 is a street, but Main Market is not.
        if words[at] in country.suffixes and (
            at or size == 1 or number_end(tokens, 1, country) > 1
        ):
            return "street"
        if words[at] in country.buildings:
            return "building"
        if words[at] in country.localities:
            break
    return "locality"


def could_be_city(tokens: Sequence[Token], country: Country) -> bool:
    return (
        len(tokens) <= LONGEST_NAME
        and not any(token.text[0].isdigit() or is_number(token.text) for token in tokens)
        and label_of(tokens, country) == "locality"
    )


class Cutter:
    def __init__(self, gazetteer: "CountryGazetteer", lacks_commas: bool, has_number: bool) -> None:
        self.gazetteer, self.country = gazetteer, gazetteer.country
        self.lacks_commas, self.has_number = lacks_commas, has_number

    def cut(self, tokens: list[Token]) -> Iterator[list[Token]]:
        while tokens:
            end = self._first_phrase(tokens) if len(tokens) > 1 else 1
            yield tokens[:end]
            tokens = tokens[end:]

    def _is_name(self, tokens: Sequence[Token]) -> bool:
        return len(tokens) <= 2 * LONGEST_NAME and self.gazetteer.is_named(texts(tokens))

    def _first_phrase(self, tokens: list[Token]) -> int:
        country, size = self.country, len(tokens)
        if country.landmarks.at(tokens, 0) or country.care_of.at(tokens, 0):
            starts = range(3, size) if self.lacks_commas else ()
            return next((start for start in starts if self._is_name(tokens[start:])), size)
        if tokens[0].text in country.suffixes and tokens[1].text in country.number_words:
            return max(2, number_end(tokens, 1, country))  # Gali No 3
        end = number_end(tokens, int(tokens[0].text in country.units), country)
        if end == size or (end and self._number_stands_alone(tokens, end)):
            return end
        if (
            size > 2
            and all(token.text in country.cities for token in tokens[:2])
            and is_head(tokens[2].text, country)
        ):
            return 3  # a road between two cities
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
        if following in ("&", *country.measures, *country.floors):
            return False
        is_a_name = following in country.buildings and end + 1 < len(tokens)  # Mall Road
        if is_head(following, country) and not is_a_name:  # but the 21 of 21 Street No 4 is a door
            return following in country.suffixes and number_end(tokens, end + 1, country) > end + 2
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
