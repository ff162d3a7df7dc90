"""Why keys are in the table _task_key: with a unique index on _task, an enqueue would wait behind claims."""

import psycopg
import pytest

ENQUEUE = "select mend.enqueue('q', key => 'k')"


@pytest.fixture
def application(db, conn):
    conn.execute(f"select mend.create_queue('q'); {ENQUEUE}")
    with psycopg.connect(db.dsn, options="-c lock_timeout=500ms", autocommit=True) as connection:
        yield connection


def test_an_enqueue_does_not_wait_behind_a_claim_of_its_key(application, conn):
    with conn.transaction():
        assert conn.execute("select task_id, key from mend.claim('q')").fetchall() == [(1, "k")]
        assert application.execute(ENQUEUE).fetchone() == (1,)


def test_a_unique_index_would_wait(application, conn):
    conn.execute("create unique index on mend._task (queue_id, key) where closed_at is null")
    with conn.transaction():
        conn.execute("select mend.claim('q')")
        with pytest.raises(psycopg.errors.LockNotAvailable):
            application.execute("""
                insert into mend._task (queue_id, key, run_at, created_at)
                select queue_id, key, now(), now() from mend._task on conflict do nothing
            """)
