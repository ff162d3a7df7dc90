"""What holds when connections meet.

Tests that take `any_level` run at each isolation level, retrying 40001 and nothing else. Waiting is
judged by locks and never by time: the other transaction stays open until the call has returned.
"""

import random
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal

import psycopg
import pytest

from harness import Database
from races import LEVELS, Caller, Race


@pytest.fixture
def race(db: Database) -> Iterator[Race]:
    with Race(db) as running:
        running.me.run("select mend.create_queue('q')")
        yield running


@pytest.fixture(params=[LEVELS[0], pytest.param(LEVELS[1], marks=pytest.mark.slow), LEVELS[2]])
def any_level(request: pytest.FixtureRequest, race: Race) -> None:
    race.level = request.param


def shuffled(items: object, seed: int) -> list:
    return random.Random(seed).sample(list(items), len(items))


def attach_jobs(race: Race, rows: int) -> None:
    """Failed rows are due again at once, and never run out of attempts."""
    race.me.run("create table jobs (id integer primary key, status text not null default 'pending')")
    race.me.run("insert into jobs select generate_series(1, %s)", rows)
    race.me.run("select mend.attach('jobs', 'jobs')")
    race.me.run("select mend.set_policy('jobs', max_attempts => 1000, delay => '0')")


def half_open(race: Race, queue: str, probes: int) -> None:
    race.me.run("select mend.set_breaker(%s, failures => 1, probes => %s)", queue, probes)
    race.me.fail(race.me.lease(queue)[0])
    race.advance("1 min")
    assert race.me.value("select state from mend.breakers where name = %s", queue) == "half_open"


def create_sweep(race: Race, rows: int) -> None:
    race.me.run("create table stories (id integer primary key, summary text, tried_at timestamptz)")
    race.me.run("insert into stories select generate_series(1, %s)", rows)
    race.me.run("create view todo as select * from stories where summary is null")
    race.me.run("select mend.create_sweep('sweep', 'todo', attempted_at_column => 'tried_at')")


def history(race: Race, queue: str) -> list[tuple]:
    """Each task's key, its count of attempts, and the attempts that its failures record."""
    return race.me.run(
        "select t.key::integer, t.attempt, array_agg(f.attempt order by f.seq) as recorded"
        " from mend.tasks t left join mend.failures f using (task_id)"
        " where t.queue = %s group by t.task_id, t.key, t.attempt order by 1",
        queue,
    )


# Reports and attached tables


@pytest.mark.usefixtures("any_level")
@pytest.mark.parametrize("queue", ["q", "jobs"])
def test_eight_reporters_beside_two_pollers_make_one_task_per_key_and_lose_no_failure(race, queue):
    attach_jobs(race, 10)
    race.me.run("select mend.set_policy('q', max_attempts => 1000, delay => '0')")

    def report(caller: Caller) -> None:
        # All start on the same key, to race at making its task, and then go their own ways.
        for key in [*range(1, 11), *shuffled(range(1, 11), caller.pid)]:
            caller.run("select mend.report_failure(%s, %s, 'boom')", queue, str(key))

    race.beside_pollers(race.callers(8), report)

    assert history(race, queue) == [(key, 16, list(range(1, 17))) for key in range(1, 11)]


@pytest.mark.usefixtures("any_level")
def test_eight_writers_beside_two_pollers_have_every_failed_row_captured_once(race):
    attach_jobs(race, 10)

    def fail_rows(caller: Caller) -> list[int]:
        failed = []
        for key in shuffled([*range(1, 11)] * 2, caller.pid):
            caller.run("update jobs set status = 'running' where id = %s", key)
            failed += caller.column(
                "update jobs set status = 'failed' where id = %s and status <> 'failed' returning id", key
            )
        return failed

    failed = Counter(key for keys in race.beside_pollers(race.callers(8), fail_rows) for key in keys)

    # For those that the trigger left to it.
    race.me.poll()
    assert history(race, "jobs") == [(key, n, list(range(1, n + 1))) for key, n in sorted(failed.items())]
    assert race.me.column("select id from jobs where status = 'failed'") == []


