"""A worker's turn: one call for all outcomes and the claim, its prepared statement, and who gets a slot."""

import asyncio
import time
from collections import Counter
from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace

import pytest

from harness import SUPERUSER, wait_until
from pg_mend import Client, Failure, Worker
from programs import PG_MEND, running
from workers import in_background, tasks, worker_for


@pytest.fixture
def mend(conn):
    client = Client(conn)
    client.call("create_queue", queue="jobs")
    return client


def ending_as(endings):
    """An async handler. Those of one claim end together, and so share a call."""

    async def handler(task):
        task.cost, outcome = endings[task.payload]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    return handler


class Refused(Exception):
    status_code, code, response = 429, "slow_down", SimpleNamespace(headers={"Retry-After": "7200"})


def test_successes_and_failures_share_a_transaction_and_keep_their_own_details(mend, conn, dsn, advance):
    text = 'a "quoted", {braced} \\ NULL é'
    endings = [
        (None, None),
        (0.25, [text]),
        (Decimal("1.5"), ValueError(text)),
        (None, Failure("later", retry_after=timedelta(days=1))),
        (None, Failure("NULL", "permanent")),
        (2, Refused("too many")),
    ]
    ids = mend.enqueue_many("jobs", range(len(endings)))
    worker_for(dsn, ending_as(endings), concurrency=10).run(drain=True)

    assert tasks(mend, "result")[:2] == [(None,), ([text],)]
    assert tasks(mend, "cost") == [(cost or 0,) for cost, _ in endings]
    assert [state for (state,) in tasks(mend, "state")][2:] == ["waiting", "waiting", "dead", "waiting"]
    plain, later, permanent, refused = (mend.view("failures", task_id=id)[0] for id in ids[2:])
    assert (plain["message"], plain["error_type"], plain["http_status"]) == (text, "ValueError", None)
    assert plain["traceback"].splitlines()[1].endswith("in handler")
    assert later["retry_at"] - later["failed_at"] >= timedelta(days=1)
    assert (permanent["message"], permanent["class"]) == ("NULL", "permanent")
    assert (refused["code"], refused["http_status"]) == ("slow_down", 429)
    assert refused["retry_at"] - refused["failed_at"] >= timedelta(hours=2)
    writers = "select count(distinct xmin::text) from mend._task where task_id = any (%s)"
    assert conn.execute(writers, [ids[:4]]).fetchone() == (1,)


def test_a_bad_result_cost_or_detail_in_a_batch_fails_its_own_task_only(mend, dsn):
    bad = [(None, "a\0b"), (-1, "fine"), (object(), "fine"), ("dear", ValueError("oops"))]
    bad += [(None, Failure("oops", "no such class")), (None, Failure("oops", retry_after=object()))]
    endings = [ending for one in bad for ending in [(1, "fine"), one, (None, KeyError("own"))]]
    mend.enqueue_many("jobs", range(len(endings)))
    worker_for(dsn, ending_as(endings), concurrency=50).run(drain=True)
    assert tasks(mend, "failures") == [(0,), (1,), (1,)] * len(bad)
    assert (mend.summary().succeeded, mend.summary().running) == (len(bad), 0)
    assert Counter(row["error_type"] for row in mend.view("failures"))["KeyError"] == len(bad)


def test_more_outcomes_than_one_call_takes_are_all_reported(mend, dsn):
    arrived, go = [], asyncio.Event()

    async def handler(task):
        arrived.append(task)
        go.set() if len(arrived) == 1200 else await go.wait()

    mend.enqueue_many("jobs", range(1200))
    worker_for(dsn, handler, concurrency=1200).run(drain=True)
    assert mend.summary().succeeded == 1200


def test_a_queue_whose_claims_time_out_stops_neither_reports_nor_other_queues(mend, conn, dsn):
    mend.call("create_queue", queue="stuck")
    mend.enqueue("stuck", "stuck"), mend.enqueue_many("jobs", range(5))
    conn.execute("""
        create function stall() returns trigger language plpgsql as $$begin raise query_canceled; end$$;
        create trigger stall before update on mend._task for each row when (new.payload = '"stuck"')
        execute function stall()
    """)
    worker = worker_for(dsn, lambda task: None, poll_interval=0.05)
    worker.handler("stuck", priority=1)(lambda task: None)
    with in_background(worker):
        wait_until(lambda: mend.summary("jobs").succeeded == 5)
        conn.execute("drop trigger stall on mend._task")
        wait_until(lambda: mend.summary("stuck").succeeded)


def test_a_freed_slot_of_a_concurrency_limit_is_filled_without_a_poll(mend, dsn):
    mend.call("create_queue", queue="jobs", notify=False)
    mend.call("set_limit", queue="jobs", concurrency=2)
    mend.enqueue_many("jobs", range(20))
    with in_background(
        worker_for(dsn, lambda task: mend.summary().running, concurrency=4, poll_interval=3600)
    ):
        wait_until(lambda: mend.summary().succeeded == 20)
    assert max(tasks(mend, "result")) <= (2,)


def prepared(conn):
    return conn.execute("select count(*) from pg_prepared_statements where statement ~ 'mend'").fetchone()[0]


@pytest.mark.parametrize("source", ["dsn", "pgbouncer_dsn"])
def test_statements_are_prepared_unless_there_is_a_pooler(mend, source, request):
    mend.enqueue_many("jobs", range(8))
    worker_for(request.getfixturevalue(source), lambda task: task.db_step("count", prepared)).run(drain=True)
    assert {count > 0 for (count,) in tasks(mend, "result")} == {source == "dsn"}


