"""One task's trouble stays its own: a lock on it, what it leaves on a connection, and its processes."""

import asyncio
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import psycopg
import pytest
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool

from harness import OWNER, SUPERUSER, wait_until
from pg_mend import Cancel, Client, Run
from programs import PG_MEND, running
from workers import in_background, tasks, worker_for


@pytest.fixture
def mend(conn):
    client = Client(conn)
    client.call("create_queue", queue="jobs")
    return client


@contextmanager
def signalled_but_not_committed(dsn, keys):
    with psycopg.connect(dsn) as request:
        for key in keys:
            Client(request).signal("jobs", key, "note")
        yield request


def end_as(ending):
    if ending == "fails":
        raise ValueError
    if ending == "declines":
        raise Cancel


ENDINGS = {"returns": "succeeded", "fails": "waiting", "declines": "cancelled"}


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_outcome_that_finds_its_task_locked_frees_the_slot_and_is_reported_later(mend, dsn, ending):
    started, may_end = threading.Event(), threading.Event()

    def handler(task):
        if task.key:
            started.set()
            may_end.wait(20)
            end_as(ending)

    mend.enqueue("jobs", key="locked")
    with in_background(worker_for(dsn, handler)):
        assert started.wait(20)
        with signalled_but_not_committed(dsn, ["locked"]):
            may_end.set()
            mend.enqueue_many("jobs", range(5))
            wait_until(lambda: mend.summary().succeeded == 5)
        wait_until(lambda: tasks(mend, "state")[0] == (ENDINGS[ending],))
    assert tasks(mend, "failures")[0] == (ending == "fails",)


@pytest.mark.parametrize(
    "where", ["before a step", "in a step", "in a db_step", "in an inner step", "at the end"]
)
def test_more_locked_tasks_than_connections_delay_no_other(mend, dsn, where):
    arrived, is_locked, keys = (
        [],
        threading.Event(),
        range(6 if "db_step" in where or "inner" in where else 12),
    )

    async def pause(task, here):
        if task.key and here == where:
            arrived.append(task.key)
            while not is_locked.is_set():
                await asyncio.sleep(0.02)

    async def write(_, task):
        await task.step("inner", pause, task, "in an inner step")
        await pause(task, "in a db_step")

    async def handler(task):
        await pause(task, "before a step")
        await task.step("plain", pause, task, "in a step")
        await task.db_step("write", write, task)
        await pause(task, "at the end")

    with in_background(worker_for(dsn, handler, concurrency=30)), ExitStack() as requests:
        # In two rounds, since only six db_steps run at once.
        for batch in "ab":
            is_locked.clear(), arrived.clear()
            mend.enqueue_many("jobs", keys, keys=[f"{batch}{n}" for n in keys])
            wait_until(lambda: len(arrived) == len(keys))
            requests.enter_context(signalled_but_not_committed(dsn, arrived))
            is_locked.set()
            before = mend.summary().succeeded
            mend.enqueue_many("jobs", range(3))
            wait_until(lambda before=before: mend.summary().succeeded == before + 3)
        requests.close()
        wait_until(lambda: mend.summary().succeeded == 2 * (len(keys) + 3))
    assert mend.view("failures") == []


def test_a_lock_that_outlasts_the_lease_costs_no_task_its_lease(mend, dsn, advance):
    mend.enqueue_many("jobs", [1, 2], keys=["locked", "free"])
    claimed = mend.claim("jobs", 2, lease="1 min")
    leases = {"task_ids": [task.task_id for task in claimed], "tokens": [task.token for task in claimed]}
    with signalled_but_not_committed(dsn, ["locked"]):
        for _ in range(3):
            advance("40s")
            assert [row["state"] for row in mend.call("heartbeat_many", **leases)] == ["running"] * 2
        stale = mend.call("heartbeat_many", **leases | {"tokens": [0, 0]})
        assert [row["state"] for row in stale] == ["lease_lost"] * 2
    assert mend.claim("jobs") == []
    mend.poll()
    assert tasks(mend, "state", "failures") == [("running", 0)] * 2
    advance("61s")
    mend.poll()
    assert tasks(mend, "state", "failures") == [("waiting", 1)] * 2


