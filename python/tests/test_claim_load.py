"""A claim keeps its progress when time runs out, and costs the server few transaction ids and little WAL."""

import pytest

# A statement's timer is set when it begins. So this cancels nothing, but pg_mend sees that time is up.
LATE = """
    create function late(statement text) returns setof record
    language plpgsql set statement_timeout = '1ms' as $$
    begin
        perform pg_sleep(0.002);
        return query execute statement;
    end $$
"""
CLAIM = """
    select c.org, mend.should_claim_again() from (select) one
    left join mend.claim('q', worker => 'w') c on true
"""


@pytest.fixture(autouse=True)
def _queue(db, conn):
    db.freeze_clock()
    conn.execute("select mend.create_queue('q')")
    conn.execute(LATE)


def value(conn, query):
    return conn.execute(query).fetchone()[0]


def enqueue(conn, orgs, each=1):
    conn.execute(
        "select mend.enqueue('q', org => 'org' || n) from generate_series(1, %s) n, generate_series(1, %s)",
        [orgs, each],
    )


def claim(conn, wanted):
    return conn.execute("select task_id, token, org from mend.claim('q', %s)", [wanted]).fetchall()


def late_claims(conn, most=100):
    """Claims with no time left, while it is told to. Returns the org that it got and how many claims."""
    for claims in range(1, most):
        org, again = conn.execute("select * from late(%s) as t (org text, again boolean)", [CLAIM]).fetchone()
        if org or not again:
            return org, claims
    pytest.fail("the claims make no progress")


def late_run(conn, run):
    """Takes a run's items with no time left. Returns their keys, and how often it was told to ask again."""
    keys, waits = [], 0
    for _ in range(200):
        query = "select * from late(%s) as t (key text)"
        items = conn.execute(query, [f"select key from mend.next_items({run})"]).fetchall()
        keys += [key for (key,) in items]
        if not items:
            if value(conn, f"select mend.run_wait({run})") is None:
                return keys, waits
            waits += 1
    pytest.fail("the run does not end")


def transaction_ids(conn, statement):
    """How many ids a statement takes. Other databases may be in use, so this is an upper bound."""
    before = value(conn, "select txid_current()")
    conn.execute(statement)
    return value(conn, "select txid_current()") - before - 1


def wal_of_empty_claim(db, conn):
    for _ in range(2):  # The first may write whole pages.
        db.advance("1 second")
        (explained,) = value(conn, "explain (analyze, wal, format json) select * from mend.claim('q', 100)")
    assert explained["Plan"]["Actual Rows"] == 0
    return explained["Plan"]["WAL Bytes"]


def test_late_claims_get_past_a_paused_org(db, conn):
    enqueue(conn, 1, each=20)
    db.advance("1 second")
    conn.execute("select mend.enqueue('q', org => 'small'), mend.pause('q', org => 'org1')")
    org, claims = late_claims(conn)
    assert org == "small" and claims > 1


def test_late_claims_get_past_lapsed_leases(db, conn):
    enqueue(conn, 1, each=20)
    claim(conn, 20)
    db.advance("1 hour")
    conn.execute("select mend.enqueue('q', org => 'small')")
    org, claims = late_claims(conn)
    assert org == "small" and claims > 1


def test_late_claims_get_past_a_cancelled_wait_list(db, conn):
    enqueue(conn, 1, each=20)
    conn.execute("select mend.pause('q', org => 'org1')")
    assert claim(conn, 1) == []
    conn.execute("select mend.cancel_many(array(select task_id from mend.tasks order by 1 limit 19))")
    conn.execute("select mend.resume('q', 'org1')")
    org, claims = late_claims(conn)
    assert org == "org1" and claims > 1


def test_a_claim_that_is_cut_short_wakes_listeners(conn):
    enqueue(conn, 1, each=5)
    conn.execute("select mend.pause('q', org => 'org1')")
    conn.execute("listen " + value(conn, "select quote_ident(mend.channel('q'))"))
    late_claims(conn)
    assert list(conn.notifies(timeout=5, stop_after=1))


def test_a_crash_suspect_behind_a_full_limit_asks_for_no_other_claim(db, conn):
    enqueue(conn, 1)
    claim(conn, 1)
    db.advance("1 hour")
    conn.execute("select mend.set_limit('q', concurrency => 1), mend.set_policy('q', delay => '1 minute')")
    conn.execute("select mend.enqueue('q')")
    assert len(conn.execute("select from mend.claim('q', lease => '1 day')").fetchall()) == 1
    db.advance("1 hour")
    assert conn.execute(CLAIM).fetchone() == (None, False)


