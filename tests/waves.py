"""A small town as ledger facts, with theft waves where a test wants them."""

import random
from itertools import count

import h3

from doorstep.hotspots.settings import DAY, HOUR
from doorstep.orders import OrderFact, OutcomeFact, Place, Tick
from tests.ledgers import START, WRITTEN

CENTRE = h3.latlng_to_cell(42.37, -71.11, 9)
TOWN = sorted(h3.grid_disk(CENTRE, 3))
EDGE = sorted(h3.grid_ring(CENTRE, 3))


def town(days, rate_of, *, cells=TOWN, a_day=3, door_of=None, radius_m=20, delay=HOUR, seed=0):
    """`rate_of(cell, day)` is the chance of a loss. Each order has a door of its own by default."""
    rng, events, offsets = random.Random(seed), [], count()
    for day in days:
        for cell in cells:
            place = Place(cell, radius_m, name=f"Street {cells.index(cell)}, Oakton")
            for number in range(a_day):
                order_id, time = f"{day}/{cell}/{number}", START + (day + 0.9 * rng.random()) * DAY
                who = door_of(cell, day, number) if door_of else {"door": order_id}
                origin = WRITTEN, "shop/0"
                events += [
                    OrderFact(order_id, time, *origin, next(offsets), place=place, **who),
                    OutcomeFact(order_id, time + 1, *origin, next(offsets)),
                ]
                if rng.random() < rate_of(cell, day):
                    claim = OutcomeFact(
                        order_id, time + delay, *origin, next(offsets), "", ("lost",)
                    )
                    events.append(claim)
    return [*sorted(events, key=lambda event: event.time), Tick(WRITTEN)]


def theft(cells, days, rate=0.7, usual=0.02):
    return lambda cell, day: rate if cell in cells and day in days else usual


def opened(alerts):
    return [alert for alert in alerts if alert["state"] == "open"]
