"""Runs the steps of one attempt. The database says whether each is to run, be skipped, raise or wait."""

import asyncio
import sys
from collections import Counter
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from threading import Lock
from time import monotonic
from typing import Any, NamedTuple, NoReturn, cast

from ..client._values import Interval, step_json
from ..errors import LeaseLost, is_transient
from ..report import Cancel, Failure, _text, describe
from ..rows import Row, Unreadable
from ._attempt import Attempt, LeaveHandler, State
from ._branches import TICK, Branches, Call
from ._db_step import run_db_step
from ._process import log
from ._saved_calls import SavedCalls
from ._step_arguments import Arguments, Function
from ._step_errors import from_details, to_details

# For how many seconds the report of a step that has run is retried. The database accepts it even after the
# lease has ended, and without it the step would be in doubt.
_RETRY_REPORT_FOR = 3600
_CANCELLED = "TimeoutError: the step was cancelled before it ended"
# Set while a step's function runs.
current_call: ContextVar[Call] = ContextVar("pg_mend step")
_building = Lock()


class _Raised(NamedTuple):
    call: Call
    error: BaseException


def steps_of(attempt: Attempt) -> "Steps":
    """They are built at the first call, since that costs more than the rest of a task that has none."""
    if not attempt.steps:
        with _building:
            attempt.steps = attempt.steps or Steps(attempt)
    return cast(Steps, attempt.steps)


async def settle(attempt: Attempt, error: BaseException | None) -> None:
    """Call it when the handler has returned, or raised `error`."""
    attempt.move_to(State.RETURNED)
    if attempt.steps:
        await attempt.steps.settle(error)


