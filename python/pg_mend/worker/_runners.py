"""Where handlers run. Every thread is a daemon, so one that hangs cannot keep the process alive."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from threading import Semaphore, Thread
from typing import Any

from ..client import AsyncClient, Client
from ..client._client import executor_of
from ..client._connections import DsnPool
from ..client._executor import Executor
from ..client._sync import run_sync
from ..rows import Row

Work = Coroutine[Any, Any, Any]


def is_async(handler: Any) -> bool:
    """Also true for an object with an async __call__, and for a decorated async function."""
    layers = handler, type(handler).__call__, inspect.unwrap(handler)
    return any(map(inspect.iscoroutinefunction, layers))


class ThreadRunner:
    """Runs plain handlers, on as many threads as are busy at once. `report` gets each one's outcome."""

    def __init__(self, client: Client, report: Callable[[Any], None]) -> None:
        self.client, self._report = client, report
        self._todo: SimpleQueue[Work | None] = SimpleQueue()
        self._idle = Semaphore(0)

    def start(self, work: Work) -> None:
        self._todo.put(work)
        if not self._idle.acquire(blocking=False):
            Thread(target=self._serve, name="pg_mend handler", daemon=True).start()

    def close(self) -> None:
        self._todo.put(None)

    def _serve(self) -> None:
        while work := self._todo.get():
            outcome = run_sync(work)
            self._idle.release()
            self._report(outcome)
        self.close()  # passes the None on, so that every thread ends


class AsyncRunner:
    """Runs `async def` handlers, which share one thread and can be cancelled."""

    def __init__(self, client: Client, report: Callable[[Any], None]) -> None:
        blocking, self._report = executor_of(client), report
        if isinstance(blocking.source, DsnPool):
            self.client = AsyncClient(blocking.source.dsn, timeout=blocking.timeout)
        else:
            self.client = AsyncClient(_ThreadedExecutor(blocking))
        self._loop = asyncio.new_event_loop()
        self._ended = self._loop.create_future()
        self._thread = Thread(target=self._serve, name="pg_mend asyncio", daemon=True)
        self._thread.start()

    def start(self, work: Work) -> Future[None]:
        async def run() -> None:
            self._report(await work)

        return asyncio.run_coroutine_threadsafe(run(), self._loop)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._ended.set_result, None)
        self._thread.join(timeout=1)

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

    async def query(self, query: str, values: Row) -> list[Row]:
        return await asyncio.to_thread(run_sync, self._blocking.query(query, values))

    async def borrow(self, stack: Any) -> Any:
        raise TypeError("db_step in an async handler needs a worker that was given a DSN, not a pool")
