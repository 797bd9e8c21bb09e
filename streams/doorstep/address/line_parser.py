"""Finds the components where addresses are a street line and a town, as in the US.

Every run of tokens that could be a component has a cost, lower when the history knows it. So
has every departure from the standard order. The cheapest way to cover the tokens wins.
"""

import heapq
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from doorstep.address.gazetteer import Gazetteer
from doorstep.address.plain_line import parse_plain
from doorstep.address.reading import Part
from doorstep.address.tokens import Token, is_number, is_ordinal, texts

Span = tuple[str, int, float]  # its label, where it ends, and its cost

_RANK = {"number": 1, "street": 2, "city": 3, "state": 4, "postcode": 5, "country": 6}
_BIT = {label: 1 << rank for label, rank in _RANK.items()} | {"po_box": 1}
_GRID_NUMBER = re.compile(r"[nsew]\d+")
_FRACTION = re.compile(r"\d/\d")
CONNECTORS = frozenset(("&", "and", "at"))
LONGEST_NAME = 8  # words
# At most this many partial readings go on from one token, which bounds the work on long input.
BEAM = 24


def _joining(last: str, label: str, used: int) -> float:
    """The cost of a label after another. Notes and units may stand anywhere."""
    if last == "number" and label not in ("street", "unit", "floor") and not used & _BIT["street"]:
        stray = 2.5
    elif label == "number" and used & _BIT["street"]:
        return 1.7 if last == "street" else 4.0
    else:
        stray = 0.0
    if label not in _RANK:
        return stray
    if label == "postcode" and last != "state":
        stray += 0.6
    is_backward = used >> (_RANK[label] + 1) and _RANK.get(last, 9) > _RANK[label]
    return stray + (1.2 if is_backward else 0.0)


def _lacking(used: int) -> float:
    cost = 0.0 if used & _BIT["city"] else 2.0
    cost += 0.0 if used & _BIT["state"] else 0.5
    if used & _BIT["street"]:
        return cost + (0.0 if used & _BIT["number"] else 2.0)
    return cost + (0.0 if used & _BIT["po_box"] else 2.5) + (2.0 if used & _BIT["number"] else 0.0)


