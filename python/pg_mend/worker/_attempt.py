"""One attempt at a task, from its claim to the call that ends its lease."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from time import monotonic, sleep
from typing import Any, NoReturn

from ..client import AsyncClient, Client
from ..client._sync import maybe_await
from ..client._values import Amount, Interval
from ..errors import LeaseLost, is_transient
from ..report import Cancel, Failure, describe
from ..rows import Claimed, Row, Unreadable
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
    DEFERRED = auto()  # requeued by `defer`, or because the worker is stopping
    SUSPENDED = auto()  # requeued by the database, to wait for a time, a signal, a breaker or a limit
    LOST = auto()  # the lease expired, or someone else closed the task


_LEASED = (State.CLAIMED, State.RUNNING, State.RETURNED)
FAILURES = (State.FAILED, State.FAILED_WITHOUT_DETAILS)


class LeaveHandler(BaseException):
    """Unwinds a handler whose attempt is over. It is no Exception, so that `except Exception` lets it by."""


class Attempt:
    """Makes the calls that need the lease, and repeats them through an outage of the database."""

    def __init__(self, client: Client | AsyncClient, claimed: Claimed) -> None:
        self.client, self.claimed, self.is_async = client, claimed, isinstance(client, AsyncClient)
        self.lease: Row = {"task_id": claimed.task_id, "token": claimed.token}
        self.state = State.CLAIMED
        self.cost: Amount | None = None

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
        rows = await self.retry(partial(self.client.call, function, **self.lease, **arguments), retry_for)
        return rows[0]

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
            await self.retry(lambda: self.client.complete(self.claimed, result, self.cost))
            self.move_to(State.COMPLETED)
        except Exception as error:
            await self.fail(error)

    async def fail_if_unreadable(self) -> bool:
        if is_unreadable := isinstance(self.claimed.payload, Unreadable):
            await self.fail(Failure("Python cannot parse the JSON of the payload", "permanent"))
        return is_unreadable

    async def fail(self, error: BaseException) -> None:
        """Never raises: what cannot be recorded is logged."""
        task_id, kind = self.claimed.task_id, type(error).__name__
        try:
            if isinstance(cancel := first_leaf(error), Cancel):
                await self._decline(describe(cancel)["message"] if cancel.args else None)
                self.move_to(State.CANCELLED)
                return
            try:
                outcome = await self.retry(lambda: self.client.fail(self.claimed, error, cost=self.cost))
                self.move_to(State.FAILED)
            except Exception as refusal:  # the error's class or wait, or the cost, is not valid
                if is_transient(refusal) or isinstance(refusal, LeaseLost):
                    raise
                text = f"{describe(error)['message']} (its details were refused: {refusal})"
                outcome = await self.retry(lambda: self.client.fail(self.claimed, text))
                self.move_to(State.FAILED_WITHOUT_DETAILS)
        except LeaseLost:
            self.move_to(State.LOST)
            log.warning("task %s: the lease was lost, so this attempt's outcome is dropped", task_id)
            with suppress(Exception):  # if this fails, the task's slots are freed when its lease runs out
                await maybe_await(self.client.release([self.claimed]))
        except Exception as cause:
            # A traceback would print the handler's error, with any secrets in it.
            log.error("task %s: could not record %s: %s", task_id, kind, cause)
        else:
            # The message is left out, since only the database masks the secrets in it.
            log.warning("task %s failed with %s (%s): %s", task_id, kind, outcome.class_, outcome.state)

    async def _decline(self, reason: str | None) -> None:
        try:
            await self.call("decline", reason=reason, cost=self.cost)
        except Exception as refusal:  # a cost that is not valid must not make a refused task run again
            if self.cost is None or is_transient(refusal) or isinstance(refusal, LeaseLost):
                raise
            await self.call("decline", reason=reason)
            log.error("task %s: could not record a cost: %s", self.claimed.task_id, refusal)


def first_leaf(error: BaseException) -> BaseException:
    """The first exception inside an exception group, such as a task group raises, or else `error` itself."""
    is_group = type(error).__name__.endswith("ExceptionGroup")
    return first_leaf(error.exceptions[0]) if is_group else error  # type: ignore[attr-defined]
