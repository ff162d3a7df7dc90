"""Workers that stop between two statements, and what befalls a task while its worker is stopped."""

import faulthandler
import itertools
import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import psycopg

from harness import Database
from pg_mend import Client, MendError

PATIENCE = 60  # seconds, after which a worker is taken to hang
# Wraps a function, so that each call of it is a point at which the worker can stop.
Interruptible = Callable[[Callable[..., Any]], Callable[..., Any]]


class BrokenWorker(Exception):
    """A worker hung, or ended with an error."""


class Fault(NamedTuple):
    # How many statements and calls come first, or a word of the one to stop at.
    point: int | str
    # The name of a method of the stage.
    mishap: str
    is_killed: bool


class Stage:
    """A database whose clock is frozen, and its workers, each of which is a fork of this process."""

    def __init__(self, db: Database, mend: Client) -> None:
        self.db, self.mend = db, mend

    @staticmethod
    def prepare(db: Database) -> None:
        # A worker that has stopped may hold a lock.
        db.execute(f"alter database {db.name} set lock_timeout = '50ms'")
        db.freeze_clock()

    def be_a_worker(self, interruptible: Interruptible) -> None:
        """In the fork, work until nothing is due."""
        raise NotImplementedError

    def is_a_point(self, statement: str) -> bool:
        """Heartbeats are not, since they come when they like."""
        return "heartbeat" not in threading.current_thread().name

    def work(self, stop_at: int | str | None = None) -> int | None:
        """Run a worker until nothing is due. If it stops at that point first, return its process id."""
        if pid := os.fork():
            status = os.waitpid(pid, os.WUNTRACED)[1]
            return pid if os.WIFSTOPPED(status) else _check(status)
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            faulthandler.register(signal.SIGALRM, sys.__stderr__, chain=True)
            signal.alarm(PATIENCE)
            logging.disable()
            self.be_a_worker(self._stopping_at(stop_at))
        except (MendError, psycopg.errors.LockNotAvailable):  # a mishap has ended its run, or holds a lock
            pass
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        finally:
            os._exit(0)

    def _stopping_at(self, stop_at: int | str | None) -> Interruptible:
        points, stopped = itertools.count(), threading.Event()

        def interruptible(function: Callable[..., Any]) -> Callable[..., Any]:
            def call(*args: Any, **kwargs: Any) -> Any:
                statement = str(args[1:2])
                if not stopped.is_set() and self.is_a_point(statement):  # noqa: SIM102
                    if stop_at in statement if isinstance(stop_at, str) else next(points) == stop_at:
                        stopped.set()
                        # Sent to the process, it might stop this thread only after the statement.
                        signal.pthread_kill(threading.get_ident(), signal.SIGSTOP)
                return function(*args, **kwargs)

            return call

        psycopg.Cursor.execute = interruptible(psycopg.Cursor.execute)
        psycopg.AsyncCursor.execute = interruptible(psycopg.AsyncCursor.execute)
        psycopg.Transaction.__exit__ = interruptible(psycopg.Transaction.__exit__)
        return interruptible

    def strike(self, fault: Fault, task_id: int, pid: int | None) -> None:
        """Let the mishap befall the task. Then kill the worker that has stopped, or let it go on."""
        try:
            with if_possible():
                getattr(self, fault.mishap)(task_id)
        finally:
            if pid:
                os.kill(pid, signal.SIGKILL if fault.is_killed else signal.SIGCONT)
                _check(os.waitpid(pid, 0)[1])

    def later(self, span: str) -> None:
        self.db.advance(span)
        self.mend.poll()

    def nothing(self, _: int) -> None:
        pass

    def lease_runs_out(self, _: int) -> None:
        self.later("6 minutes")
        self.later("10 minutes")

    def another_takes_over(self, task_id: int) -> None:
        self.lease_runs_out(task_id)
        self.work()

    def cancel(self, task_id: int) -> None:
        self.mend.call("cancel", task_id=task_id)
        self.work()

    def deadline(self, _: int) -> None:
        self.later("25 hours")
        self.work()

    def unfinished(self, **filters: Any) -> list[dict[str, Any]]:
        open_tasks = self.mend.view("tasks", state=["waiting", "running", "compensating"], **filters)
        return [task for task in open_tasks if task["queue"] != "mend.alerts"]

    def in_open_incidents(self, view: str, **filters: Any) -> list[dict[str, Any]]:
        incidents = self.mend.view("incidents", **filters)
        return self.mend.view(
            view, incident_id=[row["incident_id"] for row in incidents if not row["closed_at"]]
        )


def _check(status: int) -> None:
    if (code := os.waitstatus_to_exitcode(status)) not in (0, -signal.SIGKILL):
        raise BrokenWorker("a worker hung" if code == -signal.SIGALRM else f"a worker exited with {code}")


@contextmanager
def if_possible() -> Iterator[None]:
    """For a call that may come too late, or meet the lock of a worker that has stopped."""
    with suppress(MendError, psycopg.errors.LockNotAvailable):
        yield