def test_work_begins_no_task_that_the_statement_timeout_would_cut_off(conn):
    conn.execute("create function slow(payload jsonb) returns void language sql as 'select pg_sleep(0.05)'")
    conn.execute("select mend.create_queue('slow', handler => 'slow')")
    conn.execute("select mend.enqueue('slow') from generate_series(1, 60)")
    conn.execute("set statement_timeout = '2s'")
    conn.execute("call mend.work('slow')")
    assert value(conn, "select array_agg(distinct state::text) from mend.tasks") == ["succeeded", "waiting"]
    assert value(conn, "select count(*) from mend.failures") == 0


@pytest.mark.parametrize("per", ["org", None])
def test_a_claim_behind_full_limits_writes_next_to_nothing(db, conn, per):
    conn.execute("select mend.set_limit('q', per => %s, concurrency => 1)", [per])
    enqueue(conn, 100, each=2)
    while claim(conn, 100):
        pass
    assert wal_of_empty_claim(db, conn) < 1000


def test_a_freed_slot_is_found_among_many_full_ones(db, conn):
    conn.execute("select mend.set_limit('q', per => 'org', concurrency => 1)")
    enqueue(conn, 60, each=2)
    running = claim(conn, 200)

    task_id, token, org = running.pop()
    conn.execute("select mend.complete(%s, %s)", [task_id, token])
    assert [row[2] for row in claim(conn, 1)] == [org]

    # Nor do the full ones hide it while other work keeps every claim busy.
    task_id, token, org = running.pop()
    conn.execute("select mend.complete(%s, %s)", [task_id, token])
    served = []
    for n in range(20):
        db.advance("1 second")
        conn.execute("select mend.enqueue('q', org => %s)", [f"new{n}"])
        served += [row[2] for row in claim(conn, 1)]
    assert org in served


def test_starting_many_orgs_under_a_limit_takes_few_transaction_ids(conn):
    conn.execute("select mend.set_limit('q', per => 'org', concurrency => 1)")
    enqueue(conn, 100)
    assert transaction_ids(conn, "select mend.claim('q', 100)") <= 64
    assert value(conn, "select count(*) from mend.tasks where state = 'running'") == 100


def test_opening_many_incidents_takes_few_transaction_ids(db, conn):
    conn.execute("select mend.set_policy('q', max_attempts => 1)")
    enqueue(conn, 100)
    claim(conn, 100)
    db.advance("1 hour")
    assert transaction_ids(conn, "select mend.claim('q')") <= 64
    assert value(conn, "select count(*) from mend.incidents") == 100


@pytest.mark.parametrize("order_column", [None, "id"])
def test_late_calls_of_next_items_search_the_whole_source_and_then_end(conn, order_column):
    conn.execute("create table bills (id int primary key, tried_at timestamptz)")
    conn.execute("insert into bills select n, mend.now() from generate_series(1, 12) n")
    conn.execute("update bills set tried_at = null where id = 11")
    conn.execute("update bills set tried_at = tried_at - interval '2 days' where id in (2, 9)")
    conn.execute(
        "select mend.create_sweep('s', 'bills', attempted_at_column => 'tried_at', order_column => %s)",
        [order_column],
    )
    keys, waits = late_run(conn, value(conn, "select mend.start_run('s')"))
    assert keys == ["11", "2", "9"] and waits > 0


def test_late_calls_of_next_items_count_all_the_rows_that_a_budget_leaves(conn):
    conn.execute("create table bills (id int primary key); insert into bills select generate_series(1, 12)")
    conn.execute("select mend.create_sweep('s', 'bills')")
    keys, waits = late_run(conn, value(conn, "select mend.start_run('s', budget => 2, item_cost => 1)"))
    assert keys == ["1", "2"] and waits > 0
    assert conn.execute("select skipped_budget, stop_reason from mend.run_stats").fetchone() == (10, "budget")


def test_late_claims_of_one_org_get_past_the_backlog_of_another(db, conn):
    enqueue(conn, 1, each=300)
    conn.execute("select mend.enqueue('q', org => 'small')")
    db.make_role("small")
    conn.execute("select mend.grant_access('small', 'worker', org => 'small')")
    with db.connect("small") as small:
        org, claims = late_claims(small, most=400)
        assert org == "small" and claims > 1
        assert late_claims(small, most=400)[0] is None
        # The search reached the end, so the next starts from the top.
        conn.execute("select mend.enqueue('q', org => 'small', run_at => mend.now() - interval '1 hour')")
        assert late_claims(small)[0] == "small"
    assert value(conn, "select count(*) from mend.tasks where state = 'running'") == 2


def test_late_claims_get_past_crash_suspects(db, conn):
    enqueue(conn, 1, each=500)
    claim(conn, 500)
    db.advance("1 hour")
    conn.execute("select mend.poll()")
    db.advance("1 hour")
    conn.execute("select mend.enqueue('q', org => 'small')")
    assert value(conn, "select org from mend.claim('q', worker => 'w')") == "org1"
    org, claims = late_claims(conn, most=600)
    assert org == "small" and claims > 1


