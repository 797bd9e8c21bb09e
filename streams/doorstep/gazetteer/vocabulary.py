"""The words of a history: how often each came, with which others, and which look alike."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from rapidfuzz import process
from rapidfuzz.distance import OSA

from doorstep.address.countries import Country
from doorstep.address.text.tokens import SKELETON, Memo
from doorstep.gazetteer.building.lexicon import PAIR_SHIFT
from doorstep.gazetteer.store import Key, Store

# The share of a word's probability that ignores its context, so that unseen pairs aren't zero.
CONTEXT_SMOOTHING = 0.05
ALPHABET = 27
# How many sightings a shorter run of letters is worth when a longer one is estimated.
LETTER_SMOOTHING = 6.0


def near_keys(word: str, country: Country, slack: Iterable[int] = (0,)) -> set[str]:
    """Its sound, and the letters at each end, of which one edit leaves one or the other alone."""
    sizes = {max(1, min(4, (len(word) + more - 1) // 2)) for more in slack}
    ends = {key for size in sizes for key in (word[:size] + "-", "-" + word[-size:])}
    return (ends | {country.sound[word]}) - {""}  # other scripts have no Metaphone code


def letter_runs(words: Iterable[str]) -> Counter[str]:
    text = "  " + "  ".join(words) + " "
    runs = Counter(text[at : at + size] for size in (1, 2, 3) for at in range(len(text) - size + 1))
    runs[""] = len(text)
    return runs


class Vocabulary:
    """It holds the words of the country's file too."""

    def __init__(self, store: Store) -> None:
        self._store, self._country = store, store.country
        self._words = words = store.texts["words.text"].between()
        self.forms = dict(zip(words, store.texts["words.form"].between(), strict=True))
        self._ids = dict(zip(words, store.values["words.id"].tolist(), strict=True))
        if store.is_public:
            for word, is_public in zip(words, store.values["words.is_public"], strict=True):
                if not is_public:
                    del self.forms[word], self._ids[word]
        self._counts = store.values["words.count"]
        self._pairs, self._pair_counts = store.columns["pairs"], store.values["pairs.count"]
        self._pair_count = Memo(self._count_pair)
        self._total, self._commonest = store.facts["words"], store.facts["commonest_word"]
        # Good and Turing: words seen once tell how often the next word will be a new one.
        self.log_novelty = math.log((store.facts["words_seen_once"] + 10) / self._total)
        self._bucket: Memo[str, list[str]] = Memo(
            lambda key: [words[row] for row in store.rows[Key.NEAR_WORD + key]]
        )
        self._of_triple = Memo(self._log_chance)
        self.log_letters = Memo(self._log_letters)

    def __contains__(self, word: str) -> bool:
        return word in self._ids

    def count(self, word: str) -> float:
        return self._counts[self._ids[word]] if word in self._ids else 0.0

    def log_frequency(self, word: str) -> float:
        return math.log(self.count(word) / self._total)

    def together(self, word: str, others: Sequence[str]) -> list[int]:
        """How many addresses hold the word with each of the others."""
        first, ids = self._ids[word], self._ids
        return [self._pair_count[first, ids[other]] for other in others]

    def _count_pair(self, ids: tuple[int, int]) -> int:
        pair = min(ids) << PAIR_SHIFT | max(ids)
        at = self._pairs.searchsorted(pair)
        return self._pair_counts[at] if at < len(self._pairs) and self._pairs[at] == pair else 0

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
        keys = near_keys(word, self._country, (-1, 1))
        found = [other for key in keys for other in self._bucket[key]]
        matches = process.extract(word, found, scorer=OSA.distance, score_cutoff=edits, limit=None)
        return sorted({match[0] for match in matches if match[1]})

    def unmasked(self, disguised: str) -> str | None:
        """The commonest word that look-alike characters could have been made from."""
        for row in self._store.rows[Key.SKELETON + disguised.translate(SKELETON)]:
            word = self._words[row]
            if all(a == b or not a.isalpha() for a, b in zip(disguised, word, strict=True)):
                return word
        return None

    def _log_letters(self, word: str) -> float:
        """How much a string looks like a name, by its runs of three letters."""
        text = f"  {word} "
        return sum([self._of_triple[text[at : at + 3]] for at in range(len(word) + 1)])

    @cached_property
    def _runs(self) -> Counter[str]:
        runs, counts = self._store.texts["letters.run"], self._store.values["letters.count"]
        return Counter(dict(zip(runs.between(), counts.tolist(), strict=True)))

    def _log_chance(self, triple: str) -> float:
        """Of its last letter, after the two before."""
        runs = self._runs
        chance = (runs[triple[2]] + 1) / (runs[""] + ALPHABET)
        for run in (triple[1:], triple):
            chance = (runs[run] + LETTER_SMOOTHING * chance) / (runs[run[:-1]] + LETTER_SMOOTHING)
        return math.log(chance)
