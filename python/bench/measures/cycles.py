"""Whole lives of tasks, beside the floor and the peers.

A pass of a failure script enqueues once and claims twice. A claimed task is failed if this is its first
attempt and completed if not, so each fails exactly once, whichever client gets it. Throughput is the
tasks that the database shows as completed afterwards, over the time of the run and of the polls that
do what it left for later.
"""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from statistics import fmean, median

from bench import pgbench, poller
from bench.lab import RELEASED, SAME_JOB, SCRIPTS, WORKER, Lab, require, scripts_of, value
from bench.report import Row
from harness import OWNER, Database

# What to compare with, and the least ratio that is aimed at.
Targets = Mapping[str, float | None]
SEPARATE_CALLS = {
    "failure": "Failure cycle",
    "failure_batch": "Failure cycle in batches of 100",
    "success": "Success cycle",
    "success_batch": "Success cycle in batches of 100",
}


@dataclass(frozen=True)
class Trial:
    rate: float
    wal_per_task: float
    progress: list[float]
    # The poller's part of the time.
    deferred: float


def _trial(db: Database, system: str, script: str, clients: int, seconds: int) -> Trial:
    with db.connect() as conn, poller.ready(db, system) as catch_up:
        start = value(conn, "select pg_current_wal_insert_lsn()")
        run = pgbench.run_for(
            db, WORKER if system == "pg_mend" else OWNER, f"{system}/{script}", clients, seconds
        )
        deferred = catch_up().seconds
        wal = value(conn, "select pg_current_wal_insert_lsn() - %s::pg_lsn", start)
        completed, failures = conn.execute((SCRIPTS / system / "count.sql").read_text()).fetchall()[0]
    require(completed, f"{system}/{script} completed no task")
    expected = completed if script.startswith("failure") else 0
    require(failures in (None, expected), f"{system}/{script}: {completed} tasks had {failures} failures")
    taken = run.seconds + deferred
    return Trial(completed / taken, float(wal) / completed, run.progress, deferred / taken)


def _fresh_trial(lab: Lab, system: str, script: str, clients: int) -> Trial:
    with lab.copy(lab.template(system)) as db:
        return _trial(db, scripts_of(system), script, clients, lab.seconds)


def _compare(
    lab: Lab, title: str, script: str, clients: int, targets: Targets, *, wal: bool = False
) -> Iterator[Row]:
    trials = lab.interleave(
        {system: partial(_fresh_trial, lab, system, script, clients) for system in ["pg_mend", *targets]}
    )
    title += ", 1 client" if clients == 1 else f", {clients} clients"
    rates = {system: [trial.rate for trial in each] for system, each in trials.items()}
    for system, target in targets.items():
        yield Row(title, "tasks/s", rates["pg_mend"], system, rates[system], at_least=target)
    if script.startswith("failure"):
        share = median(trial.deferred for trial in trials["pg_mend"])
        print(f"{title}: the poller took {share:.0%} of pg_mend's time", file=sys.stderr)
    if wal:
        written = {system: [trial.wal_per_task for trial in each] for system, each in trials.items()}
        for system in targets:
            most = 0.75 if system == "absurd" else None
            yield Row(
                "WAL per failure cycle", "bytes", written["pg_mend"], system, written[system], at_most=most
            )


def exchange(lab: Lab) -> Iterator[Row]:
    title = "Failure cycle, reporting and claiming in one statement"
    yield from _compare(lab, title, "failure_joined", 4, {"pgmq": 1.3}, wal=True)
    yield from _compare(lab, f"{title}, in batches of 100", "failure_joined_batch", 4, {"pgmq": 0.68})


def separate(lab: Lab) -> Iterator[Row]:
    for script, title in SEPARATE_CALLS.items():
        yield from _compare(lab, title, script, 4, {RELEASED: 1})


def beside_peers(lab: Lab) -> Iterator[Row]:
    for script, title in SEPARATE_CALLS.items():
        others = ["floor", "pgmq", *([SAME_JOB, "absurd"] if script.startswith("failure") else [])]
        yield from _compare(lab, title, script, 4, dict.fromkeys(others), wal=script == "failure")


def _behind_breaker(lab: Lab, script: str) -> Trial:
    with lab.copy(lab.template("pg_mend")) as db, db.connect() as conn:
        conn.execute("select mend.set_breaker('bench')")
        trial = _trial(db, "pg_mend", script, 4, lab.seconds)
        # A breaker that cost nothing because it saw nothing would let all of these fail.
        conn.execute("select mend.enqueue('bench') from generate_series(1, 50)")
        fail_one = "select mend.fail(task_id, token, '503 Service Unavailable') from mend.claim('bench')"
        require(0 < sum(conn.execute(fail_one).rowcount for _ in range(50)) < 50, "the breaker did not open")
        return trial


def breaker(lab: Lab) -> Iterator[Row]:
    for script in "success", "success_batch":
        trials = lab.interleave(
            {
                "on": partial(_behind_breaker, lab, script),
                "off": partial(_fresh_trial, lab, "pg_mend", script, 4),
            }
        )
        on, off = ([trial.rate for trial in trials[side]] for side in ("on", "off"))
        title = f"{SEPARATE_CALLS[script]} behind a closed breaker, 4 clients"
        yield Row(title, "tasks/s", on, "with none", off, at_least=0.95)


def _guarded_trial(lab: Lab, clients: int) -> Trial:
    with lab.copy(lab.template("pg_mend")) as db, db.connect() as conn:
        conn.execute((SCRIPTS / "pg_mend" / "guards.sql").read_text())
        trial = _trial(db, "pg_mend", "failure", clients, lab.seconds)
        require(not value(conn, "select count(*) from mend.tasks where queue = 'mend.alerts'"), "it opened")
        # No pass makes up for an empty claim, so every retry held back would add to the tasks left open.
        left = value(conn, "select count(*) from mend.tasks where closed_at is null")
        require(left <= 2 * clients, f"the guards held retries back: {left} tasks are left")
        return trial


def guards(lab: Lab) -> Iterator[Row]:
    trials = lab.interleave(
        {"on": partial(_guarded_trial, lab, 4), "off": partial(_fresh_trial, lab, "pg_mend", "failure", 4)}
    )
    on, off = ([trial.rate for trial in trials[side]] for side in ("on", "off"))
    title = "Failure cycle with a closed breaker and a retry budget, 4 clients"
    yield Row(title, "tasks/s", on, "without them", off, at_least=0.8)


def _snapshot_trial(lab: Lab, system: str, seconds: int) -> Trial:
    with lab.copy(lab.template(system)) as db, db.connect() as holder:
        holder.execute("begin isolation level repeatable read")
        holder.execute("select from pg_class limit 1")
        return _trial(db, system, "failure", 4, seconds)


def snapshot(lab: Lab) -> Iterator[Row]:
    """One long trial each. Decay compares the last sixth of it with the sixth after the first twelfth."""
    seconds = max(6, lab.scaled(60))
    ours, pgmq = (_snapshot_trial(lab, system, seconds) for system in ("pg_mend", "pgmq"))
    title = f"Failure cycle under an old snapshot for {seconds} s, 4 clients"
    yield Row(title, "tasks/s", [ours.rate], "pgmq", [pgmq.rate], at_least=5)

    rates = [passes * ours.rate / fmean(ours.progress) for passes in ours.progress]
    skip, span = max(1, seconds // 12), seconds // 6
    early, late = rates[skip : skip + span], rates[-span:]
    # A tenth is allowed for noise.
    yield Row(f"Its last {span} s", "tasks/s", late, f"{skip} s to {skip + span} s", early, at_least=0.9)
