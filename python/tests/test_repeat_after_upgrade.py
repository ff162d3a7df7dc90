"""A call that waits for an upgrade goes on in its old body, and may fail. The package repeats its own."""

import asyncio
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import psycopg
import pytest
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from harness import wait_until
from pg_mend import AsyncClient, BadArgument, Client, Run, Worker
from programs import pg_mend
from workers import tasks, worker_for

ROUTINES = """select proname, oid::regprocedure::text, pg_get_functiondef(oid)
    from pg_proc where pronamespace = 'mend'::regnamespace"""
RELATIONS = """select relname, relkind from pg_class
    where relnamespace = 'mend'::regnamespace and relkind in ('r', 'v')"""


def rename_functions(conn, routines):
    """Renames the private functions, and returns a pattern for their former names in a definition."""
    # The tests' own trigger calls _violations by name.
    private = [routine for routine in routines if re.match("_(?!violations)", routine[0])]
    for name, signature, _ in private:
        conn.execute(f"alter routine {signature} rename to {name}_v2")
    names = "|".join(name for name, *_ in private)
    # A call, or the function's name in front of one of its own parameters.
    return rf"(mend\.(?:{names})(?=\()|(?<![\w.])(?:{names})(?=\.\w))"


def rename_tables(conn, routines):
    names = [name for name, kind in conn.execute(RELATIONS).fetchall() if kind == "r"]
    for name in names:
        conn.execute(f"alter table mend.{name} rename to {name}_v2")
    return rf"(mend\.(?:{'|'.join(names)}))\b(?!\()"


@contextmanager
def upgrade(db, rename=rename_functions, waiting=1):
    """Locks pg_mend's tables and renames private objects. Commits after the block, once calls wait."""
    with psycopg.connect(db.dsn) as conn, db.connect() as watcher:
        for name, _ in conn.execute(RELATIONS).fetchall():
            conn.execute(f"lock mend.{name}")
        routines = conn.execute(ROUTINES).fetchall()
        renamed = re.compile(rename(conn, routines))
        conn.execute("set local check_function_bodies = off")
        for *_, definition in routines:
            conn.execute(renamed.sub(r"\1_v2", definition))
        yield
        blocked = "select count(*) from pg_stat_activity where %s = any (pg_blocking_pids(pid))"
        wait_until(lambda: watcher.execute(blocked, [conn.info.backend_pid]).fetchone()[0] >= waiting)


@pytest.fixture
def mend(conn):
    client = Client(conn)
    client.call("create_queue", queue="jobs")
    return client


@pytest.fixture
def thread():
    with ThreadPoolExecutor(8) as pool:
        yield pool


@pytest.fixture
def errors(db):
    """How many statements have failed during the test, by the server's log."""
    start = db.cluster.log.stat().st_size
    return lambda: db.cluster.log.read_bytes()[start:].count(b" ERROR: ")


@pytest.mark.parametrize("rename", [rename_functions, rename_tables])
def test_a_call_in_a_transaction_of_its_own_is_repeated(mend, db, thread, errors, rename):
    async def on_a_dsn():
        async with AsyncClient(db.dsn) as client:
            return await client.enqueue("jobs")

    async def on_a_pool():
        async with AsyncConnectionPool(db.dsn, min_size=1, open=False) as pool:
            return await AsyncClient(pool).enqueue("jobs")

    with Client(db.dsn) as shared, ConnectionPool(db.dsn, min_size=1) as pool, db.connect() as autocommit:
        clients = [shared, shared, Client(pool), Client(autocommit)]
        before = [client.enqueue("jobs") for client in clients]  # so that the old plans are cached
        with upgrade(db, rename, waiting=6):
            calls = [thread.submit(client.enqueue, "jobs") for client in clients]
            calls += [thread.submit(asyncio.run, main()) for main in (on_a_dsn, on_a_pool)]
        ids = [call.result() for call in calls]
    assert errors() == 6
    assert tasks(mend, "task_id") == [(task_id,) for task_id in sorted(before + ids)]


@pytest.mark.parametrize("way", ["not yet begun", "begun", "transaction block"])
def test_a_call_in_the_callers_transaction_is_not_repeated(mend, db, thread, errors, way):
    def call():
        with own.transaction() if own.autocommit else nullcontext():
            if way != "not yet begun":
                own.execute("insert into orders values (1)")
            return client.enqueue("jobs")

    db.execute("create table orders (id int)")
    with psycopg.connect(db.dsn, autocommit=way == "transaction block") as own:
        client = Client(own)
        client.value("version")
        own.commit()
        with upgrade(db):
            outcome = thread.submit(call)
        assert outcome.exception().sqlstate.startswith("42")
        own.rollback()
        assert (own.execute("table orders").fetchall(), tasks(mend), errors()) == ([], [], 1)


