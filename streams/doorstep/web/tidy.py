"""Corrections that are safe to show to anyone."""

import regex

from doorstep.address import Cleaner
from doorstep.completion.places import Places
from doorstep.completion.words import plain_words
from doorstep.records import Correction
from doorstep.web.shapes import Tidied

# What is inferred, such as a missing postcode, can come from one customer's own address.
RESPELLINGS = {"spelling", "spacing", "lookalike"}
PLACE_COMPONENTS = {"street", "locality", "city", "state"}


class Tidier:
    def __init__(self, cleaner: Cleaner, places: Places) -> None:
        self._cleaner = cleaner
        self._public_words = {word for name in places.names for word in plain_words(name)}

    def tidy(self, text: str) -> Tidied:
        """Makes the safe changes in the text as it was typed, and no other."""
        (address,) = self._cleaner.clean([text])
        made: list[tuple[range, Correction]] = []
        for correction in filter(self._is_safe, address.corrections):
            if span := _locate(correction["from"], text, [taken for taken, _ in made]):
                made.append((span, correction))
        made.sort(key=lambda change: change[0].start)
        for span, correction in reversed(made):
            text = text[: span.start] + correction["to"] + text[span.stop :]
        return {"address": text, "corrections": [correction for _, correction in made]}

    def _is_safe(self, correction: Correction) -> bool:
        """A respelling may only lead to words that completion would offer anyway."""
        if correction["kind"] not in RESPELLINGS:
            return correction["kind"] == "format"
        new_words = set(plain_words(correction["to"])) - set(plain_words(correction["from"]))
        return correction["component"] in PLACE_COMPONENTS and new_words <= self._public_words


def _locate(words: str, text: str, taken: list[range]) -> range | None:
    """Where the words first stand whole in the text, outside the spans already taken."""
    for found in regex.finditer(rf"(?<!\w){regex.escape(words)}(?!\w)", text):
        if all(found.end() <= span.start or span.stop <= found.start() for span in taken):
            return range(*found.span())
    return None
