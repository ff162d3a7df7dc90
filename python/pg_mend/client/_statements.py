"""The cursors of a client's statements, and which of those statements are prepared.

Only a worker's frequent statements are, and only on a connection that the package opened straight to the
server. Behind a transaction pooler, the next call may reach a server process that lacks the statement.
"""

from contextlib import suppress
from typing import Any

import psycopg
from psycopg.rows import tuple_row

from ._as_stored import IS_AS_STORED, ExactJsonLoader, TextLoader
from ._sync import maybe_await
from ._values import JsonLoader

# A prepared statement is missing, its name is taken, or an upgrade has changed its result.
_STALE = "26000", "42P05", "0A000"


async def fetch(conn: Any, query: str, values: Any, row_factory: Any) -> list[Any]:
    cursor = _new_cursor(conn, row_factory)
    if not IS_AS_STORED.get():
        return await _run(cursor, query, values)
    cursor.adapters.register_loader("jsonb", ExactJsonLoader)
    cursor.adapters.register_loader("text", TextLoader)
    if conn.info.parameter_status("server_encoding") != "SQL_ASCII":
        return await _run(cursor, query, values)
    # The server would refuse to send a client of any other encoding a text that is not valid in it.
    change = "select pg_catalog.set_config('client_encoding', %s, false)"
    former = conn.info.parameter_status("client_encoding")
    await _run(cursor, change, ["SQL_ASCII"])
    try:
        return await _run(cursor, query, values)
    finally:
        with suppress(psycopg.Error):  # the rollback of a failed transaction restores it
            await _run(cursor, change, [former])


async def fetch_frequent(conn: Any, query: str, values: Any, row_factory: Any) -> list[Any]:
    """For a connection of the package's own, outside a transaction."""
    if not hasattr(conn, "mend_cursors"):
        # A pooler makes up the process id that it gives a client, since it has to route cancellations.
        [[pid]] = await fetch(conn, "select pg_catalog.pg_backend_pid()", None, tuple_row)
        conn.mend_cursors, conn.mend_may_prepare = {}, pid == conn.info.backend_pid
    # A cursor keeps its adapters for as long as it is given the very same string.
    if query not in conn.mend_cursors:
        conn.mend_cursors[query] = _new_cursor(conn, row_factory), query
    cursor, query = conn.mend_cursors[query]
    if conn.mend_may_prepare:
        conn.prepare_threshold = 0
        try:
            return await _run(cursor, query, values, prepare=True)
        except psycopg.Error as error:
            if error.sqlstate not in _STALE:
                raise
            conn.mend_may_prepare = False
        finally:
            conn.prepare_threshold = None  # or what a db_step runs on the connection would be prepared too
    return await _run(cursor, query, values)


def _new_cursor(conn: Any, row_factory: Any) -> Any:
    """A cursor of our own, so that the connection's factories make no difference."""
    kind: Any = psycopg.Cursor if isinstance(conn, psycopg.Connection) else psycopg.AsyncCursor
    cursor = kind(conn, row_factory=row_factory)
    cursor.adapters.register_loader("jsonb", JsonLoader)
    return cursor


async def _run(cursor: Any, query: str, values: Any, *, prepare: bool = False) -> list[Any]:
    """Results come in binary, so that DateStyle and IntervalStyle make no difference."""
    await maybe_await(cursor.execute(query, values, prepare=prepare, binary=True))
    return await maybe_await(cursor.fetchall()) if cursor.rownumber is not None else []
