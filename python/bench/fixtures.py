"""Large tables, made quickly from one task that went through the public functions."""

import psycopg

from bench.lab import value
from harness import SUPERUSER, Database


def multiply(conn: psycopg.Connection, task_id: int, total: int, **changes: str) -> None:
    """Copy a task and its failures until there are `total`, straight into the private tables.

    `changes` gives columns as SQL expressions of `n`, which runs from 2: the original is number 1.
    """
    last = value(conn, "select max(task_id) from mend._task")
    changes["task_id"] = f"{last} + n"
    for table in "mend._task", "mend._failure":
        columns = value(
            conn,
            "select array_agg(attname::text) from pg_attribute"
            " where attrelid = %s::regclass and attnum > 0 and not attisdropped and attgenerated = ''",
            table,
        )
        conn.execute(
            f"insert into {table} ({', '.join(columns)}) overriding system value"
            f" select {', '.join(changes.get(column, column) for column in columns)}"
            f" from (select * from {table} where task_id = {task_id} offset 0) original,"
            f" generate_series(2, {total}) n"
        )
    # Release 0.1 has no such table.
    if value(conn, "select to_regclass('mend._task_key')"):
        conn.execute(
            "insert into mend._task_key (queue_id, org, key, task_id)"
            " select queue_id, coalesce(org, ''), key, task_id from mend._task"
            f" where task_id > {last} and key is not null"
        )
    conn.execute("select setval(pg_get_serial_sequence('mend._task', 'task_id'), %s)", [last + total])


def failed_task(conn: psycopg.Connection, key: str, org: str | None = None) -> int:
    """Return a task of the queue `bench` that has failed once and is due again in a day."""
    query = (
        "select task_id from mend.report_failure('bench', %s, '503 Service Unavailable',"
        " retry_after => '1 day', payload => jsonb_build_object('body', repeat('x', 88)), org => %s)"
    )
    return int(value(conn, query, key, org))


def closed_task(conn: psycopg.Connection, org: str | None = None) -> int:
    """Return a task of the queue `bench` that succeeded at once. No other may be due."""
    conn.execute(
        "select mend.enqueue('bench', jsonb_build_object('body', repeat('x', 88)), org => %s)", [org]
    )
    return int(value(conn, "select task_id, mend.complete(task_id, token) from mend.claim('bench')"))


def settle(db: Database) -> None:
    """Do now what autovacuum and the checkpointer would otherwise do during a trial."""
    db.execute("vacuum (freeze, analyze)", SUPERUSER)
    db.execute("checkpoint", SUPERUSER)
