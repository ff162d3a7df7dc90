"""What a watched table costs: the application's writes, an idle look, and a storm of failures."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median

from bench import fixtures, pgbench
from bench.lab import SCRIPTS, WORKER, Lab, require, value
from bench.report import Row
from harness import Database

WATCH = """
    select mend.watch(
        'jobs', 'jobs', failed_when => 'status = ''failed''', done_when => 'status = ''completed''',
        error_from => 'error', retry_set => 'status = ''pending''', failed_since => %s)
"""
FILL = """
    insert into {table} select n, {status}, '503 Service Unavailable for order ' || n,
        now() - interval '1 day', repeat('x', 100)
    from generate_series(1, {size}) n
"""
# What a careful hand would write to find the new failures: with a table of those seen, or with a time mark.
BY_ANTI_JOIN = (
    "select id from jobs j where status = 'failed' and not exists (select from seen s where s.id = j.id)"
)
BY_TIME = "select id from jobs where status = 'failed' and failed_at > now() - interval '5 minutes'"


@contextmanager
def _watched(lab: Lab, size: int, status: str, since: str | None = None) -> Iterator[Database]:
    with lab.copy(lab.template("pg_mend")) as db:
        db.execute((SCRIPTS / "watch" / "setup.sql").read_text())
        db.execute(FILL.format(table="jobs", status=status, size=size))
        with db.connect(WORKER) as conn:
            conn.execute(WATCH, [since])
        fixtures.settle(db)
        yield db


def _milliseconds(db: Database, statement: str, times: int = 1) -> float:
    """The median, after one more to warm up if there are several."""
    taken = []
    with db.connect(WORKER) as conn:
        for _ in range(times + (times > 1)):
            started = time.perf_counter()
            conn.execute(statement, prepare=False)
            taken.append((time.perf_counter() - started) * 1000)
    return median(taken[-times:])


def _polls(db: Database, action: str, size: int) -> float:
    """Time `poll` until nothing is left, which includes saving the fingerprints of new failures."""
    done, did = 0, {"unfinished": 1}
    with db.connect(WORKER) as conn:
        started = time.perf_counter()
        while "unfinished" in did:
            did = dict(conn.execute("select * from mend.poll()").fetchall())
            require(did.keys() <= {action, "unfinished"}, f"a poll did {did}")
            done += did.get(action, 0)
        require(done == size, f"the polls counted {done} of {size} as {action}")
        return (time.perf_counter() - started) * 1000


def writes(lab: Lab) -> Iterator[Row]:
    size = lab.scaled(100_000)
    with _watched(lab, size, "'pending'") as template:
        template.execute(FILL.format(table="plain_jobs", status="'pending'", size=size))
        fixtures.settle(template)

        def trial() -> list[float]:
            with lab.copy(template) as db:
                scripts = ["attach/update", "attach/update_plain"]
                return pgbench.latencies(db, WORKER, scripts, 10_000 * lab.seconds, rows=size)

        watched, plain = zip(*(trial() for _ in range(lab.rounds)), strict=True)
    yield Row("UPDATE of one watched row", "µs", watched, "not watched", plain)


def idle(lab: Lab) -> Iterator[Row]:
    """The look is a whole idle poll, less one in the same database after `detach`."""
    size = lab.scaled(1_000_000)
    for since, by_hand in (None, {}), ("failed_at", {"a time mark": BY_TIME}):
        with _watched(lab, size, "case when n % 20 = 0 then 'failed' else 'completed' end", since) as db:
            db.execute(
                "create table seen as select id from jobs where status = 'failed';"
                "alter table seen add primary key (id); analyze seen; grant select on seen to worker"
            )
            queries = {"poll": "select * from mend.poll()", "an anti-join": BY_ANTI_JOIN} | by_hand
            trials = {name: partial(_milliseconds, db, query, 15) for name, query in queries.items()}
            times = lab.interleave(trials)
            with db.connect() as conn:
                require(not value(conn, "select count(*) from mend.tasks"), "an old failure was taken in")
                conn.execute("select mend.detach('jobs')")
            looks = [each - trials["poll"]() for each in times.pop("poll")]
        title = f"An idle look at {size:,} rows, 5% failed, {'with' if since else 'without'} failed_since"
        for name, taken in times.items():
            yield Row(title, "ms", looks, f"{name} by hand", taken, at_most=3)


def _storm(lab: Lab, template: Database, size: int) -> dict[str, float]:
    with lab.copy(template) as db:
        times = {"failing": _milliseconds(db, "update jobs set status = 'failed'")}
        fixtures.settle(db)
        times["taking in"] = _polls(db, "failures_seen", size)
        db.execute("update mend._task set run_at = now() where closed_at is null and queue_id <> 0")
        fixtures.settle(db)
        with lab.copy(db) as twin:
            times["resetting"] = _milliseconds(twin, "update jobs set status = 'pending'")
        times["putting back"] = _polls(db, "requeued", size)
    return times


def storm(lab: Lab) -> Iterator[Row]:
    def run(size: int, rounds: int) -> dict[str, list[float]]:
        with _watched(lab, size, "'running'") as template:
            template.execute("select mend.set_policy('jobs', delay => '1 hour')")
            trials = [_storm(lab, template, size) for _ in range(rounds)]
        return {part: [trial[part] for trial in trials] for part in trials[0]}

    size = lab.scaled(100_000)
    usual, large = run(size, lab.rounds), run(10 * size, 1)
    for part, bare, most in ("taking in", "failing", 20), ("putting back", "resetting", 6):
        title = f"{part.capitalize()} {{:,}} failures"
        yield Row(title.format(size), "ms", usual[part], "one UPDATE", usual[bare], at_most=most)
        yield Row(title.format(10 * size), "ms", large[part], f"{size:,} of them", usual[part], at_most=12)
