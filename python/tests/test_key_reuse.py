"""A key is used again while its closed task is being deleted. Neither may wait for the other, or fail."""

import psycopg
import pytest

REUSE = "select mend.enqueue('q', key => 'k')"


@pytest.fixture
def application(db, conn, advance):
    conn.execute(f"select mend.create_queue('q'); {REUSE}; select mend.report_success('q', 'k')")
    advance("31 days")
    with psycopg.connect(db.dsn, options="-c lock_timeout=1s") as connection:
        yield connection


def pruned(conn):
    return conn.execute("select * from mend.poll()").fetchall() == [("pruned", 1)]


def test_after_a_poll_that_its_snapshot_cannot_see(application, conn):
    application.execute("set transaction isolation level repeatable read; select 1")
    assert pruned(conn)
    assert application.execute(REUSE).fetchone() == (2,)


def test_beside_a_poll_that_has_not_committed(application, conn):
    with conn.transaction():
        assert pruned(conn)
        assert application.execute(REUSE).fetchone() == (2,)


def test_before_a_poll_or_a_drop(application, conn):
    application.execute(REUSE)
    with conn.transaction(force_rollback=True):
        assert pruned(conn)
    conn.execute("set lock_timeout = '1s'")
    assert conn.execute("select mend.drop_queue('q')").fetchone() == (True,)
