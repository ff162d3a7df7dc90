"""`Worker`: its handlers, hooks and settings, and how it starts and stops."""

import atexit
import inspect
import os
import signal
import socket
from collections.abc import Callable, Iterable
from contextlib import asynccontextmanager, contextmanager
from threading import Thread
from time import monotonic
from typing import Any, TypeVar

from ..client._client import executor_of
from ..client._connections import Pool
from ._handlers import Handler
from ._loop import Inbox, Settings, WorkerLoop
from ._process import committing_client, log, on_signals
from ._runners import is_async
from ._task import Task

Decorated = TypeVar("Decorated", bound=Callable[[Task], Any])
_TIME_TO_RELEASE = 3  # seconds that `run` waits for the loop to release its tasks, once the grace is over


class Worker:
    """Claims due tasks, calls the handler of each, renews its lease and reports the outcome.

    Times are in seconds. `grace` is how long running handlers get after a stop, and `timeout` how long a
    call to the database may take.
    """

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
        self.client, self.concurrency = committing_client(source), concurrency
        self.poll_interval, self.grace, self.timeout = poll_interval, grace, timeout
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self._handlers: dict[str, Handler] = {}
        self._hooks: list[Callable[[Task], Any]] = []
        self._inbox = Inbox()  # made before `run`, so that a `stop` that comes first is not lost

    def handler(self, queue: str, *, priority: int = 0) -> Callable[[Decorated], Decorated]:
        """Register the decorated function. It returns the task's result, or raises its failure.

        A free slot goes to the queue of the highest `priority` that has work, but one in ten to the others.
        """
        if not isinstance(priority, int):
            raise TypeError(f"priority must be an integer, not {priority!r}")

        def register(function: Decorated) -> Decorated:
            if queue in self._handlers:
                raise ValueError(f"queue {queue!r} takes one handler")
            self._handlers[queue] = Handler(function, priority)
            return function

        return register

    def around(self, hook: Decorated) -> Decorated:
        """Run each handler inside the decorated generator or context manager function, given the task."""
        if inspect.isasyncgenfunction(hook):
            self._hooks.append(asynccontextmanager(hook))
        else:
            self._hooks.append(contextmanager(hook) if inspect.isgeneratorfunction(hook) else hook)
        return hook

    def stop(self) -> None:
        """Claim no more, and let `run` return. A second call ends the grace. Safe in a signal handler."""
        self._inbox.was_asked_to_stop = True
        self._inbox.stop(0 if self._inbox.is_stopping() else self.grace)

    def run(self, *, drain: bool = False, queues: Iterable[str] | None = None) -> None:
        """Work until `stop`, SIGTERM or Ctrl-C; with `drain`, only until nothing is due.

        With `queues`, only their handlers are served.
        """
        handlers = self._handlers_of(self._handlers if queues is None else queues)
        self._check(handlers)
        self.client.timeout, inbox = self.timeout, self._inbox
        # The loop outlasts errors, so this call comes first, to raise for a wrong DSN, queue or grant.
        channels = {name: q for q in handlers if (name := self.client.value("channel", queue=q))}
        settings = Settings(self.name, self.concurrency, self.poll_interval, self.grace, self.timeout)
        loop = WorkerLoop(self.client, handlers, self._hooks, settings, inbox)
        # The calling thread only waits, so that a call to the database that hangs cannot delay a stop.
        thread = Thread(target=loop.run, args=[channels, drain], name="pg_mend", daemon=True)
        try:
            with on_signals(lambda *_: self.stop(), signal.SIGTERM, signal.SIGINT):
                log.info("worker %s serves %s", self.name, ", ".join(handlers))
                thread.start()
                busy_at = monotonic()
                while thread.is_alive() and monotonic() < min(inbox.stop_by, busy_at) + _TIME_TO_RELEASE:
                    thread.join(0.1)
                    if loop.is_lingering:
                        break
                    if loop.is_busy() or not inbox.is_stopping():
                        busy_at = monotonic()
        finally:
            inbox.stop(0)
            self._inbox = Inbox()
            if thread.is_alive():
                atexit.register(_before_exit, loop, thread)
        if loop.error:
            raise loop.error

    def _handlers_of(self, queues: Iterable[str]) -> dict[str, Handler]:
        try:
            return {
                queue: self._handlers[queue] for queue in ([queues] if isinstance(queues, str) else queues)
            }
        except KeyError as error:
            served = ", ".join(self._handlers) or "none"
            raise ValueError(f"the worker has no handler for queue {error}. Its queues: {served}") from None

    def _check(self, handlers: dict[str, Handler]) -> None:
        if not handlers:
            raise ValueError("the worker has no handler")
        if getattr(executor_of(self.client).source, "max_size", 2) < 2:
            raise ValueError("a worker keeps one connection for its leases, so its pool needs at least two")
        has_async_hook = any(inspect.isasyncgenfunction(inspect.unwrap(hook)) for hook in self._hooks)
        if has_async_hook and not all(is_async(handler.function) for handler in handlers.values()):
            raise ValueError("an async hook can only go around async handlers")


def _before_exit(loop: WorkerLoop, thread: Thread) -> None:
    """Lets the loop give back the tasks whose steps will end with the process."""
    if loop.is_lingering:
        loop.prepare_for_exit()
        thread.join(_TIME_TO_RELEASE)
