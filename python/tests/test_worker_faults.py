"""The worker and the command's loops, when the database, the way to it or a handler goes wrong."""

import asyncio
import json
import re
import sys
import threading
from contextlib import ExitStack
from functools import partial

import pytest
from psycopg_pool import ConnectionPool
from typer.testing import CliRunner

import harness
from harness import SUPERUSER, Database, wait_until
from pg_mend import Client, Unreadable, cli
from programs import environment, forked, http_server
from relay import relay
from workers import in_background, tasks, worker_for


@pytest.fixture
def mend(conn):
    client = Client(conn)
    client.call("create_queue", queue="jobs")
    return client


APP = """
import pg_mend
app = pg_mend.Worker(poll_interval=0.2)
app.handler("jobs")(lambda task: print("{}"))
"""
LOOPS = {
    "worker": ["worker", "shop:app"],
    "poll": ["poll", "--every", "0.2s", "--json"],
    "notify": ["notify", "--every", "0.2s", "--json"],
}


def test_each_loop_outlives_a_failover_and_a_poolers_error_and_ends_at_a_signal(mend, db, tmp_path):
    def command(words):
        sys.argv = ["pg-mend", *words]
        cli.main()

    def rounds(name):
        return len(re.findall(r"(?m)^[{[]", (tmp_path / name).read_text()))

    def all_work():
        before = {name: rounds(name) for name in LOOPS}
        mend.enqueue("jobs")
        wait_until(lambda: all(rounds(name) > before[name] for name in LOOPS), timeout=60)
        wait_until(lambda: {*tasks(mend, "state")} == {("succeeded",)})

    def all_say(words):
        wait_until(lambda: all(words in (tmp_path / name).read_text() for name in LOOPS))

    (tmp_path / "shop.py").write_text(APP)
    postgres = Database(db.cluster, "postgres")
    with relay(db) as proxy, http_server() as alerts, ExitStack() as stack:
        env = environment(db, PG_MEND_DSN=proxy.dsn, PG_MEND_NOTIFY_DEFAULT=f"json://{alerts.address}")
        processes = {
            name: stack.enter_context(forked(partial(command, words), tmp_path / name, env))
            for name, words in LOOPS.items()
        }
        all_work()

        postgres.execute(f"alter database {db.name} set default_transaction_read_only = on", SUPERUSER)
        proxy.afflict("fatal")
        all_say("the pooler is shutting down")
        all_say("read-only transaction")
        # Connections that were opened meanwhile stay read-only, as those to a former primary do.
        postgres.execute(f"alter database {db.name} reset default_transaction_read_only", SUPERUSER)
        all_work()

        for name in "poll", "notify", "worker":
            if name == "worker":
                proxy.afflict("silence")
                assert proxy.swallowed.wait(20)
            processes[name].terminate()
            processes[name].join(20)
            assert processes[name].exitcode == 0


def test_a_worker_outlives_a_restart_of_pgbouncer(mend, db):
    with ExitStack() as pooler:
        dsn = pooler.enter_context(harness.pgbouncer(db))
        with in_background(worker_for(dsn, lambda task: task.step("one", int), poll_interval=0.05)):
            for count in 1, 2:
                mend.enqueue("jobs")
                wait_until(lambda count=count: mend.summary().succeeded == count)
                if count == 1:
                    pooler.close()
                    pooler.enter_context(harness.pgbouncer(db))
    assert tasks(mend, "state", "failures") == [("succeeded", 0)] * 2


def test_a_silent_connection_is_given_up_and_the_step_is_not_repeated(mend, db):
    calls = []
    mend.enqueue("jobs")
    with relay(db) as proxy:

        def handler(task):
            task.step("charge", lambda: calls.append(proxy.afflict("silence")))

        with in_background(worker_for(proxy.dsn, handler, timeout=2, poll_interval=0.05)):
            wait_until(lambda: mend.summary().succeeded)
    assert (len(calls), tasks(mend, "failures")) == (1, [(0,)])


def test_connections_have_libpqs_timeouts_unless_the_dsn_has_its_own(dsn):
    with Client(f"{dsn} connect_timeout=77") as client, client.connection() as conn:
        settings = conn.info.get_parameters()
    assert (settings["connect_timeout"], settings["tcp_user_timeout"]) == ("77", "30000")


@pytest.mark.parametrize("is_async", [False, True])
def test_a_handler_that_hangs_past_its_deadline_loses_its_slot(mend, dsn, advance, is_async):
    started, ended = threading.Event(), threading.Event()

    def handler(task):
        if task.payload == "hang":
            started.set()
            ended.wait(60)

    async def async_handler(task):
        if task.payload == "hang":
            started.set()
            try:
                await asyncio.sleep(60)
            finally:
                ended.set()

    mend.call("create_queue", queue="jobs", lease="0.3s")
    mend.enqueue("jobs", "hang", deadline="1 hour")
    with in_background(worker_for(dsn, async_handler if is_async else handler, grace=0, poll_interval=0.05)):
        assert started.wait(20)
        advance("2 hours")
        mend.poll()
        mend.enqueue("jobs", "fine")
        wait_until(lambda: mend.summary().succeeded)
        assert ended.wait(20) if is_async else not ended.is_set()
        ended.set()


def test_leases_are_renewed_while_handlers_hold_all_of_a_pool(mend, conn, dsn, advance):
    leases = "select count(*) from mend.tasks where state = 'running' and lease_ends_at > mend.now()"
    may_end, holding = threading.Event(), []

    def hold(own):
        holding.append(own)
        may_end.wait(20)

    mend.call("create_queue", queue="jobs", lease="0.3s")
    mend.enqueue_many("jobs", range(4))
    with (
        ConnectionPool(dsn, min_size=4) as pool,
        in_background(worker_for(pool, lambda task: task.db_step("hold", hold), concurrency=4)),
    ):
        wait_until(lambda: len(holding) >= 3)
        for _ in range(2):
            advance("0.2s")
            wait_until(lambda: conn.execute(leases + " + '0.2s'").fetchone() == (4,))
        may_end.set()
        wait_until(lambda: mend.summary().succeeded == 4)
    assert tasks(mend, "failures") == [(0,)] * 4


def test_a_payload_that_python_cannot_read_fails_its_own_task_only(mend, db):
    for text in "1", '{"n": 1e5000}', "[" * 1100 + "]" * 1100, "2":
        mend.call("enqueue", queue="jobs", payload=text)
    worker_for(db.dsn, lambda task: task.payload, concurrency=4).run(drain=True)
    assert [state for (state,) in tasks(mend, "state")] == ["succeeded", "dead", "dead", "succeeded"]
    assert isinstance(tasks(mend, "payload")[1][0], Unreadable)
    assert len(json.loads(CliRunner().invoke(cli.app, ["dead", "--json", "--dsn", db.dsn]).stdout)) == 2


def test_after_a_crash_its_tasks_run_one_at_a_time_and_all_finish(mend, dsn, advance):
    mend.call("set_policy", queue="jobs", delay="0")
    mend.enqueue_many("jobs", range(4))
    mend.claim("jobs", 4, worker="crashed")
    advance("1 hour")
    mend.poll()
    with in_background(
        worker_for(dsn, lambda task: mend.summary().running, concurrency=4, poll_interval=3600)
    ):
        wait_until(lambda: mend.summary().succeeded == 4)
    assert tasks(mend, "result") == [(1,)] * 4
