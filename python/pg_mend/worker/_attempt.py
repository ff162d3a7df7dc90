"""One attempt at a task, from its claim to the call that ends its lease."""

import asyncio
import json
import os
import threading
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from contextvars import ContextVar
from enum import Enum, auto
from functools import lru_cache, partial
from math import inf
from time import monotonic, sleep
from typing import Any, NoReturn, cast

from psycopg.errors import LockNotAvailable

from ..client import AsyncClient, Client
from ..client._client import call_text, executor_of, report_of
from ..client._sync import maybe_await
from ..client._values import Amount, Interval, to_arguments, to_json
from ..errors import LeaseLost, is_transient
from ..report import Cancel, Failure, describe
from ..rows import Claimed, Row
from ._process import log


class State(Enum):
    """How far an attempt has come, as this process knows it. The task's own state is in the database."""

    CLAIMED = auto()  # no user code has started yet
    RUNNING = auto()  # the handler, or an item's `with` block, has started
    RETURNED = auto()  # the handler has returned or raised, and its outcome is still to be recorded
    # In the rest, the lease has ended.
    COMPLETED = auto()
    FAILED = auto()
    FAILED_WITHOUT_DETAILS = auto()  # only the message is recorded, since the cost or the rest was refused
    CANCELLED = auto()  # by `raise Cancel`
    DEFERRED = auto()  # given back by `defer`, or because the worker is stopping
    SUSPENDED = auto()  # given back by the database, to wait for a time, a signal, a breaker or a limit
    LOST = auto()  # the lease expired, or someone else closed the task


_LEASED = (State.CLAIMED, State.RUNNING, State.RETURNED)
FAILURES = (State.FAILED, State.FAILED_WITHOUT_DETAILS)
# What a handler raises to stop its worker.
EXITS = (KeyboardInterrupt, SystemExit, asyncio.CancelledError)
# Seconds for which an outcome waits for its task's lock, which is enough if that is only a heartbeat's.
_BRIEFLY = 0.005
# Set while a db_step's function runs. Closing it gives up the step's place in the async pool.
db_step_slot: ContextVar[AsyncExitStack | None] = ContextVar("pg_mend db_step", default=None)


class TaskLocked(LockNotAvailable):
    """Another transaction has the task locked, and the call was not made."""


class LeaveHandler(BaseException):
    """Unwinds a handler whose attempt is over. It is no Exception, so that `except Exception` lets it by."""


