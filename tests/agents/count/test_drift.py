from contextlib import closing

import pytest

from doorstep.agents.count.drift import DAY_S, Drift, totals_by_label
from doorstep.hotspots import Aggregator, HotspotSettings, Store
from doorstep.orders import Erasure, OrderFact, OutcomeFact, Tick

T = 20_000 * DAY_S


def test_claims_stand_beside_the_scores_of_recent_deliveries():
    facts = []
    for n, (day, defects) in enumerate([(0, ("lost",)), (20, ("lost",)), (30, ()), (30, ())]):
        time = T + day * DAY_S
        facts += [
            OrderFact(f"o{n}", time, time, "orders/0", n, scores={"lost": 0.25}),
            OutcomeFact(f"o{n}", time, time, "deliveries/0", n, defects=defects),
        ]
    undelivered = OrderFact("open", time, time, "orders/0", 8, scores={"lost": 0.9})
    facts += [undelivered, Erasure("o3", time, "orders/0", 9), Tick(time)]
    with closing(Store(None)) as store:
        aggregator = Aggregator(HotspotSettings(), store, [Drift(store)])
        aggregator.apply(enumerate(facts))
        aggregator.checkpoint()
        totals = totals_by_label(Drift(store).days(), lambda label, age: 1 if age else 0.2)
    assert totals == {"lost": (pytest.approx(0.25 + 0.25 * 0.2), 1)}
