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
        queue.scan(1000)
    assert queue.take(2, swept_too=True) == [3, 5]
    assert queue.take(9, swept_too=False) == [2]
    assert queue.take(9, swept_too=True) == [1]
    assert len(queue) == 0


def test_an_overridden_order_goes_before_any_that_is_only_near_a_claim():
    queue, override = RescoreQueue(), order_tag("2")
    add(queue, 1, BLOCK, DISTRICT, FAR)
    add(queue, 2, override)
    queue.touch({BLOCK, DISTRICT, FAR, override})
    queue.scan(1000)
    assert queue.take(2, swept_too=False) == [2, 1]


def test_closed_and_expired_orders_leave_it():
    queue = RescoreQueue()
    for row in range(1, 1000):
        add(queue, row, DOOR, first_row=row - 10)
    queue.retire([998, 5000])
    queue.touch({DOOR})
    queue.scan(1000)
    rows = queue.take(1000, swept_too=True)
    assert rows[-2:] == [997, 999]
    assert 10 <= len(rows) < 20


def test_a_scan_in_parts_misses_no_order_though_others_come_and_expire_meanwhile():
    queue = RescoreQueue()
    for row in range(1, 101):
        add(queue, row, DOOR if row % 2 else FAR)
    queue.touch({FAR})
    queue.scan(1000)
    queue.take(1000, swept_too=True)
    queue.touch({DOOR})
    queue.scan(10)
    assert queue.take(1000, swept_too=True) == [91, 93, 95, 97, 99]
    for row in range(101, 400):
        add(queue, row, DOOR, first_row=21)
    while queue.is_scanning:
        queue.scan(7)
    assert queue.take(1000, swept_too=True) == list(range(21, 91, 2))
