"""The poller and SQL handlers under a real pg_cron.

Before 1.5 it fires only on the minute, so just one test waits for the default schedule. The others
schedule `@reboot`, and restart the server for each round.
"""

import re
from collections.abc import Iterator

import psycopg
import pytest

import harness
from harness import ROOT, SUPERUSER, Database, wait_until
from installations import psql, rows, value

pytestmark = pytest.mark.skipif(harness.IN_MATRIX, reason="the matrix's PostgreSQL builds have no pg_cron")

WORK_QUEUE = """
    create table work_queue (id integer primary key, status text, title text, owner text, error text);
    insert into work_queue values (1, 'running', 'Nightly export', 'ada'), (2, 'running', 'Invoices', 'bo');
    select mend.attach(
        'work', 'work_queue', error_column => 'error', title_column => 'title', owner_column => 'owner');
    select mend.set_policy('work', jitter => 0), mend.set_escalation('work', '{tpm,council}');
    update work_queue set status = 'failed', error = 'connection reset';
"""
STATUSES = "select array_agg(status order by id) from work_queue"
ORDERS = "select key, state from mend.tasks where queue = 'orders' order by key"


@pytest.fixture
def db() -> Iterator[Database]:
    with harness.server() as cluster:
        database = harness.create_database(cluster, "mend")
        harness.preload_cron(database)
        database.execute("create extension pg_cron; grant usage on schema cron to public", SUPERUSER)
        database.freeze_clock()
        yield database


def start_round(db: Database) -> None:
    db.execute("truncate cron.job_run_details", SUPERUSER)
    db.cluster.restart()


def finish_round(db: Database, timeout: float = 30) -> list[tuple]:
    """Wait until each job but the hourly one has run, and return those that failed."""
    runs = """
        select j.jobname, r.status, r.return_message from cron.job j
        left join cron.job_run_details r on r.jobid = j.jobid and r.status in ('succeeded', 'failed')
        where j.jobname <> 'pg_mend log'
    """
    with db.connect(SUPERUSER) as conn:
        wait_until(lambda: all(status for _, status, _ in conn.execute(runs)), timeout)
        return [(job, message) for job, status, message in conn.execute(runs) if status == "failed"]


def run_round(db: Database, later: str = "0") -> None:
    db.advance(later)
    start_round(db)
    assert finish_round(db) == []


def load_example(db: Database) -> None:
    psql(db, (ROOT / "docs" / "examples" / "sql_handlers.sql").read_text(encoding="utf-8"))


def test_the_default_schedule_puts_rows_back_and_runs_the_example(db: Database) -> None:
    db.execute(WORK_QUEUE)
    db.advance("2 min")
    load_example(db)

    assert finish_round(db, timeout=130) == []

    # The minute may have struck before the example's last line.
    wait_until(lambda: rows(db, ORDERS) == [("ada-1", "succeeded"), ("grace-1", "dead")], timeout=70)
    assert value(db, STATUSES) == ["pending", "pending"]
    assert value(db, "select ok from mend.health() where name = 'poller'")


def test_a_failing_job_backs_off_dies_and_escalates(db: Database) -> None:
    db.execute(WORK_QUEUE + "select mend.schedule_cron('@reboot')")
    fail_again = "update work_queue set status = 'failed' where id = 1"
    dashboard = "select title, owner, state, escalation_level, escalation_label from mend.dashboard"

    run_round(db, "119 s")
    assert value(db, STATUSES) == ["failed", "failed"]
    run_round(db, "1 s")
    assert value(db, STATUSES) == ["pending", "pending"]

    db.execute(f"{fail_again}; update work_queue set status = 'completed' where id = 2")
    run_round(db, "239 s")
    assert value(db, STATUSES) == ["failed", "completed"]
    run_round(db, "1 s")
    assert value(db, STATUSES) == ["pending", "completed"]

    db.execute(fail_again)
    assert rows(db, dashboard) == [("Nightly export", "ada", "dead", 2, "escalated_tpm")]
    run_round(db, "4 hours")
    assert rows(db, dashboard) == [("Nightly export", "ada", "dead", 3, "escalated_council")]
    assert value(db, STATUSES) == ["failed", "completed"]
    assert rows(db, "select waiting, running, dead, succeeded from mend.summary()") == [(0, 0, 1, 1)]


