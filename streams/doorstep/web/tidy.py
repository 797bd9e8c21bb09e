"""Corrections that are safe to show to anyone."""

import re
from dataclasses import replace
from pathlib import Path

import msgspec
from rapidfuzz.distance import Levenshtein

from doorstep.address import Address, Cleaner, countries, words_of
from doorstep.address.lexicon import Lexicon, load_lexicons
from doorstep.address.tokens import fold
from doorstep.completion.places import Places
from doorstep.completion.words import BLOCK_SIZE, key_of, plain_words
from doorstep.records import Correction
from doorstep.web.routes.shapes import Tidied

# What is inferred, such as a missing postcode, is more than a change of spelling or format.
RESPELLINGS = {"spelling", "spacing", "lookalike"}
PLACES = {"street", "locality", "city", "state"}


class Tidier:
    def __init__(self, cleaner: Cleaner, places: Places) -> None:
        self._cleaner = cleaner
        self._public_words = _public_words(places)

    @classmethod
    def of(cls, bundle: Path, places: Places) -> "Tidier":
        """With a cleaner that knows no more of the history than completion does.

        The bundle's own treats a customer's door unlike the next one. Withholding some of its
        corrections would not hide that, since the rest would still differ.
        """
        lexicons = load_lexicons(bundle / "address")
        public = {code: _public_part(lexicon, places) for code, lexicon in lexicons.items()}
        return cls(Cleaner(public), places)

    def tidy(self, text: str) -> Tidied:
        """Makes the safe changes in the text as it was typed, and no other."""
        (address,) = self._cleaner.clean([text])
        made = []
        # In their own order, since one correction may work on what another left.
        for correction in filter(self._is_safe, address.corrections):
            if found := _find(correction["from"], text, address):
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


def _public_words(places: Places) -> set[str]:
    words = {word for name in places.names for word in (*plain_words(name), *words_of(name))}
    return words.union(*(country.words for country in countries()))


def _public_part(lexicon: Lexicon, places: Places) -> Lexicon:
    """Only the words and streets that are offered, and hundred-blocks for house numbers."""
    tables, public = lexicon.tables, _public_words(places).union(places.postcodes.tolist())
    # Word pairs go by position, so a private word gives way to one that no text can hold.
    words = {
        word if fold(word) in public else f"0 {at}": count
        for at, (word, count) in enumerate(tables.words.items())
    }
    offered = {
        (key_of(line), postcode)
        for place in places.places
        for line in place.lines
        for postcode in (place.postcode, "")
    }
    names = [
        msgspec.structs.replace(name, numbers=_ends_of_blocks(name.numbers))
        for name in tables.names
        if (key_of(name.text), tables.places[name.place].postcode) in offered
    ]
    kept = msgspec.structs.replace(tables, words=words, names=names, doors_with_units=[])
    return replace(lexicon, tables=kept)


def _ends_of_blocks(numbers: list[int]) -> list[int]:
    starts = sorted({number - number % BLOCK_SIZE for number in numbers})
    return [end for start in starts for end in (start, start + BLOCK_SIZE - 1)]


def _find(words: str, text: str, cleaned: Address) -> re.Match[str] | None:
    """Where the words stand whole, whatever spaces or commas were typed between them."""
    pattern = r"[\s,.]*".join(map(re.escape, words.split()))
    found = list(re.finditer(rf"(?<!\w){pattern}(?!\w)", text, re.IGNORECASE)) if pattern else []
    if len(found) > 1:
        # In "Maryland Ave, Towson, Maryland", the one to change is the one that cleaning changed.
        if any(correction["kind"] == "order" for correction in cleaned.corrections):
            return None
        changed = {
            at
            for step in Levenshtein.opcodes(words_of(text), words_of(cleaned.standardized))
            if step.tag != "equal"
            for at in range(step.src_start, step.src_end)
        }
        found = [each for each in found if not changed.isdisjoint(_word_span(text, each))]
    return next(iter(found), None)


def _word_span(text: str, found: re.Match[str]) -> range:
    return range(len(words_of(text[: found.start()])), len(words_of(text[: found.end()])))
