"""The runs of tokens that could be a street: a known one, or one shaped like a street."""

import re
from collections.abc import Iterator
from functools import cached_property

from doorstep.address.parse.spans import Span, Spans

CONNECTORS = frozenset(("&", "and", "at"))
LONGEST_STREET = 8  # words
LONGEST_ROUTE_NUMBER = 3  # digits, after a state's code
_ROUTE = re.compile(r"(?:i|[a-z]{2})-\d{1,3}")  # I-35 and MD-146


class StreetSpans(Spans):
    def known_streets(self, at: int) -> Iterator[Span]:
        canonical, rows, key = self.country.canonical, self.gazetteer.street_rows, ""
        for end in range(at + 1, min(at + LONGEST_STREET, self.size) + 1):
            key += canonical[self.words[end - 1]]
            if rows[key]:
                yield "street", end, 1.0 if end > self.stops[at] else 0.0
            elif not self.gazetteer.starts_a_street[key]:
                return

    def new_streets(self, at: int) -> Iterator[Span]:
        country, words = self.country, self.words
        # The 700 East of a grid, and a 2 Ave that lacks its ending.
        is_second = words[at].isdigit() and self.is_number[at - 1] and self.stops[at - 1] > at + 1
        if is_second and (words[at + 1] in country.directions or words[at + 1] in country.suffixes):
            yield "street", at + 2, 1.3
            if words[at + 2] in country.directions and len(words[at + 2]) <= 2:
                yield "street", at + 3, 1.2
        key, inside = "", 0.0
        for end in range(at + 1, min(at + LONGEST_STREET, self.stops[at]) + 1):
            key += country.canonical[words[end - 1]]
            if not self.is_long or self._could_be_street(at, end):
                cost = 1.6 if self.gazetteer.is_stem[key] else 9.0
                if (cost := min(cost, inside + self._ending(at, end))) < 7:
                    yield "street", end, cost
            inside += self._passing(at, end - 1)

    def _could_be_street(self, start: int, end: int) -> bool:
        """In a long text: beside a number, and with a type, a direction or a route's number."""
        country, words = self.country, self.words
        is_closed = words[end - 1] in country.same or end - 1 in self.route_ends
        is_typed = (
            is_closed or words[start] in country.prefixes or country.unglued(words[end - 1])[1]
        )
        if not country.is_number_first:
            return bool(is_typed) and self.is_number[end]
        return (
            bool(is_typed) and self.is_number[start - 1] and words[start - 2] not in country.units
        )

    @cached_property
    def route_ends(self) -> set[int]:
        """Where the 9 of Route 9, the 202 of Highway No 202 and the 146 of 14808 MD 146 stand."""
        ends = set()
        country, words = self.country, self.words
        for at, word in enumerate(words):
            if word in country.routes.first_words and (found := country.routes.at(self.tokens, at)):
                end = found[0] + (words[found[0]] in country.number_words)
                # Where the house number comes last, a route's number is followed by it.
                has_door = self.is_number[end + 1] and self.stops[at] > end + 1
                if country.is_number_first or (has_door and not self.postcode_ends(end + 1)):
                    ends.add(end)
                if self.is_number[end] and words[end + 1] in CONNECTORS:
                    ends.add(end + 2)
            elif word.upper() in country.state_prefixes and word not in country.same:
                is_inside = self.is_number[at - 1] or words[at - 1] in country.directions
                if (
                    is_inside
                    and words[at + 1].isdigit()
                    and len(words[at + 1]) <= LONGEST_ROUTE_NUMBER
                ):
                    ends.add(at + 1)
        return ends

    def _names_a_route(self, start: int, at: int) -> bool:
        first = self.words[start]
        is_typed = first in self.country.suffixes or first in self.country.prefixes  # Avenue B
        is_after_a_type = at == start + 1 and is_typed and self.country.is_number_first
        return is_after_a_type or (at > start and at in self.route_ends)

    def _ending(self, start: int, end: int) -> float:
        """The cost of an unknown street, by how it ends."""
        country, word = self.country, self.words[end - 1]
        is_alone = end == start + 1
        is_led = not is_alone and self.words[start] in country.prefixes
        if word in country.directions and not is_alone:
            # In Main St North Haven the direction is the city's; in Main St NW the street's.
            lean = 0.0 if end == self.stops[start] else 0.4 if len(word) > 2 else -0.2
            return self._ending(start, end - 1) + lean
        if self.is_number[end - 1] or len(word) == 1:
            if self._names_a_route(start, end - 1) or (is_alone and _ROUTE.fullmatch(word)):
                return 1.0
            if is_led and country.is_number_first and len(word) == 4:  # Rue du 8 Mai 1945
                return 1.5
            return 2.6 if not is_alone and self.words[end - 2] in country.directions else 5.5
        if word in country.suffixes:
            return 4.0 if is_alone else 1.0
        if country.glued_suffixes and country.unglued(word)[1]:
            return 1.0
        if is_led and word not in country.small_words:
            return 1.0 if end == self.stops[start] or self.is_number[end] else 1.8
        is_before_its_number = not country.is_number_first and self.is_number[end]
        return (
            1.8 if is_before_its_number or (word in country.all_suffixes and not is_alone) else 2.5
        )

    def _passing(self, start: int, at: int) -> float:
        """The cost of an unknown street that goes on past this token."""
        country, token = self.country, self.tokens[at]
        before, word, following = self.words[at - 1], token.text, self.words[at + 1]
        if self._names_a_route(start, at):
            return 0.0
        if token.joint == "#" and at > start:
            return 2.0
        if self.is_number[at]:
            if at == start and not _ROUTE.fullmatch(word):
                return 3.0 if following in country.directions else 2.4
            is_a_date = before in country.small_words and bool(country.prefixes)
            return (
                0.0 if is_a_date or before in country.directions or not word[0].isdigit() else 2.0
            )
        if word in country.po_boxes.first_words and (found := country.po_boxes.at(self.tokens, at)):
            return 5.0 if self.is_number[found[0]] else 0.0
        if at > start and (word in country.suffixes or word in country.prefixes):
            is_corner = following in CONNECTORS or (following and "/" in self.tokens[at + 1].joint)
            if is_corner or following in country.directions or at + 1 in self.route_ends:
                return 0.0
            is_saint = word == "st" and (before in country.directions or before in country.prefixes)
            is_a_name = (
                is_saint or following in country.all_suffixes or word not in country.suffixes
            )
            return 0.6 if is_a_name else 2.5
        if country.glued_suffixes and country.unglued(word)[1]:
            return 2.5
        is_state = token.raw in country.state_prefixes and word not in country.same
        is_route = following in country.routes.first_words or at + 1 in self.route_ends
        return 1.5 if is_state and not is_route else 0.0
