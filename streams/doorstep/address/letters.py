"""How much a string looks like a name, by its runs of three letters."""

import math
from collections import Counter
from collections.abc import Iterable

ALPHABET = 27
# How many sightings a shorter run is worth when a longer one is estimated.
SMOOTHING = 6.0


class Letters:
    def __init__(self, words: Iterable[str]) -> None:
        text = "  " + "  ".join(words) + " "
        self._counts = Counter(
            text[at : at + size] for size in (1, 2, 3) for at in range(len(text) - size + 1)
        )
        self._total = len(text)

    def log_probability(self, word: str) -> float:
        count = self._counts.get
        text = f"  {word} "
        total = 0.0
        for at in range(2, len(text)):
            single = (count(text[at], 0) + 1) / (self._total + ALPHABET)
            pair = (count(text[at - 1 : at + 1], 0) + SMOOTHING * single) / (
                count(text[at - 1], 0) + SMOOTHING
            )
            triple = (count(text[at - 2 : at + 1], 0) + SMOOTHING * pair) / (
                count(text[at - 2 : at], 0) + SMOOTHING
            )
            total += math.log(triple)
        return total
