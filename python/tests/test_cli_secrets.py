"""What the command shows a person has its secrets masked, and what it gives a program is exact."""

import json

import pytest

from pg_mend import Client
from programs import pg_mend

URL = "postgres://app:hunter2hunter2@db/shop"
PAYLOAD = {
    "url": URL,
    "login": {"password": "hunter2 hunter2"},
    "secret": {"v": ["hunter2"]},
    "colour": ["teal"],
}


def test_payloads_and_keys_are_masked_in_every_subcommand_but_not_in_json(db, conn):
    mend = Client(conn)
    mend.call("create_queue", queue="q")
    mend.call("report_failure", queue="q", key=URL, message="HTTP 404", payload=PAYLOAD)
    waiting = mend.enqueue("q", PAYLOAD, key=f"{URL}2")
    for arguments in ["incident", 1], ["dead"], ["tasks"], ["cancel", waiting]:
        shown = "".join(pg_mend(db, *arguments, COLUMNS="200").stdout.split())
        assert "app:***@db" in shown and "hunter2" not in shown, arguments
    assert "teal" in pg_mend(db, "incident", 1).stdout
    assert json.loads(pg_mend(db, "incident", 1, "--json").stdout)["example"]["payload"] == PAYLOAD
    assert [row["key"] for row in json.loads(pg_mend(db, "dead", "--json").stdout)] == [URL]


def test_status_shows_an_error_that_has_no_incident_yet(db, conn):
    conn.execute("select mend.create_queue('q')")
    conn.execute("select mend.report_failure('q', '1', 'KeyError: ''plan''', org => 'acme')")
    shown = pg_mend(db, "status").stdout
    assert "KeyError: 'plan'" in shown and "No open incidents" in shown


@pytest.mark.parametrize(
    "arguments",
    [
        ["notify", "slack://T0/B0/hunter2"],
        ["notify", "--config", "slack://T0/B0/hunter2"],
        ["notify", "--every=tgram://1:hunter2/2"],
        ["slack://T0/B0/hunter2"],
        ["causes", "--since", "ghp_hunter2hunter2hunter2"],
        ["worker", "token=hunter2"],
        ["scan", "slack://T0/B0/hunter2"],
        ["pause", "slack://T0/B0/hunter2"],
        ["causes", "--since", "first line\nhunter2"],
        ["causes", "--since", "x" * 50000],
    ],
    ids=lambda arguments: " ".join(arguments)[:30],
)
def test_a_refusal_repeats_no_secret_and_at_most_a_line(db, arguments):
    done = pg_mend(db, *arguments, COLUMNS="300")
    assert done.returncode == 2 and ("***" in done.stderr or "..." in done.stderr)
    assert "hunter2" not in done.stdout + done.stderr and len(done.stderr) < 2000


@pytest.mark.parametrize("command", ["incidents", "status"])
def test_a_target_that_is_a_url_is_shown_as_its_scheme(db, conn, command):
    conn.execute("""
        select mend.create_queue('q'), mend.set_escalation('q', '{slack://T/B/sesame}');
        select mend.report_failure('q', 'k', 'boom', class => 'permanent')
    """)
    shown = pg_mend(db, command).stdout
    assert "slack" in shown
    assert "sesame" not in shown