@pytest.mark.usefixtures("any_level")
def test_concurrent_pollers_put_each_row_back_once(race):
    attach_jobs(race, 300)
    race.me.run("update jobs set status = 'failed'")

    def poll_until_idle(caller: Caller) -> int:
        total = 0
        while some := caller.column("select tasks from mend.poll(10) where action = 'requeued'"):
            total += some[0]
        return total

    assert sum(race.together(race.callers(4), poll_until_idle)) == 300
    assert race.me.column("select distinct status from jobs") == ["pending"]


@pytest.mark.parametrize(
    "lock", ["select from jobs where id = 2 for update", "update jobs set status = status where id = 2"]
)
def test_the_poller_passes_over_a_locked_row_and_comes_back_to_it(race, lock):
    attach_jobs(race, 3)
    race.me.run("update jobs set status = 'failed'")
    application = race.in_transaction()
    application.run(lock)

    assert race.me.poll() == {"requeued": 2, "still_failed": 1}
    application.run("commit")
    assert race.me.poll() == {"requeued": 1}
    assert race.me.column("select attempt from mend.tasks") == [1, 1, 1]


def test_locked_rows_do_not_use_up_a_bounded_poll(race):
    attach_jobs(race, 4)
    race.me.run("update jobs set status = 'failed'")
    race.in_transaction().run("select from jobs where id <= 2 for update")

    for _ in range(4):
        race.me.run("select from mend.poll(2)")
        race.advance("1 min")

    assert race.me.column("select id from jobs where status = 'pending' order by id") == [3, 4]


def test_a_locked_table_does_not_stop_the_poller_serving_the_others(race):
    attach_jobs(race, 1)
    race.me.run("create table others (like jobs); select mend.attach('others', 'others')")
    race.me.run("update jobs set status = 'failed'; insert into others values (1, 'failed')")
    race.advance("2 min")
    migration = race.in_transaction()
    migration.run("lock table jobs")

    assert race.me.poll()["requeued"] == 1
    assert race.me.value("select status from others") == "pending"
    migration.run("commit")
    assert race.me.poll() == {"requeued": 1}


def test_a_row_finished_in_an_open_transaction_is_not_put_back(race):
    attach_jobs(race, 1)
    race.me.run("update jobs set status = 'failed'")
    application = race.in_transaction()
    application.run("update jobs set status = 'completed'")

    assert "requeued" not in race.me.poll()
    application.run("commit")
    assert race.me.poll() == {}
    assert race.me.run("select status, state from jobs, mend.tasks") == [("completed", "succeeded")]


def test_a_row_that_fails_while_the_poller_holds_its_task_is_not_forgotten(race):
    attach_jobs(race, 1)
    race.me.run("update jobs set status = 'failed'; update jobs set status = 'running'")
    poller, application = race.in_transaction(), race.caller()
    assert poller.poll() == {"awaiting_outcome": 1}

    application.impatient().run("update jobs set status = 'failed'")
    poller.run("commit")

    assert race.me.poll() == {"failures_seen": 1, "requeued": 1}
    assert history(race, "jobs") == [(1, 2, [1, 2])]


# Keys and leases


@pytest.mark.usefixtures("any_level")
def test_concurrent_enqueues_of_a_key_all_return_its_one_task(race):
    def enqueue(caller: Caller) -> list[int]:
        return [caller.value("select mend.enqueue('q', key => %s)", str(key)) for key in range(25)]

    answers = race.together(race.callers(8), enqueue)

    assert answers == [race.me.column("select task_id from mend.tasks order by key::integer")] * 8