class Steps:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self._branches, self._arguments, self._lock = Branches(attempt), Arguments(), Lock()
        self._places = Counter[str]()
        self._parents: dict[str, str | None] = {}  # for each name, the step that it is used inside
        self._saved: SavedCalls | None = None
        self._matching = set[Call]()  # calls that have yet to be matched, and will be by their arguments
        self._cancellations = set[asyncio.Future[None]]()  # reports that are on their way
        self._raised: list[_Raised] = []
        self._last_call: Call | None = None
        self._expected: dict[str, str] = {}  # the steps that followed errors which have been raised again
        self._has_diverged = False
        self._delay: Interval | None = None  # what the handler gave to `defer`

    async def settle(self, error: BaseException | None) -> None:
        """Waits for the steps that outlive the handler, as they do after an error in `gather`."""
        attempt = self.attempt
        while self._branches.calls:
            await attempt.sleep(TICK)
        if attempt.state is not State.RETURNED:  # the handler may have caught the first LeaveHandler
            raise LeaveHandler
        if self._has_diverged:
            await self._give_back()
        # With no later call, a new error is not taken for caught, and one that was replayed has to stay so.
        await self._report_uncaught([call for call in self._uncaught(error) if call is not self._last_call])

    async def defer(self, delay: Interval) -> NoReturn:
        self._delay = delay
        # Inside an `except` block, it asks for another try of the step that raised.
        await self._report_uncaught(self._uncaught(sys.exc_info()[1]))
        self._branches.calls.add(call := Call("defer", "", current_call.get(None)))
        try:
            while True:
                await self._branches.wait(call, partial(self.attempt.defer, delay))
        finally:
            self._branches.end(call)

    async def call(
        self, kind: str, name: str, function: Function | None = None, duration: Interval | None = None
    ) -> Any:
        """`kind` is one of those of `mend.start_step`."""
        # Steps that overlap would otherwise keep a stopped worker at the task until it was done.
        while function and self.attempt.is_past_grace and self._branches.calls and not current_call.get(None):
            await self.attempt.sleep(TICK)
        self.attempt.leave_if_over()
        if function and self.attempt.must_stop() and not self._branches.calls:
            await self.attempt.defer(0)
        call = Call(kind, name, current_call.get(None), function, duration)
        # A resumed attempt skips a done step with every step inside it, so the other uses of such a name
        # would get different places.
        if self._parents.setdefault(name, parent := call.parent.step if call.parent else None) != parent:
            raise Failure(f"step {name!r} is used inside one step and outside it: rename one", "permanent")
        call.arguments, whole = self._arguments.of(name, function) if function else ("", "")
        with self._lock:
            self._places[name] += 1
            call.place, self._last_call = self._places[name], call
        self._branches.calls.add(call)
        try:
            return await self._obey(call, await self._start(call))
        except BaseException as error:
            if function:
                self._arguments.note_error(name, function, call.arguments, whole)
            if call.step and (function or isinstance(error, asyncio.CancelledError)):
                self._raised.append(_Raised(call, error))
            raise
        finally:
            self._branches.end(call)

    async def _start(self, call: Call) -> Row:
        """The first answer for a call that is not to wait."""
        asking = answer = None
        try:
            answer = await self._recall(call)
            while not answer or answer["action"] in ("wait", "diverged"):
                if answer:
                    await self._branches.wait(call, self._give_back)
                if self.attempt.is_async and (self._branches.is_in_branch() or len(self._branches.calls) > 1):
                    answer = await asyncio.shield(asking := asyncio.ensure_future(self._ask(call)))
                else:
                    answer = await self._ask(call)
                if answer["action"] == "run":
                    await self._check_path(call)
            await self._keep_order(call, answer)
            return answer
        except asyncio.CancelledError as error:
            if not (call.function and answer and answer["action"] == "skip"):
                await self._report_cancellation(call, error, asking, has_run=False)
            raise
        finally:
            self._matching.discard(call)

    async def _recall(self, call: Call) -> Row | None:
        """The saved answer to a call, if there is one. Otherwise it returns when it is time to ask."""
        attempt, branches = self.attempt, self._branches
        if self._saved is None:
            async with branches.turn():
                self._saved = self._saved or await self._read_saved()
        if attempt.is_async and len(branches.calls) > 1:
            # A call that the handler has just cancelled is reported first, so that this one counts as later.
            await asyncio.sleep(0)
            if self._cancellations:
                await asyncio.wait(self._cancellations)
        with self._lock:
            answer = None if self._has_diverged else self._saved.answer(call)
            # A copy of an error may lack what the handler reads of it, so it is raised only where it matters.
            while answer and not branches.is_in_branch() and self._saved.was_retried_at_once(answer):
                call.place = self._places[call.name] = call.place + 1
                answer = self._saved.answer(call)
        if answer:
            call.step = answer["step"]
            self._expected.pop(call.step, None)
        elif branches.is_in_branch() and self._saved.would_go_by_position(call):
            # The saved call at this place may be that of another branch, which gets time to claim it.
            await attempt.sleep(TICK)
            while self._matching:
                await attempt.sleep(TICK)
        else:
            self._matching.add(call)
        return answer

    async def _keep_order(self, call: Call, answer: Row) -> None:
        assert self._saved
        is_in_branch = self._branches.is_in_branch()
        if answer["action"] == "raise":
            following = self._saved.went_on_to.get(call.step, call.step)
            if following != call.step and not is_in_branch:
                self._expected[following] = call.step
        elif self.attempt.is_async and is_in_branch and (seq := self._saved.order.get(call.step)):
            await self._branches.in_saved_order(seq, lambda: bool(self._matching))

    async def _check_path(self, call: Call) -> None:
        """Fails the task if the handler answers an error with another step than it did before."""
        assert self._saved
        if self._expected and not self._saved.has_name(call.name) and len(self._branches.calls) == 1:
            before, raised = next(iter(self._expected.items()))
            text = f"the handler took another path: after the error of {raised}, {call.name} and not {before}"
            await self._report_error(call, failure := Failure(text, "permanent"))
            await self.attempt.fail(failure)
            self.attempt.leave(State.FAILED)

    async def _read_saved(self) -> SavedCalls:
        attempt, results = self.attempt, self.attempt.claimed.checkpoints
        if not results or isinstance(results, Unreadable):
            return SavedCalls([], {})
        return SavedCalls(await attempt.rows("saved_calls"), results)

    async def _ask(self, call: Call) -> Row:
        assert self._saved
        async with self._branches.turn():
            self.attempt.leave_if_over()
            if self._has_diverged:
                return {"action": "diverged"}
            answer: Row = await self.attempt.call(
                "start_step",
                name=call.name,
                place=call.place,
                arguments=call.arguments,
                kind=call.kind,
                duration=call.duration,
                replayed=self._saved.replayed[call.name],
            )
            self._has_diverged = answer["action"] == "diverged"
        call.step, call.idempotency_key = answer["step"], answer["idempotency_key"]
        self._matching.discard(call)
        self._expected.pop(call.step, None)
        return answer

    async def _obey(self, call: Call, answer: Row) -> Any:
        if answer["action"] == "run":
            outer = current_call.set(call)
            try:
                answer = await self._run(call)
            finally:
                current_call.reset(outer)
        elif answer["action"] == "raise":
            await self._raise_again(answer["result"])
        elif answer["action"] == "timeout":
            message = f"signal {call.name!r} did not come in time"
            # The failure is permanent because a retry would time out at the same step.
            raise TimeoutError(message) from Failure(message, "permanent")
        if isinstance(answer["result"], Unreadable):
            raise Failure("Python cannot parse the JSON of a step's result", "permanent")
        return answer["result"]

    async def _run(self, call: Call) -> Any:
        assert call.function
        try:
            if call.kind == "db_step":
                return await run_db_step(self.attempt, call.step, partial(_with_connection, call.function))
            result = await self.attempt.invoke(call.function.__call__)
        except asyncio.CancelledError as error:  # by a timeout or a task group, perhaps during a request
            await self._report_cancellation(call, error, None, has_run=True)
            raise
        except Exception as error:  # SystemExit and the like are not reported, and leave the step in doubt
            inner = [*self._uncaught(error), *(c for c, _ in self._raised[-1:] if c is self._last_call)]
            await self._report_uncaught([c for c in inner if c.parent is call])
            await self._report_error(call, error)
            raise
        try:
            return await self._report(call, result=step_json(result))
        except Exception as error:
            if is_transient(error):
                raise
            return await self._report(call, unstorable=describe(error)["message"].partition("\n")[0])

    async def _raise_again(self, details: Row) -> NoReturn:
        if "cancelled_after" not in details:
            raise from_details(details)
        # The handler gave up on this call before, as on the loser of a race, and is left to do so again.
        give_up_at = monotonic() + details["cancelled_after"] + 1
        while monotonic() < give_up_at:
            await self.attempt.sleep(TICK)
            self.attempt.leave_if_over()
        raise TimeoutError("the step was cancelled in an earlier attempt")

    async def _give_back(self) -> NoReturn:
        if self._delay is not None and not self._has_diverged:
            await self.attempt.defer(self._delay)
        await self.attempt.call("suspend")
        self.attempt.leave(State.SUSPENDED)

    def _uncaught(self, error: BaseException | None) -> list[Call]:
        """The calls whose errors led to `error`, and the later ones whose errors would have."""
        causes = {id(cause) for cause in _causes(error, {id(raised.error) for raised in self._raised})}
        uncaught: list[Call] = []
        kinds = set[tuple[str, type]]()
        for raised in self._raised:
            kind = raised.call.name, type(raised.error)
            is_cancelled = isinstance(raised.error, asyncio.CancelledError)
            if id(raised.error) in causes or kind in kinds or (uncaught and is_cancelled):
                uncaught.append(raised.call)
                kinds.add(kind)
        return uncaught

    async def _report_uncaught(self, calls: list[Call]) -> None:
        if calls:
            with suppress(LeaseLost):  # the report that follows finds that out too
                await self.attempt.call("report_uncaught", steps=[call.step for call in calls])

    async def _report_cancellation(
        self, call: Call, error: BaseException, asking: "asyncio.Future[Row] | None", *, has_run: bool
    ) -> None:
        async def report() -> None:
            with suppress(LeaveHandler, LeaseLost):
                # A step that is saved has happened, whether or not the handler waited to hear of it.
                if asking and (await asking)["action"] == "skip" and call.function:
                    return
                if call.step and (has_run or self.attempt.state in (State.RUNNING, State.RETURNED)):
                    await self._report_error(call, error, has_run=has_run)

        self._cancellations.add(reporting := asyncio.ensure_future(report()))
        reporting.add_done_callback(self._cancellations.discard)
        await asyncio.shield(reporting)

    async def _report_error(self, call: Call, error: BaseException, *, has_run: bool = True) -> None:
        if isinstance(error, asyncio.CancelledError):
            details = {"cancelled_after": monotonic() - call.started_at}
            class_ = None if has_run else "permanent"  # which says that nothing has happened
            await self._report(call, error=_CANCELLED, class_=class_, details=details)
            return
        facts = describe(error)
        await self._report(
            call,
            error=facts["message"],
            class_="permanent" if isinstance(error, Cancel) else facts.get("class_"),
            details=to_details(error),
            **{name: facts[name] for name in ("error_type", "code", "http_status")},
        )

    async def _report(self, call: Call, **outcome: Any) -> Any:
        report = partial(self.attempt.call, "report_step", _RETRY_REPORT_FOR, step=call.step, **outcome)
        try:
            answer = await report()
        except asyncio.CancelledError:  # the step has ended, so it need not be left in doubt
            await report()
            raise
        if answer["action"] == "stop":
            task_id = self.attempt.claimed.task_id
            log.warning("task %s is no longer this worker's, after step %r", task_id, call.step)
            self.attempt.leave(State.LOST)
        return answer


def _with_connection(function: Function, conn: Any) -> Any:
    result = function(conn)
    # A plain function cannot await its statements on an async connection, so none of them has run.
    if hasattr(conn, "__aenter__") and not isinstance(result, Awaitable):
        raise TypeError("db_step in an async handler takes an async function")
    return result


def _causes(error: BaseException | None, of_steps: set[int], depth: int = 20) -> Iterator[BaseException]:
    """An exception, those that it was raised from, and the members of its groups."""
    if isinstance(error, BaseException) and depth:
        yield error
        members = getattr(error, "exceptions", ()) if type(error).__name__.endswith("Group") else ()
        # An error that was being handled counts if this one classes it or repeats its words. Not so if this
        # one is `of_steps`, since a fallback may well fail as the first choice did.
        handled = None if id(error) in of_steps else error.__context__
        is_about_it = isinstance(error, Failure) or (handled and _text(handled) in _text(error))
        for cause in error.__cause__, handled if is_about_it else None, *members:
            yield from _causes(cause, of_steps, depth - 1)
