"""The Python worker beside its peers'. Each drains a backlog in a process of its own (see workers/work.py).

A trial is timed from the first call of a handler to the last outcome that the database recorded, which
leaves out starting and stopping. pg_mend's time also has the polls that do what it left for later.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from bench import peers, poller
from bench.lab import WORKER, Lab, require, value
from bench.report import Row
from harness import OWNER

PROGRAMS = Path(__file__).parents[1] / "workers"
# By system and work: how many tasks ended as they should, and when the last did.
_ENDED = {
    ("pg_mend", "nothing"): "select count(*), max(closed_at) from mend.tasks where state = 'succeeded'",
    ("pg_mend", "raise"): """
        select count(distinct task_id), max(failed_at) from mend.failures
        where message like '503 %/orders/' || task_id and traceback like '%send_order%raise_for_status%'""",
    ("pg_mend", "steps"): """
        select count(*), max(closed_at) from mend.tasks
        where state = 'succeeded' and task_id in (
            select task_id from mend._checkpoint group by task_id having count(result) = 3)""",
    ("pgqueuer", "nothing"): """
        select count(distinct job_id), max(created) from pgqueuer_log where status = 'successful'""",
    ("pgqueuer", "raise"): """
        select count(distinct job_id), max(created) from pgqueuer_log
        where status = 'exception' and traceback::text like '%send_order%raise_for_status%'""",
    ("absurd", "steps"): """
        select count(*), max(completed_at) from absurd.r_bench
        where state = 'completed' and task_id in (
            select task_id from absurd.c_bench group by task_id having count(*) = 3)""",
    ("dbos", "steps"): """
        select count(*), to_timestamp(max(updated_at) / 1000.0) from dbos.workflow_status
        where status = 'SUCCESS' and workflow_uuid in (
            select workflow_uuid from dbos.operation_outputs group by workflow_uuid having count(*) = 3)""",
}


def _run(system: str, program: str, *arguments: str) -> dict[str, float]:
    python = sys.executable if system == "pg_mend" else peers.python()
    done = subprocess.run(
        [python, PROGRAMS / f"run_{program}.py", *arguments], capture_output=True, text=True
    )
    require(done.returncode == 0, f"{system}'s worker failed: {done.stderr[-2000:]}")
    return dict(json.loads(done.stdout))


def _drain(lab: Lab, system: str, **job: Any) -> dict[str, float]:
    """Return what the program printed, and its `rate`. The keywords are those of a Job."""
    with lab.copy(lab.template(system)) as db, db.connect() as conn, poller.ready(db, system) as catch_up:
        if system == "pg_mend":
            # A task that raises then runs once, as it does in PgQueuer.
            conn.execute("select mend.set_policy('bench', delay => '1 hour')")
        dsn = lab.cluster.dsn(db.name, WORKER if system == "pg_mend" else OWNER)
        said = _run(system, system, json.dumps({"dsn": dsn, **job}))
        deferred = catch_up().seconds
        ended, last = conn.execute(_ENDED[system, job["work"]]).fetchall()[0]
    require(
        ended == said["calls"] == job["tasks"],
        f"{system} made {said['calls']} calls and recorded {ended} outcomes for {job}",
    )
    return said | {"rate": ended / (last.timestamp() - said["first_call_at"] + deferred)}


def _rate(lab: Lab, system: str, **job: Any) -> float:
    return _drain(lab, system, **job)["rate"]


def beside_pgqueuer(lab: Lab, titles: dict[bool, str], at_least: float | None, **job: Any) -> Iterator[Row]:
    """`titles` has a row for async handlers (True), plain ones (False) or both.

    PgQueuer runs each round on one connection and on a pool, and the better median counts.
    """
    batch = job["concurrency"]
    ours = {title: partial(_rate, lab, "pg_mend", is_async=kind, **job) for kind, title in titles.items()}
    theirs = {
        f"PgQueuer, batches of {batch}, {name}": partial(
            _rate, lab, "pgqueuer", options={"batch_size": batch, "pool": pool}, **job
        )
        for name, pool in (("one connection", False), ("a pool", True))
    }
    rates = lab.interleave(ours | theirs)
    best = max(theirs, key=lambda name: median(rates[name]))
    for title in ours:
        yield Row(title, "tasks/s", rates[title], best, rates[best], at_least=at_least)


def measure(lab: Lab) -> Iterator[Row]:
    for work, tasks, concurrency, at_least, titles in (
        ("nothing", 10_000, 10, 1.5, {True: "Async tasks that succeed, 10 at a time"}),
        ("raise", 3000, 10, 0.8, {True: "Async tasks that raise, 10 at a time"}),
        ("nothing", 2000, 1, 1.8, {False: "One plain task at a time", True: "One async task at a time"}),
        ("nothing", 20_000, 100, None, {True: "Async tasks that succeed, 100 at a time"}),
    ):
        yield from beside_pgqueuer(
            lab, titles, at_least, work=work, tasks=max(100, lab.scaled(tasks)), concurrency=concurrency
        )


def steps(lab: Lab) -> Iterator[Row]:
    for concurrency in 1, 10:
        job = {"work": "steps", "tasks": max(50, lab.scaled(1000)), "concurrency": concurrency}
        rates = lab.interleave(
            {name: partial(_rate, lab, name, **job) for name in ("pg_mend", "dbos", "absurd")}
        )
        for name, peer in ("DBOS", "dbos"), ("Absurd", "absurd"):
            yield Row(
                f"Tasks of three steps, {concurrency} at a time",
                "tasks/s",
                rates["pg_mend"],
                name,
                rates[peer],
            )


def _waiting(lab: Lab, handlers: int) -> dict[str, float]:
    with lab.copy(lab.template("pg_mend")) as db, db.connect() as conn:
        said = _run("pg_mend", "async", lab.cluster.dsn(db.name, WORKER), str(handlers))
        completed = value(conn, _ENDED["pg_mend", "nothing"])
    require(completed == handlers, f"the worker completed {completed} of {handlers} tasks")
    return said


def memory(lab: Lab) -> Iterator[Row]:
    tasks = max(100, lab.scaled(100_000))
    run = _drain(lab, "pg_mend", work="nothing", tasks=tasks, concurrency=8)
    title, peak = f"Peak memory over {tasks:,} tasks", [run["megabytes"]]
    yield Row(title, "MB", peak, f"over the first {tasks // 10:,}", [run["early_megabytes"]], at_most=1.05)
    yield Row(title, "MB", peak, "the limit", [60], at_most=1)

    handlers = max(50, lab.scaled(1000))
    runs = [_waiting(lab, handlers) for _ in range(lab.rounds)]
    title = f"{handlers:,} async handlers waiting at once"
    yield Row(title, "connections", [run["connections"] for run in runs], "the limit", [10], at_most=1)
    yield Row(title, "MB", [run["megabytes"] for run in runs], "the limit", [60], at_most=1)
