import asyncio
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg_pool import ConnectionPool

from harness import wait_until
from pg_mend import Client, Failure, NotFound, Worker
from programs import PG_MEND, running
from workers import in_background, tasks, worker_for


@pytest.fixture
def mend(conn):
    client = Client(conn)
    client.call("create_queue", queue="jobs")
    return client


def test_a_return_is_the_result_and_an_exception_the_failure(mend, dsn):
    mend.enqueue_many("jobs", [4, 0, 2])
    worker_for(dsn, lambda task: 8 // task.payload).run(drain=True)
    assert tasks(mend, "state", "result") == [("succeeded", 2), ("waiting", None), ("succeeded", 4)]
    assert [row["error_type"] for row in mend.view("failures")] == ["ZeroDivisionError"]


def test_a_retry_skips_done_steps_even_those_with_empty_results(mend, dsn):
    mend.call("set_policy", queue="jobs", delay="0")
    mend.enqueue("jobs")
    calls, seen = [], []

    def handler(task):
        seen.append([task.step(repr(v), lambda v: calls.append(v) or v, v) for v in (None, False, 0, (1,))])
        task.step("last", lambda: 1 / (len(seen) - 1))

    worker_for(dsn, handler).run(drain=True)
    assert calls == [None, False, 0, (1,)]
    assert seen == [[None, False, 0, [1]]] * 2
    assert tasks(mend, "state") == [("succeeded",)]
    assert [row["step"] for row in mend.view("failures")] == ["last"]


@pytest.mark.parametrize("ending", ["returns", "raises", "is cancelled"])
def test_a_db_step_commits_with_its_checkpoint_or_not_at_all(mend, conn, dsn, ending):
    conn.execute("create table ledger (entry int)")
    task_id = mend.enqueue("jobs")

    def write(own):
        own.execute("insert into ledger values (1)")
        if ending == "raises":
            raise ValueError
        if ending == "is cancelled":
            mend.call("cancel", task_id=task_id)

    with ConnectionPool(dsn, min_size=2) as pool:
        worker_for(pool, lambda task: task.db_step("write", write)).run(drain=True)
    entries = conn.execute("select from ledger").rowcount
    assert entries == len(mend.view("checkpoints")) == (ending == "returns")


def test_an_unstorable_result_fails_its_own_task_only(mend, dsn):
    results = ["fine", "a\0b", "\ud800", float("nan"), object(), "x" * 2**21, "fine"]
    mend.enqueue_many("jobs", range(len(results)))
    together = threading.Barrier(len(results), timeout=20)

    def handler(task):
        together.wait()
        return results[task.payload]

    worker_for(dsn, handler, concurrency=len(results)).run(drain=True)
    assert [failures for (failures,) in tasks(mend, "failures")] == [0, 1, 1, 1, 1, 1, 0]
    assert (mend.summary().succeeded, mend.summary().running) == (2, 0)


def test_a_failure_of_an_unknown_class_is_still_one_failure(mend, dsn):
    def handler(task):
        raise Failure("oops", class_="no such class")

    mend.enqueue("jobs")
    worker_for(dsn, handler).run(drain=True)
    assert [row["message"][:4] for row in mend.view("failures")] == ["oops"]


def test_a_handler_that_outlasts_its_lease_runs_once(mend, dsn):
    mend.call("create_queue", queue="jobs", lease="1s")
    mend.call("set_policy", queue="jobs", delay="0")
    mend.enqueue("jobs")
    worker_for(dsn, lambda task: time.sleep(5), concurrency=2, poll_interval=0.1).run(drain=True)
    assert tasks(mend, "state", "failures") == [("succeeded", 0)]


def test_no_more_tasks_are_leased_than_can_run(mend, dsn):
    mend.enqueue_many("jobs", range(12))
    together = threading.Barrier(3, timeout=20)

    def handler(task):
        together.wait()
        leased = mend.summary().running
        together.wait()
        return leased

    worker_for(dsn, handler, concurrency=3).run(drain=True)
    assert tasks(mend, "result") == [(3,)] * 12


def test_a_busy_queue_does_not_starve_another(mend, dsn):
    mend.call("create_queue", queue="other")
    mend.enqueue_many("jobs", ["jobs"] * 3)
    mend.enqueue_many("other", ["other"] * 3)
    order = []
    worker = worker_for(dsn, lambda task: order.append(task.payload))
    worker.handler("other")(lambda task: order.append(task.payload))
    worker.run(drain=True)
    assert order == ["jobs", "other"] * 3


def test_a_deferral_and_an_open_breaker_leave_the_handler_with_no_attempt_spent(mend, dsn):
    mend.call("set_breaker", queue="jobs", step="charge", name="bank")
    mend.call("force_breaker", name="bank", state="open")
    mend.enqueue_many("jobs", ["defer", "step"])
    reached = []

    def handler(task):
        try:
            task.defer("1 hour") if task.payload == "defer" else task.step("charge", reached.append, "step")
        except Exception:
            reached.append("except")
        reached.append("end")

    worker_for(dsn, handler).run(drain=True)
    assert reached == []
    assert tasks(mend, "state", "attempt") == [("waiting", 0)] * 2


@pytest.mark.parametrize(("notify", "poll_interval"), [(True, 3600), (False, 0.05)])
def test_an_idle_worker_wakes_by_notification_or_else_by_polling(mend, dsn, notify, poll_interval):
    mend.call("create_queue", queue="jobs", notify=notify)
    with in_background(worker_for(dsn, lambda task: None, poll_interval=poll_interval)):
        for count in 1, 2, 3:
            mend.enqueue("jobs")
            wait_until(lambda count=count: mend.summary().succeeded == count)
    assert tasks(mend, "state") == [("succeeded",)] * 3


def test_a_worker_runs_through_a_transaction_pooler(mend, pgbouncer_dsn):
    mend.enqueue_many("jobs", range(30))
    worker_for(pgbouncer_dsn, lambda task: task.step("one", int), concurrency=3).run(drain=True)
    assert tasks(mend, "state", "failures") == [("succeeded", 0)] * 30


def test_work_under_way_survives_a_crash_of_the_database(private_db):
    started, crashed, calls = threading.Barrier(3, timeout=20), threading.Event(), []

    def effect(name):
        calls.append(name)
        if name != "later":
            started.wait()
            crashed.wait(20)

    def handler(task):
        task.step("effect", effect, "step") if task.payload == "step" else effect(task.payload)

    with Client(private_db.dsn) as mend:
        mend.call("create_queue", queue="jobs")
        mend.enqueue_many("jobs", ["step", "plain"])
        with in_background(worker_for(private_db.dsn, handler, concurrency=2, poll_interval=3600)):
            started.wait()
            mend.close()
            private_db.cluster.stop("immediate")
            crashed.set()
            private_db.cluster.start()
            wait_until(lambda: mend.summary().succeeded == 2)
            mend.enqueue("jobs", "later")
            wait_until(lambda: mend.summary().succeeded == 3)
        assert (sorted(calls), mend.view("failures")) == (["later", "plain", "step"], [])


def test_a_stop_lets_the_step_finish_and_gives_the_task_back(mend, dsn):
    mend.enqueue_many("jobs", [1, 2])
    worker = worker_for(dsn, lambda task: [task.step("first", worker.stop), task.step("second", int)])
    worker.run()
    assert [row["step"] for row in mend.view("checkpoints")] == ["first"]
    assert tasks(mend, "state", "failures") == [("waiting", 0)] * 2


@pytest.mark.parametrize("kind", [KeyboardInterrupt, SystemExit, asyncio.CancelledError])
def test_an_exit_in_a_handler_stops_the_worker_and_spends_an_attempt(mend, dsn, kind):
    def handler(task):
        raise kind

    async def subtask(task):
        raise kind

    async def async_handler(task):
        await asyncio.gather(subtask(task))

    for function in handler, async_handler:
        mend.enqueue("jobs")
        worker_for(dsn, function).run()
    assert tasks(mend, "state", "failures") == [("waiting", 1)] * 2


APP = """
import time, pg_mend
app = pg_mend.Worker(grace=2)
app.handler("jobs")(lambda task: time.sleep(task.payload))
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_short_work_finish_and_gives_back_the_rest(mend, db, tmp_path, number):
    (tmp_path / "shop.py").write_text(APP)
    mend.enqueue_many("jobs", [1, 600])
    with running(db, PG_MEND, "worker", "shop:app", "--concurrency", 2, cwd=tmp_path) as process:
        wait_until(lambda: tasks(mend, "state")[1] == ("running",))
        process.send_signal(number)
        assert process.wait(20) == 0
    assert tasks(mend, "state", "failures") == [("succeeded", 0), ("waiting", 0)]


def test_a_queue_that_does_not_exist_or_is_dropped_ends_the_worker(mend, conn, dsn):
    worker = worker_for(dsn, lambda task: None, poll_interval=0.05)
    mend.enqueue("jobs")
    with pytest.raises(NotFound, match="jobs"), ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(worker.run)
        wait_until(lambda: mend.summary().succeeded)
        mend.call("drop_queue", queue="jobs")
        outcome.result(20)
    with pytest.raises(NotFound, match="jobs"):
        worker.run()


def test_a_worker_refuses_what_it_cannot_run(conn, dsn):
    async def hook(task):
        yield

    with pytest.raises(TypeError, match="a DSN or a pool"):
        Worker(conn)
    with pytest.raises(ValueError, match="async hook"):
        (worker := worker_for(dsn, print)).around(hook)
        worker.run()
    with pytest.raises(ValueError, match="at least two"):
        worker_for(ConnectionPool(dsn, min_size=1, open=False), print).run()
    with pytest.raises(ValueError, match="one handler"):
        worker_for(dsn, print).handler("jobs")(sys.exit)
    with pytest.raises(ValueError, match="no handler"):
        Worker(dsn).run()
