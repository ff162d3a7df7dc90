"""A poll keeps its progress under a statement_timeout. It and the trigger take few subtransactions."""

from concurrent.futures import ThreadPoolExecutor
from time import monotonic, sleep

import pytest

from harness import ROOT, SUPERUSER, Database

TABLE = "create table {} (id integer primary key, status text, error text)"
WATCH = """select mend.watch('{0}', '{0}', key_from => 'id', failed_when => $$status = 'failed'$$,
    done_when => $$status = 'completed'$$, error_from => 'error', retry_set => $$status = 'pending'$$)"""
ATTACH = TABLE.format("jobs") + "; select mend.attach('jobs', 'jobs', error_column => 'error')"


@pytest.fixture
def conn(db):
    db.freeze_clock()
    with db.connect() as connection:
        yield connection


def value(conn, query):
    return conn.execute(query).fetchone()[0]


@pytest.fixture(scope="module", autouse=True)
def _no_autovacuum(cluster):
    """Its ANALYZE takes transaction ids too, and would be counted."""
    with Database(cluster, "postgres").connect(SUPERUSER) as conn:
        conn.execute("alter system set autovacuum = off").execute("select pg_reload_conf()")
        yield
        conn.execute("alter system reset autovacuum").execute("select pg_reload_conf()")


def subtransactions(conn, statements):
    """How many ids a transaction takes besides its own."""
    next_id = "select pg_snapshot_xmax(pg_current_snapshot())::text::bigint"
    before = value(conn, next_id)
    conn.execute(statements)
    return value(conn, next_id) - before - 1


def poll(conn, timeout="0"):
    conn.execute(f"set statement_timeout = '{timeout}'")
    did = dict(conn.execute("select * from mend.poll()").fetchall())
    conn.execute("reset statement_timeout")
    return did


def poll_to_the_end(conn, timeout):
    assert any("unfinished" not in poll(conn, timeout) for _ in range(80))


def watch(conn, name):
    conn.execute(TABLE.format(name))
    conn.execute(WATCH.format(name))


def fail(conn, table, rows=1):
    conn.execute(
        f"insert into {table} select n, 'failed', 'connection refused' from generate_series(1, {rows}) n"
    )


def slow_tables(conn, *names):
    """Watches views, each read of which takes as many seconds as the table `nap` says."""
    conn.execute("""
        create table nap as select 0::float as seconds;
        create function napped() returns boolean language sql stable
        as 'select pg_sleep(seconds) is not null from nap'""")
    for name in names:
        conn.execute(TABLE.format(f"{name}_rows"))
        conn.execute(f"create view {name} as select * from {name}_rows where napped()")
        conn.execute(WATCH.format(name))


def states(conn):
    query = "select state::text, count(*) from mend.tasks where queue = 'jobs' group by 1"
    return dict(conn.execute(query).fetchall())


def test_tables_that_outlast_the_timeout_stop_no_other_and_are_reported(db, conn):
    slow_tables(conn, "slow_a", "slow_b")
    watch(conn, "jobs")
    fail(conn, "jobs")
    conn.execute("update nap set seconds = 60")
    for _ in range(10):
        poll(conn, "1s")
        db.advance("2 min")
    assert value(conn, "select status from jobs") == "pending"
    alerts = value(conn, "select string_agg(payload::text, '') from mend.tasks where queue = 'mend.alerts'")
    assert "skipped: slow_a: canceling statement" in alerts
    assert "skipped: slow_b: canceling statement" in alerts

    conn.execute("update nap set seconds = 0")
    db.advance("5 min")
    for _ in range(3):
        poll(conn)
    assert value(conn, "select count(*) from mend._stall where cause = 'skipped'") == 0


def test_slow_tables_take_turns_and_a_caller_can_poll_to_the_end(db, conn):
    slow_tables(conn, "slow_a", "slow_b", "slow_c")
    conn.execute("update nap set seconds = 0.4")
    db.advance("1 min")
    for _ in range(4):
        poll(conn, "2s")
    poll_to_the_end(conn, "2s")
    assert value(conn, "select count(*) from mend._read_state where looked_at = mend.now()") == 3


