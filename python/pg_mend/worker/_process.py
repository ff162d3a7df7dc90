"""What a worker and a sweep's run share: the log, signal handlers, and the renewal of leases."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from ..client import Client
from ..client._connections import Pool, joins_transaction
from ..errors import LeaseLost, is_transient
from ..rows import Claimed

log = logging.getLogger("pg_mend")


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
    try:
        yield
    finally:
        for number, former in before.items():
            signal.signal(number, former)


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
        for token, (task, _) in leases.items():
            if (now := monotonic()) - self._renewed_at[token] >= task.lease.total_seconds() / 3:
                try:
                    client.heartbeat(task)
                except LeaseLost:
                    self.remove(task)
                except Exception as error:
                    if is_transient(error):
                        raise
                    log.warning("could not renew the lease of task %s: %s", task.task_id, error)
                self._renewed_at[token] = now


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
