"""Finds the components where addresses are a list of phrases, as in India.

The town is taken out first. What is left stays in the customer's order, and each phrase is
labelled by its first or last word.
"""

from collections.abc import Iterator, Sequence

from doorstep.address.gazetteer import Gazetteer
from doorstep.address.reading import Part
from doorstep.address.tokens import Token, is_number, is_ordinal, texts

TOWN = ("city", "state", "postcode", "country")
LONGEST_NAME = 4  # words


class PhraseParser:
    """The work on one address. Parts with an empty label are still to be read."""

    def __init__(self, gazetteer: Gazetteer, tokens: Sequence[Token]) -> None:
        self.gazetteer, self.country = gazetteer, gazetteer.country
        self.parts: list[Part] = []
        for token in tokens:
            if token.opens or not self.parts:
                self.parts.append(Part("", []))
            self.parts[-1].tokens.append(token)
        self.lacks_commas = len(self.parts) <= 2 and len(tokens) > 2 * len(self.parts)

    def parse(self) -> list[Part]:
        self._take_postcode()
        self._take_country()
        self._take_state()
        self._take_city()
        parts = []
        for part in self.parts:
            if part.label:
                parts.append(part)
            else:
                parts += [Part(self._label(phrase), phrase) for phrase in self._cut(part.tokens)]
        self.parts = parts
        self._name_the_rest()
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
        is_dashed = "-" in last.joint and len(last.text) > 1
        return is_dashed and self._ends_with_town(tokens[:-1])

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
        return is_spelled_out and before_postcode and not self.country.landmarks.at(tokens, 0)

    def _take_city(self) -> None:
        country = self.country
        best: tuple[int, int, int, int] | None = None
        for index, tokens in self._unread():
            closes = self._label_at(index + 1) in (None, *TOWN)
            for start in range(len(tokens)) if closes or self.lacks_commas else (0,):
                end = self._city_end(tokens, start)
                if not end:
                    continue
                if end - start == len(tokens):
                    rank = 3
                elif end == len(tokens) and closes:
                    # Greater Noida stays whole, and so does Near Bangalore.
                    rank = 0 if self._is_name(tokens) or self._only_a_marker(tokens[:start]) else 2
                elif self.lacks_commas and end < len(tokens):
                    following = tokens[end].text
                    rank = int(not self._is_head(following) and following not in country.directions)
                else:
                    rank = 0
                if rank and (best is None or rank > best[0]):
                    best = rank, index, start, end
            if best and best[0] == 3:
                break
            # Whatever stands alone before the state is the city, known or not.
            if not best and self._label_at(index + 1) == "state" and self._could_be_city(tokens):
                best = 3, index, 0, len(tokens)
                break
        if best:
            self._take("city", *best[1:])

    def _only_a_marker(self, tokens: Sequence[Token]) -> bool:
        found = self.country.landmarks.at(tokens, 0)
        return bool(found and found[0] == len(tokens))

    def _is_head(self, word: str) -> bool:
        country = self.country
        word = country.same.get(word, word)
        return word in country.suffixes or word in country.localities or word in country.buildings

    def _is_name(self, tokens: Sequence[Token]) -> bool:
        return self.country.name_key(texts(tokens)) in self.gazetteer.by_name

    def _could_be_city(self, tokens: Sequence[Token]) -> bool:
        return (
            len(tokens) <= LONGEST_NAME
            and not any(token.text[0].isdigit() or is_number(token.text) for token in tokens)
            and self._label(tokens) == "locality"
        )

    def _is_floor(self, tokens: Sequence[Token], at: int) -> bool:
        word = self.country.same.get(tokens[at].text, tokens[at].text)
        return is_ordinal(word) or word in self.country.floor_names

    def _number_end(self, tokens: Sequence[Token], start: int) -> int:
        """Past a door number with its words: 27, Plot No 5, G 24, 31 & 34. None is `start`."""
        country = self.country
        end = start
        for at in range(start, len(tokens)):
            word = tokens[at].text
            is_letters = len(word) <= 2 and word.isascii() and word not in country.floors
            if is_number(word) or (end == at > start and is_letters and word != "&" and at + 1 == len(tokens)):
                end = at + 1
            elif not (is_letters or word in country.number_words or word in country.plot_words):
                break
        return end

    def _cut(self, tokens: list[Token]) -> Iterator[list[Token]]:
        """Cuts a phrase only where another clearly begins."""
        start = 0
        while start < len(tokens):
            end = start + self._first_phrase(tokens[start:])
            yield tokens[start:end]
            start = end

    def _first_phrase(self, tokens: list[Token]) -> int:
        country, size = self.country, len(tokens)
        if size == 1:
            return 1
        if country.landmarks.at(tokens, 0) or country.care_of.at(tokens, 0):
            starts = range(3, size) if self.lacks_commas else ()
            return next((start for start in starts if self._is_name(tokens[start:])), size)
        end = self._number_end(tokens, int(tokens[0].text in country.units))
        if end == size:
            return size
        if end and is_number(tokens[end - 1].text) and self._number_stands_alone(tokens, end):
            return end
        if self.lacks_commas:
            for end in range(min(size, LONGEST_NAME), 0, -1):
                if self._is_name(tokens[:end]) and (
                    end == size or not self._is_head(tokens[end].text)
                ):
                    return end
        return next((at for at in range(1, size) if self._starts_phrase(tokens, at)), size)

    def _number_stands_alone(self, tokens: list[Token], end: int) -> bool:
        """True of 418 Lakeview Residency, but not of 80 Feet Road or 4 Cross."""
        following = self.country.same.get(tokens[end].text, tokens[end].text)
        if (
            self._is_head(following)
            or following in ("feet", "&")
            or following in self.country.floors
        ):
            return False
        first = tokens[0].text
        return (
            self.lacks_commas
            or first in self.country.units
            or not any(
                self._number_end(part.tokens, 0) == len(part.tokens) for part in self.parts[:1]
            )
        )

    def _starts_phrase(self, tokens: list[Token], at: int) -> bool:
        country, word, before = self.country, tokens[at].text, tokens[at - 1].text
        following = tokens[at + 1].text if at + 1 < len(tokens) else ""
        if found := country.landmarks.at(tokens, at) or country.care_of.at(tokens, at):
            return found[0] < len(tokens) and not self._is_head(tokens[found[0]].text)
        if following in country.floors and self._is_floor(tokens, at):
            return before not in ("&", "and") and not self._is_floor(tokens, at - 1)
        if before in country.floors and at > 1:
            return True
        if self._is_head(word):
            return False
        if not self.lacks_commas:  # only where a comma is plainly missing
            is_two = self._is_head(before) and at > 1 and self._is_name(tokens[at:])
            return is_two and not is_ordinal(word) and not self._is_name(tokens)
        if self._is_head(before):
            takes_number = country.same.get(before, before) in country.localities
            return at > 1 and not (takes_number and is_number(word) and len(word) <= 2)
        is_door = is_number(word) and not self._is_head(following) and len(before) > 2
        return is_door or is_ordinal(word) or self._is_name(tokens[at:])

    def _label(self, tokens: Sequence[Token]) -> str:
        country = self.country
        words = [country.same.get(token.text, token.text) for token in tokens]
        if country.care_of.at(tokens, 0):
            return "care_of"
        if country.po_boxes.at(tokens, 0):
            return "po_box"
        is_initials = (
            len(words) == 2 and len(tokens[0].text) == 2 and words[1] in country.localities
        )
        if (country.landmarks.at(tokens, 0) and not is_initials) or words[-1] == "opposite":
            return "landmark"
        if "floor" in words or (len(words) == 1 and words[0] == "basement"):
            return "floor"
        if (
            words[0] in country.units
            and len(words) > 1
            and self._number_end(tokens, 1) == len(words)
        ):
            return "unit"
        if self._number_end(tokens, 0) == len(tokens):
            return "number"
        for word in reversed(words):
            if word in country.suffixes and (
                word != "main" or word is not words[0] or len(words) == 1
            ):
                return "street"
            if word in country.buildings:
                return "building"
            if word in country.localities:
                break
        return "other" if "@" in words[0] else "locality"

    def _is_sure_locality(self, part: Part) -> bool:
        return self._is_name(part.tokens) or any(self._is_head(token.text) for token in part.tokens)

    def _name_the_rest(self) -> None:
        """Phrases that no word gives away are told by their place."""
        parts = self.parts
        body = [part for part in parts if part.label not in TOWN]
        labels = [part.label for part in parts]
        if body and "city" not in labels and (len(body) > 1 or "postcode" in labels):
            last = body[-1]
            if self._could_be_city(last.tokens) and not self._is_sure_locality(last):
                last.label = "city"
        door = next((at for at, part in enumerate(parts) if part.label == "number"), 0)
        for part in parts[:door]:
            if part.label == "locality" and not self._is_sure_locality(part):
                part.label = "building" if door < 3 else part.label
        is_past_the_door = has_number = False
        for part in parts:
            if part.label == "number" and is_past_the_door:
                first = part.tokens[0].text
                if has_number or not (first[0].isdigit() or (first.isalpha() and len(first) > 2)):
                    part.label = "other"
            has_number |= part.label == "number"
            is_past_the_door |= part.label in ("street", "locality", *TOWN)


def parse_phrases(gazetteer: Gazetteer, tokens: Sequence[Token]) -> tuple[list[Part], bool]:
    """The parts as they came, and False if they were plainly shuffled or reversed."""
    parts = PhraseParser(gazetteer, tokens).parse()
    labels = [part.label for part in parts]
    before_the_door = labels[: labels.index("number")] if "number" in labels else []
    town_comes_first = labels[:1] in (["city"], ["state"], ["postcode"]) and not {*labels} <= {
        *TOWN
    }
    return parts, not town_comes_first and {*before_the_door}.isdisjoint(
        ("street", "locality", *TOWN)
    )