def test_an_undo_whose_parent_is_locked_is_skipped(mend, dsn):
    mend.call("create_queue", queue="refunds")
    mend.call("set_compensation", queue="jobs", step="charge", undo_queue="refunds")
    task_id = mend.enqueue("jobs", key="order")
    mend.checkpoint(mend.claim("jobs")[0], "charge")
    mend.call("cancel", task_id=task_id)
    [undo] = mend.claim("refunds")
    report = {"queue": "refunds", "max_tasks": 0, "done_ids": [undo.task_id], "done_tokens": [undo.token]}
    with signalled_but_not_committed(dsn, ["order"]):
        assert [row["outcome"] for row in mend.call("exchange", **report)] == ["locked"]
    assert mend.call("exchange", **report) == []
    assert mend.summary("refunds").succeeded == 1


@pytest.fixture
def crawl(conn):
    conn.execute("create table pages (id int primary key); insert into pages select generate_series(1, 4)")
    Client(conn).call("create_sweep", queue="jobs", source="pages")
    return Client(conn)


def test_a_run_goes_on_past_a_locked_item(crawl, dsn):
    with Run("jobs", f"{dsn} options='-c lock_timeout=5s'") as run, psycopg.connect(dsn) as request:
        for item in run:
            with item:
                if item.key == "1":
                    Client(request).call("try_lock", task_ids=[item.task_id])
            if item.key == "4":
                assert crawl.summary().succeeded == 3
                request.rollback()
    assert (run.stats.status, tasks(crawl, "state", "failures")) == ("success", [("succeeded", 0)] * 4)


@pytest.mark.parametrize("ending", ["commit", "rollback"])
@pytest.mark.parametrize("cap", ["run", "sweep"])
@pytest.mark.parametrize("action", ["cancel", "compensate"])
def test_a_run_goes_on_past_an_open_cancel_and_pays_for_it_once(crawl, conn, dsn, action, cap, ending):
    conn.execute("set lock_timeout = '2s'")
    crawl.call("set_limit", queue="jobs", concurrency=3)
    crawl.call("set_budget", queue="jobs", amount=3 if cap == "sweep" else 100, per="1 day")
    run = crawl.value("start_run", queue="jobs", item_cost=1, budget=3 if cap == "run" else None)
    stopped, other = crawl.call("next_items", run_id=run, max_items=2)

    with psycopg.connect(dsn) as request:
        Client(request).call(action, task_id=stopped["task_id"])
        crawl.call("complete", task_id=other["task_id"], token=other["token"])
        [last] = crawl.call("next_items", run_id=run, max_items=2)
        crawl.call("complete", task_id=last["task_id"], token=last["token"])
        getattr(request, ending)()

    is_charged = ending == "commit"
    expected = (2 + is_charged, int(is_charged and action == "compensate"))
    assert [(row["cost"], row["failed"]) for row in crawl.view("daily_run_stats")] == [expected]
    if cap == "sweep":
        assert crawl.call("next_items", run_id=crawl.value("start_run", queue="jobs", item_cost=1)) == []
    assert crawl.call("next_items", run_id=run) == []
    [stats] = crawl.call("finish_run", run_id=run)
    assert (stats["cost"], stats["failed"]) == expected
    assert conn.execute("select sum(amount) from mend._spend").fetchone() == (expected[0],)


def test_a_run_goes_on_past_an_open_resume(crawl, conn, dsn):
    def refuse(item):
        crawl.call("fail", task_id=item["task_id"], token=item["token"], message="HTTP 429", retry_after="1h")

    conn.execute("set lock_timeout = '2s'")
    run = crawl.value("start_run", queue="jobs")
    refused, other = crawl.call("next_items", run_id=run, max_items=2)
    refuse(refused)
    with psycopg.connect(dsn) as request:
        Client(request).call("resume", queue="jobs")
        crawl.call("complete", task_id=other["task_id"], token=other["token"])
        assert crawl.call("next_items", run_id=run) == []
    [item] = crawl.call("next_items", run_id=run, max_items=1)
    refuse(item)
    assert crawl.call("next_items", run_id=run) == []


