"""Finds the components where addresses are a street line and a town, as in the US.

Every run of tokens that could be a component has a cost, lower when the history knows it. So
has every departure from the standard order. The cheapest way to cover the tokens wins.
"""

import heapq
from collections.abc import Sequence
from itertools import pairwise

from doorstep.address.gazetteer import Gazetteer
from doorstep.address.line_spans import CONNECTORS, Span, Spans
from doorstep.address.plain_line import parse_plain
from doorstep.address.reading import Part
from doorstep.address.tokens import Token, texts

Path = tuple[tuple[str, int], ...]  # each span's label and end

# The standard order. These components come at most once, and others may stand anywhere.
_RANK = {"number": 1, "street": 2, "city": 3, "state": 4, "postcode": 5, "country": 6}
_BIT = {label: 1 << rank for label, rank in _RANK.items()} | {"po_box": 1}
# At most this many partial readings go on from one token, which bounds the work on long input.
BEAM = 24
LONG_BEAM = 4


def _joining(last: str, label: str, used: int) -> float:
    """The cost of one label after another."""
    has_street = used & _BIT["street"]
    if label == "number" and has_street:
        return 1.7 if last == "street" else 4.0
    if label == last == "other":
        return -2.0  # a note of three words is one oddity, not three
    cost = 0.0
    if last == "number" and not has_street and label not in ("street", "unit", "floor"):
        cost += 2.5
    if label == "postcode" and last != "state":
        cost += 0.6
    if label in _RANK and used >> (_RANK[label] + 1) and _RANK.get(last, 9) > _RANK[label]:
        cost += 1.2
    return cost


def _lacking(used: int) -> float:
    """The cost of the components that a reading does without."""
    cost = 0.0 if used & _BIT["city"] else 2.0
    cost += 0.0 if used & _BIT["state"] else 0.5
    if used & _BIT["street"]:
        return cost + (0.0 if used & _BIT["number"] else 2.0)
    return cost + (0.0 if used & _BIT["po_box"] else 2.5) + (1.0 if used & _BIT["number"] else 0.0)


def _cheapest(spans: Spans) -> Path:
    """Dijkstra's search, so that a well-formed line never pays for its unlikely readings."""
    beam = LONG_BEAM if spans.is_long else BEAM
    starting: dict[int, list[Span]] = {}
    seen: list[set[tuple[int, str]]] = [set() for _ in range(spans.size)]
    queue: list[tuple[float, int, int, str, Path]] = [(0.0, 0, 0, "", ())]
    while True:
        cost, at, used, last, path = heapq.heappop(queue)
        if at == spans.size:
            return path
        if (used, last) in seen[at] or len(seen[at]) == beam:
            continue
        seen[at].add((used, last))
        if at not in starting:
            starting[at] = list(spans.starting_at(at))
        for label, end, span_cost in starting[at]:
            bit = _BIT.get(label, 0)
            if used & bit or (label == "loose_unit" and last != "street"):
                continue
            total = cost + span_cost + _joining(last, label, used)
            if end == spans.size:
                total += _lacking(used | bit)
            heapq.heappush(queue, (total, end, used | bit, label, (*path, (label, end))))


def _parts(tokens: Sequence[Token], path: Path) -> list[Part]:
    parts: list[Part] = []
    for (last, start), (label, end) in pairwise([("", 0), *path]):
        if label == last == "other" and not tokens[start].opens:
            parts[-1].tokens += tokens[start:end]
        else:
            parts.append(Part(label.removeprefix("loose_"), list(tokens[start:end])))
    return parts


def _is_a_place(street: Part, gazetteer: Gazetteer) -> bool:
    """Meriden Square, with no number and no everyday suffix, is a place and not a street."""
    words, country = texts(street.tokens), gazetteer.country
    key = country.name_key(words)
    if len(words) == 1 or key in gazetteer.by_name or key in gazetteer.stems:
        return False
    return not any(w in country.suffixes or w in CONNECTORS or w[0].isdigit() for w in words)


def parse_line(gazetteer: Gazetteer, tokens: list[Token]) -> tuple[list[Part], bool]:
    """The parts as they came, and whether that is the standard order."""
    parts = parse_plain(gazetteer, tokens) or _parts(tokens, _cheapest(Spans(gazetteer, tokens)))
    labelled = {part.label: part for part in parts}
    ranks = [_RANK[part.label] for part in parts if part.label in _RANK]
    street = labelled.get("street")
    if street and "number" not in labelled and _is_a_place(street, gazetteer):
        street.label = "building"
    return parts, ranks == sorted(ranks)