@pytest.mark.parametrize(("ending", "payload"), [("commit", 1), ("rollback", 2)])
def test_an_enqueue_that_meets_an_uncommitted_twin_leaves_one_task(race, ending, payload):
    first, second = race.in_transaction(), race.caller()
    first.run("select mend.enqueue('q', '1', key => 'k')")

    waiting = race.start(second, lambda: second.value("select mend.enqueue('q', '2', key => 'k')"))
    first.run(ending)

    task_id = waiting.result()
    assert race.me.run("select task_id, payload from mend.tasks") == [(task_id, payload)]


@pytest.mark.parametrize("call", ["enqueue('q', key => 'k')", "report_failure('q', 'k', 'boom')"])
def test_a_key_whose_task_is_closing_starts_afresh(race, call):
    race.me.run("select mend.enqueue('q', key => 'k')")
    (task,) = race.me.claim()
    worker, other = race.in_transaction(), race.caller()
    worker.complete(task)

    waiting = race.start(other, lambda: other.run(f"select mend.{call}"))
    worker.run("commit")
    waiting.result()

    assert race.me.column("select state from mend.tasks order by task_id") == ["succeeded", "waiting"]


def test_batches_that_enqueue_the_same_keys_in_opposite_orders_do_not_deadlock(race):
    one, two = race.callers(2)

    def enqueue(caller: Caller) -> dict[str, int]:
        ids = {}
        for batch in range(10):
            keys = [f"{batch}-{n}" for n in range(100)][:: 1 if caller is one else -1]
            query = "select mend.enqueue_many('q', array_fill('1'::jsonb, '{100}'), %s)"
            ids |= zip(keys, caller.column(query, keys), strict=True)
        return ids

    assert (
        race.together([one, two], enqueue) == [dict(race.me.run("select key, task_id from mend.tasks"))] * 2
    )


@pytest.mark.usefixtures("any_level")
def test_concurrent_claims_lease_each_task_once(race):
    ids = race.me.column("select mend.enqueue('q') from generate_series(1, 200)")

    def drain(caller: Caller) -> list[int]:
        claimed = []
        while tasks := caller.claim(most=5):
            claimed += [task.task_id for task in tasks]
        return claimed

    assert sorted(n for claimed in race.together(race.callers(6), drain) for n in claimed) == ids


def test_a_claim_passes_over_tasks_that_an_open_transaction_has_claimed(race):
    first, second = race.me.column("select mend.enqueue('q') from generate_series(1, 2)")
    holder = race.in_transaction()
    holder.claim()

    assert [task.task_id for task in race.me.impatient().claim(most=2)] == [second]
    holder.run("rollback")
    assert [(task.task_id, task.attempt) for task in race.me.claim()] == [(first, 1)]


@pytest.mark.usefixtures("any_level")
def test_of_concurrent_outcomes_under_one_token_exactly_one_counts(race):
    tasks = race.me.lease(count=20)
    callers = race.callers(4)

    def report(caller: Caller) -> list[tuple[int, str]]:
        won = []
        call, state = (caller.complete, "succeeded") if caller in callers[:2] else (caller.fail, "waiting")
        for task in tasks:
            try:
                call(task)
                won.append((task.task_id, state))
            except psycopg.Error as error:
                assert error.sqlstate == "MN001"
        return won

    won = sorted(outcome for outcomes in race.together(callers, report) for outcome in outcomes)

    assert race.me.run("select task_id, state from mend.tasks order by 1") == won
    failed = race.me.column("select task_id from mend.failures order by 1")
    assert failed == [task_id for task_id, state in won if state == "waiting"]


# The watchdog


@pytest.mark.parametrize("watchdog", [Caller.poll, Caller.claim], ids=["poll", "claim"])
@pytest.mark.parametrize(
    ("call", "state"), [("complete(%s, %s)", "succeeded"), ("heartbeat(%s, %s, '1 day')", "running")]
)
def test_the_watchdog_leaves_a_task_whose_worker_is_reporting_in_an_open_transaction(
    race, watchdog, call, state
):
    (task,) = race.me.lease()
    worker = race.in_transaction()
    worker.run(f"select mend.{call}", task.task_id, task.token)
    race.advance("1 hour")

    assert not watchdog(race.me.impatient())
    worker.run("commit")
    assert not watchdog(race.me)
    assert race.me.state(task.task_id) == state
    assert race.me.run("select * from mend.failures") == []


