"""The text by which two spellings of one door are recognized."""

import re

from doorstep.address.country import Country
from doorstep.address.gazetteer import Gazetteer
from doorstep.address.reading import Part, Reading
from doorstep.address.tokens import texts

_BY_A_LETTER = re.compile(
    r"(?<=\b[a-z])[- ](?=\d)|(?<=\b[a-z]{2})[- ](?=\d)|(?<=\d)[- ](?=[a-z]\b)"
)
_PHRASE_ORDER = ("number", "building", "street", "po_box", "landmark", "other", "locality")


def _words(part: Part, gazetteer: Gazetteer) -> str:
    country, words = gazetteer.country, texts(part.tokens)
    if part.label == "number":  # 12-A, 12 A and No 12A are one number
        number = " ".join([word for word in words if word not in country.number_words])
        return number if number.isdigit() else _BY_A_LETTER.sub("", number)
    if part.label == "postcode":
        return words[0].partition("-")[0]
    if part.label == "state":
        return " ".join(words)
    if part.label == "city" and (listed := country.cities.get("".join(words))):
        return listed.lower()
    if part.label == "city" or country.has_street_line:
        return country.key_words(words)
    return gazetteer.usual_words(words)


def _labels(present: set[str], country: Country) -> tuple[str, ...]:
    if country.has_street_line:
        is_a_door = present >= {"number", "street"}
        door = (
            ("number", "street")
            if is_a_door
            else ("building", "number", "street", "po_box", "other")
        )
        return (*door, "city", "state", "postcode")
    # With its locality and city, a door is the same whether or not its postcode is given.
    town = ("city",) if present >= {"locality", "city"} else ("city", "postcode")
    return (*_PHRASE_ORDER, *town)


def door_key(reading: Reading, gazetteer: Gazetteer) -> str:
    """Lower case, in a fixed order, without the unit, floor, care-of line or phone."""
    found: dict[str, list[Part]] = {}
    for part in reading.parts:
        found.setdefault(part.label, []).append(part)
    return " ".join(
        [
            words
            for label in _labels(set(found), gazetteer.country)
            if label in found
            for words in sorted({_words(part, gazetteer) for part in found[label]})
        ]
    )
