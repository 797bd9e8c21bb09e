"""Bounded queues for the routes' blocking work, so that one kind can't hold up another."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from starlette.requests import Request

from doorstep.web.http.replies import Refusal, overloaded

T = TypeVar("T")
Item = TypeVar("Item")

MAX_REQUESTS = 64
# A batch is enriched in parts of this size, and gives way to checkout between them.
BATCH_PART = 100
# How long a part gives way at most, so that batches still move while checkout is never idle.
BATCH_PAUSE_S = 0.25


class Capacity:
    """Refuses what would take it past its limit. It belongs to the server's event loop."""

    def __init__(self, limit: int) -> None:
        self.used = 0
        self._limit = limit

    @contextmanager
    def take(self, amount: int = 1) -> Iterator[None]:
        if self.used and self.used + amount > self._limit:
            raise overloaded()
        self.used += amount
        try:
            yield
        finally:
            self.used -= amount


class WorkQueue:
    """Threads of its own, with a short queue before them."""

    def __init__(self, name: str, threads: int) -> None:
        self.requests = Capacity(MAX_REQUESTS)
        self.threads = ThreadPoolExecutor(threads, f"web-{name}")

    async def run(self, request: Request, work: Callable[..., T], *arguments: Any) -> T:
        """Call it once the request's body has been read."""
        with self.requests.take():
            return await _unless_abandoned(request, self.call(work, *arguments))

    async def call(self, work: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self.threads, work, *arguments)


class Queues:
    """The shop's own checks have a queue apart from the public's, which anyone could fill."""

    def __init__(self, max_queued_addresses: int) -> None:
        self.checkout = WorkQueue("checkout", 2)
        self.single = WorkQueue("single", 4)
        self.console = WorkQueue("console", 2)
        self.batches = WorkQueue("batch", 1)
        self._queued_addresses = Capacity(max_queued_addresses)
        self._batch_turn = asyncio.Lock()

    async def run_batch(
        self, request: Request, work: Callable[[Sequence[Item]], list[T]], items: Sequence[Item]
    ) -> list[T]:
        """One batch at a time, in the order of arrival."""

        async def in_parts() -> list[T]:
            results: list[T] = []
            async with self._batch_turn:
                for start in range(0, len(items), BATCH_PART):
                    await self._give_way()
                    results += await self.batches.call(work, items[start : start + BATCH_PART])
            return results

        with self._queued_addresses.take(len(items)):
            return await _unless_abandoned(request, in_parts())

    def close(self) -> None:
        for queue in (self.checkout, self.single, self.console, self.batches):
            queue.threads.shutdown(wait=False, cancel_futures=True)

    async def _give_way(self) -> None:
        until = time.monotonic() + BATCH_PAUSE_S
        while (
            self.checkout.requests.used or self.single.requests.used
        ) and time.monotonic() < until:
            await asyncio.sleep(0.005)


async def _unless_abandoned(request: Request, work: Coroutine[Any, Any, T]) -> T:
    """Cancels the work if its client hangs up. What has not reached a thread then never runs."""

    async def hang_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.create_task(work), asyncio.create_task(hang_up())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        raise Refusal(408, "abandoned", "the client hung up")
    finally:
        working.cancel()
        watching.cancel()