def test_a_completion_that_waited_for_the_watchdog_has_lost_its_lease(race):
    (task,) = race.me.lease()
    race.advance("1 hour")
    poller, worker = race.in_transaction(), race.caller()
    assert poller.poll() == {"expired": 1}

    completing = race.start(worker, lambda: worker.complete(task))
    poller.run("commit")

    assert completing.exception().sqlstate == "MN001"
    assert race.me.run("select state, attempt from mend.tasks") == [("waiting", 1)]


@pytest.mark.usefixtures("any_level")
def test_claims_and_pollers_expire_each_lease_once(race):
    race.me.lease(count=100)
    race.advance("1 hour")

    race.beside_pollers(race.callers(4), lambda caller: [caller.claim(most=5) for _ in range(3)])
    race.me.poll()

    assert race.me.run("select attempt, count(*) as n from mend.failures group by 1") == [(1, 100)]


# Incidents


@pytest.mark.usefixtures("any_level")
def test_concurrent_dead_letters_of_one_cause_make_one_incident_and_one_alert(race):
    def bury(caller: Caller) -> None:
        for n in range(5):
            key = f"{caller.pid}-{n}"
            caller.run("select mend.report_failure('q', %s, %s, class => 'permanent')", key, f"no order {n}")

    race.beside_pollers(race.callers(8), bury)
    race.me.poll()

    assert race.me.run("select state, tasks from mend.incidents") == [("open", 40)]
    assert race.me.alerts() == ["incident"]


def test_transactions_that_open_two_incidents_in_opposite_orders_do_not_deadlock(race):
    a, b, c, d = race.me.lease(count=4)
    one, two = race.in_transaction(), race.in_transaction()
    one.fail(a, "card declined", "permanent")
    two.fail(b, "address unknown", "permanent")

    def go_on(caller: Caller) -> None:
        caller.fail(*((c, "address unknown") if caller is one else (d, "card declined")), "permanent")
        caller.run("commit")

    race.together([one, two], go_on)
    race.me.poll()

    incidents = race.me.run("select message, tasks from mend.incidents order by 1")
    assert incidents == [("address unknown", 2), ("card declined", 2)]
    assert race.me.alerts() == ["incident", "incident"]


def test_a_dead_letter_gets_an_incident_though_the_transaction_opening_it_rolls_back(race):
    a, b = race.me.lease(count=2)
    opener, other = race.in_transaction(), race.caller()
    opener.fail(a, error_class="permanent")

    assert other.impatient().fail(b, error_class="permanent").state == "dead"
    opener.run("rollback")
    race.me.poll()

    assert race.me.run("select state, tasks from mend.incidents") == [("open", 1)]
    assert race.me.alerts() == ["incident"]


def test_an_incident_stays_open_for_a_task_that_joins_as_its_last_one_closes(race):
    a, b = race.me.lease(count=2)
    race.me.fail(a, error_class="permanent")
    joiner = race.in_transaction()
    joiner.fail(b, error_class="permanent")

    race.me.impatient().run("select mend.resolve(%s::bigint[])", [a.task_id])
    joiner.run("commit")

    assert race.me.run("select state, tasks from mend.incidents") == [("open", 1)]


def test_an_incident_closes_though_its_last_two_tasks_close_at_once(race):
    tasks = race.me.lease(count=2)
    for task in tasks:
        race.me.fail(task, error_class="permanent")
    operators = [race.in_transaction().impatient() for _ in tasks]
    for operator, task in zip(operators, tasks, strict=True):
        operator.run("select mend.resolve(%s::bigint[])", [task.task_id])
    for operator in operators:
        operator.run("commit")
    race.me.poll()

    assert race.me.column("select state from mend.incidents") == ["closed"]


