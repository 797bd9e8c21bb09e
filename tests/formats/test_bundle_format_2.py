"""`bundle-2` was written by the release that brought the gazetteer. Never write it again."""

import shutil
from pathlib import Path

import pytest

from doorstep import Enricher
from doorstep.gazetteer import Gazetteer
from tests.towns import indian_door, miss_m, us_door

pytestmark = pytest.mark.slow

STORED = Path(__file__).with_name("bundle-2")
GERMAN = "Lindenstraße 14, 52062 Aachen", 50.776 + 14 * 4e-5, 6.084


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DOORSTEP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "indexes"


@pytest.mark.parametrize("is_stale", [False, True])
def test_it_opens_whole_even_if_its_index_has_to_be_built_again(monkeypatch, is_stale):
    if is_stale:
        monkeypatch.setattr("doorstep.gazetteer.building.columns.INDEX_VERSION", 0)
    enricher = Enricher(STORED)
    for text, door, within_m in [
        ("110 Aldr St, Springfield, IL 62704", us_door(110), 1),
        ("123 dunmore lane springfield il", us_door(123, "Dunmore Ln"), 15),
        ("lindenstr 14 aachen", GERMAN, 1),
        (
            "Opposite Lotus Hospital, Kothrud, Pune",
            indian_door(20, "Lotus Hospital", "Kothrud"),
            100,
        ),
    ]:
        assert miss_m(enricher.enrich(text), door) < within_m
    safe, risky = (
        enricher.enrich(us_door(110, street)[0]) for street in ("Alder St", "Dunmore Ln")
    )
    assert 2 * safe["risk"]["scores"]["lost"] < risky["risk"]["scores"]["lost"]


def test_an_older_bundle_is_never_written_to_and_its_index_is_built_once(tmp_path, cache):
    bundle = shutil.copytree(STORED.with_name("bundle-1"), tmp_path / "bundle")
    before = sorted(bundle.rglob("*"))
    Gazetteer.open(bundle)
    [index] = cache.iterdir()
    built = index.stat().st_ino
    assert Gazetteer.open(bundle)["US"].is_named(["alder", "street"])
    assert (sorted(bundle.rglob("*")), index.stat().st_ino) == (before, built)


def test_an_older_bundle_opens_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    assert Gazetteer.open(STORED.with_name("bundle-1"))["US"].is_named(["alder", "st"])
