from contextlib import closing

import pytest

from doorstep.enrich.learned import Learned
from doorstep.enrich.pipeline import Pipeline
from doorstep.hotspots.settings import DAY
from doorstep.orders import Erasure, OrderFact, Tick, digest, encode_fact, key_of
from doorstep.orders.facts import TICK_KEY, ledger_key
from doorstep.orders.partition import LedgerPartition
from tests.ledgers import START

ORDERS = 1500


def order_record(number):
    who = {
        name: digest(f"{name} {number}") for name in ("door", "door_id", "household", "customer")
    }
    fact = OrderFact(str(number), START, START, "orders/0", number, None, **who)
    return number, ledger_key(key_of(fact.order_id), fact), encode_fact(fact)


@pytest.fixture
def learn(tmp_path):
    """Passes ledger records on to the signals, and gives the bytes of their files."""
    ledger = LedgerPartition(tmp_path / "ledger.sqlite", 1, 60 * DAY)
    learned = Learned(Pipeline.open(None), tmp_path / "signals.sqlite")

    def run(records):
        ledger.apply(records, records[-1][0] + 1)
        learned.receive((0, *page) for page in ledger.take().pages)
        learned.save()
        files = (tmp_path / name for name in ("signals.sqlite", "signals.sqlite-wal"))
        return b"".join(path.read_bytes() for path in files)

    with closing(ledger), closing(learned):
        yield run


def test_the_signals_file_shrinks_when_its_orders_are_forgotten(learn):
    full = learn([*map(order_record, range(ORDERS))])
    tick = encode_fact(Tick(START, forget_before=START + DAY))
    assert len(learn([(ORDERS, TICK_KEY, tick)])) < len(full) / 4


def test_an_erased_orders_customer_leaves_the_file_and_its_log(learn):
    erased, kept = (digest(f"customer {number}").encode() for number in (0, 1))
    assert erased in learn([order_record(0), order_record(1)])
    erasure = Erasure("0", START + 1, "orders/0", 2)
    on_disk = learn([(2, ledger_key(key_of("0"), erasure), encode_fact(erasure))])
    assert (erased in on_disk, kept in on_disk) == (False, True)
