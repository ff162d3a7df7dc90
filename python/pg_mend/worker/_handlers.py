"""Calls a handler inside its hooks, and turns how it ended into a report for the worker's next turn."""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any, NamedTuple

from ..client._client import report_of
from ..client._sync import enter_context
from ..client._values import to_json
from ..report import Cancel
from ..rows import Unreadable
from ._attempt import Attempt, first_leaf, unreadable_payload
from ._exchange import Report
from ._steps import settle
from ._task import Task


class Handler(NamedTuple):
    function: Callable[[Task], Any]
    priority: int


async def run_handler(
    handler: Handler, hooks: Sequence[Callable[[Task], Any]], attempt: Attempt, queue: str
) -> Report:
    """Returns the report of a success, and raises anything else."""
    if isinstance(attempt.claimed.payload, Unreadable):
        raise unreadable_payload()
    task = Task(attempt)
    result = await (_call_in_hooks(handler, hooks, attempt, task) if hooks else _call(handler, attempt, task))
    return Report(attempt, queue, result, to_json(result))


async def report_of_error(attempt: Attempt, queue: str, error: BaseException) -> Report | None:
    """None if `mend.exchange` cannot take the error, and the attempt has reported it by itself."""
    if not isinstance(first_leaf(error), Cancel):
        _drop_own_frames(error)
        with suppress(Exception):  # reading a Retry-After takes the database, which may be down
            return Report(attempt, queue, error=error, details=await report_of(attempt.client, error))
    await attempt.fail(error)
    return None


async def _call(handler: Handler, attempt: Attempt, task: Task) -> Any:
    attempt.start()
    try:
        result = await attempt.invoke(partial(handler.function, task))
    except BaseException as error:
        await settle(attempt, error)
        raise
    await settle(attempt, None)
    return result


async def _call_in_hooks(
    handler: Handler, hooks: Sequence[Callable[[Task], Any]], attempt: Attempt, task: Task
) -> Any:
    async with AsyncExitStack() as stack:
        for hook in hooks:
            await enter_context(stack, hook(task))
        try:
            return await _call(handler, attempt, task)
        except BaseException as error:
            failure = error
            raise
    raise failure  # a hook swallowed it, but a hook may not turn a failure into a success


def _drop_own_frames(error: BaseException) -> None:
    """The frames above the handler are the same for every task, and would be masked and stored with each."""
    top = error.__traceback__
    while top and top.tb_next and str(top.tb_frame.f_globals.get("__name__")).startswith("pg_mend."):
        top = top.tb_next
    BaseException.with_traceback(error, top)
