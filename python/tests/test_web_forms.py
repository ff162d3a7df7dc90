"""What the web page says and does when things are stale, odd or broken. These need no browser."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness
from browser import Visitor
from harness import SUPERUSER, Database
from programs import pg_mend

FAIL = "select mend.report_failure('orders', %s, 'bad address', class => 'permanent', org => %s, site => %s)"


@pytest.fixture
def visitor(dsn, conn):
    """Tasks 1 and 3 are dead letters, in incidents 1 and 2 of one cause."""
    conn.execute("select mend.create_queue('orders')")
    for org in "acme", "zenith":
        conn.execute(FAIL, [f"{org}-1", org, "north"])
    assert rows(conn, "select task_id, incident_id from mend.dead_letters order by 1") == [(1, 1), (3, 2)]
    return Visitor(dsn)


def rows(conn, query):
    return conn.execute(query).fetchall()


def test_a_stale_form_leaves_what_a_colleague_has_taken_up(conn, visitor):
    forms = [
        visitor.form(f"/{path}") for path in ("tasks/1/wontfix", "tasks/1/cancel", "incidents/1/acknowledge")
    ]
    conn.execute("select mend.redrive('{1}'), mend.acknowledge(1, 'mine')")
    assert "things have changed" in forms[0]()
    conn.execute("select mend.claim('orders')")
    assert "things have changed" in forms[1]()
    assert "Left out 1 incident" in forms[2]()
    assert rows(conn, "select state from mend.tasks where task_id = 1") == [("running",)]
    assert rows(conn, "select incident_id from mend.audit where action = 'acknowledge'") == [(1,), (2,)]


def test_a_double_click_escalates_every_org_once(conn, visitor):
    conn.execute("select mend.set_escalation('orders', '{owner,lead,director}'), mend.acknowledge(1)")
    assert visitor.get("/incidents/1").startswith("Needs a person")
    send = visitor.form("/incidents/1/escalate")
    assert "This pages lead, for 2 orgs." in visitor.asked
    send(is_followed=False)
    assert send().startswith("Escalated, with its 2 tasks. Needs a person")
    assert rows(conn, "select target from mend.incidents") == [("lead",), ("lead",)]

    conn.execute("select mend.resolve('{1}')")
    assert "It goes on in incident 2" in visitor.get("/incidents/1")
    assert "nothing left that this applies to" in visitor.get("/incidents/1/resolve")


@pytest.mark.parametrize(
    ("path", "change"), [("/tasks/1/cancel", "redrive('{1}')"), ("/incidents/1/escalate", "escalate(1)")]
)
def test_a_form_waits_for_a_change_that_has_yet_to_commit(db, conn, visitor, path, change):
    conn.execute("select mend.set_escalation('orders', '{owner,lead,director}')")
    send = visitor.form(path)
    with ThreadPoolExecutor() as pool, db.connect() as colleague, colleague.transaction():
        colleague.execute(f"select mend.{change}")
        sent = pool.submit(send)
        harness.wait_until(lambda: rows(conn, "select from pg_locks where not granted"))
    assert re.search("things have changed|Left out 1 incident", sent.result())
    assert rows(conn, "select from mend.tasks where state = 'cancelled'") == []
    assert rows(conn, "select from mend.incidents where target = 'director'") == []


def test_a_sites_operator_pauses_their_part_and_follows_a_retry(conn, make_role, visitor):
    conn.execute(FAIL, ["acme-2", "acme", "south"])
    conn.execute(FAIL, ["acme-3", "acme", "west"])
    tenant = Visitor(make_role("ann"))
    conn.execute("select mend.grant_access('ann', 'operator', 'acme', 'north')")
    tenant.get("/queue?name=orders")
    [pause] = [link for link in tenant.links() if "pause" in link]
    tenant.form(pause)()
    assert rows(conn, "select org, site from mend.settings where kind = 'pause'") == [("acme", "north")]
    tenant.form("/incidents/1/retry")
    assert re.match("Retry: 1 task.*A pause holds 1 task", tenant.asked)

    assert "In line for a retry" in visitor.form("/incidents/1/retry")(canary="on")
    assert re.search("a retry waits until it is resumed.*0 of 1 succeeded", tenant.get("/incidents/1"))

    # This site did not open the incident, which goes on without it.
    conn.execute("select mend.revoke_access('ann', org => 'acme', site => 'north')")
    conn.execute("select mend.grant_access('ann', 'operator', 'acme', 'west')")
    assert tenant.form("/incidents/1/resolve")().startswith("Resolved 1 task. Closed")


def test_a_tables_pause_and_a_cancel_say_what_they_leave(conn, visitor):
    conn.execute(
        """create table jobs (id integer primary key, error text);
        select mend.watch('jobs', 'jobs', failed_when => 'error is not null', error_from => 'error',
            retry => false);
        select mend.enqueue('orders', key => 'paying');
        select mend.begin_step(task_id, token, 'charge') from mend.claim('orders')"""
    )
    assert "New rows still run" in visitor.get("/queue/pause?queue=jobs")
    [(task,)] = rows(conn, "select task_id from mend.tasks where key = 'paying'")
    assert "1 step may have happened" in visitor.get(f"/tasks/{task}/cancel")


def test_every_link_works_and_no_name_or_target_shows_its_secret(conn, visitor):
    given = {"queue": " feed password=hunter2a ", "org": "https://u:hunter2b@acme"}
    for statement in (
        "create table stories as select 1 as id",
        "alter table stories add primary key (id)",
        "select mend.create_sweep(%(queue)s, 'stories'), mend.set_budget(%(queue)s, 0.5, '60 hours')",
        """select mend.complete(i.task_id, i.token, cost => 0.0004), mend.add_count(r, %(org)s, 2)
        from mend.start_run(%(queue)s) r, mend.next_items(r) i""",
        "select mend.pause(%(queue)s, org => %(org)s)",
        "select mend.set_escalation('orders', '{owner,ntfy://example.com/hunter2c}'), mend.escalate(1)",
        "select mend.fail(task_id, token, 'lost', class => 'permanent') from mend.claim('mend.alerts', 9)",
        "select mend.enqueue('orders', key => ' spaced ')",
    ):
        conn.execute(statement, given)
    seen, to_visit = set(), {"/", "/tasks?queue=mend.alerts"}
    while to_visit:
        seen.add(path := to_visit.pop())
        visitor.get(path)
        assert (visitor.status, re.findall(".{0,60}hunter2", visitor.source)) == (200, []), path
        skipped = r"period|state=|/(tasks|incidents)/\d+/"
        to_visit |= {link for link in visitor.links() if not re.search(skipped, link)} - seen
    assert "0.0004 spent of 0.50 in any 60 hours" in visitor.get("/sweeps")
    assert "spaced" in visitor.get("/tasks?key=+spaced+")
    assert "acme-1" in visitor.get("/tasks?key=acme-1+")
    [resume] = [path for path in seen if "resume" in path]
    visitor.form(resume)()
    assert rows(conn, "select from mend.queues where paused") == []


def test_a_payload_keeps_its_digits(db, conn, visitor):
    numbers = ["0.12345678901234567890123", "1.10", "12345678901234567890123.5", "9" * 400 + ".5"]
    payload = f'{{"n": [{", ".join(numbers)}], "s": "a, [b]"}}'
    conn.execute(
        "select mend.report_failure('orders', 'n', 'odd', class => 'permanent', payload => %s)", [payload]
    )
    assert f'{{ "n": [ {", ".join(numbers)} ], "s": "a, [b]" }}' in visitor.get("/incidents/3")
    assert payload in pg_mend(db, "incident", 3, COLUMNS="900").stdout
    assert payload in pg_mend(db, "dead", "--json").stdout


def test_the_databases_refusals_are_not_taken_for_an_outage(db, conn, make_role, visitor):
    assert Visitor(f"{db.dsn} dbname=mistyped").get("/").startswith("There is no such database")
    read_only = Visitor(f"{db.dsn} options='-c default_transaction_read_only=on'")
    assert read_only.form("/tasks/1/resolve")().startswith("This database is read-only")
    with conn.transaction():
        conn.execute("lock mend._task")
        assert (
            Visitor(f"{db.dsn} options='-c statement_timeout=200'").get("/").startswith("That took too long")
        )

    make_role("ann")
    db.execute("alter role ann connection limit 0", SUPERUSER)
    send = Visitor(db.dsn, sign_in=True).form("/sign-in")
    assert "No connection is free" in send(role="ann", password="right")


@pytest.mark.slow
def test_a_standby_is_read_and_refuses_an_action(private_db):
    private_db.execute("select mend.create_queue('orders')")
    with private_db.connect() as conn:
        conn.execute(FAIL, ["order-1", None, None])
    with harness.standby(private_db) as copy:
        visitor = Visitor(Database(copy, "mend").dsn)
        for path in "/", "/incidents/1", "/tasks", "/tasks/1", "/queue?name=orders", "/sweeps", "/audit":
            assert (visitor.get(path), visitor.status)[1] == 200, path
        assert visitor.form("/tasks/1/resolve")().startswith("This database is read-only")
