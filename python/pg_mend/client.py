"""Calls the functions of schema mend, and decides nothing."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime, timedelta
from decimal import Decimal
from importlib.metadata import version
from typing import Any

import psycopg
from packaging.version import Version
from psycopg.rows import dict_row

from ._connections import OnDemand, Pool
from .errors import INSTALL, SchemaError, translate
from .report import describe
from .rows import Claimed, Outcome, Row, Summary, load

Amount = Decimal | float
Interval = timedelta | str


class Client:
    """Calls on a connection join its transaction. With a pool or a DSN, each call commits.

    What a DSN leaves out comes from the PG* variables. `**more` takes the SQL function's other arguments.
    """

    def __init__(self, source: psycopg.Connection[Any] | Pool | str = "") -> None:
        self._source = OnDemand(source) if isinstance(source, str) else source
        self._is_checked = False

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections that the client opened itself."""
        if isinstance(self._source, OnDemand):
            self._source.close()

    def connection(self) -> AbstractContextManager[psycopg.Connection[Any]]:
        source = self._source
        return nullcontext(source) if isinstance(source, psycopg.Connection) else source.connection()

    def call(self, function: str, /, **arguments: Any) -> list[Row]:
        """Call any function. An argument that is None takes its default; write `class` as `class_`."""
        names, values = _given(arguments)
        listed = ", ".join(f"{name} => %s" for name in names)
        verb = "call" if function == "work" else "select * from"
        return self._query(f"{verb} mend.{_quote(function)}({listed})", values)

    def value(self, function: str, /, **arguments: Any) -> Any:
        """Call a function that returns one value."""
        return self.call(function, **arguments)[0][function]

    def view(self, view: str, /, *, limit: int | None = None, **equal: Any) -> list[Row]:
        """Read a view, highest first column first. A filter is a value, a list of values, or None for any."""
        names, values = _given({k: v if isinstance(v, list | None) else [v] for k, v in equal.items()})
        where = " and ".join(f"{name} = any (%s)" for name in names) or "true"
        query = f"select * from mend.{_quote(view)} where {where} order by 1 desc limit %s"
        return self._query(query, [*values, limit])

    def enqueue(self, queue: str, payload: Any = None, *, key: str | None = None, **more: Any) -> int:
        return int(self.value("enqueue", queue=queue, payload=to_json(payload), key=key, **more))

    def enqueue_many(self, queue: str, payloads: Iterable[Any], **more: Any) -> list[int]:
        rows = self.call("enqueue_many", queue=queue, payloads=[to_json(p) for p in payloads], **more)
        return [row["enqueue_many"] for row in rows]

    def claim(self, queue: str, max_tasks: int = 1, **more: Any) -> list[Claimed]:
        return [load(Claimed, row) for row in self.call("claim", queue=queue, max_tasks=max_tasks, **more)]

    def heartbeat(self, task: Claimed, lease: Interval | None = None) -> None:
        self.call("heartbeat", task_id=task.task_id, token=task.token, lease=lease)

    def checkpoint(self, task: Claimed, step: str, result: Any = None) -> None:
        self.call("checkpoint", task_id=task.task_id, token=task.token, step=step, result=to_json(result))

    def complete(self, task: Claimed, result: Any = None, cost: Amount | None = None) -> None:
        self.call("complete", task_id=task.task_id, token=task.token, result=to_json(result), cost=cost)

    def fail(self, task: Claimed, error: BaseException | str, **more: Any) -> Outcome:
        return self._report("fail", error, task_id=task.task_id, token=task.token, **more)

    def release(self, tasks: Sequence[Claimed]) -> int:
        return int(self.value("release", **leases_of(tasks)))

    def report_failure(
        self, queue: str, key: object, error: BaseException | str, *, payload: Any = None, **more: Any
    ) -> Outcome:
        more |= {"queue": queue, "key": str(key), "payload": to_json(payload)}
        return self._report("report_failure", error, **more)

    def report_success(self, queue: str, key: object, **more: Any) -> bool:
        return bool(self.value("report_success", queue=queue, key=str(key), **more))

    def log_run_stats(
        self, job: str, started_at: datetime, finished_at: datetime, status: str, **more: Any
    ) -> int:
        more |= {"job": job, "started_at": started_at, "finished_at": finished_at, "status": status}
        return int(self.value("log_run_stats", **more))

    def poll(self, max_tasks: int | None = None, *, dry_run: bool = False) -> dict[str, int]:
        return {r["action"]: r["tasks"] for r in self.call("poll", max_tasks=max_tasks, dry_run=dry_run)}

    def summary(self, queue: str | None = None) -> Summary:
        return load(Summary, self.call("summary", queue=queue)[0])

    def _report(self, function: str, error: BaseException | str, **more: Any) -> Outcome:
        report = describe(error)
        if isinstance(header := report.get("retry_after"), str):
            report["retry_after"] = self.value("parse_retry_after", header=header)
        return load(Outcome, self.call(function, **report | more)[0])

    def _query(self, query: str, values: Sequence[Any]) -> list[Row]:
        try:
            # A cursor of our own, in binary and unprepared: the connection's factories, DateStyle and
            # IntervalStyle make no difference, and nothing is left on it for a pooler to trip over.
            with self.connection() as conn, psycopg.Cursor(conn, row_factory=dict_row) as cursor:
                if not self._is_checked:
                    _check(cursor.execute("select mend.version()", prepare=False).fetchall()[0]["version"])
                    self._is_checked = True
                cursor.execute(query, values, prepare=False, binary=True)
                return cursor.fetchall() if cursor.rownumber is not None else []
        except psycopg.Error as error:
            if translated := translate(error):
                raise translated from error
            raise


def to_json(value: Any) -> str | None:
    return None if value is None else json.dumps(value, allow_nan=False)


def leases_of(tasks: Sequence[Claimed]) -> Row:
    return {"task_ids": [task.task_id for task in tasks], "tokens": [task.token for task in tasks]}


def _check(installed: str) -> None:
    needed = Version(version("pg_mend"))
    # A patch release needs nothing new of the schema, but a pre-release may lack what came after it.
    if Version(installed) < min(needed, Version(f"{needed.major}.{needed.minor}")):
        raise SchemaError(f"schema mend is version {installed}, too old for pg_mend {needed}", INSTALL)


def _given(arguments: Mapping[str, Any]) -> tuple[list[str], list[Any]]:
    given = {name: value for name, value in arguments.items() if value is not None}
    return [_quote(name.rstrip("_")) for name in given], [_adapt(value) for value in given.values()]


def _adapt(value: Any) -> Any:
    if isinstance(value, float):  # PostgreSQL takes a numeric for a float, but not the reverse
        return Decimal(str(value))
    return to_json(value) if isinstance(value, dict) else value


def _quote(name: str) -> str:
    if not name.isidentifier():
        raise ValueError(f"{name!r} is not a name in schema mend")
    return f'"{name}"'
