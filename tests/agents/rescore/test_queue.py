import numpy as np

from doorstep.agents.rescore.changes import order_tag
from doorstep.agents.rescore.queue import RescoreQueue

DOOR, BLOCK, DISTRICT, FAR = (tag << 56 | 7 for tag in (2, 4, 6, 7))


def add(queue, row, *keys, raised=False, first_row=0):
    padded = np.array([[*keys, 0, 0, 0][:3]])
    queue.add(np.array([row]), padded, np.array([raised]), np.array([0]), first_row)


def test_the_orders_nearest_to_a_claim_go_first_and_sweeps_last():
    queue = RescoreQueue()
    add(queue, 1, FAR, raised=True)
    add(queue, 2, DISTRICT)
    add(queue, 3, DOOR, BLOCK, DISTRICT)
    add(queue, 4, FAR)
    add(queue, 5, BLOCK, DISTRICT)
    queue.sweep_raised()
    for _ in range(2):
        queue.touch({DOOR, BLOCK, DISTRICT, 0})
    assert queue.take(2, swept_too=True) == [3, 5]
    assert queue.take(9, swept_too=False) == [2]
    assert queue.take(9, swept_too=True) == [1]
    assert len(queue) == 0


def test_an_overridden_order_goes_before_any_that_is_only_near_a_claim():
    queue, override = RescoreQueue(), order_tag("2")
    add(queue, 1, BLOCK, DISTRICT, FAR)
    add(queue, 2, override)
    queue.touch({BLOCK, DISTRICT, FAR, override})
    assert queue.take(2, swept_too=False) == [2, 1]


def test_closed_and_expired_orders_leave_it():
    queue = RescoreQueue()
    for row in range(1, 1000):
        add(queue, row, DOOR, first_row=row - 10)
    queue.retire([998, 5000])
    queue.touch({DOOR})
    rows = queue.take(1000, swept_too=True)
    assert rows[-2:] == [997, 999]
    assert 10 <= len(rows) < 20
