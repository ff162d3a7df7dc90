import json
import signal
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from harness import wait_until
from pg_mend import BadArgument, Client
from pg_mend.cli import app
from programs import PG_MEND, pg_mend, running

HOSTILE = "[red]x[/blue] :smile: \x1b]0;title\x07\x1b[2J\x9b2J\u202e"


@pytest.fixture
def mend(conn):
    """Three dead letters in one incident."""
    client = Client(conn)
    client.call("create_queue", queue="mail")
    for key in "abc":
        client.report_failure("mail", key, "no such mailbox", class_="permanent")
    return client


def answer(db, *args):
    """In this process, which saves starting Python for each."""
    done = CliRunner().invoke(app, [*map(str, args), "--json", "--dsn", db.dsn], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def test_install_can_be_repeated_and_sql_prints_the_same_installer(empty_db):
    assert "not installed" in pg_mend(empty_db, "status").stderr
    assert answer(empty_db, "install")["database"] == "empty"
    empty_db.execute(pg_mend(empty_db, "sql").stdout)
    assert "No queues yet" in pg_mend(empty_db, "status").stdout


def test_status_shows_queues_failures_incidents_and_health(mend, db):
    mend.call("set_breaker", queue="mail", step="send", name="smtp")
    mend.call("force_breaker", name="smtp", state="open")
    shown = " ".join(pg_mend(db, "status", "--period", "5 min").stdout.split())
    assert "mail 0 0 3 0 ▁▁▁▁▁▁▁▁▁▁▁▄ 3 breaker" in shown
    assert "no such mailbox" in shown and "mend.poll has never run" in shown
    status = answer(db, "status")
    assert (status["summary"]["dead"], status["queues"][0]["lease"]) == (3, "0:05:00")
    assert status["incidents"] == answer(db, "incidents")


def test_status_says_which_limit_holds_whom_and_until_when(mend, db):
    mend.call("set_limit", queue="mail", name="smtp", per="org", rate=1, period=timedelta(hours=1))
    for org in range(12):
        mend.enqueue_many("mail", [None] * (2 + org), org=f"org{org}")
    mend.claim("mail", 100)

    shown = " ".join(pg_mend(db, "status").stdout.split())
    opens_at = mend.call("holds")[0]["opens_at"].astimezone()
    assert f"mail limit smtp org11 12 {opens_at:%b %d %H:%M:%S}" in shown
    assert "org1 " not in shown and "2 more holds" in shown
    assert [hold["tasks"] for hold in answer(db, "status")["holds"]] == list(range(12, 0, -1))


def test_watch_shows_changes_until_interrupted(mend, db):
    with running(db, PG_MEND, "status", "--watch", "--json") as process:
        assert json.loads(process.stdout.readline())["summary"]["waiting"] == 0
        mend.enqueue("mail")
        wait_until(lambda: json.loads(process.stdout.readline())["summary"]["waiting"])
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 0


def test_an_incident_is_listed_acknowledged_and_resolved(mend, db):
    [incident] = answer(db, "incidents")
    number = incident["incident_id"]
    assert [row["key"] for row in answer(db, "dead", "--incident", number, "--limit", 2)] == ["c", "b"]
    answer(db, "ack", number, "--note", "on it")
    assert mend.view("incidents")[0]["state"] == "acknowledged"
    assert answer(db, "resolve", "--incident", number, "--wontfix") == {"wontfix": 3}
    assert (answer(db, "incidents"), len(answer(db, "incidents", "--all"))) == ([], 1)


def test_users_text_is_never_markup_or_an_escape(mend, db):
    mend.call("create_queue", queue=HOSTILE)
    task = mend.report_failure(HOSTILE, HOSTILE, HOSTILE, class_="permanent").task_id
    for args in (
        ["status"],
        ["dead"],
        ["explain", task],
        ["metrics"],
        ["pause", HOSTILE],
        ["pause", HOSTILE * 2],
    ):
        done = pg_mend(db, *args, COLUMNS="400")
        shown = done.stdout + done.stderr
        assert "[red]x[/blue] :smile:" in shown, args
        assert not set("\x1b\x07\x9b\u202e") & set(shown), args


def test_redrive_says_what_it_will_do_and_asks(mend, db):
    assert answer(db, "redrive", "-q", "mail", "--since", "2h", "--dry-run")["tasks"] == 3
    assert answer(db, "redrive", "-q", "mail", "--containing", "disk")["tasks"] == 0
    refused = pg_mend(db, "redrive", "-q", "mail", stdin="n\n")
    assert "Redrive 3 tasks?" in refused.stderr
    assert (refused.returncode, mend.summary().dead) == (1, 3)
    assert "3/3" in pg_mend(db, "redrive", "-q", "mail", stdin="y\n").stdout
    assert mend.summary().waiting == 3


@pytest.mark.parametrize(("works", "state", "code"), [(True, "released", 0), (False, "halted", 1)])
def test_redrive_follows_its_canary_to_the_end(mend, db, works, state, code):
    with running(db, PG_MEND, "redrive", "-q", "mail", "--canary", 1, "--yes", "--json") as process:
        [canary] = wait_until(lambda: mend.claim("mail", 10))
        mend.complete(canary) if works else mend.fail(canary, "still broken")
        mend.poll()
        assert [row["state"] for row in json.load(process.stdout)["redrives"]] == [state]
        assert process.wait(20) == code


def test_a_paced_redrive_can_be_left_and_cancelled(mend, db):
    [redrive] = answer(db, "redrive", "-q", "mail", "--per-minute", 1, "--yes", "--no-wait")["redrives"]
    assert answer(db, "cancel-redrive", redrive["redrive_id"]) == {"left_dead": 2}


def test_pause_holds_a_queue_until_resume(mend, db):
    mend.enqueue("mail")
    answer(db, "pause", "mail", "--reason", "migration")
    assert mend.claim("mail") == []
    answer(db, "resume", "mail")
    assert len(mend.claim("mail")) == 1


def test_health_says_it_in_its_exit_code(mend, db):
    before = pg_mend(db, "health")
    assert (before.returncode, "never run" in before.stdout) == (1, True)
    mend.poll()
    assert pg_mend(db, "health").returncode == 0


JOBS = """
create table jobs (id int primary key, status text);
select mend.attach('jobs', 'jobs'), mend.set_policy('jobs', delay => '0', max_attempts => 10);
insert into jobs values (1, 'failed')"""


def test_status_shows_rows_that_wait_for_a_trial(db, conn):
    conn.execute(JOBS)
    conn.execute("select mend.poll(); update mend._read_state set trial_since = now() - interval '2 hours'")
    conn.execute("update mend._trial_row set requeued_at = now() - interval '2 hours'")
    conn.execute("insert into jobs values (2, 'failed')")
    conn.execute("select mend.poll()")

    shown = pg_mend(db, "status")
    assert shown.returncode == 0, shown.stderr
    assert "jobs trial all 1 a worker takes a row" in " ".join(shown.stdout.split())


def test_a_dry_run_of_poll_changes_nothing(db, conn):
    conn.execute(JOBS)
    planned = answer(db, "poll", "--dry-run")
    assert conn.execute("select status from jobs").fetchone() == ("failed",)
    assert answer(db, "poll") == planned != {}
    assert conn.execute("select status from jobs").fetchone() == ("pending",)


def test_poll_runs_sql_handlers_on_request(db, conn):
    conn.execute("""
        create function echo(payload jsonb) returns jsonb language sql return payload;
        select mend.create_queue('echo', handler => 'echo'); select mend.enqueue('echo', '7')""")
    answer(db, "poll")
    assert Client(conn).summary().waiting == 1
    answer(db, "poll", "--work")
    assert Client(conn).view("tasks")[0]["result"] == 7


def test_a_looping_poll_outlives_a_restart_and_stops_on_sigterm(private_db):
    private_db.execute(JOBS)
    with running(private_db, PG_MEND, "poll", "--every", "0.1s") as process:
        first = process.stdout.readline()
        private_db.cluster.restart("immediate")
        private_db.execute("update jobs set status = 'failed'")
        assert process.stdout.readline() == first != ""
        process.terminate()
        assert process.wait(20) == 0


def test_a_mistake_gives_one_clear_line(mend, db, make_role, tmp_path):
    for args, expected in [
        (["poll", "--every", "1s", "--dsn", f"host={tmp_path}"], "No such file"),
        (["status", "--dsn", "nonsense"], "cannot be read"),
        (["status", "--dsn", make_role("stranger")], "grant_access"),
        (["dead", "--queue", "male"], "male"),
        (["redrive"], "--incident"),
        (["worker", "nowhere:app"], "nowhere"),
    ]:
        done = pg_mend(db, *args)
        assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1), args
        assert expected in done.stderr


