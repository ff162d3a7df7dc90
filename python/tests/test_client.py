import asyncio
import multiprocessing
import re
import subprocess
import sys
from dataclasses import FrozenInstanceError
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import psycopg
import pytest
from psycopg.rows import dict_row, scalar_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool
from sqlalchemy import create_engine
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

import pg_mend
from harness import ROOT, SUPERUSER
from pg_mend import AsyncClient, Client, Failure
from programs import environment


@pytest.fixture
def mend(conn):
    client = Client(conn)
    client.call("create_queue", queue="mail")
    return client


def test_a_task_goes_from_enqueue_to_complete(mend):
    task_id = mend.enqueue("mail", {"to": "ann"}, key="welcome", org="acme")
    [task] = mend.claim("mail", lease="90s")
    assert (task.task_id, task.key, task.payload, task.org) == (task_id, "welcome", {"to": "ann"}, "acme")
    assert task.lease == timedelta(seconds=90)
    with pytest.raises(FrozenInstanceError):
        task.token = 0
    mend.complete(task, ["sent"], cost=0.1)
    [row] = mend.view("tasks", task_id=task_id)
    assert (row["state"], row["result"], row["cost"]) == ("succeeded", ["sent"], Decimal("0.1"))


def test_any_json_value_is_a_payload(mend):
    payloads = ["text", "", 0, False, [], [1, "é"], {"a": None}, "50% {of} \\ '\"", None]
    ids = mend.enqueue_many("mail", payloads) + [mend.enqueue("mail", payload) for payload in payloads]
    claimed = {task.task_id: task.payload for task in mend.claim("mail", 100)}
    assert [claimed[task_id] for task_id in ids] == payloads * 2
    assert mend.enqueue_many("mail", []) == []


def test_a_call_joins_the_callers_transaction(mend, dsn):
    with psycopg.connect(dsn) as own:
        Client(own).enqueue("mail")
        own.rollback()
        Client(own).enqueue("mail")
        assert mend.summary("mail").waiting == 0
    assert mend.summary("mail").waiting == 1


@pytest.mark.parametrize(
    "options",
    [
        {"row_factory": dict_row, "cursor_factory": psycopg.ClientCursor},
        {"row_factory": scalar_row, "cursor_factory": psycopg.RawCursor},
        {"options": "-c datestyle=German -c intervalstyle=iso_8601 -c search_path="},
    ],
)
def test_the_connections_factories_and_styles_make_no_difference(mend, dsn, options):
    mend.enqueue("mail")
    with psycopg.connect(dsn, **options) as own:
        [task] = Client(own).claim("mail")
        outcome = Client(own).fail(task, "HTTP 503")
    assert task.lease == timedelta(minutes=5)
    assert outcome.retry_at > datetime.now(timezone.utc)


def test_each_call_commits_on_a_pool_a_dsn_or_the_pg_variables(mend, db, monkeypatch):
    for name in "PGHOST", "PGDATABASE", "PGUSER":
        monkeypatch.setenv(name, environment(db)[name])
    monkeypatch.setenv("PGPORT", "5432")
    with ConnectionPool(db.dsn, min_size=1) as pool:
        for count, source in enumerate([pool, db.dsn, ""], 1):
            with Client(source) as client:
                client.enqueue("mail")
                assert mend.summary("mail").waiting == count


def test_repeated_calls_leave_nothing_on_the_connection(mend, conn):
    for _ in range(10):
        mend.enqueue("mail")
    assert conn.execute("select * from pg_prepared_statements").fetchall() == []


def test_a_client_on_a_dsn_reconnects_after_the_call_that_failed(mend, conn, dsn):
    with Client(dsn) as client:
        client.enqueue("mail")
        conn.execute(
            "select pg_terminate_backend(pid, 5000) from pg_stat_activity where application_name = 'pg_mend'"
        )
        with pytest.raises(psycopg.OperationalError):
            client.enqueue("mail")
        assert client.summary().waiting == 1


def test_a_call_commits_or_rolls_back_with_sqlalchemy(mend, dsn):
    engine = create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(dsn))
    for count, opened in enumerate([Session(engine), engine.connect()]):
        with opened as own:
            client = Client(own)
            client.enqueue("mail")
            own.rollback()
            client.enqueue("mail")
            assert mend.summary().waiting == count
            own.commit()
        assert mend.summary().waiting == count + 1
    engine.dispose()


