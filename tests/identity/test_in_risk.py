"""Signals and lists know a door by its id, and what was stored by its exact key still counts."""

import json
from pathlib import Path

import numpy as np
import pytest

from doorstep import Enricher
from doorstep.enrich.pipeline import Pipeline, Request
from doorstep.identity import AddressList
from doorstep.orders import OrderState, OutcomeFact, decode_fact
from doorstep.orders.facts import order_fact
from doorstep.risk import door_of
from doorstep.risk.signals import SignalCounter, Signals, Sites, site_at
from doorstep.risk.signals.counter import site_of
from doorstep.risk.signals.features import Features
from doorstep.risk.signals.keys import DOOR
from doorstep.risk.signals.reader import FIRST_CLAIM
from doorstep.risk.signals.terms import Term
from tests.agents.test_state_formats import FORMATS, PLACED, records

STORED = Path(__file__).parents[1] / "formats"
TOWN = "Lutherville Timonium, MD 21093"


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline.open(None)


def claims_at(pipeline, signals, text):
    features = Features([Term("door", "own", 10, 1)], np.array([0.02]), np.ones((1, 60)))
    sites = Sites.of([site_at(pipeline.clean([text])[0], (np.nan, np.nan), 0, None)])
    return features.reader(signals, ["lost"]).read(*sites.keys()).plain[0, DOOR, 1, FIRST_CLAIM]


def lose_a_parcel(pipeline, signals, text):
    [result] = pipeline.enrich([Request(text)])
    when = {"time": PLACED, "received": PLACED, "source": "orders/0", "offset": 0}
    placed = order_fact(result.record, (), order_id="o", door_key=door_of(result.address), **when)
    count_claims(signals, [placed, OutcomeFact("o", **when, defects=("lost",))])


def count_claims(signals, facts):
    [delivery] = OrderState.of(facts).deliveries()
    counter = SignalCounter(state=signals.live)
    counter.count_delivery(site_of(delivery), PLACED, delivery.defects)
    counter.flush()


def test_claims_under_any_spelling_count_at_one_door(pipeline):
    signals = Signals()
    for line in ("01720 Charmuth Rd", "1720A Charmuth Rd", "1720 Charmth", "1722 Charmuth Rd"):
        lose_a_parcel(pipeline, signals, f"{line}, {TOWN}")
    assert claims_at(pipeline, signals, "1720 Charmuth Rd, Timonium, MD 21093") == 3


def test_a_claim_that_format_2_stored_counts_beside_new_ones(pipeline):
    signals, home = Signals(), "125 Summer Street, Manchester, CT 06040"
    facts = [decode_fact(value) for _, value in records(FORMATS[1], "ledger")]
    count_claims(signals, [each for each in facts if getattr(each, "order_id", "") == "plain"])
    assert claims_at(pipeline, signals, home) == 1
    lose_a_parcel(pipeline, signals, "0125 Sumer, Manchester, CT 06040")
    assert claims_at(pipeline, signals, home) == 2


@pytest.mark.slow
def test_a_bundle_of_format_2_gives_the_scores_that_its_release_gave():
    released = json.loads((STORED / "bundle-2-scores.json").read_text())
    records = Enricher(STORED / "bundle-2").enrich_many(list(released))
    assert {each["input"]: each["risk"]["scores"]["lost"] for each in records} == released


@pytest.mark.parametrize(
    ("listed", "ordered", "is_found"),
    [
        (f"1720 Charmuth Rd, {TOWN}", "1720 Charmuth Rd, Lutherville Timonium, MD", True),
        ("1720 Charmuth Rd, Lutherville Timonium, MD", f"1720 Charmth Rd, {TOWN}", True),
        (f"1720 Charmuth Rd, {TOWN}", "1720 Charmuth Rd, Lutherville Timonium, MD 21502", True),
        (f"1720 Charmuth Rd, {TOWN}", f"1720 Charmuth Rd, {TOWN[:-1]}", True),
        (f"1720 Charmuth Rd, {TOWN}", f"1722 Charmuth Rd, {TOWN}", False),
        ("100 Main St, Baltimore, MD 21201", "100 Main St, Baltimore, MD 21224", False),
        (f"12 Elm St Apt 4B, {TOWN}", f"012 Elm #4b, {TOWN}", True),
        (f"12 Elm St Apt 4B, {TOWN}", f"12 Elm St Apt 4A, {TOWN}", False),
        (f"12 Elm St Apt 4B, {TOWN}", f"12 Elm St, {TOWN}", False),
        (f"Elm St, {TOWN}", f"Elm Street, {TOWN}", True),
        (f"Elm St, {TOWN}", f"Oak St, {TOWN}", False),
    ],
)
def test_what_an_entry_on_a_list_covers(pipeline, listed, ordered, is_found):
    entry, order = pipeline.clean([listed, ordered])
    entries = AddressList()
    entries.add(entry, "blocked")
    assert any(entries.find(order)) is is_found


@pytest.mark.slow
def test_a_block_holds_in_every_spelling(tmp_path):
    (tmp_path / "policy.toml").write_text(f'[block]\naddresses = ["1720 Charmuth Rd, {TOWN}"]')
    lines = "01720 Charmuth Rd", "1720A Charmuth Rd", "1720 Charmth Rd", "1720 Charmuth"
    texts = [*(f"{line}, {TOWN}" for line in lines), "1720 Charmuth Rd, Timonium, MD 21093"]
    enricher = Enricher(STORED / "bundle-2", policy=tmp_path / "policy.toml")
    *blocked, neighbour = enricher.enrich_many([*texts, f"1722 Charmuth Rd, {TOWN}"])
    assert [each["risk"].get("action") for each in blocked] == ["hold"] * len(texts)
    assert neighbour["risk"].get("action") is None
