"""pg-mend scan, and what status and pause say of a watched table."""

import json
import re

import pytest
from psycopg import sql

from harness import SUPERUSER, create_database, server
from installations import installer
from pg_mend.cli._scan import read_scan
from programs import pg_mend
from releases import RELEASES

JOBS = """
create table jobs (id int primary key, status text default 'pending', error text, failed_at timestamptz);
insert into jobs select n, 'failed', case when n < 4 then 'HTTP 503 for order ' || n
    else e'HTTP 422: [red]no[/red]\\x1b[2J\\x07 password=hunter2' end, now() - interval '3 hours'
from generate_series(1, 4) n;
insert into jobs values (5, 'completed')"""
CATALOG = "select (select count(*) from pg_namespace), (select count(*) from pg_class), count(*) from pg_proc"


def words(done):
    assert done.returncode == 0, done.stderr
    return " ".join(done.stdout.split())


def test_it_needs_no_install_and_leaves_nothing_behind(empty_db):
    with empty_db.connect() as conn:
        conn.execute(JOBS)
        before = conn.execute(CATALOG).fetchall()
        shown = words(pg_mend(empty_db, "scan"))
        assert conn.execute(CATALOG).fetchall() == before
    assert "public.jobs 4 failed rows, 2 causes 3 HTTP 503 for order" in shown
    assert "transient, 3 h ago → retry in 2 min, 4 min, then incident" in shown
    # An escape sequence is taken out when the error is read, and any other control when it is shown.
    assert "[red]no[/red]\ufffd password" in shown and "hunter2" not in shown
    assert "select mend.watch('jobs', 'public.jobs'," in shown and "1. pg-mend install" in shown
    assert re.search("retry => false.* your worker's WHERE clause. status = 'pending' .*retry_set", shown)


def test_the_workers_condition_gives_the_one_statement_that_retries(db, conn):
    conn.execute(JOBS)
    done = pg_mend(db, "scan", "jobs", "--runnable-when", "WHERE status = 'pending' and failed_at is null;")
    [statement] = re.findall(r"^select mend.watch.*?;$", done.stdout, re.DOTALL | re.MULTILINE)
    assert "retry_set => $$status = 'pending', failed_at = null$$" in statement
    assert "makes 4 of them runnable" in words(done)
    conn.execute(statement)
    assert conn.execute("select retry from mend.watches").fetchall() == [(True,)]


def test_a_table_can_be_observed_first_and_retried_later(db, conn):
    conn.execute(JOBS + "; alter table jobs add sidekiq_jid text")
    first = pg_mend(db, "scan")
    assert re.search("one question.*sidekiq_jid .* from a broker", words(first))
    statements = re.compile(r"^select mend.watch.*?;$", re.DOTALL | re.MULTILINE)
    observing, retrying = statements.findall(first.stdout)
    conn.execute(observing)
    later = pg_mend(db, "scan", "jobs", "--runnable-when", "status = 'pending'")
    assert statements.findall(later.stdout) == [retrying] and "Already followed" not in later.stdout
    conn.execute(retrying)
    assert conn.execute("select queue, retry from mend.watches").fetchall() == [("jobs", True)]


def test_the_guess_follows_the_workers_recorded_query():
    with (
        server({"shared_preload_libraries": "pg_stat_statements"}) as cluster,
        create_database(cluster, "shop").connect(SUPERUSER) as conn,
    ):
        conn.execute("create extension pg_stat_statements")
        conn.execute(JOBS + "; alter table jobs add run_at timestamptz not null default now()")
        guess = "select mend.guess_runnable_when('jobs')"
        assert conn.execute(guess).fetchall() == [("status = 'pending' and run_at <= now()",)]
        conn.execute("select id from jobs where status = 'pending' order by run_at for update skip locked")
        assert conn.execute(guess).fetchall() == [("status = 'pending'",)]


def test_a_large_table_is_sampled_unless_an_index_finds_its_failures(conn):
    conn.execute("""
        create unlogged table jobs (id int primary key, status text, error text, payload char(900))
        with (fillfactor = 10);
        insert into jobs select n, case when n % 10 = 0 then 'failed' else 'done' end, null, ''
        from generate_series(1, 40000) n""")
    query = "select failed_rows, array_to_string(notes, ' ') ~ 'sample of 82%.* estimate' from mend.scan()"
    [(estimate, says_so)] = conn.execute(query).fetchall()
    assert says_so and 3800 < estimate < 4200
    conn.execute("create index on jobs (id) where status = 'failed'; analyze jobs")
    assert conn.execute(query).fetchall() == [(4000, False)]


def test_a_statement_can_be_copied_from_80_columns(db, conn):
    schema, name = "Bob's  " + "很长" * 9, "two  spaces\nand\x1b[2J a \\ in a name that is very long: jobs"
    table = sql.Identifier(schema, name)
    conn.execute(sql.SQL("create schema {}").format(sql.Identifier(schema)))
    columns = "id int primary key, status text default 'new', error text, locked_by text, attempts int"
    conn.execute(sql.SQL(f"create table {{}} ({columns})").format(table))
    shown = pg_mend(db, "scan", COLUMNS="80").stdout
    statement = re.search(r"^select mend.watch.*?;$", shown, re.DOTALL | re.MULTILINE)[0]
    assert max(len(line.encode()) for line in statement.splitlines()) < 80 and "\x1b" not in shown
    conn.execute(statement)
    assert conn.execute("select source from mend.watches").fetchall() == [(table.as_string(conn),)]
    assert "pg-mend install" not in shown


