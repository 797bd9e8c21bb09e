"""A country's grammar: the content of its file, as tables keyed by folded words."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from string import digits

import jellyfish
import msgspec

from doorstep.address.countries.markers import Markers, folded, groups, items, standards
from doorstep.address.text.tokens import Memo, fold, folded_words, is_number, tokenize

TOWN = ("city", "state", "postcode", "country")
# Shorter names that differ by a vowel are as likely to be two places.
SHORTEST_TRANSLITERATED = 8
_DOUBLES = re.compile(r"(\D)(?=\1)")
_VOWELS_AND_DOUBLES = re.compile(r"(?<=.)[aeiou]|(.)(?=\1)")


class Words(msgspec.Struct, kw_only=True):
    """Lists part at commas, and groups at semicolons or line ends."""

    names: str = ""
    states: str = ""
    cities: str = ""
    town_endings: str = ""
    suffixes: str = ""
    rare_suffixes: str = ""
    glued_suffixes: str = ""
    prefixes: str = ""
    directions: str = ""
    routes: str = ""
    abbreviations: str = ""
    same_words: str = ""
    units: str = ""
    bare_units: str = ""
    floors: str = ""
    floor_names: str = ""
    measures: str = ""
    number_words: str = ""
    number_additions: str = ""
    plot_words: str = ""
    spelled_numbers: str = ""
    corners: str = ""
    postcode_words: str = ""
    care_of: str = ""
    po_boxes: str = ""
    unlisted_boxes: str = ""
    box_routes: str = ""
    delivery_lines: str = ""
    notes: str = ""
    landmarks: str = ""
    buildings: str = ""
    building_prefixes: str = ""
    localities: str = ""
    locality_prefixes: str = ""
    common_words: str = ""


class Rules(Words, forbid_unknown_fields=True, kw_only=True):
    """The whole file. docs/countries.md describes each key."""

    code: str
    format: str
    postcode: str
    territories: str = ""
    scripts: str = ""
    is_default: bool = False
    keeps_text: bool = False
    postcode_joint: str = ""
    postcode_length: int = 0
    needs_whole_postcode: bool = False
    towns_share_postcodes: bool = False
    has_house_names: bool = False
    lower_case_numbers: bool = False
    unit_joint: str = ""
    plain_unit: str = "Unit"
    floor_format: str = ""
    small_words: str = ""
    locality_endings: str = ""
    plain_spellings: str = ""
    sound_alikes: str = ""
    transliterations: str = ""
    public_places: str = ""
    near_town_km: float = 30
    accept_radius_m: float = 0
    atlas_unplaced: str = ""
    atlas_suffix: str = ""
    atlas_hints: list[str] = []
    atlas_firms: bool = False


def _prefixes(text: str) -> dict[str, tuple[str, ...]]:
    """The postcode prefixes of each group, from ranges such as `010-027 055`."""

    def spelled_out(first: str, last: str) -> list[str]:
        numbers = range(int(first), int(last) + 1) if last else ()
        return [str(number).zfill(len(first)) for number in numbers] or [first]

    return {
        names[0]: tuple(p for span in spans.split() for p in spelled_out(*span.partition("-")[::2]))
        for names, spans in groups(text)
    }


def _replacer(pairs: str) -> Callable[[str], str]:
    table = {old: new for old, _, new in (pair.partition(":") for pair in items(pairs))}
    pattern = re.compile("|".join(map(re.escape, table)))
    return (lambda word: pattern.sub(lambda found: table[found[0]], word)) if table else str


class Country:
    def __init__(self, rules: Rules) -> None:
        self.rules, self.code = rules, rules.code
        # Each printed part's line. A * stands for the customer's own phrases, in their order.
        self.line_of = {
            label.strip("~"): number
            for number, line in enumerate(items(rules.format))
            for label in line.split()
        }
        # A ~ keeps a part on the line of whichever part of the town stands before it.
        self.clinging = frozenset(re.findall(r"~(\w+)", rules.format))
        self.order = {label: at for at, label in enumerate(self.line_of)}
        self.has_numbered_streets = "*" not in self.order
        self.is_free_text = rules.keeps_text or not self.has_numbered_streets
        self.is_number_first = self.order.get("number", 0) <= self.order.get("street", 0)
        self.postcode = re.compile(rules.postcode, re.IGNORECASE | re.ASCII)
        self.state_forms = standards(rules.states)
        self.split_postcode = Memo(self._split_postcode).__getitem__
        self.states = Markers(self.state_forms)
        self.state_prefixes = _prefixes(rules.states)
        self.cities = {_squashed(name): city for name, city in standards(rules.cities).items()}
        self.listed_cities = [name for names, _ in groups(rules.cities) for name in names]
        self.town_endings = folded(rules.town_endings)

        self.suffixes = standards(rules.suffixes)
        self.all_suffixes = standards(rules.rare_suffixes) | self.suffixes
        self.glued_suffixes = tuple(sorted(folded(rules.glued_suffixes), key=lambda s: -len(s)))
        self.prefixes = standards(rules.prefixes)
        self.directions = standards(rules.directions)
        self.abbreviations = standards(rules.abbreviations)
        self.units = standards(rules.units)
        self.bare_units = standards(rules.bare_units)
        self.floors = standards(rules.floors)
        self.floor_names = folded(rules.floor_names)
        self.measures = folded(rules.measures)
        self.number_words = folded(rules.number_words)
        self.number_additions = folded(rules.number_additions)
        self.plot_words = folded(rules.plot_words)
        self.spelled_numbers = folded(rules.spelled_numbers)
        self.buildings = folded(rules.buildings)
        self.localities = folded(rules.localities)
        self.locality_endings = tuple(items(rules.locality_endings))
        self.small_words = folded(rules.small_words)
        self.leading_words = self.small_words.union(self.prefixes, self.directions)
        self.corners = Markers.listed(rules.corners)
        self.routes = Markers.listed(rules.routes)
        self.postcode_words = Markers.listed(rules.postcode_words)
        self.care_of = Markers.listed(rules.care_of)
        self.po_boxes = Markers(standards(rules.po_boxes))
        self.unlisted_boxes = Markers.listed(rules.unlisted_boxes)
        self.box_routes = Markers.listed(rules.box_routes)
        self.landmarks = Markers.listed(rules.landmarks)
        # What begins a component that runs on to the end of its phrase.
        self.openers = {
            "care_of": self.care_of,
            "landmark": self.landmarks,
            "po_box": Markers.listed(rules.delivery_lines),
            "other": Markers.listed(rules.notes),
            "building": Markers.listed(rules.building_prefixes),
            "locality": Markers.listed(rules.locality_prefixes),
        }
        markers = (
            *self.openers.values(),
            self.postcode_words,
            self.corners,
            self.po_boxes,
            self.box_routes,
        )
        self.announcing_words = self.number_words.union(
            self.plot_words, self.spelled_numbers, *(each.first_words for each in markers)
        )

        # One spelling for all that mean the same, for comparing names: saint and st, rd and road.
        forms = self.all_suffixes | self.directions | self.abbreviations | self.floors
        forms = self.prefixes | forms | standards(rules.same_words)
        self.same = {word: fold(standard) for word, standard in forms.items()}
        self.longest = {self.same[word]: word for word in sorted(self.same, key=len)}
        self.plain = _replacer(rules.plain_spellings)
        self.canonical = Memo(self._canonical)
        self.in_full: Memo[str, str] = Memo(
            lambda word: self.plain(self.longest.get(self.same.get(word, ""), word))
        )
        self._in_keys = Memo(self._key_word)
        self.sound = Memo(self._sound if rules.sound_alikes else jellyfish.metaphone)
        self._city_prefixes = {
            self.city_key(folded_words(city)): found
            for city, found in _prefixes(rules.cities).items()
        }
        self.is_number = Memo(self._is_number)
        self.transliterated = Memo(self._transliterated)
        self._transliterate = _replacer(rules.transliterations)
        self.public_places = folded(rules.public_places)
        self._respell_sounds = _replacer(rules.sound_alikes)

    @cached_property
    def words(self) -> dict[str, str]:
        """Every word of the file, which is known without any history, with its capitals."""
        text = " ".join(getattr(self.rules, field) for field in Words.__struct_fields__)
        return {token.text: token.raw for token in tokenize(text) if token.text.isalpha()}

    def unglued(self, word: str) -> tuple[str, str]:
        """Hauptstr as its stem and its street type, or else the word and nothing."""
        if word.endswith(self.glued_suffixes):
            suffix = next(each for each in self.glued_suffixes if word.endswith(each))
            if len(word) > len(suffix) + 1 and word not in self.same:
                return word[: -len(suffix)], suffix
        return word, ""

    def _canonical(self, word: str) -> str:
        stem, suffix = self.unglued(word)
        return self.plain(stem + self.same[suffix] if suffix else self.same.get(word, word))

    def _key_word(self, word: str) -> str:
        if not (short := self.same.get(word)) or self.glued_suffixes:
            return self.canonical[word]
        is_usually_short = short in self.suffixes or short in self.directions
        return short if is_usually_short or not short.isalpha() else self.longest[short]

    def _is_number(self, word: str) -> bool:
        return is_number(word) or (
            word[:1].isdigit() and word.lstrip(digits) in self.number_additions
        )

    def _sound(self, word: str) -> str:
        return _VOWELS_AND_DOUBLES.sub("", self._respell_sounds(word))

    def _transliterated(self, name_key: str) -> str:
        """Equal for two ways to write one name in Latin letters: Marathahalli and Marathalli."""
        if len(name_key) < SHORTEST_TRANSLITERATED or not self.rules.transliterations:
            return name_key
        return _DOUBLES.sub("", name_key[0] + self._transliterate(name_key[1:] + "."))

    def name_key(self, words: Sequence[str]) -> str:
        """Equal for two ways to abbreviate or space one name."""
        return "".join(map(self.canonical.__getitem__, words))

    def key_words(self, words: Sequence[str]) -> str:
        """One spelling that still reads as a name: n point rd, mount auburn st, 5th ave."""
        joint = "" if self.glued_suffixes else " "
        return joint.join(map(self._in_keys.__getitem__, words))

    def town_end(self, words: Sequence[str]) -> int:
        """Where a town's own name ends, in Paris CEDEX 08 and Bangalore Urban."""
        if self.town_endings.isdisjoint(words[1:]) or "".join(words) in self.cities:
            return len(words)
        end = next(at for at in range(1, len(words)) if words[at] in self.town_endings)
        is_ending = all(word in self.town_endings or word.isdigit() for word in words[end:])
        return end if is_ending else len(words)

    def city_key(self, words: Sequence[str]) -> str:
        words = words[: self.town_end(words)] if self.town_endings else words
        if listed := self.cities.get("".join(words)):
            words = folded_words(listed)
        # Spelled out, so that "White Hall" and "Whitehall", "Mt Airy" and "Mountairy" are equal.
        return "".join(map(self.in_full.__getitem__, words))

    def _split_postcode(self, text: str) -> tuple[str, str] | None:
        """The part that names an area, and the rest, which narrows it to a few houses."""
        if not (match := self.postcode.fullmatch(text)):
            return None
        rest = match[2] if self.rules.postcode_joint else ""
        return match[1].replace(" ", "").upper(), (rest or "").upper()

    def fits_state(self, postcode: str, state: str) -> bool:
        prefixes = self.state_prefixes.get(state)
        return not prefixes or postcode.upper().startswith(prefixes)

    def fits_city(self, postcode: str, city_key: str) -> bool:
        return not postcode or postcode.startswith(self._city_prefixes.get(city_key) or "")

    def is_in_state(self, city_key: str, state: str) -> bool:
        """As far as the postcodes of the file's cities tell."""
        prefixes = self._city_prefixes.get(city_key)
        return not prefixes or any(self.fits_state(prefix, state) for prefix in prefixes)


def _squashed(name: str) -> str:
    return "".join(folded_words(name))
