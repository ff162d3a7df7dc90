"""What work that is held costs the claims of work that is not."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from bench import fixtures, pgbench
from bench.lab import WORKER, Lab, require, value
from bench.report import Row
from harness import Database

CLAIMS = 1000
ENQUEUE = "select count(mend.enqueue('bench', org => {org})) from generate_series(1, {size}) n"
# Each leaves `size` due tasks held, at the head of the queue.
HOLDS = {
    "{size:,} tasks of a paused org": (
        100_000,
        ENQUEUE.replace("{org}", "'held'") + "; select mend.pause('bench', org => 'held')",
    ),
    "{size:,} orgs behind open circuits": (
        10_000,
        "select mend.set_breaker('bench', per => 'org', failures => 1, open_for => '1 day');"
        "select count(mend.report_failure('bench', 'k', 'HTTP 503', org => n::text))"
        " from generate_series(1, {size}) n",
    ),
    "{size:,} paused orgs": (
        1_000,
        ENQUEUE.replace("{org}", "n::text")
        + "; select count(mend.pause('bench', org => n::text)) from generate_series(1, {size}) n",
    ),
}


def _prepared(db: Database, hold: str) -> Database:
    with db.connect() as conn:
        conn.execute(hold)
        conn.execute(ENQUEUE.format(org="'free'", size=CLAIMS + 1))
        # The one claim that meets the held tasks, and puts them in line.
        require(value(conn, "select org from mend.claim('bench')") == "free", "a held task was claimed")
    fixtures.settle(db)
    return db


def _claims(lab: Lab, template: Database) -> float:
    with lab.copy(template) as db, db.connect() as conn:
        [microseconds] = pgbench.latencies(db, WORKER, ["pg_mend/claim"], CLAIMS)
        leased = "select count(*) from mend.tasks where state = 'running' and org = 'free'"
        require(value(conn, leased) == CLAIMS + 1, "claims came up empty")
    return microseconds


def measure(lab: Lab) -> Iterator[Row]:
    with ExitStack() as stack:

        def trial(hold: str) -> partial[float]:
            db = stack.enter_context(lab.copy(lab.template("pg_mend")))
            return partial(_claims, lab, _prepared(db, hold))

        trials = {"none": trial("select")}
        for title, (size, hold) in HOLDS.items():
            trials[title.format(size=lab.scaled(size))] = trial(hold.format(size=lab.scaled(size)))
        times = lab.interleave(trials)
    unheld = times.pop("none")
    for title, taken in times.items():
        yield Row(f"claim, beside {title}", "µs", taken, "nothing held", unheld, at_most=2)