def test_an_async_client_joins_a_transaction_or_commits_each_call(mend, dsn):
    async def main():
        connect = psycopg.AsyncConnection.connect
        engine = create_async_engine("postgresql+psycopg://", async_creator=lambda: connect(dsn))
        for count, own in enumerate([await connect(dsn), AsyncSession(engine), await engine.connect()]):
            await AsyncClient(own).enqueue("mail")
            await own.rollback()
            await AsyncClient(own).enqueue("mail")
            assert mend.summary().waiting == count
            await own.commit()
            await own.close()
        await engine.dispose()
        async with AsyncConnectionPool(dsn, min_size=1, open=False) as pool, AsyncClient(dsn) as client:
            await AsyncClient(pool).enqueue("mail")
            await asyncio.gather(*(client.enqueue("mail") for _ in range(20)))
            with pytest.raises(pg_mend.NotFound):
                await client.enqueue("male")

    asyncio.run(main())
    assert mend.summary().waiting == 24


def test_both_clients_have_the_same_methods():
    assert {name for name in {*dir(Client)} ^ {*dir(AsyncClient)} if name[0] != "_"} == {"connection"}


def test_a_forked_child_has_its_own_connection(mend, dsn):
    def backend():
        with client.connection() as own:
            return own.info.backend_pid

    def child(number):
        answers.put(
            (backend(), {f"{number}-{n}": client.enqueue("mail", key=f"{number}-{n}") for n in range(9)})
        )
        client.close()

    context = multiprocessing.get_context("fork")
    answers = context.SimpleQueue()
    with Client(dsn, timeout=60) as client:
        client.summary()
        parents = backend()
        children = [context.Process(target=child, args=[number]) for number in range(2)]
        [process.start() for process in children]
        [process.join() for process in children]
        assert [process.exitcode for process in children] == [0, 0]
        (one, ids), (other, more_ids) = answers.get(), answers.get()
        assert {row["key"]: row["task_id"] for row in client.view("tasks")} == ids | more_ids
        assert backend() == parents and len({one, other, parents}) == 3


def test_a_number_serves_as_a_key_or_as_seconds(mend, advance):
    mend.enqueue("mail", key=17)
    [task] = mend.claim("mail", lease=0.5)
    assert (task.key, task.lease) == ("17", timedelta(seconds=0.5))
    outcome = mend.fail(task, Failure("slow down", retry_after=3000))
    assert outcome.retry_at - mend.value("now") >= timedelta(seconds=3000)


def test_a_pool_can_run_sql_handlers_and_gets_its_connection_back_as_it_was(mend, conn, dsn):
    conn.execute("create function echo(jsonb) returns jsonb language sql as 'select $1'")
    mend.call("create_queue", queue="echo", handler="echo")
    mend.enqueue("echo", 7)
    with ConnectionPool(dsn, min_size=1) as pool:
        Client(pool).call("work")
        with pool.connection() as own:
            assert not own.autocommit
    assert mend.summary("echo").succeeded == 1


def test_a_payload_that_is_not_used_is_logged_once_and_not_repeated(mend, caplog):
    first = mend.enqueue("mail", {"to": "ann"}, key="k")
    assert mend.enqueue("mail", {"to": "ann"}, key="k") == mend.enqueue("mail", key="k") == first
    assert caplog.messages == []
    assert mend.enqueue("mail", {"to": "bob"}, key="k") == first
    mend.enqueue_many("mail", ["cy"] * 8 + ["cy", "di"], keys=["k"] * 8 + ["new", "new"])
    one, many = caplog.messages
    assert "payload was not used" in one and f"task {first}." in one and "and 4 more" in many
    assert "ann" not in one and "bob" not in one


def test_a_resolved_key_is_not_run_again_within_the_time(mend, caplog):
    ids = [mend.report_failure("mail", key, "no", class_="permanent").task_id for key in "ab"]
    mend.call("resolve", task_ids=ids[:1]), mend.call("resolve", task_ids=ids[1:], status="wontfix")
    assert mend.enqueue("mail", key="a", once_within="1 day") == ids[0]
    assert mend.enqueue("mail", key="b", once_within="1 day") not in ids
    assert ["was resolved" in said for said in caplog.messages] == [True]


