"""Calls the functions of schema mend, and decides nothing."""

import json
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, nullcontext
from datetime import datetime, timedelta
from decimal import Decimal
from importlib.metadata import version
from typing import Any, cast

import psycopg
from packaging.version import Version
from psycopg.rows import dict_row

from ..errors import INSTALL, SchemaError, translate
from ..report import describe
from ..rows import Claimed, Outcome, Row, Summary, load
from ._connections import AsyncOnDemand, OnDemand, Pool, driver_of, is_joined, time_limit
from ._sync import blocking, enter, maybe, now
from ._values import JsonLoader, encodable, given, step_json

Amount = Decimal | float
Interval = timedelta | str | float


class _Base:
    _connection_kind: type
    _cursor_kind: Any
    _dsn_kind: type[OnDemand]
    call: Any

    def __init__(self, source: Any = "", *, timeout: float | None = None) -> None:
        self._source = self._dsn_kind(source) if isinstance(source, str) else source
        self._is_joined, self._is_checked, self.timeout = is_joined(source), False, timeout
        if not (self._is_joined or hasattr(self._source, "connection")):
            raise TypeError(f"give a DSN, a pool, a connection or a session, not {type(source).__name__}")

    def _close(self) -> None:
        if isinstance(self._source, OnDemand):
            self._source.close()

    def _on(self, conn: Any) -> Any:
        """A client for one connection that this one has lent."""
        kind = Client if isinstance(conn, psycopg.Connection) else AsyncClient
        client = kind(conn, timeout=self.timeout)
        client._is_checked = self._is_checked
        return client

    async def _borrow(self, stack: AsyncExitStack) -> Any:
        lent = self._source if self._is_joined else await enter(stack, self._source.connection())
        return await driver_of(lent, self._connection_kind)

    async def _call(self, function: str, /, **arguments: Any) -> Any:
        return await maybe(self.call(function, **arguments))

    async def _value(self, function: str, /, **arguments: Any) -> Any:
        return (await self._call(function, **arguments))[0][function]

    async def _report(self, function: str, error: BaseException | str, **more: Any) -> Outcome:
        report = describe(error)
        if isinstance(header := report.get("retry_after"), str):
            report["retry_after"] = await self._value("parse_retry_after", header=header)
        return load(Outcome, (await self._call(function, **report | more))[0])

    async def _query(self, query: str, values: Row) -> list[Row]:
        async with AsyncExitStack() as stack:
            conn = await self._borrow(stack)
            if query.startswith("call") and not (self._is_joined or conn.autocommit):  # a procedure commits
                await maybe(conn.set_autocommit(True))
                stack.push_async_callback(lambda: maybe(conn.closed or conn.set_autocommit(False)))
            if self.timeout:
                stack.enter_context(time_limit(conn, self.timeout))
            # A cursor of our own, in binary and unprepared: the connection's factories, DateStyle and
            # IntervalStyle make no difference, and nothing is left on it for a pooler to trip over.
            cursor = self._cursor_kind(conn, row_factory=dict_row)
            cursor.adapters.register_loader("jsonb", JsonLoader)
            values = encodable(values, conn.info)
            try:
                if not self._is_checked:
                    await maybe(cursor.execute("select mend.version()", prepare=False, binary=True))
                    _check((await maybe(cursor.fetchone()))["version"])
                    self._is_checked = True
                await maybe(cursor.execute(query, values, prepare=False, binary=True))
                return list(await maybe(cursor.fetchall())) if cursor.rownumber is not None else []
            except psycopg.Error as error:
                if error.sqlstate == "25006" and not self._is_joined:  # read-only: the primary has moved
                    await maybe(conn.close())
                if hasattr(self._source, "errors_occurred"):  # for Django to replace a broken connection
                    self._source.errors_occurred = True
                if translated := translate(error):
                    raise translated from error
                raise


