"""A resumed handler takes the path that it took before, or fails and says why."""

import asyncio
import io
import itertools
import subprocess
import time
import urllib.error
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from functools import partial

import httpx
import psycopg
import pydantic
import pytest
import requests

from pg_mend import Client, Failure, Run
from workers import tasks, worker_for


@pytest.fixture
def mend(conn):
    client = Client(conn)
    client.call("create_queue", queue="jobs")
    client.call("set_policy", queue="jobs", delay="0")
    client.enqueue("jobs", key="k")
    return client


@pytest.fixture
def finish(mend, dsn, advance):
    """Runs a handler through its sleeps, and returns the task's state and result."""

    def run(handler, rounds=3):
        for _ in range(rounds):
            worker_for(dsn, handler).run(drain=True)
            advance("2 min")
        return tasks(mend, "state", "result")[0]

    return run


class Service:
    """Records each call that it takes. It raises the errors that it is given for a value first."""

    def __init__(self, **errors):
        self._errors, self._done = errors, []

    def __call__(self, value, *_):
        if self._errors.get(value):
            raise self._errors[value].pop(0)
        self._done.append(value)
        return f"done {value}"

    def done(self):
        return self._done


def refusals(count=1):
    return [OSError("HTTP 503") for _ in range(count)]


class Declined(Exception):
    def __init__(self, *, code, api_key):
        super().__init__(f"declined: {code}")
        self.code, self.api_key, self.response = code, api_key, requests.Response()
        self.response.status_code, self.response._content = 402, b'{"retry": false}'


def test_a_caught_error_is_raised_again_with_its_class_and_data_but_no_secret(mend, conn, finish):
    pay, seen = Service(card=[Declined(code="lost_card", api_key="hunter2")]), []

    def handler(task):
        try:
            task.step("card", pay, "card")
        except Declined as error:
            seen.append((str(error), error.code, error.response.status_code, error.response.json()))
            task.step("invoice", pay, "invoice")
        task.sleep("rest", 60)

    assert finish(handler)[0] == "succeeded"
    assert pay.done() == ["invoice"]
    assert seen == [("declined: lost_card", "lost_card", 402, {"retry": False})] * 2
    assert "hunter2" not in str(conn.execute("select error from mend._step_call").fetchall())


class Why(Enum):
    FUNDS = 1


def refuse_with_httpx(_):
    request = httpx.Request("GET", "http://shop/cards")
    httpx.Response(402, json={"code": "lost"}, headers={"X-Id": "7"}, request=request).raise_for_status()


def refuse_with_requests(_):
    response = requests.Response()
    response.status_code, response._content, response.headers["X-Id"] = 402, b'{"code": "lost"}', "7"
    response.raise_for_status()


def throw(error):
    raise error


def read_response(error):
    response = error.response
    return response.status_code, response.json()["code"], response.headers["x-id"], bool(response)


# For each kind of error, what raises it, given a connection, and what an `except` block reads of it.
ERRORS = {
    "os": (lambda _: open("/no/such/file"), lambda e: (e.errno, e.strerror)),  # noqa: SIM115
    "urllib": (
        lambda _: throw(
            urllib.error.HTTPError("http://shop", 404, "", {}, io.BufferedReader(io.BytesIO(b"no")))
        ),
        lambda e: (e.code, e.read()),
    ),
    "psycopg": (
        lambda conn: conn.execute("create table t (n int primary key); insert into t values (1), (1)"),
        lambda e: (e.sqlstate, e.diag.constraint_name),
    ),
    "httpx": (refuse_with_httpx, lambda e: (*read_response(e), e.request.url.path)),
    "requests": (refuse_with_requests, read_response),
    "subprocess": (
        lambda _: subprocess.run("echo no; exit 3", shell=True, check=True, capture_output=True),
        lambda e: (e.returncode, e.stdout),
    ),
    "pydantic": (
        lambda _: pydantic.TypeAdapter(list[int]).validate_python(["x"]),
        lambda e: [(line["type"], line["loc"], line["msg"]) for line in e.errors()],
    ),
    "enum": (lambda _: throw(KeyError(Why.FUNDS, "a")), lambda e: e.args),
}


