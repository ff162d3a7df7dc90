"""The worker: its handlers, its hooks and its settings."""

import inspect
import os
import signal
import socket
from collections.abc import Callable
from contextlib import asynccontextmanager, contextmanager
from threading import Thread
from time import monotonic
from typing import Any, TypeVar

from ..client._connections import Pool
from ..client._sync import is_async
from ._loop import Shift
from ._process import log, on_signals, own_client
from ._task import Task

Handler = TypeVar("Handler", bound=Callable[[Task], Any])
_TIME_TO_GIVE_BACK = 3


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
        self.client, self.concurrency = own_client(source), concurrency
        self.poll_interval, self.grace, self.timeout = poll_interval, grace, timeout
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self._handlers: dict[str, Callable[[Task], Any]] = {}
        self._hooks: list[Callable[[Task], Any]] = []
        self._shift = Shift(self)

    def handler(self, queue: str) -> Callable[[Handler], Handler]:
        """Register the decorated function. It returns the task's result, or raises its failure."""

        def register(function: Handler) -> Handler:
            if queue in self._handlers:
                raise ValueError(f"queue {queue!r} takes one handler")
            self._handlers[queue] = function
            return function

        return register

    def around(self, hook: Handler) -> Handler:
        """Run each handler inside the decorated generator or context manager function, given the task."""
        if inspect.isasyncgenfunction(hook):
            self._hooks.append(asynccontextmanager(hook))
        else:
            self._hooks.append(contextmanager(hook) if inspect.isgeneratorfunction(hook) else hook)
        return hook

    def stop(self) -> None:
        """Claim no more, and let `run` return. A second call ends the grace. Safe in a signal handler."""
        self._shift.stop(0 if self._shift.is_stopping() else self.grace)

    def run(self, *, drain: bool = False) -> None:
        """Work until `stop`, SIGTERM or Ctrl-C; with `drain`, only until nothing is due."""
        self._check()
        self.client.timeout, shift = self.timeout, self._shift
        # Before the loop, which rides out errors, so that a wrong DSN, queue or grant is raised.
        channels = {name: q for q in self._handlers if (name := self.client.value("channel", queue=q))}
        # This thread only waits, so that no call to the database can outlast a signal.
        loop = Thread(target=shift.serve, args=[channels, drain], name="pg_mend", daemon=True)
        try:
            with on_signals(lambda *_: self.stop(), signal.SIGTERM, signal.SIGINT):
                log.info("worker %s serves %s", self.name, ", ".join(self._handlers))
                loop.start()
                busy_at = monotonic()
                while loop.is_alive() and monotonic() < min(shift.stop_by, busy_at) + _TIME_TO_GIVE_BACK:
                    loop.join(0.1)
                    if shift.running or not shift.is_stopping():
                        busy_at = monotonic()
        finally:
            shift.stop(0)
            self._shift = Shift(self)
        if shift.error:
            raise shift.error

    def _check(self) -> None:
        if not self._handlers:
            raise ValueError("the worker has no handler")
        if getattr(self.client._source, "max_size", 2) < 2:
            raise ValueError("a worker keeps one connection for its leases, so its pool needs at least two")
        has_async_hook = any(inspect.isasyncgenfunction(inspect.unwrap(hook)) for hook in self._hooks)
        if has_async_hook and not all(map(is_async, self._handlers.values())):
            raise ValueError("an async hook can only go around async handlers")
