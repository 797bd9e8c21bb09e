"""Scores completion on known addresses, given the house number and four letters of the street."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from doorstep.address import MAX_LENGTH
from doorstep.completion.completer import LOOKUP, Completer
from doorstep.completion.places import Place, Places
from doorstep.completion.words import plain_words
from doorstep_training.completion.doors import place_of

if TYPE_CHECKING:
    from doorstep.enrich import Pipeline

LETTERS = 4
LONGEST_NUMBER = 20


class Query(NamedTuple):
    number: str
    place: Place

    @property
    def prefix(self) -> str:
        return f"{self.number[:LONGEST_NUMBER]} {self.place.text[:LETTERS]}".lstrip()


def evaluate_completion(
    pipeline: "Pipeline", texts: Sequence[str], *, seed: int = 0, limit: int = 1000
) -> dict[str, Any]:
    """Scores a sample of the texts, by every ranking that the bundle allows."""
    queries = queries_of(pipeline, random.Random(seed).sample(list(texts), min(limit, len(texts))))
    served = Completer.of(pipeline.bundle.path, pipeline.models).ranking["name"]
    methods = compare(Completer.alternatives(pipeline.bundle.path, pipeline.models), queries)
    return {"queries": len(queries), "served": served, "methods": methods}


def queries_of(pipeline: "Pipeline", texts: Sequence[str]) -> list[Query]:
    """The cleaned form of each text is the answer, so noise that cleaning misses is a miss."""
    usable = [text for text in texts if text and len(text) <= MAX_LENGTH]
    return [
        Query(address.components.get("number", ""), place)
        for address in pipeline.clean(usable)
        if (place := place_of(address)).lines or place.city
    ]


def compare(completers: dict[str, Completer], queries: list[Query]) -> dict[str, dict[str, float]]:
    """The completers share their places, so each query's shortlist is made once."""
    if not queries:
        return {}
    lookup = completers[LOOKUP["name"]]
    places = lookup.places
    answers: dict[str, list[list[int]]] = {name: [] for name in ("prefix_lookup", *completers)}
    for query in queries:
        answers["prefix_lookup"].append(_prefix_lookup(places, query))
        shortlist = lookup.shortlist(query.prefix)
        for name, completer in completers.items():
            answers[name].append([match.row for match in completer.rank(shortlist, 3)])
    return {
        name: _scores(queries, [[places.places[row] for row in rows] for rows in found])
        for name, found in answers.items()
    }


def _prefix_lookup(places: Places, query: Query) -> list[int]:
    """The baseline: the most popular places that start with the letters."""
    typed = query.place.text[:LETTERS].casefold()
    rows = np.array(places.starting_with("".join(plain_words(typed))[:1]), dtype=int)
    by_doors = rows[np.argsort(-places.doors[rows], kind="stable")].tolist()
    fitting = (row for row in by_doors if places.places[row].text.casefold().startswith(typed))
    return [row for row, _ in zip(fitting, range(3), strict=False)]


def _scores(queries: list[Query], answers: list[list[Place]]) -> dict[str, float]:
    """BLEU is that of the first suggestion, without the house number, which was given."""
    pairs = [
        (plain_words(found[0].text) if found else [], plain_words(query.place.text))
        for query, found in zip(queries, answers, strict=True)
    ]
    ranks = [
        next((at + 1 for at, place in enumerate(found) if place.answers(query.place)), math.inf)
        for query, found in zip(queries, answers, strict=True)
    ]
    return {
        "bleu_1": round(bleu(pairs, 1), 4),
        "bleu_2": round(bleu(pairs, 2), 4),
        "top_one": round(ranks.count(1) / len(ranks), 4),
        "top_three": round(sum(rank <= 3 for rank in ranks) / len(ranks), 4),
    }


def bleu(pairs: Iterable[tuple[list[str], list[str]]], longest: int) -> float:
    """Corpus BLEU over (suggested, true) word lists, with n-grams up to the longest."""
    matched, offered = np.zeros(longest), np.zeros(longest)
    true_length = 0
    for suggested, true in pairs:
        true_length += len(true)
        for size in range(1, longest + 1):
            grams = _grams(suggested, size)
            matched[size - 1] += (grams & _grams(true, size)).total()
            offered[size - 1] += grams.total()
    if not matched.all():
        return 0.0
    brevity = min(1.0, math.exp(1 - true_length / offered[0]))
    return brevity * math.exp(np.log(matched / offered).mean())


def _grams(words: list[str], size: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[at : at + size]) for at in range(len(words) - size + 1))
