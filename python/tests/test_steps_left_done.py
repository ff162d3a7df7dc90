"""Nobody closes a task that has steps to undo without being told."""

import os
import pty
import subprocess

import pytest

from pg_mend import Client
from programs import PG_MEND, pg_mend

STEP = "step charge of task"


@pytest.fixture
def mend(conn):
    """Two orders that were charged and mailed, and then ran out of attempts."""
    conn.execute(
        """select mend.create_queue('orders'), mend.create_queue('refunds');
        select mend.set_compensation('orders', 'charge', 'refunds');
        select mend.set_policy('orders', max_attempts => 1)"""
    )
    client = Client(conn)
    for key in "ab":
        order(client, key)
    return client


def order(mend, key):
    mend.enqueue("orders", key=key)
    [task] = mend.claim("orders")
    mend.checkpoint(task, "charge"), mend.checkpoint(task, "mail"), mend.fail(task, "HTTP 503")


def states(mend):
    return {task["key"]: task["state"] for task in mend.view("tasks", queue="orders")}


def incident(mend):
    return mend.view("incidents")[0]["incident_id"]


def test_the_page_and_the_incident_name_the_steps_and_the_cancel_that_they_offer_works(mend, db):
    [page] = mend.call("claim_alerts")
    assert page["body"].count(STEP) == 2 and "cancel" in page["body"] and "mail" not in page["body"]
    found = mend.value("incident", incident_id=incident(mend))
    assert [done["step"] for done in found["still_done"]] == ["charge", "charge"]
    shown = pg_mend(db, "incident", str(incident(mend))).stdout
    assert "stay done" in shown and "charge" in shown
    [command] = [step["command"] for step in found["next"] if "cancel" in step["command"]]
    assert pg_mend(db, *command.split()[1:]).returncode == 0
    for undo in mend.claim("refunds", 9):
        mend.complete(undo)
    assert states(mend) == {"a": "cancelled", "b": "cancelled"}


@pytest.mark.parametrize("status", ["resolved", "wontfix"])
def test_resolve_warns(mend, caplog, status):
    assert mend.value("resolve", incident_id=incident(mend), status=status) == 2
    [said] = caplog.messages
    assert said.count(STEP) == 2 and "cancel" in said and "mail" not in said


def test_nothing_is_said_of_steps_that_have_been_undone(mend, caplog):
    for task in mend.view("dead_letters"):
        mend.call("compensate", task_id=task["task_id"])
        mend.complete(*mend.claim("refunds"))
    assert "cancel" not in str(mend.value("incident", incident_id=incident(mend))["next"])
    assert mend.value("resolve", incident_id=incident(mend)) == 2
    assert caplog.messages == []


def test_the_command_says_it_once(mend, db):
    done = pg_mend(db, "resolve", "-i", str(incident(mend)))
    assert " ".join((done.stdout + done.stderr).split()).count(STEP) == 2
    assert set(states(mend).values()) == {"resolved"}


@pytest.mark.parametrize(("reply", "state"), [(b"n\n", "dead"), (b"y\n", "resolved")])
def test_at_a_terminal_the_command_asks_first(mend, db, reply, state):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, reply)
    command = [PG_MEND, "resolve", "-i", str(incident(mend)), "--dsn", db.dsn]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=60)
    os.close(keyboard), os.close(terminal)
    assert STEP in " ".join(done.stdout.split()) and set(states(mend).values()) == {state}


def test_a_success_by_key_and_a_dropped_queue_warn(mend, caplog):
    mend.report_success("orders", "a")
    with pytest.raises(Exception, match=STEP):
        mend.call("drop_queue", queue="orders")
    mend.call("drop_queue", queue="orders", force=True)
    assert [said.count(STEP) for said in caplog.messages] == [1, 1]


def test_retention_leaves_them_for_a_person(mend, advance):
    mend.report_failure("orders", "no steps", "no", class_="permanent")
    mend.call("set_retention", queue="orders", dead_letters="1 hour")
    advance("2 hours"), mend.poll()
    assert states(mend) == {"a": "dead", "b": "dead", "no steps": "wontfix"}


def test_a_recovery_that_resolves_the_task_notes_them(mend):
    mend.call("create_queue", queue="courier")
    mend.call("set_recovery", queue="orders", recovery_queue="courier", on_success="resolve")
    order(mend, "c"), mend.complete(*mend.claim("courier"))
    assert STEP in mend.view("tasks", key="c")[0]["note"]
