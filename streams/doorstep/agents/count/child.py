"""A child process that the counting runs in.

In a thread, each fold, scan for alerts and round of totals would hold the interpreter's lock while
orders wait for it.
"""

import asyncio
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from multiprocessing.connection import Connection, Pipe
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from doorstep.agents.folder import is_disk_fault
from doorstep.agents.logs import describe
from doorstep.common.errors import DoorstepError
from doorstep.common.garbage import collect_less_often

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")
# Where cores are short, orders go first. Counting still gets a quarter of a contested core.
NICENESS = 5
# The child's objects, by their numbers. Each has a `close` method.
_objects: dict[int, Any] = {}

log = logging.getLogger(__name__)


class CountingStoppedError(Exception):
    """The child process failed or was killed. The log has the cause."""


class ChildProcess:
    """Calls run one at a time, so even one whose caller was cancelled ends before the next."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "count")
        self._numbers = count()
        self._pipe, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-c", f"import {__name__} as m; m.serve()"]
            self._child = subprocess.Popen(
                [*command, str(theirs.fileno())], stdin=subprocess.PIPE, pass_fds=[theirs.fileno()]
            )
        self.pid = self._child.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.communicate()  # Closes its standard input, which ends it.
        self._thread.shutdown()
        self._pipe.close()

    async def open(self, make: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> "Remote[T]":
        await self.run(_open, number := next(self._numbers), make, args, kwargs)
        return Remote(self, number)

    async def close_all(self) -> None:
        await self.run(_close, None)

    async def run(self, *call: Any) -> Any:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._ask, call)

    def _ask(self, call: Any) -> Any:
        try:
            self._pipe.send(call)
            result, error = self._pipe.recv()
        except (EOFError, OSError) as broken:
            log.error("the counting process has gone: was it killed for its memory?")
            raise CountingStoppedError from broken
        if isinstance(error, Exception):
            raise error
        if error:
            log.error("counting failed", extra={"error": error})
            raise CountingStoppedError
        return result


class Remote(Generic[T]):
    """An object that lives in the child."""

    def __init__(self, process: ChildProcess, number: int) -> None:
        self._process, self._number = process, number

    async def call(
        self, method: Callable[Concatenate[T, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        result: R = await self._process.run(_call, self._number, method, args, kwargs)
        return result

    async def close(self) -> None:
        await self._process.run(_close, self._number)


def _open(number: int, make: Callable[..., Any], args: Any, kwargs: Any) -> None:
    _objects[number] = make(*args, **kwargs)


def _call(number: int, method: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    return method(_objects[number], *args, **kwargs)


def _close(number: int | None) -> None:
    for each in [each for each in _objects if number in (None, each)]:
        _objects.pop(each).close()


def serve() -> None:
    """The child's main. It ends with its parent, even one that is killed, and no sooner."""
    for number in (signal.SIGINT, signal.SIGTERM):
        # A supervisor may signal the whole group, and the parent needs its child to drain.
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    collect_less_often()
    os.nice(NICENESS)
    pipe = Connection(int(sys.argv[1]))
    while True:
        try:
            pipe.send(_answer(*pipe.recv()))
        except (EOFError, OSError):
            os._exit(0)


def _answer(function: Callable[..., Any], *args: Any) -> tuple[Any, Exception | str | None]:
    try:
        return function(*args), None
    except DoorstepError as error:
        return None, DoorstepError(str(error))
    except Exception as error:
        return None, error if is_disk_fault(error) else describe(error)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