class AsyncClient(_Base):
    """`Client` for asyncio, on psycopg's AsyncConnection, its pool, a DSN or SQLAlchemy's AsyncSession."""

    _connection_kind, _cursor_kind, _dsn_kind = psycopg.AsyncConnection, psycopg.AsyncCursor, AsyncOnDemand

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the connections that the client opened itself."""
        self._close()

    async def call(self, function: str, /, **arguments: Any) -> list[Row]:
        """Call any function. An argument that is None takes its default; write `class` as `class_`."""
        values = given(arguments)
        listed = ", ".join(f"{_quote(name)} => %({name})s" for name in values)
        verb = "call" if function == "work" else "select * from"
        return await self._query(f"{verb} mend.{_quote(function)}({listed})", values)

    async def value(self, function: str, /, **arguments: Any) -> Any:
        """Call a function that returns one value."""
        return await self._value(function, **arguments)

    async def view(self, view: str, /, *, limit: int | None = None, **equal: Any) -> list[Row]:
        """Read a view, highest first column first. A filter is a value, a list of values, or None for any."""
        values = given({k: v if isinstance(v, list | None) else [v] for k, v in equal.items()})
        where = " and ".join(f"{_quote(name)} = any (%({name})s)" for name in values) or "true"
        query = f"select * from mend.{_quote(view)} where {where} order by 1 desc limit %(limit)s"
        return await self._query(query, values | {"limit": limit})

    async def enqueue(self, queue: str, payload: Any = None, *, key: object = None, **more: Any) -> int:
        return int(await self._value("enqueue", queue=queue, payload=to_json(payload), key=key, **more))

    async def enqueue_many(self, queue: str, payloads: Iterable[Any], **more: Any) -> list[int]:
        rows = await self._call("enqueue_many", queue=queue, payloads=[to_json(p) for p in payloads], **more)
        return [row["enqueue_many"] for row in rows]

    async def signal(self, queue: str, key: object, name: str, payload: Any = None, **more: Any) -> int:
        more |= {"queue": queue, "key": key, "name": name, "payload": to_json(payload)}
        return int(await self._value("signal", **more))

    async def claim(self, queue: str, max_tasks: int = 1, **more: Any) -> list[Claimed]:
        rows = await self._call("claim", queue=queue, max_tasks=max_tasks, **more)
        return [load(Claimed, row) for row in rows]

    async def heartbeat(self, task: Claimed, lease: Interval | None = None) -> None:
        await self._call("heartbeat", **_lease_of(task), lease=lease)

    async def checkpoint(self, task: Claimed, step: str, result: Any = None) -> None:
        await self._call("checkpoint", **_lease_of(task), step=step, result=step_json(result))

    async def complete(self, task: Claimed, result: Any = None, cost: Amount | None = None) -> None:
        await self._call("complete", **_lease_of(task), result=to_json(result), cost=cost)

    async def fail(self, task: Claimed, error: BaseException | str, **more: Any) -> Outcome:
        return await self._report("fail", error, **_lease_of(task), **more)

    async def release(self, tasks: Sequence[Claimed]) -> int:
        return int(await self._value("release", **leases_of(tasks)))

    async def report_failure(
        self, queue: str, key: object, error: BaseException | str, *, payload: Any = None, **more: Any
    ) -> Outcome:
        more |= {"queue": queue, "key": str(key), "payload": to_json(payload)}
        return await self._report("report_failure", error, **more)

    async def report_success(self, queue: str, key: object, **more: Any) -> bool:
        return bool(await self._value("report_success", queue=queue, key=str(key), **more))

    async def log_run_stats(
        self, job: str, started_at: datetime, finished_at: datetime, status: str, **more: Any
    ) -> int:
        more |= {"job": job, "started_at": started_at, "finished_at": finished_at, "status": status}
        return int(await self._value("log_run_stats", **more))

    async def poll(
        self, max_tasks: int | None = None, *, dry_run: bool = False, time_limit: Interval | None = None
    ) -> dict[str, int]:
        rows = await self._call("poll", max_tasks=max_tasks, dry_run=dry_run, time_limit=time_limit)
        return {row["action"]: row["tasks"] for row in rows}

    async def summary(self, queue: str | None = None) -> Summary:
        return load(Summary, (await self._call("summary", queue=queue))[0])


class Client(_Base):
    """Calls on a connection or session join its transaction. With a pool or a DSN, each call commits.

    What a DSN leaves out comes from the PG* variables. `**more` takes the SQL function's other arguments.
    A call that has no answer after `timeout` seconds loses its connection and raises OperationalError.
    """

    _connection_kind, _cursor_kind, _dsn_kind = psycopg.Connection, psycopg.Cursor, OnDemand

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def connection(self) -> AbstractContextManager[psycopg.Connection[Any]]:
        if self._is_joined:
            return nullcontext(now(driver_of(self._source, psycopg.Connection)))
        return cast(Pool, self._source).connection()

    close = blocking(AsyncClient.close)
    call = blocking(AsyncClient.call)
    value = blocking(AsyncClient.value)
    view = blocking(AsyncClient.view)
    enqueue = blocking(AsyncClient.enqueue)
    enqueue_many = blocking(AsyncClient.enqueue_many)
    signal = blocking(AsyncClient.signal)
    claim = blocking(AsyncClient.claim)
    heartbeat = blocking(AsyncClient.heartbeat)
    checkpoint = blocking(AsyncClient.checkpoint)
    complete = blocking(AsyncClient.complete)
    fail = blocking(AsyncClient.fail)
    release = blocking(AsyncClient.release)
    report_failure = blocking(AsyncClient.report_failure)
    report_success = blocking(AsyncClient.report_success)
    log_run_stats = blocking(AsyncClient.log_run_stats)
    poll = blocking(AsyncClient.poll)
    summary = blocking(AsyncClient.summary)


def to_json(value: Any) -> str | None:
    return None if value is None else json.dumps(value, allow_nan=False)


def leases_of(tasks: Sequence[Claimed]) -> Row:
    return {"task_ids": [task.task_id for task in tasks], "tokens": [task.token for task in tasks]}


def _lease_of(task: Claimed) -> Row:
    return {"task_id": task.task_id, "token": task.token}


def _check(installed: str) -> None:
    needed = Version(version("pg_mend"))
    # A patch release needs nothing new of the schema, but a pre-release may lack what came after it.
    if Version(installed) < min(needed, Version(f"{needed.major}.{needed.minor}")):
        raise SchemaError(f"schema mend is version {installed}, too old for pg_mend {needed}", INSTALL)


def _quote(name: str) -> str:
    if not name.isidentifier():
        raise ValueError(f"{name!r} is not a name in schema mend")
    return f'"{name}"'
