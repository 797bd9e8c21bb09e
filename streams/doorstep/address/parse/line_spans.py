"""The grammar of a numbered street and its town, in whichever order the country writes them."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from doorstep.address.countries import UNKNOWN
from doorstep.address.parse.line_order import is_in_order, line_costs
from doorstep.address.parse.spans import LONGEST_CITY, Span
from doorstep.address.parse.street_names import without_type
from doorstep.address.parse.street_spans import CONNECTORS, StreetSpans
from doorstep.address.reading import Part
from doorstep.address.text.tokens import Token, is_ordinal, texts, unread_middle

if TYPE_CHECKING:
    from doorstep.gazetteer import CountryGazetteer

SHORTEST_NOTE = 4  # words, with no comma around it
LONGEST_NOTE = 16
NEXT_DOOR = 10  # the 19 and 21 of one house are no further apart
_GRID_NUMBER = re.compile(r"[nsew]\d+")
_FRACTION = re.compile(r"\d/\d")


class LineSpans(StreetSpans):
    def __init__(self, gazetteer: "CountryGazetteer", tokens: Sequence[Token]) -> None:
        super().__init__(gazetteer, tokens)
        self.costs = line_costs(self.country)
        self._middle = unread_middle(self.size)

    def sure(self, at: int) -> Iterator[Span]:
        if at in self._middle:
            yield "other", self._middle.stop, 3.2
            return
        if self.is_number[at]:
            yield from self._numbers(at)
            yield from self._postcodes(at)
        else:
            yield from self._known_cities(at)
            yield from self._regions(at)
            if self._is_plainly_the_city(at):
                return
            yield from self._announced(at)
        yield from self._units(at)
        yield from self.known_streets(at)

    def guessed(self, at: int) -> Iterator[Span]:
        if at in self._middle:
            return
        yield "other", at + 1, 4.2 if self.is_number[at] else 3.2
        if self.country.rules.keeps_text and (
            self.tokens[at].opens or self.tokens[at].joint == " - "
        ):
            # There are no rules for most of what a phrase may hold, but there is for a postcode.
            ends = range(at, self.stops[at]) if self.country.code != UNKNOWN else ()
            if (end := next(filter(self.postcode_ends, ends), self.stops[at])) > at:
                yield "other", end, 2.6
        if not self.is_number[at]:
            if self._is_plainly_the_city(at):
                return
            yield from self._new_cities(at)
            yield from self._notes(at)
        if self.words[at] not in CONNECTORS:
            yield from self.new_streets(at)

    def repeats(self, path: Sequence[tuple[str, int]], label: str, start: int, end: int) -> bool:
        """Whether this part of a town is the one that the reading has already."""
        if label not in ("city", "state", "postcode") or self.country.rules.keeps_text:
            return False
        first, last = next(
            (a, b) for (_, a), (name, b) in pairwise([("", 0), *path]) if name == label
        )
        forms = [" ".join(self.words[a:b]) for a, b in ((first, last), (start, end))]
        return len({self.country.state_forms.get(form, form) for form in forms}) == 1

    def finish(self, parts: list[Part]) -> tuple[list[Part], bool]:
        joined: list[Part] = []
        for part in parts:
            if joined and part.label == joined[-1].label == "other" and not part.tokens[0].opens:
                joined[-1].tokens += part.tokens
            else:
                joined.append(Part(part.label.removeprefix("loose_"), part.tokens))
        in_order = is_in_order(joined, self.country)
        labelled = {part.label: part for part in joined}
        if (
            (street := labelled.get("street"))
            and "number" not in labelled
            and self._is_a_place(street)
        ):
            street.label = "building"
        if (state := labelled.get("state")) and labelled.keys().isdisjoint(("city", "postcode")):
            is_a_city = "".join(texts(state.tokens)) in self.country.cities  # New York
            state.label = "city" if is_a_city else "state"
        if in_order and "street" in labelled:  # Flat 3, Rose Court, 14 Elm Grove
            for part in joined[: joined.index(labelled["street"])]:
                is_announced = self.country.openers["locality"].at(part.tokens, 0)
                if part.label == "locality" and not is_announced:
                    part.label = "building"
        return joined, in_order

    def _is_a_place(self, street: Part) -> bool:
        """Meriden Square, with no number and no everyday type, is a place and not a street."""
        words, country = texts(street.tokens), self.country
        if (
            len(words) == 1
            or country.po_boxes.at(street.tokens, 0)
            or self.gazetteer.is_named(words)
            or self.gazetteer.is_stem[country.name_key(words)]
        ):
            return False
        if words[-1] not in country.all_suffixes and without_type(words, country):
            return False
        return not any(w in country.suffixes or w in CONNECTORS or w[0].isdigit() for w in words)

    def _is_plainly_the_city(self, at: int) -> bool:
        stop = self.stops[at]
        return self.tokens[at].opens and self._is_known_city(at, stop) and self._closes_city(stop)

    def _is_known_city(self, start: int, end: int) -> bool:
        return self.gazetteer.has_city[self.country.city_key(self.words[start:end])]

    def _state_before(self, at: int) -> str:
        if self.country.states.first_words.isdisjoint(self.words[max(0, at - 3) : at]):
            return ""
        found = self.country.states.ending(self.tokens, at)
        return found[1] if found else ""

    def _postcodes(self, at: int) -> Iterator[Span]:
        country, word, state = self.country, self.words[at], self._state_before(at)
        length, ends = country.rules.postcode_length, self.postcode_ends(at)
        for end in ends:
            area, rest = country.split_postcode(" ".join(self.words[at:end])) or ("", "")
            cost = 0.0 if self.gazetteer.has_postcode(area) else 0.3
            cost += 0.0 if country.fits_state(area, state) else 2.0
            if country.rules.needs_whole_postcode and not rest:
                cost += 1.0 if self.gazetteer.towns.coded[area] else 3.0
                is_mistyped = len(self.words[end]) <= 4 and self.stops[at] == end + 1
                if is_mistyped and not word.isdigit() and len(ends) == 1:  # LS6 2AO
                    yield "postcode", end + 1, cost + 1.5
            yield "postcode", end, cost
        if ends:
            return
        first, dash, _ = word.partition("-")
        is_cut = country.rules.needs_whole_postcode and self.stops[at] == at + 2
        if dash and length and country.split_postcode(first):
            yield "postcode", at + 1, 1.0
        elif is_cut and len(word) > 1 and self.is_number[at + 1]:
            yield "postcode", at + 2, 2.8
        elif word.isalnum() and length and -2 <= len(word) - length <= 1:
            fits = country.fits_state(word, state) or country.fits_state(word.zfill(length), state)
            if state and fits:
                yield "postcode", at + 1, 1.0
            elif self._leads_city(at) and len(word) >= length - 1:
                yield "postcode", at + 1, 1.5
            elif at + 1 == self.size and (state or word.isdigit()):
                yield "postcode", at + 1, 3.2 if state else 2.8

    def _leads_city(self, at: int) -> bool:
        order = self.country.order
        return order["postcode"] < order["city"] and at > 0 and self.words[at + 1].isalpha()

    def _regions(self, at: int) -> Iterator[Span]:
        country, word = self.country, self.words[at]
        if found := country.states.at(self.tokens, at):
            end, state = found
            if self.postcode_ends(end) and country.fits_state(self.words[end], state):
                yield "state", end, 0.0 if country.state_prefixes[state] else 0.3
            else:
                is_only_a_state = len(word) <= 3 and word not in country.same  # unlike Ct or NE
                stands_out = self.tokens[at].raw.isupper() or self.stops[at] == end
                cost = (0.3 if is_only_a_state else 1.0) + (0.0 if stands_out else 0.7)
                yield "state", end, cost + 2.0 * self._is_known_city(at, end)
        if last := self.country_end(at):
            yield "country", last, 0.0 if self.stops[at] == last else 1.5

    def _number_cost(self, at: int) -> float:
        word = self.words[at]
        if not word[0].isdigit() and not _GRID_NUMBER.match(word):
            return 1.5
        if at and (self.words[at - 1] in CONNECTORS or at in self.route_ends):
            return 1.2
        if not self.country.split_postcode(word):
            return 0.0
        if state := self._state_before(at):
            return 2.0 if self.country.fits_state(word, state) else 0.0
        stands_alone = self.tokens[at].opens and self.stops[at] == at + 1
        is_a_postcode = self.gazetteer.has_postcode(word) or self._leads_city(at)
        # After a comma and before a town, it is no house number of the street before it.
        opens_the_town = (
            self.tokens[at].opens and self._leads_city(at) and not self.country.is_number_first
        )
        return 1.0 * is_a_postcode + 1.0 * stands_alone + 3.0 * opens_the_town

    def _numbers(self, at: int) -> Iterator[Span]:
        country, (word, following) = self.country, self.words[at : at + 2]
        cost = self._number_cost(at)
        yield "number", at + 1, cost
        if self.stops[at] == at + 1:
            if (
                word.isdigit()
                and following.isdigit()
                and 0 < int(following[:9]) - int(word[:9]) <= NEXT_DOOR
            ):
                yield "number", at + 2, cost + 1.0
        elif following in country.number_additions:
            yield "number", at + 2, cost + 0.3
        elif self.is_number[at + 1]:
            is_grid = _GRID_NUMBER.fullmatch(word) and _GRID_NUMBER.fullmatch(following)
            if is_grid or _FRACTION.fullmatch(following):
                yield "number", at + 2, cost
            elif "-" in self.tokens[at + 1].joint and country.rules.unit_joint != "-":
                yield "number", at + 2, cost + 0.5
        elif following in CONNECTORS and self.is_number[at + 2]:
            yield "number", at + 3, cost + 0.5
        elif len(following) == 1 and following.isalpha() and following not in country.same:
            yield "number", at + 2, cost + 0.8

    def _closes_city(self, at: int) -> bool:
        state = self.country.states.at(self.tokens, at)
        if state and self.is_long:  # As, In and Or are words of the note
            return state[0] == self.size or bool(self.postcode_ends(state[0]))
        return bool(state or self.postcode_ends(at))

    def _known_cities(self, at: int) -> Iterator[Span]:
        country, gazetteer = self.country, self.gazetteer
        for end in range(at + 1, min(at + LONGEST_CITY, self.size) + 1):
            if self.is_number[end - 1]:
                return
            key = country.city_key(self.words[at:end])
            if gazetteer.has_city[key] or key in self.towns_of_postcodes:
                for last in self.with_ending(end):
                    yield "city", last, 1.0 if end > self.stops[at] else 0.0
            if not gazetteer.starts_a_town[key]:
                return

    def _new_cities(self, at: int) -> Iterator[Span]:
        country, words, stop = self.country, self.words, self.stops[at]
        inside = 2.5 if country.landmarks.at(self.tokens, at) else 0.0
        if len(words[at]) <= 2 and words[at] in country.directions:  # NW is the street's
            inside += 1.5 if len(words[at]) == 2 else 0.0
        is_led = any(
            at in self.postcode_ends(s) and self._leads_city(at - 1)
            for s in (at - 1, at - 2)
            if s > 0
        )
        for end in range(at + 1, min(at + LONGEST_CITY, stop) + 1):
            word, is_first = words[end - 1], end == at + 1
            if self.is_number[end - 1] or is_ordinal(word) or word in country.town_endings:
                return
            if word in country.units or (
                word in country.suffixes and (word != "st" or not is_first)
            ):
                inside += 2.5
            *_, last = self.with_ending(end)
            closes = self._closes_city(end) or (
                is_led and (last == stop or bool(self.country_end(last)))
            )
            if closes or (last == stop and not self.is_long):
                is_listed = self.gazetteer.is_listed_town[country.city_key(words[at:end])]
                is_bare = is_first and (len(word) < 3 or word in country.directions)
                # Perry Hall is a town, but beside a known postcode it would be known too.
                is_note = word in country.buildings and any(map(self.gazetteer.has_postcode, words))
                doubt = (
                    -0.4
                    if is_listed and word not in country.all_suffixes
                    else inside + 3.0 * is_note
                )
                doubt += 0.0 if is_listed or is_led else 2.5 * self._words_before_the_town(at, end)
                yield "city", last, (1.2 if closes else 2.4) + doubt + 3.0 * is_bare

    def _words_before_the_town(self, start: int, end: int) -> int:
        """Side Door Towson is a note and its postcode's town, but Old Towson may be a name."""
        if (state := self.country.states.ending(self.tokens, end)) and state[0] > start:
            end = state[0]
        keys = (self.country.city_key(self.words[at:end]) for at in range(start, end))
        count = next((n for n, key in enumerate(keys) if key in self.towns_of_postcodes), 0)
        first = self.words[start]
        is_a_name = self.tokens[start].opens or (
            first in self.country.directions and len(first) > 2
        )
        return 0 if count == 1 and is_a_name else count

    def _identifier_end(self, at: int) -> int | None:
        """Past the 4B of Apt 4B, which may also be written No 4B or 4 B, or be 4 1/2 or 4 & 5."""
        if self.words[at] in self.country.number_words and self.is_number[at + 1]:
            at += 1
        word, following = self.words[at : at + 2]
        if not word or self.tokens[at].opens:
            return None
        if self.stops[at] > at + 1 and word.isdigit() and _FRACTION.fullmatch(following):
            return at + 2
        is_pair = self.stops[at] > at + 2 and following in ("&", "and")
        if is_pair and all(self.is_number[n] or len(self.words[n]) == 1 for n in (at, at + 2)):
            return at + 3
        if self.is_number[at] or is_ordinal(word):
            is_letter = len(following) == 1 and following.isalpha() and self.stops[at] >= at + 2
            is_split = is_letter and (
                self.stops[at] == at + 2 or following not in self.country.same
            )
            return at + 2 if is_split else at + 1
        is_letters = len(word) <= 2 or self.tokens[at].joint == "#"
        is_an_identifier = is_letters and word not in self.country.suffixes
        return at + 1 if is_an_identifier or word in self.country.bare_units else None

    def _units(self, at: int) -> Iterator[Span]:
        """A loose unit has nothing to announce it, so it must come straight after the door."""
        country, (word, following) = self.country, self.words[at : at + 2]
        is_last = self.stops[at] == at + 1
        if word in country.units and (end := self._identifier_end(at + 1)):
            yield "unit", end, 0.2
        elif word in country.units and is_last and len(word) > 1:
            yield "unit", at + 1, 2.6
        if word in country.floors and len(following) <= 4 and (end := self._identifier_end(at + 1)):
            yield "floor", end, 0.4
        if word in country.floor_names:  # Garden Flat and Ground Floor Flat need no number.
            end = at + 2 + (following in country.floors)
            if end == self.stops[at] and self.words[end - 1] in country.units:
                yield "unit", end, 0.2
        if following in country.floors and not is_last:
            if is_ordinal(country.same.get(word, word)) or word in country.floor_names:
                yield "floor", at + 2, 0.2
            elif (
                self.is_number[at]
                and len(word) <= 2
                and (self.stops[at] == at + 2 or not self.is_number[at + 2])
            ):
                yield "floor", at + 2, 0.6
        if self.is_number[at] or (len(word) == 1 and word.isalpha()):
            joint = country.rules.unit_joint  # 301 - 1455 Robson St
            leads_the_number = (
                joint and self.is_number[at + 1] and joint in self.tokens[at + 1].joint
            )
            if self.tokens[at].joint == "#" or leads_the_number:
                yield "unit", at + 1, 0.5
            elif len(word) <= 5 and (self.is_number[at] or is_last):
                is_a_postcode = (is_last or self._leads_city(at)) and self.postcode_ends(at)
                yield "loose_unit", at + 1, 4.4 if is_a_postcode else 2.4
        elif word in country.bare_units:
            yield "unit" if self.words[at - 1] in country.floors else "loose_unit", at + 1, 1.5

    def _announced(self, at: int) -> Iterator[Span]:
        """What a word announces: No 12, Mile 238, Zip 21093, RR 2 Box 152, C/O Front Desk."""
        country, tokens, word = self.country, self.tokens, self.words[at]
        if word not in country.announcing_words:
            return
        if (word in country.number_words or word in country.plot_words) and self.is_number[at + 1]:
            yield from (("number", end, cost + 0.3) for _, end, cost in self._numbers(at + 1))
        if word in country.spelled_numbers and tokens[at].opens and self.stops[at] > at + 2:
            yield "number", at + 1, 0.5
        if found := country.postcode_words.at(tokens, at):
            yield from (("postcode", end, 0.0) for end in self.postcode_ends(found[0]))
        if found := country.corners.at(tokens, at):
            yield "other", found[0], 0.0
        stop = min(self.stops[at], at + LONGEST_NOTE)
        for label, markers in country.openers.items():
            if (found := markers.at(tokens, at)) and (
                label != "locality" or label in country.order
            ):
                for end in range(found[0] + (label != "po_box"), stop + 1):
                    is_closed = end == stop or (self.is_number[end] and label != "po_box")
                    yield label, end, 0.8 if is_closed else 1.6
        if found := country.box_routes.at(tokens, at):
            at = found[0] + self.is_number[found[0]]
        if at and (longer := country.po_boxes.at(tokens, at - 1)) and longer[0] > at:
            return  # the Box of PO Box
        if (found := country.po_boxes.at(tokens, at)) and (last := self._identifier_end(found[0])):
            yield "po_box", (end := last), 0.0
            while end < stop and self.words[end].isdigit() and not self.postcode_ends(end):
                end += 1  # Postfach 10 20 30
                yield "po_box", end, 0.5 if end == stop or self.postcode_ends(end) else 3.0

    def _notes(self, at: int) -> Iterator[Span]:
        country, stop = self.country, min(self.stops[at], at + LONGEST_NOTE)
        opens = self.tokens[at].opens
        if not opens and self.words[at - 1] not in country.suffixes:
            return
        end = next((end for end in range(at, stop) if self.is_number[end]), stop)
        is_building = end > at + 1 and self.words[end - 1] in country.buildings
        # After the door's number, a blue house is a note.
        if opens and is_building and (end < stop or not any(self.is_number[:at])):
            yield "building", end, 1.5
            if end + 1 == stop:  # Science Bldg 4
                yield "building", stop, 1.0
        elif opens and end > at + 1:
            yield "other", end, 3.4
        is_before_the_town = stop < self.size and at > 0
        if opens and end == stop and "locality" in country.order and is_before_the_town:
            yield "locality", stop, 3.0 if self.words[stop - 1] in country.suffixes else 2.0
        # A note may also run on from the street, or into a known city.
        for cut in range(at + (SHORTEST_NOTE if opens else 2), end + 1):
            is_whole = cut == self.stops[at] and cut >= at + SHORTEST_NOTE
            if is_whole or (cut < self.stops[at] and any(self._known_cities(cut))):
                yield "other", cut, 3.4