@pytest.mark.usefixtures("any_level")
def test_concurrent_redrives_take_each_dead_letter_once(race):
    for task in race.me.lease(count=20):
        race.me.fail(task, error_class="permanent")

    taken = race.together(
        race.callers(4), lambda c: c.value("select mend.redrive(queue => 'q', canary => 2)")
    )

    assert sum(taken) == 20
    assert len(race.me.claim(most=20)) == 2


# Compensation and recovery


def test_a_cancel_that_waited_for_a_checkpoint_undoes_that_step(race):
    race.me.run("select mend.create_queue('undo'), mend.set_compensation('q', 'charge', 'undo')")
    (task,) = race.me.lease()
    worker, operator = race.in_transaction(), race.caller()
    worker.run("select mend.checkpoint(%s, %s, 'charge')", task.task_id, task.token)

    cancelling = race.start(operator, lambda: operator.run("select mend.cancel(%s)", task.task_id))
    worker.run("commit")
    cancelling.result()

    assert [undo.payload["step"] for undo in race.me.claim("undo", 10)] == ["charge"]


def test_cancelling_a_task_as_its_recovery_completes_does_not_deadlock_or_revive_it(race):
    race.me.run("select mend.create_queue('mend_it'), mend.set_recovery('q', 'mend_it')")
    (task,) = race.me.lease()
    race.me.fail(task, error_class="permanent")
    (recovery,) = race.me.claim("mend_it")
    worker, operator = race.in_transaction(), race.in_transaction()
    worker.run("select mend.heartbeat(%s, %s)", recovery.task_id, recovery.token)
    cancelling = race.start(operator, lambda: operator.run("select mend.cancel(%s)", task.task_id))

    def end(caller: Caller) -> None:
        if caller is worker:
            worker.complete(recovery)
        else:
            cancelling.result()
        caller.run("commit")

    race.together([worker, operator], end)

    assert race.me.state(task.task_id) == "cancelled"


# Breakers and retry budgets


def test_batches_on_the_same_tasks_in_opposite_orders_do_not_deadlock(race):
    race.me.run("select mend.create_queue('r')")
    race.me.run(
        "select mend.set_breaker(q, failures => 9999, min_calls => 9999) from unnest('{q,r}'::text[]) q"
    )
    one, two = race.callers(2)

    for _ in range(10):
        tasks = race.me.lease("q", 20) + race.me.lease("r", 20)

        def report(caller: Caller, tasks: list = tasks) -> list[int]:
            batch = tasks if caller is one else tasks[::-1]
            call = (
                "complete_many(%s, %s)"
                if caller is one
                else "fail_many(%s, %s, array_fill('x'::text, '{40}'))"
            )
            query = f"select task_id from mend.{call} where state <> 'lease_lost'"
            return caller.column(query, [t.task_id for t in batch], [t.token for t in batch])

        completed, failed = race.together([one, two], report)
        assert sorted(completed + failed) == [task.task_id for task in tasks]


def test_transactions_that_trip_two_breakers_in_opposite_orders_do_not_wait_for_each_other(race):
    race.me.run("select mend.create_queue('r')")
    race.me.run("select mend.set_breaker(q, failures => 1) from unnest('{q,r}'::text[]) q")
    (q1, q2), (r1, r2) = race.me.lease("q", 2), race.me.lease("r", 2)
    one, two = race.in_transaction().impatient(), race.in_transaction().impatient()

    for caller, task in (one, q1), (two, r2), (one, r1), (two, q2):
        caller.run("select mend.fail_many(%s, %s, '{boom}')", [task.task_id], [task.token])
    one.run("commit")
    two.run("commit")

    assert race.me.run("select name, state from mend.breakers order by 1") == [("q", "open"), ("r", "open")]
    assert race.me.alerts() == ["breaker_opened", "breaker_opened"]


