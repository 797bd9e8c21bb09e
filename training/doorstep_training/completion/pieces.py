"""The WordPiece vocabulary, which is learned from public place names only."""

from collections import Counter
from collections.abc import Collection

from doorstep.completion.beam import spelled
from doorstep.completion.places import Place

LONGEST_PART = 4


def learn_pieces(places: Collection[Place], size: int) -> list[str]:
    """Every letter, then the words and parts of words that save the most tokens.

    The trainer in `tokenizers` breaks ties by hash order, so it would ignore the seed.
    """
    words = Counter(word for place in places for word in spelled(place.text))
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
