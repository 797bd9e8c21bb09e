"""The words of a history: how often each came, with which others, and which look alike."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import islice

import jellyfish
from rapidfuzz import process
from rapidfuzz.distance import OSA

from doorstep.address.country import Country
from doorstep.address.letters import Letters
from doorstep.address.tokens import CACHED_WORDS, fold
from doorstep.arrays import Ints

# Characters that pass for one another fall together.
SKELETON = str.maketrans("l1!@430$578962", "iiiaaeosstbggz")
# The share of a word's probability that ignores its context, so that unseen pairs aren't zero.
CONTEXT_SMOOTHING = 0.05
LETTER_MODEL_WORDS = 20_000
PAIR_SHIFT = 32


def _end_size(length: int) -> int:
    """One edit leaves this many letters alone at one end of a word or the other."""
    return max(1, min(4, (length - 1) // 2))


class Vocabulary:
    """`counts` is keyed by each word's usual capitals, commonest first. A pair of words is
    `first << 32 | second`, by their places in `counts`, with the lower one first."""

    def __init__(
        self, country: Country, counts: Mapping[str, float], pairs: Ints, pair_counts: Ints
    ) -> None:
        self.forms = {fold(form): form for form in counts}
        self._ids = {word: number for number, word in enumerate(self.forms)}
        self._counts = list(counts.values())
        self._pairs, self._pair_counts = pairs, pair_counts
        self._pair_count = lru_cache(CACHED_WORDS)(self._count_pair)
        self._total = sum(self._counts) + len(country.words)
        self._commonest = max(self._counts, default=1.0)
        # Good and Turing: words seen once tell how often the next word will be a new one.
        self.log_novelty = math.log((sum(count < 2 for count in self._counts) + 10) / self._total)
        for word, form in country.words.items():
            if word not in self._ids:
                self.forms[word] = form
                self._ids[word] = self._ids.get(country.same.get(word, word), len(self._counts))
                self._counts.append(1.0)

    def __contains__(self, word: str) -> bool:
        return word in self._ids

    def count(self, word: str) -> float:
        return self._counts[self._ids[word]] if word in self._ids else 0.0

    def log_frequency(self, word: str) -> float:
        return math.log(self.count(word) / self._total)

    def together(self, word: str, others: Sequence[str]) -> list[int]:
        """How many addresses hold the word with each of the others."""
        if not len(self._pairs):
            return [0] * len(others)
        first = self._ids[word]
        return [self._pair_count(first, self._ids[other]) for other in others]

    def _count_pair(self, first: int, second: int) -> int:
        pair = min(first, second) << PAIR_SHIFT | max(first, second)
        at = self._pairs.searchsorted(pair)
        return (
            int(self._pair_counts[at]) if at < len(self._pairs) and self._pairs[at] == pair else 0
        )

    def log_probability(self, word: str, context: Sequence[str]) -> float:
        """The skip-gram model: each known word of the context votes, weighted by its TF-IDF."""
        if not context:
            return self.log_frequency(word)
        votes = weights = 0.0
        for other, together in zip(context, self.together(word, context), strict=True):
            count = self.count(other)
            weight = math.log(1 + self._commonest / count)
            votes += weight * min(1.0, together / (count + 1))
            weights += weight
        alone = self.count(word) / self._total
        return math.log((1 - CONTEXT_SMOOTHING) * votes / weights + CONTEXT_SMOOTHING * alone)

    def near(self, word: str, edits: int) -> list[str]:
        """Words within that many edits that share its first letters, last letters or sound."""
        index = self._index
        found = set(index.get(jellyfish.metaphone(word), ()))
        for size in {_end_size(len(word) - 1), _end_size(len(word) + 1)}:
            found.update(index.get(word[:size] + "-", ()), index.get("-" + word[-size:], ()))
        matches = process.extract(
            word, list(found), scorer=OSA.distance, score_cutoff=edits, limit=None
        )
        return sorted(match[0] for match in matches if match[1])

    def unmasked(self, disguised: str) -> str | None:
        """The commonest word that look-alike characters could have been made from."""
        return next(
            (
                word
                for word in self._skeletons.get(disguised.translate(SKELETON), ())
                if all(a == b or not a.isalpha() for a, b in zip(disguised, word, strict=True))
            ),
            None,
        )

    @cached_property
    def letters(self) -> Letters:
        return Letters(islice(self._names, LETTER_MODEL_WORDS))

    @cached_property
    def _names(self) -> list[str]:
        return [word for word in self._ids if not word[0].isdigit()]

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for word in self._names:
            if len(word) > 2:
                size = _end_size(len(word))
                for key in (word[:size] + "-", "-" + word[-size:], jellyfish.metaphone(word)):
                    if key:  # other scripts have no Metaphone code
                        index[key].append(word)
        return dict(index)

    @cached_property
    def _skeletons(self) -> dict[str, list[str]]:
        skeletons = defaultdict(list)
        for word in filter(str.isalpha, self._names):
            skeletons[word.translate(SKELETON)].append(word)
        return dict(skeletons)
