"""Runs the steps of one attempt. The database says whether each is to run, be skipped or wait."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from ..client._client import executor_of
from ..client._values import step_json
from ..errors import is_transient
from ..report import Cancel, Failure, describe
from ..rows import Row, Unreadable
from ._attempt import Attempt, LeaveHandler, State
from ._db_step import run_db_step
from ._process import log
from ._step_names import StepNames, snapshot

_BEGIN = """select b.*, mend.idempotency_key(%(task_id)s, %(step)s) as key
    from mend.{}(%(task_id)s, %(token)s, %(step)s) b"""
# For how many seconds the report of a step that has run is retried. The database accepts it even after the
# lease has ended, and without it the step would be in doubt.
_RETRY_REPORT_FOR = 3600
# Set while a step's function runs.
idempotency_key: ContextVar[str] = ContextVar("pg_mend idempotency key")


class Steps:
    """`must_stop` says that the worker is stopping, so that the task is requeued before its next step."""

    def __init__(self, attempt: Attempt, must_stop: Callable[[], bool] | None = None) -> None:
        self.attempt, self._must_stop = attempt, must_stop
        self._names, self._in_progress = StepNames(), set[str]()
        self._parents: dict[str, str | None] = {}  # for each name, the key of the step that it is used inside

    async def run_handler(self, handler: Callable[[], Any]) -> Any:
        """Call the handler, and wait for steps that outlive it, as they do after an error in `gather`."""
        attempt = self.attempt
        attempt.move_to(State.RUNNING)
        try:
            return await attempt.invoke(handler)
        finally:
            attempt.move_to(State.RETURNED)
            while self._in_progress:
                await attempt.sleep(0.02)
            if attempt.state is not State.RETURNED:  # the handler may have caught the first LeaveHandler
                raise LeaveHandler

    async def wait(self, function: str, name: str, **arguments: Any) -> Any:
        """A step that only waits: `function` is mend.sleep or mend.wait_for."""
        self.attempt.leave_if_over()
        answer = await self.attempt.call(function, step=self._take_name(name), **arguments)
        if answer["action"] == "timeout":
            message = f"signal {name!r} did not come in time"
            # The failure is permanent because a retry would time out at the same step.
            raise TimeoutError(message) from Failure(message, "permanent")
        return self._result_of(answer)

    async def run(self, name: str, call: Callable[..., Any], *, is_db_step: bool) -> Any:
        attempt = self.attempt
        attempt.leave_if_over()
        if self._must_stop and self._must_stop() and not self._in_progress:
            await attempt.defer(0)
        step = self._take_name(name, before := snapshot((name, call)))
        self._in_progress.add(step)
        try:
            begin = _BEGIN.format("begin_db_step" if is_db_step else "begin_step")
            query = partial(executor_of(attempt.client).query, begin, attempt.lease | {"step": step})
            [answer] = await attempt.retry(query)
            if answer["action"] == "run":
                outer = idempotency_key.set(answer["key"])
                try:
                    answer = await (partial(run_db_step, attempt) if is_db_step else self._run_step)(
                        step, call
                    )
                finally:
                    idempotency_key.reset(outer)
            return self._result_of(answer)
        except BaseException:
            # The function may have changed its arguments, so a repeat may match either snapshot.
            self._names.reserve(step, before, snapshot((name, call)))
            raise
        finally:
            self._in_progress.discard(step)

    def _take_name(self, name: str, call: Any = None) -> str:
        """Refuses a name that is used both inside a step and elsewhere.

        A resumed attempt skips a done step with every step inside it, so the other uses of such a name would
        get different numbers.
        """
        if self._parents.setdefault(name, parent := idempotency_key.get(None)) != parent:
            raise Failure(f"step {name!r} is used inside a step and elsewhere: rename one", "permanent")
        return self._names.take(name, call)

    async def _run_step(self, step: str, call: Callable[[], Any]) -> Any:
        try:
            result = await self.attempt.invoke(call)
        except asyncio.CancelledError:  # by a timeout or a task group, perhaps in the middle of a request
            await self._report(step, error="TimeoutError: the step was cancelled before it ended")
            raise
        except Exception as error:  # SystemExit and the like are not reported, and leave the step in doubt
            facts = describe(error) | ({"class_": "permanent"} if isinstance(error, Cancel) else {})
            details = {name: facts.get(name) for name in ("error_type", "code", "http_status", "class_")}
            await self._report(step, error=facts["message"], **details)
            raise
        try:
            return await self._report(step, result=step_json(result))
        except Exception as error:
            if is_transient(error):
                raise
            return await self._report(step, unstorable=describe(error)["message"].partition("\n")[0])

    async def _report(self, step: str, **outcome: Any) -> Any:
        report = partial(self.attempt.call, "report_step", _RETRY_REPORT_FOR, step=step, **outcome)
        try:
            answer = await report()
        except asyncio.CancelledError:  # the step has ended, so it need not be left in doubt
            await report()
            raise
        if answer["action"] == "stop":
            task_id = self.attempt.claimed.task_id
            log.warning("task %s is no longer this worker's, after step %r", task_id, step)
            self.attempt.leave(State.LOST)
        return answer

    def _result_of(self, answer: Row) -> Any:
        if answer["action"] == "wait":
            self.attempt.leave(State.SUSPENDED)
        if isinstance(answer["result"], Unreadable):
            raise Failure("Python cannot parse the JSON of a step's result", "permanent")
        return answer["result"]
