"""Tells a typo from a name that is merely new, where addresses are phrases.

Names crowd together there: Kodihalli, Kodigehalli and Kadirenahalli are three places. So a small
network, trained on the history's own words, weighs each respelling.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from rapidfuzz.distance import OSA

from doorstep.address.correct.spelling import LONGEST_WORD, allowed_edits, channel
from doorstep.address.text.tokens import Memo, Token, texts

if TYPE_CHECKING:
    from doorstep.gazetteer import CountryGazetteer

MOST_CANDIDATES = 6
LETTER_KINDS = ("a", "e", "iy", "ou", "h", "vw", "fqxz", "bcdgjkpt", "lmnrs")


def _letters_changed(typed: str, meant: str) -> list[bool]:
    """Which kinds were added and which lost. Transliterations differ in vowels, h and doubling."""
    added, lost = Counter(typed) - Counter(meant), Counter(meant) - Counter(typed)
    return [
        kind
        for letters, word in ((added, typed), (lost, meant))
        for kind in (
            *(not letters.keys().isdisjoint(some) for some in LETTER_KINDS),
            any(letter * 2 in word for letter in letters),
        )
    ]


class TypoModel:
    def __init__(self, gazetteer: "CountryGazetteer") -> None:
        self._gazetteer, self._vocabulary = gazetteer, gazetteer.vocabulary
        self._layers = [np.array(layer) for layer in gazetteer.store.facts["typo_model"]]
        self._spellings = Memo(self._describe_spellings)

    def _describe_spellings(self, word: str) -> dict[str, list[float]]:
        """The known words that it could stand for, and how each differs from it."""
        vocabulary, country = self._vocabulary, self._gazetteer.country
        if not (word.isalpha() and 3 <= len(word) <= LONGEST_WORD):
            return {}
        near = [
            other for other in vocabulary.near(word, min(2, allowed_edits(word))) if len(other) > 2
        ]
        near.sort(key=lambda other: 5 * OSA.distance(word, other) - vocabulary.log_frequency(other))
        return {
            other: [
                *(cost / 3 for cost in channel(word, other, country).values()),
                OSA.distance(word, other),
                vocabulary.log_letters[word] / len(word),
                (vocabulary.log_letters[other] - vocabulary.log_letters[word]) / 4,
                math.log(vocabulary.count(other)) / 2,
                math.log(len(other)),
                len(word) - len(other),
                min(len(word), len(other)) <= 3,
                country.transliterated[word] == country.transliterated[other],
                word[:-1] in (other, other[:-1]) or other[:-1] == word,
                word[0] != other[0],
                sorted(word) == sorted(other),
                other in country.words,
                *_letters_changed(word, other),
            ]
            for other in near[:MOST_CANDIDATES]
        }

    def describe(self, tokens: Sequence[Token], at: int) -> dict[str, list[float]]:
        """The same, and how well each would fit its phrase and the rest of the address."""
        if not (spellings := self._spellings[tokens[at].text]):
            return {}
        vocabulary, words = self._vocabulary, texts(tokens)
        start = next((each for each in range(at, 0, -1) if tokens[each].opens), 0)
        end = next((each for each in range(at + 1, len(tokens)) if tokens[each].opens), len(tokens))
        before, after = words[start:at], words[at + 1 : end]
        context, beside = (
            [w for w in some if w in vocabulary] for some in (words[-40:], before[-1:] + after[:1])
        )
        described = {}
        for other, features in spellings.items():
            alone = vocabulary.log_frequency(other)
            named = self._gazetteer.named([*before, other, *after])
            described[other] = [
                *features,
                *(
                    (vocabulary.log_probability(other, some) - alone) / 3
                    for some in (context, beside)
                ),
                0 in vocabulary.together(other, beside),
                bool(beside),
                math.log1p(sum(street.addresses for street in named)) / 2,
                sum(word.isalpha() and word not in vocabulary for word in before + after) > 0,
            ]
        return described

    def weigh(self, tokens: Sequence[Token], at: int) -> dict[str, float]:
        """Each respelling's log-odds, counted from the point at which it is made."""
        if not (described := self.describe(tokens, at)):
            return {}
        weights, biases, output_weights, output_bias = self._layers
        hidden = np.maximum(np.array([*described.values()]) @ weights + biases, 0)
        return dict(
            zip(described, (hidden @ output_weights + output_bias).ravel().tolist(), strict=True)
        )
