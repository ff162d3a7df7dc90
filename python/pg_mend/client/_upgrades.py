"""Repeats a call that failed because schema mend was upgraded under it.

An upgrade locks pg_mend's tables, so a call that is under way waits inside the old body of its function. Once
the upgrade commits, that body may name a private function, table, column or type that has changed. The call
then fails and is rolled back, and the same call made again runs the new body.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import psycopg
from psycopg.pq import PipelineStatus, TransactionStatus
from psycopg.rows import scalar_row

from ..errors import MendError
from ._sync import maybe_await, run_sync

T = TypeVar("T")

# The transaction that last wrote mend.version(), or '' without pg_mend. Every upgrade replaces that function,
# so this changes even between two builds that have one version number. It needs no privilege.
INSTALL_ID = """coalesce((
    select max(xmin::text) from pg_catalog.pg_proc
    where proname = 'version' and pronamespace = pg_catalog.to_regnamespace('mend')), '')"""
# What an old body gets from a new schema: a name or type that no longer fits (class 42), a cached plan whose
# result has changed (0A000), a function that was dropped while in use (XX000), or a new constraint.
_SQLSTATES = ("42", "0A000", "XX000", "23502", "23514")


def is_outside_transaction(conn: Any) -> bool:
    """Statements in a pipeline share a transaction, although the connection may look idle."""
    pgconn = conn.pgconn
    return (pgconn.transaction_status, pgconn.pipeline_status) == (TransactionStatus.IDLE, PipelineStatus.OFF)


class Installation:
    """Which installation of schema mend was last seen, to tell an upgrade's error from any other.

    The SQLSTATE alone cannot: a bug in a user's trigger or a misspelt argument gives the same ones.
    """

    def __init__(self, install_id: str) -> None:
        self.id = install_id

    async def was_upgraded(self, conn: Any, since: str, error: BaseException) -> bool:
        """Whether an upgrade of the installation `since` explains the error. It may roll `conn` back."""
        cause = error.__cause__ if isinstance(error, MendError) else error
        if isinstance(cause, psycopg.Error) and (cause.sqlstate or "").startswith(_SQLSTATES):
            with suppress(psycopg.Error):  # the caller needs the first error, not this one
                await maybe_await(conn.rollback())
                self.id = await _read_install_id(conn)
                return self.id != since
        return False

    async def repeat_after_upgrade(self, conn: Any, transaction: Callable[[], Any]) -> Any:
        """Run `transaction`, and once more if an upgrade made it fail. It must hold no work of a caller's."""
        since = self.id  # another thread's call may notice the same upgrade first
        try:
            return await maybe_await(transaction())
        except (psycopg.Error, MendError) as error:
            if not await self.was_upgraded(conn, since, error):
                raise
        return await maybe_await(transaction())


def run_transaction(conn: psycopg.Connection[Any], work: Callable[[], T], *, rollback: bool = False) -> T:
    """Run `work` as one transaction on a connection in autocommit, and repeat it after an upgrade."""

    def transaction() -> T:
        with conn.transaction(force_rollback=rollback):
            return work()

    installation = Installation(run_sync(_read_install_id(conn)))
    return cast(T, run_sync(installation.repeat_after_upgrade(conn, transaction)))


async def _read_install_id(conn: Any) -> str:
    kind: Any = psycopg.Cursor if isinstance(conn, psycopg.Connection) else psycopg.AsyncCursor
    cursor = kind(conn, row_factory=scalar_row)
    await maybe_await(cursor.execute(f"select {INSTALL_ID}", prepare=False))
    return str(await maybe_await(cursor.fetchone()))
