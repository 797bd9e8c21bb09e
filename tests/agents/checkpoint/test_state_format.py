"""State that a format 1 worker wrote must open for good. Never regenerate the fixture.

It comes from an address that changes, three orders (one edited, one waiting) and a lost parcel.
`topics.jsonl` has what the internal topics held at the same moment.
"""

import base64
import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from doorstep.agents.checkpoint.folder import StateFolder, claim_folder
from doorstep.agents.checkpoint.snapshots import Manifest
from doorstep.agents.enrich.entries import decode_entry
from doorstep.agents.enrich.lookups import Lookups
from doorstep.errors import DoorstepError
from doorstep.hotspots import Aggregator, HotspotSettings, Store, decode_fact
from tests.recount import totals

FIXTURE = Path(__file__).parents[1] / "state-format-1"
PLACED = 1_753_600_000


@pytest.fixture
def folder(tmp_path):
    folder = StateFolder(shutil.copytree(FIXTURE, tmp_path / "doorstep-0"))
    folder.adopt(json.loads((FIXTURE / "state.json").read_text())["cluster"])
    return folder


def records(topic):
    lines = map(json.loads, (FIXTURE / "topics.jsonl").read_text().splitlines())
    return [
        (line["key"], base64.b64decode(line["value"])) for line in lines if line["topic"] == topic
    ]


def check_lookups(lookups):
    assert (
        lookups.address("home").for_order(PLACED, PLACED).text
        == "125 Summer Street, Manchester, CT"
    )
    assert lookups.address("home").versions[-1].text == "38 Devon Drive, Manchester, CT"
    assert lookups.revisions(["edited", "plain"]) == {"edited": PLACED + 60}
    (waiting,) = lookups.waiting(["waiting"])
    assert json.loads(waiting.record.value)["address_id"] == "unsent"


def check_counts(aggregator):
    rows = [row for key, row in totals(aggregator.hotspots()).items() if key.startswith("24h/87")]
    assert sum(row["orders"] for row in rows) == 2
    assert [row["observed"] for row in rows if row["deliveries"]] == [{"lost": 1}]


def test_the_folder_opens(folder):
    with closing(Lookups(folder.lookups)) as lookups, closing(Store(folder.counts)) as store:
        check_lookups(lookups)
        check_counts(Aggregator(HotspotSettings(), store))


def test_the_lookups_are_rebuilt_from_the_topics(tmp_path):
    with closing(Lookups(tmp_path / "lookups.sqlite")) as lookups:
        for key, value in records("address-book"):
            lookups.put_address(key, value)
        for key, value in records("order-state"):
            lookups.put_order_state(key, value)
        check_lookups(lookups)


def test_the_counts_are_rebuilt_from_the_ledger():
    with closing(Store(None)) as store:
        aggregator = Aggregator(HotspotSettings(), store)
        aggregator.apply(enumerate(decode_fact(value) for _, value in records("ledger")))
        check_counts(aggregator)


def test_the_counts_are_restored_from_the_snapshot():
    *chunks, manifest = (value for _, value in records("snapshots"))
    with closing(Store(None)) as store:
        store.restore(chunks)
        assert store.offset == decode_entry(manifest, Manifest).ledger
        check_counts(Aggregator(HotspotSettings(), store))


def test_a_folder_from_another_cluster_is_emptied(folder):
    folder.adopt("another")
    assert not folder.lookups.exists()
    assert not folder.counts.exists()


def test_a_later_format_is_refused_and_kept(folder):
    (folder.path / "state.json").write_text('{"format": 3, "cluster": "x"}')
    with pytest.raises(DoorstepError, match="format 3"):
        folder.adopt("x")
    assert folder.counts.exists()


def test_workers_on_one_host_get_their_own_folders_and_a_restart_gets_its_own_back(tmp_path):
    with claim_folder(tmp_path, "shop") as first:
        with claim_folder(tmp_path, "shop") as second:
            assert first != second
        with claim_folder(tmp_path, "shop") as restarted:
            assert restarted == second
