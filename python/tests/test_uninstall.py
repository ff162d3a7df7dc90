"""mend.uninstall(), in both forms."""

from collections.abc import Iterator

import psycopg
import pytest

import harness
from harness import OWNER, SUPERUSER, Database
from installations import FORMS, extension_server, fill, installer, new_database, rows, value
from pg_mend._cluster import Cluster

needs_cron = pytest.mark.skipif(harness.IN_MATRIX, reason="the matrix's PostgreSQL builds have no pg_cron")


@pytest.fixture(scope="module")
def server() -> Iterator[Cluster]:
    with extension_server() as cluster:
        yield cluster


@pytest.fixture(params=FORMS)
def db(server: Cluster, request: pytest.FixtureRequest) -> Database:
    return new_database(server, request.param)


def add_cron(db: Database) -> None:
    harness.preload_cron(db)
    db.execute("create extension pg_cron; grant usage on schema cron to public", SUPERUSER)
    db.execute("select mend.schedule_cron('0 0 1 1 *'), cron.schedule('ours', '0 0 1 1 *', 'select 1')")


def is_installed(db: Database) -> bool:
    return value(
        db, "select to_regnamespace('mend') is not null or 'pg_mend' in (select extname from pg_extension)"
    )


def test_triggers_go_and_the_table_stays(db: Database) -> None:
    db.execute("""
        create table jobs (id integer primary key, status text) partition by hash (id);
        create table jobs_0 partition of jobs for values with (modulus 1, remainder 0);
        insert into jobs values (1, 'running');
        select mend.attach('jobs', 'jobs');
    """)
    assert value(db, "select count(*) from pg_trigger where tgrelid = 'jobs_0'::regclass") == 3

    db.execute("select mend.uninstall()")

    assert not is_installed(db)
    assert rows(db, "select tgname from pg_trigger") == []
    assert rows(db, "update jobs set status = 'failed' returning id") == [(1,)]


def test_open_tasks_stop_it(db: Database) -> None:
    db.execute("select mend.create_queue('mail'), mend.enqueue('mail')")
    with pytest.raises(psycopg.Error, match="still has open tasks"):
        db.execute("select mend.uninstall()")
    assert is_installed(db)


def test_users_objects_stop_it_by_name(db: Database) -> None:
    db.execute("create view ours as select * from mend.tasks")
    with pytest.raises(psycopg.Error, match=r"depend on pg_mend: .*ours"):
        db.execute("select mend.uninstall()")
    assert is_installed(db)


def test_force_drops_it_in_full_use_and_it_installs_again(db: Database) -> None:
    fill(db)
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="only the owner"):
        db.execute("select mend.uninstall(force => true)", "acme_viewer")

    db.execute("select mend.uninstall(force => true)")

    assert not is_installed(db)
    assert rows(db, "select count(*), to_regclass('our_dead_letters') from jobs") == [(3, None)]
    db.execute(installer())
    assert value(db, "select count(*) from mend.tasks") == 0


@needs_cron
def test_the_owners_cron_jobs_go_and_those_left_are_named(db: Database) -> None:
    add_cron(db)
    db.execute("select mend.schedule_cron('0 0 1 1 *')", SUPERUSER)
    warnings = []
    with db.connect() as conn:
        conn.add_notice_handler(lambda notice: warnings.append((notice.severity, notice.message_primary)))
        conn.execute("select mend.uninstall()")

    jobs = "select username, count(*) from cron.job group by 1 order by 1"
    assert rows(db, jobs, SUPERUSER) == [(OWNER, 1), (SUPERUSER, 4)]
    assert ("WARNING", f"pg_cron jobs scheduled by {SUPERUSER} remain") in warnings


@needs_cron
def test_a_superuser_removes_every_roles_cron_jobs(db: Database) -> None:
    add_cron(db)
    db.execute("select mend.schedule_cron('0 0 1 1 *'); select mend.uninstall()", SUPERUSER)
    assert rows(db, "select jobname from cron.job", SUPERUSER) == [("ours",)]


@needs_cron
def test_an_owner_who_sees_other_roles_cron_jobs_leaves_them(db: Database) -> None:
    add_cron(db)
    db.execute(f"select mend.schedule_cron('0 0 1 1 *'); alter role {OWNER} bypassrls", SUPERUSER)
    try:
        db.execute("select mend.uninstall()")
    finally:
        db.execute(f"alter role {OWNER} nobypassrls", SUPERUSER)
    jobs = "select username, count(*) from cron.job group by 1 order by 1"
    assert rows(db, jobs, SUPERUSER) == [(OWNER, 1), (SUPERUSER, 4)]


def test_autovacuum_is_made_to_yield(private_db: Database) -> None:
    private_db.cluster.configure({"autovacuum_naptime": "1s"})
    private_db.execute("select pg_reload_conf()", SUPERUSER)
    # At this pace it would take hours.
    private_db.execute("""
        alter table mend._task set (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1);
        select mend.create_queue('mail');
        select mend.enqueue_many('mail', array_fill(to_jsonb(repeat('x', 1000)), '{3000}'));
    """)
    vacuums = "select from pg_stat_progress_vacuum where relid = 'mend._task'::regclass"
    harness.wait_until(lambda: rows(private_db, vacuums, SUPERUSER), 60)
    private_db.execute("select mend.uninstall(force => true)")
    assert not is_installed(private_db)
