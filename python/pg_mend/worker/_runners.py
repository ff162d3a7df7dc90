"""Where handlers run. Every thread is a daemon, so one that hangs cannot keep the process alive."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from threading import Semaphore, Thread
from typing import Any

from ..client import AsyncClient, Client
from ..client._connections import OnDemand
from ..client._sync import now

Work = Coroutine[Any, Any, Any]


class Threads:
    """As many as are busy at once. `report` gets what each piece of work returns."""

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
            outcome = now(work)
            self._idle.release()
            self._report(outcome)
        self.close()  # for the next thread


class EventLoop:
    """The same for `async def` handlers, which share one thread and can be cancelled."""

    def __init__(self, client: Client, report: Callable[[Any], None]) -> None:
        source, self._report = client._source, report
        self.client = AsyncClient(source.dsn) if isinstance(source, OnDemand) else _OnThreads(source)
        self.client.timeout = client.timeout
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
            # Raised in a handler's own subtask, these leave the loop as well as reach the handler.
            with suppress(SystemExit, KeyboardInterrupt):
                self._loop.run_until_complete(self._ended)
        while left := asyncio.all_tasks(self._loop):
            for task in left:
                task.cancel()
            self._loop.run_until_complete(asyncio.wait(left))
        self.client._close()
        self._loop.close()


class _OnThreads(AsyncClient):
    """Lets async handlers use a pool whose connections block."""

    async def _query(self, query: str, values: Any) -> Any:
        return await asyncio.to_thread(now, Client(self._source, timeout=self.timeout)._query(query, values))

    async def _borrow(self, stack: Any) -> Any:
        raise TypeError("db_step in an async handler needs a worker that was given a DSN, not a pool")
