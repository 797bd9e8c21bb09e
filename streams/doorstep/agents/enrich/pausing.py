"""Runs the pipeline on the event loop, in a greenlet that pauses while it waits for a model.

In a thread of its own, it would trade the interpreter's lock with the loop every millisecond,
which costs CPU and latency. So all that may block must go through `waited_for`.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

from doorstep.inference.waiting import waiter

T = TypeVar("T")

# Work that has had the loop for this long gives it up at its next chance.
TURN_S = 0.05


class _Pausable(greenlet):
    resumed = 0.0


class Pauser:
    """Jobs run in the order of their start. One that awaits a model can be overtaken."""

    def __init__(self, at_once: int) -> None:
        self._threads = ThreadPoolExecutor(at_once, "model")
        self._turn = asyncio.Lock()

    async def run(self, work: Callable[[], T]) -> T:
        """The calls that `work` makes through `waited_for` are made in a thread."""
        paused, in_thread = _Pausable(_with_waiter), asyncio.get_running_loop().run_in_executor
        resume: Callable[[Any], Any] = paused.switch
        answer: Any = work
        while True:
            async with self._turn:
                paused.resumed = time.monotonic()
                # The greenlet gives back a slow call, or None to let the loop run, or its result.
                given = resume(answer)
                while given is None and not paused.dead:
                    await asyncio.sleep(0)
                    paused.resumed = time.monotonic()
                    given = paused.switch(None)
            if paused.dead:
                result: T = given
                return result
            try:
                resume, answer = paused.switch, await in_thread(self._threads, given)
            except Exception as error:
                resume, answer = paused.throw, error


def pause_if_due() -> None:
    """For work that may take long without a model, so that health checks get their answers."""
    current = getcurrent()
    if isinstance(current, _Pausable) and time.monotonic() - current.resumed > TURN_S:
        _pause(None)


def _with_waiter(work: Callable[[], T]) -> T:
    waiter.set(_pause)  # Each greenlet has a context of its own.
    return work()


def _pause(slow_call: Callable[[], Any] | None) -> Any:
    loop = getcurrent().parent
    assert loop is not None
    return loop.switch(slow_call)