def test_a_mistake_made_during_an_upgrade_still_gives_its_error(mend, db, thread):
    with Client(db.dsn) as client:
        with upgrade(db):
            outcome = thread.submit(client.call, "set_policy", queue="jobs", backoff="sideways")
        assert isinstance(outcome.exception(), BadArgument)
        with pytest.raises(BadArgument, match="no argument colour"):
            client.call("enqueue", queue="jobs", colour="red")


def test_the_same_sqlstate_from_a_users_code_is_not_repeated(mend, db, conn, thread):
    conn.execute("""
        create sequence calls;
        create function broken() returns boolean language plpgsql
        as $$ begin perform nextval('public.calls'); return no_such_function(); end $$;
        create view pages as select 1 as id where broken()""")
    mend.call("create_sweep", queue="crawl", source="pages")
    with Client(db.dsn) as client:
        with upgrade(db):  # which the client has noticed, and so must not blame again
            outcome = thread.submit(client.value, "start_run", queue="crawl")
        with pytest.raises(psycopg.errors.UndefinedFunction):
            client.call("next_items", run_id=outcome.result())
    assert conn.execute("select last_value, is_called from calls").fetchone() == (1, True)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("on_pool", [False, True])
def test_a_worker_records_each_outcome_and_repeats_no_step(mend, db, thread, errors, is_async, on_pool):
    started, go_on, ran = threading.Semaphore(0), threading.Event(), []

    def work(task):
        ran.append(task.payload)
        started.release()
        assert go_on.wait(20)
        if task.payload == "fail":
            raise ConnectionResetError("Connection reset by peer")
        return task.payload

    def handler(task):
        return task.step("one", work, task) if task.payload == "step" else work(task)

    async def async_handler(task):
        if task.payload == "step":
            return await task.step("one", asyncio.to_thread, work, task)
        return await asyncio.to_thread(work, task)

    mend.enqueue_many("jobs", ["step", "fail", "return"])
    with ConnectionPool(db.dsn, min_size=4) as pool:
        source, function = pool if on_pool else db.dsn, async_handler if is_async else handler
        running = thread.submit(worker_for(source, function, concurrency=3).run, drain=True)
        assert all(started.acquire(timeout=20) for _ in range(3))
        with upgrade(db, waiting=2):  # the step's report, and an exchange with one or both of the others
            go_on.set()
        running.result()
    assert sorted(ran) == ["fail", "return", "step"] and errors() == 2
    assert tasks(mend, "state", "failures", "result") == [
        ("succeeded", 0, "step"),
        ("waiting", 1, None),
        ("succeeded", 0, "return"),
    ]
    assert [row["message"] for row in mend.view("failures")] == ["Connection reset by peer"]


def test_a_db_step_that_an_upgrade_rolls_back_is_left_to_the_next_attempt(mend, db, conn, thread, advance):
    started, go_on = threading.Event(), threading.Event()

    def write(own):
        own.execute("insert into orders values (1)")
        started.set()
        assert go_on.wait(20)

    conn.execute("create table orders (id int)")
    mend.enqueue("jobs")
    worker = worker_for(db.dsn, lambda task: task.db_step("write", write))
    running = thread.submit(worker.run, drain=True)
    assert started.wait(20)
    with upgrade(db):
        go_on.set()
    running.result()
    assert [row["class"] for row in mend.view("failures")] == ["transient"]
    assert (tasks(mend, "state"), conn.execute("table orders").rowcount) == ([("waiting",)], 0)
    advance("1 hour")
    worker.run(drain=True)
    assert (tasks(mend, "state"), conn.execute("table orders").rowcount) == ([("succeeded",)], 1)


def test_an_idle_worker_and_a_sweep_go_on(mend, db, conn, thread, errors):
    conn.execute("create table pages (id int primary key); insert into pages values (1), (2)")
    mend.call("create_sweep", queue="crawl", source="pages")
    mend.enqueue("jobs")
    worker = Worker(db.dsn)
    worker.handler("jobs")(lambda task: None)

    def sweep():
        for item in run:
            with item:
                pass

    with Run("crawl", db.dsn) as run:
        with upgrade(db, waiting=2):
            calls = [thread.submit(sweep), thread.submit(worker.run, drain=True)]
        assert [call.result() for call in calls] == [None, None]
    assert (run.stats.succeeded, tasks(mend, "state"), errors()) == (2, [("succeeded",)], 2)


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["cancel", 1, 2], "cancelled"),
        (["pause", "jobs"], "Paused jobs."),
        (["tasks"], "waiting"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_the_command_repeats_its_transaction(mend, db, thread, errors, arguments, shown):
    mend.enqueue_many("jobs", [1, 2])
    with upgrade(db):
        outcome = thread.submit(pg_mend, db, *arguments)
    done = outcome.result()
    assert (done.returncode, done.stderr, errors()) == (0, "", 1)
    assert shown in done.stdout