class Attempt:
    """Makes the calls that need the lease, and repeats them through an outage of the database.

    None of them waits in the database for a lock on the task, where it would keep a connection from others.
    """

    def __init__(
        self, client: Client | AsyncClient, claimed: Claimed, must_stop: Callable[[], bool] = bool
    ) -> None:
        self.client, self.claimed, self.is_async = client, claimed, isinstance(client, AsyncClient)
        self.must_stop = must_stop  # the worker is stopping, so the task is given back before its next step
        self.steps: Any = None  # its `Steps`, once the handler has used one
        self.trunk: Any = None  # the branch on which the handler started
        self.state = State.CLAIMED
        self.cost: Amount | None = None
        self.calls = set[Any]()  # of steps and waits, from before each is started until it has been reported
        self.is_past_grace = False  # the worker has stopped, and keeps the task only for those calls
        # The report of the outcome, if it found the task locked and is still to be made.
        self.postponed: Callable[[], Coroutine[Any, Any, None]] | None = None
        self._turn: asyncio.Lock | None = None
        self._pid = os.getpid()

    @property
    def lease(self) -> Row:
        return {"task_id": self.claimed.task_id, "token": self.claimed.token}

    def start(self) -> None:
        self.trunk = self.current_branch()
        self.move_to(State.RUNNING)

    def current_branch(self) -> Any:
        return asyncio.current_task() if self.is_async else threading.current_thread()

    def move_to(self, state: State) -> None:
        """A lease ends only once. A later call finds it gone, which does not mean that it was lost."""
        if self.state in _LEASED:
            self.state = state

    def leave(self, state: State) -> NoReturn:
        self.move_to(state)
        raise LeaveHandler

    def leave_if_over(self) -> None:
        if self.state not in (State.CLAIMED, State.RUNNING):
            raise LeaveHandler

    async def call(self, function: str, retry_for: float = 0, /, **arguments: Any) -> Any:
        """Call a SQL function that takes the task's id and token, and return its row."""
        return (await self._query(*self.unless_locked(function, **arguments), retry_for))[0]

    async def rows(self, function: str) -> list[Row]:
        """Like `call`, for a function that returns any number of rows."""
        query, values = self.unless_locked(function)
        return [row for row in await self._query(query, values) if any(v is not None for v in row.values())]

    def unless_locked(self, function: str, /, **arguments: Any) -> tuple[str, Row]:
        """The statement and values for such a call. It gives no row if the task is locked."""
        values = to_arguments(self.lease | arguments)
        return _unless_locked(function, *values), values

    async def _query(self, query: str, values: Row, retry_for: float = 0, patience: float = inf) -> list[Row]:
        """Repeat a statement of `unless_locked` until it gives a row, or for `patience` seconds."""
        if slot := db_step_slot.get():
            # The lock may be the db_step's own, or wait for it: a deadlock that PostgreSQL cannot see.
            patience = max(self.claimed.lease.total_seconds(), retry_for)
        call = partial(executor_of(self.client).query, query, values, is_frequent=True)
        pause, began_at = 0.002, monotonic()
        while True:
            if rows := await (self._in_turn if self.is_async else self.retry)(call, retry_for):
                return cast("list[Row]", rows)
            if monotonic() - began_at > patience:
                raise TaskLocked(f"could not obtain lock on task {self.claimed.task_id}")
            if slot:
                await slot.aclose()
            await self.sleep(pause)
            pause = min(pause * 2, 1)

    async def _in_turn(self, call: Callable[[], Any], retry_for: float) -> Any:
        """Parallel steps take turns, or they would find the task locked by each other."""
        self._turn = self._turn or asyncio.Lock()
        async with self._turn:
            return await self.retry(call, retry_for)

    async def retry(self, call: Callable[[], Any], retry_for: float = 0) -> Any:
        """Repeat `call` while the database is unavailable, for one lease or `retry_for` seconds if longer.

        A repeat is harmless, since the database ignores or refuses a token that has ended its lease.
        """
        give_up_at = monotonic() + max(self.claimed.lease.total_seconds(), retry_for)
        while True:
            try:
                return await maybe_await(call())
            except Exception as error:
                if not is_transient(error) or monotonic() > give_up_at:
                    raise
            await self.sleep(0.2)

    async def sleep(self, seconds: float) -> None:
        await maybe_await((asyncio.sleep if self.is_async else sleep)(seconds))

    async def invoke(self, call: Callable[[], Any]) -> Any:
        """Call the user's handler or a step's function."""
        result = call()
        if isinstance(result, Coroutine) and not self.is_async:
            result.close()
            raise TypeError("only an async def handler can run an async function")
        return await maybe_await(result) if self.is_async else result

    async def defer(self, delay: Interval) -> NoReturn:
        await self.call("defer", delay=delay, cost=self.cost)
        self.leave(State.DEFERRED)

    async def complete(self, result: Any) -> None:
        """Never raises: a result that cannot be stored is a failure of the task."""
        try:
            text = to_json(result)
            await self._report("complete", result=text, cost=self.cost)
            self.move_to(State.COMPLETED)
        except TaskLocked:  # the result is copied, since a sweep's loop goes on and may change it
            self.postponed = partial(self.complete, json.loads(text or "null"))
        except Exception as error:
            await self.fail(error)

    async def fail(self, error: BaseException, *, is_exit: bool = False) -> None:
        """Never raises: what cannot be recorded is logged. `is_exit` says that the error stops the worker."""
        task_id, kind = self.claimed.task_id, type(error).__name__
        function = "report_exit" if is_exit else "fail"
        try:
            if isinstance(cancel := first_leaf(error), Cancel):
                await self._decline(describe(cancel)["message"] if cancel.args else None)
                self.move_to(State.CANCELLED)
                return
            try:
                details = await self.retry(partial(report_of, self.client, error))
                if is_exit:
                    details = {name: details[name] for name in ("message", "error_type", "traceback")}
                outcome = await self._report(function, **details, cost=self.cost)
                self.move_to(State.FAILED)
            except Exception as refusal:  # the error's class or wait, or the cost, is not valid
                if is_transient(refusal) or isinstance(refusal, LeaseLost):
                    raise
                text = f"{describe(error)['message']} (its details were refused: {refusal})"
                outcome = await self._report(function, **describe(text))
                self.move_to(State.FAILED_WITHOUT_DETAILS)
        except TaskLocked:
            self.postponed = partial(self.fail, error, is_exit=is_exit)
        except LeaseLost:
            self.move_to(State.LOST)
            log_lost_lease(task_id)
            with suppress(Exception):  # if this fails, the task's slots are freed when its lease runs out
                await maybe_await(self.client.release([self.claimed]))
        except Exception as cause:
            # A traceback would print the handler's error, with any secrets in it.
            log.error("task %s: could not record %s: %s", task_id, kind, cause)
        else:
            log_failure(task_id, error, outcome["state"])

    async def report_postponed(self, client: Client) -> None:
        """The attempt goes on with `client`, since its own may belong to the handler's event loop."""
        report, self.postponed, self.client, self.is_async = self.postponed, None, client, False
        if report:
            await report()

    def end_if_forked(self, error: BaseException) -> None:
        """A child that the handler forked must not unwind into the worker and report on the task."""
        if os.getpid() != self._pid:
            code = error.code if isinstance(error, SystemExit) else 1
            os._exit(code if isinstance(code, int) else int(code is not None))

    async def _report(self, function: str, /, **arguments: Any) -> Row:
        return (await self._query(*self.unless_locked(function, **arguments), patience=_BRIEFLY))[0]

    async def _decline(self, reason: str | None) -> None:
        try:
            await self._report("decline", reason=reason, cost=self.cost)
        except Exception as refusal:  # a cost that is not valid must not make a refused task run again
            if self.cost is None or is_transient(refusal) or isinstance(refusal, LeaseLost):
                raise
            await self._report("decline", reason=reason)
            log.error("task %s: could not record a cost: %s", self.claimed.task_id, refusal)


@lru_cache(maxsize=256)
def _unless_locked(function: str, *arguments: str) -> str:
    call = call_text(function, arguments, task_id="id")
    return f"select r.* from mend.try_lock(array[%(task_id)s::bigint]) id left join {call} r on true"


def unreadable_payload() -> Failure:
    return Failure("Python cannot parse the JSON of the payload", "permanent")


def log_failure(task_id: int, error: BaseException, state: str) -> None:
    # The message is left out, since only the database masks the secrets in it.
    log.warning("task %s failed with %s: %s", task_id, type(error).__name__, state)


def log_lost_lease(task_id: int) -> None:
    log.warning("task %s: the lease was lost, so this attempt's outcome is dropped", task_id)


def first_leaf(error: BaseException) -> BaseException:
    """The first exception inside an exception group, such as a task group raises, or else `error` itself."""
    is_group = type(error).__name__.endswith("ExceptionGroup")
    return first_leaf(error.exceptions[0]) if is_group else error  # type: ignore[attr-defined]
