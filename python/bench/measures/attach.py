"""What an attached table costs: putting its rows back, and the trigger on its other updates."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from bench import fixtures, pgbench
from bench.lab import SCRIPTS, WORKER, Lab, require, value
from bench.report import Row
from harness import Database

_INSERT = "insert into {} select n, '{}', null, repeat('x', 100) from generate_series({}, {}) n"
_TABLES = ["jobs", "plain_jobs", "simple_jobs"]


@contextmanager
def _tables(lab: Lab) -> Iterator[Database]:
    with lab.copy(lab.template("pg_mend")) as db:
        db.execute((SCRIPTS / "attach" / "setup.sql").read_text())
        yield db


@contextmanager
def _failed_rows(lab: Lab, size: int) -> Iterator[Database]:
    """A table of failed rows, all due. The first is captured, and the others' tasks are copies of its own."""
    with _tables(lab) as db:
        with db.connect() as conn:
            conn.execute("insert into jobs values (1, 'failed', '503 Service Unavailable', repeat('x', 100))")
            conn.execute("alter table jobs disable trigger user")
            conn.execute(_INSERT.format("jobs", "failed", 2, size))
            conn.execute("alter table jobs enable trigger user")
            fixtures.multiply(conn, value(conn, "select task_id from mend.tasks"), size, key="n::text")
        fixtures.settle(db)
        yield db


def _polls(db: Database) -> float:
    """Time `poll` with its default batch, as often as it takes."""
    with db.connect(WORKER) as conn:
        started = time.perf_counter()
        while any(tasks for _, tasks in conn.execute("select * from mend.poll()")):
            pass
        elapsed = time.perf_counter() - started
        left = value(conn, "select count(*) from jobs where status <> 'pending'")
    require(not left, f"{left} rows were not put back")
    return elapsed * 1000


def _update(db: Database, statement: str) -> float:
    with db.connect(WORKER) as conn:
        started = time.perf_counter()
        require(conn.execute(statement).rowcount, f"no row was changed by: {statement}")
        return (time.perf_counter() - started) * 1000


def put_back(lab: Lab) -> Iterator[Row]:
    size = lab.scaled(100_000)
    with _failed_rows(lab, size) as template:

        def polled() -> float:
            with lab.copy(template) as db:
                return _polls(db)

        def bare() -> float:
            with lab.copy(template) as db:
                db.execute("alter table jobs disable trigger user")
                return _update(db, "update jobs set status = 'pending' where status = 'failed'")

        times = lab.interleave({"polled": polled, "bare": bare})
    yield Row(f"Putting {size:,} rows back", "ms", times["polled"], "one UPDATE", times["bare"], at_most=4)

    with _failed_rows(lab, 10 * size) as db:
        title = f"Putting {10 * size:,} rows back"
        yield Row(title, "ms", [_polls(db)], f"{size:,} rows", times["polled"], at_most=12)


def capture(lab: Lab) -> Iterator[Row]:
    """The updates change the status, which is the dearest case: the trigger's whole condition is tested."""
    size = lab.scaled(100_000)
    with _tables(lab) as template:
        for table in _TABLES:
            template.execute(_INSERT.format(table, "pending", 1, size))
        fixtures.settle(template)

        def by_row() -> list[float]:
            with lab.copy(template) as db:
                scripts = ["attach/update", "attach/update_plain", "attach/update_simple"]
                return pgbench.latencies(db, WORKER, scripts, 10_000 * lab.seconds, rows=size)

        def at_once(table: str) -> float:
            with lab.copy(template) as db:
                return _update(db, f"update {table} set status = 'running'")

        attached, plain, simple = zip(*(by_row() for _ in range(lab.rounds)), strict=True)
        yield Row("UPDATE of one attached row", "µs", attached, "not attached", plain, at_most=1.1)
        yield Row("UPDATE of one attached row", "µs", attached, "the simplest trigger", simple)
        times = lab.interleave({table: partial(at_once, table) for table in _TABLES})
        title = f"UPDATE of {size:,} attached rows"
        yield Row(title, "ms", times["jobs"], "not attached", times["plain_jobs"], at_most=1.1)
        yield Row(title, "ms", times["jobs"], "the simplest trigger", times["simple_jobs"])
