"""How long each screen of the web page takes in a large database, beside `pg-mend status`."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from flask.testing import FlaskClient

from bench import fixtures
from bench.lab import Lab, require, value
from bench.report import Row
from harness import Database
from pg_mend import Client
from pg_mend.cli._display import read_status
from pg_mend.web import create_app

_MORE = """
    select mend.create_queue('queue ' || n) from generate_series(2, 50) n;
    create table jobs (id bigint primary key, status text, error text);
    select mend.watch('jobs', 'jobs', failed_when => $$status = 'failed'$$, retry => false);
    select mend.create_sweep('stories', 'jobs'), mend.set_budget('stories', 10, '1 day');
    select count(mend.log_run_stats('stories', now(), now(), 'success')) from generate_series(1, 365);
"""
_OUTAGE = """
    select count(mend.report_failure('bench', 'dead ' || n, 'HTTP 422', org => 'org-' || %s))
    from generate_series(1, 10) n
"""


def _milliseconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return (time.perf_counter() - started) * 1000


def _fill(db: Database, size: int, orgs: int) -> tuple[int, int]:
    """A tenth of the tasks are being retried, and one cause has killed ten in every org."""
    spread = {"org": f"'org-' || n % {orgs}", "queue_id": "1 + n % 50"}
    with db.connect() as conn:
        conn.execute(_MORE)
        fixtures.multiply(conn, fixtures.closed_task(conn), size - size // 10, **spread)
        fixtures.multiply(conn, fixtures.failed_task(conn, "1"), size // 10, key="n::text", **spread)
        for org in range(orgs):
            conn.execute(_OUTAGE, [org])
        while conn.execute("select * from mend.poll()").fetchall():
            pass
        fixtures.settle(db)
        dead = "select min({}) from mend.dead_letters"
        return value(conn, dead.format("task_id")), value(conn, dead.format("incident_id"))


def _status(db: Database) -> None:
    with closing(Client(db.dsn)) as client:
        read_status(client)


def _visit(site: FlaskClient, path: str) -> None:
    require(site.get(path).status_code == 200, f"{path} was not served")


def measure(lab: Lab) -> Iterator[Row]:
    """Each side connects anew, as each does in use. The command's start and its printing are left out."""
    with lab.copy(lab.template("pg_mend")) as db:
        task, incident = _fill(db, lab.scaled(1_000_000), lab.scaled(1000))
        paths = ["/", "/?period=7+days", "/incidents", "/incidents?show=closed", f"/incidents/{incident}"]
        paths += [f"/incidents/{incident}/retry", "/tasks", "/tasks?state=dead", "/tasks?org=org-7"]
        paths += [
            "/tasks?key=77",
            "/tasks?containing=nowhere",
            f"/tasks?incident={incident}",
            f"/tasks/{task}",
        ]
        paths += ["/queue?name=bench", "/sweeps", "/tables", "/audit"]
        site = create_app(db.dsn, secret_key="bench").test_client()
        calls = {"status": partial(_status, db)} | {path: partial(_visit, site, path) for path in paths}
        times = lab.interleave({name: partial(_milliseconds, call) for name, call in calls.items()})
    for path in paths:
        yield Row(f"`{path}`", "ms", times[path], "`status`", times["status"], at_most=2)
