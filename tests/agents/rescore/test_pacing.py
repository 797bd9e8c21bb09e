import pytest

from doorstep.agents.rescore.pacing import Pacer


@pytest.mark.parametrize(
    ("records", "batches_a_second", "expected"),
    [(0, 2, 1024), (1, 10, 320), (2, 50, 300), (5, 100, 31), (16, 5, 10), (1024, 3, 192)],
)
def test_rescores_take_what_new_records_leave_and_never_stop(records, batches_a_second, expected):
    pacer, taken, seconds = Pacer(0), 0, 100
    for batch in range(1, seconds * batches_a_second + 1):
        count = pacer.allowed(records, batch / batches_a_second)
        pacer.spend(count)
        taken += count
    assert taken / seconds == pytest.approx(expected, abs=1)


def test_a_busy_worker_takes_rescores_along_with_few_of_its_batches():
    pacer, counts = Pacer(0), []
    for batch in range(1, 1001):
        counts.append(pacer.allowed(10, batch / 50))
        pacer.spend(counts[-1])
    assert sum(counts) == pytest.approx(10 * 1000 / 16, abs=32)
    assert sum(map(bool, counts)) < 50