def test_transactions_that_settle_probes_of_two_breakers_in_opposite_orders_do_not_deadlock(race):
    race.me.run("select mend.create_queue('r')")
    half_open(race, "q", probes=2)
    half_open(race, "r", probes=2)
    (q1, q2), (r1, r2) = race.me.lease("q", 2), race.me.lease("r", 2)
    one, two = race.in_transaction(), race.in_transaction()
    one.fail(q1)
    two.fail(r1)

    def go_on(caller: Caller) -> None:
        caller.complete(r2 if caller is one else q2)
        caller.run("commit")

    race.together([one, two], go_on)

    assert [race.me.state(task.task_id) for task in (q2, r2)] == ["succeeded", "succeeded"]


def test_a_claim_does_not_wait_for_a_probe_that_is_failing_in_an_open_transaction(race):
    half_open(race, "q", probes=2)
    (probe,) = race.me.lease()
    race.me.run("select mend.enqueue('q') from generate_series(1, 5)")
    race.in_transaction().fail(probe)

    assert len(race.me.impatient().claim(most=5)) <= 1


@pytest.mark.usefixtures("any_level")
@pytest.mark.parametrize("probes", [1, 3])
def test_twenty_concurrent_claims_admit_only_the_probes(race, probes):
    half_open(race, "q", probes)
    race.me.run("select mend.enqueue('q') from generate_series(1, 100)")

    at_once = sum(map(len, race.together(race.callers(20), lambda caller: caller.claim(most=2))))

    assert at_once >= 1
    assert at_once + len(race.me.claim(most=100)) == probes


@pytest.mark.usefixtures("any_level")
def test_concurrent_steps_behind_a_half_open_breaker_admit_only_the_probe(race):
    race.me.run("select mend.set_breaker('q', 'charge', failures => 1)")
    race.me.run("select mend.fail(%s, %s, 'boom', step => 'charge')", *race.me.lease()[0][:2])
    race.advance("1 min")
    tasks = dict(zip(race.callers(8), race.me.lease(count=8), strict=True))

    query = "select action from mend.begin_step(%s, %s, 'charge')"
    actions = race.together(tasks, lambda caller: caller.value(query, *tasks[caller][:2]))

    assert Counter(actions) == {"run": 1, "wait": 7}


@pytest.mark.usefixtures("any_level")
def test_concurrent_failures_open_a_breaker_with_one_alert(race):
    race.me.run("select mend.set_breaker('q')")
    tasks = {caller: race.me.lease(count=6) for caller in race.callers(6)}

    race.together(tasks, lambda caller: [caller.fail(task) for task in tasks[caller]])

    assert race.me.column("select state from mend.breakers") == ["open"]
    assert race.me.alerts() == ["breaker_opened"]


def test_a_closed_breaker_and_a_retry_budget_make_no_transaction_wait_for_another(race):
    race.me.run(
        "select mend.set_breaker('q'), mend.set_retry_budget('q'), mend.set_policy('q', delay => '0')"
    )
    one, two = race.in_transaction().impatient(), race.in_transaction().impatient()

    for caller in one, two, one, two:
        good, bad = caller.lease(count=2)
        caller.complete(good)
        caller.fail(bad)
        caller.run("select mend.report_success('q', 'never failed')")
        # Near the end of a budget only one transaction takes retries; the other's wait for a later claim.
        for retry in caller.claim():
            caller.complete(retry)
    one.run("commit")
    two.run("commit")
    for retry in race.me.claim(most=10):
        race.me.complete(retry)

    assert race.me.column("select state from mend.tasks") == ["succeeded"] * 8


@pytest.mark.usefixtures("any_level")
def test_concurrent_claims_never_pass_a_retry_budget(race):
    race.me.run("select mend.set_retry_budget('q', min_per_minute => 10)")
    race.me.run("select mend.report_failure('q', n::text, 'boom') from generate_series(1, 100) n")
    race.advance("2 min")

    at_once = race.together(race.callers(8), lambda caller: sum(len(caller.claim(most=2)) for _ in range(5)))

    assert sum(at_once) + len(race.me.claim(most=100)) == 10


