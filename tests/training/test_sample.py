import numpy as np

from doorstep_training.sample import sample_doors, sample_history, sample_orders


def lost_share(orders, trouble):
    return np.mean(["lost" in order.defects for order in orders if order.door.trouble == trouble])


def test_the_same_seed_gives_the_same_orders():
    assert sample_orders(50, seed=1) == sample_orders(50, seed=1) != sample_orders(50, seed=2)


def test_orders_and_trouble_gather_in_a_few_neighbourhoods():
    orders = sample_orders(3000)
    assert np.mean([door.trouble is not None for door in sample_doors()]) < 0.2
    assert np.mean([order.door.trouble is not None for order in orders]) > 0.5
    assert lost_share(orders, "lost") > 4 * lost_share(orders, None)
    assert lost_share(sample_orders(3000, surge="lost"), "lost") > 2 * lost_share(orders, "lost")


def test_the_history_is_in_time_order_with_points_and_three_labels():
    history = sample_history(200)
    assert (np.diff(history.time) >= 0).all()
    assert history.has_point.all()
    assert list(history.labels) == ["lost", "damaged", "fake_return"]