def test_a_batch_that_outlasts_the_timeout_is_made_smaller(conn):
    conn.execute(TABLE.format("jobs"))
    conn.execute("create function slowly(text) returns text language sql as 'select $1 from pg_sleep(0.02)'")
    conn.execute(WATCH.format("jobs").replace("'error'", "'slowly(error)'"))
    fail(conn, "jobs", 100)
    poll_to_the_end(conn, "1s")
    assert states(conn) == {"waiting": 100}


@pytest.mark.parametrize("is_requeuing", [False, True])
def test_no_task_is_locked_while_a_slow_table_is_listed(db, conn, is_requeuing):
    slow_tables(conn, "slow")
    watch(conn, "jobs")
    fail(conn, "jobs")
    conn.execute("select mend.create_queue('q'), mend.enqueue('q'); select mend.claim('q')")
    if is_requeuing:
        poll(conn)
    db.advance("1 hour")
    conn.execute("update nap set seconds = 0.5")
    is_asleep = "select count(*) > 0 from pg_stat_activity where wait_event = 'PgSleep'"
    with db.connect() as poller, ThreadPoolExecutor() as pool:
        did, give_up_at = pool.submit(poll, poller), monotonic() + 30
        while not value(conn, is_asleep):
            assert monotonic() < give_up_at
            sleep(0.01)
        conn.execute("select from mend._task, jobs for update nowait")
        assert did.result()["expired"] == 1


def test_no_other_task_is_locked_while_the_rows_of_a_slow_table_are_looked_up(db, conn):
    slow_tables(conn, "slow")
    fail(conn, "slow_rows")
    conn.execute("select mend.create_queue('q'), mend.enqueue('q'); select mend.claim('q')")
    db.advance("1 hour")
    conn.execute("update nap set seconds = 1.1")
    is_asleep = "select count(*) > 0 from pg_stat_activity where wait_event = 'PgSleep'"
    is_free = "select count(*) = 1 from (select from mend._task where key is null for update skip locked) t"
    with db.connect() as poller, ThreadPoolExecutor() as pool:
        did = pool.submit(poll, poller)
        while not did.done():
            assert not value(conn, is_asleep) or value(conn, is_free) or not value(conn, is_asleep)
            sleep(0.1)
    assert did.result() == {"failures_seen": 1, "expired": 1}


def test_many_tables_are_polled_with_few_subtransactions(db, conn):
    names = [f"jobs_{n}" for n in range(70)]
    for name in names:
        watch(conn, name)
    assert subtransactions(conn, "select mend.poll()") <= 32
    for name in names:
        fail(conn, name)
    for _ in range(6):
        assert subtransactions(conn, "select mend.poll()") <= 64
        db.advance("2 min")
    assert {value(conn, f"select status from {name}") for name in names} == {"pending"}


def test_many_queues_expire_and_stall_with_few_subtransactions(db, conn):
    each_queue = "select {} from generate_series(1, 150) n, concat('q', n) q"
    for call in "mend.create_queue(q)", "mend.enqueue(q)", "mend.claim(q)":
        conn.execute(each_queue.format(call))
    db.advance("1 hour")
    assert subtransactions(conn, "select mend.poll(time_limit => '1 min')") <= 64
    assert value(conn, "select count(*) from mend.failures") == 150
    db.advance("1 day")
    poll_to_the_end(conn, "500ms")
    assert value(conn, "select count(*) from mend._stall where cause = 'backlog' and queue_id > 0") == 150


def test_a_statement_that_completes_and_fails_many_rows_is_ingested_at_once(db, conn):
    conn.execute(ATTACH)
    fail(conn, "jobs", 300)
    db.advance("5 min")
    poll_to_the_end(conn, "0")
    mixed = "update jobs set status = case when id % 3 = 0 then 'failed' else 'completed' end"
    assert subtransactions(conn, mixed) == 1
    assert states(conn) == {"succeeded": 200, "waiting": 100}


