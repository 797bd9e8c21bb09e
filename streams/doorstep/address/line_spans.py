"""The runs of tokens that could be components of a street line, and what each costs.

A sure reading costs 0, a plausible one about 1, and a word that nothing explains about 3.
"""

import re
from collections.abc import Iterator, Sequence

from doorstep.address.gazetteer import Gazetteer
from doorstep.address.tokens import Token, is_number, is_ordinal, texts, unread_middle

Span = tuple[str, int, float]  # its label, where it ends, and its cost

CONNECTORS = frozenset(("&", "and", "at"))
LONGEST_STREET = 8  # words
LONGEST_CITY = 5
SHORTEST_NOTE = 4  # with no comma around it
LONGEST_NOTE = 16
LONG = 40  # tokens
_GRID_NUMBER = re.compile(r"[nsew]\d+")
_FRACTION = re.compile(r"\d/\d")


class Spans:
    def __init__(self, gazetteer: Gazetteer, tokens: Sequence[Token]) -> None:
        self.gazetteer, self.country, self.tokens = gazetteer, gazetteer.country, tokens
        self.size = size = len(tokens)
        self.words = [*texts(tokens), "", ""]  # padded, for looking ahead or behind
        self.stops = [size] * (size + 1)  # where each token's phrase ends
        for at in range(size - 1, 0, -1):
            self.stops[at - 1] = at if tokens[at].opens else self.stops[at]
        # Most of a long text is a note, whose words must not use up the street and the city.
        self.is_long = size >= LONG
        self._middle = unread_middle(size)
        self._route_ends = self._ends_of_routes()

    def starting_at(self, at: int) -> Iterator[Span]:
        if at in self._middle:
            yield "other", self._middle.stop, 3.2
            return
        word, stop = self.words[at], self.stops[at]
        if is_number(word):
            yield "other", at + 1, 4.2
            yield from self._numbers(at)
            yield from self._postcodes(at)
        else:
            yield "other", at + 1, 3.2
            yield from self._cities(at)
            yield from self._states(at)
            if self.tokens[at].opens and self._closes_city(stop) and self._is_known_city(at, stop):
                return
            yield from self._announced(at)
            yield from self._notes(at)
        yield from self._units(at)
        if word not in CONNECTORS:
            yield from self._streets(at)

    def _is_known_city(self, start: int, end: int) -> bool:
        return self.country.city_key(self.words[start:end]) in self.gazetteer.by_city

    def _postcode_end(self, at: int) -> int | None:
        pattern, (word, following) = self.country.postcode, self.words[at : at + 2]
        if not is_number(word):
            return None
        is_whole = pattern.fullmatch(word)
        # 21093 1720 is a postcode and a house number, unless it ends the address.
        goes_on = at + 2 == self.size if is_whole else not word.isdigit()
        if goes_on and self.stops[at] > at + 1 and pattern.fullmatch(word + following):
            return at + 2
        return at + 1 if is_whole else None

    def _state_before(self, at: int) -> str:
        for start in range(max(0, at - 2), at):
            if (found := self.country.states.at(self.tokens, start)) and found[0] == at:
                return found[1]
        return ""

    def _postcodes(self, at: int) -> Iterator[Span]:
        country, word, state = self.country, self.words[at], self._state_before(at)
        if end := self._postcode_end(at):
            cost = 0.0 if word in self.gazetteer.by_postcode else 0.4
            cost += 0.0 if country.fits_state(word, state) else 2.0
            yield "postcode", end, cost
            if end > at + 1 and country.postcode.fullmatch(word):
                yield "postcode", at + 1, cost
        elif word.isalnum() and -2 <= len(word) - country.postcode_length <= 1:
            padded = word.zfill(country.postcode_length)
            if state and (country.fits_state(word, state) or country.fits_state(padded, state)):
                yield "postcode", at + 1, 1.0
            elif at + 1 == self.size and (state or word.isdigit()):
                yield "postcode", at + 1, 3.2 if state else 2.8

    def _states(self, at: int) -> Iterator[Span]:
        country, word = self.country, self.words[at]
        if found := country.states.at(self.tokens, at):
            end, state = found
            if self._postcode_end(end) and country.fits_state(self.words[end], state):
                yield "state", end, 0.0
            else:
                is_only_a_state = len(word) == 2 and word not in country.same  # unlike Ct or NE
                stands_out = self.tokens[at].raw.isupper() or self.stops[at] == end
                yield "state", end, (0.3 if is_only_a_state else 1.0) + (0.0 if stands_out else 0.7)
        if found := country.names.at(self.tokens, at):
            yield "country", found[0], 0.0 if self.stops[at] == found[0] else 1.5

    def _number_cost(self, at: int) -> float:
        word = self.words[at]
        if not word[0].isdigit() and not _GRID_NUMBER.match(word):
            return 1.5
        if at in self._route_ends or self.words[at - 1] in CONNECTORS:
            return 1.2
        if not self._postcode_end(at):
            return 0.0
        if state := self._state_before(at):
            return 2.0 if self.country.fits_state(word, state) else 0.0
        stands_alone = self.tokens[at].opens and self.stops[at] == at + 1
        return 1.0 * (word in self.gazetteer.by_postcode) + 1.0 * stands_alone

    def _numbers(self, at: int) -> Iterator[Span]:
        word, following = self.words[at : at + 2]
        cost = self._number_cost(at)
        yield "number", at + 1, cost
        if self.stops[at] == at + 1:
            return
        is_grid = _GRID_NUMBER.fullmatch(word) and _GRID_NUMBER.fullmatch(following)
        if is_grid or _FRACTION.fullmatch(following):
            yield "number", at + 2, cost
        elif is_number(following) and self.tokens[at + 1].joint == " - ":
            yield "number", at + 2, cost + 0.5
        elif following in CONNECTORS and is_number(self.words[at + 2]):
            yield "number", at + 3, cost + 0.5
        elif len(following) == 1 and following.isalpha() and following not in self.country.same:
            yield "number", at + 2, cost + 0.8

    def _closes_city(self, at: int) -> bool:
        state = self.country.states.at(self.tokens, at)
        if state and self.is_long:  # As, In and Or are words of the note
            return state[0] == self.size or bool(self._postcode_end(state[0]))
        return bool(state or self._postcode_end(at))

    def _cities(self, at: int) -> Iterator[Span]:
        country, words = self.country, self.words
        inside = 2.5 if country.landmarks.at(self.tokens, at) else 0.0
        if len(words[at]) == 2 and words[at] in country.directions:  # NW is the street's
            inside += 1.5
        for end in range(at + 1, min(at + LONGEST_CITY, self.size) + 1):
            word, is_first = words[end - 1], end == at + 1
            if is_number(word) or is_ordinal(word):
                return
            if word in country.units or (
                word in country.suffixes and (word != "st" or not is_first)
            ):
                inside += 2.5
            if self._is_known_city(at, end):
                yield "city", end, 1.0 if end > self.stops[at] else 0.0
            elif end <= self.stops[at] and (
                (closes := self._closes_city(end)) or (end == self.stops[at] and not self.is_long)
            ):
                is_bare = is_first and (len(word) < 3 or word in country.directions)
                # Perry Hall is a town, but beside a known postcode it would be known too.
                is_note = (
                    word in country.buildings
                    and not self.gazetteer.by_postcode.keys().isdisjoint(words)
                )
                yield "city", end, (1.2 if closes else 2.4) + inside + 3.0 * (is_bare or is_note)

    def _streets(self, at: int) -> Iterator[Span]:
        same, gazetteer = self.country.same, self.gazetteer
        key = ""
        inside = 0.0
        for end in range(at + 1, min(at + LONGEST_STREET, self.size) + 1):
            word = self.words[end - 1]
            key += same.get(word, word)
            is_cut = end > self.stops[at]
            if key in gazetteer.by_name:
                yield "street", end, 1.0 if is_cut else 0.0
            elif not is_cut and (not self.is_long or self._could_be_street(at, end)):
                cost = 1.6 if key in gazetteer.stems else 9.0
                if (cost := min(cost, inside + self._ending(at, end))) < 7:
                    yield "street", end, cost
            if not is_cut:
                inside += self._passing(at, end - 1)

    def _could_be_street(self, start: int, end: int) -> bool:
        """In a long text: after a number, and up to a suffix, a direction or a route's number."""
        last = self.words[end - 1]
        is_closed = last in self.country.same or end - 1 in self._route_ends
        is_a_unit = self.words[start - 2] in self.country.units
        return is_closed and is_number(self.words[start - 1]) and not is_a_unit

    def _ends_of_routes(self) -> set[int]:
        """Where the 9 of Route 9, the 202 of Highway No 202 and the 7 of Route 9 & 7 stand."""
        ends = set()
        routes, words = self.country.routes, self.words
        for at, word in enumerate(words):
            if word in routes.first_words and (found := routes.at(self.tokens, at)):
                end = found[0] + (words[found[0]] in self.country.number_words)
                ends.add(end)
                if is_number(words[end]) and words[end + 1] in CONNECTORS:
                    ends.add(end + 2)
        return ends

    def _names_a_route(self, start: int, at: int) -> bool:
        is_after_a_suffix = (
            at == start + 1 and self.words[start] in self.country.suffixes
        )  # Avenue B
        return is_after_a_suffix or (at > start and at in self._route_ends)

    def _ending(self, start: int, end: int) -> float:
        """The cost of an unknown street, by how it ends."""
        country, word = self.country, self.words[end - 1]
        is_alone = end == start + 1
        if word in country.directions and not is_alone:
            # In Main St North Haven the direction is the city's; in Main St NW the street's.
            lean = 0.0 if end == self.stops[start] else 0.4 if len(word) > 2 else -0.2
            return self._ending(start, end - 1) + lean
        if is_number(word) or len(word) == 1:
            if self._names_a_route(start, end - 1):
                return 1.0
            return 2.6 if not is_alone and self.words[end - 2] in country.directions else 5.5
        if word in country.suffixes:
            return 4.0 if is_alone else 1.0
        return 1.8 if word in country.all_suffixes and not is_alone else 2.5

    def _passing(self, start: int, at: int) -> float:
        """The cost of an unknown street that goes on past this token."""
        country, token = self.country, self.tokens[at]
        before, word, following = self.words[at - 1], token.text, self.words[at + 1]
        if self._names_a_route(start, at):
            return 0.0
        if token.joint == "#" and at > start:
            return 2.0
        if is_number(word):
            if at == start:
                return 3.0 if following in country.directions else 2.4
            return 0.0 if before in country.directions or not word[0].isdigit() else 2.0
        if word in country.suffixes and at > start:
            is_corner = following in CONNECTORS or (following and "/" in self.tokens[at + 1].joint)
            if is_corner or following in country.directions or at + 1 in self._route_ends:
                return 0.0
            is_saint = word == "st" and before in country.directions
            return 0.6 if is_saint or following in country.all_suffixes else 2.5
        is_state = token.raw in country.state_prefixes and word not in country.same
        return 1.5 if is_state and following not in country.routes.first_words else 0.0

    def _identifier_end(self, at: int) -> int | None:
        """Past the 4B of Apt 4B, which may also be written No 4B or 4 B, or be 4 1/2 or 4 & 5."""
        if self.words[at] in self.country.number_words and is_number(self.words[at + 1]):
            at += 1
        word, following = self.words[at : at + 2]
        if not word or self.tokens[at].opens:
            return None
        if self.stops[at] > at + 1 and word.isdigit() and _FRACTION.fullmatch(following):
            return at + 2
        if self.stops[at] > at + 2 and following in ("&", "and"):
            pair = word, self.words[at + 2]
            if all(is_number(each) or len(each) == 1 for each in pair):
                return at + 3
        if is_number(word) or is_ordinal(word):
            is_split = len(following) == 1 and following.isalpha() and self.stops[at] == at + 2
            return at + 2 if is_split else at + 1
        is_letters = (
            len(word) <= 2 or self.tokens[at].joint == "#"
        ) and word not in self.country.suffixes
        return at + 1 if is_letters or word in self.country.bare_units else None

    def _units(self, at: int) -> Iterator[Span]:
        """A loose unit has nothing to announce it, so it must come straight after the street."""
        country, (word, following) = self.country, self.words[at : at + 2]
        if is_number(word) or (len(word) == 1 and word.isalpha()):
            if self.tokens[at].joint == "#":
                yield "unit", at + 1, 0.5
            elif len(word) <= 5 and (is_number(word) or self.stops[at] == at + 1):
                yield "loose_unit", at + 1, 2.4
        elif word in country.units and (end := self._identifier_end(at + 1)):
            yield "unit", end, 0.2
        elif word in country.bare_units:
            yield "unit" if self.words[at - 1] in country.floors else "loose_unit", at + 1, 1.5
        elif (
            word in country.floors and len(following) <= 4 and (end := self._identifier_end(at + 1))
        ):
            yield "floor", end, 0.4
        elif following in country.floors and is_ordinal(country.same.get(word, word)):
            yield "floor", at + 2, 0.2 if self.stops[at] > at + 1 else 9.0

    def _announced(self, at: int) -> Iterator[Span]:
        """Numbers that a word announces: No 12, Mile 238, Zip 21093, RR 2 Box 152."""
        country, tokens, (word, following) = self.country, self.tokens, self.words[at : at + 2]
        if (word in country.number_words or word in country.plot_words) and is_number(following):
            yield "number", at + 2, 0.3
        if word in country.spelled_numbers and tokens[at].opens and self.stops[at] > at + 2:
            yield "number", at + 1, 0.5
        if (found := country.postcode_words.at(tokens, at)) and (
            end := self._postcode_end(found[0])
        ):
            yield "postcode", end, 0.0
        if found := country.box_routes.at(tokens, at):
            at = found[0] + is_number(self.words[found[0]])
        if at and (longer := country.po_boxes.at(tokens, at - 1)) and longer[0] > at:
            return  # the Box of PO Box
        if (found := country.po_boxes.at(tokens, at)) and (end := self._identifier_end(found[0])):
            yield "po_box", end, 0.0

    def _notes(self, at: int) -> Iterator[Span]:
        country, stop = self.country, min(self.stops[at], at + LONGEST_NOTE)
        for label, markers in (("care_of", country.care_of), ("landmark", country.landmarks)):
            if found := markers.at(self.tokens, at):
                for end in range(found[0] + 1, stop + 1):
                    yield label, end, 0.8 if end == stop or is_number(self.words[end]) else 1.6
        if found := country.corners.at(self.tokens, at):
            yield "other", found[0], -0.1
        opens = self.tokens[at].opens
        if not opens and self.words[at - 1] not in country.suffixes:
            return
        end = next((end for end in range(at, stop) if is_number(self.words[end])), stop)
        if opens and end > at + 1:
            is_building = self.words[end - 1] in country.buildings
            yield ("building", end, 1.5) if is_building else ("other", end, 3.4)
        # A note may also run on from the street, or into a known city.
        for cut in range(at + SHORTEST_NOTE, end + 1):
            if cut == self.stops[at] or self._is_known_city(cut, self.stops[at]):
                yield "other", cut, 3.4
