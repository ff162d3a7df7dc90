import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal

import pytest

from pg_mend import Cancel, Client, Failure, LeaseLost, Run
from programs import running


@pytest.fixture
def mend(conn):
    conn.execute("create table pages (id int primary key); insert into pages select generate_series(1, 5)")
    client = Client(conn)
    client.call("create_sweep", queue="crawl", source="pages")
    return client


def states(mend):
    rows = sorted(mend.view("tasks", queue="crawl"), key=lambda row: row["key"])
    return [(row["state"], row["attempt"]) for row in rows]


@pytest.mark.parametrize("batch", [1, 3])
def test_an_error_in_one_item_is_recorded_and_the_loop_goes_on(mend, dsn, batch):
    with Run("crawl", dsn, item_cost=0.1, environment="test", batch=batch) as run:
        for item in run:
            with item:
                run.count("seen")
                if item.payload["id"] == 2:
                    item.cost = 0.03
                    raise ValueError("a\0b")
    stats = run.stats
    assert (stats.status, stats.succeeded, stats.failed) == ("partial_success", 4, 1)
    assert (stats.cost, stats.counters, stats.environment) == (Decimal("0.43"), {"seen": 5}, "test")


def test_a_failure_that_cannot_be_recorded_is_logged_and_the_loop_goes_on(mend, conn, dsn, caplog):
    conn.execute("drop function mend.fail")
    with Run("crawl", dsn) as run:
        for item in run:
            with item:
                item.result = 1 / (item.payload["id"] - 1)
    assert run.stats.succeeded == 4
    assert "could not record ZeroDivisionError" in caplog.text
    assert "division by zero" not in caplog.text, "the error's own text may hold a secret"


def test_an_unstorable_result_is_a_failure(mend, dsn):
    with Run("crawl", dsn) as run:
        for item in run:
            with item:
                item.result = "\0"
    assert (run.stats.status, run.stats.failed) == ("failed", 5)


@pytest.mark.parametrize(("message", "reason"), [("HTTP 401", "auth"), ("insufficient_quota", "quota")])
def test_bad_credentials_or_a_spent_quota_stop_the_batch_at_once(mend, dsn, message, reason):
    with Run("crawl", dsn, batch=5) as run:
        for item in run:
            with item:
                raise RuntimeError(message)
    assert (run.stats.stop_reason, len(mend.view("failures"))) == (reason, 1)
    assert states(mend) == [("waiting", 0)] * 5


def test_a_failure_in_the_last_batch_that_the_budget_allows_does_not_stop_it(mend, dsn):
    with Run("crawl", dsn, budget=3, item_cost=1, batch=5) as run:
        for item in run:
            with item:
                item.cost = 1
                raise RuntimeError("boom")
    assert (run.stats.failed, run.stats.skipped_budget) == (3, 2)


def test_items_not_started_go_to_the_next_run(mend, dsn):
    with Run("crawl", dsn, batch=5) as first:
        for item in first:
            with item:
                break
    with Run("crawl", dsn) as second:
        for item in second:
            with item:
                assert item.attempt == 1
    assert (first.stats.succeeded, second.stats.succeeded, mend.view("failures")) == (1, 4, [])


def test_items_waiting_their_turn_keep_their_leases(mend, dsn):
    mend.call("create_queue", queue="crawl", lease="1s")
    with Run("crawl", dsn, batch=5) as run:
        for item in run:
            with item:
                time.sleep(0.4)
                mend.poll()
    assert (run.stats.succeeded, mend.view("failures")) == (5, [])


def test_a_keyboard_interrupt_finishes_the_run_with_no_attempt_spent(mend, dsn):
    with pytest.raises(KeyboardInterrupt), Run("crawl", dsn, batch=2) as run:
        for item in run:
            with item:
                raise KeyboardInterrupt
    assert [row["finished_at"] for row in mend.view("run_stats")] == [run.stats.finished_at]
    assert (run.stats.status, run.stats.stop_reason) == ("failed", "interrupted")
    assert states(mend) == [("waiting", 0)] * 2


JOB = """
import time, pg_mend
with pg_mend.Run("crawl") as run:
    for item in run:
        with item:
            print("started", flush=True)
            time.sleep(600)
"""


def test_sigterm_finishes_the_run_with_no_attempt_spent(mend, db):
    with running(db, sys.executable, "-c", JOB) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(20) == 128 + signal.SIGTERM
    assert mend.view("run_stats")[0]["stop_reason"] == "interrupted"
    assert states(mend) == [("waiting", 0)]


def test_the_blocks_own_error_is_not_hidden_by_a_failure_to_finish(mend, conn, dsn, caplog):
    with pytest.raises(KeyError), Run("crawl", dsn):
        conn.execute("drop function mend.finish_run")
        raise KeyError
    assert "could not finish run" in caplog.text


def test_forgetting_with_item_is_an_error(mend, dsn):
    with pytest.raises(RuntimeError, match="with item"), Run("crawl", dsn) as run:
        list(run)
    assert states(mend) == [("waiting", 0)]


