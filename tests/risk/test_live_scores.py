"""What the stream does to scores, and how training learns it."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from doorstep.risk import Places
from doorstep.risk.signals import SignalCounter, Signals, Sites, site_at
from doorstep.risk.signals.features import Features
from doorstep.risk.signals.terms import Term
from doorstep_training.history import History, OutcomeDelays
from doorstep_training.risk import mature
from doorstep_training.risk.periods import last_event
from doorstep_training.risk.signals import past_signals
from tests.risk.shop import DAY, Orders, Trained, address, orders, point, points_of, train

pytestmark = pytest.mark.slow

HAZEL, NEIGHBOUR, FAR = address(20, "Hazel"), address(23, "Hazel"), address(20, "Alder")
END = 100 * DAY


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    """A history with no wave, no repeated claims and no customer ids to learn from."""
    return train(orders(6000).labelled(lost=0.02), tmp_path_factory.mktemp("calm"))


@pytest.fixture
def shop(calm):
    return Trained(calm.folder, calm.summary)


def deliver(shop, places, lost, day=1, customer=None):
    signals, time = shop.scorer.signals, END + day * DAY
    counter = SignalCounter(signals.since, state=signals.live)
    for number, place in enumerate(places):
        site = site_at(place, point(place), 20, customer)
        counter.count_delivery(site, time, {"lost": time} if number < lost else {})
    counter.flush()


def hazel_street(parcels):
    return [address(12 + number % 8, "Hazel") for number in range(parcels)]


def test_a_wave_raises_the_next_order_on_its_street_and_says_so(shop):
    before = shop.scores([NEIGHBOUR, FAR])
    deliver(shop, hazel_street(40), lost=32, day=20)
    near, far = shop.risks([NEIGHBOUR, FAR])
    assert near["scores"]["lost"] > 10 * before[0]
    assert near["tier"] == "high"
    assert near["reasons"][0]["code"] == "recent_area"
    assert near["reasons"][0]["text"].startswith("32 of the last 40 parcels")
    assert far["scores"]["lost"] < 1.5 * before[1]


def test_a_door_with_ten_claims_in_ten_orders_stands_out(shop):
    new = address(41, "Hazel")
    deliver(shop, [new] * 10, lost=10)
    door, neighbour = shop.risks([new, address(42, "Hazel")])
    assert door["scores"]["lost"] > max(0.5, neighbour["scores"]["lost"])
    assert door["reasons"][0]["text"] == "10 of the last 10 parcels to this address were lost."


def test_a_customer_is_known_at_a_new_door(shop):
    streets = ("Birch", "Elder", "Fir", "Ginkgo", "Juniper")
    deliver(shop, [address(3, street) for street in streets], lost=5, customer="c-9")
    (known,), (stranger,) = (shop.risks([FAR], customer_id=name) for name in ("c-9", "c-1"))
    assert known["scores"]["lost"] > 10 * stranger["scores"]["lost"]
    assert known["reasons"][0]["text"] == "5 of the last 5 parcels for this customer were lost."
    assert shop.risks([FAR], customer_id="7", customer_key="c-9") == [known]


def test_one_claim_is_not_a_wave(shop):
    deliver(shop, hazel_street(20), lost=1)
    assert shop.scores([NEIGHBOUR]) < 0.04


def test_a_wave_fades_as_events_move_on(shop):
    deliver(shop, hazel_street(40), lost=20)
    fading = [shop.scores([NEIGHBOUR])[0]]
    for day in (10, 25, 70):
        deliver(shop, hazel_street(60), lost=0, day=day)
        fading.append(shop.scores([NEIGHBOUR])[0])
    assert fading == sorted(fading, reverse=True)
    assert fading[-1] < 0.03 < 0.2 < fading[0]


def test_a_parcel_counts_for_the_share_of_its_claims_that_are_due():
    def lift(reported):
        signals, site = Signals(), site_at(HAZEL, point(HAZEL), 20, "c-1")
        counter = SignalCounter(state=signals.live)
        for _ in range(100):
            counter.count_delivery(site, END, {})
        counter.count_claims(site, END, {"lost": END})
        counter.flush()
        features = Features(
            [Term("customer", "own", 10, 1)], np.array([0.04]), np.full((1, 60), reported)
        )
        recent = features.reader(signals, ["lost"]).read(*Sites.of([site]).keys())
        return np.exp(features.read(recent)[0].item())

    assert lift(reported=0.25) == pytest.approx(1)
    assert lift(reported=1) == pytest.approx(2 / 5, rel=0.06)


def test_training_learns_how_late_claims_come():
    shares = features(with_times(orders(4000))).reported["lost"]
    assert [shares[age] for age in (1, 3, 9)] == pytest.approx([0.28, 0.63, 0.95], abs=0.08)


def test_ten_times_the_orders_at_the_same_rates_keep_their_scores(tmp_path):
    shop, rush = train(orders(4000), tmp_path), orders(4000, seed=1)
    for day, rows in enumerate(np.split(np.arange(4000), 10), start=1):
        lost = rush.history.labels["lost"][rows]
        places = [rush.addresses[row] for row in rows[np.argsort(-lost)]]
        deliver(shop, places, lost.sum(), day)
    scores, rough = shop.scores(rush.addresses[:1000]), rush.on("Cedar")[:1000]
    assert scores[rough].mean() == pytest.approx(0.2, rel=0.4)
    assert scores[~rough].mean() == pytest.approx(0.03, rel=0.3)


def test_a_feed_of_claims_alone_does_not_put_the_whole_town_at_risk(shop):
    deliver(shop, orders(1500, seed=5).addresses, lost=1500, day=80)
    assert shop.scores(orders(300, seed=6).addresses).mean() < 0.1


def test_the_record_names_the_state_that_it_used(shop):
    stored = shop.risks([HAZEL])[0]
    counter = SignalCounter(shop.scorer.signals.since, state=shop.scorer.signals.live)
    counter.count_order(site_at(HAZEL, point(HAZEL), 20, None).door_id, "", END + DAY)
    counter.flush()
    deliver(shop, [HAZEL] * 5, lost=5, day=-1)
    assert shop.risks([HAZEL]) == [stored], "orders alone, and what the bundle holds, add nothing"
    deliver(shop, [FAR], lost=0, day=2)
    assert stored["signals"].startswith("1970-04-11.")
    assert shop.risks([HAZEL])[0]["signals"].startswith("1970-04-13.")


def test_a_live_record_is_the_same_in_any_batch(shop):
    deliver(shop, hazel_street(40), lost=9)
    batch = orders(100, seed=2).addresses
    assert shop.score(batch) == [shop.score([one])[0] for one in batch]


def with_times(made, seed=0):
    rng, history = np.random.default_rng(seed), made.history
    delivered = history.time + rng.uniform(1, 3, len(history)) * DAY
    claimed = delivered + rng.exponential(3, len(history)) * DAY
    claimed[history.labels["lost"] == 0] = np.nan
    return made.changed(delivered_at=delivered, claimed_at=claimed)


def features(made):
    rows = np.arange(len(made.addresses))
    places = Places(made.addresses, points_of(made.addresses), np.full(len(rows), 20.0))
    usual, trained = np.array([0.05]), made.history.time
    return past_signals(made.history, places, rows, trained, usual, OutcomeDelays())


def test_training_reads_nothing_of_later_orders():
    made, moment = with_times(orders(2000)), 50 * DAY
    history = made.history
    places = zip(made.addresses, history.time, strict=True)
    swapped = Orders([FAR if time > moment else place for place, time in places], history)
    real, other = (features(each).streaming.features for each in (made, swapped))
    early = history.time <= moment
    np.testing.assert_array_equal(real[early], other[early])
    assert (real[~early] != other[~early]).any()


def test_an_order_never_sees_its_own_claim():
    made = orders(1000).labelled(lost=0.0)
    lost, claimed = np.zeros(1000), np.full(1000, np.nan)
    lost[500], claimed[500] = 1, made.history.time[500] + 5 * DAY
    clean = made.changed(delivered_at=made.history.time + DAY)
    claimed_for = clean.changed(labels={"lost": lost}, claimed_at=claimed)
    differs = features(clean).streaming.features != features(claimed_for).streaming.features
    first = made.history.time[differs.any(axis=(1, 2))].min()
    assert claimed[500] < first < claimed[500] + 2 * DAY


def test_default_delays_never_reach_past_the_last_event():
    assert features(orders(300)).since == END


def test_a_mistyped_year_is_not_the_last_event():
    times = [*np.linspace(0, END, 300), 9000 * DAY]
    assert last_event(History.of(["a"] * 301, time=times)) == END


def test_claim_times_show_which_labels_are_too_young():
    history = with_times(orders(4000)).history
    claimed = np.where(history.claimed_at < END, history.claimed_at, np.nan)
    exported = replace(
        history, delivered_at=np.minimum(history.delivered_at, END), claimed_at=claimed
    )
    hidden = history.time[np.isnan(mature(exported, None).labels["lost"])]
    assert 6 < (END - hidden.min()) / DAY < 12


def test_an_update_after_one_odd_week_keeps_the_areas(tmp_path):
    made = orders(8000)
    before = Orders(made.addresses[:7400], made.history.take(np.arange(7400)))
    old = train(before, tmp_path / "old")
    odd = made.history.time > 93 * DAY
    lost = np.where(odd, made.on("Hazel"), made.history.labels["lost"]).astype(float)
    new = train(made.changed(labels={"lost": lost}), tmp_path / "new", reuse=old.folder)
    rough, wave, quiet = new.scores([address(20, "Cedar"), HAZEL, FAR])
    assert min(rough, wave) > 2.5 * quiet
    assert quiet == pytest.approx(0.03, rel=0.35)


def test_a_network_with_no_weight_is_never_called(shop):
    assert shop.mtpot is not None
    assert shop.scorer.networks == set()
    shop.mtpot = pytest.fail
    assert shop.score([HAZEL])[0][1] == ("Hazel",)


def test_importing_risk_loads_no_heavy_library():
    program = "import sys, doorstep.risk; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert not {"scipy", "pyarrow", "torch", "sklearn"} & set(done.stdout.split())
