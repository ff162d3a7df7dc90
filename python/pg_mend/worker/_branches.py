"""Keeps the branches of one handler in step, whether they are threads or asyncio tasks.

A task must not be given back while one of its steps is running, since another worker would start that step
again. So a branch that has to wait stays here until every other has come to a wait too.
"""

import asyncio
import heapq
import threading
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from ..client._values import Interval
from ._attempt import Attempt
from ._step_arguments import Function

TICK = 0.02  # seconds between the checks of a branch that waits for the others


@dataclass(eq=False)
class Call:
    """One call of a step, sleep or wait."""

    kind: str
    name: str
    parent: "Call | None"  # the step whose function made it
    function: Function | None = None
    duration: Interval | None = None
    place: int = 0
    arguments: str = ""
    step: str = ""  # the name that the database gave it
    idempotency_key: str = ""
    started_at: float = field(default_factory=monotonic)


class _ThreadLock:
    """For `async with` in a synchronous handler, where it blocks the thread; see client/_sync.py."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    async def __aenter__(self) -> None:
        self._lock.acquire()

    async def __aexit__(self, *_: object) -> None:
        self._lock.release()


class Branches:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self.calls: set[Call] = attempt.calls  # those that are under way
        self._waiting = set[Call]()
        self._ended = 0  # how many calls have ended
        self._locks: dict[str | None, AbstractAsyncContextManager[Any]] = {}
        self._new_lock = asyncio.Lock if attempt.is_async else _ThreadLock
        self._replays: list[tuple[int, int, asyncio.Future[None]]] = []
        self._pacer: asyncio.Future[None] | None = None

    def is_in_branch(self) -> bool:
        return self._attempt.current_branch() is not self._attempt.trunk

    def end(self, call: Call) -> None:
        self.calls.discard(call)
        self._ended += 1

    def turn(self, line: str | None = None) -> AbstractAsyncContextManager[Any]:
        """Admits one branch at a time. The line with no name is for statements whose order matters."""
        return self._locks.get(line) or self._locks.setdefault(line, self._new_lock())

    async def wait(self, call: Call, give_back: Callable[[], Awaitable[None]]) -> None:
        """Gives the task back once nothing is running, or returns when it is worth asking about `call` again.

        That is after another call has ended, which may have freed a slot, or after a second. Only the first
        waiting call of a name watches, so a thousand of them cost no more than one.
        """
        ended, since, is_alone = self._ended, monotonic(), not self.is_in_branch() and len(self.calls) == 1
        self._waiting.add(call)
        try:
            async with self.turn(call.name):
                quiet_ticks = 3 * is_alone  # other branches need a moment to come to their next steps
                while True:
                    self._attempt.leave_if_over()
                    if quiet_ticks >= 3:
                        async with self.turn():
                            self._attempt.leave_if_over()
                            if not self._is_busy():
                                await give_back()
                    await self._attempt.sleep(TICK)
                    quiet_ticks = 0 if self._is_busy() else quiet_ticks + 1
                    if self._ended != ended or (not quiet_ticks and monotonic() > since + 1):
                        return
        finally:
            self._waiting.discard(call)

    async def in_saved_order(self, seq: int, is_matching: Callable[[], bool]) -> None:
        """Holds back a saved step of an async branch until those that were saved before it have returned.

        A race between steps then has the winner that it had before.
        """

        async def pace() -> None:
            while self._replays:
                for _ in range(8):  # for the last to be taken up, and for its branch to make its next call
                    await asyncio.sleep(0)
                if is_matching():
                    await asyncio.sleep(TICK / 10)
                elif not (first := heapq.heappop(self._replays)[2]).done():
                    first.set_result(None)

        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(self._replays, (seq, id(turn), turn))
        if not self._pacer or self._pacer.done():
            self._pacer = asyncio.ensure_future(pace())
        await turn

    def _is_busy(self) -> bool:
        idle = set[Call]()
        for waiting in self._waiting.copy():
            call: Call | None = waiting
            while call:
                idle.add(call)
                call = call.parent
        return bool(self.calls - idle)