def test_a_key_that_succeeded_recently_is_not_run_again(mend, advance):
    first = mend.enqueue("mail", key="welcome")
    mend.complete(*mend.claim("mail"))
    assert mend.enqueue("mail", key="welcome", once_within=timedelta(hours=1)) == first
    advance("61 min")
    assert mend.enqueue("mail", key="welcome", once_within=timedelta(hours=1)) != first


def test_reports_by_key_add_up_to_one_task(mend):
    first = mend.report_failure("mail", 17, TimeoutError("timed out"), payload={"id": 17})
    second = mend.report_failure("mail", 17, "no such mailbox", class_="permanent")
    assert (first.state, first.class_, first.attempt) == ("waiting", "timeout", 1)
    assert (second.task_id, second.state, second.escalation_level) == (first.task_id, "dead", 2)
    assert mend.summary().by_target == {"owner": 1}
    assert [mend.report_success("mail", 17), mend.report_success("mail", 17)] == [True, False]


def test_a_job_logs_its_own_run(mend):
    now = datetime.now(timezone.utc)
    run_id = mend.log_run_stats("feeds", now, now, "success", counters={"pages": 3}, cost=0.25)
    [row] = mend.view("run_stats", run_id=run_id)
    assert (row["counters"], row["cost"]) == ({"pages": 3}, Decimal("0.25"))


def test_each_sqlstate_has_its_exception(mend, make_role):
    mend.enqueue("mail")
    [task] = mend.claim("mail")
    mend.complete(task)
    with Client(make_role("stranger")) as stranger:
        for kind, call in [
            (pg_mend.LeaseLost, lambda: mend.heartbeat(task)),
            (pg_mend.NotFound, lambda: mend.enqueue("male")),
            (pg_mend.WrongState, lambda: mend.call("cancel", task_id=task.task_id)),
            (pg_mend.LimitExceeded, lambda: mend.enqueue("mail", "x" * 2**21)),
            (pg_mend.BadArgument, lambda: mend.call("set_policy", queue="mail", backoff="sideways")),
            (pg_mend.NotPermitted, lambda: stranger.enqueue("mail")),
        ]:
            with pytest.raises(kind) as raised:
                call()
            assert raised.value.hint and isinstance(raised.value.__cause__, psycopg.Error)


def test_a_missing_schema_says_how_to_install_it(empty_db):
    with (
        Client(empty_db.dsn) as client,
        pytest.raises(pg_mend.SchemaError, match=r"not installed.*pg-mend install"),
    ):
        client.enqueue("mail")


@pytest.mark.parametrize(
    "ageing",
    [
        "create or replace function mend.version() returns text language sql as $$ select '0.0.9' $$",
        "drop function mend.enqueue",
    ],
)
def test_an_old_schema_says_how_to_upgrade_it(db, conn, ageing):
    db.execute(ageing, SUPERUSER)
    with pytest.raises(pg_mend.SchemaError, match=r"too old.*pg-mend install"):
        Client(conn).enqueue("mail")


@pytest.mark.parametrize(
    ("package", "schema", "is_too_old"),
    [
        ("0.2.0.dev0", "0.1.0", True),
        ("0.2.0.dev0", "0.2.0.dev0", False),
        ("0.2.0rc1", "0.2.0.dev0", True),
        ("0.2.0", "0.2.0rc1", True),
        ("0.2.3", "0.2.0", False),
        ("0.9.0", "0.10rc1", False),
    ],
)
def test_a_schema_may_be_older_only_by_a_patch_release(conn, monkeypatch, package, schema, is_too_old):
    monkeypatch.setattr("pg_mend.client._executor.version", lambda _: package)
    conn.execute(f"create or replace function mend.version() returns text language sql return '{schema}'")
    if is_too_old:
        with pytest.raises(pg_mend.SchemaError, match="too old"):
            Client(conn).value("version")
    else:
        assert Client(conn).value("version") == schema


def test_a_name_is_never_sql(mend):
    with pytest.raises(ValueError, match="not a name"):
        mend.call('version"(); select "1')


def test_the_manuals_examples_run_in_order(db, conn):
    page, _recipes = (ROOT / "docs" / "python.md").read_text().split("\n## Frameworks\n")
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    printed = subprocess.check_output(
        [sys.executable, "-c", "\n".join(blocks)], env=environment(db), text=True
    )
    assert printed.splitlines() == re.findall(r"print\(.*  # (.*)", "\n".join(blocks)) != []
