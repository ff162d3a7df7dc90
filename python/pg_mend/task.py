"""A leased task, as its handler sees it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from contextvars import ContextVar
from functools import partial
from threading import Lock
from time import monotonic, sleep
from types import CellType, FunctionType
from typing import Any

from ._either import enter, maybe, now
from ._process import log
from .client import Amount, AsyncClient, Client, Interval, step_json
from .errors import LeaseLost, is_passing
from .report import Failure, describe
from .rows import Claimed, Row, Unreadable

_BEGIN = """select b.*, mend.idempotency_key(%(task_id)s, %(step)s) as key
    from mend.begin_step(%(task_id)s, %(token)s, %(step)s, is_atomic => %(is_atomic)s) b"""
_current_step: ContextVar[tuple["Task | None", str]] = ContextVar("pg_mend step", default=(None, ""))


class PutBack(BaseException):
    """Unwinds a handler whose task is back in its queue. Not an Exception, so that handlers let it pass."""


class Cancel(Exception):
    """Raise it, with a reason, for a business "no": the steps are undone, and nobody is paged."""


class Task:
    """In an `async def` handler, await each method."""

    _is_async = _is_charged = _is_lost = _is_over = False

    def __init__(
        self, client: Client | AsyncClient, claimed: Claimed, must_stop: Callable[[], bool] | None = None
    ) -> None:
        self.task_id, self.key, self.payload = claimed.task_id, claimed.key, claimed.payload
        self.attempt, self.org, self.site = claimed.attempt, claimed.org, claimed.site
        self.cost: Amount | None = None
        self._client: Any = client
        self._claimed, self._must_stop = claimed, must_stop
        self._lease: Row = {"task_id": claimed.task_id, "token": claimed.token}
        self._lock = Lock()
        self._names: dict[str, int] = {}  # those that this attempt has used, and the last number of each
        self._raised: dict[str, list[Any]] = {}  # steps that raised, and their calls before and after
        self._under_way: set[str] = set()

    @property
    def idempotency_key(self) -> str:
        """For the step that is running: the same on every retry, and another once it has been undone."""
        task, key = _current_step.get()
        if task is not self:
            raise RuntimeError(
                "read task.idempotency_key inside a step's function, on that function's thread"
            )
        return key

    def step(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call `function` unless the step is done already, and return its result as the database has it."""
        return self._do(self._step(name, partial(function, *args, **kwargs), is_atomic=False))

    def db_step(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Like `step`, but `function` first gets a connection, whose writes commit with the checkpoint."""
        return self._do(self._step(name, partial(_with_connection, function, args, kwargs), is_atomic=True))

    def sleep(self, name: str, duration: Interval) -> Any:
        """Leave the handler, and get past this step once `duration` is over. No attempt is spent."""
        return self._do(self._pause("sleep", name, duration=duration))

    def wait(self, name: str, timeout: Interval | None = None) -> Any:
        """Like `sleep`, until the signal `name` comes. Return its payload, or raise TimeoutError."""
        return self._do(self._pause("wait_for", name, timeout=timeout))

    def defer(self, delay: Interval) -> Any:
        """Leave the handler and come back after `delay`, with no attempt spent."""
        return self._do(self._defer(delay))

    def _do(self, work: Coroutine[Any, Any, Any]) -> Any:
        return work if self._is_async else now(work)

    async def _handle(self, handler: Callable[["Task"], Any]) -> Any:
        """Steps that outlive the handler, as after an error in asyncio.gather, first get to end."""
        try:
            return await self._invoke(partial(handler, self))
        finally:
            was_over, self._is_over = self._is_over, True
            while self._under_way:
                await self._nap(0.02)
            if was_over or self._is_lost:  # even if the handler caught that
                raise PutBack

    async def _defer(self, delay: Interval) -> None:
        await self._call("defer", delay=delay, cost=self.cost)
        self._is_charged = self._is_over = True
        raise PutBack

    async def _pause(self, function: str, name: str, **arguments: Any) -> Any:
        answer = await self._call(function, step=self._number(name), **arguments)
        if answer["action"] == "timeout":
            raise TimeoutError(f"signal {name!r} did not come in time")
        return self._result_of(answer)

    def _number(self, name: str, call: Any = None) -> str:
        """A call that raised and is made again keeps its name. Any other gets the next that is free."""
        if self._is_over:
            raise PutBack
        with self._lock:
            for step, calls in self._raised.items():
                with suppress(Exception):  # from an argument's ==
                    if call in calls:
                        del self._raised[step]
                        return step
            step = name
            while step in self._names:
                self._names[name] += 1
                step = f"{name}#{self._names[name]}"
            self._names[step] = 1
            return step

    async def _step(self, name: str, call: Callable[..., Any], is_atomic: bool) -> Any:
        step = self._number(name, before := (name, _snapshot(call)))
        if self._must_stop and self._must_stop() and not self._under_way:
            await self._defer(0)
        self._under_way.add(step)
        try:
            values = self._lease | {"step": step, "is_atomic": is_atomic}
            [answer] = await self._insist(partial(self._client._rows, _BEGIN, values))
            if answer["action"] == "run":
                outer = _current_step.set((self, answer["key"]))
                try:
                    answer = await (self._run_atomic if is_atomic else self._run_step)(step, call)
                finally:
                    _current_step.reset(outer)
            return self._result_of(answer)
        except BaseException:
            with self._lock:
                self._raised[step] = [before, (name, _snapshot(call))]
            raise
        finally:
            self._under_way.discard(step)

    async def _run_step(self, step: str, call: Callable[[], Any]) -> Any:
        try:
            result = await self._invoke(call)
        except Exception as error:  # a cancellation or an exit is not reported, and leaves the step in doubt
            await self._report(step, error="{error_type}: {message}".format(**describe(error)))
            raise
        try:
            return await self._report(step, result=step_json(result))
        except Exception as error:
            if is_passing(error):
                raise
            return await self._report(step, unstorable=describe(error)["message"].partition("\n")[0])

    async def _run_atomic(self, step: str, call: Callable[[Any], Any]) -> Any:
        if self._is_async and isinstance(self._client, Client):
            raise TypeError("db_step in an async handler needs a worker that was given a DSN, not a pool")
        async with AsyncExitStack() as stack:
            conn = await self._client._borrow(stack)
            await enter(stack, conn.transaction())
            result, client = await self._invoke(partial(call, conn)), self._client._on(conn)
            try:
                await maybe(client.checkpoint(self._claimed, step, result))
            except Exception as error:
                if is_passing(error) or isinstance(error, LeaseLost):
                    raise
                raise Failure(f"the result of step {step!r} cannot be stored", "permanent") from error
            return (await client._call("begin_step", **self._lease, step=step))[0]

    async def _invoke(self, call: Callable[[], Any]) -> Any:
        result = call()
        if isinstance(result, Coroutine) and not self._is_async:
            result.close()
            raise TypeError("only an async def handler can run an async function")
        return await maybe(result) if self._is_async else result

    async def _report(self, step: str, **outcome: Any) -> Any:
        report = partial(self._call, "report_step", 3600, step=step, **outcome)
        try:
            answer = await report()
        except asyncio.CancelledError:  # the step has ended, so it need not be left in doubt
            await report()
            raise
        if answer["action"] == "stop":
            self._is_lost = self._is_over = True
            log.warning("task %s is no longer this worker's, after step %r", self.task_id, step)
            raise PutBack
        return answer

    def _result_of(self, answer: Row) -> Any:
        if answer["action"] == "wait":
            self._is_over = True
            raise PutBack
        if isinstance(answer["result"], Unreadable):
            raise Failure("Python cannot parse the JSON of a step's result", "permanent")
        return answer["result"]

    async def _is_readable(self) -> bool:
        if is_unreadable := isinstance(self.payload, Unreadable):
            await self._fail(Failure("Python cannot parse the JSON of the payload", "permanent"))
        return not is_unreadable

    async def _call(self, function: str, patience: float = 0, /, **arguments: Any) -> Any:
        return (
            await self._insist(partial(self._client.call, function, **self._lease, **arguments), patience)
        )[0]

    async def _insist(self, call: Callable[[], Any], patience: float = 0) -> Any:
        """Wait out an outage of the database, for at least the lease. The token makes a repeat harmless."""
        give_up_at = monotonic() + max(self._claimed.lease.total_seconds(), patience)
        would_block = self._is_async and isinstance(self._client, Client)
        while True:
            try:
                return await maybe(asyncio.to_thread(call) if would_block else call())
            except Exception as error:
                if not is_passing(error) or monotonic() > give_up_at:
                    raise
            await self._nap(0.2)

    async def _nap(self, seconds: float) -> None:
        await maybe((asyncio.sleep if self._is_async else sleep)(seconds))

    async def _complete(self, result: Any) -> None:
        """Never raises: a result that cannot be stored is a failure of the task."""
        try:
            await self._insist(lambda: self._client.complete(self._claimed, result, self.cost))
            self._is_charged = True
        except Exception as error:
            await self._fail(error)

    async def _fail(self, error: BaseException) -> None:
        """Never raises: what cannot be recorded is logged."""
        fail = partial(self._client.fail, self._claimed)
        try:
            if isinstance(cancel := first_leaf(error), Cancel):
                await self._call("decline", reason=describe(cancel)["message"] if cancel.args else None)
                return
            try:
                outcome = await self._insist(lambda: fail(error, cost=self.cost))
                self._is_charged = True
            except Exception as refusal:
                if is_passing(refusal) or isinstance(refusal, LeaseLost):
                    raise
                # An unknown class, a bad cost or a bad wait.
                text = f"{describe(error)['message']} (its details were refused: {refusal})"
                outcome = await self._insist(lambda: fail(text))
        except LeaseLost:
            self._is_lost = True
            log.warning("task %s: the lease was lost, so this attempt's outcome is dropped", self.task_id)
        except Exception as cause:
            # No traceback, which would print the handler's error with its secrets.
            log.error("task %s: could not record %s: %s", self.task_id, type(error).__name__, cause)
        else:
            # Not the message, which may hold secrets until the database has masked it.
            kind = type(error).__name__
            log.warning("task %s failed with %s (%s): %s", self.task_id, kind, outcome.class_, outcome.state)


def first_leaf(error: BaseException) -> BaseException:
    """What a task group wrapped."""
    is_group = type(error).__name__.endswith("ExceptionGroup")
    return first_leaf(error.exceptions[0]) if is_group else error  # type: ignore[attr-defined]


def _with_connection(function: Callable[..., Any], args: Any, kwargs: Any, conn: Any) -> Any:
    result = function(conn, *args, **kwargs)
    if hasattr(conn, "__aenter__") and not isinstance(result, Awaitable):  # its statements have not run
        raise TypeError("db_step in an async handler takes an async function")
    return result


def _snapshot(value: Any, depth: int = 6) -> Any:
    """A call as it is now, to compare. Two lambdas are equal if their code and what they enclose are."""
    parts: Any
    if depth and isinstance(value, partial):
        parts = value.func, value.args, value.keywords
    elif depth and isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or () if cell != CellType()]
        parts = value.__code__, value.__defaults__, value.__kwdefaults__, *cells
    elif depth and isinstance(value, dict | list | tuple):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
    else:
        return value
    return [_snapshot(part, depth - 1) for part in parts]
