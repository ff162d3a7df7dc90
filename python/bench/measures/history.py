"""Reading a long history, against a plain GROUP BY over the same failures.

Twenty causes hit 100 organizations over two weeks, and each message holds an id. Three tasks in four fail
twice and succeed. The others fail four times and are dead letters, and the last 1,000 failures are yet to be
read by the poller.
"""

import time
from collections.abc import Iterator
from functools import partial

import psycopg

from bench import fixtures
from bench.lab import Lab, require, value
from bench.report import Row

PLAIN = (
    "select {0}, count(*), min(failed_at), max(failed_at) from mend._failure where queue_id = {1} group by 1"
)
MESSAGE = "'HTTP 503 from the ' || repeat(chr(97 + ({} % 20)::integer), 3) || ' service for order ' || {}"
FILL = """
    insert into mend._task (queue_id, created_at, closed_at, state, stop_reason, failures, org)
    select %(queue)s, moment, case when not is_dead then moment + interval '6 minutes' end,
        case when is_dead then 'dead' else 'succeeded' end, case when is_dead then 'exhausted' end,
        case when is_dead then 4 else 2 end, 'org-' || n / 20 %% 100
    from generate_series(1, %(tasks)s) n, coalesce(n / 20 %% 4 = 0) is_dead,
        coalesce(now() - interval '1 hour' - interval '336 hours' * (1 - n::float8 / %(tasks)s)) moment
"""
FILL_FAILURES = f"""
    with causes as materialized (
        select n, mend.fingerprint({MESSAGE.format("n", 1)}) as fingerprint from generate_series(0, 19) n
    )
    insert into mend._failure (
        task_id, queue_id, org, seq, attempt, max_attempts, spent, class, failed_at, retry_at, message,
        fingerprint)
    select task_id, queue_id, org, seq, seq, 4, true, 'transient', moment,
        case when seq < 4 then moment + interval '2 minutes' end, {MESSAGE.format("task_id", "task_id")},
        case when task_id <= (select max(task_id) - 400 from mend._task) then fingerprint end
    from mend._task join causes on n = task_id % 20, generate_series(1, failures) seq,
        coalesce(created_at + (seq - 1) * interval '2 minutes') moment
    order by moment
"""


def _milliseconds(conn: psycopg.Connection, query: str) -> float:
    started = time.perf_counter()
    conn.execute(f"select count(r) from ({query}) r")
    return (time.perf_counter() - started) * 1000


def measure(lab: Lab) -> Iterator[Row]:
    size = lab.scaled(1_000_000)
    with lab.copy(lab.template("pg_mend")) as db, db.connect() as conn:
        queue = value(conn, "select queue_id from mend._queue where name = 'bench'")
        conn.execute(FILL, {"queue": queue, "tasks": size * 2 // 5})
        conn.execute(FILL_FAILURES)
        conn.execute(
            f"select mend.report_failure('bench', 'k', {MESSAGE.format(0, 1)}, class => 'permanent')"
        )
        fixtures.settle(db)
        require(value(conn, "select count(*) from mend.causes('bench')") == 20, "there are not 20 causes")

        ours = {name: f"select * from mend.{name}('bench')" for name in ("causes", "advise")}
        if value(conn, "select to_regproc('mend.incident')"):
            incident = value(conn, "select max(incident_id) from mend._incident")
            ours["incident"] = f"select * from mend.incident({incident})"
        plain = {f"GROUP BY {column}": PLAIN.format(column, queue) for column in ("message", "class")}
        times = lab.interleave({name: partial(_milliseconds, conn, q) for name, q in (ours | plain).items()})
    for name in ours:
        for against in plain:
            yield Row(
                f"`{name}`, with {size:,} failures", "ms", times[name], against, times[against], at_most=3
            )