def test_an_item_that_defers_is_charged(mend, dsn):
    mend.call("set_budget", queue="crawl", amount=2, per="1 day")
    with Run("crawl", dsn) as run:
        for item in run:
            with item:
                item.cost = 1
                item.defer("1 hour")
    assert (run.stats.cost, run.stats.stop_reason) == (2, "budget")


def test_an_item_that_is_interrupted_is_charged(mend, dsn):
    with pytest.raises(KeyboardInterrupt), Run("crawl", dsn) as run:
        for item in run:
            with item:
                item.cost = 3
                raise KeyboardInterrupt
    assert run.stats.cost == 3


@pytest.mark.parametrize("item_cost", [None, 1, 3, 10])
@pytest.mark.parametrize("budget", [None, 100])
def test_an_item_that_raises_cancel_is_charged_once(mend, dsn, budget, item_cost):
    with Run("crawl", dsn, budget=budget, item_cost=item_cost) as run:
        for item in run:
            with item:
                item.cost = 3
                raise Cancel("not wanted")
    assert run.stats.cost == 15


@pytest.mark.parametrize(("cost", "charged"), [(0, 0), (None, 10), (-1, 10), ("dear", 10)])
def test_a_cancelled_item_costs_the_estimate_only_if_it_gives_no_valid_cost(mend, dsn, cost, charged):
    with Run("crawl", dsn, item_cost=2) as run:
        for item in run:
            with item:
                item.cost = cost
                raise Cancel
    assert run.stats.cost == charged
    assert {state for state, _ in states(mend)} == {"cancelled"}


def test_the_cost_of_cancelled_items_does_not_swell_the_estimate(mend, dsn):
    with Run("crawl", dsn, budget=5) as run:
        for item in run:
            with item:
                item.cost = 1
                if item.payload["id"] <= 3:
                    raise Cancel
    assert (run.stats.succeeded, run.stats.cost, run.stats.skipped_budget) == (2, 5, 0)


@pytest.mark.parametrize(("cost", "succeeded"), [(None, 5), (0, 5), (0.1, 5), (0.5, 2)])
def test_a_cap_holds_with_no_item_cost_and_a_short_batch_is_not_the_end(mend, dsn, cost, succeeded):
    with Run("crawl", dsn, budget=1, batch=50) as run:
        for item in run:
            with item:
                item.cost = cost
    assert (run.stats.status, run.stats.succeeded) == ("success", succeeded)


def test_a_cap_that_is_set_during_a_batch_stops_it(mend, dsn):
    with Run("crawl", dsn, batch=5) as run:
        for item in run:
            with item:
                item.cost = 1
                mend.call("set_budget", queue="crawl", amount=2, per="1 day")
    assert (run.stats.status, run.stats.cost, run.stats.skipped_budget) == ("success", 2, 3)


def test_runs_at_once_share_a_cap_with_no_item_cost(mend, dsn):
    mend.call("set_budget", queue="crawl", amount=2, per="1 day")

    def crawl(_):
        with Run("crawl", dsn, batch=5) as run:
            for item in run:
                with item:
                    time.sleep(0.2)
                    item.cost = 1
        return run.stats.cost

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(crawl, range(4))) == 2


def test_an_item_that_loses_its_lease_is_charged_once(mend, dsn):
    with Run("crawl", dsn, budget=3, item_cost=1) as run:
        for item in run:
            with item:
                item.cost = 3
                mend.call("cancel", task_id=item.task_id)
    assert (run.stats.cost, run.stats.succeeded) == (3, 0)


@pytest.mark.parametrize("step", [None, "fetch"])
def test_a_run_under_a_limit_does_all_its_rows(mend, dsn, step):
    mend.call("set_limit", queue="crawl", step=step, rate=2)
    with Run("crawl", dsn) as run:
        for item in run:
            with item:
                item.step("fetch", int)
    assert (run.stats.succeeded, run.stats.stop_reason) == (5, None)


@pytest.mark.parametrize("batch", [1, 5])
@pytest.mark.parametrize(("wait", "outcome"), [(1, (6, 5, None)), (3600, (1, 0, "rate_limited"))])
def test_a_short_retry_after_is_waited_out_and_a_long_one_ends_the_run(mend, dsn, batch, wait, outcome):
    calls = 0
    with Run("crawl", dsn, batch=batch) as run:
        for item in run:
            with item:
                calls += 1
                if calls == 1:
                    raise Failure("slow down", "rate_limited", timedelta(seconds=wait))
    assert (calls, run.stats.succeeded, run.stats.stop_reason) == outcome


def test_a_step_after_an_items_block_raises_lease_lost(mend, conn, dsn):
    conn.execute("create table late (id int primary key); insert into late values (1)")
    mend.call("create_sweep", queue="late", source="late")
    with Run("late", dsn) as run:
        for item in run:
            with item:
                pass
            with pytest.raises(LeaseLost):
                item.step("too late", pytest.fail)
    assert run.stats.succeeded == 1
