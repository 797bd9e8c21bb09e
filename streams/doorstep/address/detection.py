"""Finds an address's country in its text: by a name, by signs, and by what the gazetteer holds."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import regex
from rapidfuzz.distance import OSA

from doorstep.address.countries import (
    UNKNOWN,
    Country,
    countries,
    country_names,
    country_rules,
    world,
)
from doorstep.address.countries.markers import Markers, groups, items
from doorstep.address.result import Candidate
from doorstep.address.text.tokens import Memo, Token, folded_words, is_number, is_ordinal, texts

if TYPE_CHECKING:
    from doorstep.gazetteer import Gazetteer

# What each sign is worth. The history's usual country gets its share of the first.
USUAL_COUNTRY = 2.5
DEFAULT_COUNTRY = 1.0
STATE_AND_POSTCODE = 6.0
TOWN_AND_POSTCODE = 6.0
NAME = 4.5  # of the country, or of one of its large cities
POSTCODE_ALONE = {5: -0.25, 6: 1.0}  # by its length, where the atlas has it but not the town
FAMILIAR_WORD = 1.5  # for each word that only one country's history holds
# A few strays are too little history to know what words a country lacks.
RIVAL_SHARE = 0.01
# The gazetteer is asked only about countries that are at most this far behind.
WITHIN_REACH = 4.5
LONGEST_TOWN = 3  # words
_LETTER = regex.compile(r"[^\P{L}\p{Latin}]")


@cache
def _typical_words() -> dict[str, dict[str, float]]:
    """For each word of the files, the countries that it speaks for. A shared word says less."""
    holders = defaultdict(list)
    for country in (*countries(), country_rules(UNKNOWN)):
        tables = country.suffixes, country.prefixes, country.localities, country.abbreviations
        own = {
            *country.units,
            *country.plot_words,
            *country.po_boxes.first_words,
            *country.town_endings,
        }
        for word in own.union(*tables):
            holders[word].append(country.code)
    default = {
        word for country in countries() if country.rules.is_default for word in country.words
    }
    found = {}
    for word, codes in holders.items():
        codes = [code for code in codes if code != UNKNOWN] or codes
        if len(word) > 2 and word not in default:
            found[word] = dict.fromkeys(codes, 1.5 if len(codes) == 1 else 0.8)
    return found


@cache
def _doubtful_names() -> Markers:
    return Markers.listed(world()["also_places"])


@cache
def _large_cities() -> dict[str, str]:
    listed = groups(world()["cities"])
    return {" ".join(folded_words(name)): code.strip() for names, code in listed for name in names}


class Detector:
    def __init__(self, gazetteer: "Gazetteer") -> None:
        self._gazetteer = gazetteer
        sizes = {code: store.facts["addresses"] for code, store in gazetteer.learned.items()}
        self._shares = {code: size / (sum(sizes.values()) or 1) for code, size in sizes.items()}
        self._learned = [code for code, share in self._shares.items() if share >= RIVAL_SHARE]
        self._rules = {country.code: country for country in (*countries(), country_rules(UNKNOWN))}
        self._rules |= {code: store.country for code, store in gazetteer.learned.items()}
        is_one = len(self._learned) == 1 and self._rules[self._learned[0]].has_numbered_streets
        self.home = self._learned[0] if is_one else None
        self._states = defaultdict(list)
        for country in self._rules.values():
            for word in country.states.first_words:
                self._states[word].append(country)
        self._words = Memo(self._signs_in_word)

    def country_of(self, tokens: Sequence[Token], weighed: list[Candidate] | None = None) -> str:
        named, is_sure = self._named(tokens)
        decided = (
            named if is_sure else self.by_state_and_postcode(tokens) or self._at_home(tokens, named)
        )
        if decided and weighed is None:
            return decided
        signs = self._weigh(tokens, named)
        chosen = decided or max(signs, key=lambda code: sum(signs[code].values()))
        if weighed is not None:
            ranked = sorted(signs.items(), key=lambda item: -sum(item[1].values()))
            weighed += [Candidate(code, dict(parts), code == chosen) for code, parts in ranked[:3]]
        return chosen

    def _named(self, tokens: Sequence[Token]) -> tuple[str | None, bool]:
        """The country at the end of the text or before its last postcode, and whether surely."""
        size = len(tokens) - (len(tokens) > 2 and tokens[-1].text.isdigit())
        if not (found := country_names().ending(tokens, size)) or not (start := found[0]):
            return None, False
        code, first, before = found[1], tokens[start], tokens[start - 1].text
        is_set_apart = first.opens or is_number(before) or before in self._states
        is_state = any(
            c.states.ending(tokens, size) for c in self._rules.values() if c.code != code
        )
        if len(first.text) <= 3 and start + 1 == size:
            is_code = size == len(tokens) and is_set_apart and (first.raw.isupper() or first.opens)
            is_word = any(first.text in country.same for country in countries()) and not first.opens
            return (
                (code, not is_state and code in self._rules)
                if is_code and not is_word
                else (None, False)
            )
        if _doubtful_names().at(tokens, start) or is_state:
            phrases = sum(token.opens for token in tokens[:start])
            is_street = is_number(before) or any(
                before in country.suffixes for country in countries()
            )
            return (code if first.opens and phrases > 1 and not is_street else None), False
        is_after_a_town = any(self._gazetteer[c].has_city[before] for c in self._learned)
        return (code, True) if is_set_apart or is_after_a_town else (None, False)

    def by_state_and_postcode(self, tokens: Sequence[Token]) -> str | None:
        for at in range(len(tokens) - 2, -1, -1):
            for country in self._states.get(tokens[at].text, ()):
                if self._as_state(tokens, at, country) == STATE_AND_POSTCODE:
                    return country.code
        return None

    def _at_home(self, tokens: Sequence[Token], named: str | None) -> str | None:
        """A history of one country holds nearly every word of an address there."""
        if named or len(self._learned) != 1:
            return None
        forms = self._gazetteer[self._learned[0]].vocabulary.forms
        words = [
            t.text
            for at, t in enumerate(tokens)
            if not t.text.isdigit() or (at and len(t.text) > 4)
        ]
        new = [word for word in words if word not in forms]
        is_familiar = len(words) > 2 and 4 * len(new) <= len(words) and all(map(str.isalpha, new))
        is_foreign = any(self._words[word] or word in self._states for word in new)
        return self._learned[0] if is_familiar and not is_foreign else None

    def _signs_in_word(self, word: str) -> dict[str, float]:
        signs = defaultdict(float, _typical_words().get(word, {}))
        glued = [c.code for c in self._rules.values() if c.unglued(word)[1] and len(word) > 6]
        glued = [code for code in glued if code != UNKNOWN] or glued
        for code in glued:
            signs[code] += 1.0
        if _LETTER.search(word):
            scripts = {c.code: items(c.rules.scripts) for c in countries()}
            own = [
                code
                for code, names in scripts.items()
                if any(regex.search(rf"\p{{{n}}}", word) for n in names)
            ]
            signs.update(
                dict.fromkeys(
                    own or [c.code for c in self._rules.values() if c.rules.keeps_text], 3.0
                )
            )
        return signs

    def _weigh(self, tokens: Sequence[Token], named: str | None) -> dict[str, dict[str, float]]:
        signs: dict[str, dict[str, float]] = {code: defaultdict(float) for code in self._rules}
        words, size = texts(tokens), len(tokens)
        states: dict[str, str] = {}
        for at, word in enumerate(words):
            for code, weight in self._words[word].items():
                signs[code]["words"] = min(4.5, signs[code]["words"] + weight)
            for country in self._states.get(word, ()):
                as_state = self._as_state(tokens, at, country)
                if as_state > signs[country.code]["state"]:
                    signs[country.code]["state"] = as_state
                    states[country.code] = country.state_forms.get(word, "")
            holders = [c for c in self._learned if self._gazetteer[c].vocabulary.count(word) > 1]
            if len(holders) == 1 and (
                len(self._learned) > 1 or self._rules[holders[0]].rules.keeps_text
            ):
                signs[holders[0]]["familiar"] = min(
                    4.5, signs[holders[0]]["familiar"] + FAMILIAR_WORD
                )
        numbers = [at for at, word in enumerate(words) if is_number(word)]
        postcodes = {}
        for code, country in self._rules.items():
            signs[code]["history"] = USUAL_COUNTRY * self._shares.get(code, 0)
            is_default = country.rules.is_default and code not in self._learned
            signs[code]["history"] += DEFAULT_COUNTRY * is_default
            signs[code]["postcode"], postcodes[code] = self._postcode(tokens, numbers, country)
            if numbers and size > 1:
                signs[code]["layout"] = self._layout(tokens, numbers[0], country)
        names = self._town_names(tokens)
        city = next(
            filter(None, (_large_cities().get(" ".join(words[a:b])) for a, b in names)), None
        )
        for sign, found in (("name", named), ("city", city)):
            if found:  # A country with no rules here has the signs of the general grammar.
                signs.setdefault(found, dict(signs[UNKNOWN]))[sign] = NAME
        so_far = {code: sum(parts.values()) for code, parts in signs.items()}
        best, leading = max(so_far.values()), -math.inf
        rivals = [code for code in self._rules if so_far[code] >= best - WITHIN_REACH]
        for code in sorted(rivals, key=so_far.__getitem__, reverse=True) if rivals[1:] else ():
            if so_far[code] + TOWN_AND_POSTCODE < leading:
                break  # No town could make it win, and its atlas is slow to unpack.
            town = states.get(code, ""), postcodes[code]
            signs[code]["town"] = self._town(words, names, self._rules[code], *town)
            leading = max(leading, so_far[code] + signs[code]["town"])
        return signs

    def _layout(self, tokens: Sequence[Token], at: int, country: Country) -> float:
        """By where its first number stands. Only phrases part the door number from what follows."""
        if at == 0:
            return float(
                country.is_number_first and tokens[1].opens != country.has_numbered_streets
            )
        ends_the_line = not any(t.opens for t in tokens[1 : at + 1]) and at + 1 < len(tokens)
        is_door = ends_the_line and (tokens[at + 1].opens or is_number(tokens[at + 1].text))
        is_announced = any(
            tokens[at - 1].text in c.announcing_words or tokens[at - 1].text in c.units
            for c in countries()
        )
        fits = not country.is_number_first or country.code == UNKNOWN
        return 0.0 if is_announced or not is_door else 1.5 if fits else -1.0

    def _postcode(
        self, tokens: Sequence[Token], numbers: list[int], country: Country
    ) -> tuple[float, str]:
        """A longer shape is less likely a house number or another country's postcode."""
        best = 0.0, ""
        for at in numbers:
            word, following = (
                tokens[at].text,
                "".join(t.text for t in tokens[at + 1 : at + 2] if not t.opens),
            )
            is_word = is_ordinal(following) or (following in self._states and at + 2 == len(tokens))
            joined = f"{word} {following}" if not is_word and len(following) <= 3 else ""
            if parts := country.split_postcode(joined) or country.split_postcode(word):
                is_whole = (
                    country.rules.needs_whole_postcode and parts[1] and (at or not word.isdigit())
                )
                is_long = (
                    len(parts[0]) > 4 and at and (country.code != UNKNOWN or len(parts[0]) == 5)
                )
                weight = (3.0 if word.isdigit() else 7.5) if is_whole else 3.0 if is_long else 0.5
                best = max(best, (weight, parts[0])) if at or is_whole else best
            elif at and len(word) + 1 == country.rules.postcode_length and word.isdigit():
                best = max(best, (0.0, "0" + word))  # spreadsheets drop leading zeros
        return best

    def _town_names(self, tokens: Sequence[Token]) -> list[tuple[int, int]]:
        """The runs of words that could name a town, last first. Delhi St is a street."""
        size, found = len(tokens), []
        first = next((at for at in range(1, size) if tokens[at].opens), 0)
        for end in range(size, first, -1):
            following = "" if end == size or tokens[end].opens else tokens[end].text
            if not any(following in c.suffixes for c in countries() if c.has_numbered_streets):
                found += [(start, end) for start in range(max(first, end - LONGEST_TOWN), end)]
        return found

    def _town(
        self,
        words: list[str],
        names: list[tuple[int, int]],
        country: Country,
        state: str,
        postcode: str,
    ) -> float:
        if self._learned and not (postcode or state or country.code in self._learned):
            # Too unlikely to be worth unpacking its atlas.
            return 3.0 * any("".join(words[start:end]) in country.cities for start, end in names)
        gazetteer, best = self._gazetteer[country.code], 0.0
        coded = {place.town.city for place in gazetteer.towns.coded[postcode]}
        for start, end in names:
            key = country.city_key(words[start:end])
            for city in coded:  # with a slip in it, or cut short as Frankfurt is
                if OSA.distance(key, city[: max(len(key), 7)]) <= len(key) // 6:
                    return TOWN_AND_POSTCODE
            is_last = end + 2 >= len(words) and start > 1
            if gazetteer.has_city[key] or "".join(words[start:end]) in country.cities:
                best = max(best, 3.0 + 2.0 * bool(state and country.is_in_state(key, state)))
            elif is_last and gazetteer.towns.in_state(gazetteer.towns.named[key], state):
                best = max(best, 3.0 if state else 1.0)
        if not (postcode and gazetteer.atlas):
            return best
        if coded and not any(words[start].isalpha() for start, _ in names):
            return 0.5
        # Countries share postcodes' shapes, so it tells against an atlas to lack it or its town.
        return best - 2.0 if not coded else best or POSTCODE_ALONE.get(len(postcode), -2.0)

    def _as_state(self, tokens: Sequence[Token], at: int, country: Country) -> float:
        if not (found := country.states.at(tokens, at)):
            return 0.0
        end, state = found
        following = tokens[end].text if end < len(tokens) else ""
        is_suffix = tokens[at].text in country.suffixes
        if country.state_prefixes[state] and country.split_postcode(following):
            is_word = len(following) < 5 and following.isdigit() and not tokens[at].raw[0].isupper()
            return (
                STATE_AND_POSTCODE if country.fits_state(following, state) and not is_word else 3.0
            )
        is_last = not following or (following.isdigit() and end + 1 == len(tokens))
        if not is_last and not tokens[end].opens:
            return 0.0
        follows_a_town = sum(token.opens for token in tokens[:at]) > 1 and not is_number(
            tokens[at - 1].text
        )
        if (
            is_last
            and follows_a_town
            and country.state_prefixes[state]
            and len(tokens[at].text) > 3
        ):
            return 7.5
        # A code that only exports write says little, where customers spell the state out.
        is_rare = len(tokens[at].text) == 2 and len(state) > 3
        return 1.0 if is_suffix or is_rare else 4.0 if is_last else 1.5
