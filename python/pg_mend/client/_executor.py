"""Runs a client's statements: borrows a connection, checks the schema's version and translates errors."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, nullcontext
from functools import partial
from importlib.metadata import version
from typing import Any, cast

import psycopg
from packaging.version import Version
from psycopg.rows import dict_row

from ..errors import INSTALL, SchemaError, translate
from ..rows import Row
from ._connections import AsyncDsnPool, DsnPool, driver_connection, joins_transaction, time_limit
from ._statements import fetch, fetch_frequent
from ._sync import enter_context, maybe_await
from ._upgrades import INSTALL_ID, Installation, is_outside_transaction
from ._values import escape_unencodable
from ._warnings import log_warnings


class Executor:
    """The part of a client that the worker and the command also use, and that users do not see."""

    def __init__(self, source: Any, *, is_async: bool, timeout: float | None = None) -> None:
        self.source = (AsyncDsnPool if is_async else DsnPool)(source) if isinstance(source, str) else source
        self.is_async, self.timeout = is_async, timeout
        self.joins_transaction = joins_transaction(source)
        self.installation: Installation | None = None  # None until the schema's version has been checked
        if not (self.joins_transaction or hasattr(self.source, "connection")):
            raise TypeError(f"give a DSN, a pool, a connection or a session, not {type(source).__name__}")

    def close(self) -> None:
        if isinstance(self.source, DsnPool):
            self.source.close()

    def bound_to(self, conn: Any) -> "Executor":
        """An executor for one borrowed connection, which need not check the schema's version again."""
        bound = Executor(conn, is_async=self.is_async, timeout=self.timeout)
        bound.installation = self.installation
        return bound

    async def borrow(self, stack: AsyncExitStack) -> Any:
        """A psycopg connection, which goes back to its pool when `stack` closes."""
        lent = self.source if self.joins_transaction else await enter_context(stack, self.source.connection())
        return await driver_connection(lent, psycopg.AsyncConnection if self.is_async else psycopg.Connection)

    async def query(
        self, query: str, values: Row, *, is_frequent: bool = False, row_factory: Any = dict_row
    ) -> list[Any]:
        """A statement that `is_frequent` keeps its cursor, and is prepared where that is safe."""
        if is_frequent and isinstance(pool := self.source, DsnPool):  # an exit stack would cost more
            if isinstance(pool, AsyncDsnPool):
                async with pool.connection() as conn:
                    return await self._execute(conn, fetch_frequent, query, values, row_factory)
            with pool.connection() as conn:
                return await self._execute(conn, fetch_frequent, query, values, row_factory)
        async with AsyncExitStack() as stack:
            conn = await self.borrow(stack)
            # A procedure commits, which it cannot do inside the transaction that a pool's connection opens.
            if query.startswith("call") and not (self.joins_transaction or conn.autocommit):
                await maybe_await(conn.set_autocommit(True))
                stack.push_async_callback(lambda: maybe_await(conn.closed or conn.set_autocommit(False)))
            return await self._execute(conn, fetch, query, values, row_factory)

    async def _execute(
        self, conn: Any, how: Callable[..., Awaitable[list[Any]]], query: str, values: Row, row_factory: Any
    ) -> list[Any]:
        log_warnings(conn)
        execute = partial(how, conn, query, escape_unencodable(values, conn), row_factory)
        owns_transaction = (conn.autocommit or not self.joins_transaction) and is_outside_transaction(conn)
        try:
            with time_limit(conn, self.timeout) if self.timeout else nullcontext():
                if not self.installation:
                    self.installation = await _check_schema(conn)
                if owns_transaction:
                    return cast("list[Any]", await self.installation.repeat_after_upgrade(conn, execute))
                return await execute()
        except psycopg.Error as error:
            # After a failover, a connection to the former primary stays read-only, so it is not reused.
            if error.sqlstate == "25006" and not self.joins_transaction:
                await maybe_await(conn.close())
            if hasattr(self.source, "errors_occurred"):  # for Django to replace a broken connection
                self.source.errors_occurred = True
            if translated := translate(error):
                raise translated from error
            raise


async def _check_schema(conn: Any) -> Installation:
    """Refuse a schema that is too old for this package."""
    query = f"select mend.version(), {INSTALL_ID} as install_id"
    [row], needed = await fetch(conn, query, None, dict_row), Version(version("pg_mend"))
    # A patch release needs nothing new of the schema, but a pre-release may lack what came after it.
    if Version(row["version"]) < min(needed, Version(f"{needed.major}.{needed.minor}")):
        raise SchemaError(f"schema mend is version {row['version']}, too old for pg_mend {needed}", INSTALL)
    return Installation(row["install_id"])
