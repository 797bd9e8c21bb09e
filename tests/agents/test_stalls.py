from types import SimpleNamespace

from doorstep.agents import stalls
from doorstep.agents.stalls import INPUT_STALL_S, Stalls


def test_input_that_waits_and_does_not_move_is_a_stall_and_a_quiet_topic_is_none(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(stalls, "time", clock)
    watch, step = Stalls(), INPUT_STALL_S + 1
    seen = []
    for number, (position, end) in enumerate([(5, 5), (5, 5), (5, 9), (5, 9), (6, 9), (9, 9)]):
        now = (number + 1) * step
        watch.observe({"orders/0": position}, {"orders/0": end})
        seen.append((watch.seconds, watch.obstacle))
    assert seen == [(0, None)] * 3 + [(step, "its input to move")] + [(0, None)] * 2
