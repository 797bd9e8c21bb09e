import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from doorstep.earth import distance, to_xyz
from doorstep.geocode.search import Search
from doorstep.geocode.search.features import squared_metres
from doorstep.geocode.search.mixture import WIDTHS_M, best_point
from doorstep.geocode.search.words import phrases_of
from doorstep_training.geocoder.search import build_search

pytestmark = pytest.mark.slow

FORMAT_1 = Path(__file__).parents[1] / "formats/bundle-1/geocode"
LOCALITIES = ["Ambalipura", "Kothanur", "Bagalagunte", "Singasandra", "Hoskerehalli", "Jakkur"]
SHOPS = ["Lotus", "Sunrise", "Ganesh", "Royal", "Metro", "Green", "Star", "Classic", "Prime"]
METRE = 1 / 111_000


def point(locality, block, cross):
    """Localities lie 6 km apart, their blocks 1 km, and a block's crosses 60 m."""
    north, east = 6000 * LOCALITIES.index(locality) + 60 * cross, 1000 * block
    return to_xyz(np.array(12.8 + north * METRE), np.array(77.5 + east * METRE))


def invented_doors(count, seed):
    """Every other door gives only its locality, so how well it can be placed differs."""
    rng = np.random.default_rng(seed)
    spots = [*product(LOCALITIES, range(4, 8), range(4, 14))]
    texts, xyz = [], []
    for row, at in enumerate(rng.integers(len(spots), size=count)):
        locality, block, cross = spots[at]
        within = f"{cross}th Cross, {block}th Block, " * (row % 2)
        texts.append(f"{rng.integers(20, 900)}, {rng.choice(SHOPS)} Plaza, {within}{locality}")
        xyz.append(point(locality, block, cross) + rng.normal(0, 20, 3))
    return texts, np.array(xyz)


def built(count):
    texts, xyz = invented_doors(count, seed=0)
    return build_search(
        np.arange(count) + 1000,
        texts,
        xyz,
        np.zeros(count, bool),
        lambda points: np.ones((len(points), 4), np.float32),
        seed=0,
        effort=0.5,
    )


def locate(search, *texts):
    return search.locate(texts, np.zeros((len(texts), 4), np.float32))


@pytest.fixture(scope="module")
def search():
    return built(700)


@pytest.mark.parametrize("locality", ["Bagalagunte", "Bagalukunte", "Bagala Gunte"])
def test_a_block_number_places_a_door_however_its_locality_is_spelled(search, locality):
    (found,) = locate(search, f"7, Lotus Plaza, 9th Cross, 6th Block, {locality}")
    assert distance(found.xyz, point("Bagalagunte", 6, 9)) < 300
    assert found.doors.min() >= 1000


def test_the_scale_is_a_radius_for_precise_and_vague_addresses_alike(search):
    texts, truth = invented_doors(400, seed=1)
    found = locate(search, *texts)
    misses = distance(np.array([each.xyz for each in found]), truth)
    radii = np.array([each.scale_m for each in found])
    vague, precise = slice(0, None, 2), slice(1, None, 2)
    assert np.median(radii[vague]) > 3 * np.median(radii[precise])
    assert min(np.mean(misses[some] <= radii[some]) for some in (vague, precise)) > 0.8


def test_a_saved_search_gives_the_same_answers(search, tmp_path):
    search.save(tmp_path)
    text = "5th Block, Jakkur"
    (before,), (after,) = locate(search, text), locate(Search.open(tmp_path), text)
    assert (before.xyz.tolist(), before.scale_m) == (after.xyz.tolist(), after.scale_m)


@pytest.mark.parametrize("text", ["", ",,,", "zzzz", "५वीं गली", "1 " * 400, "² ①"])
def test_any_text_gets_a_point_and_a_wide_radius(search, text):
    (found,) = locate(search, text)
    assert np.isfinite(found.xyz).all()
    assert found.scale_m > 1000


def test_a_history_too_small_for_a_ranker_still_finds_the_locality():
    (found,) = locate(built(40), "Kothanur")
    assert distance(found.xyz, point("Kothanur", 5.5, 8)) < 2500


def test_an_ordinal_and_its_number_are_one_phrase():
    ordinal, plain = (phrases_of(text, by_line=True) for text in ("5th Block", "5 Block"))
    assert ordinal.hashes.tolist() == plain.hashes.tolist()


def test_the_radius_holds_nine_tenths_of_the_mixture():
    points = np.array([[0.0, 0, 0], [900, 0, 0]])
    weights = np.zeros((2, len(WIDTHS_M)), np.float32)
    weights[:, 2] = 0.7, 0.3
    best, radius_m = best_point(weights, points, squared_metres(points, points))
    rng = np.random.default_rng(0)
    share, angle = rng.random(50_000), rng.random(50_000) * 2 * np.pi
    reach = WIDTHS_M[2] * np.sqrt(share / (1 - share))
    drawn = rng.choice(points, 50_000, p=[0.7, 0.3])
    drawn[:, :2] += (reach * [np.cos(angle), np.sin(angle)]).T
    assert np.mean(distance(drawn, best) <= radius_m) == pytest.approx(0.9, abs=0.02)


def test_opening_a_search_imports_none_of_its_libraries():
    code = (
        "import sys, pathlib; from doorstep.geocode.search import Search;"
        f"assert Search.open(pathlib.Path({str(FORMAT_1)!r}));"
        "assert not {'scipy', 'faiss', 'pyarrow'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
