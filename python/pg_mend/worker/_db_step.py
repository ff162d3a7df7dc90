"""Runs the function of a `db_step` and saves its checkpoint in one transaction."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from psycopg import Error

from ..client import AsyncClient, Client
from ..client._client import executor_of
from ..client._connections import AsyncDsnPool
from ..client._sync import enter_context, maybe_await
from ..errors import LeaseLost, MendError, is_transient
from ..report import Failure
from ._attempt import Attempt, db_step_slot
from ._session import borrowed_session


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
    async with AsyncExitStack() as slot, AsyncExitStack() as stack:
        conn = await _borrow(attempt, slot, stack)
        restore = await stack.enter_async_context(borrowed_session(executor, conn))
        client = type(attempt.client)(executor.bound_to(conn))
        try:
            async with AsyncExitStack() as transaction:
                await enter_context(transaction, conn.transaction())
                outer = db_step_slot.set(slot)
                try:
                    result = await attempt.invoke(partial(call, conn))
                    # Deferred triggers run now, while the settings that they may read are still there.
                    await restore("set constraints all immediate")
                except BaseException:
                    try:  # advisory locks outlive a rollback
                        await restore("rollback and chain")
                    except (Error, MendError):
                        await maybe_await(conn.close())
                    raise
                finally:
                    db_step_slot.reset(outer)
                return await _checkpoint(attempt, client, slot, step, result)
        except _CheckpointRefused as refused:
            cause = refused.error
        # The checkpoint cannot be repeated without the user's function, so the next attempt does both.
        if await installation.was_upgraded(conn, install_id, cause):
            raise Failure(f"an upgrade of pg_mend rolled back step {step!r}", "transient") from cause
        raise Failure(f"the result of step {step!r} cannot be stored", "permanent") from cause


async def _borrow(attempt: Attempt, slot: AsyncExitStack, stack: AsyncExitStack) -> Any:
    executor = executor_of(attempt.client)
    if not isinstance(pool := executor.source, AsyncDsnPool):
        return await attempt.retry(partial(executor.borrow, stack))
    # A db_step inside another takes no slot, since the outer ones may have them all.
    if not db_step_slot.get():
        await slot.enter_async_context(pool.slot_for_transaction())
    return await attempt.retry(lambda: stack.enter_async_context(pool.uncounted_connection()))


async def _checkpoint(
    attempt: Attempt, client: Client | AsyncClient, slot: AsyncExitStack, step: str, result: Any
) -> Any:
    try:
        # If the task is locked, the checkpoint waits for it with no slot and no time limit. The transaction
        # cannot be put aside, and only a wait inside the database is checked for deadlocks.
        if not await maybe_await(client.call("try_lock", task_ids=[attempt.claimed.task_id])):
            await slot.aclose()
            client.timeout = None
        await maybe_await(client.checkpoint(attempt.claimed, step, result))
    except Exception as error:
        if is_transient(error) or isinstance(error, LeaseLost):
            raise
        raise _CheckpointRefused(error) from error
    # Now that the step is done, begin_step returns its result as the database stores it.
    return (await maybe_await(client.call("begin_step", **attempt.lease, step=step)))[0]
