"""Runs the function of a `db_step` and saves its checkpoint in one transaction."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from ..client import AsyncClient, Client
from ..client._client import executor_of
from ..client._sync import enter_context, maybe_await
from ..errors import LeaseLost, is_transient
from ..report import Failure
from ._attempt import Attempt


class _CheckpointRefused(Exception):
    """Rolls back the transaction, and tells this failure from one in the user's function."""

    def __init__(self, error: Exception) -> None:
        self.error = error


async def run_db_step(attempt: Attempt, step: str, call: Callable[[Any], Any]) -> Any:
    """Returns the answer of begin_step for the step, once that is done."""
    executor = executor_of(attempt.client)
    installation = executor.installation
    assert installation  # the call that began the step has checked the schema
    install_id = installation.id
    async with AsyncExitStack() as stack:
        conn = await attempt.retry(partial(executor.borrow, stack))
        client = type(attempt.client)(executor.bound_to(conn))
        try:
            async with AsyncExitStack() as transaction:
                await enter_context(transaction, conn.transaction())
                return await _checkpoint(attempt, client, step, await attempt.invoke(partial(call, conn)))
        except _CheckpointRefused as refused:
            cause = refused.error
        # The checkpoint cannot be repeated without the user's function, so the next attempt does both.
        if await installation.was_upgraded(conn, install_id, cause):
            raise Failure(f"an upgrade of pg_mend rolled back step {step!r}", "transient") from cause
        raise Failure(f"the result of step {step!r} cannot be stored", "permanent") from cause


async def _checkpoint(attempt: Attempt, client: Client | AsyncClient, step: str, result: Any) -> Any:
    try:
        await maybe_await(client.checkpoint(attempt.claimed, step, result))
    except Exception as error:
        if is_transient(error) or isinstance(error, LeaseLost):
            raise
        raise _CheckpointRefused(error) from error
    # Now that the step is done, begin_step returns its result as the database stores it.
    return (await maybe_await(client.call("begin_step", **attempt.lease, step=step)))[0]
