"""Where handlers run. Every thread is a daemon, so one that hangs cannot keep the process alive."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any

from ..client import AsyncClient, Client
from ..client._client import executor_of
from ..client._connections import DsnPool
from ..client._executor import Executor
from ..client._sync import run_sync
from ..rows import Row
from ._attempt import Attempt

# Runs an attempt's handler, and leaves its outcome for the worker's loop.
Handle = Callable[[Attempt], Coroutine[Any, Any, None]]
# Tells the worker's loop that handlers have ended, and whether it may use the calling thread for a while.
Wake = Callable[[bool], None]


def is_async(handler: Any) -> bool:
    """Also true for an object with an async __call__, and for a decorated async function."""
    layers = handler, type(handler).__call__, inspect.unwrap(handler)
    return any(map(inspect.iscoroutinefunction, layers))


class ThreadRunner:
    """Runs plain handlers, on as many threads as are busy at once. It calls `wake` when one has ended."""

    def __init__(self, client: Client, wake: Wake) -> None:
        self.client, self._wake = client, wake
        self._todo: SimpleQueue[tuple[Handle, Attempt] | None] = SimpleQueue()
        self._idle: list[None] = []  # an element for each idle thread, which is quicker than a semaphore

    def start(self, handle: Handle, attempts: list[Attempt]) -> None:
        for attempt in attempts:
            self._todo.put((handle, attempt))
            if self._idle:
                self._idle.pop()
            else:
                Thread(target=self._serve, name="pg_mend handler", daemon=True).start()

    def cancel(self, _: Attempt) -> bool:
        """A thread cannot be ended."""
        return False

    def close(self) -> None:
        self._todo.put(None)

    def _serve(self) -> None:
        while work := self._todo.get():
            run_sync(work[0](work[1]))
            self._idle.append(None)
            self._wake(True)
        self.close()  # passes the None on, so that every thread ends


class AsyncRunner:
    """Runs `async def` handlers, which share one thread and can be cancelled.

    Waking a thread costs more than a short handler does. So a claim's handlers are started together, and
    `wake` is called once for all that end in one round of the event loop.
    """

    def __init__(self, client: Client, wake: Wake) -> None:
        blocking, self._wake = executor_of(client), wake
        self._has_news = self._will_wake = False
        self._tasks: dict[Attempt, asyncio.Task[None]] = {}
        if isinstance(blocking.source, DsnPool):
            self.client = AsyncClient(blocking.source.dsn, timeout=blocking.timeout)
        else:
            self.client = AsyncClient(_ThreadedExecutor(blocking))
        self._loop = asyncio.new_event_loop()
        self._ended = self._loop.create_future()
        self._thread = Thread(target=self._serve, name="pg_mend asyncio", daemon=True)
        self._thread.start()

    def start(self, handle: Handle, attempts: list[Attempt]) -> None:
        self._loop.call_soon_threadsafe(self._create_tasks, handle, attempts)

    def cancel(self, attempt: Attempt) -> bool:
        self._loop.call_soon_threadsafe(lambda: (task := self._tasks.get(attempt)) and task.cancel())
        return True

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._ended.set_result, None)
        self._thread.join(timeout=1)

    def _create_tasks(self, handle: Handle, attempts: list[Attempt]) -> None:
        for attempt in attempts:
            self._tasks[attempt] = self._loop.create_task(self._run(handle, attempt))
        # This runs after their first steps, so short handlers need no further round of the event loop.
        self._wake_soon()

    async def _run(self, handle: Handle, attempt: Attempt) -> None:
        try:
            await handle(attempt)
        finally:
            del self._tasks[attempt]
            self._has_news = True
            self._wake_soon()

    def _wake_soon(self) -> None:
        if not self._will_wake:
            self._will_wake = True
            self._loop.call_soon(self._wake_now)

    def _wake_now(self) -> None:
        has_news, self._has_news, self._will_wake = self._has_news, False, False
        if has_news:
            # A task that a handler has left behind must not be blocked either.
            self._wake(not (self._tasks or asyncio.all_tasks(self._loop)))

    def _serve(self) -> None:
        while not self._ended.done():
            # When a handler's subtask raises one of these, asyncio stops the loop as well. It must go on.
            with suppress(SystemExit, KeyboardInterrupt):
                self._loop.run_until_complete(self._ended)
        while left := asyncio.all_tasks(self._loop):
            for task in left:
                task.cancel()
            self._loop.run_until_complete(asyncio.wait(left))
        executor_of(self.client).close()
        self._loop.close()


class _ThreadedExecutor(Executor):
    """Lets async handlers use a synchronous pool, by running each statement on a thread."""

    def __init__(self, blocking: Executor) -> None:
        super().__init__(blocking.source, is_async=True, timeout=blocking.timeout)
        self._blocking = blocking

    async def query(self, query: str, values: Row, **options: Any) -> list[Any]:
        return await asyncio.to_thread(run_sync, self._blocking.query(query, values, **options))

    async def borrow(self, stack: Any) -> Any:
        raise TypeError("db_step in an async handler needs a worker that was given a DSN, not a pool")