def test_a_worker_goes_on_when_its_prepared_statements_are_gone(mend, dsn):
    def forget(conn):
        conn.execute("do $$begin execute 'deallocate all'; end$$")

    mend.enqueue_many("jobs", range(4))
    worker_for(dsn, lambda task: [task.db_step("forget", forget), task.step("next", int)]).run(drain=True)
    assert tasks(mend, "state", "failures") == [("succeeded", 0)] * 4


def test_a_worker_goes_on_when_an_upgrade_changes_the_result_of_a_prepared_statement(mend, db, dsn):
    with in_background(worker_for(dsn, lambda task: task.step("one", int), poll_interval=0.05)):
        mend.enqueue_many("jobs", range(3))
        wait_until(lambda: mend.summary().succeeded == 3)
        db.execute(
            """
            alter function mend.report_step rename to former_report_step;
            create function mend.report_step(task_id bigint, token bigint, step text, result jsonb)
            returns table (added integer, action text, result jsonb) language sql
            as 'select 1, r.action, r.result from mend.former_report_step($1, $2, $3, result => $4) r'
            """,
            SUPERUSER,
        )
        mend.enqueue_many("jobs", range(3))
        wait_until(lambda: mend.summary().succeeded == 6)
    assert mend.view("failures") == []


def order_of_work(mend, dsn, priorities, each, concurrency=1):
    order, worker = [], Worker(dsn, concurrency=concurrency)

    async def handler(task):
        order.append(task.payload)

    for queue, priority in priorities.items():
        mend.call("create_queue", queue=queue)
        mend.enqueue_many(queue, [queue] * each)
        worker.handler(queue, priority=priority)(handler)
    worker.run(drain=True)
    return "".join(order)


def test_a_slot_goes_to_the_most_urgent_queue_and_one_in_ten_to_the_others(mend, dsn):
    order = order_of_work(mend, dsn, {"c": -1, "b": 0, "a": 5}, 20)
    assert order.startswith("a" * 9 + "c" + "a" * 9 + "b" + "aa" + "b" * 7 + "c")
    assert Counter(order) == dict.fromkeys("abc", 20)


def test_the_share_of_a_less_urgent_queue_is_the_same_in_batches(mend, dsn):
    order = order_of_work(mend, dsn, {"b": 0, "a": 1}, 300, concurrency=20)
    assert order.startswith("a" * 20)
    assert 25 <= order[:300].count("b") <= 30


@pytest.mark.parametrize(("priority", "start"), [(0, "ba" * 5), (1, "a" * 9 + "b")])
def test_queues_under_one_limit_share_its_slot_by_their_priorities(mend, make_role, priority, start):
    dsn = make_role("runner")
    mend.call("grant_access", principal="runner", role="worker")
    for queue in "ab":
        mend.call("create_queue", queue=queue)
        mend.call("set_limit", queue=queue, name="provider", concurrency=1)
    assert order_of_work(mend, dsn, {"b": 0, "a": priority}, 12, concurrency=4).startswith(start)


def test_urgent_work_that_arrives_gets_the_next_free_slot(mend, dsn):
    order = []

    def bulk(task):
        order.append("bulk")
        if len(order) == 1:
            mend.enqueue("urgent")
            time.sleep(0.5)

    mend.call("create_queue", queue="urgent")
    mend.enqueue_many("jobs", range(3))
    worker = worker_for(dsn, bulk, poll_interval=0.05)
    worker.handler("urgent", priority=1)(lambda task: order.append("urgent"))
    with in_background(worker):
        wait_until(lambda: len(order) == 4)
    assert order == ["bulk", "urgent", "bulk", "bulk"]


APP = """
import pg_mend
app = pg_mend.Worker()
for queue in "a", "b", "c", "not created":
    app.handler(queue)(lambda task: None)
"""


def test_the_command_serves_only_the_queues_that_it_is_given(mend, db, tmp_path):
    (tmp_path / "shop.py").write_text(APP)
    for queue in "abc":
        mend.call("create_queue", queue=queue), mend.enqueue(queue)
    words = "worker", "shop:app", "--drain", "--queue", "a", "--queue", "c"
    with running(db, PG_MEND, *words, cwd=tmp_path) as process:
        assert process.wait(20) == 0
    assert [mend.summary(queue).succeeded for queue in "abc"] == [1, 0, 1]


FORKS = """
import os, time, pg_mend
app, parent = pg_mend.Worker(), os.getpid()

@app.handler("jobs")
def handle(task):
    time.sleep(0.1)  # until the worker's loop waits
    if task.payload == 0 and (child := os.fork()):
        time.sleep(0.5)
        os.kill(child, 9)
    return os.getpid() == parent
"""


def test_a_forked_child_that_returns_from_the_handler_neither_reports_nor_claims(mend, db, tmp_path):
    (tmp_path / "shop.py").write_text(FORKS)
    mend.enqueue_many("jobs", range(3))
    with running(db, PG_MEND, "worker", "shop:app", "--drain", cwd=tmp_path) as process:
        assert process.wait(20) == 0
    assert tasks(mend, "result") == [(True,)] * 3


def test_a_queue_without_a_handler_and_a_priority_that_is_no_integer_are_refused(dsn):
    with pytest.raises(ValueError, match=r"no handler for queue 'jbos'\. Its queues: jobs"):
        worker_for(dsn, print).run(queues=["jbos"])
    with pytest.raises(TypeError, match="priority must be an integer"):
        Worker(dsn).handler("jobs", priority="high")
