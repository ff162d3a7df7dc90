"""A queue is dropped while another transaction still has work for it."""

import psycopg
import pytest


@pytest.mark.parametrize(
    "late",
    [
        "select mend.enqueue('gone', key => 'k', deadline => '1 min')",
        "select mend.report_failure('gone', 'k', 'boom', class => 'permanent')",
        "select mend.report_failure('gone', 'k', 'boom'), mend.report_success('gone', 'k')",
        "select mend.start_run('gone')",
    ],
)
def test_what_commits_afterwards_is_deleted_and_stops_nothing(db, conn, advance, late):
    conn.execute(
        "create table pages (id integer); select mend.create_queue('gone'), mend.create_queue('kept')"
    )
    if "start_run" in late:
        conn.execute("select mend.create_sweep('gone', 'pages')")
    conn.execute("select mend.enqueue('kept', deadline => '1 min')")
    [(queue_id,)] = conn.execute("select queue_id from mend._queue where name = 'gone'")

    with psycopg.connect(db.dsn) as producer:
        producer.execute(late)
        conn.execute("select mend.drop_queue('gone')")
    advance("2 min")

    assert dict(conn.execute("select * from mend.poll()").fetchall()) == {"orphans_deleted": 1, "expired": 1}
    assert conn.execute("select body from mend.claim_alerts() where title like '%gone'").fetchall() == []
    conn.execute("select mend.poll()")
    tables = "select attrelid::regclass::text from pg_attribute join pg_class c on c.oid = attrelid"
    for (table,) in conn.execute(f"{tables} where attname = 'queue_id' and relkind = 'r'").fetchall():
        assert conn.execute(f"select count(*) from {table} where queue_id = {queue_id}").fetchone() == (0,), (
            table
        )
