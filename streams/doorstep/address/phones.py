"""Sets aside phone numbers, which customers type into any field."""

import re
from functools import cache

import regex

from doorstep.address.characters import Change

_LABEL = (
    r"\b(?:call(?: me| us)?(?: at| on)?|tel(?:ephone)?|ph(?:one)?|mob|cell|contact|whatsapp"
    r"|mobile(?=\W*(?:no|number|\+|\(|\d{10}|\d{3}\D\d{3}|\d{5} \d{5}\W*$)))"
    r"\.? ?(?:no|number|#)?[ .:-]{0,3}"
)
_EXTENSION = r" ?(?:ext\.? ?|x)\d{1,5}"
_FIRST_RUN = regex.compile(r"\w+")
_LAST_RUN = regex.compile(r"\b\w+\Z")
_SEVEN_DIGITS = re.compile(r"\d(?:[ ().-]{0,2}\d){6}")


@cache
def _pattern(national: str) -> re.Pattern[str]:
    international = r"\+\d(?:[ ().-]{0,2}\d){8,12}"
    local = r"\d{3}-\d{4}|\d{7,12}"  # a phone number only when it is labelled as one
    number = rf"{national}|{international}|(?(label)(?:{local})|(?!))"
    return re.compile(
        rf"(?P<label>{_LABEL})?(?<![\d/])(?P<number>(?:{number})(?:{_EXTENSION})?)(?![\d/])",
        re.IGNORECASE | re.ASCII,
    )


def take_phones(text: str, national: str) -> tuple[str, list[Change]]:
    """The text without its phone numbers, and each of them with and without its label."""
    phones: list[Change] = []

    def take(match: re.Match[str]) -> str:
        # With any letters that were glued to it, so that the correction accounts for them.
        before = _LAST_RUN.search(text, 0, match.start())
        after = _FIRST_RUN.match(text, match.end())
        typed = "".join(found[0] for found in (before, match, after) if found)
        phones.append(Change("format", typed, match["number"]))
        return ", "

    rest = _pattern(national).sub(take, text) if _SEVEN_DIGITS.search(text) else text
    return rest, phones
