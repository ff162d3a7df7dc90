"""The verbs for a person on call, run in this process at 80 columns."""

import json
import sys

import pytest

import harness
from pg_mend import Client
from pg_mend.cli import main
from pg_mend.cli._display import console

HOSTILE = "[red]x[/blue] :smile: \x1b]0;title\x07\x1b[2J\x9b2J\u202e"
LONG = "customer_notification_webhooks_eu"


@pytest.fixture
def run(monkeypatch, capsys):
    """Returns the exit code, the output and the errors."""
    monkeypatch.setattr(console, "_width", 80)
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["pg-mend", *map(str, args)])
        with pytest.raises(SystemExit) as ended:
            main()
        return int(ended.value.code or 0), *capsys.readouterr()

    return run


@pytest.fixture
def mend(db, conn, monkeypatch):
    monkeypatch.setenv("PG_MEND_DSN", db.dsn)
    client = Client(conn)
    client.call("create_queue", queue="mail")
    return client


def bury(mend, key, queue="mail", message="no such mailbox", **more):
    return mend.report_failure(queue, key, message, class_="permanent", **more).task_id


def test_every_list_fits_and_says_when_it_is_cut(mend, conn, run, advance):
    mend.call("create_queue", queue=LONG)
    for n in range(42):
        task = bury(
            mend, "k" * 60, LONG, "the certificate has expired", org=f"org-{n}", error_type="SSLError"
        )
    conn.execute("create table rows as select 1 as id; select mend.create_sweep('sweep', 'rows')")
    mend.enqueue("mail")
    advance("2 days")
    [item] = conn.execute("select task_id, token from mend.next_items(mend.start_run('sweep'))")
    mend.call("fail", task_id=item[0], token=item[1], message="bad key", class_="auth")

    for args, *expected in [
        (
            ["status"],
            "held by",
            "sweep auth all",
            "33 more open",
            "stalled: mail:",
            "SSLError: the certificate",
        ),
        (["incidents", "--limit", 5], "more than these 5", LONG),
        (["dead", "--limit", 5], "more than these 5", "the certificate has expired"),
        (["tasks", "--containing", "sslerror", "--limit", 41], "more than these 41"),
        (["causes", "--limit", 1, "--since", "3d"], "more than these 1"),
        (["incident", 1], "42 tasks in 42 orgs", "32 more in --json"),
        (["explain", task], "waits for a person"),
        (["health"], "stalled"),
        (["advise"], "no advice"),
    ]:
        _, shown, _ = run(*args)
        assert max(map(len, shown.splitlines())) <= 80 and "…" not in shown, shown
        assert all(part in " ".join(shown.split()) for part in expected), shown
        assert json.loads(run(*args, "--json")[1]) is not None
    _, listed, note = run("dead", "--limit", 5, "--json")
    assert (len(json.loads(listed)), "more than these 5" in note) == (5, True)
    assert "more than" not in run("dead", "--limit", 42)[1]


def test_what_incident_and_tasks_show_stays_text(mend, run, monkeypatch):
    mend.call("create_queue", queue=HOSTILE)
    more = {"traceback": f"{HOSTILE}\n" * 200, "payload": {"to": HOSTILE}, "step": HOSTILE}
    task = bury(mend, HOSTILE, HOSTILE, HOSTILE, org=HOSTILE, **more)
    monkeypatch.setattr(console, "_width", 400)
    for args in ["incident", 1], ["tasks"], ["causes"], ["dead", "-q", "[red]x"], ["cancel", task]:
        shown = "".join(run(*args)[1:])
        assert "[red]x[/blue] :smile:" in shown and not set("\x1b\x07\x9b\u202e") & set(shown), args
    assert "cut short" in run("incident", 1)[1]


def test_advice_is_shown_with_its_statement_whole(mend, run, monkeypatch):
    bury(mend, "a")
    statement = f"select mend.set_policy('mail  {'x' * 90}');"
    advice = [{"queue": "mail", "finding": "It never recovers.", "evidence": HOSTILE, "statement": statement}]
    call = Client.call
    monkeypatch.setattr(
        Client, "call", lambda c, name, **a: advice if name == "advise" else call(c, name, **a)
    )
    for args in ["advise"], ["incident", 1]:
        shown = run(*args)[1]
        assert f"\n{statement}\n" in shown and "It never recovers." in shown and "\x1b" not in shown


