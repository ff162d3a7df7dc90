"""What should stay level as time passes, or as incidents, queues and closed tasks pile up."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from statistics import median

from bench import fixtures, pgbench
from bench.lab import WORKER, Lab, require, value
from bench.report import Row
from harness import Database
from pg_mend import Client
from pg_mend._display import read_status

SIZE = """
    select sum(pg_total_relation_size(oid)) / 2 ^ 20 from pg_class
    where relnamespace = 'mend'::regnamespace and relkind = 'r'
"""
POLL = "select * from mend.poll()"


def soak(lab: Lab) -> Iterator[Row]:
    """Ten minutes at half the top rate. Closed tasks are kept for 30 s, and one poll runs each minute."""
    seconds = max(20, lab.scaled(600))
    with lab.copy(lab.template("pg_mend")) as db:
        rate = median(pgbench.run_for(db, WORKER, "pg_mend/failure", 4, 5).progress) / 2
    sizes, tasks = [], []
    with lab.copy(lab.template("pg_mend")) as db, db.connect() as conn, ThreadPoolExecutor() as threads:
        conn.execute(
            "select mend.set_retention('bench', closed_tasks => %s::interval)", [f"{seconds / 20} s"]
        )
        started = time.monotonic()
        load = threads.submit(pgbench.run_for, db, WORKER, "pg_mend/failure", 4, seconds, rate)
        for tenth in range(1, 11):
            wait([load], started + seconds * tenth / 10 - time.monotonic())
            conn.execute(POLL)
            sizes.append(float(value(conn, SIZE)))
            tasks.append(float(value(conn, "select count(*) from mend.tasks")))
        latency = load.result().latency

    title, fifth = f"after {seconds} s at {rate:,.0f} a second", len(latency) // 5
    yield Row(f"Tasks kept {title}", "tasks", tasks[-2:], "halfway", tasks[3:5], at_most=1.2)
    yield Row("The tables' size", "MB", sizes[-1:], "halfway", sizes[4:5], at_most=1.2)
    yield Row(
        "A failure cycle", "ms", latency[-fifth:], "second fifth", latency[fifth : 2 * fifth], at_most=1.2
    )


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
