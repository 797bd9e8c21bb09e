import sqlite3
from contextlib import closing

from doorstep.enrich.learned import Learned
from doorstep.enrich.pipeline import Pipeline
from doorstep.hotspots.settings import DAY
from doorstep.orders import OrderFact, Tick, digest, encode_fact, key_of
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


def test_the_signals_file_shrinks_when_its_orders_are_forgotten(tmp_path):
    path = tmp_path / "signals.sqlite"
    ledger = LedgerPartition(tmp_path / "ledger.sqlite", 1, 60 * DAY)
    learned = Learned(Pipeline.open(None), path)

    def pages_after(records):
        ledger.apply(records, records[-1][0] + 1)
        learned.receive((0, *page) for page in ledger.take().pages)
        learned.save()
        with closing(sqlite3.connect(path)) as database:
            return database.execute("PRAGMA page_count").fetchone()[0]

    with closing(ledger), closing(learned):
        full = pages_after([*map(order_record, range(ORDERS))])
        tick = encode_fact(Tick(START, forget_before=START + DAY))
        assert pages_after([(ORDERS, TICK_KEY, tick)]) < full / 4