def retries_due(race, budget: int) -> None:
    """A budget with so much room that a claim of one takes no lock."""
    race.me.run("select mend.set_retry_budget('q', min_per_minute => %s)", budget)
    race.me.run("select mend.report_failure('q', n::text, 'boom') from generate_series(1, 1100) n")
    race.advance("2 min")


@pytest.mark.parametrize("is_in_flight", [False, True])
def test_a_budgets_retries_are_neither_given_twice_nor_lost(race, is_in_flight):
    retries_due(race, 1000)
    busy, idle = race.in_transaction(), race.callers(1)[0]
    taken = len(idle.claim() + busy.claim())
    if not is_in_flight:
        busy.run("commit")

    taken += len(race.me.claim(most=998))
    if is_in_flight:
        busy.run("commit")
    taken += sum(len(busy.claim()) for _ in range(20))

    assert taken == 1000


def test_cutting_a_retry_budget_holds_at_once_and_blocks_no_worker(race):
    retries_due(race, 5000)
    worker, admin = race.in_transaction().impatient(), race.in_transaction().impatient()
    (task,) = worker.claim()

    admin.run("select mend.set_retry_budget('q', ratio => 0, min_per_minute => 0)")
    worker.complete(task)
    worker.run("commit")
    admin.run("commit")

    assert worker.claim() == []


# Sweeps


def sweep(caller: Caller) -> list[int]:
    """One whole run, in which every fifth row fails. Returns the rows that it was given."""
    run = caller.value("select mend.start_run('sweep', item_cost => 0.03)")
    given = []
    while items := caller.run("select * from mend.next_items(%s, 4)", run):
        for item in items:
            given.append(int(item.key))
            if given[-1] % 5:
                caller.run("update stories set summary = 'done' where id = %s", given[-1])
                caller.complete(item)
            else:
                caller.run("select mend.fail(%s, %s, 'boom', cost => 0.03)", item.task_id, item.token)
    caller.run("select mend.finish_run(%s)", run)
    return given


@pytest.mark.usefixtures("any_level")
def test_concurrent_runs_never_share_a_row(race):
    create_sweep(race, 100)

    given = race.beside_pollers(race.callers(5), sweep)

    assert sorted(row for rows in given for row in rows) == list(range(1, 101))
    assert race.me.run("select sum(succeeded) as good, sum(failed) as bad from mend.run_stats") == [(80, 20)]


@pytest.mark.usefixtures("any_level")
def test_concurrent_runs_never_pass_the_sweeps_budget(race):
    create_sweep(race, 100)
    race.me.run("select mend.set_budget('sweep', 1, '1 day')")

    given = race.together(race.callers(5), sweep)

    assert sum(map(len, given)) == 33
    assert race.me.value("select sum(cost) from mend.run_stats") == Decimal("0.99")


@pytest.mark.usefixtures("any_level")
def test_workers_that_share_a_run_never_pass_its_budget(race):
    create_sweep(race, 100)
    run = race.me.value("select mend.start_run('sweep', budget => 20, item_cost => 1)")

    given = race.together(race.callers(6), lambda c: c.column("select key from mend.next_items(%s, 7)", run))

    assert sorted(int(key) for keys in given for key in keys) == list(range(1, 21))


def test_finishing_a_run_as_one_of_its_items_completes_does_not_deadlock(race):
    create_sweep(race, 2)
    run = race.me.value("select mend.start_run('sweep')")
    _lapsed, live = race.me.run("select * from mend.next_items(%s, 2)", run)
    race.me.run("select mend.heartbeat(%s, %s, '1 day')", live.task_id, live.token)
    race.advance("10 min")
    worker, finisher = race.in_transaction(), race.caller()
    worker.run("select mend.checkpoint(%s, %s, 'fetch')", live.task_id, live.token)

    finishing = race.start(finisher, lambda: finisher.run("select mend.finish_run(%s)", run))
    worker.complete(live)
    worker.run("commit")
    finishing.result()

    assert race.me.run("select succeeded, failed from mend.run_stats") == [(1, 1)]


