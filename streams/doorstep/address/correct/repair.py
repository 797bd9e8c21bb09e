"""Repairs that are safe anywhere: look-alike characters, and tokens glued together."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice, product
from typing import TYPE_CHECKING

from rapidfuzz.distance import OSA

from doorstep.address.countries import Country
from doorstep.address.text.tokens import (
    CACHED_WORDS,
    Token,
    edited,
    fold,
    is_number,
    is_ordinal,
    ordinal,
)

if TYPE_CHECKING:
    from doorstep.gazetteer.vocabulary import Vocabulary

_STANDS_FOR = {
    "@": "a", "4": "a", "8": "b", "3": "e", "6": "g", "9": "g", "1": "il", "!": "il", "0": "o",
    "$": "s", "5": "s", "7": "t",
}  # fmt: skip
_MOST_READINGS = 64
_REPAIRABLE = re.compile(r"[A-Za-zÀ-ÖØ-öø-ÿœ\d@$!'’/-]{3,60}")
_SYMBOLS = re.compile(r"[@$!]+")
_LEADING_NUMBER = re.compile(
    r"(\d[\d/-]*(?:(?:(?<=-)[A-Z]|[A-DF-MO-RT-VX-Z]|BIS|TER|[a-z])(?=[A-ZÀ-Ý][a-zß-ÿ]))?)(\D.*)"
)
_TRAILING_NUMBER = re.compile(r"(.*?[^\d/-])-?(\d[\d/-]*[A-Za-z]?)")
_INNER_NUMBER = re.compile(r"([A-Za-z]+)(\d+[A-Z]?)([A-Z][a-z]+.*|[A-Za-z]{3,})")
# Between a word's end and the next one's capital, digits are a number and no disguise.
_NUMBER_AT_A_HUMP = re.compile(r"(\D{2,}[a-zß-ÿ])(\d[\d/-]*[A-Za-z]?)([A-ZÀ-Ý][a-zß-ÿ]{2}\D*)")
_NUMBER_IN_A_WORD = re.compile(r"[A-Za-z]{5}\d\d$")
_HOUSE_AT_THE_END = re.compile(r"\d[a-z]$")
_CAMEL_HUMP = re.compile(r"(?:Mc|Mac|De|La|O')?[A-ZÀ-Ý][a-zß-ÿ']+|[A-Z]+(?![a-zß-ÿ])|[a-zß-ÿ']+")
_UNIT_AND_NUMBER = r"([A-Z]?\d{{1,4}}[A-Z]?|[A-Z])(?:{}|/(?!2$))(\d+[A-Z]?(?:-\d+[A-Z]?)?)"
SHORTEST_ROUTE_WORD = 5
SHORTEST_STATE_TYPO = 6
LONGEST_POSTCODE = 10
_DIGIT = re.compile(r"\d")
_ENDINGS = frozenset(("st", "nd", "rd", "th"))


def _letters(raw: str) -> int:
    return sum(map(str.isalpha, raw))


class Repairer:
    def __init__(self, country: Country, vocabulary: "Vocabulary") -> None:
        self._country, self._vocabulary = country, vocabulary
        self._before_a_number = country.number_words | country.units.keys() | country.floors.keys()
        joint = country.rules.unit_joint
        self._unit_and_number = re.compile(
            _UNIT_AND_NUMBER.format(joint) if joint else "(?!)", re.I
        )
        routes = country.routes.first_words
        self._route_words = [word for word in routes if len(word) >= SHORTEST_ROUTE_WORD]
        self._repaired = lru_cache(CACHED_WORDS)(self._repair)

    def repair(self, tokens: Sequence[Token]) -> list[Token]:
        repaired: list[Token] = []
        known = self._vocabulary.forms
        for token in tokens:
            if token.text in known or token.text.isdigit():
                repaired.append(token)
            else:
                repaired += self._repaired(token, not repaired)
        return self._with_its_state(self._in_context(repaired))

    def _with_its_state(self, tokens: list[Token]) -> list[Token]:
        """Karnatka and Califronia, at the end or before one of that state's own postcodes."""
        country = self._country
        is_coded = len(tokens) > 3 and country.split_postcode(tokens[-1].text)
        at = len(tokens) - 1 - bool(is_coded)
        if at < 3 or len(word := tokens[at].text) < SHORTEST_STATE_TYPO or word in self._vocabulary:
            return tokens
        for name, state in country.state_forms.items():
            if OSA.distance(name, word, score_cutoff=1) == 1 and country.state_prefixes[state]:
                phrases = sum(token.opens for token in tokens[: at + 1])
                follows_a_town = (
                    phrases > 2 and len(tokens[at - 1].text) > 2 and tokens[at - 1].text.isalpha()
                )
                if country.fits_state(tokens[-1].text, state) if is_coded else follows_a_town:
                    tokens[at : at + 1] = edited([tokens[at]], name.title().split(), "spelling")
                    break
        return tokens

    def _in_context(self, tokens: list[Token]) -> list[Token]:
        """The 3 rd of 3 rd Main, and the Ruote of 12 Ruote 9."""
        country = self._country
        for at in range(len(tokens) - 2, -1, -1):
            token, following = tokens[at], tokens[at + 1]
            if following.opens:
                continue
            if following.text in _ENDINGS and token.text.isdigit():
                head = (
                    tokens[at + 2].text if at + 2 < len(tokens) and not tokens[at + 2].opens else ""
                )
                is_head = (
                    head in country.suffixes or head in country.floors or head in country.localities
                )
                if is_head and ordinal(token.text) == token.text + following.text:
                    tokens[at : at + 2] = edited(
                        [token, following], [ordinal(token.text)], "spacing"
                    )
            elif (
                len(following.text) < 5
                and following.text.isdigit()
                and token.text not in self._vocabulary
            ):
                is_in_place = at and (
                    tokens[at - 1].text.isdigit() or tokens[at - 1].text in country.words
                )
                for word in self._route_words if is_in_place else ():
                    if OSA.distance(word, token.text) == 1:
                        tokens[at : at + 1] = edited([token], [country.words[word]], "spelling")
        return tokens

    def _repair(self, token: Token, is_first: bool) -> tuple[Token, ...]:
        if token.text in self._vocabulary or not _REPAIRABLE.fullmatch(token.raw):
            return (token,)
        country = self._country
        if country.postcode.fullmatch(token.text):
            return (token,)
        if both := self._unit_and_number.fullmatch(token.raw):
            return Token(fold(both[1]), both[1], token.opens, "#"), Token(fold(both[2]), both[2])
        if token.text.lstrip("0123456789") in country.number_additions:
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
        return fold(raw) in self._vocabulary

    def _pieces(self, token: Token, is_first: bool) -> Sequence[str]:
        raw = token.raw
        if raw.replace("'", "").isalpha():
            return self._humps(raw)
        between_symbols = _SYMBOLS.split(raw)
        if len(between_symbols) > 1 and not self._vocabulary.unmasked(token.text):
            whole = [piece for piece in between_symbols if len(piece) > 1]
            if whole == between_symbols and all(p.isdigit() or self._is_word(p) for p in whole):
                return whole
        return (
            self._around_a_postcode(raw)
            or self._number_then_word(raw, is_first)
            or self._word_then_number(raw)
        )

    def _around_a_postcode(self, raw: str) -> Sequence[str]:
        """Bangalore560102Karnataka, NewportNP199QE and 9717GAGroningen."""
        has_letters = self._country.rules.needs_whole_postcode
        # Digits alone are split from one word by the other rules.
        if not (has_letters or (raw[0].isalpha() and raw[-1].isalpha())) or not _DIGIT.search(raw):
            return ()
        for start in range(len(raw) - 1):
            for end in range(min(len(raw), start + LONGEST_POSTCODE), start + 1, -1):
                if parts := self._country.split_postcode(raw[start:end]):
                    pieces = raw[:start].rstrip("-"), raw[start:end], raw[end:]
                    if self._stands_between(*pieces, is_whole=bool(parts[1])):
                        return [piece for piece in pieces if piece]
        return ()

    def _stands_between(self, before: str, postcode: str, after: str, *, is_whole: bool) -> bool:
        if postcode[:4].isdigit() and not after and _HOUSE_AT_THE_END.search(before):
            return True
        sides = [side for side in (before, after) if side]
        if not all(side.isalpha() and (len(side) > 2 or self._is_word(side)) for side in sides):
            return False
        is_area = not after and postcode[0].isupper() and before[-1:].islower()
        return is_whole or is_area or (len(sides) == 2 and postcode.isdigit())

    def _number_then_word(self, raw: str, is_first: bool) -> Sequence[str]:
        match = _LEADING_NUMBER.fullmatch(raw)
        if not match or is_ordinal(fold(raw)):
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
        if match := _NUMBER_AT_A_HUMP.fullmatch(raw):
            return match.groups()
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
                _letters(word) > 2 and (is_postcode or self._takes_a_number(word, number))
            ):
                return word, number
        return ()

    def _takes_a_number(self, word: str, number: str) -> bool:
        if self._country.is_number_first:
            return number.isdigit() and self._is_word(word)
        return self._is_word(word) or (word.isalpha() and len(word) > 4)

    def _humps(self, raw: str) -> Sequence[str]:
        """YorkRd is two words, since one is a suffix. DeKalb and FirstCry are names."""
        humps: list[str] = _CAMEL_HUMP.findall(raw)
        if len(humps) < 2 or "".join(humps) != raw:
            return ()
        country = self._country

        def is_marker(hump: str) -> bool:
            word = fold(hump)
            if hump.isupper() and hump is humps[0]:  # the letters of a postcode, before its town
                return (
                    len(hump) == 2
                    and country.rules.needs_whole_postcode
                    and self._is_word(humps[1])
                )
            if hump.isupper():
                return hump is humps[-1] and len(humps[-2]) > 2 and hump in country.state_prefixes
            return hump.istitle() and (
                word in country.suffixes or word in country.localities or word in country.prefixes
            )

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
        if _letters(text) < 3 or (core.isalpha() and not self._country.has_numbered_streets):
            return None
        if _NUMBER_IN_A_WORD.search(token.raw):
            return None
        if stripped == text and _letters(text) <= len(text) / 2:
            return None
        readings = product(*(_STANDS_FOR.get(letter, letter) for letter in text))
        words = map("".join, islice(readings, _MOST_READINGS))
        return max(words, key=vocabulary.log_letters.__getitem__).capitalize()
