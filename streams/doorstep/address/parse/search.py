"""The one parser. It finds the cheapest way to cover the tokens with a grammar's spans.

Every run of tokens that could be a component has a cost, lower when the gazetteer knows it. So
has every departure from the country's order, and every component that a reading does without.
"""

import heapq
from itertools import pairwise
from typing import TYPE_CHECKING

from doorstep.address.parse.line_order import is_in_order
from doorstep.address.parse.line_spans import LineSpans
from doorstep.address.parse.phrases import PhraseSpans
from doorstep.address.parse.spans import BIT, LEAST_GUESS, Span, Spans
from doorstep.address.reading import Part
from doorstep.address.text.tokens import Token, texts

if TYPE_CHECKING:
    from doorstep.gazetteer import CountryGazetteer

Path = tuple[tuple[str, int], ...]  # each span's label and end

# At most this many partial readings go on from one token, which bounds the work on long input.
BEAM = 24
LONG_BEAM = 4
REPEAT_COST = 0.2


def _cheapest(spans: Spans) -> Path:
    """Dijkstra's search. Guesses wait their turn, so a known address never pays for them."""
    size, beam = spans.size, LONG_BEAM if spans.is_long else BEAM
    joining, lacking = spans.costs.joining, spans.costs.lacking
    proposed: dict[tuple[int, bool], list[Span]] = {}
    seen: list[set[tuple[int, str]]] = [set() for _ in range(size)]
    queue: list[tuple[float, int, int, str, Path, bool]] = [(0.0, 0, 0, "", (), False)]
    while True:
        cost, at, used, last, path, is_guessing = heapq.heappop(queue)
        if at == size:
            return path
        if is_guessing:
            cost -= LEAST_GUESS
        elif (used, last) in seen[at] or len(seen[at]) == beam:
            continue
        else:
            seen[at].add((used, last))
            heapq.heappush(queue, (cost + LEAST_GUESS, at, used, last, path, True))
        if (found := proposed.get((at, is_guessing))) is None:
            found = proposed[at, is_guessing] = list(
                spans.guessed(at) if is_guessing else spans.sure(at)
            )
        for label, end, span_cost in found:
            if (step := joining[last, label, used]) is None:
                if not spans.repeats(path, label, at, end):
                    continue
                label, step = "repeat", REPEAT_COST
            now_used = used | BIT.get(label, 0)
            total = cost + span_cost + step + (lacking[now_used] if end == size else 0.0)
            heapq.heappush(queue, (total, end, now_used, label, (*path, (label, end)), False))


def _all_known(gazetteer: "CountryGazetteer", tokens: list[Token]) -> list[Part] | None:
    """The short way, where the history holds every part: each is the longest that starts there."""
    country, words, size = gazetteer.country, texts(tokens), len(tokens)
    parts: dict[str, Part] = {}
    at = 0
    while at < size:
        word, found = words[at], [(at, "")]
        if word.isdigit():
            is_postcode = "postcode" not in parts and gazetteer.has_postcode(word)
            found.append((at + 1, "postcode" if is_postcode else "number"))
        elif state := country.states.at(tokens, at):
            found.append((state[0], "state"))
        street = city = ""
        is_the_number = found[-1][1] == "postcode" or (word.isdigit() and "number" not in parts)
        for end in range(at + 1, size + 1) if not is_the_number else ():
            street, city = (
                street + country.canonical[words[end - 1]],
                city + country.in_full[words[end - 1]],
            )
            if gazetteer.street_rows[street]:
                found.append((end, "street"))
            if gazetteer.has_city[city]:
                found.append((end, "city"))
            if end == size or tokens[end].opens or not gazetteer.starts_a_name[street, city]:
                break
        end, label = max(each for each in found if each[1] not in parts)
        if not label:
            return None
        parts[label], at = Part(label, tokens[at:end]), end
    labels = list(parts)
    is_whole = parts.keys() >= {"number", "street", "city"}
    is_door = is_whole and abs(labels.index("number") - labels.index("street")) == 1
    return list(parts.values()) if is_door and not country.rules.needs_whole_postcode else None


def parse(gazetteer: "CountryGazetteer", tokens: list[Token]) -> tuple[list[Part], bool]:
    """The parts as they came, and whether that is the country's order."""
    if not tokens:
        return [], True
    country = gazetteer.country
    if (
        country.has_numbered_streets
        and gazetteer.addresses
        and (parts := _all_known(gazetteer, tokens))
    ):
        return parts, is_in_order(parts, country)
    spans = (LineSpans if gazetteer.country.has_numbered_streets else PhraseSpans)(
        gazetteer, tokens
    )
    steps = pairwise([("", 0), *_cheapest(spans)])
    return spans.finish([Part(label, tokens[start:end]) for (_, start), (label, end) in steps])
