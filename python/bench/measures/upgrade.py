"""How long an upgrade from the latest release holds up the application: the time of its one statement."""

import time
from collections.abc import Iterator
from functools import partial

import harness
from bench import fixtures
from bench.lab import Lab, released_installer, require, value
from bench.report import Row
from harness import ROOT, Database
from installations import installer, version_of
from releases import RELEASES

SMALL = 1000
STATES = (
    "select jsonb_object_agg(state, n) from (select state, count(*) as n from mend.tasks group by state) s"
)


def _filled(lab: Lab, script: str, size: int) -> Database:
    """Nine tasks in ten are closed, 15% have failed, and half have a key."""
    db = harness.create_database(lab.cluster, f"released_{size}", install=False)
    db.execute(script)
    with db.connect() as conn:

        def multiply(task_id: int, percent: int, key: str) -> None:
            fixtures.multiply(conn, task_id, size * percent // 100, key=key)

        conn.execute("select mend.create_queue('bench')")
        multiply(fixtures.closed_task(conn), 80, "case when n % 8 < 3 then 'order-' || n end")
        recovered = fixtures.failed_task(conn, "recovered")
        conn.execute("select mend.report_success('bench', 'recovered')")
        multiply(recovered, 10, "'recovered-' || n")
        multiply(fixtures.failed_task(conn, "failing"), 4, "'failing-' || n")
        dead = value(conn, "select task_id from mend.report_failure('bench', 'dead', 'HTTP 404')")
        multiply(dead, 1, "'dead-' || n")
        multiply(value(conn, "select mend.enqueue('bench', '{}', 'waiting')"), 5, "'waiting-' || n")
    fixtures.settle(db)
    return db


def _pause(lab: Lab, template: Database, script: str) -> float:
    with lab.copy(template) as db, db.connect() as conn:
        before = value(conn, STATES)
        started = time.perf_counter()
        conn.execute(script)
        seconds = time.perf_counter() - started
        require(value(conn, "select mend.version()") == version_of(ROOT), "it was not upgraded")
        require(value(conn, STATES) == before, "tasks were lost or changed state")
    return seconds


def measure(lab: Lab) -> Iterator[Row]:
    release, size = RELEASES[-1], max(lab.scaled(1_000_000), 2 * SMALL)
    released = released_installer()
    trials = {n: partial(_pause, lab, _filled(lab, released, n), installer()) for n in (SMALL, size)}
    times = lab.interleave(trials)
    yield Row(f"Upgrading {size:,} tasks from {release}", "s", times[size], f"{SMALL:,} tasks", times[SMALL])
