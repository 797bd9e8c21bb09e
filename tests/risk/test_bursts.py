import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorstep.common.values import Values
from doorstep.enrich.pipeline import Pipeline, Request
from doorstep.orders import digest
from doorstep.risk import Policy
from doorstep.risk.flags.arrivals import NEVER, Arrivals
from doorstep.risk.flags.links import ENTRY, ENTRY_BYTES, MOST_ENTRIES, sides_of
from doorstep.risk.flags.settings import FlagSettings

DAY, START = 86_400, 1_780_000_000
DOOR = "1720 Charmuth Rd, Lutherville Timonium, MD 21093"
SPELLINGS = [
    DOOR,
    "01720 charmuth road lutherville timonium md 21093",
    "1720 Charmth Rd, Timonium, MD 21093-4410",
    "1720 Charmuth, Lutherville Timonium, MD 21093",
    "1720 Ch@rmuth Rd, c/o Pat Example, Lutherville Timonium, MD 21093",
]


class Shop:
    def __init__(self, **settings):
        self.pipeline = Pipeline.open(None, policy=Policy(flags=FlagSettings(**settings)))
        self.links = self.pipeline.flagger.links
        self.links.counted = Values()

    def ask(self, address, customer, day):
        request = Request(address, time=START + day * DAY, customer_id=customer)
        return self.pipeline.enrich([request])[0].record

    def place(self, orders):
        """Gives each order's flags, and then counts them as the ledger's owner would."""
        requests = [
            Request(address, str(at), START + day * DAY, customer_id=customer, is_placed=True)
            for at, (address, customer, day) in enumerate(orders)
        ]
        records = [result.record for result in self.pipeline.enrich(requests)]
        self.count(orders, 1)
        return [*map(codes, records)]

    def count(self, orders, sign):
        for address, customer, day in orders:
            household = self.ask(address, None, day)["household_id"]
            for side in sides_of(household, digest(customer), START + day * DAY):
                self.links.count(side, sign)
        self.links.settle()


def codes(record):
    return " ".join(flag["code"] for flag in record["flags"])


RING = [(address, f"c{at}", 20 + at / 100) for at, address in enumerate(SPELLINGS)]


def test_a_ring_is_flagged_from_its_fourth_customer_however_it_is_batched():
    wanted, shop = ["", "", "", "shared_door", "shared_door"], Shop()
    assert Shop().place(RING) == [shop.place([order])[0] for order in RING] == wanted
    first = shop.ask(*RING[0])
    assert first["flags"][0]["text"] == (
        "5 new customers have ordered to this address within 58 minutes."
    )
    assert first["decision"] == {"action": "review", "because": ["shared_door"]}


def test_the_resident_is_left_alone_and_so_is_the_ring_long_after():
    shop = Shop()
    shop.place([(DOOR, "resident", 0), *RING])
    assert codes(shop.ask(DOOR, "resident", 20.1)) == codes(shop.ask(DOOR, "c1", 40)) == ""
    assert codes(shop.ask(DOOR, "c1", 22)) == "shared_door"


def test_one_customer_at_many_new_households_is_flagged_but_not_at_home():
    doors = [(f"{number} York Rd, Towson, MD 21204", "c", 20) for number in range(10, 15)]
    flags = Shop().place([(DOOR, "c", 0), *doors, (DOOR, "c", 20)])
    assert flags == ["", "", "", "", "many_doors", "many_doors", ""]


@pytest.mark.parametrize(
    "orders",
    [
        [(f"12 York Rd Apt {n}, Towson, MD 21204", f"c{n}", 0) for n in range(1, 12)],
        [(DOOR, f"c{n % 3}", n / 10) for n in range(30)],
        [(DOOR, None, 0)] * 10,
        [(DOOR, f"c{n}", 2 * n) for n in range(10)],
    ],
    ids=["flats", "family", "guests", "slow"],
)
def test_these_are_no_ring(orders):
    assert set(Shop().place(orders)) == {""}


def test_an_office_with_steady_newcomers_needs_a_real_surge():
    shop, rng = Shop(), random.Random(0)
    days = sorted(rng.uniform(0, 50) for _ in range(60))
    flags = shop.place([(DOOR, f"c{at}", day) for at, day in enumerate(days)])
    assert {flag for flag, day in zip(flags, days, strict=True) if day > 25} == {""}
    assert shop.place([(DOOR, f"ring{at}", 51) for at in range(20)])[-1] == "shared_door"


def test_the_policy_sets_the_threshold_and_the_window():
    assert Shop(customers=3).place(RING)[2] == "shared_door"
    assert set(Shop(days=0.02).place(RING)) == {""}


def test_taking_orders_out_leaves_no_trace():
    shop = Shop()
    shop.place(RING)
    shop.count(RING[1:3], -1)
    assert codes(shop.ask(*RING[4])) == ""
    shop.count([RING[0], *RING[3:]], -1)
    assert not shop.links.counted


def test_an_edited_order_counts_at_its_last_address_only():
    pipeline = Shop().pipeline
    edits = [
        Request(f"{number} York Rd, Towson, MD 21204", "1", START, customer_id="c", is_placed=True)
        for number in range(10, 16)
    ]
    assert {codes(result.record) for result in pipeline.enrich(edits)} == {""}


@pytest.mark.slow
def test_a_mailroom_stays_small_and_steady():
    shop, home = Shop(), digest("mailroom")
    for at in range(4000):
        shop.links.count(sides_of(home, digest(str(at)), START + at * DAY / 80)[0], 1)
    side, _ = sides_of(home, digest("next"), START + 50 * DAY)
    assert len(shop.links.get(side[0])) == MOST_ENTRIES * ENTRY_BYTES
    assert shop.pipeline.flagger.bursts.flag(side) is None


HALVES = st.integers(0, 9) | st.integers(2**32 - 9, 2**32 - 1)


@given(st.lists(st.tuples(HALVES, HALVES), max_size=40))
def test_each_party_arrives_once_with_its_first_order(entries):
    firsts = {}
    for party, time in entries:
        firsts[party] = min(time, firsts.get(party, time))
    arrivals = Arrivals(b"".join(ENTRY.pack(*each) for each in entries))
    found = [(arrivals.times[at], arrivals.parties[at]) for at in range(arrivals.size)]
    assert found == sorted((time, party) for party, time in firsts.items())
    for party in (*range(11), *firsts):
        assert arrivals.time_of(party) == firsts.get(party, NEVER)
