"""The limits and breakers of steps, as a Python worker meets them."""

import asyncio
import threading
from contextlib import suppress

import pytest

from harness import wait_until
from pg_mend import Client
from workers import in_background, tasks, worker_for


@pytest.fixture
def mend(conn):
    client = Client(conn)
    client.call("create_queue", queue="jobs")
    return client


def test_calls_side_by_side_in_one_task_keep_to_their_limit(mend, dsn):
    mend.call("set_limit", queue="jobs", step="send", concurrency=2)
    mend.enqueue("jobs")
    running, seen, sent = set(), [], []

    async def send(letter):
        running.add(letter)
        seen.append(len(running))
        await asyncio.sleep(0.2)
        running.remove(letter)
        sent.append(letter)

    async def handler(task):
        await asyncio.gather(*(task.step("send", send, letter) for letter in "abcde"))

    with in_background(worker_for(dsn, handler, concurrency=3)):
        wait_until(lambda: tasks(mend, "state", "failures") == [("succeeded", 0)])
    assert max(seen) == 2 and sorted(sent) == list("abcde")


def test_a_cancelled_task_keeps_its_slot_until_its_handler_ends(mend, dsn):
    mend.call("set_limit", queue="jobs", concurrency=1)
    first = mend.enqueue("jobs", 1)
    mend.enqueue("jobs", 2)
    started, may_end = [], threading.Event()

    def handler(task):
        started.append(task.payload)
        may_end.wait(20)

    with in_background(worker_for(dsn, handler, concurrency=2)):
        wait_until(lambda: started)
        mend.call("cancel", task_id=first)
        claimed_meanwhile = mend.claim("jobs")
        may_end.set()
        wait_until(lambda: started == [1, 2])
    assert not claimed_meanwhile


def test_a_failure_goes_to_the_step_that_raised_it_and_not_to_a_later_one(mend, dsn):
    mend.enqueue("jobs")

    async def raise_after(seconds, message):
        await asyncio.sleep(seconds)
        raise OSError(message)

    async def handler(task):
        await asyncio.gather(
            task.step("mail", raise_after, 0.2, "HTTP 503"), task.step("text", raise_after, 0.5, "HTTP 502")
        )

    worker_for(dsn, handler).run(drain=True)
    assert [(row["step"], row["message"]) for row in mend.view("failures")] == [("mail", "HTTP 503")]


def test_a_db_step_whose_error_is_caught_frees_its_slot(mend, dsn):
    mend.call("set_limit", queue="jobs", step="write", concurrency=1)
    mend.enqueue("jobs")

    def handler(task):
        with suppress(ZeroDivisionError):
            task.db_step("write", lambda conn: 1 // 0)
        return task.db_step("write", lambda conn: "written")

    worker_for(dsn, handler).run(drain=True)
    assert tasks(mend, "state", "result") == [("succeeded", "written")]


def test_a_wait_inside_a_step_does_not_keep_that_steps_slot(mend, dsn, advance):
    mend.call("set_limit", queue="jobs", step="outer", concurrency=1)
    mend.call("set_limit", queue="jobs", step="inner", rate=1, period="1 min")
    mend.enqueue("jobs")

    def handler(task):
        return task.step("outer", lambda: [task.step("inner", str.upper, letter) for letter in "ab"])

    worker = worker_for(dsn, handler)
    worker.run(drain=True)
    advance("1 min")
    worker.run(drain=True)
    assert tasks(mend, "state", "result") == [("succeeded", ["A", "B"])]


@pytest.mark.parametrize("letters", ["a", "ab"])
def test_a_step_inside_another_under_one_limit_does_not_wait_for_ever(mend, dsn, letters):
    for step in "outer", *letters:
        mend.call("set_limit", queue="jobs", step=step, name="api", concurrency=1)
    mend.enqueue("jobs")

    async def handler(task):
        async def outer(letter):
            return await task.step(letter, str.upper, letter)

        return await asyncio.gather(*(task.step("outer", outer, letter) for letter in letters))

    with in_background(worker_for(dsn, handler)):
        wait_until(lambda: tasks(mend, "state", "result") == [("succeeded", [*letters.upper()])])
