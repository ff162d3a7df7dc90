"""What the web page refuses, hides and outlasts."""

import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.test import Client as WsgiClient
from werkzeug.wrappers import Response

from browser import follow, press, root_of, served, text_of
from harness import SUPERUSER
from pg_mend.web import create_app
from pg_mend.web._actions import ACTIONS
from programs import http_server, pg_mend

FAIL = "select mend.report_failure(%s, %s, %s, class => 'permanent', org => %s)"
STATE = "select array_agg(state order by task_id), (select count(*) from mend.audit) from mend.tasks"


@pytest.fixture
def ids(conn):
    """Those of a dead letter and its incident."""
    conn.execute("select mend.create_queue('orders')")
    conn.execute(FAIL, ["orders", "order-1", "bad address", "acme"])
    return conn.execute("select task_id, incident_id from mend.dead_letters").fetchone()


@pytest.fixture
def with_passwords(private_db):
    """Every role but `trusted` must give its password, which is its name."""
    db = private_db
    db.execute("select mend.create_queue('orders')")
    with db.connect() as conn:
        for org in ("acme", "zenith"):
            conn.execute(FAIL, ["orders", f"{org}-1", f"a fault at {org}", org])
    for name, role in {"operator": "operator", "viewer": "viewer", "trusted": "operator"}.items():
        db.execute(f"create role {name} login password '{name}'", SUPERUSER)
        db.execute(f"select mend.grant_access('{name}', '{role}', org => 'acme')")
    rules = "local all postgres,mend_owner,trusted trust\nlocal all all scram-sha-256\n"
    (db.cluster.data / "pg_hba.conf").write_text(rules)
    db.cluster.restart()
    return db


def sign_in(page, role, password):
    page.get_by_label("Role").fill(role)
    page.get_by_label("Password").fill(password)
    press(page, "Sign in")


def test_only_a_browser_that_opened_the_printed_url_is_let_in(db, ids, new_page):
    page = new_page()
    with served(db) as url:
        assert urlsplit(url).hostname == "127.0.0.1"
        for address in (root_of(url), f"{url}x", f"{root_of(url)}/tasks/{ids[0]}?token="):
            assert page.goto(address).status == 403
            assert "bad address" not in page.content()
        page.goto(url)
        assert "token" not in page.url
        assert "bad address" in text_of(page)
        assert new_page().goto(root_of(url)).status == 403


def test_another_address_needs_sign_in(db):
    refused = pg_mend(db, "web", "--host", "0.0.0.0", "--port", 0)
    assert (refused.returncode != 0, refused.stdout) == (True, "")
    assert "needs --sign-in" in refused.stderr


def test_a_get_changes_nothing(db, conn, ids, new_page):
    page, before, confirmations = new_page(), conn.execute(STATE).fetchone(), 0
    with served(db) as url:
        page.goto(url)
        for name in ACTIONS:
            for path in (
                f"tasks/{ids[0]}/{name}",
                f"incidents/{ids[1]}/{name}",
                f"queue/{name}?queue=orders",
            ):
                confirmations += page.request.get(f"{root_of(url)}/{path}").ok
    assert confirmations == 14
    assert conn.execute(STATE).fetchone() == before


def test_a_form_from_elsewhere_and_a_strange_host_are_refused(db, conn, ids, new_page):
    page, before = new_page(), conn.execute(STATE).fetchone()
    with served(db) as url, http_server() as elsewhere:
        page.goto(url)
        # Another port of the same host is the same site, so the browser sends the cookie along.
        form = f'<form method="post" action="{root_of(url)}/queue/pause?queue=orders"><button>Win</button>'
        elsewhere.reply = (200, {"Content-Type": "text/html"}, form)
        page.goto(f"http://{elsewhere.address}/")
        press(page, "Win")
        assert text_of(page).startswith("Nothing was done")

        page.goto(f"{root_of(url)}/tasks/{ids[0]}/resolve")
        page.locator("[name=seen]").evaluate("field => field.value += 'A'")
        press(page, "Resolve")
        assert "did not come from this page" in text_of(page)

        for address in (url, root_of(url)):
            answer = page.request.get(address, headers={"Host": "other.example"}, max_redirects=0)
            assert (answer.status, "set-cookie" in answer.headers) == (400, False)
    assert conn.execute(STATE).fetchone() == before


