"""Several connections to one database, and ways to make them meet."""

import threading
from collections import namedtuple
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import psycopg
from psycopg.pq import TransactionStatus

from harness import Database, wait_until

T = TypeVar("T")

LEVELS = ["read committed", "repeatable read", "serializable"]


@cache
def _row_type(names: tuple[str, ...]) -> Any:
    return namedtuple("Row", names, rename=True)


def _named_rows(cursor: psycopg.Cursor) -> Callable[..., Any]:
    """Named tuples. Those of psycopg refuse a column called `class`."""
    return _row_type(tuple(column.name for column in cursor.description or ()))._make


class Caller:
    """A connection in autocommit. Open a transaction with `run("begin")`."""

    def __init__(self, db: Database, level: str) -> None:
        self.conn = db.connect()
        self.conn.row_factory = _named_rows
        self.pid = self.conn.info.backend_pid
        self.isolate(level)

    def isolate(self, level: str) -> None:
        self._may_retry = level != "read committed"
        self.conn.execute("select set_config('default_transaction_isolation', %s, false)", [level])

    def run(self, query: str, *args: object) -> list[Any]:
        """Outside a transaction, 40001 is retried at the levels that allow it. Nothing else ever is."""
        is_alone = self.conn.info.transaction_status == TransactionStatus.IDLE
        while True:
            try:
                cursor = self.conn.execute(query, args or None)
                return cursor.fetchall() if cursor.description else []
            except psycopg.errors.SerializationFailure:
                if not (is_alone and self._may_retry):
                    raise

    def column(self, query: str, *args: object) -> list[Any]:
        return [row[0] for row in self.run(query, *args)]

    def value(self, query: str, *args: object) -> Any:
        (only,) = self.column(query, *args)
        return only

    def impatient(self) -> "Caller":
        """From now on, waiting for a transaction that the test holds open is an error and not a hang."""
        self.run("set lock_timeout = '3s'")
        return self

    def claim(self, queue: str = "q", most: int = 1) -> list[Any]:
        return self.run("select * from mend.claim(%s, %s) order by task_id", queue, most)

    def lease(self, queue: str = "q", count: int = 1) -> list[Any]:
        """Enqueue new tasks and claim them."""
        self.run("select mend.enqueue(%s) from generate_series(1, %s)", queue, count)
        return self.claim(queue, count)

    def complete(self, task: Any) -> None:
        self.run("select mend.complete(%s, %s)", task.task_id, task.token)

    def fail(self, task: Any, message: str = "boom", error_class: str = "transient") -> Any:
        query = "select * from mend.fail(%s, %s, %s, class => %s)"
        return self.run(query, task.task_id, task.token, message, error_class)[0]

    def poll(self) -> dict[str, int]:
        return dict(self.run("select action, tasks from mend.poll()"))

    def state(self, task_id: int) -> str:
        return self.value("select state from mend.tasks where task_id = %s", task_id)

    def alerts(self) -> list[str]:
        return self.column("select payload ->> 'kind' from mend.tasks where queue = 'mend.alerts' order by 1")


class Race:
    """Opens connections at one isolation level. The clock is frozen, and `me` is for setting up."""

    def __init__(self, db: Database, level: str = "read committed") -> None:
        self.db, self.level = db, level
        self._callers: list[Caller] = []
        self._threads = ThreadPoolExecutor(32)
        db.freeze_clock()
        self.me = self.caller("read committed")

    def __enter__(self) -> "Race":
        return self

    def __exit__(self, *_: object) -> None:
        # Ending the backends first frees any thread that a failed test left waiting.
        with self.db.connect() as conn:
            pids = [caller.pid for caller in self._callers]
            conn.execute(
                "select pg_terminate_backend(pid) from pg_stat_activity where pid = any (%s)", [pids]
            )
        self._threads.shutdown()
        for caller in self._callers:
            caller.conn.close()

    def caller(self, level: str | None = None) -> Caller:
        self._callers.append(Caller(self.db, level or self.level))
        return self._callers[-1]

    def callers(self, count: int) -> list[Caller]:
        return [self.caller() for _ in range(count)]

    def in_transaction(self) -> Caller:
        """A caller whose transaction has begun and taken its snapshot."""
        caller = self.caller()
        caller.run("begin")
        caller.run("select 1")
        return caller

    def advance(self, interval: str) -> None:
        self.me.run("select test.advance(%s::interval)", interval)

    def together(self, callers: Iterable[Caller], job: Callable[[Caller], T]) -> list[T]:
        """Run the job on all the callers at once, and return their results or raise the first error."""
        callers = list(callers)
        gate = threading.Barrier(len(callers))

        def start(caller: Caller) -> T:
            gate.wait()
            return job(caller)

        return list(self._threads.map(start, callers))

    def beside_pollers(self, callers: Iterable[Caller], job: Callable[[Caller], T]) -> list[T]:
        """As `together`, while two more connections poll without a pause."""
        done = threading.Event()

        def poll(poller: Caller) -> None:
            while not done.is_set():
                poller.poll()

        pollers = [self._threads.submit(poll, poller) for poller in self.callers(2)]
        try:
            return self.together(callers, job)
        finally:
            done.set()
            for poller in pollers:
                poller.result()

    def start(self, caller: Caller, job: Callable[[], T]) -> "Future[T]":
        """Start a job on the caller, and return once it has ended or is waiting for a lock."""
        future = self._threads.submit(job)
        wait_until(lambda: future.done() or self.me.value("select pg_blocking_pids(%s)", caller.pid))
        return future
