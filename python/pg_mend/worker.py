"""Runs handlers on threads or an event loop. One loop claims for the free slots and completes in batches."""

import asyncio
import inspect
import math
import os
import signal
import socket
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from secrets import token_hex
from threading import Event, Thread
from time import monotonic, sleep
from typing import Any, TypeVar

from psycopg import sql

from ._connections import OnDemand, Pool, time_limit
from ._either import enter, now
from ._process import Heartbeat, in_background, log, on_signals, own_client
from .client import AsyncClient, leases_of, to_json
from .errors import is_passing
from .rows import Claimed
from .task import PutBack, Task, first_leaf

Handler = TypeVar("Handler", bound=Callable[[Task], Any])
_REPORTED = object()  # in place of a result, when the handler's thread has settled the task itself
_MOST_HUNG = 100


class Worker:
    """All in seconds: `grace` is what running handlers get after a stop, and `timeout` the database."""

    def __init__(
        self,
        source: Pool | str = "",
        *,
        concurrency: int = 1,
        poll_interval: float = 1,
        grace: float = 25,
        timeout: float = 30,
    ) -> None:
        if concurrency < 1 or poll_interval <= 0 or timeout <= 0:
            raise ValueError("concurrency, poll_interval and timeout must be positive")
        self.client = own_client(source)
        self.concurrency, self.poll_interval, self.grace, self.timeout = (
            concurrency,
            poll_interval,
            grace,
            timeout,
        )
        self.name = self._default_name = _new_name()
        self._handlers: dict[str, Callable[[Task], Any]] = {}
        self._hooks: list[Callable[[Task], Any]] = []
        self._stop_by = math.inf
        self._running: dict[Task, tuple[str, Future[None] | None]] = {}  # its queue, and a way to cancel it
        self._hung: set[Task] = set()
        # A queue that may have work, a task whose handler has ended with its result, or None just to wake.
        self._events: SimpleQueue[str | tuple[Task, Any] | None] = SimpleQueue()

    def handler(self, queue: str) -> Callable[[Handler], Handler]:
        """Register the decorated function. It returns the task's result, or raises its failure."""

        def register(function: Handler) -> Handler:
            if queue in self._handlers:
                raise ValueError(f"queue {queue!r} takes one handler")
            self._handlers[queue] = function
            return function

        return register

    def around(self, hook: Handler) -> Handler:
        """Run each handler inside the decorated generator or context manager function, which gets the task."""
        if inspect.isasyncgenfunction(hook):
            self._hooks.append(asynccontextmanager(hook))
        else:
            self._hooks.append(contextmanager(hook) if inspect.isgeneratorfunction(hook) else hook)
        return hook

    def stop(self) -> None:
        """Claim no more, and let `run` return. A second call ends the grace. Safe in a signal handler."""
        self._stop_by = monotonic() + (0 if self._is_stopping() else self.grace)
        self._events.put(None)

    def run(self, *, drain: bool = False) -> None:
        """Work until `stop`, SIGTERM or Ctrl-C; with `drain`, only until nothing is due."""
        if not self._handlers:
            raise ValueError("the worker has no handler")
        if getattr(self.client._source, "max_size", 2) < 2:
            raise ValueError("a worker keeps one connection for its leases, so its pool needs at least two")
        has_async_hook = any(inspect.isasyncgenfunction(inspect.unwrap(hook)) for hook in self._hooks)
        if has_async_hook and not all(map(_is_async, self._handlers.values())):
            raise ValueError("an async hook can only go around async handlers")
        if self.name == self._default_name:  # anew, since this may be a forked child
            self.name = self._default_name = _new_name()
        self.client.timeout = self.timeout
        # Before the loop, which rides out errors, so that a wrong DSN, queue or grant is raised.
        channels = {name: q for q in self._handlers if (name := self.client.value("channel", queue=q))}
        fatal: list[BaseException] = []
        # Every thread is a daemon, and this one only waits, so nothing that hangs can outlast a signal.
        thread = Thread(target=self._serve, args=[channels, drain, fatal], name="pg_mend", daemon=True)
        with on_signals(lambda *_: self.stop(), signal.SIGTERM, signal.SIGINT):
            log.info("worker %s serves %s", self.name, ", ".join(self._handlers))
            thread.start()
            try:
                while thread.is_alive() and monotonic() < self._stop_by + 3:
                    if self._is_stopping() and not self._running:
                        self._stop_by = min(self._stop_by, monotonic())
                    thread.join(0.1)
            except BaseException:  # from the program's own signal handler
                self._stop_by = monotonic()
                raise
        if fatal:
            raise fatal[0]

    def _is_stopping(self) -> bool:
        return self._stop_by < math.inf

    def _serve(self, channels: dict[str, str], drain: bool, fatal: list[BaseException]) -> None:
        heartbeat = Heartbeat()
        try:
            with ExitStack() as stack:
                stack.callback(self.client.close)
                stack.enter_context(
                    in_background(partial(self._attend, heartbeat, {} if drain else channels))
                )
                self._loop(self._starter(stack), heartbeat, drain, fatal)
        except BaseException as error:
            fatal.append(error)
        self._running.clear()
        self._stop_by = math.inf

    def _starter(self, stack: ExitStack) -> Callable[[str, Claimed], None]:
        todo: SimpleQueue[tuple[str, Task] | None] = SimpleQueue()
        threads: list[Thread] = []
        stack.callback(lambda: [todo.put(None) for _ in threads])
        asynchronous = {queue for queue, handler in self._handlers.items() if _is_async(handler)}
        source = self.client._source
        client = (
            AsyncClient(source.dsn, timeout=self.timeout) if isinstance(source, OnDemand) else self.client
        )
        if asynchronous:
            loop = asyncio.new_event_loop()
            ended = loop.create_future()
            Thread(target=_run_loop, args=[ended, client], name="pg_mend asyncio", daemon=True).start()
            stack.callback(loop.call_soon_threadsafe, ended.set_result, None)

        def work() -> None:
            for queue, task in iter(todo.get, None):
                now(self._handle(queue, task))

        def start(queue: str, claimed: Claimed) -> None:
            task = Task(client if queue in asynchronous else self.client, claimed, self._is_stopping)
            self._running[task] = queue, None
            if queue in asynchronous:
                task._is_async = True
                self._running[task] = queue, asyncio.run_coroutine_threadsafe(self._handle(queue, task), loop)
                return
            todo.put((queue, task))
            if len(threads) < len(self._running) + len(self._hung):
                threads.append(Thread(target=work, name="pg_mend handler", daemon=True))
                threads[-1].start()

        return start

    def _loop(
        self,
        start: Callable[[str, Claimed], None],
        heartbeat: Heartbeat,
        drain: bool,
        fatal: list[BaseException],
    ) -> None:
        running = self._running
        done: dict[Task, Any] = {}
        lost: dict[Task, float] = {}
        ready: deque[str] = deque()
        poll_at = 0.0
        while monotonic() < self._stop_by and (running or not self._is_stopping()):
            is_full_look = monotonic() >= poll_at or (drain and not running)
            is_idle = is_full_look and not running
            try:
                if is_full_look:
                    ready.extend([queue for queue in self._handlers if queue not in ready])
                    poll_at = monotonic() + self.poll_interval
                    lost = {t: lost.get(t, monotonic()) for t in running if not heartbeat.holds(t._claimed)}
                    self._abandon([t for t in lost if lost[t] + self.grace < monotonic() and t not in done])
                self._complete(done)
                for task in done:
                    self._hung.discard(task)
                    heartbeat.drop(task._claimed)
                    queue, _ = running.pop(task, ("", None))
                    if queue and task.attempt > 1 and queue not in ready:  # after a crash, tasks come singly
                        ready.append(queue)
                done.clear()
                while ready and (free := self.concurrency - len(running)) and not self._is_stopping():
                    queue = ready.popleft()
                    for claimed in self.client.claim(queue, min(free, 10000), worker=self.name):
                        heartbeat.hold(claimed)
                        start(queue, claimed)
                    if len(running) == self.concurrency:  # it may have more, but the others go first
                        ready.append(queue)
            except Exception as error:
                if is_passing(error):
                    log.warning("will try the database again: %s", error)
                    sleep(min(self.poll_interval, 1))
                else:
                    fatal.append(error)
                    self.stop()
                poll_at = 0
            else:
                if drain and is_idle and not running:
                    break
            if running or not (drain or self._is_stopping()):
                self._wait(min(poll_at, self._stop_by) - monotonic(), ready, done)

        try:
            self._wait(0, ready, done)
            self._complete(done)
            if unfinished := [task._claimed for task in running if task not in done]:
                log.warning("gave back %s unfinished tasks", self.client.release(unfinished))
        except Exception as error:
            log.warning("%s tasks are left for their leases to run out: %s", len(running), error)

    def _abandon(self, hung: list[Task]) -> None:
        """Free the slots of handlers that have outlasted their leases. A thread cannot be ended."""
        for task in hung:
            log.warning("task %s: its handler still runs without a lease, and loses its slot", task.task_id)
            self._hung.add(task)
            if future := self._running.pop(task)[1]:
                future.cancel()
        if hung and sum(not task._is_async for task in self._hung) > _MOST_HUNG:
            raise RuntimeError(f"over {_MOST_HUNG} handlers hang, so the worker must be restarted")

    def _wait(self, seconds: float, ready: deque[str], done: dict[Task, Any]) -> None:
        with suppress(Empty):
            event = self._events.get(timeout=max(seconds, 0))
            while True:
                if isinstance(event, tuple):
                    done[event[0]] = event[1]
                elif event and event not in ready:
                    ready.append(event)
                event = self._events.get_nowait()

    def _complete(self, done: dict[Task, Any]) -> None:
        if not (batch := {task: result for task, result in done.items() if result is not _REPORTED}):
            return
        try:
            if len(batch) == 1:  # for one task, complete is quicker than complete_many
                [(task, result)] = batch.items()
                return self.client.complete(task._claimed, result)
            results = [to_json(result) for result in batch.values()]
            leases = leases_of([task._claimed for task in batch])
            for row in self.client.call("complete_many", **leases, results=results if any(results) else None):
                if row["state"] == "lease_lost":
                    log.warning("task %s: the lease was lost, so its result is dropped", row["task_id"])
        except Exception as error:
            if is_passing(error):
                raise
            for task, result in batch.items():  # one by one, so that a bad result fails only its own task
                now(Task(self.client, task._claimed)._complete(result))

    async def _handle(self, queue: str, task: Task) -> None:
        result = _REPORTED
        try:
            if await task._is_readable():
                returned = await self._run_handler(queue, task)
                if task.cost is None:
                    result = returned
                else:
                    await task._complete(returned)
        except PutBack:
            pass
        except BaseException as error:
            if not isinstance(first_leaf(error), KeyboardInterrupt | SystemExit | asyncio.CancelledError):
                await task._fail(error)
            elif task in self._running:  # and so it was not this worker that cancelled it
                log.warning("task %s raised %s, so the worker stops", task.task_id, type(error).__name__)
                if not self._is_stopping():
                    self.stop()
                with suppress(PutBack, Exception):
                    await task._defer(0)
        finally:
            self._events.put((task, result))

    async def _run_handler(self, queue: str, task: Task) -> Any:
        failure = None
        async with AsyncExitStack() as hooks:
            for hook in self._hooks:
                await enter(hooks, hook(task))
            try:
                return await task._handle(self._handlers[queue])
            except BaseException as error:
                failure = error
                raise
        raise failure  # which a hook has swallowed

    def _attend(self, heartbeat: Heartbeat, channels: dict[str, str], ended: Event) -> None:
        """Renew leases and listen, on one connection that handlers cannot take."""
        listen = sql.SQL(";").join(sql.SQL("listen {}").format(sql.Identifier(name)) for name in channels)

        def execute(statement: Any) -> None:
            with time_limit(conn, self.timeout):
                conn.execute(statement, prepare=False)
                conn.commit()

        def renew(task: Claimed) -> None:  # a silent connection is given up in time to keep the lease
            self.client._on(conn, min(self.timeout, max(task.lease.total_seconds() / 3, 1))).heartbeat(task)
            conn.commit()

        with self.client.connection() as conn:
            try:
                check_at = 0.0
                while not ended.is_set():
                    if monotonic() > check_at:  # listening again shows that the connection still answers
                        execute(listen if channels else "select")
                        for queue in () if check_at else channels.values():  # for what came meanwhile
                            self._events.put(queue)
                        check_at = monotonic() + self.timeout
                    heartbeat.renew(renew)
                    for notice in conn.notifies(timeout=0.1 if channels else 0):
                        self._events.put(channels.get(notice.channel))
                    ended.wait(0 if channels else 0.1)
                execute("unlisten *")
            except Exception:
                conn.close()  # rather than go back to a pool still listening, or read-only
                raise


def _run_loop(ended: asyncio.Future[None], client: Any) -> None:
    loop = ended.get_loop()
    while not ended.done() or (left := asyncio.all_tasks(loop)):
        # These leave the loop even from a task, whose parent gets them too.
        with suppress(SystemExit, KeyboardInterrupt):
            if ended.done():
                for task in left:
                    task.cancel()
            loop.run_until_complete(asyncio.wait(left if ended.done() else [ended]))
    client._close()
    loop.close()


def _is_async(handler: Any) -> bool:
    return any(map(inspect.iscoroutinefunction, (handler, type(handler).__call__, inspect.unwrap(handler))))


def _new_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}:{token_hex(3)}"  # containers can share both of the first
