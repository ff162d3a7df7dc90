"""Upgrading the working tree to a made-up next release, which changes one of everything that may change."""

import re
import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import psycopg
import pytest

import harness
from harness import OWNER, ROOT, SUPERUSER, Database, wait_until
from installations import (
    FORMS,
    as_restored,
    assert_in_working_order,
    contents,
    fill,
    installer,
    new_database,
    private_postgres,
    psql,
    rows,
    schema,
    value,
    version_of,
)
from programs import pg_mend

NEXT_VERSION = "999.0.0rc1"
_copies = count()


def function(signature: str, body: str = "select 1") -> str:
    return f"create or replace function mend.{signature} language sql as $$ {body} $$;\n"


def shades_view(query: str) -> str:
    return f"create or replace view mend.shades with (security_invoker = true) as {query};\n"


# The working tree is given things to lose, so that these tests depend on none of its own private names.
NOW = {
    "sql/migrations/998_shade.sql": """
        alter table mend._task add column shade text collate "C";
        create type mend._paint as (shade text);
    """,
    "functions/made_up/_removed.sql": function("_removed() returns integer"),
    "functions/made_up/_retyped.sql": function("_retyped(a integer) returns integer"),
    "functions/made_up/_renamed.sql": function("_renamed(a integer) returns integer"),
    "functions/made_up/_widened.sql": function("_widened() returns integer"),
    "functions/made_up/_painted.sql": function("_painted(p mend._paint) returns integer"),
    "functions/made_up/answer.sql": function("answer(a integer default 0) returns integer"),
    "functions/made_up/shades.sql": shades_view("select shade, mend._retyped(1) as n from mend._task"),
}
NEXT = {
    "sql/migrations/998_shade.sql": NOW["sql/migrations/998_shade.sql"],
    "sql/migrations/999_novelty.sql": """
        alter table mend._task drop column shade, add column colour text not null default 'green';
        -- PostgreSQL refuses this while a view or a row policy uses the column.
        alter table mend._task alter column org type text;
        drop type mend._paint cascade;
        create type mend._paint as (colour text);
        create table mend._novelty (novelty_id bigint generated always as identity primary key, shade text);
        create table mend._unread (unread_id bigint primary key);
    """,
    "functions/made_up/_retyped.sql": function("_retyped(a bigint) returns integer", "select mend._inner()"),
    "functions/made_up/_inner.sql": function("_inner() returns integer", "select 2"),
    "functions/made_up/_renamed.sql": function("_renamed(b integer) returns integer"),
    "functions/made_up/_widened.sql": function("_widened() returns bigint"),
    "functions/made_up/_painted.sql": NOW["functions/made_up/_painted.sql"],
    "functions/made_up/answer.sql": function(
        "answer(a integer default 0, b integer default 42) returns integer", "select b"
    )
    + "comment on function mend.answer is 'Has gained an argument.';\n",
    "functions/made_up/novelty.sql": function("novelty() returns integer", "select 7 /* execute */"),
    "functions/made_up/shades.sql": shades_view(
        'select n.shade collate "C", mend._retyped(1) as n from mend._task left join mend._novelty n on true'
    ),
}
APPLICATION = """
    create table work (id integer primary key, status text, error text);
    insert into work select n, 'running' from generate_series(1, 100) n;
    select mend.attach('work', 'work', error_column => 'error'), mend.create_queue('errands');
    select mend.enqueue('errands'), mend.grant_access('worker', 'worker');
    grant select, update on work to worker;
    grant select on work to gateway;
    select mend.trust_gateway('gateway', '{gateway}');
"""


def make_tree(tree: Path, files: dict[str, str], version: str) -> Path:
    shutil.copy(ROOT / "Makefile", tree)
    for folder in "sql", "functions":
        shutil.copytree(ROOT / folder, tree / folder)
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    control = tree / "sql" / "pg_mend.control"
    control.write_text(control.read_text().replace(version_of(ROOT), version))
    return tree


