"""pg_mend among other people's tools and settings: Alembic, dumps, publications and old string syntax."""

import psycopg
import sqlalchemy
from alembic.migration import MigrationContext
from alembic.operations import Operations

from harness import SUPERUSER, Database, standby
from installations import installer, rows, value


def dump(db: Database) -> list[str]:
    # The lines that start with a backslash have a random key.
    return [line for line in db.cluster.run("pg_dump", db.dsn).splitlines() if not line.startswith("\\")]


def test_alembic_installs_the_file_unchanged(db: Database, empty_db: Database) -> None:
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(empty_db.dsn))
    with engine.begin() as conn:
        # SQLAlchemy takes :word for a parameter, and drops the backslash of \:.
        Operations(MigrationContext.configure(conn)).execute(installer())
    engine.dispose()
    db.execute("drop schema invariants cascade")
    assert dump(empty_db) == dump(db)


def test_no_line_of_a_dump_is_too_long_for_dbmate(db: Database) -> None:
    assert max(len(line.encode()) for line in dump(db)) < 64 * 1024


def test_settings_and_grants_can_change_under_a_publication_for_all_tables(db: Database) -> None:
    db.make_role("alice")
    db.execute("create publication everything for all tables", SUPERUSER)
    db.execute("""
        select mend.create_queue('mail'), mend.set_retry_budget('mail'), mend.pause('mail');
        select mend.resume('mail'), mend.set_policy('mail', delay => '1 s');
        select mend.set_policy('mail', delay => '0'), mend.grant_access('alice', 'viewer');
        select mend.revoke_access('alice'), mend.enqueue('mail');
        select mend.fail(task_id, token, 'timed out') from mend.claim('mail');
    """)
    assert rows(db, "select attempt from mend.claim('mail')") == [(2,)]
    assert value(db, "select fields from mend.settings where kind = 'policy'") == {"delay": "00:00:00"}

    # PostgreSQL checks the replica identity whether or not a row matches.
    tables = (
        "select oid::regclass::text from pg_class where relnamespace = 'mend'::regnamespace and relkind = 'r'"
    )
    db.execute("alter table mend._audit disable trigger append_only")
    for (table,) in rows(db, tables):
        db.execute(f"delete from {table} where false")


def test_errors_are_stored_alike_without_standard_conforming_strings(
    db: Database, empty_db: Database
) -> None:
    empty_db.execute("alter database empty set standard_conforming_strings = off")
    empty_db.execute(installer())
    errors = [
        "é" * 9001,
        "no route to postgres://ada:hunter2@db.example.com:5432",
        'C:\\tmp "password=hunter2"',
    ]

    def stored(database: Database) -> list[tuple]:
        with database.connect() as conn:
            conn.execute("create table jobs (id integer primary key, status text, error text)")
            conn.execute("select mend.attach(%s, 'jobs', error_column => 'error')", ['a\\"b'])
            for row in enumerate(errors):
                conn.execute("insert into jobs values (%s, 'failed', %s)", row)
            metrics = value(database, "select mend.metrics()").splitlines()
            failures = "select message, class, mend.fingerprint(message) from mend.failures order by task_id"
            return [*conn.execute(failures), *(line for line in metrics if line.startswith("pg_mend_tasks"))]

    found = stored(empty_db)
    assert found == stored(db)
    assert found[1][0] == "no route to postgres://ada:***@db.example.com:5432"
    likeness = "select mend._with_ids_as('GET /orders/17 took 1234567 us for /12M', repeat('0', 32))"
    assert value(empty_db, likeness) == value(db, likeness)


def test_a_hot_standby_explains_a_task_under_a_retry_budget(private_db: Database) -> None:
    private_db.execute("""
        select mend.create_queue('mail'), mend.set_retry_budget('mail'), mend.set_breaker('mail');
        select mend.set_policy('mail', delay => '0'), mend.report_failure('mail', 'k', 'timed out');
    """)
    with standby(private_db) as copy, Database(copy, private_db.name).connect() as conn:
        assert ("next",) in conn.execute("select event from mend.explain(1)").fetchall()
        conn.execute("select mend.metrics(), mend.health(), mend.holds(), mend.summary()")


def test_a_likely_slip_is_warned_of(conn: psycopg.Connection, make_role) -> None:
    make_role("alice")
    warnings = []
    conn.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    conn.execute("""
        select mend.grant_access('alice', 'operator', expires_at => now() + interval '1 day');
        select mend.grant_access('alice', 'operator');
        select mend.create_queue('h '), mend.set_retention('h ', dead_letters => '30');
    """)
    assert warnings == [
        "the operator access of 'alice' was temporary, and is now permanent",
        "the name of the new queue 'h ' begins or ends with a space",
        "dead letters of queue 'h ' will close as wontfix after only 00:00:30",
    ]