def test_an_item_that_exits_spends_an_attempt(crawl, dsn):
    with pytest.raises(SystemExit), Run("jobs", dsn) as run:
        for item in run:
            with item:
                sys.exit(2)
    assert [(row["error_type"], row["spent_attempt"]) for row in crawl.view("failures")] == [
        ("SystemExit", True)
    ]


LITTER = """
    set search_path = nowhere; set app.tenant = 'acme'; set work_mem = '77MB';
    create temp table scratch (n int);
    select pg_advisory_lock(7), pg_advisory_lock(7), pg_advisory_lock_shared(1, -2);
    listen news; prepare mine as select 1; declare rest cursor with hold for select 1; set role tenant
"""
SESSION = """
    select current_user::text, current_setting('search_path'),
        coalesce(current_setting('app.tenant', true), ''),
        current_setting('work_mem'), to_regclass('pg_temp.scratch')::text,
        array(select pg_listening_channels()),
        (select count(*) from pg_locks where locktype = 'advisory'
            and database = (select oid from pg_database where datname = current_database())),
        (select count(*) from pg_prepared_statements where from_sql),
        (select count(*) from pg_cursors where is_holdable)
"""


@pytest.fixture
def _tenant(db):
    with suppress(psycopg.errors.DuplicateObject):
        db.execute(f"create role tenant role {OWNER}", SUPERUSER)


def configure(conn):
    conn.execute("set app.tenant = 'the pool'; set work_mem = '5MB'")
    conn.commit()


@pytest.mark.usefixtures("_tenant")
@pytest.mark.parametrize("source", ["dsn", "async", "pool", "pgbouncer"])
def test_what_a_db_step_leaves_on_its_connection_reaches_no_other_task(mend, dsn, source, request):
    seen = []

    def write(conn, task):
        seen.append(conn.execute(SESSION).fetchone())
        conn.row_factory = dict_row
        conn.execute(LITTER + task.payload)

    async def async_write(conn, task):
        seen.append(await (await conn.execute(SESSION)).fetchone())
        await conn.execute(LITTER + task.payload)

    async def async_handler(task):
        await task.db_step("write", async_write, task)

    mend.enqueue_many("jobs", ["", "; select 1 / 0"] * 4)
    with ConnectionPool(dsn, min_size=2, configure=configure) as pool:
        given = (
            pool
            if source == "pool"
            else request.getfixturevalue("pgbouncer_dsn")
            if source == "pgbouncer"
            else dsn
        )
        handler = async_handler if source == "async" else lambda task: task.db_step("write", write, task)
        worker_for(given, handler).run(drain=True)
    assert seen == [seen[0]] * 8
    assert seen[0][2:4] == (("the pool", "5MB") if source == "pool" else ("", "4MB"))
    assert [row["code"] for row in mend.view("failures")] == ["22012"] * 4
    assert mend.summary().succeeded == 4


@pytest.mark.usefixtures("_tenant")
@pytest.mark.parametrize(
    "own",
    [
        "select",
        "set app.tenant = 'mine'; set work_mem = '5MB'; create temp table kept (); listen own;"
        "select pg_advisory_lock(-1)",
    ],
)
def test_what_a_sql_handler_leaves_reaches_neither_another_task_nor_the_caller(mend, conn, own):
    conn.execute(f"""
        create function session() returns text language sql as $$select s::text from ({SESSION}) s$$;
        create function handle(payload jsonb) returns text language plpgsql as $f$
        declare
            seen text := session();
        begin
            execute $${LITTER}$$;
            perform 1 / payload::integer;
            return seen;
        end $f$;
        select mend.create_queue('jobs', handler => 'handle');
        {own}
    """)
    mend.enqueue_many("jobs", [1, 1, 0, 1])
    [before] = conn.execute("select session()").fetchone()
    mend.call("work")
    assert tasks(mend, "result") == [(before,), (before,), (None,), (before,)]
    assert conn.execute("select session(), to_regclass('pg_temp.kept') is not null").fetchone() == (
        before,
        "kept" in own,
    )


