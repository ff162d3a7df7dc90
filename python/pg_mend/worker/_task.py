"""A leased task, as its handler sees it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack
from contextvars import ContextVar
from functools import partial
from typing import Any

from ..client._client import AsyncClient, Client, Interval
from ..client._sync import enter, maybe, now
from ..client._values import step_json
from ..errors import LeaseLost, is_passing
from ..report import Cancel, Failure, describe
from ..rows import Claimed, Row, Unreadable
from ._attempt import Attempt
from ._process import log
from ._step_names import StepNames, snapshot

_BEGIN = """select b.*, mend.idempotency_key(%(task_id)s, %(step)s) as key
    from mend.{}(%(task_id)s, %(token)s, %(step)s) b"""
# How long a step that has run waits for the database. Its report counts even after the lease has ended.
_REPORT_PATIENCE = 3600
_step_key: ContextVar[str] = ContextVar("pg_mend idempotency key")


class PutBack(BaseException):
    """Unwinds a handler whose task is back in its queue. Not an Exception, so that handlers let it pass."""


class Task(Attempt):
    """In an `async def` handler, await each method."""

    def __init__(
        self, client: Client | AsyncClient, claimed: Claimed, must_stop: Callable[[], bool] | None = None
    ) -> None:
        super().__init__(client, claimed)
        self._must_stop, self._is_over = must_stop, False
        self._names, self._under_way = StepNames(), set[str]()
        self._used_inside: dict[str, str | None] = {}

    @property
    def idempotency_key(self) -> str:
        """For the step that is running: the same on every retry, and another once it has been undone."""
        if key := _step_key.get(None):
            return key
        raise RuntimeError("read task.idempotency_key inside a step's function, on that function's thread")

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
            was_put_back, self._is_over = self._is_over, True
            while self._under_way:
                await self._nap(0.02)
            if was_put_back or self._is_lost:  # even if the handler caught that
                raise PutBack

    async def _defer(self, delay: Interval) -> None:
        await self._call("defer", delay=delay, cost=self.cost)
        self._is_charged = self._is_over = True
        raise PutBack

    async def _pause(self, function: str, name: str, **arguments: Any) -> Any:
        if self._is_over:
            raise PutBack
        answer = await self._call(function, step=self._take_name(name), **arguments)
        if answer["action"] == "timeout":
            message = f"signal {name!r} did not come in time"
            raise TimeoutError(message) from Failure(message, "permanent")  # a retry would see the same
        return self._result_of(answer)

    async def _step(self, name: str, call: Callable[..., Any], is_atomic: bool) -> Any:
        if self._is_over:
            raise PutBack
        if self._must_stop and self._must_stop() and not self._under_way:
            await self._defer(0)
        step = self._take_name(name, before := snapshot((name, call)))
        self._under_way.add(step)
        try:
            begin = _BEGIN.format("begin_db_step" if is_atomic else "begin_step")
            [answer] = await self._insist(partial(self._client._query, begin, self._lease | {"step": step}))
            if answer["action"] == "run":
                outer = _step_key.set(answer["key"])
                try:
                    answer = await (self._run_atomic if is_atomic else self._run_step)(step, call)
                finally:
                    _step_key.reset(outer)
            return self._result_of(answer)
        except BaseException:
            self._names.keep_for(step, before, snapshot((name, call)))  # it may have changed its arguments
            raise
        finally:
            self._under_way.discard(step)

    def _take_name(self, name: str, call: Any = None) -> str:
        """A resumed attempt skips a done step with all that is inside it, which would shift the numbers."""
        if self._used_inside.setdefault(name, outer := _step_key.get(None)) != outer:
            raise Failure(f"step {name!r} is used inside a step and elsewhere: rename one", "permanent")
        return self._names.take(name, call)

    async def _run_step(self, step: str, call: Callable[[], Any]) -> Any:
        try:
            result = await self._invoke(call)
        except asyncio.CancelledError:  # by a timeout or a task group, with its call perhaps under way
            await self._report(step, error="TimeoutError: the step was cancelled before it ended")
            raise
        except Exception as error:  # an exit is not reported, and leaves the step in doubt
            text = "Cancel" if isinstance(error, Cancel) else "{error_type}: {message}"  # a no is an answer
            await self._report(step, error=text.format(**describe(error)))
            raise
        try:
            return await self._report(step, result=step_json(result))
        except Exception as error:
            if is_passing(error):
                raise
            return await self._report(step, unstorable=describe(error)["message"].partition("\n")[0])

    async def _run_atomic(self, step: str, call: Callable[[Any], Any]) -> Any:
        async with AsyncExitStack() as stack:
            conn = await self._insist(partial(self._client._borrow, stack))
            await enter(stack, conn.transaction())
            result, client = await self._invoke(partial(call, conn)), self._client._on(conn)
            try:
                await maybe(client.checkpoint(self._claimed, step, result))
            except Exception as error:
                if is_passing(error) or isinstance(error, LeaseLost):
                    raise
                raise Failure(f"the result of step {step!r} cannot be stored", "permanent") from error
            return (await client._call("begin_step", **self._lease, step=step))[0]  # for the stored result

    async def _invoke(self, call: Callable[[], Any]) -> Any:
        result = call()
        if isinstance(result, Coroutine) and not self._is_async:
            result.close()
            raise TypeError("only an async def handler can run an async function")
        return await maybe(result) if self._is_async else result

    async def _report(self, step: str, **outcome: Any) -> Any:
        report = partial(self._call, "report_step", _REPORT_PATIENCE, step=step, **outcome)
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


def _with_connection(function: Callable[..., Any], args: Any, kwargs: Any, conn: Any) -> Any:
    result = function(conn, *args, **kwargs)
    if hasattr(conn, "__aenter__") and not isinstance(result, Awaitable):  # its statements have not run
        raise TypeError("db_step in an async handler takes an async function")
    return result
