"""Lets threads enrich one at a time, and change over only while one of them waits for a model.

Left to the interpreter, they would change over every millisecond, which costs a tenth more CPU.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_held: ContextVar["threading.Lock | None"] = ContextVar("held", default=None)


def call_locked(lock: threading.Lock, call: Callable[[], T]) -> T:
    token = _held.set(lock)
    try:
        with lock:
            return call()
    finally:
        _held.reset(token)


@contextmanager
def unlocked() -> Iterator[None]:
    """Gives up the lock of `call_locked` for a while, if this thread holds one."""
    if lock := _held.get():
        lock.release()
    try:
        yield
    finally:
        if lock:
            lock.acquire()
