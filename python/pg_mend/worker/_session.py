"""Keeps what the function of a `db_step` leaves on its connection from reaching another task."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary

from psycopg import AsyncCursor, Connection, Cursor, Error, sql
from psycopg.rows import tuple_row

from ..client._connections import DsnPool
from ..client._executor import Executor
from ..client._sync import maybe_await

# For each connection, its role and the result of mend.save_session, from before any step had it.
_saved = WeakKeyDictionary[Any, tuple[str, str]]()
_SAVE = "select s ->> 'role' as role, s::text as saved from mend.save_session() s"
# The role comes first, since the step's own may have no access to schema mend.
_RESTORE = sql.SQL("select pg_catalog.set_config('role', {}, false); select mend.restore_session({})")


@asynccontextmanager
async def borrowed_session(executor: Executor, conn: Any) -> AsyncIterator[Callable[[str], Awaitable[None]]]:
    """Yields a function that runs a statement and then restores the session.

    Call it before the transaction ends, since a pooler then lends the server's connection to someone else.
    """

    async def restore(first: str) -> None:
        cursor: Any = (Cursor if isinstance(conn, Connection) else AsyncCursor)(conn, row_factory=tuple_row)
        statements = sql.SQL("; ").join([sql.SQL(first), _RESTORE.format(*_saved[conn])])
        await maybe_await(cursor.execute(statements, prepare=False))

    if conn not in _saved:
        [row] = await executor.bound_to(conn).query(_SAVE, {})
        await maybe_await(conn.commit())
        _saved[conn] = row["role"], row["saved"]
    factories = conn.row_factory, conn.cursor_factory
    try:
        yield restore
    finally:
        conn.row_factory, conn.cursor_factory = factories
        if not isinstance(executor.source, DsnPool):
            _configure_again(executor.source, conn)


def _configure_again(pool: Any, conn: Connection[Any]) -> None:
    """A user's pool may have made custom settings, which PostgreSQL cannot list and so has not restored.

    psycopg_pool keeps the function that makes them in `_configure`. If that is missing or cannot run twice,
    the connection is closed, and the pool opens another.
    """
    with suppress(Exception):
        if configure := pool._configure:  # noqa: SLF001
            configure(conn)
        return
    with suppress(Error):
        conn.close()