def test_it_says_when_a_list_is_cut_short(db):
    db.execute(JOBS)
    assert "Not shown: 1 more cause, with 1 row" in words(pg_mend(db, "scan", "jobs", "--limit", 1))
    assert "Only the newest 2 of the 4 rows" in words(pg_mend(db, "scan", "--rows", 2))


def test_a_locked_table_does_not_stop_the_rest_and_no_lock_is_kept(db, conn):
    conn.execute(JOBS + "; create table busy_jobs (like jobs including all)")
    with db.connect() as other, other.transaction(), conn.transaction():
        other.execute("lock busy_jobs")
        busy, jobs = conn.execute("select failed_rows, statement from mend.discover()").fetchall()
        other.execute("lock jobs nowait")
    assert (busy[0], "locked" in busy[1], jobs[0]) == (None, True, 4)


def test_an_older_release_in_use_is_neither_upgraded_nor_waited_for(empty_db, tmp_path):
    release = RELEASES[0]
    empty_db.execute(installer(release.unpack(tmp_path)))
    empty_db.execute(JOBS + "; create table mail_jobs (like jobs including all)")
    empty_db.execute("select mend.attach('mail_jobs', 'jobs')")
    with empty_db.connect() as busy, busy.transaction():
        busy.execute("update jobs set status = 'failed' where id = 5")
        found = json.loads(pg_mend(empty_db, "scan", "--json", PGOPTIONS="-c lock_timeout=1s").stdout)
        assert busy.execute("select mend.version()").fetchall() == [(release.version,)]
    jobs, mail = found["tables"]
    assert (found["installed"], jobs["watched_by"], jobs["statement"]) == (None, ["mail_jobs"], None)
    assert mail["statement"].startswith("select mend.watch('mail_jobs_2', 'public.mail_jobs',")


def test_a_login_is_told_what_it_needs_and_then_that_is_enough(db, make_role):
    dsn = make_role("analyst")
    # pg_mend has a view of this name, which its copy must not put in the table's place.
    db.execute(JOBS + "; alter table jobs rename to tasks; grant select on tasks to analyst")
    db.execute(f"revoke temp on database {db.name} from public")
    refused = pg_mend(db, "scan", "--dsn", dsn)
    assert refused.returncode == 2 and f"needs TEMP on database {db.name}" in refused.stderr
    db.execute(f"grant temp on database {db.name} to analyst")
    shown = words(pg_mend(db, "scan", "tasks", "--dsn", dsn))
    assert "public.tasks 4 failed rows, 2 causes" in shown and "Role analyst may not update it" in shown


def test_a_read_only_connection_needs_pg_mend_installed(db, conn, empty_db):
    conn.execute(JOBS + "; set default_transaction_read_only = on")
    assert read_scan(conn, "jobs", 10)["tables"][0]["failed_rows"] == 4
    assert conn.execute("select failed_rows from mend.discover()").fetchall() == [(4,)]
    with empty_db.connect() as bare, pytest.raises(ValueError, match="read-only"):
        bare.execute("set default_transaction_read_only = on")
        read_scan(bare, None, 10)


def test_a_wrong_table_or_condition_gives_one_clear_line(empty_db):
    empty_db.execute("create table people (id int primary key)")
    assert "describe it to mend.watch with failed_when" in words(pg_mend(empty_db, "scan", "people"))
    for arguments, expected in [
        (["job"], "no table job."),
        (["--runnable-when", "true"], "scan TABLE"),
        (["people", "--runnable-when", "id = $1"], "$1 is a parameter"),
    ]:
        done = pg_mend(empty_db, "scan", *arguments)
        assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
        assert expected in done.stderr


def test_status_and_pause_know_a_watched_table(db, conn):
    conn.execute(JOBS + "; insert into jobs select n, 'completed' from generate_series(6, 60000) n")
    scan = "select statement from mend.scan('jobs', runnable_when => $$status = 'pending'$$)"
    conn.execute(conn.execute(scan).fetchall()[0][0])
    conn.execute("select mend.poll()")
    [watch] = json.loads(pg_mend(db, "status", "--json").stdout)["watches"]
    shown = pg_mend(db, "status", COLUMNS="70")
    assert re.search(r"jobs public.jobs retries \w+ \d+ [\d:]+ 4 ", words(shown))
    assert watch["advice"].startswith("create index") and watch["advice"] in shown.stdout.splitlines()

    conn.execute("alter table jobs drop column error; select mend.poll()")
    assert "jobs: error_from: " in words(pg_mend(db, "status"))
    assert "new rows still run" in words(pg_mend(db, "pause", "jobs"))
    conn.execute("select mend.create_queue('mail')")
    assert words(pg_mend(db, "pause", "mail")) == "Paused mail."
