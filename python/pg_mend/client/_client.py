"""`Client` and `AsyncClient`: a method for each common SQL function, and `call` for the rest."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from typing import Any, cast

import psycopg

from ..report import describe
from ..rows import Claimed, Outcome, Row, Summary, load
from ._connections import Pool, driver_connection
from ._executor import Executor
from ._sync import blocking, maybe_await, run_sync
from ._values import Amount, Interval, leases_of, step_json, to_arguments, to_json


class _Base:
    _is_async: bool
    call: Any

    def __init__(self, source: Any = "", *, timeout: float | None = None) -> None:
        if isinstance(source, Executor):  # from the worker, which makes clients of its own
            self._executor = source
        else:
            self._executor = Executor(source, is_async=self._is_async, timeout=timeout)

    @property
    def timeout(self) -> float | None:
        return self._executor.timeout

    @timeout.setter
    def timeout(self, seconds: float | None) -> None:
        self._executor.timeout = seconds

    async def _call(self, function: str, /, **arguments: Any) -> Any:
        return await maybe_await(self.call(function, **arguments))

    async def _value(self, function: str, /, **arguments: Any) -> Any:
        return (await self._call(function, **arguments))[0][function]

    async def _report(self, function: str, error: BaseException | str, **more: Any) -> Outcome:
        return load(Outcome, (await self._call(function, **await report_of(self, error) | more))[0])


class AsyncClient(_Base):
    """`Client` for asyncio, on psycopg's AsyncConnection, its pool, a DSN or SQLAlchemy's AsyncSession."""

    _is_async = True

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the connections that the client opened itself."""
        self._executor.close()

    async def call(self, function: str, /, **arguments: Any) -> list[Row]:
        """Call any function. An argument that is None takes its default; write `class` as `class_`."""
        values = to_arguments(arguments)
        # mend.work is a procedure, because it commits.
        command = "call" if function == "work" else "select * from"
        return await self._executor.query(f"{command} {call_text(function, values)}", values)

    async def value(self, function: str, /, **arguments: Any) -> Any:
        """Call a function that returns one value."""
        return await self._value(function, **arguments)

    async def view(self, view: str, /, *, limit: int | None = None, **equal: Any) -> list[Row]:
        """Read a view, in descending order of its first column.

        A filter is a value, a list of values, or None for any.
        """
        values = to_arguments({k: v if isinstance(v, list | None) else [v] for k, v in equal.items()})
        where = " and ".join(f"{_quote(name)} = any (%({name})s)" for name in values) or "true"
        query = f"select * from mend.{_quote(view)} where {where} order by 1 desc limit %(limit)s"
        return await self._executor.query(query, values | {"limit": limit})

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

    _is_async = False

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def connection(self) -> AbstractContextManager[psycopg.Connection[Any]]:
        if self._executor.joins_transaction:
            return nullcontext(run_sync(driver_connection(self._executor.source, psycopg.Connection)))
        return cast(Pool, self._executor.source).connection()

    # Each of these runs AsyncClient's coroutine with no event loop. _sync.py explains how.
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


def executor_of(client: Client | AsyncClient) -> Executor:
    """The rest of the package gets a client's executor here. As an attribute, users would see it too."""
    return client._executor  # noqa: SLF001


def call_text(function: str, values: Iterable[str], **expressions: str) -> str:
    """A call with a placeholder for each of `values`, and SQL for the arguments in `expressions`."""
    arguments = {name: f"%({name})s" for name in values} | expressions
    listed = ", ".join(f"{_quote(name)} => {text}" for name, text in arguments.items())
    return f"mend.{_quote(function)}({listed})"


async def report_of(client: Any, error: BaseException | str) -> Row:
    """The arguments of `mend.fail` that describe an error."""
    report = describe(error)
    if isinstance(header := report.get("retry_after"), str):
        report["retry_after"] = await maybe_await(client.value("parse_retry_after", header=header))
    return report


def _lease_of(task: Claimed) -> Row:
    return {"task_id": task.task_id, "token": task.token}


def _quote(name: str) -> str:
    if not name.isidentifier():
        raise ValueError(f"{name!r} is not a name in schema mend")
    return f'"{name}"'
