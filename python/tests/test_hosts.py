"""What hosted databases do differently: default grants, pg_tle, and moves by logical replication."""

import re

import psycopg
import pytest

import harness
from harness import SUPERUSER, Database, wait_until
from installations import contents, extension_server, new_database, psql, rows, value
from programs import EXAMPLES

SEQUENCES = "select ok, detail from mend.health() where name = 'sequences'"


@pytest.fixture
def warnings(db: Database, conn: psycopg.Connection) -> list[tuple[str, str]]:
    """Those of a connection to a database with Supabase's default grants."""
    db.make_role("anon")
    db.make_role("service_role")
    db.execute("alter role service_role bypassrls", SUPERUSER)
    conn.execute("alter default privileges in schema public grant all on tables to anon, service_role")
    found = []
    conn.add_notice_handler(lambda notice: found.append((notice.message_primary, notice.message_hint)))
    return found


def test_the_sweep_example_keeps_to_row_security(db, conn, warnings):
    conn.execute((EXAMPLES / "stories.sql").read_text())
    conn.execute("alter table stories enable row level security; insert into stories (title) values ('a')")
    conn.execute("select mend.create_sweep('summaries', 'stories_to_summarize')")
    readers = {"anon": [], "service_role": [("a",)]}
    assert {role: rows(db, "select title from stories_to_summarize", role) for role in readers} == readers
    assert warnings == []


INVOKER, CLOSED = "with (security_invoker = on)", "revoke all on a from anon"
VIEWS = {
    "plain": "create view v as table t",
    "not an invoker": "create view v with (security_invoker = off, check_option = local) as table t",
    "materialized": "create materialized view v as table t",
    "one column": "create view v as table t; revoke all on v from anon; grant select (id) on v to public",
    "over a closed view": f"create view a as table t; {CLOSED}; create view v as table a",
    "under an invoker": f"create view a as table t; create view v {INVOKER} as table a",
    "stored from an invoker": f"create view a {INVOKER} as table t; create materialized view v as table a",
    "over an invoker": f"create view a {INVOKER} as table t; create view v as table a",
    "closed": "create view v as table t; revoke all on v from anon",
}


@pytest.mark.parametrize("views", VIEWS.values(), ids=VIEWS)
def test_create_sweep_names_a_view_only_if_it_leaks_and_its_hint_ends_that(db, conn, warnings, views):
    def leaks() -> bool:
        try:
            return bool(rows(db, "select id from v", "anon"))
        except psycopg.errors.InsufficientPrivilege:
            return False

    conn.execute(f"create table t as select 1 as id; alter table t enable row level security; {views}")
    conn.execute("select mend.create_sweep('s', 'v')")
    assert len(warnings) == leaks()
    for message, hint in warnings:
        assert re.fullmatch(r"view [av] lets (anon|PUBLIC) read t past row security", message)
        conn.execute(hint.partition("run: ")[2])
    assert not leaks()


def test_uninstall_works_if_the_schema_belongs_to_the_extension_as_under_pg_tle():
    with extension_server() as server:
        db = new_database(server, "extension")
        # ALTER EXTENSION refuses to add the schema that the extension is in.
        db.execute(
            """
            update pg_depend
            set (classid, objid, refclassid, refobjid, deptype) = (refclassid, refobjid, classid, objid, 'e')
            where classid = 'pg_extension'::regclass and refobjid = 'mend'::regnamespace""",
            SUPERUSER,
        )
        db.execute("select mend.uninstall()")
        assert value(db, "select to_regnamespace('mend')") is None


def use(db: Database, queue: str) -> int:
    """Takes a number from each sequence that is not an identity's, and returns the token."""
    db.execute(f"select mend.create_queue('{queue}'), mend.set_breaker('{queue}'), mend.enqueue('{queue}')")
    [(task_id, token)] = rows(db, f"select task_id, token from mend.claim('{queue}')")
    db.execute(f"select mend.complete({task_id}, {token})")
    return token


def test_a_move_by_logical_replication_repeats_no_token_in_silence():
    with harness.server({"wal_level": "logical", "wal_retrieve_retry_interval": "10ms"}) as server:
        old, new = new_database(server, "plain"), new_database(server)
        used = [use(old, queue) for queue in "abc"]
        old.execute("select mend.poll()")
        psql(new, server.run("pg_dump", "--schema-only", old.dsn))
        old.execute("create publication move for all tables", SUPERUSER)
        old.execute("select pg_create_logical_replication_slot('move', 'pgoutput')", SUPERUSER)
        subscribe = f"create subscription move connection '{old.superuser_dsn}' publication move"
        new.execute(f"{subscribe} with (create_slot = false)", SUPERUSER)
        wait_until(lambda: value(new, "select bool_and(srsubstate = 'r') from pg_subscription_rel"), 30)
        new.execute("drop subscription move", SUPERUSER)

        of_columns = """
            select pg_get_serial_sequence(table_schema || '.' || table_name, column_name)
            from information_schema.columns where table_schema = 'mend'"""
        positions = {name: held for name, held in contents(old).items() if isinstance(held, tuple)}
        assert {name for (name,) in rows(old, of_columns) if name} == set(positions)

        missed = ["mend._counter_id", "mend._token"]
        for name in positions.keys() - missed:
            new.execute("select setval('{}', {}, {})".format(name, *positions[name]))
        new.execute("select mend.poll()")
        [(ok, detail)] = rows(new, SEQUENCES)
        problem, _, repair = detail.partition("run: ")
        assert (ok, re.findall(r"mend\.\w+", problem)) == (False, missed)

        new.execute(repair)
        assert rows(new, SEQUENCES)[0][0]
        assert use(new, "d") > max(used)
