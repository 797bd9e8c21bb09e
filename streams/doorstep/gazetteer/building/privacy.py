"""Decides which names may be shown to strangers.

A parser can mistake a person for a locality, so a component's label is never enough: a name must
also look like a public place, or be shared by several households.
"""

import math
import re
from collections.abc import Sequence

from doorstep.address.countries import Country
from doorstep.address.text.tokens import tokenize
from doorstep.gazetteer.rows import SHARED

LONGEST_NAME = 60
# Phone numbers, however they are grouped, and e-mail addresses.
CONTACT = re.compile(r"(?:\d\D{0,2}){5}|@")
_NUMBERING = re.compile(r"\d{1,3}[a-z]{0,2}|[a-z]")


def households_needed(name: str, words: Sequence[str], country: Country, has_type: bool) -> float:
    """How many must use a street or locality. `has_type` says it has a word such as Road."""
    if not words or len(name) > LONGEST_NAME or CONTACT.search(name):
        return math.inf
    if country.has_numbered_streets:
        return 1 if has_type else SHARED
    tokens = tokenize(name)
    is_private = words[0] in country.units or any(m.at(tokens, 0) for m in country.openers.values())
    if len(words) > 1 and (
        is_private or words[-1] in country.buildings or words[-1] in country.floors
    ):
        return math.inf
    own = [
        word for word in words if word not in country.suffixes and word not in country.localities
    ]
    if len(own) == len(words):
        return SHARED
    # "5th Cross" names nobody, but "Asha Rao 5th Cross" could be one customer's typing.
    return 1 if all(map(_NUMBERING.fullmatch, own)) else 2
