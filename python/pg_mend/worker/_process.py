"""What a worker and a sweep's run share: the log, signal handlers, and the renewal of leases."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from ..client import Client
from ..client._connections import Pool, joins_transaction
from ..client._values import leases_of
from ..errors import is_transient
from ..rows import Claimed

log = logging.getLogger("pg_mend")
_MAX_BATCH = 1000
_replaced: list[dict[signal.Signals, Any]] = []  # the former handlers, for each `on_signals` that is open
_forking = threading.local()


def log_outage(error: BaseException) -> None:
    log.warning("will try the database again: %s", str(error).partition("\n")[0])


def committing_client(source: Pool | str) -> Client:
    """A client whose every call commits."""
    if joins_transaction(source):
        raise TypeError("workers and runs commit as they go, from several threads: give a DSN or a pool")
    return Client(source)


@contextmanager
def on_signals(handler: Callable[..., Any], *signals: signal.Signals) -> Iterator[None]:
    """Does nothing outside the main thread, where Python allows no handlers."""
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in signals if is_main}
    if not before:
        yield
        return
    _replaced.append(before)
    try:
        yield
    finally:
        _restore_signals(max(len(_replaced) - 1, 0))


def _restore_signals(depth: int) -> None:
    while len(_replaced) > depth:
        for number, former in _replaced.pop().items():
            signal.signal(number, signal.SIG_DFL if former is None else former)


def _before_fork() -> None:
    """Holds signals back, since one that reached the child before `_after_fork_in_child` would be lost."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [n for before in _replaced for n in before])


def _after_fork() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _after_fork_in_child() -> None:
    """With the worker's handlers, a handler's child process would ignore SIGTERM and Ctrl-C."""
    _restore_signals(0)
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child)


class Heartbeat:
    """Renews the lease of each task that was added, when a third of that lease has passed."""

    def __init__(self) -> None:
        self._leases: dict[int, tuple[Claimed, float]] = {}  # by token, with the time of adding
        self._renewed_at: dict[int, float] = {}  # only the thread that renews uses this

    def add(self, task: Claimed) -> None:
        self._leases[task.token] = task, monotonic()

    def remove(self, task: Claimed) -> None:
        self._leases.pop(task.token, None)

    def __contains__(self, task: Claimed) -> bool:
        """False once the task has been removed, or its lease is found to be lost."""
        return task.token in self._leases

    def renew(self, client: Client) -> None:
        """Raises only if the database is unavailable."""
        leases = self._leases.copy()
        self._renewed_at = {token: self._renewed_at.get(token, at) for token, (_, at) in leases.items()}
        now = monotonic()
        due = [
            t for t, _ in leases.values() if now - self._renewed_at[t.token] >= t.lease.total_seconds() / 3
        ]
        while batch := due[:_MAX_BATCH]:
            del due[:_MAX_BATCH]
            try:
                for task, row in zip(batch, client.call("heartbeat_many", **leases_of(batch)), strict=True):
                    if row["state"] == "lease_lost":
                        self.remove(task)
            except Exception as error:
                if is_transient(error):
                    raise
                log.warning("could not renew the leases of %s tasks: %s", len(batch), error)
            self._renewed_at |= {task.token: now for task in batch}


@contextmanager
def in_background(action: Callable[[threading.Event], None]) -> Iterator[None]:
    """Repeats `action` on a thread and logs its errors, until the block ends and sets the event."""

    def repeat() -> None:
        while not ended.is_set():
            try:
                action(ended)
            except Exception as error:
                log_outage(error)
                ended.wait(0.4)
            ended.wait(0.1)

    ended = threading.Event()
    (thread := threading.Thread(target=repeat, name="pg_mend heartbeat", daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join(timeout=1)
