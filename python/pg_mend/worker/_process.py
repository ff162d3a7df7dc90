"""What long-running loops share: signals, and leases kept alive in the background."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from ..client import Client
from ..client._connections import Pool, is_joined
from ..errors import LeaseLost, is_passing
from ..rows import Claimed

log = logging.getLogger("pg_mend")


def log_outage(error: BaseException) -> None:
    log.warning("will try the database again: %s", str(error).partition("\n")[0])


def own_client(source: Pool | str) -> Client:
    if is_joined(source):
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
    """Renews each lease that it holds when a third of it has passed."""

    def __init__(self) -> None:
        self._held: dict[int, tuple[Claimed, float]] = {}
        self._renewed: dict[int, float] = {}  # only the thread that renews uses this

    def hold(self, task: Claimed) -> None:
        self._held[task.token] = task, monotonic()

    def drop(self, task: Claimed) -> None:
        self._held.pop(task.token, None)

    def holds(self, task: Claimed) -> bool:
        return task.token in self._held

    def renew(self, client: Client) -> None:
        """Raises only if the database is away."""
        held = self._held.copy()
        self._renewed = {token: self._renewed.get(token, since) for token, (_, since) in held.items()}
        for token, (task, _) in held.items():
            if (moment := monotonic()) - self._renewed[token] >= task.lease.total_seconds() / 3:
                try:
                    client.heartbeat(task)
                except LeaseLost:
                    self.drop(task)
                except Exception as error:
                    if is_passing(error):
                        raise
                    log.warning("could not renew the lease of task %s: %s", task.task_id, error)
                self._renewed[token] = moment


@contextmanager
def in_background(action: Callable[[threading.Event], None]) -> Iterator[None]:
    """Repeats `action` on a thread, through its errors, until the block ends and sets its event."""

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