def test_orders_survive_a_kill_are_undone_last_first_and_redrive_from_the_start(db: Database) -> None:
    # Held back, so that the example's own schedule cannot start before the test is ready.
    db.execute("select mend.create_queue('orders'), mend.pause('orders')")
    load_example(db)
    db.execute("""
        select mend.schedule_cron('@reboot');
        create table journal (line bigint generated always as identity, entry text);
        create function note() returns trigger language plpgsql as $$
        begin
            perform pg_sleep(seconds) from stall where tg_table_name = 'accounts';
            insert into journal (entry) values (new::text);
            return null;
        end $$;
        create trigger note after update on stock for each row execute function note();
        create trigger note after update on accounts for each row execute function note();
        create table stall as select 60 as seconds;
    """)
    run_round(db)
    db.execute("select mend.resume('orders')")

    def new_entries() -> list[str]:
        taken = "with gone as (delete from journal returning *) select entry from gone order by line"
        return [entry for (entry,) in rows(db, taken)]

    start_round(db)
    kill = "select pg_terminate_backend(pid) from pg_stat_activity where wait_event = 'PgSleep'"
    wait_until(lambda: rows(db, kill))
    assert [job for job, _ in finish_round(db)] == ["pg_mend work"]
    assert new_entries() == ["(kettle,9)"]

    db.execute("delete from stall")
    run_round(db)
    assert new_entries() == ["(kettle,8)", "(grace,70)", "(grace,100)", "(kettle,9)"]
    assert rows(db, "select key, class from mend.dead_letters") == [("grace-1", "permanent")]
    alerts = "select payload ->> 'owner' from mend.tasks where queue = 'mend.alerts'"
    assert rows(db, alerts) == [("shop-team",)]

    run_round(db, "5 min")  # The killed attempt's lease runs out,
    run_round(db, "2 min")  # and then its wait.
    assert new_entries() == ["(ada,70)"]
    assert rows(db, ORDERS) == [("ada-1", "succeeded"), ("grace-1", "dead")]

    db.execute("insert into couriers values ('AQ'); select mend.redrive(queue => 'orders')")
    run_round(db)
    assert new_entries() == ["(kettle,8)", "(grace,70)"]
    assert rows(db, ORDERS) == [("ada-1", "succeeded"), ("grace-1", "succeeded")]
    assert rows(db, "select country from shipments order by 1") == [("AQ",), ("GB",)]


def test_a_superusers_jobs_leave_another_roles_handlers_and_tables_alone(db: Database) -> None:
    db.execute(f"""{WORK_QUEUE}
        create function who(jsonb) returns text language sql as 'select session_user::text';
        select mend.create_queue('who', handler => 'who'), mend.enqueue('who');
    """)
    result = "select state, result from mend.tasks where queue = 'who'"

    db.execute("select mend.schedule_cron('@reboot')", SUPERUSER)
    run_round(db, "2 min")
    assert rows(db, result) == [("waiting", None)]
    assert value(db, STATUSES) == ["failed", "failed"]
    assert harness.OWNER in value(db, "select detail from mend.health() where name = 'poller' and not ok")

    db.execute("select mend.schedule_cron('@reboot')")
    run_round(db)
    assert rows(db, result) == [("succeeded", harness.OWNER)]
    assert value(db, STATUSES) == ["pending", "pending"]


def test_another_database_is_served_from_pg_crons_own(db: Database) -> None:
    other = harness.create_database(db.cluster, "app")
    other.freeze_clock()
    other.execute(f"""{WORK_QUEUE}
        create function echo(jsonb) returns jsonb language sql as 'select $1';
        select mend.create_queue('echo', handler => 'echo'), mend.enqueue('echo', '7');
    """)
    other.advance("2 min")
    with pytest.raises(psycopg.Error, match="schedule_in_database"):
        other.execute("select mend.schedule_cron()")

    # The manual's own statements, with this test's names.
    manual = (ROOT / "docs" / "operations.md").read_text(encoding="utf-8")
    grant, *schedules = re.findall(r"(?m)^(?:grant|select) .*cron\.schedule_in_database.*?;", manual)
    db.execute(grant.replace("to app", f"to {harness.OWNER}"), SUPERUSER)
    for schedule in schedules:
        db.execute(schedule.replace("* * * * *", "@reboot").replace("'shop'", "'app'"))
    run_round(db)

    assert value(other, STATUSES) == ["pending", "pending"]
    assert value(other, "select result from mend.tasks where queue = 'echo'") == 7
