"""A claim skips the finished work that vacuum has not cleared from its index, and still finds every task."""

import pytest

from harness import wait_until

CHURN = """
    select count(*) from mend.enqueue_many('q', array_fill('1'::jsonb, '{10000}'));
    select count(*)
    from (select array_agg(task_id) as ids, array_agg(token) as tokens from mend.claim('q', 10000)) c,
        mend.complete_many(c.ids, c.tokens);
"""


@pytest.fixture(autouse=True)
def _without_invariants(conn):
    """They would triple the cost of the churn, and other tests check the same writes."""
    conn.execute("drop schema invariants cascade")


def claim(conn):
    return [key for (key,) in conn.execute("select key from mend.claim('q')")]


def has_mark(conn):
    query = "select mend._scan_hint(queue_id) is not null from mend._queue where name = 'q'"
    return conn.execute(query).fetchone()[0]


@pytest.fixture
def snapshot(db, conn):
    """A connection whose snapshot keeps 30,000 finished tasks in the due index, 2,000 transactions ago."""
    conn.execute("select mend.create_queue('q'); alter table mend._task set (autovacuum_enabled = off)")
    with db.connect() as holder:
        holder.execute("begin isolation level repeatable read; select from mend.tasks")
        for _ in range(3):
            conn.execute(CHURN)
        conn.execute("do $$ begin for n in 1..2000 loop perform txid_current(); commit; end loop; end $$")
        yield holder


def test_a_task_below_the_mark_is_found_when_the_mark_lapses(snapshot, conn):
    conn.execute("select mend.enqueue('q', key => 'now')")
    assert (claim(conn), claim(conn), has_mark(conn)) == (["now"], [], True)

    conn.execute("select mend.enqueue('q', key => 'backdated', run_at => now() - interval '1 hour')")
    wait_until(lambda: claim(conn) == ["backdated"], timeout=30)


def test_another_connection_has_no_mark_and_misses_nothing(snapshot, db, conn):
    assert (claim(conn), has_mark(conn)) == ([], True)
    conn.execute("select mend.enqueue('q', key => 'backdated', run_at => now() - interval '1 hour')")
    with db.connect() as other:
        assert claim(other) == ["backdated"]


def test_with_no_old_snapshot_a_claim_looks_below_its_mark_before_it_comes_up_empty(conn):
    conn.execute("select mend.create_queue('q'); alter table mend._task set (autovacuum_enabled = off)")
    for _ in range(10):
        conn.execute(CHURN)
    wait_until(lambda: claim(conn) == [] and has_mark(conn))

    conn.execute("select mend.enqueue('q', key => 'backdated', run_at => now() - interval '1 hour')")
    assert claim(conn) == ["backdated"]


def test_the_mark_goes_with_the_finished_work(snapshot, conn):
    assert (claim(conn), has_mark(conn)) == ([], True)
    snapshot.execute("rollback")
    conn.execute("vacuum mend._task")
    wait_until(lambda: claim(conn) == [] and not has_mark(conn), timeout=30)
