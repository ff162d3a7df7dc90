"""CALL mend.work(), which commits and so is beyond pgTAP."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest

from harness import OWNER, SUPERUSER, Database, wait_until
from installations import rows, value

WORK = "call mend.work()"
TASKS = "select key, state, attempt from mend.tasks where queue = 'q' order by key"
EFFECTS = "select array(select what from effects order by what)"

Advance = Callable[[str], None]


@pytest.fixture(autouse=True)
def _queue(db: Database, advance: Advance) -> None:
    db.execute("""
        create table effects (what text);
        select mend.create_queue('q'), mend.set_policy('q', jitter => 0);
    """)


def define(db: Database, name: str, body: str, returns: str = "void") -> None:
    db.execute(f"""
        create or replace function {name}(payload jsonb, task jsonb) returns {returns} language plpgsql as $$
        begin {body}; end $$
    """)


def enqueue_three(db: Database, second_does: str) -> None:
    """Tasks a, b and c each leave an effect, and b does something more."""
    body = f"insert into effects values (task ->> 'key'); if task ->> 'key' = 'b' then {second_does}; end if"
    define(db, "handle", body)
    db.execute("select mend.create_queue('q', handler => 'handle')")
    db.execute("select mend.enqueue('q', key => k) from unnest('{a,b,c}'::text[]) k")


def states(db: Database) -> list[str]:
    return [state for _, state, _ in rows(db, TASKS)]


def assert_only_b_failed(db: Database, code: str | None, error_class: str) -> None:
    failures = "select t.key, f.attempt, code, f.class from mend.failures f join mend.tasks t using (task_id)"
    assert rows(db, failures) == [("b", 1, code, error_class)]
    assert states(db) == ["succeeded", "dead" if error_class == "permanent" else "waiting", "succeeded"]
    assert value(db, EFFECTS) == ["a", "c"]


def test_a_handler_gets_the_payload_and_its_value_is_the_result(db: Database) -> None:
    db.execute("""
        create function twice(n jsonb) returns integer language sql as 'select n::integer * 2';
        select mend.create_queue('q', handler => 'twice');
        select mend.enqueue('q', '21'), mend.enqueue('q', '1', run_at => mend.now() + '1 s');
    """)
    db.execute(WORK)
    outcomes = "select state, result from mend.tasks order by task_id"
    assert rows(db, outcomes) == [("succeeded", 42), ("waiting", None)]


def test_a_second_argument_gets_the_task_and_can_defer_it(db: Database, advance: Advance) -> None:
    enqueue_three(db, "perform mend.defer((task -> 'task_id')::bigint, (task -> 'token')::bigint, '1 hour')")
    db.execute(WORK)
    assert states(db) == ["succeeded", "waiting", "succeeded"]
    assert value(db, "select count(*) from mend.failures") == 0

    advance("1 hour")
    db.execute(WORK)
    assert value(db, EFFECTS) == ["a", "b", "b", "c"]


def test_steps_see_earlier_results_and_a_retry_resumes_at_the_one_that_failed(
    db: Database, advance: Advance
) -> None:
    define(db, "one", "insert into effects values ('one'); return 1", "integer")
    define(db, "two", "insert into effects values ('two')")
    define(db, "three", "assert task ->> 'attempt' = '2'; return task -> 'checkpoints'", "jsonb")
    define(db, "sum_up", "return task -> 'checkpoints'", "jsonb")
    db.execute("""
        select mend.set_steps('q', '{1,2,3}', '{one,two,three}'), mend.create_queue('q', handler => 'sum_up');
        select mend.enqueue('q', key => 'a');
    """)

    db.execute(WORK)
    assert rows(db, "select step, code from mend.failures") == [("3", "P0004")]
    advance("2 min")
    db.execute(WORK)

    assert value(db, EFFECTS) == ["one", "two"]
    assert value(db, "select result from mend.tasks") == {"1": 1, "2": None, "3": {"1": 1, "2": None}}


def test_a_step_behind_an_open_breaker_waits_and_spends_nothing(db: Database) -> None:
    for step in "one", "two":
        define(db, step, f"insert into effects values ('{step}')")
    db.execute("""
        select mend.set_steps('q', '{one,two}', '{one,two}'), mend.enqueue('q', key => 'a');
        select mend.set_breaker('q', step => 'two', name => 'bank'), mend.force_breaker('bank', 'open');
    """)
    db.execute(WORK)
    assert rows(db, TASKS) == [("a", "waiting", 0)]
    assert value(db, EFFECTS) == ["one"]


@pytest.mark.parametrize(
    ("code", "error_class"), [("40P01", "transient"), ("23505", "permanent"), ("P0001", "unknown")]
)
def test_an_error_costs_that_task_an_attempt_and_its_sqlstate_is_classified(
    db: Database, code: str, error_class: str
) -> None:
    enqueue_three(db, f"raise 'oh dear' using errcode = '{code}'")
    db.execute(WORK)
    assert_only_b_failed(db, code, error_class)


def test_a_broken_deferred_constraint_costs_that_task_an_attempt(db: Database) -> None:
    db.execute("create table seats (n integer unique deferrable initially deferred)")
    enqueue_three(db, "insert into seats values (1), (1)")
    db.execute(WORK)
    assert_only_b_failed(db, "23505", "permanent")


def test_statement_timeout_costs_that_task_an_attempt_and_ends_the_call(db: Database) -> None:
    enqueue_three(db, "perform pg_sleep(60)")
    with db.connect() as conn:
        # Task a goes first with no limit, so that a slow machine cannot run out of time on it.
        conn.execute("call mend.work(time_limit => '0')")
        conn.execute("set statement_timeout = '2s'")
        conn.execute(WORK)
    assert states(db) == ["succeeded", "waiting", "waiting"]

    db.execute(WORK)
    assert_only_b_failed(db, "57014", "timeout")


def test_a_killed_handler_costs_that_task_an_attempt(db: Database, advance: Advance) -> None:
    enqueue_three(db, "perform pg_terminate_backend(pg_backend_pid())")
    with pytest.raises(psycopg.errors.AdminShutdown):
        db.execute(WORK)
    assert states(db) == ["succeeded", "running", "waiting"]

    advance("5 min")
    db.execute(WORK)
    assert_only_b_failed(db, None, "timeout")


def test_a_task_that_always_kills_its_backend_ends_as_a_dead_letter(db: Database, advance: Advance) -> None:
    enqueue_three(db, "perform pg_terminate_backend(pg_backend_pid())")
    for _ in range(6):
        with suppress(psycopg.errors.AdminShutdown):
            db.execute(WORK)
        advance("5 min")
    assert rows(db, "select key from mend.dead_letters") == [("b",)]
    assert value(db, "select count(*) from mend.failures") == 3


def test_a_handler_that_outlasts_its_lease_runs_once(db: Database, advance: Advance) -> None:
    enqueue_three(db, "perform pg_advisory_xact_lock(1)")
    with ThreadPoolExecutor() as pool, db.connect() as gate:
        gate.execute("select pg_advisory_lock(1)")
        slow = pool.submit(db.execute, WORK)
        wait_until(lambda: rows(db, "select from pg_locks where not granted"))
        for _ in range(2):
            advance("1 hour")
            db.execute("select * from mend.poll()")
            db.execute(WORK)
        gate.execute("select pg_advisory_unlock(1)")
        slow.result()

    assert states(db) == ["succeeded"] * 3
    assert value(db, EFFECTS) == ["a", "b", "c"]
    assert value(db, "select count(*) from mend.failures") == 0


def test_calls_at_once_share_the_tasks(db: Database) -> None:
    enqueue_three(db, "null")
    db.execute("select mend.enqueue('q', key => n::text) from generate_series(1, 97) n")
    with ThreadPoolExecutor() as pool:
        list(pool.map(db.execute, [WORK] * 3))
    assert rows(db, "select count(*), count(distinct what) from effects") == [(100, 100)]


def test_time_limit_ends_the_call_between_tasks(db: Database) -> None:
    enqueue_three(db, "perform test.advance('10 s')")
    db.execute("call mend.work('q', time_limit => '10 s')")
    assert states(db) == ["succeeded", "succeeded", "waiting"]


def test_a_call_inside_a_transaction_block_fails_and_spends_nothing(db: Database) -> None:
    enqueue_three(db, "null")
    with pytest.raises(psycopg.errors.InvalidTransactionTermination), psycopg.connect(db.dsn) as conn:
        conn.execute(WORK)
    assert rows(db, TASKS) == [(key, "waiting", 0) for key in "abc"]


def test_handlers_see_the_logins_search_path(db: Database) -> None:
    enqueue_three(db, "null")
    db.execute(f"""
        create schema app;
        create table app.effects (what text);
        alter role {OWNER} in database {db.name} set search_path = app;
    """)
    db.execute(WORK)
    assert value(db, "select count(*) from app.effects") == 3
    assert value(db, "select count(*) from public.effects") == 0


@pytest.mark.parametrize("change", ["set role tenant", "set local role tenant", "set search_path = nowhere"])
def test_a_handlers_role_and_path_end_with_it(db: Database, change: str) -> None:
    db.execute(f"create role tenant role {OWNER}", SUPERUSER)
    enqueue_three(db, change)
    with db.connect() as conn:
        conn.execute(WORK)
        assert conn.execute("select current_user, current_schema").fetchone() == (OWNER, "public")
    assert states(db) == ["succeeded"] * 3


@pytest.fixture
def alices_task(db: Database) -> None:
    """Alice has registered a handler, and Bob may become her."""
    for role in "alice", "bob":
        db.make_role(role)
        db.execute(f"select mend.grant_access('{role}', 'admin'); grant create on schema public to {role}")
    db.execute("grant alice to bob", SUPERUSER)
    db.execute(
        """
        create function who(jsonb) returns text language sql as 'select session_user::text';
        select mend.create_queue('q', handler => 'who'), mend.enqueue('q', key => 'a');
        """,
        "alice",
    )


@pytest.mark.usefixtures("alices_task")
@pytest.mark.parametrize(
    ("login", "role"),
    [(OWNER, "none"), (SUPERUSER, "none"), ("bob", "none"), ("bob", "alice"), (SUPERUSER, "alice")],
)
def test_a_handler_runs_under_its_registrants_login_alone(db: Database, login: str, role: str) -> None:
    with db.connect(login) as conn:
        conn.execute(f"set role {role}")
        conn.execute(WORK)
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="only by the login alice"):
            conn.execute("call mend.work('q')")
    assert rows(db, TASKS) == [("a", "waiting", 0)]

    db.execute(WORK, "alice")
    assert value(db, "select result from mend.tasks") == "alice"


@pytest.mark.usefixtures("alices_task")
def test_a_handler_does_not_run_with_a_role_that_its_login_has_taken_on(db: Database) -> None:
    db.execute(f"grant {OWNER} to alice", SUPERUSER)
    with db.connect("alice") as conn:
        conn.execute(f"set role {OWNER}")
        conn.execute(WORK)
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="no SET ROLE"):
            conn.execute("call mend.work('q')")
    assert rows(db, TASKS) == [("a", "waiting", 0)]


def test_a_step_waits_for_a_signal_and_the_next_sees_its_payload(db: Database) -> None:
    lease = "(task ->> 'task_id')::bigint, (task ->> 'token')::bigint"
    define(db, "approve", f"perform mend.wait_for({lease}, 'approval')")
    define(db, "pay", "insert into effects values (task #>> '{checkpoints,approval}')")
    db.execute("select mend.set_steps('q', '{approval,pay}', '{approve,pay}'), mend.enqueue('q', key => 'k')")
    db.execute(WORK)
    assert rows(db, TASKS) == [("k", "waiting", 0)]

    db.execute("""select mend.signal('q', 'k', 'approval', '"yes"')""")
    db.execute(WORK)
    assert (rows(db, TASKS), value(db, EFFECTS)) == ([("k", "succeeded", 0)], ["yes"])