class LineParser:
    """The search for one address."""

    def __init__(self, gazetteer: Gazetteer, tokens: Sequence[Token]) -> None:
        self.gazetteer, self.country, self.tokens = gazetteer, gazetteer.country, tokens
        self.size = size = len(tokens)
        self.words = [*texts(tokens), "", ""]
        self.stops = [size] * (size + 1)  # where each token's phrase ends
        for at in range(size - 1, 0, -1):
            self.stops[at - 1] = at if tokens[at].opens else self.stops[at]

    def parse(self) -> list[Part]:
        spans: dict[int, list[Span]] = {}
        seen: set[tuple[int, int, str]] = set()
        visits: Counter[int] = Counter()
        queue: list[tuple[float, int, int, str, tuple[tuple[str, int], ...]]] = [(0, 0, 0, "", ())]
        while True:
            cost, at, used, last, path = heapq.heappop(queue)
            if at == self.size:
                return self._parts(path)
            if (at, used, last) in seen or visits[at] == BEAM:
                continue
            seen.add((at, used, last))
            visits[at] += 1
            if at not in spans:
                spans[at] = list(self._spans(at))
            for label, end, span_cost in spans[at]:
                bit = _BIT.get(label, 0)
                if used & bit or (label == "loose_unit" and last != "street"):
                    continue
                total = cost + span_cost + _joining(last, label, used)
                if label == last == "other":
                    total -= 2.0
                if end == self.size:
                    total += _lacking(used | bit)
                heapq.heappush(queue, (total, end, used | bit, label, (*path, (label, end))))

    def _parts(self, path: Sequence[tuple[str, int]]) -> list[Part]:
        parts: list[Part] = []
        for (last, start), (label, end) in pairwise([("", 0), *path]):
            if label == last == "other" and not self.tokens[start].opens:
                parts[-1].tokens += self.tokens[start:end]
            else:
                parts.append(Part(label.removeprefix("loose_"), list(self.tokens[start:end])))
        return parts

    def _spans(self, at: int) -> Iterator[Span]:
        word = self.words[at]
        yield "other", at + 1, 4.2 if is_number(word) else 3.2
        yield from self._marked(at)
        yield from self._streets(at)
        if is_number(word):
            yield from self._numbers(at)
            yield from self._postcodes(at)
        else:
            if len(word) == 1 and word.isalpha() and self.stops[at] == at + 1:
                yield "loose_unit", at + 1, 2.4
            yield from self._cities(at)
            yield from self._states(at)

    def _postcode_end(self, at: int) -> int | None:
        pattern, words = self.country.postcode, self.words
        if not is_number(words[at]):
            return None
        if self.stops[at] > at + 1 and pattern.fullmatch(words[at] + words[at + 1]):
            # 21093 1720 is a postcode and a house number, unless it ends the phrase.
            is_whole = not pattern.fullmatch(words[at]) and not words[at].isdigit()
            if is_whole or (pattern.fullmatch(words[at]) and self.stops[at] == at + 2 == self.size):
                return at + 2
        return at + 1 if pattern.fullmatch(words[at]) else None

    def _state_before(self, at: int) -> str:
        for start in range(max(0, at - 2), at):
            if (found := self.country.states.at(self.tokens, start)) and found[0] == at:
                return found[1]
        return ""

    def _postcodes(self, at: int) -> Iterator[Span]:
        country, word = self.country, self.words[at]
        state = self._state_before(at)
        if end := self._postcode_end(at):
            fits = not state or country.fits_state(word, state)
            cost = 0.0 if word in self.gazetteer.by_postcode else 0.4
            yield "postcode", end, cost + (0.0 if fits else 2.0)
            if end > at + 1 and country.postcode.fullmatch(word):
                yield "postcode", at + 1, cost
        elif word.isdigit() and -2 <= len(word) - country.postcode_length <= 1:
            padded = word.zfill(country.postcode_length)
            if state and (country.fits_state(word, state) or country.fits_state(padded, state)):
                yield "postcode", at + 1, 1.0
            elif at + 1 == self.size:
                yield "postcode", at + 1, 3.2 if state else 2.8

    def _states(self, at: int) -> Iterator[Span]:
        country, word = self.country, self.words[at]
        if found := country.states.at(self.tokens, at):
            end, state = found
            if self._postcode_end(end) and country.fits_state(self.words[end], state):
                yield "state", end, 0.0
            else:
                is_plain = len(word) == 2 and word not in country.same
                is_shouted = self.tokens[at].raw.isupper() or self.stops[at] == end
                yield "state", end, (0.3 if is_plain else 1.0) + (0.0 if is_shouted else 0.7)
        if found := country.names.at(self.tokens, at):
            yield "country", found[0], 0.0 if self.stops[at] == found[0] else 1.5

    def _numbers(self, at: int) -> Iterator[Span]:
        word, following = self.words[at : at + 2]
        if not word[0].isdigit() and not _GRID_NUMBER.match(word):
            yield "number", at + 1, 1.5
        elif self._postcode_end(at) and (state := self._state_before(at)):
            yield "number", at + 1, 2.0 if self.country.fits_state(word, state) else 0.0
        else:
            yield "number", at + 1, 0.0
        if len(word) <= 5 and self.tokens[at].joint != "#":
            yield "loose_unit", at + 1, 2.4
        if self.stops[at] == at + 1:
            return
        is_grid = _GRID_NUMBER.fullmatch(word) and _GRID_NUMBER.fullmatch(following)
        if is_grid or _FRACTION.fullmatch(following):
            yield "number", at + 2, 0.0
        elif is_number(following) and self.tokens[at + 1].joint == " - ":
            yield "number", at + 2, 0.5
        elif following in CONNECTORS and is_number(self.words[at + 2]):
            yield "number", at + 3, 0.5
        elif len(following) == 1 and following.isalpha() and following not in self.country.same:
            yield "number", at + 2, 0.8

    def _cities(self, at: int) -> Iterator[Span]:
        country, words = self.country, self.words
        inside = 2.5 if country.landmarks.at(self.tokens, at) else 0.0
        for end in range(at + 1, min(at + 5, self.size) + 1):
            word = words[end - 1]
            if is_number(word) or is_ordinal(word):
                return
            is_cut = end > self.stops[at]
            if country.city_key(words[at:end]) in self.gazetteer.by_city:
                yield "city", end, 1.0 if is_cut else 0.0
            elif not is_cut:
                if word in country.suffixes and (end > at + 1 or word != "st"):
                    inside += 2.5
                closes = country.states.at(self.tokens, end) or self._postcode_end(end)
                if closes or end == self.stops[at]:
                    is_bare = end == at + 1 and (len(word) < 3 or word in country.directions)
                    # Perry Hall is a town. Before a postcode whose town is known, it would be known.
                    is_note = word in country.buildings and self._has_known_postcode()
                    cost = (1.2 if closes else 2.4) + inside
                    yield "city", end, cost + (3.0 if is_bare or is_note else 0.0)

    def _has_known_postcode(self) -> bool:
        return not self.gazetteer.by_postcode.keys().isdisjoint(self.words)

    def _streets(self, at: int) -> Iterator[Span]:
        same, gazetteer = self.country.same, self.gazetteer
        key = ""
        inside = 0.0
        for end in range(at + 1, min(at + LONGEST_NAME, self.size) + 1):
            word = self.words[end - 1]
            key += same.get(word, word)
            is_cut = end > self.stops[at]
            if key in gazetteer.by_name:
                yield "street", end, 1.0 if is_cut else 0.0
            elif not is_cut:
                cost = inside + self._ending(at, end)
                if key in gazetteer.stems:
                    cost = min(cost, 1.6)
                if cost < 7:
                    yield "street", end, cost
            inside += self._passing(at, end - 1)

    def _after_route(self, start: int, at: int) -> bool:
        """Whether the token is the 9 of Route 9, the 202 of Highway No 202 or the B of Avenue B."""
        if at > start and self.words[at - 1] in self.country.number_words:
            at -= 1
        if at == start + 1 and self.words[start] in self.country.suffixes:
            return True
        routes = (self.country.routes.at(self.tokens, before) for before in range(start, at))
        return any(found and found[0] == at for found in routes)

    def _ending(self, start: int, end: int) -> float:
        """The cost of an unknown street, by how it ends."""
        country, word = self.country, self.words[end - 1]
        is_alone = end == start + 1
        if word in country.directions and not is_alone:
            # In Main St North Haven the direction is the city's; in Main St NW the street's.
            is_last = end == self.stops[start]
            return self._ending(start, end - 1) + (
                0.0 if is_last else 0.4 if len(word) > 2 else -0.2
            )
        if is_number(word) or len(word) == 1:
            if self._after_route(start, end - 1):
                return 1.0
            return 2.6 if self.words[end - 2] in country.directions and end > start + 1 else 5.5
        if word in country.suffixes:
            return 4.0 if is_alone else 1.0
        return 1.8 if word in country.all_suffixes and not is_alone else 2.5

    def _passing(self, start: int, at: int) -> float:
        """The cost of a street that goes on past this token."""
        country, word, following = self.country, self.words[at], self.words[at + 1]
        if self.tokens[at].joint == "#" and at > start and not self._after_route(start, at):
            return 2.0
        if is_number(word):
            if at == start:
                return 2.4 if following not in country.directions else 3.0
            is_named = self._after_route(start, at) or self.words[at - 1] in country.directions
            return 0.0 if is_named or (word.isalnum() and not word[0].isdigit()) else 2.0
        if word in country.suffixes and at > start:
            if (
                following in CONNECTORS
                or (self.tokens[at + 1 :][:1]
                and "/" in self.tokens[at + 1].joint)
            ):
                return 0.0
            if following in country.directions or self._after_route(start, at + 1):
                return 0.0
            if following in country.all_suffixes:
                return 0.6
            is_saint = word == "st" and self.words[at - 1] in country.directions
            return 0.5 if is_saint else 2.5
        return 0.0

    def _identifier_end(self, at: int) -> int | None:
        """Past the 4B of Apt 4B, which may also be written No 4B or 4 B."""
        if self.words[at] in self.country.number_words and is_number(self.words[at + 1]):
            at += 1
        word = self.words[at]
        if not word or self.tokens[at].opens:
            return None
        if is_number(word) or is_ordinal(word):
            following = self.words[at + 1]
            is_split = len(following) == 1 and following.isalpha() and self.stops[at] == at + 2
            return at + 2 if is_split else at + 1
        is_letters = len(word) <= 2 or self.tokens[at].joint == "#"
        is_named = word in self.country.bare_units
        return at + 1 if (is_letters and word not in self.country.suffixes) or is_named else None

    def _marked(self, at: int) -> Iterator[Span]:
        """Components that a word or sign announces."""
        country, tokens, word, stop = self.country, self.tokens, self.words[at], self.stops[at]
        following = self.words[at + 1]
        if tokens[at].joint == "#" and (is_number(word) or len(word) == 1):
            yield "unit", at + 1, 0.5
        if word in country.units and (end := self._identifier_end(at + 1)):
            yield "unit", end, 0.2
        elif word in country.bare_units:
            yield "loose_unit", at + 1, 1.5
        if word in country.floors and len(following) <= 4 and (end := self._identifier_end(at + 1)):
            yield "floor", end, 0.4
        if (
            following in country.floors
            and stop > at + 1
            and is_ordinal(country.same.get(word, word))
        ):
            yield "floor", at + 2, 0.2
        if word in country.number_words and is_number(following):
            yield "number", at + 2, 0.3
        if (found := country.postcode_words.at(tokens, at)) and (
            end := self._postcode_end(found[0])
        ):
            yield "postcode", end, 0.0
        box = at
        if found := country.box_routes.at(tokens, at):
            box = found[0] + is_number(self.words[found[0]])
        if (found := country.po_boxes.at(tokens, box)) and (end := self._identifier_end(found[0])):
            yield "po_box", end, 0.0
        for label, markers in (("care_of", country.care_of), ("landmark", country.landmarks)):
            if found := markers.at(tokens, at):
                for end in range(found[0] + 1, min(stop, at + 2 * LONGEST_NAME) + 1):
                    ends_well = end == stop or is_number(self.words[end])
                    yield label, end, 0.8 if ends_well else 1.6
        if tokens[at].opens and not is_number(word):
            end = next((end for end in range(at, stop) if is_number(self.words[end])), stop)
            if end > at + 1:
                is_building = self.words[end - 1] in country.buildings
                yield ("building", end, 1.5) if is_building else ("other", end, 3.4)


def parse_line(gazetteer: Gazetteer, tokens: list[Token]) -> tuple[list[Part], bool]:
    """The parts as they came, and whether that is the standard order."""
    if plain := parse_plain(gazetteer, tokens):
        return plain, True
    parts = LineParser(gazetteer, tokens).parse()
    labels = [part.label for part in parts]
    if "number" not in labels and "street" in labels:
        # Meriden Square, with no number and no everyday suffix, is a place and not a street.
        street, country = parts[labels.index("street")], gazetteer.country
        words = texts(street.tokens)
        is_street = country.name_key(words) in gazetteer.by_name or any(
            word in country.suffixes or word in CONNECTORS or word[0].isdigit() for word in words
        )
        if len(words) > 1 and not is_street and country.name_key(words) not in gazetteer.stems:
            street.label = "building"
    ranks = [_RANK[label] for label in labels if label in _RANK]
    return parts, ranks == sorted(ranks)