def test_a_duration_that_makes_no_sense_is_refused(db):
    done = pg_mend(db, "poll", "--every", "-5s")
    assert (done.returncode, "not a duration" in done.stderr) == (2, True)


def test_a_task_is_named_by_its_key_and_the_command_says_which_it_took(mend, db):
    mend.call("create_queue", queue="post")
    mend.report_failure("post", "a", "no such street", class_="permanent", title="Ann's parcel")
    assert "is in mail, post: add --queue" in pg_mend(db, "resolve", "--key", "a").stderr
    assert "no task has the key" in pg_mend(db, "resolve", "--key", "z").stderr
    assert "post a Ann's parcel wontfix" in " ".join(
        pg_mend(db, "resolve", "--key", "a", "--queue", "post", "--wontfix").stdout.split()
    )
    assert answer(db, "reopen", "--key", "a", "--queue", "post") == {"reopened": 1}
    assert "mail a resolved" in " ".join(pg_mend(db, "resolve", 1).stdout.split())
    mend.report_failure("post", "a", "no such street", class_="permanent", org="acme")
    assert "--org '' for none" in pg_mend(db, "redrive", "--key", "a", "-q", "post").stderr
    asked = pg_mend(db, "redrive", "--key", "a", "-q", "post", "--org", "", "--dry-run")
    assert "post a Ann's parcel dead Would redrive 1 task" in " ".join(asked.stdout.split())


def test_lists_show_titles_owners_and_a_tracebacks_error(mend, db):
    traceback = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\nKeyError: zip'
    dead = mend.report_failure("mail", "d", traceback, class_="permanent", title="Welcome", owner="Growth")
    incident = mend.view("tasks", task_id=dead.task_id)[0]["incident_id"]
    for command in (["dead"], ["incident", incident], ["explain", dead.task_id]):
        shown = pg_mend(db, *command).stdout
        assert all(text in shown for text in ("Welcome", "Growth", "KeyError: zip")), command
    assert "a.py" not in pg_mend(db, "dead").stdout


def test_an_argument_that_does_not_exist_is_named(mend):
    with pytest.raises(BadArgument, match="enqueue has no argument priority"):
        mend.enqueue("mail", {}, priority=1)
