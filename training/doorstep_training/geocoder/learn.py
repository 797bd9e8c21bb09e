"""Builds the geocoder without some addresses, calibrates on those, then builds it with all."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np
import torch

from doorstep.address import Address
from doorstep.arrays import Floats, Ints, Mask
from doorstep.earth import distance, to_degrees, to_xyz
from doorstep.enrich import as_columns
from doorstep.geocode.areas import Areas
from doorstep.geocode.estimate import Estimate
from doorstep.geocode.geocoder import Geocoder, search_text
from doorstep.geocode.network import Networks
from doorstep.geocode.places import Places
from doorstep.geocode.radius import ASSUMED_FIX_ERROR_M, Radii
from doorstep.geocode.search import Search
from doorstep_training.evaluation.geocoding import geocoding_figures
from doorstep_training.geocoder.networks import train_interpolator
from doorstep_training.geocoder.search import build_search, tune_search
from doorstep_training.geocoder.tables import Fixes, area_table, place_table, unmask_centroids
from doorstep_training.history import History
from doorstep_training.noise import add_noise

# A small history gives up more, since a radius from few misses is a matter of luck.
HELD_BACK_SHARES = (0.1, 0.25)
ENOUGH_HELD_BACK = 600
MAX_HELD_BACK = 4000
NOISY_SHARE = 0.4
MIN_REPEATS = 100


@dataclass(frozen=True)
class Tools:
    """The parts of the bundle that are already built, and that the geocoder leans on."""

    clean: Callable[[Sequence[str]], list[Address]]
    embed_addresses: Callable[[Sequence[Address]], Floats]
    embed_points: Callable[[Floats], Floats]  # latitude and longitude

    def estimate(self, geocoder: Geocoder, addresses: Sequence[Address]) -> list[Estimate | None]:
        return geocoder.estimate(
            addresses, lambda rows: self.embed_addresses([addresses[row] for row in rows])
        )


def held_back_rows(addresses: Sequence[Address]) -> Mask:
    """Whole addresses, chosen by hash, so that an update holds back none that a model has seen."""
    keys = {address.key: 0.0 for address in addresses}
    for key in keys:
        keys[key] = crc32(key.encode(errors="replace")) / 2**32
    count = max(len(keys), 1)
    share = min(np.clip(ENOUGH_HELD_BACK / count, *HELD_BACK_SHARES), MAX_HELD_BACK / count)
    return np.array([keys[address.key] < share for address in addresses], bool)


def learn_geocoder(
    history: History,
    addresses: Sequence[Address],
    held_back: Mask,
    tools: Tools,
    *,
    seed: int,
    effort: float,
) -> tuple[Geocoder, dict[str, Any]]:
    """Also gives its figures on addresses that it had not seen, some with typing noise added.

    `addresses` and `held_back` have an entry for each row of the history.
    """
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    rows = np.flatnonzero(history.has_point)
    fixes = _fixes(history.take(rows), [addresses[row] for row in rows.tolist()])
    # A centroid is never held back: nothing else may place its area, and it is no test of a door.
    new = held_back[rows] & fixes.is_doorstep
    repeats, floor_m = _repeat_visits(fixes, ~new & fixes.is_doorstep, rng)

    kept = ~new
    kept[repeats] = False
    texts = {address.key: search_text(address) for address in fixes.addresses}
    trial = _build(fixes.take(kept), texts, tools, seed, effort)
    trial.networks = Networks(train_interpolator(trial, effort, seed))
    first_visits = _one_fix_each(fixes, np.flatnonzero(new), rng)
    tests = np.concatenate((first_visits, repeats))
    queries = tools.clean(_as_typed(history.address[rows[tests]], seed))
    _calibrate(trial, queries, fixes.xyz[tests], floor_m, tools)
    points, radius_m = as_columns(
        trial.geocodes(tools.estimate(trial, queries[: len(first_visits)]))
    )
    validation = geocoding_figures(points, to_degrees(fixes.xyz[first_visits]), radius_m)

    final = _build(fixes, texts, tools, seed, effort, trial.search)
    final.networks, final.radii = trial.networks, trial.radii
    return final, validation


def _fixes(located: History, addresses: list[Address]) -> Fixes:
    distinct = {address.key: address for address in reversed(addresses)}
    position = {key: index for index, key in enumerate(distinct)}
    owner = np.array([position[address.key] for address in addresses], int)
    xyz = to_xyz(located.lat, located.lon)
    return unmask_centroids(Fixes([*distinct.values()], owner, xyz, located.accuracy_m))


def _one_fix_each(fixes: Fixes, rows: Ints, rng: np.random.Generator) -> Ints:
    rows = rng.permutation(rows)
    return rows[np.unique(fixes.owner[rows], return_index=True)[1]]


def _repeat_visits(fixes: Fixes, usable: Mask, rng: np.random.Generator) -> tuple[Ints, float]:
    """Fixes of doors that have others too, and the smallest radius that the history can vouch for.

    A point repeated exactly was copied from a geocoder, and shows nothing about scatter.
    """
    rows = np.flatnonzero(usable)
    some_fix = np.zeros((len(fixes.addresses), 3))
    some_fix[fixes.owner[rows]] = fixes.xyz[rows]
    apart = distance(fixes.xyz[rows], some_fix[fixes.owner[rows]])
    differing = rows[apart > 0.5]
    if len(differing) < max(MIN_REPEATS, len(rows) / 10):
        return np.empty(0, int), ASSUMED_FIX_ERROR_M
    repeats = rng.permutation(_one_fix_each(fixes, differing, rng))[:MAX_HELD_BACK]
    return repeats, min(float(np.median(apart[apart > 0.5])), ASSUMED_FIX_ERROR_M)


def _as_typed(texts: Sequence[str], seed: int) -> list[str]:
    rng = random.Random(seed)
    return [add_noise(text, rng) if rng.random() < NOISY_SHARE else text for text in texts]


def _build(
    fixes: Fixes,
    texts: dict[str, str],
    tools: Tools,
    seed: int,
    effort: float,
    ranker_from: Search | None = None,
) -> Geocoder:
    table = place_table(fixes)
    geocoder = Geocoder(Places(table), Areas(area_table(fixes)), None)
    if len(table):
        rows = np.array(_searchable(geocoder))
        geocoder.search = build_search(
            rows,
            [texts[geocoder.places.keys[row]] for row in rows],
            geocoder.places.xyz[rows],
            table["number"].is_valid().to_numpy(False)[rows],
            tools.embed_points,
            seed=seed,
            effort=effort,
            ranker_from=ranker_from,
        )
    return geocoder


def _searchable(geocoder: Geocoder) -> list[int]:
    """A search has only to find a numbered street, so two doors stand for each stretch of one."""
    rows, row = [], 0
    while stretch := geocoder.streets.holding(row):
        rows += sorted({stretch.start, stretch.end - 1})
        row = stretch.end
    return [*rows, *range(row, len(geocoder.places.keys))]


def _calibrate(
    geocoder: Geocoder, queries: list[Address], truth: Floats, floor_m: float, tools: Tools
) -> None:
    rows = [row for row, query in enumerate(queries) if geocoder.look_up(query) is None]
    if geocoder.search and rows:
        searched = [queries[row] for row in rows]
        embeddings = tools.embed_addresses(searched)
        tune_search(geocoder.search, [*map(search_text, searched)], embeddings, truth[rows])
    estimates = tools.estimate(geocoder, queries)
    answered = [(each, true) for each, true in zip(estimates, truth, strict=True) if each]
    errors = np.array([distance(each.xyz, true) for each, true in answered])
    geocoder.radii = Radii.calibrate([each for each, _ in answered], errors, floor_m)