def test_handing_out_a_row_that_a_worker_has_locked_does_not_deadlock(race):
    create_sweep(race, 2)
    run = race.me.value("select mend.start_run('sweep')")
    (item,) = race.me.run("select * from mend.next_items(%s)", run)
    worker, other = race.in_transaction(), race.caller()
    worker.run("update stories set summary = case id when 1 then 'done' end")

    handing = race.start(other, lambda: other.run("select * from mend.next_items(%s)", run))
    worker.complete(item)
    worker.run("commit")
    handing.result()

    assert race.me.state(item.task_id) == "succeeded"


# Notifications


def listen(race: Race, *queues: str) -> Caller:
    listener = race.caller()
    for channel in ["the_end", *(listener.value("select mend.channel(%s)", queue) for queue in queues)]:
        listener.run(f'listen "{channel}"')
    return listener


def heard(race: Race, listener: Caller) -> list[tuple[str, str]]:
    """Everything sent so far. Notifications come in the order of their commits, so none can be late."""
    race.me.run("notify the_end")
    notes = []
    for note in listener.conn.notifies():
        if note.channel == "the_end":
            break
        notes.append((note.channel, note.payload))
    return notes


def test_a_transaction_sends_one_empty_notification_for_each_queue(race):
    race.me.run("select mend.create_queue('r'), mend.create_queue('idle')")
    listener = listen(race, "q", "r", "idle")
    producer = race.in_transaction()
    for queue in "q", "r", "q":
        producer.run(
            "select mend.enqueue(%s, to_jsonb(repeat('x', 20000))) from generate_series(1, 5)", queue
        )
        producer.run("select mend.enqueue_many(%s, '{1,2,3}')", queue)
        producer.run("select mend.defer(%s, %s, '0')", *producer.claim(queue)[0][:2])

    assert heard(race, listener) == []
    producer.run("commit")
    assert heard(race, listener) == [(race.me.value("select mend.channel(%s)", q), "") for q in ("q", "r")]


def test_notifications_can_be_switched_off_and_on_again(race):
    listener = listen(race, "q")
    race.me.run("select mend.create_queue('q', notify => false)")
    race.me.run("select mend.enqueue('q')")

    assert heard(race, listener) == []
    assert race.me.value("select mend.channel('q')") is None

    race.me.run("select mend.create_queue('q', notify => true)")
    heard(race, listener)
    race.me.run("select mend.enqueue('q')")
    assert len(heard(race, listener)) == 1


# Waiting is not failing


def test_defers_count_nothing_up_so_a_failure_then_costs_one_attempt_and_gets_the_first_wait(conn):
    conn.execute("select mend.create_queue('q'), mend.set_policy('q', jitter => 0), mend.enqueue('q')")
    defers = """
        do $$
        declare
            t mend.claimed;
        begin
            for n in 1 .. 200 loop
                select * into strict t from mend.claim('q');
                perform mend.defer(t.task_id, t.token, '0');
                commit;
            end loop;
        end $$
    """
    # What does not grow cannot overflow, however often the task is put off.
    numbers = """
        select jsonb_path_query_array(jsonb_build_array(t, l), 'strict $.** ? (@.type() == "number")')
        from mend._task t, mend._no_progress l
    """
    conn.execute(defers)
    [before] = conn.execute(numbers).fetchall()
    conn.execute(defers)
    assert conn.execute(numbers).fetchall() == [before]

    conn.execute("select mend.fail(task_id, token, 'boom') from mend.claim('q')")

    assert conn.execute("select state, attempt from mend.tasks").fetchall() == [("waiting", 1)]
    assert conn.execute("select retry_at - failed_at from mend.failures").fetchall() == [
        (timedelta(minutes=2),)
    ]
