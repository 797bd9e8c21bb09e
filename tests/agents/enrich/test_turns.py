import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from doorstep.inference.turns import call_locked, unlocked


def test_another_thread_has_its_turn_only_while_the_first_waits_for_a_model():
    lock, answered, order = threading.Lock(), threading.Event(), []

    def second():
        order.append("second")
        answered.set()

    def first():
        threads.submit(call_locked, lock, second)
        order.append("first")
        with unlocked():
            assert answered.wait(60)
        return lock.locked()

    with ThreadPoolExecutor(1) as threads:
        assert call_locked(lock, first)
    assert order == ["first", "second"]


def test_a_model_that_fails_leaves_the_lock_free_and_other_callers_need_none():
    lock = threading.Lock()

    def fail():
        with unlocked():
            raise OSError("away")

    with pytest.raises(OSError, match="away"):
        call_locked(lock, fail)
    assert not lock.locked()
    with pytest.raises(OSError, match="away"):
        fail()
