"""Calls the functions of schema mend, and decides nothing."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, nullcontext
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from importlib.metadata import version
from typing import Any
from uuid import UUID

import psycopg
from packaging.version import Version
from psycopg.adapt import Loader
from psycopg.pq import Format
from psycopg.rows import dict_row

from ._connections import OnDemand, driver_of, is_joined, time_limit
from ._either import blocking, enter, maybe, now
from .errors import INSTALL, SchemaError, translate
from .report import describe
from .rows import Claimed, Outcome, Row, Summary, Unreadable, load

Amount = Decimal | float
Interval = timedelta | str | float
# Arguments that describe something, and so may be stored with escapes rather than be refused.
_PROSE = ("message", "error_type", "code", "traceback", "error", "unstorable", "reason")


class _Base:
    _connection_kind: type
    _cursor_kind: Any
    call: Any

    def __init__(self, source: Any = "", *, timeout: float | None = None) -> None:
        self._source = OnDemand(source) if isinstance(source, str) else source
        self._is_joined, self._is_checked, self.timeout = is_joined(source), False, timeout
        if not (self._is_joined or hasattr(self._source, "connection")):
            raise TypeError(f"give a DSN, a pool, a connection or a session, not {type(source).__name__}")

    def _close(self) -> None:
        if isinstance(self._source, OnDemand):
            self._source.close()

    def _on(self, conn: Any, timeout: float | None = None) -> Any:
        """A client for one connection that this one has lent."""
        kind = Client if isinstance(conn, psycopg.Connection) else AsyncClient
        client = kind(conn, timeout=timeout or self.timeout)
        client._is_checked = self._is_checked
        return client

    async def _borrow(self, stack: AsyncExitStack) -> Any:
        source, kind = self._source, self._connection_kind
        if isinstance(source, OnDemand):
            return await enter(
                stack, source.connection() if kind is psycopg.Connection else source.async_connection()
            )
        return await driver_of(source if self._is_joined else await enter(stack, source.connection()), kind)

    async def _call(self, function: str, /, **arguments: Any) -> Any:
        return await maybe(self.call(function, **arguments))

    async def _value(self, function: str, /, **arguments: Any) -> Any:
        return (await self._call(function, **arguments))[0][function]

    async def _report(self, function: str, error: BaseException | str, **more: Any) -> Outcome:
        report = describe(error)
        if isinstance(header := report.get("retry_after"), str):
            report["retry_after"] = await self._value("parse_retry_after", header=header)
        return load(Outcome, (await self._call(function, **report | more))[0])

    async def _query(self, query: str, values: Mapping[str, Any]) -> list[Row]:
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
            cursor.adapters.register_loader("jsonb", _JsonLoader)
            values = {k: _encodable(v, conn) if k in _PROSE else v for k, v in values.items()}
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

    _connection_kind, _cursor_kind = psycopg.AsyncConnection, psycopg.AsyncCursor
    _rows = _Base._query

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the connections that the client opened itself."""
        self._close()

    async def call(self, function: str, /, **arguments: Any) -> list[Row]:
        """Call any function. An argument that is None takes its default; write `class` as `class_`."""
        given = _given(arguments)
        listed = ", ".join(f"{_quote(name)} => %({name})s" for name in given)
        verb = "call" if function == "work" else "select * from"
        return await self._query(f"{verb} mend.{_quote(function)}({listed})", given)

    async def value(self, function: str, /, **arguments: Any) -> Any:
        """Call a function that returns one value."""
        return await self._value(function, **arguments)

    async def view(self, view: str, /, *, limit: int | None = None, **equal: Any) -> list[Row]:
        """Read a view, highest first column first. A filter is a value, a list of values, or None for any."""
        given = _given({k: v if isinstance(v, list | None) else [v] for k, v in equal.items()})
        where = " and ".join(f"{_quote(name)} = any (%({name})s)" for name in given) or "true"
        query = f"select * from mend.{_quote(view)} where {where} order by 1 desc limit %(limit)s"
        return await self._query(query, given | {"limit": limit})

    async def enqueue(self, queue: str, payload: Any = None, *, key: object = None, **more: Any) -> int:
        return int(await self._value("enqueue", queue=queue, payload=to_json(payload), key=key, **more))

    async def enqueue_many(self, queue: str, payloads: Iterable[Any], **more: Any) -> list[int]:
        rows = await self._call("enqueue_many", queue=queue, payloads=[to_json(p) for p in payloads], **more)
        return [row["enqueue_many"] for row in rows]

    async def signal(self, queue: str, key: object, name: str, payload: Any = None, **more: Any) -> Any:
        return await self._value("signal", queue=queue, key=key, name=name, payload=to_json(payload), **more)

    async def claim(self, queue: str, max_tasks: int = 1, **more: Any) -> list[Claimed]:
        return [
            load(Claimed, row) for row in await self._call("claim", queue=queue, max_tasks=max_tasks, **more)
        ]

    async def heartbeat(self, task: Claimed, lease: Interval | None = None) -> None:
        await self._call("heartbeat", task_id=task.task_id, token=task.token, lease=lease)

    async def checkpoint(self, task: Claimed, step: str, result: Any = None) -> None:
        await self._call(
            "checkpoint", task_id=task.task_id, token=task.token, step=step, result=step_json(result)
        )

    async def complete(self, task: Claimed, result: Any = None, cost: Amount | None = None) -> None:
        await self._call(
            "complete", task_id=task.task_id, token=task.token, result=to_json(result), cost=cost
        )

    async def fail(self, task: Claimed, error: BaseException | str, **more: Any) -> Outcome:
        return await self._report("fail", error, task_id=task.task_id, token=task.token, **more)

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

    async def poll(self, max_tasks: int | None = None, *, dry_run: bool = False) -> dict[str, int]:
        return {
            r["action"]: r["tasks"] for r in await self._call("poll", max_tasks=max_tasks, dry_run=dry_run)
        }

    async def summary(self, queue: str | None = None) -> Summary:
        return load(Summary, (await self._call("summary", queue=queue))[0])


