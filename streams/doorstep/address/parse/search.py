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
SURE = 1.0  # The short way takes no span that costs more.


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


def _longest_known(
    gazetteer: "CountryGazetteer", tokens: list[Token], at: int, found: dict[str, Part]
) -> tuple[str, int]:
    """The label and the end of the longest part here that the history holds, and `found` lacks."""
    name, end, label = tokens[at].text, at + 1, ""
    if name.isdigit():
        if "postcode" not in found and gazetteer.has_postcode(name):
            return "postcode", end
        if "number" not in found:
            return "number", end
    elif "state" not in found and (state := gazetteer.country.states.at(tokens, at)):
        end, label = state[0], "state"
    for stop in range(at + 1, len(tokens) + 1):
        is_street, is_city, may_go_on = gazetteer.names[name]
        if is_street and "street" not in found and stop >= end:
            end, label = stop, "street"
        elif is_city and "city" not in found and (stop > end or not label):
            end, label = stop, "city"
        if not may_go_on or stop == len(tokens) or tokens[stop].opens:
            break
        name = f"{name} {tokens[stop].text}"
    return label, end


def _all_sure(gazetteer: "CountryGazetteer", tokens: list[Token]) -> list[Part] | None:
    """The short way, for a known street and town: each part is the longest that starts there.

    Once the door is found, the rest of a phrase may be a part that its own words announce.
    """
    parts: dict[str, Part] = {}
    at, spans = 0, None
    while at < len(tokens):
        label, end = _longest_known(gazetteer, tokens, at, parts)
        if not label and "number" in parts and "street" in parts:
            spans = spans or LineSpans(gazetteer, tokens)
            end = spans.stops[at]
            sure = {name for name, last, cost in spans.sure(at) if last == end and cost <= SURE}
            label = sure.pop() if len(sure := sure - parts.keys()) == 1 else ""
        if not label:
            return None
        parts[label], at = Part(label, tokens[at:end]), end
    labels = list(parts)
    has_town = "city" in parts or labels[2:] == ["state", "postcode"]
    is_whole = has_town and "number" in parts and "street" in parts
    is_door = is_whole and abs(labels.index("number") - labels.index("street")) == 1
    return list(parts.values()) if is_door else None


def parse(gazetteer: "CountryGazetteer", tokens: list[Token]) -> tuple[list[Part], bool]:
    """The parts as they came, and whether that is the country's order."""
    if not tokens:
        return [], True
    country = gazetteer.country
    has_short_way = country.has_numbered_streets and not country.rules.needs_whole_postcode
    if has_short_way and gazetteer.addresses and (parts := _all_sure(gazetteer, tokens)):
        return parts, is_in_order(parts, country)
    spans = (LineSpans if gazetteer.country.has_numbered_streets else PhraseSpans)(
        gazetteer, tokens
    )
    steps = pairwise([("", 0), *_cheapest(spans)])
    return spans.finish([Part(label, tokens[start:end]) for (_, start), (label, end) in steps])
