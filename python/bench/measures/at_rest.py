"""How long an idle poll and `status` take, once incidents and closed tasks have piled up."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from bench import fixtures, pgbench
from bench.lab import WORKER, Lab, require, value
from bench.report import Row
from harness import Database
from pg_mend import Client
from pg_mend.cli._display import read_status

POLL = "select * from mend.poll()"


def _milliseconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return (time.perf_counter() - started) * 1000


def _with_incidents(db: Database, count: int) -> None:
    with db.connect() as conn:
        conn.execute("select mend.set_escalation('bench', '{}')")
        conn.execute("select mend.set_retention('bench', dead_letters => '30 days')")
        for first in range(0, count, 50):
            conn.execute(
                "select count(mend.report_failure('bench', 'k', 'HTTP 422', org => n::text))"
                " from generate_series(%s::integer, %s::integer) n",
                [first, min(first + 50, count) - 1],
            )
        while conn.execute(POLL).fetchall():
            pass
    fixtures.settle(db)


def _idle_poll(db: Database) -> float:
    return pgbench.latencies(db, WORKER, ["pg_mend/poll"], 100)[0]


def _status(lab: Lab) -> Row:
    size = lab.scaled(1_000_000)
    with lab.copy(lab.template("pg_mend")) as db, db.connect() as conn:
        conn.execute("select mend.create_queue('queue ' || n) from generate_series(2, 50) n")
        fixtures.multiply(conn, fixtures.closed_task(conn), size, queue_id="1 + n % 50")
        fixtures.settle(db)
        require(value(conn, "select succeeded from mend.summary()") == size, "some tasks are in no queue")
        by_hand = "select queue_id, state, count(*) from mend._task group by 1, 2"
        times = lab.interleave(
            {
                "status": partial(_milliseconds, partial(read_status, Client(conn))),
                "by hand": partial(_milliseconds, partial(conn.execute, by_hand)),
            }
        )
    title = f"`status` with 50 queues and {size:,} closed tasks"
    return Row(title, "ms", times["status"], "one GROUP BY", times["by hand"])


def measure(lab: Lab) -> Iterator[Row]:
    count = lab.scaled(100_000)
    with lab.copy(lab.template("pg_mend")) as few, lab.copy(lab.template("pg_mend")) as many:
        _with_incidents(few, 10)
        _with_incidents(many, count)
        times = lab.interleave({"few": partial(_idle_poll, few), "many": partial(_idle_poll, many)})
    yield Row(
        f"Idle `poll` with {count:,} open incidents", "µs", times["many"], "10", times["few"], at_most=1.5
    )
    yield _status(lab)
