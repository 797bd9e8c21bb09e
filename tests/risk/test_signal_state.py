"""The signals are a pure function of the ledger's facts."""

import math
import random

import numpy as np
import pytest
from msgspec.structs import replace

from doorstep.enrich.learning import Learner
from doorstep.enrich.pipeline import Pipeline
from doorstep.hotspots import Aggregator, HotspotSettings
from doorstep.orders import (
    Delivery,
    Erasure,
    Location,
    OrderFact,
    OutcomeFact,
    Tick,
    digest,
    place_at,
)
from doorstep.risk.signals import SignalCounter, Signals, SignalSnapshot, Site, Sites
from doorstep.risk.signals.keys import CELL_METRES, DOOR, counted_keys
from doorstep.risk.signals.reader import SignalReader
from doorstep.risk.signals.state import DELIVERIES

DAY = 86_400
START = 20_000 * DAY
HOME = Site("", digest("1 alder st"), digest("c-1"), 42.0, -71.0, 20)


def story(orders=120, days=20, withdrawals=True):
    """Orders with edits, cancellations, deliveries, late claims and withdrawn ones."""
    rng, facts = random.Random(0), []

    def tell(kind, order_id, at, time, **fields):
        facts.append(kind(order_id, time, at, kind.__name__, len(facts), **fields))

    def somewhere():
        door = rng.randrange(15)
        return {"place": place_at(42 + door / 1000, -71), "door": digest(f"door {door}")}

    for number in range(orders):
        name, placed = f"o-{number}", START + number * days * DAY / orders
        customer = digest(f"c-{rng.randrange(10)}")
        tell(OrderFact, name, placed, placed, customer=customer, **somewhere())
        if rng.random() < 0.2:
            edit = {"updated_at": placed + 60, "cancelled": rng.random() < 0.3}
            tell(OrderFact, name, placed + 60, placed, customer=customer, **edit, **somewhere())
        for day, defects in enumerate(
            [(), ("lost",), ()][: rng.choice([1, 1, 2, 2 + withdrawals])], start=2
        ):
            tell(OutcomeFact, name, placed + day * DAY, placed + day * DAY, defects=defects)
    return sorted(facts, key=lambda fact: fact.received)


def learner(since=-math.inf):
    pipeline = Pipeline.open(None)
    pipeline.signals.since = since
    return Learner(pipeline)


def count(facts, since=-math.inf):
    Aggregator(HotspotSettings(), learn=(counter := learner(since)).learn).apply(facts)
    return counter.pipeline.signals.live


def contents(state):
    """With the links and the doors, and without the rulings that an erasure leaves."""
    return {key: value for key, value in state.values.items() if key >> 56 < 0x30}


def test_the_order_and_repeats_of_facts_make_no_difference():
    facts = story()
    jumbled = random.Random(1).sample(facts * 2, 2 * len(facts))
    once, again = count(facts), count(jumbled)
    assert once.keys > 30
    assert contents(again) == contents(once)
    assert again.name == once.name != count(facts[:-1]).name


def test_an_erased_order_leaves_no_trace():
    facts = story()
    gone = {f"o-{number}" for number in range(0, 120, 3)}
    erasures = [Erasure(name, START + 30 * DAY, "OrderFact", 10_000) for name in gone]
    never = [fact for fact in facts if fact.order_id not in gone]
    assert contents(count(facts + erasures)) == contents(count(never))


def test_only_claims_have_open_orders_scored_again():
    counter = learner()
    counter.changed, at = set(), Location(0, (), HOME.lat, HOME.lon, HOME.radius_m)
    clean = Delivery(START, at, {}, door=HOME.door_id, customer=HOME.customer)
    counter.learn([(clean, 1)])
    assert counter.changed == set()
    counter.learn([(clean, -1), (replace(clean, defects={"lost": START + DAY}), 1)])
    assert counter.changed == set(counted_keys(HOME))


def test_ticks_age_everything_out():
    facts = story()
    late = START + 200 * DAY
    newest = [OrderFact(f"n-{at}", late, late, "OrderFact", 10_000 + at) for at in range(20)]
    assert contents(count([*facts, *newest, Tick(late), Tick(late, final=True)])) == {}


@pytest.mark.parametrize("time", [-1.0, -1e18, 1e18])
def test_an_impossible_date_is_not_counted(time):
    counter = SignalCounter()
    counter.count_delivery(HOME, time, {"lost": time})
    counter.flush()
    assert counter.state.keys == 0


def test_a_delivery_counts_in_cells_that_an_order_there_reads_anywhere_on_earth():
    rng = np.random.default_rng(0)
    for lat, lon in zip(rng.uniform(-85, 85, 300), rng.uniform(-180, 180, 300), strict=True):
        site = Site("", "", "", float(lat), float(lon), 10)
        keys, shares = Sites.of([site]).keys()
        counted = counted_keys(site)
        assert len(counted) == 1 + len(CELL_METRES)
        assert set(counted) <= set(keys[shares > 0.3].tolist())


def test_a_vague_point_counts_in_wide_cells_only():
    assert len(counted_keys(Site("", "", "", 42, -71, 3000))) == 2
    assert len(counted_keys(Site())) == 1


def test_a_bundle_and_a_stream_together_read_as_one_count(tmp_path):
    facts, since = story(withdrawals=False), START + 10.55 * DAY
    sites = Sites.of([Site("", digest("door 3"), digest("c-2"), 42.003, -71, 20), Site()])
    whole = Signals()
    whole.live = count(facts)
    count([fact for fact in facts if fact.received <= since]).snapshot().save(tmp_path / "s")
    split = Signals(SignalSnapshot.load(tmp_path / "s"), since)
    split.live = count(facts, since=since)
    together, apart = (
        SignalReader(each, ["lost"], np.ones((3, 60, 1))).read(*sites.keys()).plain[0]
        for each in (whole, split)
    )
    assert np.array_equal(apart, together)
    assert together[:, -1, DELIVERIES].all()


def test_a_reader_that_has_read_before_answers_as_a_new_one_does():
    signals, site = Signals(), Site("", digest("door 3"), digest("c-2"), 42.003, -71, 20)
    counter, keys = SignalCounter(state=signals.live), Sites.of([site]).keys()
    decay = np.ones((3, 60, 1)).cumsum(axis=1)
    used = SignalReader(signals, ["lost"], decay)
    for where, day, sign in ((site, 0, 1), (site, 0, 1), (Site(), 3, 1), (site, 0, -1)):
        before = used.read(*keys).weighted
        counter.count_delivery(where, START + day * DAY, {"lost": START}, sign)
        counter.flush()
        now = used.read(*keys).weighted
        assert np.array_equal(now, SignalReader(signals, ["lost"], decay).read(*keys).weighted)
        assert not np.array_equal(now[0, DOOR], before[0, DOOR])