@dataclass
class Releases:
    now: Path
    next: Path
    scripts: dict[str, str]
    templates: dict[str, Database]

    def database(self, form: str = "plain") -> Database:
        """One with the present release and APPLICATION."""
        template = self.templates[form]
        db = Database(template.cluster, f"copy{next(_copies)}")
        copy = f"create database {db.name} template {template.name} owner {OWNER}"
        Database(db.cluster, "postgres").execute(copy, SUPERUSER)
        return db

    def upgrade(self, form: str = "plain") -> str:
        return self.scripts["next"] if form == "plain" else "alter extension pg_mend update"


@pytest.fixture(scope="module")
def releases(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Releases]:
    now = make_tree(tmp_path_factory.mktemp("now"), NOW, version_of(ROOT))
    following = make_tree(tmp_path_factory.mktemp("next"), NEXT, NEXT_VERSION)
    with (following / "sql" / "releases").open("a") as listed:
        listed.write(f"{version_of(now)} HEAD\n")
    [defaults] = following.glob("functions/*/queue_kinds.sql")
    defaults.write_text(defaults.read_text().replace("row(3,", "row(4,"))

    with private_postgres() as postgres:
        postgres.make_install(now)
        postgres.make_install(following)
        with harness.server({"autovacuum_naptime": 1}, postgres.bindir) as cluster:
            for role in "worker", "gateway", "analyst":
                Database(cluster, "postgres").make_role(role)
            templates = {form: new_database(cluster, form, now) for form in FORMS}
            for template in templates.values():
                template.execute(APPLICATION)
            yield Releases(now, following, {"now": installer(now), "next": installer(following)}, templates)


def version(db: Database) -> str:
    return value(db, "select mend.version()")


def privileges_check(db: Database) -> tuple[bool, str]:
    [found] = rows(db, "select ok, detail from mend.health() where name = 'privileges'")
    return found


@pytest.mark.parametrize(("form", "login"), [("plain", SUPERUSER), ("extension", OWNER)])
@pytest.mark.slow
def test_an_upgrade_equals_a_fresh_install_and_is_backed_up(
    releases: Releases, form: str, login: str
) -> None:
    db = releases.database(form)
    fresh, restored = new_database(db.cluster, form, releases.next), new_database(db.cluster)
    fill(db)

    db.execute(releases.upgrade(form), login)

    assert version(db) == NEXT_VERSION
    assert rows(db, "select distinct colour from mend._task") == [("green",)]
    # The dumps take in owners, grants, the user's views and the triggers on the user's tables.
    novelties = "insert into mend._novelty default values; insert into mend._unread values (1);"
    db.execute(novelties)
    fresh.execute(APPLICATION + novelties)
    fill(fresh)
    # Sorted, because a dump lists an object's grants in the order in which they were made.
    assert sorted(schema(db)) == sorted(schema(fresh))

    psql(restored, db.cluster.run("pg_dump", db.dsn))
    assert contents(restored) == contents(db)
    if form == "extension":
        # pg_dump takes a grant made by an extension's script for part of the extension, and leaves it out.
        ok, detail = privileges_check(restored)
        assert not ok and "worker lacks" in detail
        restored.execute("select " + re.search(r"Call (.*)\.$", detail)[1])
    assert privileges_check(restored)[0]
    assert rows(restored, "select mend.novelty(), mend.answer()", "worker") == [(7, 42)]
    assert sorted(as_restored(schema(restored))) == sorted(as_restored(schema(db)))
    assert_in_working_order(db)


def test_only_functions_whose_signature_changed_are_made_anew(releases: Releases) -> None:
    db = releases.database()
    functions = "select proname, oid from pg_proc where pronamespace = 'mend'::regnamespace"
    before = rows(db, functions)
    db.execute(releases.upgrade())
    gone = {name for name, _ in set(before) - set(rows(db, functions))}
    assert gone == {"_removed", "_retyped", "_renamed", "_widened", "_painted", "answer"}


