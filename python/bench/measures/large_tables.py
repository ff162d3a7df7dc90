"""Calls whose cost should not depend on how many tasks are waiting or closed."""

from collections.abc import Iterator
from functools import partial

from bench import fixtures, pgbench
from bench.lab import WORKER, Lab, require, value
from bench.report import Row
from harness import Database

SMALL = 1000
CALLS = 1000


def _fill(db: Database, size: int) -> None:
    with db.connect() as conn:
        fixtures.multiply(conn, fixtures.closed_task(conn), size)
        waiting = fixtures.failed_task(conn, "waiting-1")
        # So that the copies have their fingerprints, and leave the poller nothing to do.
        conn.execute("select from mend.poll()")
        fixtures.multiply(conn, waiting, size, key="'waiting-' || n", run_at="run_at + n * interval '1 ms'")
    fixtures.settle(db)


def _claim(db: Database) -> float:
    with db.connect() as conn:
        ids = value(
            conn, "select array(select mend.enqueue_many('bench', array_fill('{}'::jsonb, array[%s])))", CALLS
        )
        [time] = pgbench.latencies(db, WORKER, ["pg_mend/claim"], CALLS)
        query = (
            "select count(mend.complete(task_id, token)) from mend._task"
            " where task_id = any (%s) and state = 'running'"
        )
        require(value(conn, query, ids) == CALLS, "some claims were empty")
    return time


def _report_failure(db: Database) -> float:
    return pgbench.latencies(db, WORKER, ["pg_mend/report_failure"], CALLS)[0]


def _poll(db: Database) -> float:
    with db.connect(WORKER) as conn:
        actions = conn.execute("select * from mend.poll()").fetchall()
    require(not actions, f"the poll was not idle: {actions}")
    return pgbench.latencies(db, WORKER, ["pg_mend/poll"], CALLS // 4)[0]


def measure(lab: Lab) -> Iterator[Row]:
    size = lab.scaled(1_000_000)
    with lab.copy(lab.template("pg_mend")) as small, lab.copy(lab.template("pg_mend")) as large:
        _fill(small, SMALL)
        _fill(large, size)
        for name, trial in {
            "Idle `poll`": _poll,
            "`claim`": _claim,
            "`report_failure`": _report_failure,
        }.items():
            times = lab.interleave({"small": partial(trial, small), "large": partial(trial, large)})
            title = f"{name} with {size:,} not yet due and {size:,} closed"
            yield Row(title, "µs", times["large"], f"{SMALL:,} of each", times["small"], at_most=1.5)