def test_db_steps_that_call_steps_leave_connections_for_them(mend, dsn):
    async def inner(_, task):
        return await task.step("innermost", int)

    async def outer(_, task):
        await asyncio.sleep(0.1)
        return await task.db_step("inner", inner, task)

    async def handler(task):
        await task.db_step("outer", outer, task)

    mend.enqueue_many("jobs", range(12))
    with in_background(worker_for(dsn, handler, concurrency=12, grace=0)):
        wait_until(lambda: mend.summary().succeeded == 12)


def test_tasks_that_always_exit_die_open_no_circuit_and_are_not_revived(mend, dsn, advance):
    mend.call("set_breaker", queue="jobs", failures=2)
    mend.enqueue_many("jobs", range(5))
    together = threading.Barrier(5)

    def handler(_):
        together.wait(20)
        sys.exit("connection refused")

    for _ in range(3):
        worker_for(dsn, handler, concurrency=5).run(drain=True)
        advance("20 min")
    for _ in range(3):
        mend.poll()
        advance("20 min")
    assert tasks(mend, "state", "failures") == [("dead", 3)] * 5


def test_an_exit_spends_no_attempt_once_the_worker_was_asked_to_stop(mend, dsn):
    mend.enqueue("jobs")
    worker = worker_for(dsn, lambda task: [worker.stop(), sys.exit(1)])
    worker.run()
    assert tasks(mend, "state", "failures") == [("waiting", 0)]


FORKS = """
import multiprocessing, os, sys, time, pg_mend
app = pg_mend.Worker()

@app.handler("jobs")
def handle(task):
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[5])
    child.start(), child.terminate(), child.join()
    pid = os.fork() or sys.exit(3)
    return child.exitcode, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
"""


def test_a_handlers_child_can_be_terminated_and_its_exit_is_its_own(mend, db, tmp_path):
    (tmp_path / "shop.py").write_text(FORKS)
    mend.enqueue("jobs")
    with running(db, PG_MEND, "worker", "shop:app", "--drain", cwd=tmp_path) as process:
        assert process.wait(20) == 0
    assert tasks(mend, "result", "failures") == [([-15, 3], 0)]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_stopped_worker_keeps_a_task_until_its_step_has_ended(mend, dsn, is_async):
    started, may_end = threading.Event(), threading.Event()

    def slow():
        started.set()
        may_end.wait(20)

    async def async_handler(task):
        await task.step("slow", asyncio.to_thread, slow)
        await task.step("next", int)

    def handler(task):
        task.step("slow", slow)
        task.step("next", int)

    mend.enqueue("jobs")
    with in_background(worker_for(dsn, async_handler if is_async else handler, grace=0)):
        assert started.wait(20)
    time.sleep(0.3)
    assert tasks(mend, "state") == [("running",)]
    may_end.set()
    wait_until(lambda: tasks(mend, "state", "failures") == [("waiting", 0)])
    assert [row["step"] for row in mend.view("checkpoints")] == ["slow"]


ENDLESS = """
import time, pg_mend
app = pg_mend.Worker(grace=0.1)
app.handler("jobs")(lambda task: task.step("endless", lambda: [print(flush=True), time.sleep(600)]))
"""


def test_a_task_whose_step_ends_with_the_process_is_given_back_with_no_attempt_spent(mend, db, tmp_path):
    (tmp_path / "shop.py").write_text(ENDLESS)
    mend.enqueue("jobs")
    with running(db, PG_MEND, "worker", "shop:app", cwd=tmp_path) as process:
        wait_until(lambda: process.stdout.readline() == "\n")
        process.terminate()
        assert process.wait(20) == 0
    assert tasks(mend, "state", "failures") == [("waiting", 0)]
