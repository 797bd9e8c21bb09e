"""The grammar of phrases in the customer's own order, with a town somewhere among them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from doorstep.address.countries import TOWN
from doorstep.address.parse.phrase_labels import (
    LONGEST_NAME,
    Cutter,
    could_be_city,
    is_head,
    label_of,
    number_end,
)
from doorstep.address.parse.spans import BIT, Costs, Span, Spans
from doorstep.address.reading import Part
from doorstep.address.text.tokens import Memo, Token, texts

if TYPE_CHECKING:
    from doorstep.gazetteer import CountryGazetteer

_PAST_THE_DOOR = frozenset(("street", "locality", *TOWN))
# Free text costs nothing, so a part of the town is taken wherever it costs less than its lack.
_LACKING = {"postcode": 4.0, "city": 3.0, "state": 2.0, "country": 1.0}
_COSTS = Costs(
    Memo(lambda step: None if step[2] & BIT.get(step[1], 0) else 0.0),
    Memo(lambda used: sum(cost for label, cost in _LACKING.items() if not used & BIT[label])),
)
EARLINESS = 0.01  # for each token that follows: of two cities, the later is the town


class PhraseSpans(Spans):
    costs = _COSTS

    def __init__(self, gazetteer: "CountryGazetteer", tokens: Sequence[Token]) -> None:
        super().__init__(gazetteer, tokens)
        phrases = len(set(self.stops))
        self._lacks_commas = phrases <= 2 and self.size > 2 * phrases
        self._starts = [0] * self.size  # where each token's phrase starts
        for at in range(1, self.size):
            self._starts[at] = at if tokens[at].opens else self._starts[at - 1]
        # From the end, since each part of a town is known by the one that follows it.
        self._town: dict[int, list[Span]] = {}
        for at in reversed(range(self.size)):
            found = self._postcodes(at) if self.is_number[at] else self._names(at)
            if spans := [
                (label, end, cost + EARLINESS * (self.size - end)) for label, end, cost in found
            ]:
                self._town[at] = spans

    def sure(self, at: int) -> Iterator[Span]:
        yield from self._town.get(at, ())
        stop = self.stops[at]
        yield "phrase", next((end for end in range(at + 1, stop) if end in self._town), stop), 0.0

    def _begins(self, at: int, *labels: str) -> bool:
        return any(span[0] in labels for span in self._town.get(at, ()))

    @cached_property
    def _city_ends(self) -> dict[int, list[int]]:
        """For each token, where the listed or learned cities that start there end."""
        country = self.country
        found: dict[int, list[int]] = {}
        for at in range(self.size):
            for end in range(at + 1, min(self.stops[at], at + LONGEST_NAME) + 1):
                words = self.words[at:end]
                if self.is_number[end - 1]:
                    break
                if (
                    "".join(words) in country.cities
                    or self.gazetteer.has_city[country.city_key(words)]
                ) and country.town_end(words) == len(words):
                    found.setdefault(at, []).append(end)
        return found

    def _follows_a_city(self, at: int) -> bool:
        return any(at in ends for ends in self._city_ends.values())

    def _follows_a_town(self, at: int) -> bool:
        is_named = self._follows_a_city(at) or self.country.states.ending(self.tokens, at)
        return bool(is_named) and not self.tokens[at].opens

    def _postcodes(self, at: int) -> Iterator[Span]:
        token, stop = self.tokens[at], self.stops[at]
        for end in self.postcode_ends(at):
            if end == at + 1 or self._follows_a_town(at) or (at and token.opens):
                yield "postcode", end, 0.0
                return
        # Bangalore-68, or a last number with a digit too few or too many.
        if at and stop == at + 1 and token.text.isdigit():
            is_last = stop == self.size or self._begins(stop, "state", "country")
            is_nearly = abs(len(token.text) - self.country.rules.postcode_length) == 1
            is_no_door = len(token.text) > 1 and ("-" in token.joint or not self._lacks_commas)
            if is_last and (is_nearly or (is_no_door and self._follows_a_town(at))):
                yield "postcode", stop, 1.0

    def _names(self, at: int) -> Iterator[Span]:
        country, tokens = self.country, self.tokens
        if found := country.postcode_words.at(tokens, at):
            spans = self._town.get(found[0], ())
            yield from (
                ("postcode", end, cost - 0.005) for label, end, cost in spans if label == "postcode"
            )
        if self.country_end(at) == self.stops[at] and (
            tokens[at].opens or self.is_number[at - 1] or self._follows_a_town(at)
        ):
            yield "country", self.stops[at], 0.0
        if (found := country.states.at(tokens, at)) and self._is_state(at, *found):
            yield "state", found[0], -0.001 * (found[0] - at)  # the longest of its names
        for end in self._city_ends.get(at, ()):
            for last in self.with_ending(end):
                is_last = last == self.size or last in self._town
                if last > end and (not is_last or self.gazetteer.is_named(self.words[at:last])):
                    continue  # A taluk among the other phrases is one more locality.
                if (cost := self._city_cost(at, last)) is not None and not self.is_number[last - 1]:
                    yield "city", last, cost + (1.6 if last > end else 0.0) - 0.001 * (last - at)
        # Whatever stands alone before the state is the city, unless it is a known locality.
        end = next(
            (end for end in range(at + 1, self.stops[at]) if self._begins(end, "state")),
            self.stops[at],
        )
        is_alone = tokens[at].opens and self._begins(end, "state") and at not in self._city_ends
        is_alone = is_alone and not self.gazetteer.is_named(self.words[at:end])
        if is_alone and could_be_city(tokens[at:end], country):
            yield "city", end, 0.3

    def _ends_phrase(self, at: int) -> bool:
        return (
            at == self.size
            or self.tokens[at].opens
            or self._begins(at, "postcode", "country", "state")
        )

    def _is_state(self, start: int, end: int, state: str) -> bool:
        country, tokens = self.country, self.tokens
        if not (end == self.stops[start] or self._begins(end, "postcode", "country")):
            return False
        if self._follows_a_city(start) or (
            self.is_number[start - 1] and self._follows_a_city(start - 1)
        ):
            return True
        if any("".join(self.words[at:end]) in country.cities for at in (start, max(0, start - 1))):
            return False
        is_spelled_out = len(self.words[start]) > 2
        if tokens[start].opens or self.postcode_ends(start - 1):
            return is_spelled_out or end == self.size or self._begins(end, "postcode", "country")
        if not self._begins(end, "postcode") or country.landmarks.at(tokens, self._starts[start]):
            return False
        return is_spelled_out or country.fits_state(self.words[end], state)

    def _city_cost(self, start: int, end: int) -> float | None:
        """By where the name stands in its phrase."""
        country, gazetteer, first = self.country, self.gazetteer, self._starts[start]
        if self._ends_phrase(end) and (first == start or self.postcode_ends(start - 1)):
            return 0.0
        key = country.city_key(self.words[start:end])
        landmark = country.landmarks.at(self.tokens, first)
        last = next(at for at in range(end, self.size + 1) if self._ends_phrase(at))
        is_in_a_name = gazetteer.is_named(self.words[first:last]) or (
            landmark and landmark[0] == start
        )
        if is_in_a_name or not (key in country.cities or gazetteer.is_well_known(key)):
            return None
        if last == end:
            return 0.8 if end == self.size or end in self._town else None
        # Mysore Road, Mumbai-Pune Road and Bangalore South are no cities.
        after = max([end, *self._city_ends.get(end, ())])
        is_part_of_a_name = (
            is_head(self.words[after], country) or self.words[end] in country.directions
        )
        return 1.4 if self._lacks_commas and not is_part_of_a_name else None

    def finish(self, parts: list[Part]) -> tuple[list[Part], bool]:
        """The order is wrong only if the phrases were plainly shuffled or reversed."""
        country, runs = self.country, parts[:1]
        for part in parts[1:]:
            if part.label == runs[-1].label == "phrase" and not part.tokens[0].opens:
                runs[-1].tokens += part.tokens
            else:
                runs.append(part)
        has_number = number_end(self.tokens[: self.stops[0]], 0, country) == self.stops[0]
        cutter = Cutter(self.gazetteer, self._lacks_commas, has_number)
        parts = []
        for run in runs:
            phrases = cutter.cut(run.tokens) if run.label == "phrase" else ()
            parts += [Part(label_of(phrase, country), phrase) for phrase in phrases] or [run]
        _label_by_place(parts, self.gazetteer)
        labels = [part.label for part in parts]
        door = labels.index("number") if "number" in labels else 0
        town_comes_first = labels[0] in TOWN and any(label not in TOWN for label in labels)
        return parts, not town_comes_first and _PAST_THE_DOOR.isdisjoint(labels[:door])


def _label_by_place(parts: list[Part], gazetteer: "CountryGazetteer") -> None:
    """Phrases that no word gives away are told by where they stand."""
    country, labels = gazetteer.country, [part.label for part in parts]

    def is_unsure(part: Part) -> bool:
        words = texts(part.tokens)
        is_sure = gazetteer.is_named(words) or any(is_head(word, country) for word in words)
        return part.label == "locality" and not is_sure

    body = [part for part in parts if part.label not in TOWN]
    could_end_in_city = "city" not in labels and len(body) + ("postcode" in labels) > 1
    if could_end_in_city and is_unsure(body[-1]) and could_be_city(body[-1].tokens, country):
        body[-1].label = "city"
    door = labels.index("number") if "number" in labels[:3] else 0
    for part in filter(is_unsure, parts[:door]):
        part.label = "building"
    is_past_the_door = has_number = False
    for part in parts:
        if part.label == "number" and is_past_the_door:
            first = part.tokens[0].text  # late in an address, N-4 is a zone and not a door
            if has_number or not (first[0].isdigit() or (first.isalpha() and len(first) > 2)):
                part.label = "other"
        has_number |= part.label == "number"
        is_past_the_door |= part.label in _PAST_THE_DOOR
