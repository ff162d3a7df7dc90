"""What a watched table costs: the application's writes, an idle look, and a storm of failures."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median

from bench import fixtures, pgbench, poller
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
    with poller.ready(db, warm_up=False) as catch_up:
        polls = catch_up()
    require(polls.did == {action: size}, f"the polls did {polls.did}, and not {size} of {action}")
    return polls.seconds * 1000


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


def _storm(lab: Lab, template: Database, size: int) -> tuple[float, float]:
    """Return the milliseconds of taking the failures in, and of the UPDATE that made them."""
    with lab.copy(template) as db:
        failing = _milliseconds(db, "update jobs set status = 'failed'")
        fixtures.settle(db)
        taking_in = _polls(db, "failures_seen", size)
        with db.connect() as conn:
            stored = value(conn, "select count(*) from mend.failures where message like '503 %'")
        require(stored == size, f"{stored} of {size} failures were stored")
    return taking_in, failing


def _requeue(lab: Lab, template: Database, size: int, *, is_proven: bool) -> tuple[float, float]:
    """Return the milliseconds of putting the failed rows back, and of one UPDATE that does so."""
    with lab.copy(template) as db:
        db.execute(f"update mend._read_state set is_proven = {is_proven}")
        db.execute("update jobs set status = 'failed'")
        _polls(db, "failures_seen", size)
        db.execute("update mend._task set run_at = now() where closed_at is null and queue_id <> 0")
        fixtures.settle(db)
        with lab.copy(db) as twin:
            resetting = _milliseconds(twin, "update jobs set status = 'pending'")
        putting_back = _polls(db, "requeued", size)
        with db.connect() as conn:
            pending = value(conn, "select count(*) from jobs where status = 'pending'")
        require(pending == size, f"{pending} of {size} rows were put back")
    return putting_back, resetting


def _at_two_sizes(
    lab: Lab, title: str, trial: Callable[[Lab, Database, int], tuple[float, float]], at_most: float
) -> Iterator[Row]:
    """The larger size has one trial, halfway through the rounds of the smaller."""
    size = lab.scaled(100_000)
    with _watched(lab, size, "'running'") as usual, _watched(lab, 10 * size, "'running'") as tenfold:
        for template in usual, tenfold:
            template.execute("select mend.set_policy('jobs', delay => '1 hour')")
        trials = [trial(lab, usual, size) for _ in range((lab.rounds + 1) // 2)]
        large, _ = trial(lab, tenfold, 10 * size)
        trials += [trial(lab, usual, size) for _ in range(lab.rounds // 2)]
    polled, bare = zip(*trials, strict=True)
    yield Row(title.format(size), "ms", polled, "one UPDATE", bare, at_most=at_most)
    yield Row(title.format(10 * size), "ms", [large], f"{size:,} of them", polled, at_most=12)


def storm(lab: Lab) -> Iterator[Row]:
    return _at_two_sizes(lab, "Taking in {:,} failed rows, with their fingerprints", _storm, 17)


def requeue(lab: Lab) -> Iterator[Row]:
    """Until a worker has taken a row of the table, each requeue also saves what is needed to undo it."""
    for is_proven, title in (True, "Putting back {:,} failed rows"), (False, "Putting back {:,} on trial"):
        yield from _at_two_sizes(lab, title, partial(_requeue, is_proven=is_proven), 6)
