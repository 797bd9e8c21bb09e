"""Lets a caller of the pipeline do something else while a model runs."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

# Makes a slow call, and gives its result.
waiter: ContextVar[Callable[[Callable[[], Any]], Any] | None] = ContextVar("waiter", default=None)


def waited_for(call: Callable[[], T]) -> T:
    wait = waiter.get()
    result: T = wait(call) if wait else call()
    return result
