"""Calls that wait for an upgrade have begun in the release's function bodies, and go on in them afterwards.

So the private functions and columns that those bodies name have to outlive the release, if need be in
functions/bridge.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest

import harness
from harness import SUPERUSER, wait_until
from installations import installer, new_database, rows, value
from releases import RELEASES

QUEUES = """
    select mend.create_queue(q), mend.set_policy(q, delay => '0')
    from unnest('{plain,guarded,due}'::text[]) q;
    select mend.set_breaker('guarded'), mend.set_breaker('guarded', 'step'), mend.set_retry_budget('guarded');
    select mend.set_breaker('due'), mend.set_retry_budget('due'), mend.grant_access('worker', 'worker');
    create table jobs (id text primary key, status text);
    grant all on jobs to worker;
    select mend.attach('jobs', 'jobs');
"""
# Each call, and the state in which it leaves its task.
CALLS = {
    "select mend.enqueue({queue})": "running",
    "select mend.enqueue({queue}, key => {key})": "running",
    "select mend.enqueue_many({queue}, '{{1}}', array[{key}])": "running",
    "select * from mend.claim({queue})": "running",
    "select * from mend.claim({queue}, 2)": "running",
    "select * from mend.claim('due')": "running",
    "select mend.heartbeat({id}, {token})": "running",
    "select * from mend.begin_step({id}, {token}, 'step')": "running",
    "select mend.checkpoint({id}, {token}, 'step')": "running",
    "select mend.defer({id}, {token}, '1 hour')": "waiting",
    "select mend.release(array[{id}], array[{token}])": "waiting",
    "select mend.complete({id}, {token})": "succeeded",
    "select mend.complete({id}, {token}, cost => 1)": "succeeded",
    "select * from mend.complete_many(array[{id}], array[{token}])": "succeeded",
    "select * from mend.fail({id}, {token}, 'boom', retry_after => '1 hour')": "waiting",
    "select * from mend.fail({id}, {token}, 'boom', class => 'permanent')": "dead",
    "select * from mend.fail_many(array[{id}], array[{token}], '{{boom}}', class => 'permanent')": "dead",
    "select * from mend.report_failure({queue}, {key}, 'boom', class => 'permanent')": "dead",
    "select mend.report_success({queue}, {key})": "succeeded",
    "insert into jobs values ({key}, 'failed')": "running",
}


def statement(db, call, queue, key):
    """The call, about a task that has just been leased for it."""
    db.execute(f"select mend.enqueue('{queue}', key => '{key}', run_at => '2000-01-01')")
    [(task_id, token)] = rows(db, f"select task_id, token from mend.claim('{queue}')")
    db.execute(
        f"select mend.enqueue('{queue}'), mend.report_failure('due', '{key}', 'HTTP 404', class => 'unknown')"
    )
    db.execute("select mend.force_breaker('due', 'closed')")
    return task_id, call.format(queue=f"'{queue}'", key=f"'{key}'", id=task_id, token=token)


@pytest.mark.parametrize("queue", ["plain", "guarded"])
@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_an_applications_calls_that_wait_for_the_upgrade_succeed(release, queue, tmp_path):
    with harness.server() as cluster, ExitStack() as stack:
        db = new_database(cluster, "plain", release.unpack(tmp_path))
        worker = db.make_role("worker")
        db.execute(QUEUES)
        callers = []
        for n, call in enumerate(CALLS):
            # One connection has the old plans in its caches, and the other has nothing.
            warm, cold = (stack.enter_context(psycopg.connect(worker, autocommit=True)) for _ in range(2))
            warm.execute(statement(db, call, queue, f"before {n}")[1])
            callers += [(conn, call, *statement(db, call, queue, f"{n} {id(conn)}")) for conn in (warm, cold)]

        with ThreadPoolExecutor(len(callers)) as pool, psycopg.connect(db.dsn) as upgrade:
            upgrade.execute(installer())
            calls = [pool.submit(conn.execute, text) for conn, _, _, text in callers]
            wait_until(lambda: value(db, "select count(*) from pg_locks where not granted") == len(callers))

        errors = {
            text: str(done.exception())
            for done, (*_, text) in zip(calls, callers, strict=True)
            if done.exception()
        }
        assert errors == {}
        states = dict(rows(db, "select task_id, state from mend.tasks"))
        assert [states[task_id] for _, _, task_id, _ in callers] == [CALLS[call] for _, call, _, _ in callers]
        db.execute("select mend.poll()")
        assert value(db, "select count(*) from mend.dashboard where queue = 'jobs'") == 3
        assert rows(db, "select t.task_id, v from mend._task t, mend._violations(t, t.state) v") == []


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_an_older_snapshot_gets_the_right_answer_or_40001_and_a_publication_stops_nothing(release, tmp_path):
    with harness.server() as cluster:
        db = new_database(cluster, "plain", release.unpack(tmp_path))
        db.execute("select mend.create_queue('q'), mend.enqueue('q', key => 'k'), mend.pause('q')")
        db.execute("create publication everything for all tables", SUPERUSER)

        with psycopg.connect(db.dsn) as older:
            older.execute("set transaction isolation level repeatable read; select 1")
            db.execute(installer())

            assert older.execute("select * from mend.claim('q')").fetchall() == []
            with pytest.raises(psycopg.errors.SerializationFailure):
                older.execute("select mend.report_success('q', 'k')")
