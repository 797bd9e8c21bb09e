"""What a phrase is, by its first or last word."""

from collections.abc import Sequence

from doorstep.address.country import Country
from doorstep.address.tokens import Token, is_number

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
    return "other" if "@" in first else "locality"


def could_be_city(tokens: Sequence[Token], country: Country) -> bool:
    return (
        len(tokens) <= LONGEST_NAME
        and not any(token.text[0].isdigit() or is_number(token.text) for token in tokens)
        and label_of(tokens, country) == "locality"
    )