@pytest.mark.parametrize("kind", ERRORS)
def test_common_errors_come_back_as_they_were(finish, kind):
    (fail, read), raised, seen = ERRORS[kind], [], []

    def handler(task):
        try:
            task.db_step("call", fail)
        except Exception as error:
            raised.append(error)
            seen.append(read(error))
        task.sleep("rest", 60)

    assert (finish(handler)[0], seen) == ("succeeded", [seen[0]] * 2)
    assert isinstance(raised[1], type(raised[0])) and raised[1].__notes__


@pytest.mark.parametrize(
    "reads", [lambda held: held is KeyError, lambda held: held.__name__], ids=["is", "read"]
)
def test_a_copy_of_an_error_that_lacks_something_does_not_change_the_path_in_silence(mend, finish, reads):
    call = Service(card=[OSError(KeyError)])

    def handler(task):
        try:
            task.step("card", call, "card")
        except OSError as error:
            choice = "invoice" if reads(error.args[0]) in (True, "KeyError") else "block"
            task.step(choice, call, choice)
        task.sleep("rest", 60)

    assert (finish(handler)[0], call.done()) == ("dead", ["invoice"])
    assert any(words in mend.view("dead_letters")[0]["message"] for words in ("not invoice", "not be saved"))


ENDINGS = {
    "from": lambda task, error: exec("raise RuntimeError() from error"),
    "its words": lambda task, error: throw(RuntimeError(f"it failed: {error}")),
    "Failure": lambda task, error: throw(Failure("later")),
    "defer": lambda task, error: task.defer(0),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_error_that_ends_the_attempt_after_a_cleanup_step_is_tried_again(finish, ending):
    call = Service(a=refusals(2))

    def handler(task):
        try:
            task.step("work", call, "a")
        except OSError as error:
            task.step("tell", call, "told")
            ENDINGS[ending](task, error)

    assert (finish(handler)[0], call.done()) == ("succeeded", ["told", "a"])


def test_a_fallback_that_is_in_doubt_is_retried_in_place_of_the_first_choice(finish):
    pay = Service(card=[OSError("HTTP 500")], invoice=[OSError("HTTP 500")])

    def handler(task):
        try:
            task.step("card", pay, "card")
        except OSError:
            task.step("invoice", pay, "invoice")

    assert (finish(handler)[0], pay.done()) == ("succeeded", ["invoice"])


def test_a_fallback_under_the_same_name_has_a_key_of_its_own(finish):
    keys = []

    def handler(task):
        def pay(means):
            keys.append(task.idempotency_key)
            assert means == "invoice"

        try:
            task.step("pay", lambda: pay("card"))
        except AssertionError:
            task.step("pay", lambda: pay("invoice"))
        task.sleep("rest", 60)

    assert (finish(handler)[0], len(keys), len({*keys})) == ("succeeded", 2, 2)


def test_an_error_that_was_only_retried_is_not_raised_again(finish):
    call, caught = Service(a=refusals(2)), []

    def handler(task):
        for item in "ab":
            while True:
                try:
                    task.step("work", call, item, 10**5000)
                    break
                except OSError as error:
                    caught.append(error)
        task.sleep("rest", 60)

    assert (finish(handler)[0], call.done(), len(caught)) == ("succeeded", ["a", "b"], 2)


def test_a_race_between_steps_has_the_same_winner_in_every_attempt(finish):
    winners = []

    async def handler(task):
        racers = [asyncio.ensure_future(task.step(n, asyncio.sleep, s, n)) for n, s in (("a", 0.4), ("b", 0))]
        winners.append(await next(asyncio.as_completed(racers)))
        await asyncio.gather(*racers)
        await task.sleep("rest", 60)

    assert (finish(handler)[0], winners) == ("succeeded", ["b", "b"])


def test_a_fallback_that_fails_without_happening_lets_the_first_choice_be_tried_again(finish):
    pay = Service(card=refusals(), invoice=refusals())

    def handler(task):
        try:
            task.step("card", pay, "card")
        except OSError:
            task.step("invoice", pay, "invoice")

    assert (finish(handler)[0], pay.done()) == ("succeeded", ["card"])


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_retry_loop_with_sleeps_makes_each_try_once_under_one_key(finish, is_nested):
    keys = []

    def handler(task):
        def call():
            keys.append(task.idempotency_key)
            assert len(keys) == 4

        while True:
            with suppress(AssertionError):
                return task.step("outer", task.step, "call", call) if is_nested else task.step("call", call)
            task.sleep("back off", 60)

    assert (finish(handler, 5)[0], len(keys), len({*keys})) == ("succeeded", 4, 1)


@dataclass
class Person:
    name: str


STYLES = {
    "argument": lambda task, send, to: task.step("send", send, to),
    "lambda": lambda task, send, to: task.step("send", lambda: send(to)),
    "partial": lambda task, send, to: task.step("send", partial(send, to)),
    "both": lambda task, send, to: task.step("send", lambda subject: send(to, subject), "Hello"),
    "clock": lambda task, send, to: task.step("send", send, to, time.time()),
    "object": lambda task, send, to: task.step("send", lambda p, _: send(p.name), Person(to), task),
}


@pytest.mark.parametrize(
    ("style", "order"),
    [*itertools.product(STYLES, ["cab"]), *itertools.product(["argument"], ["dcba", "adbc", "bdca"])],
)
def test_a_loop_in_another_order_does_each_item_once(finish, style, order):
    send, orders = Service(c=refusals()), iter(["abc"])

    def handler(task):
        return {to: STYLES[style](task, send, to) for to in next(orders, order)}

    assert finish(handler, 1) == ("succeeded", {to: f"done {to}" for to in order})
    assert sorted(send.done()) == sorted(order)


def test_a_call_that_a_deploy_adds_is_named_and_then_made(mend, dsn, finish):
    send = Service()
    finish(lambda task: [task.step("send", send, "ann"), task.sleep("rest", 60)], 1)
    assert finish(lambda task: [task.step("send", send, to) for to in ("boss", "ann")])[0] == "succeeded"
    assert send.done() == ["ann", "boss"]
    assert "calls 1 and 2 of send" in mend.view("failures")[0]["message"]


def test_a_step_that_was_given_another_calls_result_fails_the_task_even_attempts_later(mend, finish):
    call, orders = Service(), iter(["a", "b"])

    def handler(task):
        for item in next(orders, "ab"):
            task.step(f"ship {item}", call, task.step("charge", call, item))
        task.sleep("rest", 200)

    finish(handler, 1)
    mend.call("run_now", task_ids=[tasks(mend, "task_id")[0][0]])
    finish(lambda task: [handler(task), task.sleep("again", 60)], 1)
    assert finish(handler)[0] == "dead"
    assert "step ship b ran since" in mend.view("dead_letters")[0]["message"]


@pytest.mark.parametrize(
    "varying", [lambda task: time.time_ns(), lambda task: task.attempt], ids=["time", "attempt"]
)
def test_arguments_that_change_between_attempts_go_by_position(finish, varying):
    call, starts = Service(), itertools.count()

    def handler(task):
        is_failing = next(starts) % 2
        for _ in range(4):
            task.step("log", call, "x", varying(task))
            task.sleep("rest", 60)
        assert not is_failing

    assert (finish(handler, 6)[0], len(call.done())) == ("succeeded", 4)


@pytest.mark.parametrize("varies", [False, True])
def test_a_loop_of_sleeps_takes_statements_in_step_with_its_length(finish, monkeypatch, varies):
    statements, execute = [], psycopg.Cursor.execute

    def counted(cursor, query, *args, **kwargs):
        statements.append(query)
        return execute(cursor, query, *args, **kwargs)

    def handler(task):
        for _ in range(20):
            with suppress(ZeroDivisionError):
                task.step("poll", divmod, 1, 0)
            task.step("check", str, varies and time.time_ns())
            task.sleep("rest", 60)

    monkeypatch.setattr(psycopg.Cursor, "execute", counted)
    assert finish(handler, 21)[0] == "succeeded"
    assert sum("start_step" in str(query) for query in statements) <= 20 * 5


def test_parallel_branches_that_were_at_different_steps_keep_their_own_results(finish):
    call, attempts = Service(), itertools.count()

    async def handler(task):
        is_first = not next(attempts)

        async def branch(item):
            charge = await task.step("charge", call, item)
            if is_first and item == "a":
                await asyncio.sleep(0.2)
                raise OSError("HTTP 503")
            return await task.step("tell", call, await task.step("ship", call, charge))

        return await asyncio.gather(*map(branch, "ab"))

    assert finish(handler, 1) == ("succeeded", ["done done done a", "done done done b"])
    assert len(call.done()) == 6


def test_all_the_branches_that_failed_are_tried_again_together(mend, finish):
    call = Service(**{item: refusals() for item in "aceg"})

    def handler(task):
        with ThreadPoolExecutor(1) as pool:
            return [f.result() for f in [pool.submit(task.step, "send", call, item) for item in "abcdefgh"]]

    assert (finish(handler, 1)[0], tasks(mend, "failures")) == ("succeeded", [(1,)])


@pytest.mark.parametrize("is_async", [False, True])
def test_a_task_is_not_given_back_while_one_of_its_steps_runs(mend, finish, is_async):
    states = []

    def slow():
        time.sleep(0.3)
        states.extend(tasks(mend, "state"))

    def threaded(task):
        with ThreadPoolExecutor(2) as pool:
            return [
                f.result() for f in (pool.submit(task.step, "slow", slow), pool.submit(task.sleep, "z", 60))
            ]

    async def gathered(task):
        await asyncio.gather(task.sleep("z", 60), task.step("slow", asyncio.to_thread, slow))

    assert (finish(gathered if is_async else threaded)[0], states) == ("succeeded", [("running",)])


def test_a_branch_that_keeps_failing_beside_a_sleep_runs_out_of_attempts(finish):
    async def handler(task):
        await asyncio.gather(task.sleep("rest", "1 day"), task.step("bad", divmod, 1, 0))

    assert finish(handler, 1)[0] == "dead"


@pytest.mark.parametrize("sent", [["yes"], ["no"], ["yes", "no"], ["no", "yes"]], ids=" then ".join)
def test_the_first_of_several_signals_wins_in_every_attempt(mend, finish, sent):
    winners = []

    async def handler(task):
        waits = {asyncio.ensure_future(task.wait(name, "1 day")): name for name in ("yes", "no")}
        done, rest = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for loser in rest:
            loser.cancel()
        winners.extend(waits[winner] for winner in done if winner.result())
        await task.sleep("rest", 60)

    finish(handler, 1)
    for name in sent:
        mend.signal("jobs", "k", name, True)
    assert (finish(handler)[0], winners) == ("succeeded", [sent[0]] * 2)


def test_a_step_that_the_handler_timed_out_is_not_run_after_its_fallback(finish):
    calls = []

    async def handler(task):
        async def card():
            calls.append("card")
            await asyncio.sleep(5)

        try:
            await asyncio.wait_for(task.step("card", card), 0.3)
        except asyncio.TimeoutError:
            await task.step("invoice", calls.append, "invoice")
        await task.sleep("rest", 60)

    assert (finish(handler)[0], calls) == ("succeeded", ["card", "invoice"])


def test_a_redrive_does_again_only_the_steps_that_were_made_from_an_undone_one(mend, finish):
    mend.call("create_queue", queue="undo")
    mend.call("set_compensation", queue="jobs", step="charge", undo_queue="undo")
    call, charges = Service(ship=[OSError("HTTP 422")]), itertools.count(1)

    def handler(task):
        charge = task.step("charge", next, charges)
        task.wait("approval")
        task.step("invoice", call, f"invoice {charge}")
        task.step("thank", call, "thanks")
        task.step("ship", call, "ship")

    mend.signal("jobs", "k", "approval")
    finish(handler, 1)
    mend.complete(*mend.claim("undo"))
    mend.call("redrive", queue="jobs")
    assert (finish(handler)[0], call.done()) == ("succeeded", ["invoice 1", "thanks", "invoice 2", "ship"])


def test_a_task_that_begin_step_began_resumes_by_position(mend, finish):
    [task], send = mend.claim("jobs"), Service()
    for step in "send", "send#2":
        mend.checkpoint(task, step, "earlier")
    mend.release([task])
    assert finish(lambda task: [task.step("send", send, to) for to in "abc"])[1] == ["earlier"] * 2 + [
        "done c"
    ]


def test_a_sweeps_item_replays_a_caught_error_and_retries_one_that_it_raised_again(mend, conn, dsn, advance):
    conn.execute("create table bills as select 1 as id")
    mend.call("create_sweep", queue="bills", source="bills")
    call = Service(card=refusals(), ship=refusals())
    for _ in range(2):
        with Run("bills", dsn) as run:
            for item in run:
                with item:
                    try:
                        item.step("card", call, "card")
                    except OSError:
                        item.step("invoice", call, "invoice")
                    try:
                        item.step("ship", call, "ship")
                    except OSError:
                        item.step("tell", call, "told")
                        raise
        advance("1 day")
    assert call.done() == ["invoice", "told", "ship"]