def test_old_queues_get_a_new_default_and_gateways_a_new_function(releases: Releases) -> None:
    db = releases.database()
    db.execute("select mend.set_policy('errands', jitter => 0)")
    attempts = "select max_attempts from mend.get_policy('errands')"
    assert value(db, attempts) == 3

    with db.connect() as conn:
        conn.execute("set standard_conforming_strings = off")
        conn.execute(releases.upgrade())

    assert value(db, attempts) == 4
    # Its body has the word "execute" in a comment.
    assert value(db, "select mend.novelty()", "gateway") == 7


@pytest.mark.parametrize("form", FORMS)
def test_the_users_views_policies_and_grants_survive(releases: Releases, form: str) -> None:
    db = releases.database(form)
    db.execute("""
        create view ours with (security_barrier) as select n, mend.answer() from mend.shades;
        create table notes as select 42 as n;
        alter table notes enable row level security;
        create policy answered on notes using (n = mend.answer(a => 5));
        create policy ours on mend._task for select to analyst using (true);
        grant select on notes to analyst;
        grant usage on schema mend to analyst;
        grant select on all tables in schema mend to analyst;
        grant execute on function mend._retyped, mend._scopes to analyst;
        grant execute on function mend.answer to analyst with grant option;
    """)
    assert rows(db, "select n from mend.shades", "analyst") == [(1,)]

    db.execute(releases.upgrade(form))

    assert rows(db, "select * from ours") == [(2, 42)]
    assert value(db, "select reloptions from pg_class where relname = 'ours'") == ["security_barrier=true"]
    assert rows(db, "select n from notes", "analyst") == [(42,)]
    assert value(db, "select has_function_privilege('mend._retyped'::regproc, 'execute')", "analyst")
    assert rows(
        db,
        "select has_function_privilege('mend.answer'::regproc, 'execute with grant option'),"
        " has_table_privilege('mend._unread', 'select')",
        "analyst",
    ) == [(True, False)]


@pytest.mark.parametrize(
    "dependent",
    ["materialized view ours as select mend.answer()", "view ours as select mend._removed()"],
)
def test_an_object_that_cannot_survive_is_named_and_nothing_changes(
    releases: Releases, dependent: str
) -> None:
    db = releases.database()
    db.execute(f"create {dependent}")
    with pytest.raises(
        psycopg.Error, match=r"view public\.ours depends on function mend\.(answer|_removed)"
    ) as e:
        db.execute(releases.upgrade())
    assert e.value.sqlstate == "MN003"
    assert version(db) == version_of(ROOT)


@contextmanager
def traffic(db: Database, statements: list[str]) -> Iterator[Callable[[], None]]:
    """Repeat each statement on a connection of its own, and raise if one fails.

    What it yields waits until each has run some more.
    """
    stop, runs = threading.Event(), [0] * len(statements)

    def repeat(n: int) -> None:
        with db.connect("worker") as conn:
            while not stop.is_set():
                conn.execute(statements[n])
                runs[n] += 1

    def let_run() -> None:
        goals = [done + 10 for done in runs]
        wait_until(lambda: any(loop.done() for loop in loops) or all(map(int.__ge__, runs, goals)))

    with ThreadPoolExecutor(len(statements)) as pool:
        loops = [pool.submit(repeat, n) for n in range(len(statements))]
        try:
            yield let_run
        finally:
            stop.set()
        for loop in loops:
            loop.result()


def flip(row: int) -> str:
    return (
        "update work set status = case status when 'failed' then 'completed' else 'failed' end,"
        f" error = 'timed out' where id = {row};"
    )


BUSY = [
    *map(flip, range(1, 5)),
    # These two take their locks in opposite orders.
    flip(5) + "select mend.enqueue('errands')",
    "select mend.enqueue('errands');" + flip(6),
    "select mend.complete(task_id, token) from mend.claim('errands')",
    "select count(*) from mend.dashboard",
]