@pytest.mark.parametrize("level", ["read committed", "serializable"])
def test_a_transaction_of_many_statements_leaves_the_rest_to_the_poll(conn, level):
    conn.execute(ATTACH)
    conn.execute("insert into jobs select n, 'running', 'timed out' from generate_series(1, 150) n")
    statements = [f"update jobs set status = 'failed' where id = {n}" for n in range(1, 101)]
    statements += [f"update jobs set status = 'completed' where id = {n}" for n in range(51, 151)]
    assert subtransactions(conn, f"begin isolation level {level}; {'; '.join(statements)}; commit") <= 40
    poll_to_the_end(conn, "0")
    assert states(conn) == {"succeeded": 50, "waiting": 50}
    assert value(conn, "select sum(successes) from mend._call_count") >= 50
    assert value(conn, "select count(*) from mend._pending_failure") == 0


def test_a_statement_that_opens_many_incidents_leaves_the_rest_to_the_poll(conn):
    conn.execute("""
        create table jobs (id integer primary key, status text, error text, org text);
        select mend.attach('jobs', 'jobs', error_column => 'error', org_column => 'org')""")
    insert = "insert into jobs select n, 'failed', 'HTTP 404', 'org ' || n from generate_series(1, 150) n"
    assert subtransactions(conn, insert) <= 64
    assert subtransactions(conn, "select mend.poll(time_limit => '1 min')") <= 64
    assert value(conn, "select count(*) from mend.incidents") == 150


def test_every_due_incident_is_escalated_however_many_alarms_it_has(db, conn):
    conn.execute("""
        select mend.create_queue('q'), mend.set_escalation('q', targets => '{a,b}', after => '10 min');
        select mend.report_failure('q', n::text, 'boom', class => 'permanent', org => 'org ' || n / 10)
        from generate_series(0, 399) n""")
    db.advance("11 min")
    escalated, did = 0, {"unfinished": 1}
    while "unfinished" in did:
        did = dict(conn.execute("select * from mend.poll(time_limit => '0.2 s')").fetchall())
        escalated += did.get("escalated", 0)
    assert escalated == 40


def known_rows(conn):
    return value(conn, "select count(*) from mend._known_row")


def test_a_storm_that_outlasts_the_timeout_is_taken_in_by_parts(db, conn):
    conn.execute(TABLE.format("jobs"))
    fail(conn, "jobs", 100)
    conn.execute(
        "create function slowly() returns timestamptz return (select null::date from pg_sleep(0.001))"
    )
    conn.execute(WATCH.format("jobs").replace("error_from", "failed_since => 'slowly()', error_from"))
    conn.execute("insert into jobs select n, 'failed', 'timed out' from generate_series(101, 500) n")
    for _ in range(200):
        if "skipped: jobs" in str(poll(conn, "300ms")):
            db.advance("5 min")
        if known_rows(conn) == 500:
            break
    query = "select count(*), min(key::integer), max(failures) from mend._task where key ~ '^[0-9]+$'"
    assert conn.execute(query).fetchone() == (400, 101, 1)


def test_no_part_takes_a_row_with_a_new_key_for_a_new_failure(db, conn):
    conn.execute(TABLE.format("jobs"))
    fail(conn, "jobs", 100)
    conn.execute(WATCH.format("jobs"))
    # Nothing tells the hundred old failures from the hundred new ones.
    conn.execute("update jobs set id = id + 1000")
    conn.execute("insert into jobs select id + 1000, status, error from jobs")
    conn.execute("select mend._divide_read('jobs')")
    poll_to_the_end(conn, "1min")
    assert states(conn) == {"dead": 200}


def test_many_pages_are_delivered_in_parts_under_a_timeout(db, conn):
    db.execute((ROOT / "tests_pgtap" / "incidents" / "pg_net.psql").read_text(encoding="utf-8"))
    conn.execute("""
        select mend.create_queue('jobs'), mend.set_route('default', 'https://example.com/hook');
        select mend.report_failure(
            'jobs', n::text, 'no ' || translate(n::text, '0123456789', 'ghijklmnop'), class => 'permanent',
            org => 'org ' || n)
        from generate_series(1, 600) n""")
    poll_to_the_end(conn, "0")
    conn.execute("set statement_timeout = '1s'")
    assert sum(value(conn, "select sent from mend.deliver_alerts()") for _ in range(60)) == 600
