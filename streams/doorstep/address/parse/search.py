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
from doorstep.address.text.tokens import Token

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
    country, size = gazetteer.country, len(tokens)
    parts: dict[str, Part] = {}
    at = 0
    while at < size:
        word, end, label = tokens[at].text, at + 1, ""
        if word.isdigit():
            is_postcode = "postcode" not in parts and gazetteer.has_postcode(word)
            label = "postcode" if is_postcode else "" if "number" in parts else "number"
        elif "state" not in parts and (state := country.states.at(tokens, at)):
            end, label = state[0], "state"
        stop, name = at + 1, word
        while label not in ("postcode", "number"):
            is_street, is_city, may_go_on = gazetteer.names[name]
            if is_street and "street" not in parts and stop >= end:
                end, label = stop, "street"
            elif is_city and "city" not in parts and (stop > end or not label):
                end, label = stop, "city"
            if not may_go_on or stop == size or tokens[stop].opens:
                break
            stop, name = stop + 1, f"{name} {tokens[stop].text}"
        if not label:
            return None
        parts[label], at = Part(label, tokens[at:end]), end
    labels = list(parts)
    is_whole = "number" in parts and "street" in parts and "city" in parts
    is_door = is_whole and abs(labels.index("number") - labels.index("street")) == 1
    return list(parts.values()) if is_door else None


def parse(gazetteer: "CountryGazetteer", tokens: list[Token]) -> tuple[list[Part], bool]:
    """The parts as they came, and whether that is the country's order."""
    if not tokens:
        return [], True
    country = gazetteer.country
    has_short_way = country.has_numbered_streets and not country.rules.needs_whole_postcode
    if has_short_way and gazetteer.addresses and (parts := _all_known(gazetteer, tokens)):
        return parts, is_in_order(parts, country)
    spans = (LineSpans if gazetteer.country.has_numbered_streets else PhraseSpans)(
        gazetteer, tokens
    )
    steps = pairwise([("", 0), *_cheapest(spans)])
    return spans.finish([Part(label, tokens[start:end]) for (_, start), (label, end) in steps])
