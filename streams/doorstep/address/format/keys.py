"""The texts by which two spellings of one door are recognized."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache

from doorstep.address.countries import Country
from doorstep.address.format.layout import printed
from doorstep.address.text.tokens import CACHED_WORDS, Memo, folded_words

_BY_A_LETTER = re.compile(r"(?:(?<=\b[a-z])|(?<=\b[a-z]{2}))[- ](?=\d)|(?<=\d)[- ](?=[a-z]\b)")
_DIGITS = re.compile(r"[0-9]+")
_DOOR = ("number", "street", "city", "state", "postcode")
_NO_DOOR = ("building", "number", "street", "po_box", "other", "city", "state", "postcode")
_PHRASES = ("number", "building", "street", "po_box", "landmark", "other", "locality", "city")
_NO_PUNCTUATION = str.maketrans("", "", ",.")


def house_number(house: str) -> int | None:
    """The 12 of 12B, 12-14 and No 12."""
    digits = _DIGITS.search(house)
    return int(digits[0]) if digits and len(digits[0]) < 9 else None


@lru_cache(CACHED_WORDS)
def house_key(house: str, country: Country) -> str:
    """12-A, 12 A and No 12A are one number, and so are 12 bis and 12BIS."""
    key = ""
    for word in folded_words(house):
        if word.isalpha() and word in country.number_additions:
            key += word
        elif word not in country.number_words:
            key += f" {word}"
    return _BY_A_LETTER.sub("", key.strip())


def loosely(line: str) -> str:
    return line.lower().translate(_NO_PUNCTUATION)


def line_key(street: str, city: str, state: str, postcode: str, country: Country) -> str:
    """A printed address without its number."""
    parts = {"street": street, "city": city, "state": state, "postcode": postcode}
    return loosely(printed({label: text for label, text in parts.items() if text}, country))


class Keys:
    def __init__(self, country: Country, usual_words: Callable[[list[str]], list[str]]) -> None:
        self._country, self._usual_words = country, usual_words
        self._of = Memo(self._of_component)
        # What isn't printed, or what half the customers leave out, can't tell doors apart.
        unused = {"state"} - country.order.keys()
        unused |= {"postcode"} if country.rules.needs_whole_postcode else set()
        self._door = [label for label in _DOOR if label not in unused]

    def door(self, components: Mapping[str, str]) -> str:
        """Lower case, in a fixed order, without the unit, floor, care-of line or phone."""
        labels: tuple[str, ...] | list[str] = _NO_DOOR
        if not self._country.has_numbered_streets:
            is_whole = "locality" in components and "city" in components
            labels = _PHRASES if is_whole else (*_PHRASES, "postcode")
        elif "number" in components and "street" in components:
            labels = self._door if "city" in components else _DOOR
        return " ".join(
            [
                text if text.isdigit() else self._of[label, text]
                for label in labels
                if (text := components.get(label))
            ]
        )

    def _of_component(self, component: tuple[str, str]) -> str:
        label, text = component
        return " ".join(sorted({self._of_phrase(label, each) for each in text.split(", ")}))

    def _of_phrase(self, label: str, text: str) -> str:
        country, words = self._country, folded_words(text)
        if label == "number":
            return house_key(text, country)
        if label in ("state", "postcode"):
            return (
                " ".join(words) if country.rules.keeps_text else " ".join(words).partition("-")[0]
            )
        if label == "city":
            words = words[: country.town_end(words)]
            if listed := country.cities.get("".join(words)):
                return listed.lower()
        elif not country.has_numbered_streets:
            words = self._usual_words(words)
        return country.key_words(words)