def late(conn, statement):
    conn.execute("select * from late(%s) as t (n integer)", [f"select 1 from {statement}"])


def test_late_runs_each_close_some_of_the_tasks_whose_rows_have_left(conn):
    conn.execute("create table bills (id int primary key); insert into bills select generate_series(1, 5)")
    conn.execute("select mend.create_sweep('s', 'bills')")
    run = value(conn, "select mend.start_run('s')")
    conn.execute(
        f"select mend.fail(task_id, token, 'no', class => 'permanent') from mend.next_items({run}, 5)"
    )
    conn.execute(f"select mend.finish_run({run}); delete from bills")
    for closed in range(1, 6):
        run = value(conn, "select mend.start_run('s')")
        late_run(conn, run)
        conn.execute(f"select mend.finish_run({run})")
        assert (
            value(conn, "select count(*) from mend.tasks where queue = 's' and state = 'cancelled'") == closed
        )


def test_late_calls_each_save_some_versions_and_forget_some_rows(db, conn):
    conn.execute("create table bills as select n as id, 1 as v from generate_series(1, 300) n")
    conn.execute("alter table bills add primary key (id)")
    conn.execute("select mend.create_sweep('s', 'bills', version_column => 'v')")
    run = value(conn, "select mend.start_run('s')")
    conn.execute(f"select mend.complete(task_id, token) from mend.next_items({run}, 300)")
    late(conn, f"mend.finish_run({run})")
    assert value(conn, "select count(*) from mend._version_check") == 100
    late(conn, "mend.finish_run(mend.start_run('s'))")
    assert value(conn, "select count(*) from mend._version_check") == 0

    db.advance("400 days")
    conn.execute("select mend.poll(); delete from bills")
    late(conn, "mend.finish_run(mend.start_run('s'))")
    assert value(conn, "select count(*) from mend._swept_row") == 299


def test_late_polls_take_turns_among_paced_redrives(db, conn):
    conn.execute("""
        select mend.report_failure('q', n::text, 'boom', class => 'permanent') from generate_series(1, 9) n;
        select mend.redrive(array_agg(task_id), per_minute => 1) from mend.tasks where queue = 'q'
        group by key::integer % 3""")
    db.advance("1 min")
    released = [3]
    while released[-1] < 6 and len(released) < 100:
        late(conn, "mend.poll()")
        released.append(value(conn, "select count(*) from mend._redriven where released_at is not null"))
    assert set(released) == {3, 4, 5, 6}


def test_late_polls_each_end_one_outage(db, conn):
    conn.execute("select mend.set_breaker('q', failures => 1, per => 'org')")
    enqueue(conn, 3)
    for report in "fail(task_id, token, 'connection refused')", "complete(task_id, token)":
        conn.execute(f"select mend.{report} from mend.claim('q', 3)")
        db.advance("5 min")
    db.advance("5 min")
    for left in 2, 1, 0:
        late(conn, "mend.poll()")
        assert value(conn, "select count(*) from mend._circuit") == left


@pytest.mark.parametrize("key, left", [("1", 0), ("x" * 2000, 1)], ids=["looked up", "too long to look up"])
def test_a_run_finishes_though_its_source_cannot_be_read_in_time(db, conn, key, left):
    conn.execute(f"""
        create table bills (id text primary key, nap float); insert into bills values ('{key}', 0);
        create function napped(s float) returns boolean stable return pg_sleep(s) is not null;
        create view slow as select id from bills where napped(nap);
        select mend.create_sweep('s', 'slow', 'id')""")
    run = value(conn, "select mend.start_run('s')")
    conn.execute(f"select mend.complete(task_id, token) from mend.next_items({run})")
    conn.execute(f"select mend.finish_run({run})")
    db.advance("400 days")
    conn.execute("select mend.poll(); update bills set id = '2', nap = 9; set statement_timeout = '1s'")
    conn.execute("select mend.finish_run(mend.start_run('s'))")
    assert value(conn, "select count(*) from mend._swept_row") == left


def test_a_probe_is_found_without_reading_the_backlog_of_another_org(db, conn):
    conn.execute("select mend.set_breaker('q', failures => 1), mend.enqueue('q')")
    conn.execute("select mend.fail(task_id, token, 'connection refused') from mend.claim('q')")
    conn.execute("select mend.enqueue('q', org => 'small')")
    enqueue(conn, 1, each=2000)
    db.advance("10 min")
    db.make_role("small")
    conn.execute("select mend.grant_access('small', 'worker', org => 'small')")
    with db.connect("small") as small, small.transaction():
        assert late_claims(small)[0] == "small"
        assert value(small, "select pg_stat_get_xact_tuples_returned('mend._task_due'::regclass)") < 100
