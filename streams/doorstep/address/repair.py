"""Repairs that are safe anywhere: look-alike characters, and tokens glued together."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice, product

from doorstep.address.country import Country
from doorstep.address.tokens import CACHED_WORDS, Token, edited, is_number, is_ordinal
from doorstep.address.vocabulary import Vocabulary

_STANDS_FOR = {
    "@": "a", "4": "a", "8": "b", "3": "e", "6": "g", "9": "g", "1": "il", "!": "il", "0": "o",
    "$": "s", "5": "s", "7": "t",
}  # fmt: skip
_MOST_READINGS = 64
_REPAIRABLE = re.compile(r"[A-Za-z\d@$!'/-]{3,60}")
_SYMBOLS = re.compile(r"[@$!]+")
_LEADING_NUMBER = re.compile(r"(\d[\d/-]*(?:(?:(?<=-)[A-Z]|[A-D])(?=[A-Z][a-z]))?)(\D.*)")
_TRAILING_NUMBER = re.compile(r"(.*?[^\d/-])-?(\d[\d/-]*[A-Za-z]?)")
_INNER_NUMBER = re.compile(r"([A-Za-z]+)(\d+[A-Z]?)([A-Z][a-z]+.*|[A-Za-z]{3,})")
_CAMEL_HUMP = re.compile(r"(?:Mc|Mac|De|La|O')?[A-Z][a-z']+|[A-Z]+(?![a-z])|[a-z']+")


def _letters(raw: str) -> int:
    return sum(map(str.isalpha, raw))


class Repairer:
    def __init__(self, country: Country, vocabulary: Vocabulary) -> None:
        self._country, self._vocabulary = country, vocabulary
        self._before_a_number = country.number_words | country.units.keys() | country.floors.keys()
        self._repaired = lru_cache(CACHED_WORDS)(self._repair)

    def repair(self, tokens: Sequence[Token]) -> list[Token]:
        repaired: list[Token] = []
        known = self._vocabulary.forms
        for token in tokens:
            if token.text in known or token.text.isdigit():
                repaired.append(token)
            else:
                repaired += self._repaired(token, not repaired)
        return repaired

    def _repair(self, token: Token, is_first: bool) -> tuple[Token, ...]:
        if token.text in self._vocabulary or not _REPAIRABLE.fullmatch(token.raw):
            return (token,)
        if pieces := self._pieces(token, is_first):
            first, *rest = edited([token], pieces, "spacing")
            return (
                *self._repair(first, is_first),
                *(t for piece in rest for t in self._repair(piece, False)),
            )
        if word := self._undisguised(token):
            return tuple(edited([token], [word], "lookalike"))
        return (token,)

    def _is_word(self, raw: str) -> bool:
        return raw.lower() in self._vocabulary

    def _pieces(self, token: Token, is_first: bool) -> Sequence[str]:
        raw = token.raw
        if raw.replace("'", "").isalpha():
            return self._humps(raw)
        between_symbols = _SYMBOLS.split(raw)
        if len(between_symbols) > 1 and not self._vocabulary.unmasked(token.text):
            whole = [piece for piece in between_symbols if len(piece) > 1]
            if whole == between_symbols and all(p.isdigit() or self._is_word(p) for p in whole):
                return whole
        return self._number_then_word(raw, is_first) or self._word_then_number(raw)

    def _number_then_word(self, raw: str, is_first: bool) -> Sequence[str]:
        match = _LEADING_NUMBER.fullmatch(raw)
        if not match or is_ordinal(raw.lower()):
            return ()
        number, rest = match.groups()
        ending, after = rest[:2], rest[2:]
        if after and is_ordinal(number + ending.lower()) and not self._is_word(rest):
            hump = ending.islower() and after[0].isupper()
            if hump or self._is_word(after) or ending.lower() in ("nd", "rd"):
                return number + ending, after
        if _letters(rest) < 3 or is_number(raw.lower()):
            return ()
        if number[0] == "0" and not (is_first and self._is_word(rest)):
            return ()
        is_capitalized = rest[0].isupper() and rest[1].islower()
        if is_first or is_capitalized:
            is_plain_word = self._is_word(rest) or not self._vocabulary.unmasked(raw.lower())
            is_code = len(rest) == 3 and rest.isupper() and not self._is_word(rest)  # 3BHK
            return (number, rest) if is_plain_word and not is_code else ()
        if self._vocabulary.unmasked(raw.lower()):
            return ()
        return (number, rest) if len(number) > 1 or self._is_word(rest) or number == "2" else ()

    def _word_then_number(self, raw: str) -> Sequence[str]:
        if self._vocabulary.unmasked(raw.lower()):
            return ()
        if match := _INNER_NUMBER.fullmatch(raw):
            word, number, rest = match.groups()
            if (
                len(number) > 3
                or word.lower() in self._country.units
                or (len(word) > 1 and self._is_word(word) and self._is_word(rest))
            ):
                return word, number, rest
        if match := _TRAILING_NUMBER.fullmatch(raw):
            word, number = match.groups()
            is_postcode = number[:4].isdigit() and len(number) > 3
            if word.upper() in self._country.state_prefixes:
                return (word, number) if is_postcode else ()
            if word.lower() in self._before_a_number or (
                _letters(word) > 2 and (is_postcode or (number.isdigit() and self._is_word(word)))
            ):
                return word, number
        return ()

    def _humps(self, raw: str) -> Sequence[str]:
        """YorkRd is two words, since one is a suffix. DeKalb and FirstCry are names."""
        humps: list[str] = _CAMEL_HUMP.findall(raw)
        if len(humps) < 2 or "".join(humps) != raw:
            return ()
        country = self._country

        def is_marker(hump: str) -> bool:
            word = hump.lower()
            if hump.isupper():
                return hump is humps[-1] and len(humps[-2]) > 2 and hump in country.state_prefixes
            return hump.istitle() and (word in country.suffixes or word in country.localities)

        # Mostly tiny pieces are random capitals, not words.
        is_words = sum(len(hump) > 2 or is_marker(hump) for hump in humps) * 2 > len(humps)
        return humps if is_words and any(map(is_marker, humps)) else ()

    def _undisguised(self, token: Token) -> str | None:
        text, vocabulary = token.text, self._vocabulary
        if text.isalpha() or is_ordinal(text) or not _letters(text):
            return None
        if is_number(text):  # Le4f has a number's shape, but so many letters only by disguise
            word = vocabulary.unmasked(text) if _letters(text) > 2 else None
            return vocabulary.forms[word] if word else None
        stripped = _SYMBOLS.sub("", text)
        if (word := vocabulary.unmasked(text) or stripped) in vocabulary:
            return vocabulary.forms[word]
        if not all(letter.isalpha() or letter in _STANDS_FOR for letter in text):
            return None
        # In a word that nothing knows, digits at an end may well be a number.
        core = text.strip("0123456789")
        if _letters(text) < 3 or (core.isalpha() and not self._country.has_street_line):
            return None
        if stripped == text and _letters(text) <= len(text) / 2:
            return None
        readings = product(*(_STANDS_FOR.get(letter, letter) for letter in text))
        words = map("".join, islice(readings, _MOST_READINGS))
        return max(words, key=vocabulary.letters.log_probability).capitalize()
