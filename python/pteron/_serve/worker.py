"""Runs a model's requests in turn, on a thread of their own."""

import asyncio
import collections
import contextlib
import threading
from collections.abc import AsyncGenerator, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .._interrupts import POLLER

T = TypeVar("T")
Work = Generator[T, None, None]
"""It runs on the thread, and can be stopped wherever it yields, and within a long call."""

GATHERING_SECONDS = 0.02
"""Sending each of a thousand tokens a second by itself would hold up the thread that makes them."""


class Worker:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._turn = asyncio.Lock()  # Unlike the thread's queue, it forgets those who leave.

    async def stream(self, work: Work[T]) -> AsyncGenerator[list[T], None]:
        """Yields what the work has yielded since the last time. The work never waits for that."""
        made: collections.deque[T] = collections.deque()
        is_unwanted = threading.Event()

        def run() -> None:
            POLLER.is_unwanted = is_unwanted
            with contextlib.closing(work):
                for item in work:
                    made.append(item)
                    if is_unwanted.is_set():
                        return

        await self._turn.acquire()
        running = asyncio.get_running_loop().run_in_executor(self._thread, run)
        running.add_done_callback(self._end_turn)
        try:
            while made or not running.done():
                await asyncio.wait([running], timeout=GATHERING_SECONDS)
                if made:
                    yield [made.popleft() for _ in range(len(made))]
            running.result()
        finally:
            is_unwanted.set()

    async def gather(self, work: Work[T]) -> list[T]:
        async with contextlib.aclosing(self.stream(work)) as batches:
            return [item async for batch in batches for item in batch]

    def _end_turn(self, running: "asyncio.Future[None]") -> None:
        running.exception()  # It counts as seen, even if its client has left.
        self._turn.release()
