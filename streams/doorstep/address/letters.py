"""How much a string looks like a name, by its runs of three letters."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

ALPHABET = 27
# How many sightings a shorter run is worth when a longer one is estimated.
SMOOTHING = 6.0
CACHED_TRIPLES = 1 << 15


class Letters:
    def __init__(self, words: Iterable[str]) -> None:
        text = "  " + "  ".join(words) + " "
        self._counts = Counter(
            text[at : at + size] for size in (1, 2, 3) for at in range(len(text) - size + 1)
        )
        self._total = len(text)
        self._of_triple = lru_cache(CACHED_TRIPLES)(self._log_chance)

    def log_probability(self, word: str) -> float:
        text = f"  {word} "
        return sum(map(self._of_triple, [text[at : at + 3] for at in range(len(word) + 1)]))

    def _log_chance(self, triple: str) -> float:
        """Of its last letter, after the two before."""
        counts = self._counts
        chance = (counts[triple[2]] + 1) / (self._total + ALPHABET)
        for run in (triple[1:], triple):
            chance = (counts[run] + SMOOTHING * chance) / (counts[run[:-1]] + SMOOTHING)
        return math.log(chance)
