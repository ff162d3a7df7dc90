"""What a Python handler can do with its task, as a plain function and as a coroutine."""

import asyncio
import threading
from contextlib import suppress
from datetime import datetime
from decimal import Decimal

import pytest
from psycopg_pool import ConnectionPool

from harness import wait_until
from pg_mend import Cancel, Client, NotFound, Worker, WrongState
from workers import in_background, tasks, worker_for


@pytest.fixture
def mend(conn):
    client = Client(conn)
    client.call("create_queue", queue="jobs")
    client.call("set_policy", queue="jobs", delay="0")
    return client


def steps(mend):
    return sorted(row["step"] for row in mend.view("checkpoints"))


def undoable(mend, step):
    mend.call("create_queue", queue="undo")
    mend.call("set_compensation", queue="jobs", step=step, undo_queue="undo")


def test_a_repeated_step_runs_each_time_with_a_key_that_a_retry_keeps(mend, dsn):
    mend.enqueue("jobs")
    sent = []

    def handler(task):
        def send(letter):
            sent.append((letter, task.idempotency_key))
            return letter * (2 // (len(sent) != 2))

        with pytest.raises(RuntimeError, match="inside a step"):
            task.idempotency_key  # noqa: B018
        return [task.step("send", send, letter) for letter in "abc"]

    worker_for(dsn, handler).run(drain=True)
    assert [letter for letter, _ in sent] == list("abbc")
    assert sent[1] == sent[2] and len({key for _, key in sent}) == 3
    assert tasks(mend, "result") == [(["aa", "bb", "cc"],)]
    assert steps(mend) == ["send", "send#2", "send#3"]


@pytest.mark.parametrize(("letters", "expected"), [("aab", "ab"), ("abc", "bc")], ids=["again", "goes on"])
def test_a_handler_that_catches_a_steps_error_is_resumed_on_the_same_path(mend, dsn, letters, expected):
    mend.enqueue("jobs")
    errors, sent = [OSError()], []

    def send(letter):
        if errors:
            raise errors.pop()
        sent.append(letter)

    def handler(task):
        done = set()
        for letter in letters:
            with suppress(OSError):
                if letter not in done:
                    task.step("send", lambda: send(letter))  # noqa: B023
                    done.add(letter)
        assert task.attempt > 1

    worker_for(dsn, handler).run(drain=True)
    assert (sorted(sent), tasks(mend, "state")) == (list(expected), [("succeeded",)])


def test_a_steps_result_is_the_same_on_every_attempt(mend, dsn):
    values = [Decimal("1.10"), datetime(2030, 1, 2), {"zebra": 1, "ox": 6.02e23}]
    mend.enqueue("jobs")
    calls, seen = [], []

    def handler(task):
        plain = [task.step("plain", lambda v: calls.append(v) or v, value) for value in values]
        seen.append(repr(plain))
        seen.append(repr([task.db_step("atomic", lambda _, v: v, value) for value in values]))
        assert task.attempt > 1

    worker_for(dsn, handler).run(drain=True)
    assert calls == values
    assert seen == [repr(["1.10", "2030-01-02T00:00:00", {"ox": 602 * 10**21, "zebra": 1}])] * 4


def test_a_step_whose_result_cannot_be_stored_runs_once(mend, dsn):
    results = [float("nan"), "x" * 1_100_000, object(), "a\0b"]
    mend.enqueue_many("jobs", range(len(results)))
    calls = []

    def handler(task):
        task.step("charge", lambda: calls.append(task.payload) or results[task.payload])

    worker = worker_for(dsn, handler)
    worker.run(drain=True)
    assert tasks(mend, "state") == [("dead",)] * 4
    mend.call("redrive", queue="jobs")
    mend.poll()
    worker.run(drain=True)
    assert calls == [0, 1, 2, 3]


def test_a_step_that_ends_after_a_cancel_is_undone(mend, dsn):
    undoable(mend, "charge")
    task_id = mend.enqueue("jobs")
    reached = []

    def handler(task):
        with suppress(BaseException):
            task.step("charge", lambda: mend.call("cancel", task_id=task_id) and "ch_1")
        task.step("ship", reached.append, "ship")

    worker = worker_for(dsn, handler)
    worker.handler("undo")(lambda task: reached.append(task.payload["result"]))
    worker.run(drain=True)
    assert (reached, tasks(mend, "state")) == (["ch_1"], [("cancelled",)])


def test_a_step_that_the_handler_cuts_short_stays_in_doubt(mend, dsn):
    undoable(mend, "charge")
    mend.enqueue("jobs")
    app = Worker(dsn)

    @app.handler("jobs")
    async def handler(task):
        async def charge():
            begun.set()
            await asyncio.sleep(60)

        begun, charging = asyncio.Event(), asyncio.ensure_future(task.step("charge", charge))
        await begun.wait()
        charging.cancel()
        raise Cancel("too slow")

    app.run(drain=True)
    assert [row["step"] for row in mend.view("doubts")] == ["charge"]


def test_cancel_undoes_the_steps_and_pages_nobody(mend, dsn):
    undoable(mend, "reserve")
    mend.enqueue("jobs")
    undone = []

    def handler(task):
        for item in "lamp", "desk":
            task.step("reserve", str, item)
        raise Cancel("out of credit")

    worker = worker_for(dsn, handler)
    worker.handler("undo")(lambda task: undone.append(task.payload["result"]))
    worker.run(drain=True)
    assert (undone, tasks(mend, "state", "failures")) == (["desk", "lamp"], [("cancelled", 0)])
    assert mend.view("incidents") == []


def test_a_task_sleeps_and_waits_for_a_signal_or_its_timeout(mend, dsn, advance):
    def handler(task):
        task.sleep("cool off", 60)
        try:
            return task.wait("approval", timeout="1 day")
        except TimeoutError:
            return "nobody answered"

    def after(span):
        advance(span)
        worker_for(dsn, handler).run(drain=True)
        return [result for (result,) in tasks(mend, "result")]

    ids = [mend.enqueue("jobs", key=key) for key in ("early", "late", "never")]
    assert mend.signal("jobs", "early", "approval", {"by": "ann"}) == ids[0]
    assert after("0") == after("59s") == [None] * 3
    assert after("1s") == [{"by": "ann"}, None, None]
    mend.signal("jobs", "late", "approval", "bob")
    assert after("0") == [{"by": "ann"}, "bob", None]
    assert after("1 day")[2] == "nobody answered"
    assert tasks(mend, "state", "failures") == [("succeeded", 0)] * 3
    with pytest.raises((NotFound, WrongState)):
        mend.signal("jobs", "never", "approval")


def test_a_timeout_that_is_not_caught_ends_the_task_and_a_redrive_waits_again(mend, dsn):
    mend.enqueue("jobs", key="order")
    worker = worker_for(dsn, lambda task: task.wait("approval", timeout=0))
    worker.run(drain=True)
    assert tasks(mend, "state", "failures") == [("dead", 1)]
    mend.signal("jobs", "order", "approval", "late")
    mend.call("redrive", queue="jobs")
    worker.run(drain=True)
    assert tasks(mend, "result") == [("late",)]


def test_a_name_inside_a_step_may_repeat_there_but_nowhere_else(mend, dsn):
    mend.enqueue_many("jobs", [1, 2])

    def handler(task):
        def pack():
            return [task.step("wrap", str, item) for item in "ab"]

        return [task.step("pack", pack) for _ in range(task.payload)]

    worker_for(dsn, handler).run(drain=True)
    assert tasks(mend, "state", "result") == [("succeeded", [["a", "b"]]), ("dead", None)]
    assert "rename one" in mend.view("dead_letters")[0]["message"]


def test_a_cancel_inside_a_step_leaves_no_doubt_whatever_its_reason(mend, dsn):
    def charge():
        raise Cancel("the offer timed out")

    undoable(mend, "charge")
    mend.enqueue("jobs")
    worker_for(dsn, lambda task: task.step("charge", charge)).run(drain=True)
    assert (tasks(mend, "state"), mend.view("doubts")) == ([("cancelled",)], [])


def test_an_async_handler_has_every_kind_of_step(mend, conn, dsn, advance):
    conn.execute("create table ledger (key text)")
    mend.enqueue("jobs", key="order")
    keys = []

    async def handler(task):
        async def send(letter):
            await asyncio.sleep(0)
            keys.append(task.idempotency_key)
            return letter

        async def write(own):
            await own.execute("insert into ledger values (%s)", [task.idempotency_key])

        sent = await asyncio.gather(*(task.step("send", send, letter) for letter in "abc"))
        await task.db_step("write", write)
        await task.sleep("rest", 60)
        return [*sent, await task.step("plain", str.upper, await task.wait("go"))]

    worker = worker_for(dsn, handler)
    worker.run(drain=True)
    advance("1 min")
    mend.signal("jobs", "order", "go", "d")
    worker.run(drain=True)
    assert tasks(mend, "result", "failures") == [(["a", "b", "c", "D"], 0)]
    assert len(keys) == len({*keys}) == 3 and conn.execute("select from ledger").rowcount == 1


def test_a_step_that_outlives_its_async_handler_is_recorded_before_the_failure(mend, dsn):
    mend.enqueue("jobs")
    calls = []

    async def handler(task):
        started, failed = asyncio.Event(), asyncio.Event()

        async def slow():
            calls.append(started.set())
            await failed.wait()

        async def bad():
            await started.wait()
            raise ValueError

        try:
            await asyncio.gather(task.step("slow", slow), *([bad()] if task.attempt == 1 else []))
        finally:
            failed.set()

    worker_for(dsn, handler).run(drain=True)
    assert (len(calls), tasks(mend, "state", "failures")) == (1, [("succeeded", 1)])


def test_many_async_handlers_wait_at_once_on_few_connections(mend, conn, dsn):
    mend.enqueue_many("jobs", range(60))
    waiting, may_end = [], threading.Event()

    async def handler(task):
        waiting.append(await task.step("first", int))
        await asyncio.to_thread(may_end.wait, 20)

    with in_background(worker_for(dsn, handler, concurrency=60)):
        wait_until(lambda: len(waiting) == 60)
        used = conn.execute("select from pg_stat_activity where application_name = 'pg_mend'").rowcount
        may_end.set()
    assert used <= 10 and mend.summary().succeeded == 60


def test_hooks_go_around_both_kinds_of_handler_on_a_pool_and_cannot_hide_an_error(mend, dsn):
    mend.call("set_policy", queue="jobs", max_attempts=1)
    mend.call("create_queue", queue="async")
    mend.enqueue("jobs", "plain")
    mend.enqueue("async", "async")
    events = []

    def hook(task):
        events.append("in")
        with suppress(ZeroDivisionError):
            yield
        events.append("out")

    async def async_handler(task):
        await task.step("one", events.append, task.payload)

    with ConnectionPool(dsn, min_size=2) as pool:
        worker = worker_for(pool, lambda task: events.append(task.payload) or 1 / 0)
        worker.handler("async")(async_handler)
        worker.around(hook)
        worker.run(drain=True)
    assert events == ["in", "plain", "out", "in", "async", "out"]
    assert (mend.summary("jobs").dead, mend.summary("async").succeeded) == (1, 1)
