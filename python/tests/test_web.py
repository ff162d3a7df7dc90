"""People's work on the web page, in a real browser."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import harness
from browser import follow, press, root_of, served, text_of
from pg_mend.cli._demo_web import open_shop

PHONE = {"width": 390, "height": 800}
KILL = """select count(*) from mend.claim(%s, 100) c,
    mend.fail(c.task_id, c.token, %s, class => 'permanent', traceback => %s)"""


def dead_letters(conn, queue, message, count, *, first=1, traceback=None):
    conn.execute(
        """select mend.enqueue(%s, jsonb_build_object('order', n), 'order-' || n, org => 'o' || n %% 2)
        from generate_series(%s::integer, %s) n""",
        [queue, first, first + count - 1],
    )
    conn.execute(KILL, [queue, message, traceback])


def states(conn):
    return dict(conn.execute("select state, count(*) from mend.tasks where queue = 'orders' group by 1"))


def work(conn):
    done = "select count(*) from mend.claim('orders', 100) c, mend.complete(c.task_id, c.token)"
    return conn.execute(done).fetchone()[0]


@pytest.fixture
def url(db, conn):
    conn.execute("select mend.create_queue('orders', owner => 'fulfilment')")
    with served(db) as printed:
        yield printed


@pytest.fixture
def page(url, new_page):
    opened = new_page(java_script_enabled=False)
    opened.goto(url)
    return opened


def test_an_engineer_goes_from_an_alert_to_an_empty_list_on_a_phone(conn, url, new_page):
    conn.execute("select mend.set_dashboard_url(%s)", [root_of(url)])
    dead_letters(conn, "orders", "KeyError: 'postcode'", 6, traceback='File "courier.py", line 88')
    [(body,)] = conn.execute("select body from mend.claim_alerts()")
    page = new_page(viewport=PHONE)
    page.clock.install()
    page.goto(url)
    page.goto(body.splitlines()[-1])
    expect(page.get_by_role("heading", level=1)).to_have_text("KeyError: 'postcode'")
    assert re.search(r'6 tasks 2 orgs.*courier\.py.*"order": \d', text_of(page))

    follow(page, "Acknowledge")
    press(page, "Acknowledge")
    assert conn.execute("select distinct state from mend.incidents").fetchall() == [("acknowledged",)]

    follow(page, "Retry")
    expect(page.get_by_role("heading", level=1)).to_have_text("Retry: 6 tasks")
    press(page, "Retry 6 tasks")
    assert "Trying one task first" in text_of(page)
    assert work(conn) == 1
    harness.wait_until(
        lambda: (conn.execute("select mend.poll()"), work(conn), "dead" not in states(conn))[2]
    )
    page.clock.fast_forward(60_000)
    expect(page.locator("main")).to_contain_text("6 of 6 succeeded")

    page.goto(f"{root_of(url)}/tasks?state=dead")
    assert "The list of dead letters is empty" in text_of(page)


def test_a_manager_settles_what_needs_them_without_javascript(conn, page):
    conn.execute(
        """select mend.report_failure('orders', 'inv-7', 'no such customer', class => 'permanent',
            title => 'Invoice for Café Olé', owner => 'Billing')"""
    )
    page.reload()
    assert re.match("1 problem needs a person.*no such customer.*Invoice for Café Olé", text_of(page))

    follow(page, "no such customer")
    follow(page, "Won't fix")
    page.get_by_role("textbox").fill("The customer has left.")
    press(page, "Won't fix")
    assert text_of(page).startswith("Closed 1 task as won't fix.")
    assert states(conn) == {"wontfix": 1}

    follow(page, "Tasks")
    page.get_by_label("Title, owner, payload or error").fill(" café ")
    press(page, "Find")
    follow(page, "Invoice for Café Olé")
    assert "The customer has left." in text_of(page)
    follow(page, "Reopen")
    press(page, "Reopen")
    assert states(conn) == {"dead": 1}

    follow(page, "Resolve")
    press(page, "Resolve")
    follow(page, "Log")
    assert re.search("Resolve.*Reopen.*Resolve.*The customer has left", text_of(page))
    follow(page, "Overview")
    assert "needs a person" not in text_of(page)


@pytest.mark.parametrize(
    ("action", "state"), [("Retry", "waiting"), ("Resolve", "resolved"), ("Cancel", "cancelled")]
)
def test_an_action_touches_only_the_tasks_that_it_announced(conn, page, action, state):
    dead_letters(conn, "orders", "bad address", 4)
    page.reload()
    follow(page, "bad address")
    follow(page, action)
    dead_letters(conn, "orders", "bad address", 2, first=5)
    conn.execute(
        "select mend.resolve(array[task_id], status => 'wontfix') from mend.tasks where key = 'order-3'"
    )
    if action == "Retry":
        page.get_by_role("checkbox").uncheck()
    press(page, f"{action} 4 tasks")
    assert re.match(r"\w+ 3 tasks\. Left out 1 task that had changed meanwhile", text_of(page))
    assert states(conn) == {state: 3, "wontfix": 1, "dead": 2}


def test_a_queue_is_paused_and_resumed_and_a_task_run_now(conn, page):
    conn.execute("select mend.enqueue('orders', key => 'later', run_at => now() + '1 day')")
    page.reload()
    follow(page, "orders")
    follow(page, "Pause")
    assert text_of(page).startswith("Pause: 1 waiting task")
    follow(page, "Choose an org or site")
    page.get_by_label("Org").fill("acme")
    press(page, "Continue")
    assert text_of(page).startswith("Pause: 0 waiting tasks orders / acme")
    follow(page, "Go back")
    follow(page, "Pause")
    press(page, "Pause")
    follow(page, "1 waiting")
    follow(page, "later")
    follow(page, "Run now")
    press(page, "Run now")
    assert work(conn) == 0
    follow(page, "orders")
    follow(page, "Resume")
    press(page, "Resume")
    assert work(conn) == 1


def test_an_incident_is_escalated_and_a_retry_stopped(conn, page):
    conn.execute("select mend.set_escalation('orders', '{lead,director}')")
    dead_letters(conn, "orders", "bad address", 4)
    page.reload()
    follow(page, "bad address")
    follow(page, "Escalate")
    press(page, "Escalate")
    assert "for director" in text_of(page)
    follow(page, "Retry")
    press(page, "Retry")
    follow(page, "Stop retrying")
    press(page, "Stop retrying")
    assert text_of(page).startswith("Stopped, with 3 tasks left for a person.")
    assert states(conn) == {"dead": 3, "waiting": 1}


def test_tasks_come_in_pages_that_keep_their_filters(conn, page):
    conn.execute(
        "select mend.enqueue('orders', null, 'k' || n, org => 'org' || n % 2) from generate_series(1, 150) n"
    )
    follow(page, "Tasks")
    page.get_by_label("Org").fill("org1")
    press(page, "Find")
    first = page.locator("a.lead").all_inner_texts()
    follow(page, "Next page")
    assert [*first, *page.locator("a.lead").all_inner_texts()] == [f"k{n}" for n in range(149, 0, -2)]
    assert "Next page" not in text_of(page)


def test_a_refresh_keeps_what_is_being_typed(conn, url, new_page):
    page = new_page()
    page.clock.install()
    page.goto(url)
    follow(page, "Tasks")
    page.get_by_label("Key").press_sequentially("half a wo")
    conn.execute("select mend.enqueue('orders', key => 'just in')")
    page.clock.fast_forward(60_000)
    expect(page.get_by_role("link", name="just in")).to_be_visible()
    page.keyboard.type("rd")
    expect(page.get_by_label("Key")).to_have_value("half a word")


def test_the_keyboard_is_enough(conn, page):
    def tab_to(name):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.locator(":focus").inner_text().strip().startswith(name):
                with page.expect_navigation():
                    return page.keyboard.press("Enter")
        pytest.fail(f"Tab does not reach {name}")

    dead_letters(conn, "orders", "bad address", 1)
    page.reload()
    for name in ("bad address", "Resolve", "Resolve"):
        tab_to(name)
    assert states(conn) == {"resolved": 1}


def test_with_nothing_set_up_or_nothing_wrong_it_says_so(db, conn, new_page):
    page = new_page()
    with served(db) as url:
        page.goto(url)
        assert re.match("Nothing is set up yet.*pg-mend scan", text_of(page))
        conn.execute("select mend.create_queue('mail'), mend.poll()")
        page.reload()
        assert text_of(page).startswith("All is well")


def test_every_screen_of_the_demo_is_accessible_and_fits_a_phone(db, conn, new_page):
    open_shop(conn)
    [(incident, task)] = conn.execute(
        "select incident_id, task_id from mend.dead_letters where queue = 'orders' limit 1"
    )
    paths = ["", "incidents", "incidents?show=closed", f"incidents/{incident}", f"incidents/{incident}/retry"]
    paths += ["tasks", f"tasks/{task}", "queue?name=reports", "sweeps", "tables", "audit", "nowhere"]
    page, requested = new_page(viewport=PHONE, bypass_csp=True), []
    page.on("request", lambda request: requested.append(request.url))
    with served(db) as url:
        page.goto(url)
        for n, path in enumerate(["", *paths]):
            page.emulate_media(color_scheme="dark" if n % 2 else "light")
            assert page.goto(f"{root_of(url)}/{path}").status == (404 if path == "nowhere" else 200)
            found = Axe().run(page).response["violations"]
            assert [
                (v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")
            ] == []
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path
    assert all(address.startswith(root_of(url)) for address in requested)
