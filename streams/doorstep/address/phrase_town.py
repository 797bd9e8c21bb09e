"""Takes the postcode, country, state and city out of a list of phrases, wherever they stand."""

from collections.abc import Iterator, Sequence

from doorstep.address.gazetteer import WELL_KNOWN, Gazetteer
from doorstep.address.layout import TOWN
from doorstep.address.phrase_labels import LONGEST_NAME, could_be_city, is_head
from doorstep.address.reading import Part
from doorstep.address.tokens import Token, is_number, texts

# How sure a city's name is to mean the city, by where it stands in its phrase.
_NOT_A_CITY, _INSIDE, _AT_THE_END, _ALONE = range(4)


class TownFinder:
    """The work on one address. Parts with an empty label are still to be read."""

    def __init__(self, gazetteer: Gazetteer, parts: list[Part], lacks_commas: bool) -> None:
        self.gazetteer, self.country = gazetteer, gazetteer.country
        self.parts, self.lacks_commas = parts, lacks_commas

    def take_town(self) -> list[Part]:
        self._take_postcode()
        self._take_country()
        self._take_state()
        self._take_city()
        return self.parts

    def _unread(self) -> Iterator[tuple[int, list[Token]]]:
        for index in range(len(self.parts) - 1, -1, -1):
            if not self.parts[index].label:
                yield index, self.parts[index].tokens

    def _take(self, label: str, index: int, start: int, end: int) -> None:
        tokens = self.parts[index].tokens
        pieces = Part("", tokens[:start]), Part(label, tokens[start:end]), Part("", tokens[end:])
        self.parts[index : index + 1] = [piece for piece in pieces if piece.tokens]

    def _label_at(self, index: int) -> str | None:
        return self.parts[index].label if 0 <= index < len(self.parts) else None

    def _take_postcode(self) -> None:
        country = self.country
        for index, tokens in self._unread():
            for end in range(len(tokens), 0, -1):
                word = tokens[end - 1].text
                if not word[-1].isdigit() and not is_number(word):
                    continue
                if country.postcode.fullmatch(word):
                    start = end - 1
                elif end > 1 and self._is_spaced_postcode(index, end):
                    start = end - 2
                elif self._is_broken_postcode(index, end):
                    start = end - 1
                else:
                    continue
                for before in range(max(0, start - 2), start):
                    if (found := country.postcode_words.at(tokens, before)) and found[0] == start:
                        start = before
                self._take("postcode", index, start, end)
                return

    def _is_spaced_postcode(self, index: int, end: int) -> bool:
        tokens = self.parts[index].tokens
        first, second = texts(tokens[end - 2 : end])
        return (
            len(first) == len(second)
            and bool(self.country.postcode.fullmatch(first + second))
            and (self._ends_with_town(tokens[: end - 2]) or (index > 0 and end == 2))
        )

    def _is_broken_postcode(self, index: int, end: int) -> bool:
        """Bangalore-68, or a last number with a digit too few or too many."""
        tokens = self.parts[index].tokens
        last = tokens[end - 1]
        if index < len(self.parts) - 1 or end < len(tokens) or not last.text.isdigit():
            return False
        if abs(len(last.text) - self.country.postcode_length) == 1:
            return index > 0 or end > 1
        is_no_door = len(last.text) > 1 and ("-" in last.joint or not self.lacks_commas)
        return is_no_door and self._ends_with_town(tokens[:-1])

    def _city_end(self, tokens: Sequence[Token], start: int) -> int | None:
        country = self.country
        if tokens[start].text[0].isdigit():
            return None
        for end in range(min(len(tokens), start + LONGEST_NAME), start, -1):
            words = texts(tokens[start:end])
            if (
                "".join(words) in country.cities
                or country.city_key(words) in self.gazetteer.by_city
            ):
                return end
        return None

    def _ends_with_city(self, tokens: Sequence[Token]) -> bool:
        starts = range(max(0, len(tokens) - LONGEST_NAME), len(tokens))
        return any(self._city_end(tokens, start) == len(tokens) for start in starts)

    def _ends_with_town(self, tokens: Sequence[Token]) -> bool:
        states = (self.country.states.at(tokens, start) for start in range(len(tokens)))
        return self._ends_with_city(tokens) or any(
            found and found[0] == len(tokens) for found in states
        )

    def _take_country(self) -> None:
        for index, tokens in self._unread():
            found = self.country.names.at(tokens, len(tokens) - 1)
            if found and (len(tokens) == 1 or self._ends_with_town(tokens[:-1])):
                self._take("country", index, len(tokens) - 1, len(tokens))
                return

    def _take_state(self) -> None:
        for index, tokens in self._unread():
            for start in range(len(tokens)):
                found = self.country.states.at(tokens, start)
                if found and self._is_state(index, start, found[0]):
                    self._take("state", index, start, found[0])
                    return

    def _is_state(self, index: int, start: int, end: int) -> bool:
        tokens = self.parts[index].tokens
        before = tokens[:start] or (self.parts[index - 1].tokens if index else [])
        is_also_city = any(
            "".join(texts(tokens[at:end])) in self.country.cities
            for at in (start, max(0, start - 1))
        )
        if end == len(tokens) and self._ends_with_city(before):
            return True
        if is_also_city or end < len(tokens):
            return False
        is_spelled_out = len(tokens[start].text) > 2
        before_postcode = self._label_at(index + 1) == "postcode"
        if start == 0:
            return is_spelled_out or before_postcode or index == len(self.parts) - 1
        if not before_postcode or self.country.landmarks.at(tokens, 0):
            return False
        found, postcode = self.country.states.at(tokens, start), self.parts[index + 1].tokens[0]
        return is_spelled_out or bool(found and self.country.fits_state(postcode.text, found[1]))

    def _take_city(self) -> None:
        best = _NOT_A_CITY, 0, 0, 0
        for index, tokens in self._unread():
            closes = self._label_at(index + 1) in (None, *TOWN)
            for start in range(len(tokens)) if closes or self.lacks_commas else (0,):
                end = self._city_end(tokens, start)
                if end and (rank := self._rank(tokens, start, end, closes)) > best[0]:
                    best = rank, index, start, end
            # Whatever stands alone before the state is the city, known or not.
            if (
                not best[0]
                and self._label_at(index + 1) == "state"
                and could_be_city(tokens, self.country)
            ):
                best = _ALONE, index, 0, len(tokens)
            if best[0] == _ALONE:
                break
        if best[0]:
            self._take("city", *best[1:])

    def _rank(self, tokens: list[Token], start: int, end: int, closes: bool) -> int:
        country, gazetteer = self.country, self.gazetteer
        if end - start == len(tokens):
            return _ALONE
        key = country.city_key(texts(tokens[start:end]))
        is_sure = (
            key in country.cities
            or gazetteer.addresses(gazetteer.by_city.get(key, ())) >= WELL_KNOWN
        )
        landmark = country.landmarks.at(tokens, 0)
        if not is_sure or gazetteer.named(texts(tokens)) or (landmark and landmark[0] == start):
            return _NOT_A_CITY
        if end == len(tokens):
            return _AT_THE_END if closes else _NOT_A_CITY
        following = tokens[end].text  # Mysore Road and Bangalore South are no cities
        is_part_of_a_name = is_head(following, country) or following in country.directions
        return _INSIDE if self.lacks_commas and not is_part_of_a_name else _NOT_A_CITY
