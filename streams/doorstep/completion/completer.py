"""From a prefix to suggestions: read it, shortlist the places that fit, and rank them."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
import orjson

from doorstep.arrays import Floats, Ints, Mask, RunModel
from doorstep.completion.beam import Network, beam_search
from doorstep.completion.places import Place, Places
from doorstep.completion.typed import Reading, readings
from doorstep.completion.words import block_of, has_number
from doorstep.errors import DoorstepError
from doorstep.inference import Models

MAX_PREFIX = 200
MAX_SUGGESTIONS = 10
SHORTLIST = 100
# Scores are natural logarithms of odds.
TYPO_COST = 9.0
RESPELLING_COST = 4.0
SAME_POSTCODE_BONUS = 6.0
NEARBY_KM = 2.0
KM_PER_DEGREE = 111.2

Point = tuple[float, float]


class Ranking(TypedDict):
    """A way to order the places that fit, as `ranking.json` holds it."""

    name: str
    network_weight: float
    geographic: float
    cache_width: int


LOOKUP = Ranking(name="lookup", network_weight=0.0, geographic=0.0, cache_width=0)


@dataclass(frozen=True)
class Suggestion:
    """A whole address as one line, and as the fields of a form."""

    text: str
    line1: str
    city: str
    state: str
    postcode: str


class Match(NamedTuple):
    """A place that fits one reading of the prefix."""

    reading: Reading
    row: int
    popularity: float
    fit: float  # how well it agrees with the letters typed and with the bias
    has_typo: bool


class Completer:
    """Safe to share between threads."""

    def __init__(
        self, places: Places, ranking: Ranking = LOOKUP, run_model: RunModel | None = None
    ) -> None:
        self.places = places
        self.ranking = ranking
        self._network = None
        if run_model and ranking["network_weight"]:
            self._network = Network(
                run_model, ranking["cache_width"], ranking["geographic"], ranking["network_weight"]
            )

    @classmethod
    def load(cls, folder: Path, run_model: RunModel | None = None) -> "Completer":
        ranking = orjson.loads((folder / "ranking.json").read_bytes())["served"]
        return cls(Places.load(folder / "places.parquet"), ranking, run_model)

    @classmethod
    def alternatives(cls, bundle: Path, models: Models) -> dict[str, "Completer"]:
        """A completer for every ranking that was validated, served or not."""
        rankings = orjson.loads((bundle / "completion/ranking.json").read_bytes())["all"]
        places = Places.load(bundle / "completion/places.parquet")
        run_model = partial(models.run, "completion")
        return {ranking["name"]: cls(places, ranking, run_model) for ranking in rankings}

    @classmethod
    def of(cls, bundle: Path, models: Models) -> "Completer":
        return cls.load(bundle / "completion", partial(models.run, "completion"))

    def complete(
        self, prefix: str, limit: int = 3, postcode: str | None = None, point: Point | None = None
    ) -> list[Suggestion]:
        """The best completions. A postcode or a point favours places there, and excludes none."""
        return [
            _suggestion(match.reading, self.places.places[match.row])
            for match in self.rank(self.shortlist(prefix, postcode, point), limit)
        ]

    def shortlist(
        self, prefix: str, postcode: str | None = None, point: Point | None = None
    ) -> list[Match]:
        if len(prefix) > MAX_PREFIX:
            raise DoorstepError(f"the prefix is longer than {MAX_PREFIX} characters")
        matches: list[Match] = []
        for reading in readings(_one_line(prefix), self.places.name_keys):
            found = self._matches(reading, postcode, point)
            matches += found
            # "100 Fe" may be 100 Feet Road, but is more likely number 100 of another street.
            if found and not has_number(reading.words[0]) and not reading.splits_number:
                break
        return sorted(matches, key=lambda match: -match.popularity - match.fit)[:SHORTLIST]

    def rank(self, shortlist: list[Match], limit: int) -> list[Match]:
        best = shortlist[:limit]
        if self._network and len(shortlist) > 1:
            lookup_weight = 1 - self._network.weight
            found = beam_search(
                self._network,
                block_of(shortlist[0].reading.number),
                self.places.tokens(np.array([match.row for match in shortlist])),
                np.array([lookup_weight * match.popularity + match.fit for match in shortlist]),
                limit,
            )
            best = [shortlist[index] for index, _ in found]
        return _without_long_shots(best)

    def _matches(self, reading: Reading, postcode: str | None, point: Point | None) -> list[Match]:
        rows, has_typo = self._rows(reading)
        lacks_number = bool(reading.lead) and not reading.ends_in_number
        # Taking the B of "12 B Oak" for a typo would change the house number.
        barred = (self.places.follows_number[rows] & lacks_number) | (
            has_typo & reading.splits_number
        )
        rows, has_typo = rows[~barred], has_typo[~barred]
        popularity = self.places.popularity(rows, block_of(reading.number))
        fit = self._bias(rows, postcode, point) - TYPO_COST * has_typo
        typed = " ".join(reading.words)
        matches = []
        for at in np.argsort(-popularity - fit, kind="stable")[: 2 * SHORTLIST]:
            row = int(rows[at])
            as_typed = self.places.places[row].begins_with(typed)
            cost = 0 if as_typed or has_typo[at] else RESPELLING_COST
            matches.append(Match(reading, row, popularity[at], fit[at] - cost, has_typo[at]))
        return matches

    def _rows(self, reading: Reading) -> tuple[Ints, Mask]:
        """The rows that the typed words could begin, and whether it takes a typo to say so."""
        places, keys = self.places, reading.prefixes()
        exact = [_listed(places.starting_with(key)) for key in keys]
        # People leave the direction out: "106 Chestnut" for 106 E Chestnut Hill Ln.
        for direction, key in product("nsew", keys):
            rows = _listed(places.starting_with(direction + key))
            exact.append(rows[places.opens_with_direction[rows]])
        near = [rows for key in keys for rows in places.nearly_starting_with(key, typos=1)]
        if not near and not any(map(len, exact)):
            for key in reading.respelled().prefixes():
                near += [places.starting_with(key), *places.nearly_starting_with(key, typos=2)]
        rows, first = np.unique(np.concatenate([*exact, *map(_listed, near)]), return_index=True)
        return rows, first >= sum(map(len, exact))

    def _bias(self, rows: Ints, postcode: str | None, point: Point | None) -> Floats:
        bias = np.zeros(len(rows))
        if postcode:
            wanted = postcode.replace(" ", "").partition("-")[0]
            bias += SAME_POSTCODE_BONUS * (self.places.postcodes[rows] == wanted)
        if point:
            north, east = (self.places.points[rows] - point).T * KM_PER_DEGREE
            km = np.hypot(north, east * np.cos(np.radians(point[0])))
            # A place with no point is treated as a long way off.
            bias -= 3 * np.log1p(np.nan_to_num(km, nan=50) / NEARBY_KM)
        return bias


def _listed(rows: range) -> Ints:
    return np.arange(rows.start, rows.stop)


def _one_line(prefix: str) -> str:
    """Turns line breaks and other control characters into spaces, and keeps a final space."""
    printable = "".join(letter if letter.isprintable() else " " for letter in prefix)
    return " ".join(printable.split()) + " " * printable.endswith(" ")


def _without_long_shots(best: list[Match]) -> list[Match]:
    """Drops guesses at a typo that are far behind a place which fits as typed."""
    scores = [match.popularity + match.fit for match in best]
    return [
        match
        for match, score in zip(best, scores, strict=True)
        if not match.has_typo or score > max(scores) - TYPO_COST + 1
    ]


def _suggestion(reading: Reading, place: Place) -> Suggestion:
    line1 = reading.first_line(place)
    text = ", ".join(filter(None, (line1, place.town)))
    return Suggestion(text, line1, place.city, place.state, place.postcode)
