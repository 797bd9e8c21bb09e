"""The text by which two spellings of one door are recognized."""

import re
from collections.abc import Mapping
from functools import lru_cache

from doorstep.address.gazetteer import Gazetteer
from doorstep.address.tokens import CACHED_WORDS, texts, tokenize

_BY_A_LETTER = re.compile(r"(?:(?<=\b[a-z])|(?<=\b[a-z]{2}))[- ](?=\d)|(?<=\d)[- ](?=[a-z]\b)")
_DOOR = ("number", "street", "city", "state", "postcode")
_NO_DOOR = ("building", "number", "street", "po_box", "other", "city", "state", "postcode")
_PHRASES = ("number", "building", "street", "po_box", "landmark", "other", "locality", "city")


class Keys:
    def __init__(self, gazetteer: Gazetteer) -> None:
        self._gazetteer, self._country = gazetteer, gazetteer.country
        self._of = lru_cache(CACHED_WORDS)(self._of_component)

    def door(self, components: Mapping[str, str]) -> str:
        """Lower case, in a fixed order, without the unit, floor, care-of line or phone."""
        labels: tuple[str, ...]
        if self._country.has_street_line:
            labels = _DOOR if "number" in components and "street" in components else _NO_DOOR
        elif "locality" in components and "city" in components:
            labels = _PHRASES  # the same door, whether or not its postcode is given
        else:
            labels = (*_PHRASES, "postcode")
        return " ".join(
            [
                text if text.isdigit() else self._of(label, text)
                for label in labels
                if (text := components.get(label))
            ]
        )

    def _of_component(self, label: str, text: str) -> str:
        phrases = {self._of_phrase(label, texts(tokenize(each))) for each in text.split(", ")}
        return " ".join(sorted(phrases))

    def _of_phrase(self, label: str, words: list[str]) -> str:
        country = self._country
        if label == "number":  # 12-A, 12 A and No 12A are one number
            return _BY_A_LETTER.sub("", " ".join(w for w in words if w not in country.number_words))
        if label in ("state", "postcode"):
            return " ".join(words).partition("-")[0]
        if label == "city" and (listed := country.cities.get("".join(words))):
            return listed.lower()
        if label == "city" or country.has_street_line:
            return country.key_words(words)
        return self._gazetteer.usual_words(words)
