"""The WordPiece vocabulary, which is learned from public place names only."""

from collections import Counter
from collections.abc import Collection
from functools import cache

from doorstep.completion.beam import END, FIRST_PIECE, UNKNOWN
from doorstep.completion.places import Place
from doorstep.completion.words import plain_words

MAX_TOKENS = 40
LONGEST_PART = 4


def learn_pieces(places: Collection[Place], size: int) -> list[str]:
    """Every letter, then the words and parts of words that save the most tokens.

    The trainer in `tokenizers` breaks ties by hash order, so it would ignore the seed.
    """
    words = Counter(word for place in places for word in plain_words(place.text))
    saved: Counter[str] = Counter()
    for word, count in words.items():
        saved[word] += count * (len(word) - 1)
        # A part earns its place from the different words that need it, however common each is.
        for start in range(len(word)):
            for stop in range(start + 2, min(start + LONGEST_PART, len(word)) + 1):
                saved["##" * bool(start) + word[start:stop]] += stop - start - 1
    letters = sorted({letter for word in words for letter in word})
    best = sorted(saved, key=lambda piece: (-saved[piece], piece))[:size]
    return list(dict.fromkeys([*letters, *(f"##{letter}" for letter in letters), *best]))


def encode(places: Collection[Place], pieces: list[str]) -> dict[Place, list[int]]:
    numbers = {piece: FIRST_PIECE + at for at, piece in enumerate(pieces)}

    @cache
    def split(word: str, mark: str) -> list[int]:
        """Takes the longest piece that fits, then splits what is left."""
        for stop in range(len(word), 0, -1):
            if number := numbers.get(mark + word[:stop]):
                return [number, *split(word[stop:], "##")]
        return [UNKNOWN] if word else []

    def tokens(place: Place) -> list[int]:
        return [token for word in plain_words(place.text) for token in split(word, "")]

    return {place: [*tokens(place)[:MAX_TOKENS], END] for place in places}