@pytest.mark.parametrize("form", FORMS)
def test_an_upgrade_gets_through_steady_traffic_and_fails_none_of_it(releases: Releases, form: str) -> None:
    db = releases.database(form)
    with traffic(db, BUSY) as let_run:
        let_run()
        db.execute(releases.upgrade(form))
        let_run()
    assert version(db) == NEXT_VERSION


def is_waiting(db: Database, pid: int) -> list[str]:
    waits = f"select relation::regclass::text from pg_locks where pid = {pid} and not granted"
    return [relation for (relation,) in rows(db, waits)]


def test_the_installer_gives_way_to_a_transaction_that_needs_what_it_holds(releases: Releases) -> None:
    db = releases.database()
    with db.connect() as installing, ThreadPoolExecutor() as pool, psycopg.connect(db.dsn) as application:
        application.execute("select from mend._task")
        pid = installing.info.backend_pid
        upgrade = pool.submit(installing.execute, releases.upgrade())
        wait_until(lambda: is_waiting(db, pid))

        application.execute(flip(1) + "select from mend.dashboard")
        assert not upgrade.done()
        application.commit()
        upgrade.result()
    assert rows(db, "select key, colour from mend._task where key = '1'") == [("1", "green")]


def test_a_write_to_an_attached_table_waits_before_its_trigger_and_reads_go_on(releases: Releases) -> None:
    db = releases.database()
    with db.connect() as writer, ThreadPoolExecutor() as pool, psycopg.connect(db.dsn) as installing:
        installing.execute(releases.upgrade())
        pid = writer.info.backend_pid
        write = pool.submit(writer.execute, flip(1))
        assert wait_until(lambda: is_waiting(db, pid)) == ["work"]
        assert value(db, "select count(*) from work") == 100
        installing.commit()
        write.result()
    assert value(db, "select state from mend.tasks where key = '1'") == "waiting"


def test_an_attached_table_that_the_login_may_not_lock_stops_nothing(releases: Releases) -> None:
    db = releases.database()
    db.execute("alter table work owner to analyst", SUPERUSER)
    db.execute(releases.upgrade())
    assert version(db) == NEXT_VERSION


def test_the_installer_gives_way_to_a_write_that_it_could_not_keep_out_of_a_trigger(
    releases: Releases,
) -> None:
    db = releases.database()
    db.execute("alter table work owner to analyst", SUPERUSER)
    # Each attempt waits inside its last migration, until another backend has written or is waiting for it.
    unchecked = releases.upgrade().split("$installer$")[1]
    stalling = unchecked.replace(
        "create table mend._unread",
        """while not exists (select from pg_locks where not granted union all select from mend._failure)
        loop perform pg_sleep(0.01); end loop;
        create table mend._unread""",
    )
    with db.connect() as installing, db.connect("worker") as writer, ThreadPoolExecutor() as pool:
        pid = installing.info.backend_pid
        upgrade = pool.submit(installing.execute, stalling)
        wait_until(
            lambda: rows(db, f"select from pg_stat_activity where pid = {pid} and wait_event = 'PgSleep'")
        )
        writer.execute(flip(1))
        upgrade.result()
    # The task was made by the former release, since the new one would have allowed it four attempts.
    assert rows(db, "select key, max_attempts from mend.dashboard") == [("1", 3)]
    assert version(db) == NEXT_VERSION


def test_autovacuum_is_made_to_yield(releases: Releases) -> None:
    db = releases.database()
    # At this pace it would take hours.
    db.execute("""
        alter table work set (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1);
        insert into work select n, 'running', repeat('x', 1000) from generate_series(101, 20000) n;
    """)
    wait_until(
        lambda: rows(db, "select from pg_stat_progress_vacuum where relid = 'work'::regclass", SUPERUSER), 60
    )
    db.execute(releases.upgrade())
    assert version(db) == NEXT_VERSION
    db.execute("drop table work")


