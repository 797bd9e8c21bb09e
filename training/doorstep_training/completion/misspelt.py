"""Finds the misspellings that cleaning left in the history, so that they aren't passed on."""

from collections import Counter, defaultdict

from rapidfuzz import process
from rapidfuzz.distance import OSA

from doorstep.completion.places import Place
from doorstep.completion.words import KEY_FORMS, plain_words
from doorstep_training.completion.doors import Door

MOST_DOORS = 2
LIKENESS = 0.7
SAME_SPOT_DEGREES = 0.001


def misspelt_places(doors: list[Door]) -> set[Place]:
    """Rare places whose every door is also written, more often, with a nearly equal name."""
    orders: Counter[Place] = Counter()
    doors_of, namesakes = defaultdict(list), defaultdict(list)
    for door in doors:
        orders[door.place] += door.orders
        doors_of[door.place].append(door)
        if door.number:
            namesakes[door.number, door.place.postcode].append(door)

    def has_commoner_twin(door: Door) -> bool:
        lines = [
            " ".join(other.place.lines)
            for other in namesakes[door.number, door.place.postcode]
            if orders[other.place] >= 2 * orders[door.place] and not _apart(door, other)
        ]
        own = " ".join(door.place.lines)
        alike = process.extract(own, lines, scorer=OSA.normalized_similarity, score_cutoff=LIKENESS)
        return any(_differs_in_spelling(own, line) for line, _, _ in alike)

    return {
        place
        for place, its_doors in doors_of.items()
        if len(its_doors) <= MOST_DOORS and all(map(has_commoner_twin, its_doors))
    }


def _apart(first: Door, second: Door) -> bool:
    """False where either point is unknown."""
    return abs(first.lat - second.lat) + abs(first.lon - second.lon) > SAME_SPOT_DEGREES


def _differs_in_spelling(rare: str, common: str) -> bool:
    """Oak Ct is no misspelling of Oak St, nor 5th Cross of 6th Cross, nor Block B of Block C."""
    own_words = set(plain_words(rare)) - set(plain_words(common))
    return any(word.isalpha() and len(word) > 2 and word not in KEY_FORMS for word in own_words)
