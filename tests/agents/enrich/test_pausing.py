import asyncio
import threading

import pytest

from doorstep.agents.enrich import pausing
from doorstep.agents.enrich.pausing import Pauser, pause_if_due
from doorstep.inference.waiting import waited_for


def run_together(*works):
    async def main():
        return await asyncio.gather(*map(Pauser(2).run, works))

    return asyncio.run(main())


def test_other_work_goes_on_while_a_model_runs_and_only_the_model_leaves_the_thread():
    answered = threading.Event()

    def first():
        model = waited_for(lambda: answered.wait(60) and threading.get_ident())
        return model, threading.get_ident()

    (model, own), _ = run_together(first, answered.set)
    assert model not in (False, own)
    assert own == threading.get_ident()


def test_a_models_error_is_raised_where_it_was_called_with_or_without_a_loop():
    def work():
        try:
            waited_for(lambda: 1 / 0)
        except ZeroDivisionError:
            return waited_for(lambda: "recovered")

    assert run_together(work) == [work()] == ["recovered"]
    with pytest.raises(ZeroDivisionError):
        run_together(lambda: waited_for(lambda: 1 / 0))


@pytest.mark.parametrize(("turn_s", "steps"), [(-1, "a-abb"), (3600, "aabb-")])
def test_long_work_lets_the_loop_go_on_but_is_not_overtaken(monkeypatch, turn_s, steps):
    monkeypatch.setattr(pausing, "TURN_S", turn_s)
    done = []

    def work(name):
        return lambda: (done.append(name), pause_if_due(), done.append(name))

    async def other():
        done.append("-")

    async def main():
        await asyncio.gather(*map(Pauser(2).run, [work("a"), work("b")]), other())

    asyncio.run(main())
    assert "".join(done) == steps


def test_cancelled_work_is_unwound():
    release = threading.Event()

    def work():
        try:
            waited_for(lambda: release.wait(60))
        finally:
            release.set()

    async def main():
        task = asyncio.create_task(Pauser(1).run(work))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    assert release.is_set()
