"""Ten minutes at half the top rate, with default settings but short retention. All must end level."""

import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from statistics import median

from bench import pgbench
from bench.lab import WORKER, Lab, require, value
from bench.report import Row

SIZE = """
    select sum(pg_total_relation_size(oid)) / 2 ^ 20 from pg_class
    where relnamespace = 'mend'::regnamespace and relkind = 'r'
"""
ROWS = """
    select sum((xpath('//count/text()', query_to_xml(
        format('select count(*) from %s', oid::regclass), false, true, '')))[1]::text::bigint)
    from pg_class where relnamespace = 'mend'::regnamespace and relkind = 'r'
"""
POLLS = 10
# Growth at a steady pace would give 1.5 or more for each figure.
LEVEL = 1.2


@dataclass(frozen=True)
class Sample:
    """Taken after a poll."""

    rows: float
    megabytes: float


def verdicts(samples: Sequence[Sample], latency: Sequence[float], done: float, asked: float) -> list[Row]:
    """Compare the end with the middle. The first minutes fill the tables up to their working size."""
    rows, sizes = [each.rows for each in samples], [each.megabytes for each in samples]
    fifth = len(latency) // 5
    return [
        Row("Failure cycles", "a second", [done], "half the top rate", [asked], 0.95, is_promise=True),
        Row("Rows kept, last 2 polls", "rows", rows[-2:], "5th and 6th", rows[4:6], None, LEVEL, True),
        Row("Tables and indexes, last poll", "MB", sizes[-1:], "6th", sizes[5:6], None, LEVEL, True),
        Row(
            "A cycle, last fifth",
            "ms",
            [median(latency[-fifth:])],
            "second fifth",
            [median(latency[fifth : 2 * fifth])],
            at_most=LEVEL,
            is_promise=True,
        ),
    ]


def measure(lab: Lab) -> Iterator[Row]:
    """A poll runs each minute, as pg_cron's would, and closed tasks are kept for half of that.

    A shorter run shrinks those times, autovacuum's nap and the poll's time limit, the last to 1 s at least.
    """
    seconds = max(30, lab.scaled(600))
    minute = seconds / POLLS
    with lab.copy(lab.template("pg_mend")) as db:
        rate = median(pgbench.run_for(db, WORKER, "pg_mend/failure", 4, min(10, seconds // 10)).progress) / 2

    samples = []
    with (
        lab.setting("autovacuum_naptime", round(minute)),
        lab.copy(lab.template("pg_mend")) as db,
        db.connect() as conn,
        ThreadPoolExecutor() as threads,
    ):
        conn.execute("select mend.set_retention('bench', make_interval(secs => %s))", [minute / 2])
        started = time.monotonic()
        # The load outlasts the last poll, which would otherwise have the server to itself.
        lasts = round(seconds + minute / 6) + 1
        load = threads.submit(pgbench.run_for, db, WORKER, "pg_mend/failure", 4, lasts, rate)
        for poll in range(1, POLLS + 1):
            wait([load], started + minute * poll - time.monotonic())
            did = conn.execute(
                "select * from mend.poll(time_limit => make_interval(secs => %s))", [max(minute / 12, 1)]
            ).fetchall()
            samples.append(Sample(float(value(conn, ROWS)), float(value(conn, SIZE))))
            said = f"{samples[-1].rows:,.0f} rows, {samples[-1].megabytes:.1f} MB, {dict(did)}"
            print(f"soak, poll {poll} of {POLLS}: {said}", file=sys.stderr)
        run = load.result()
    require(len(run.latency) >= seconds / 2, "pgbench reported too few seconds")
    yield from verdicts(samples, run.latency, sum(run.progress) / len(run.progress), rate)