class Client(_Base):
    """Calls on a connection or session join its transaction. With a pool or a DSN, each call commits.

    What a DSN leaves out comes from the PG* variables. `**more` takes the SQL function's other arguments.
    A call that has no answer after `timeout` seconds loses its connection and raises OperationalError.
    """

    _connection_kind, _cursor_kind = psycopg.Connection, psycopg.Cursor

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def connection(self) -> AbstractContextManager[psycopg.Connection[Any]]:
        source = self._source
        return (
            nullcontext(now(driver_of(source, psycopg.Connection)))
            if self._is_joined
            else source.connection()
        )

    _rows = blocking(_Base._query)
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


class _JsonLoader(Loader):
    """Loads as the connection does, but one value that Python cannot parse does not fail the whole query."""

    format = Format.BINARY

    def __init__(self, oid: int, context: Any = None) -> None:
        super().__init__(oid, context)
        self._conn = context.connection
        self._usual = self._conn.adapters.get_loader(oid, Format.BINARY)(oid, context)

    def load(self, data: Any) -> Any:
        try:
            return self._usual.load(data)
        except (ValueError, RecursionError):
            return Unreadable(bytes(data[1:]).decode(self._conn.info.encoding, "replace"))


def to_json(value: Any) -> str | None:
    return None if value is None else json.dumps(value, allow_nan=False)


def step_json(result: Any) -> str | None:
    def as_text(value: Any) -> str:
        if not isinstance(value, Decimal | UUID | date | time):
            raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
        return value.isoformat() if isinstance(value, date | time) else str(value)

    return None if result is None else json.dumps(result, allow_nan=False, default=as_text)


def leases_of(tasks: Sequence[Claimed]) -> Row:
    return {"task_ids": [task.task_id for task in tasks], "tokens": [task.token for task in tasks]}


def _check(installed: str) -> None:
    needed = Version(version("pg_mend"))
    # A patch release needs nothing new of the schema, but a pre-release may lack what came after it.
    if Version(installed) < min(needed, Version(f"{needed.major}.{needed.minor}")):
        raise SchemaError(f"schema mend is version {installed}, too old for pg_mend {needed}", INSTALL)


def _given(arguments: Mapping[str, Any]) -> Row:
    return {name.rstrip("_"): _adapt(value) for name, value in arguments.items() if value is not None}


def _adapt(value: Any) -> Any:
    """Numbers go as untyped text, which PostgreSQL reads as the argument needs: a key, a cost or seconds."""
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return format(Decimal(str(value) if isinstance(value, float) else value), "f")
    if isinstance(value, list):
        return [_adapt(element) for element in value]
    return to_json(value) if isinstance(value, dict) else str(value) if isinstance(value, UUID) else value


def _encodable(text: Any, conn: Any) -> Any:
    """Escapes the characters that the database's encoding, or the connection's, lacks."""
    if isinstance(text, str) and not text.isascii():
        for encoding in (
            conn.info.parameter_status("server_encoding").replace("WIN", "cp"),
            conn.info.encoding,
        ):
            try:
                text = text.encode(encoding, "backslashreplace").decode(encoding)
            except LookupError:
                text = text.encode("ascii", "backslashreplace").decode()
    return text


def _quote(name: str) -> str:
    if not name.isidentifier():
        raise ValueError(f"{name!r} is not a name in schema mend")
    return f'"{name}"'