@pytest.mark.parametrize(
    ("form", "setting"), [("plain", "lock_timeout = '300ms'"), ("extension", "statement_timeout = '4s'")]
)
def test_an_upgrade_gives_up_in_the_callers_time_and_can_be_tried_again(
    releases: Releases, form: str, setting: str
) -> None:
    db = releases.database(form)
    with psycopg.connect(db.dsn) as reader, db.connect() as conn:
        reader.execute("select from mend._task")
        # Shorter than the installer's own limit, so ignoring either setting would raise QueryCanceled.
        conn.execute(f"set statement_timeout = '20s'; set {setting}")
        with pytest.raises(psycopg.errors.LockNotAvailable, match="nothing was changed") as refusal:
            conn.execute(releases.upgrade(form))
        assert (
            refusal.value.diag.message_detail == f"mend._task is in use by process {reader.info.backend_pid}."
        )
    assert rows(db, "select mend.version(), to_regclass('mend._novelty')") == [(version_of(ROOT), None)]

    db.execute(releases.upgrade(form))
    assert version(db) == NEXT_VERSION


def test_installing_what_is_there_holds_up_nobody_and_repairs_privileges(releases: Releases) -> None:
    db = releases.database()
    db.execute("revoke execute on function mend.claim from worker; grant insert on mend._grant to analyst")
    with psycopg.connect(db.dsn) as application, psycopg.connect(db.dsn) as installing:
        application.execute(flip(1) + "select from mend.dashboard")
        installing.execute(releases.scripts["now"])
        assert installing.execute(
            "select distinct l.mode from pg_locks l join pg_class c on c.oid = l.relation"
            " where l.pid = pg_backend_pid() and c.relnamespace::regnamespace::text in ('mend', 'public')"
        ).fetchall() == [("AccessShareLock",)]
    assert privileges_check(db)[0]


def test_an_upgrade_needs_read_committed_which_the_command_asks_for(db: Database) -> None:
    db.execute(f"alter database {db.name} set default_transaction_isolation = 'repeatable read'")
    db.execute("drop function mend._digest")
    with pytest.raises(psycopg.Error, match="READ COMMITTED"):
        db.execute(installer())
    assert pg_mend(db, "install").returncode == 0


@pytest.mark.parametrize(
    ("installed", "is_newer"),
    [
        ("998.10.0", False),
        ("999.0.0.dev7", False),
        ("999.0.0b2", False),
        ("999.0.0rc1", False),
        ("999.0.0rc10", True),
        ("999.0.0", True),
        ("999.0.1.dev0", True),
        ("1000.0", True),
    ],
)
def test_versions_are_ordered_as_pip_orders_them(releases: Releases, installed: str, is_newer: bool) -> None:
    # At this level an upgrade that passes the check of versions is refused next, before it does any work.
    with releases.templates["plain"].connect() as conn, conn.transaction(force_rollback=True):
        conn.execute("set transaction isolation level repeatable read")
        conn.execute(function("version() returns text", f"select '{installed}'"))
        with pytest.raises(psycopg.Error, match="Downgrades are not" if is_newer else "READ COMMITTED"):
            conn.execute(releases.upgrade())


def test_a_newer_migration_is_enough_to_refuse(releases: Releases) -> None:
    db = releases.database()
    db.execute(function("_migration() returns integer", "select 1000"))
    with pytest.raises(psycopg.Error, match="Downgrades are not supported"):
        db.execute(releases.upgrade())


@pytest.mark.parametrize("form", FORMS)
def test_a_downgrade_is_refused(releases: Releases, form: str) -> None:
    db = releases.database(form)
    db.execute(releases.upgrade(form))
    back = (
        releases.scripts["now"]
        if form == "plain"
        else f"alter extension pg_mend update to '{version_of(ROOT)}'"
    )
    with pytest.raises(psycopg.Error, match=r"Downgrades are not supported|no update path"):
        db.execute(back)
    assert version(db) == NEXT_VERSION