def test_users_text_stays_text_and_secrets_are_masked(db, conn, new_page):
    markup = "\"'><i id=injected>{{7*7}}</i>"
    given = {"it": markup, "error": f"{markup} at https://user:hunter2pw@example.com"}
    conn.execute("select mend.create_queue(%(it)s, owner => %(it)s)", given)
    conn.execute(
        """select mend.report_failure(%(it)s, %(it)s, %(error)s, class => 'permanent', org => %(it)s,
            step => %(it)s, title => %(error)s, owner => %(it)s, traceback => %(error)s,
            payload => jsonb_build_object('password', 'hunter2pw', 'note', %(it)s::text))""",
        given,
    )
    conn.execute("select mend.pause(%(it)s, %(error)s)", given)
    page, seen = new_page(), set()
    with served(db) as url:
        page.goto(url)
        to_visit = {page.url}
        while to_visit:
            seen.add(address := to_visit.pop())
            assert page.goto(address).status == 200, address
            assert (page.locator("#injected").count(), "hunter2pw" in page.content()) == (0, False), address
            links = page.locator("a").evaluate_all("links => links.map(link => link.href.split('#')[0])")
            to_visit |= {link for link in links if "period" not in link} - seen
        page.goto(url)
        assert markup in text_of(page)
    assert len(seen) > 20


def test_a_database_that_is_away_gives_a_clear_page_that_recovers(private_db, new_page):
    private_db.execute("select mend.create_queue('orders'), mend.poll()")
    page = new_page()
    page.clock.install()
    with served(private_db) as url:
        page.goto(url)
        private_db.cluster.stop("immediate")
        page.clock.fast_forward(60_000)
        expect(page.get_by_role("alert")).to_contain_text("may be out of date")
        assert page.reload().status == 503
        assert text_of(page).startswith("The database is away")
        private_db.cluster.start()
        page.clock.fast_forward(60_000)
        expect(page.get_by_role("heading", level=1)).to_have_text("All is well")


@pytest.mark.parametrize(
    "path", ["tasks/999", "tasks/99999999999999999999", "queue?name=x", "tasks?state=x", "tasks?key=%00"]
)
def test_a_wrong_address_is_told_so(dsn, ids, path):
    answer = WsgiClient(create_app(dsn, secret_key="k")).get(f"/{path}")
    assert answer.status_code in (400, 404)
    assert re.search("That is not here|That cannot be used", answer.text)


def test_sign_in_needs_a_password_that_the_server_checked(with_passwords, new_page):
    page = new_page()
    # The command's own password must not stand in for one that a visitor leaves out.
    with served(with_passwords, "--sign-in", PGPASSWORD="operator") as url:
        page.goto(f"{url}tasks")
        page.locator("form").evaluate("form => form.noValidate = true")
        sign_in(page, "operator", "")
        assert "Give your PostgreSQL role and its password" in text_of(page)
        for role, said in {"operator": "refused", "nobody": "refused", "trusted": "did not check"}.items():
            sign_in(page, role, "a guess")
            assert said in text_of(page)
        sign_in(page, "operator", "operator")
        assert page.url == f"{url}tasks"
        assert all("operator" not in cookie["value"] for cookie in page.context.cookies())

        with_passwords.execute("alter role operator password 'changed'", SUPERUSER)
        page.reload()
        expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_grants_tenants_and_the_audit_log_hold_for_those_who_sign_in(with_passwords, new_page):
    page = new_page()
    with served(with_passwords, "--sign-in") as url, with_passwords.connect() as conn:
        task_of = dict(conn.execute("select org, task_id from mend.dead_letters"))
        page.goto(url)
        sign_in(page, "viewer", "viewer")
        assert "zenith" not in page.content()
        for link in ("a fault at acme", "acme-1", "orders"):
            follow(page, link)
            assert page.locator("main .button").count() == 0
        assert page.goto(f"{url}tasks/{task_of['acme']}/resolve").status in (403, 404)

        press(page, "Sign out")
        sign_in(page, "operator", "operator")
        assert page.goto(f"{url}tasks/{task_of['zenith']}").status == 404
        page.goto(f"{url}tasks/{task_of['acme']}/resolve")
        press(page, "Resolve")
        assert conn.execute("select actor from mend.audit where action = 'resolve'").fetchall() == [
            ("operator",)
        ]


def test_it_can_be_mounted_in_another_application(dsn, conn, ids):
    site = WsgiClient(DispatcherMiddleware(Response("ours"), {"/mend": create_app(dsn, secret_key="k")}))
    form = site.get(f"/mend/tasks/{ids[0]}/resolve").text
    assert all(link.startswith(("/mend/", "#")) for link in re.findall(r'(?:href|src)="([^"]+)', form))
    fields = dict(re.findall(r'name="(\w+)" value="([^"]*)', form))
    done = site.post(f"/mend/tasks/{ids[0]}/resolve", data=fields, follow_redirects=True)
    assert "Resolved 1 task." in done.text
    assert conn.execute("select count(*) from mend.dead_letters").fetchone() == (0,)
