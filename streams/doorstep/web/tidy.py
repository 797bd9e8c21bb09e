"""Corrections that are safe to show to anyone."""

import re

from doorstep.address import Cleaner, countries
from doorstep.completion.places import Places
from doorstep.completion.words import plain_words
from doorstep.records import Correction
from doorstep.web.shapes import Tidied

# What is inferred, such as a missing postcode, can come from one customer's own address.
RESPELLINGS = {"spelling", "spacing", "lookalike"}
PLACES = {"street", "locality", "city", "state"}


class Tidier:
    def __init__(self, cleaner: Cleaner, places: Places) -> None:
        self._cleaner = cleaner
        self._public_words = {word for name in places.names for word in plain_words(name)}
        self._public_words.update(*(country.words for country in countries()))

    def tidy(self, text: str) -> Tidied:
        """Makes the safe changes in the text as it was typed, and no other."""
        (address,) = self._cleaner.clean([text])
        made = []
        # In their own order, since one correction may work on what another left.
        for correction in filter(self._is_safe, address.corrections):
            if found := _find(correction["from"], text):
                text = text[: found.start()] + correction["to"] + text[found.end() :]
                made.append(correction)
        return {"address": text, "corrections": made}

    def _is_safe(self, correction: Correction) -> bool:
        """A change may only lead to words that completion would offer, or that any address has."""
        new_words = set(plain_words(correction["to"])) - set(plain_words(correction["from"]))
        if correction["kind"] == "format":
            new_words = set(filter(str.isalpha, new_words))
        elif correction["kind"] not in RESPELLINGS or correction["component"] not in PLACES:
            return False
        return new_words <= self._public_words


def _find(words: str, text: str) -> re.Match[str] | None:
    """Where the words first stand whole, whatever spaces or commas were typed between them."""
    pattern = r"[\s,.]*".join(map(re.escape, words.split()))
    return re.search(rf"(?<!\w){pattern}(?!\w)", text, re.IGNORECASE) if pattern else None
