"""What the trigger of an attached table costs the application."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from bench import fixtures, pgbench
from bench.lab import SCRIPTS, WORKER, Lab, require
from bench.report import Row
from harness import Database

_INSERT = "insert into {} select n, '{}', null, repeat('x', 100) from generate_series({}, {}) n"
_TABLES = ["jobs", "plain_jobs", "simple_jobs"]


@contextmanager
def _tables(lab: Lab) -> Iterator[Database]:
    with lab.copy(lab.template("pg_mend")) as db:
        db.execute((SCRIPTS / "attach" / "setup.sql").read_text())
        yield db


def _update(db: Database, statement: str) -> float:
    with db.connect(WORKER) as conn:
        started = time.perf_counter()
        require(conn.execute(statement).rowcount, f"no row was changed by: {statement}")
        return (time.perf_counter() - started) * 1000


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

        def at_once(table: str, status: str = "running", rows: int = size) -> float:
            with lab.copy(template) as db:
                return _update(db, f"update {table} set status = '{status}' where id <= {rows}")

        attached, plain, simple = zip(*(by_row() for _ in range(lab.rounds)), strict=True)
        yield Row("UPDATE of one attached row", "µs", attached, "not attached", plain, at_most=1.1)
        yield Row("UPDATE of one attached row", "µs", attached, "the simplest trigger", simple)
        times = lab.interleave({table: partial(at_once, table) for table in _TABLES})
        title = f"UPDATE of {size:,} attached rows"
        yield Row(title, "ms", times["jobs"], "not attached", times["plain_jobs"], at_most=1.1)
        yield Row(title, "ms", times["jobs"], "the simplest trigger", times["simple_jobs"])

        template.execute("select mend.set_breaker('jobs')")
        for status, rows, most in ("completed", lab.scaled(40_000), 5), ("failed", lab.scaled(4000), None):
            times = lab.interleave({table: partial(at_once, table, status, rows) for table in _TABLES[:2]})
            title = f"Marking {rows:,} attached rows {status}, behind a breaker"
            yield Row(title, "ms", times["jobs"], "not attached", times["plain_jobs"], at_most=most)