def test_redrive_takes_only_what_it_asked_about(mend, run, monkeypatch):
    asked, gone = bury(mend, "asked"), bury(mend, "gone")

    def meanwhile(question, **_):
        assert question == "Redrive 2 tasks?"
        bury(mend, "new")
        mend.call("redrive", task_ids=[bury(mend, "another's")])
        mend.call("resolve", task_ids=[gone])

    monkeypatch.setattr("typer.confirm", meanwhile)
    code, shown, note = run("redrive", "-q", "mail", "--json")
    assert (code, json.loads(shown)["tasks"], len(json.loads(shown)["redrives"])) == (0, 1, 1)
    assert "Left out 1 task" in note
    assert [row["key"] for row in mend.view("dead_letters")] == ["new"]
    assert mend.view("tasks", task_id=asked)[0]["state"] == "waiting"


def test_verbs_that_act_say_what_they_did(mend, run):
    dead = [bury(mend, "k", org=org) for org in "ab"]
    later = mend.report_failure("mail", "later", "HTTP 503").task_id
    assert json.loads(run("run-now", later, dead[0], "--json")[1]) == {"due": 1, "unchanged": 1}
    assert json.loads(run("ack", 2, "--all-orgs", "--json")[1]) == {"acknowledged": 2, "incidents": [1, 2]}
    assert run("resolve", "-i", 1, "--all-orgs")[1] == "Closed 2 tasks as resolved.\n"
    assert (run("cancel", later, dead[0])[0], mend.summary().waiting) == (2, 1)
    assert [row["state"] for row in json.loads(run("cancel", later, "--json")[1])] == ["cancelled"]
    mend.call("pause", queue="mail")
    assert "still holds" in run("resume", "mail", "--org", "a")[1]


def test_a_wrong_argument_names_the_near_ones(mend, run):
    bury(mend, "a")
    for args, expected in [
        (["dead", "-i", 99], "Nearest open incident: 1."),
        (["incident", 99], "Nearest open incident: 1."),
        (["ack", 99], "Nearest open incident: 1."),
        (["run-now", 99], "Nearest tasks: 2, 1."),
        (["redrive", "-q", "mail", "--class", "permanant"], "permanent"),
        (["tasks", "--state", "ded"], "dead"),
        *(([verb, "-q", "male"], "'mail'") for verb in ("status", "tasks", "causes", "advise", "redrive")),
        (["status", "--period", "1:30"], "1h30m"),
        *(([verb], "Missing argument") for verb in ("incident", "run-now", "pause", "explain")),
        (["cancel"], "task ids, --key or --incident"),
    ]:
        code, shown, error = run(*args)
        assert (code, shown, expected in error) == (2, "", True), (args, error)
    assert run("status", "--period", "1:30:00")[0] == 0


def test_a_password_is_never_echoed(run, tmp_path, monkeypatch):
    """Whatever can be read at all names a socket in an empty folder."""
    monkeypatch.setenv("PGHOST", str(tmp_path))
    url = f"://ann:s3cret@/shop?host={tmp_path}"
    for dsn in [
        f"postgresql+psycopg{url}",
        f" postgresql{url}",
        f"'postgresql{url}'",
        f'"postgresql{url}"',
        f"jdbc:postgresql{url}",
        f"postgresql{url}".replace("s3cret", "s3cret%"),
        f"postgresql{url}".replace("s3cret", "s3cret/x"),
        f"host={tmp_path} password=my s3cret",
        f"host={tmp_path};password=s3cret",
    ]:
        for args in ["status", "--dsn", dsn], ["status", dsn], ["explain", dsn], ["status", "-q", dsn]:
            code, shown, error = run(*args)
            assert (code, "s3cret" in shown + error, "connection string" in error) == (2, False, True), args


def test_status_and_incident_work_on_a_sql_ascii_database(cluster, run):
    admin = harness.Database(cluster, "postgres")
    create = f"create database bytes owner {harness.OWNER} encoding sql_ascii locale 'C' template template0"
    admin.execute(create, harness.SUPERUSER)
    dsn = harness.Database(cluster, "bytes").dsn
    try:
        assert run("install", "--dsn", dsn)[0] == 0
        with Client(dsn) as mend:
            mend.call("create_queue", queue="mail")
            bury(mend, "a", message="boîte pleine")
        for args in ["status"], ["incident", 1], ["tasks"], ["causes"]:
            assert "boîte pleine" in run(*args, "--dsn", dsn)[1]
    finally:
        admin.execute("drop database bytes with (force)", harness.SUPERUSER)


def test_an_incident_is_shown_even_if_python_cannot_parse_its_payload(mend, run):
    mend.call("report_failure", queue="mail", key="k", message="huge", class_="permanent", payload="[1e5000]")
    code, out, _ = run("incident", 1)
    assert code == 0 and "huge" in out
