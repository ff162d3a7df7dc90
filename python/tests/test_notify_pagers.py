"""Paging services are told each page's identity. Apprise's plugins make the requests, to a local receiver."""

import json
import re

import pytest
import requests
from apprise import Apprise

from pg_mend import Client
from pg_mend.cli._notify import deliver, load_routes
from programs import http_server

KEY = "a" * 32
# For each service: a URL, the field that holds the identity, and the field and value that close an alert.
PAGERS = {
    f"amonit://{KEY}@acme": ("alias", "action", "resolve"),
    f"firehydrant://{KEY}": ("idempotency_key", "status", "CLOSED"),
    "goalert://127.0.0.1/ab12cd34-ab12-4c5d-8e9f-0123456789ab": ("dedup", "action", "close"),
    f"ilert://{KEY}": ("alertKey", "eventType", "RESOLVE"),
    f"incidentio://{'A' * 26}/{KEY}": ("deduplication_key", "status", "resolved"),
    "jira://key": ("alias", "closed_by", "alias"),
    "opsgenie://key": ("alias", "closed_by", "alias"),
    "opsgenie://key?alias=fixed&region=eu": ("alias", "closed_by", "alias"),
    f"opsimate://{KEY}@127.0.0.1": ("id", "status", "resolved"),
    "pagerduty://integration@key": ("dedup_key", "event_action", "resolve"),
    "pagerduty://integration@key?action=map": ("dedup_key", "event_action", "resolve"),
    "pagertree://int_abcdefgh": ("id", "event_type", "resolve"),
    "signl4://secret": ("X-S4-ExternalID", "X-S4-Status", "resolved"),
    "splunk://route@key": ("entity_id", "message_type", "RECOVERY"),
    "splunk://route@key/fixed?action=critical": ("entity_id", "message_type", "RECOVERY"),
    f"squadcast://{KEY}": ("event_id", "status", "resolve"),
    f"teampager://1234567890/tpwh_{KEY}": ("dedupKey", "status", "resolved"),
}
PAGERDUTY = "pagerduty://integration@key"


@pytest.fixture
def notify(conn, monkeypatch):
    """Runs one round of a new notifier, and returns its requests. One to a path under /down is refused."""
    send = requests.Session.send
    with http_server() as up, http_server() as down:
        up.reply, down.reply = (200, {}, '{"requestId": "1"}'), (500, {}, "")

        def send_locally(session, request, **options):
            server = down if request.path_url.startswith("/down") else up
            request.url = f"http://{server.address}{request.path_url}"
            return send(session, request, **options | {"proxies": {}})

        monkeypatch.setattr(requests.Session, "send", send_locally)
        monkeypatch.setattr("apprise.URLBase.throttle", lambda *_, **__: None)

        def notify(*urls, **routes):
            up.received.clear()
            routes = {name: Apprise(given) for name, given in (routes or {"default": list(urls)}).items()}
            assert all(routes.values())
            Client(conn).call("poll")
            deliver(Client(conn), routes)
            return [json.loads(body) | closed_in(path) for path, body in up.received]

        yield notify


def closed_in(path):
    found = re.search(r"/v2/alerts/(.+)/close\?identifierType=(.+)", path)
    return {"alias": found[1], "closed_by": found[2]} if found else {}


@pytest.fixture
def mend(conn):
    client = Client(conn)
    client.call("create_queue", queue="mail")
    return client


def break_in(mend, *ways):
    """Opens an incident for each way, and returns the identities of their pages."""
    for way in ways:
        mend.report_failure("mail", way, f"the {way} broke", class_="permanent")
    alerts = sorted(row["task_id"] for row in mend.view("tasks", queue="mend.alerts"))
    return [mend.value("page_key", task_id=alert) for alert in alerts[-len(ways) :]]


@pytest.mark.parametrize("url", PAGERS)
def test_each_cause_has_its_own_alert_which_closes_with_it(mend, notify, url):
    identity, field, closed = PAGERS[url]
    keys = break_in(mend, "font", "template", "logo")
    opened = notify(url)
    assert [sent[identity] for sent in opened] == keys and len(set(keys)) == 3
    assert closed not in [sent.get(field) for sent in opened]

    mend.call("resolve", incident_id=2)
    mend.enqueue("mend.alerts", {"kind": "pause_reminder", "summary": "mail is paused"})
    assert [(sent[identity], sent[field]) for sent in notify(url)] == [(keys[1], closed)]


def test_a_page_that_follows_an_all_clear_opens_an_alert(mend, notify):
    for kind in "stall_cleared", "stalled":
        mend.enqueue("mend.alerts", {"kind": kind, "summary": "news"})
    assert [sent["event_action"] for sent in notify(PAGERDUTY)] == ["resolve", "trigger"]


@pytest.mark.parametrize(
    "url",
    [f"xmatters://key@acme/{'a' * 8}-aaaa-aaaa-aaaa-{'a' * 12}", f"spike://{KEY}", f"betterstack://{KEY}"],
)
def test_a_pager_that_takes_no_identity_gets_only_trouble(mend, notify, url):
    for kind in "breaker_closed", "stall_cleared", "incident_closed", "pause_reminder", "stalled":
        mend.enqueue("mend.alerts", {"kind": kind, "summary": f"it is {kind}"})
    [sent] = notify(url)
    assert "it is stalled" in str(sent) and mend.summary("mend.alerts").succeeded == 5


def test_a_digest_for_chat_is_separate_pages_for_a_pager(mend, notify):
    ways = ["font", "template", "logo", "footer", "header", "link", "image"]
    keys = break_in(mend, *ways)
    digest, *pages = notify("json://127.0.0.1", PAGERDUTY)
    assert digest["title"] == "pg_mend: 7 alerts" and [page["dedup_key"] for page in pages] == keys
    for number, (way, page) in enumerate(zip(ways, pages, strict=True), 1):
        assert re.search(f"the {way} broke\npg-mend incident {number}$", page["payload"]["summary"])

    mend.call("resolve", task_ids=[row["task_id"] for row in mend.view("dead_letters")])
    digest, *pages = notify("json://127.0.0.1", PAGERDUTY)
    assert digest["type"] == "success"
    assert {(page["dedup_key"], page["event_action"]) for page in pages} == {(key, "resolve") for key in keys}


def test_repeats_for_a_failing_url_fold_and_are_closed(mend, notify, advance):
    [key] = break_in(mend, "font")
    sent = []
    for _ in range(3):
        sent += notify(PAGERDUTY, "json://127.0.0.1/down")
        advance("10 min")
    mend.call("resolve", incident_id=1)
    sent += notify(PAGERDUTY, "json://127.0.0.1/down")
    assert [(page["dedup_key"], page["event_action"]) for page in sent] == [
        *[(key, "trigger")] * 3,
        (key, "resolve"),
    ]


def test_an_escalation_within_one_account_is_a_new_alert_and_both_close(mend, notify, advance):
    routes = {"tpm": "opsgenie://key/@ann", "lead": "opsgenie://key/@bo"}
    mend.call("set_escalation", queue="mail", targets=["tpm", "lead"])
    [key] = break_in(mend, "font")
    opened = notify(**routes)
    advance("5 hours")
    opened += notify(**routes)
    assert [sent["alias"] for sent in opened] == [f"{key}-tpm", f"{key}-lead"]

    mend.call("resolve", incident_id=1)
    assert {sent["alias"] for sent in notify(**routes) if "closed_by" in sent} == {
        f"{key}-tpm",
        f"{key}-lead",
    }


@pytest.mark.parametrize(
    "url", ["splunk://a@b?action=recovery", "splunk://a@b?:failure=info", "signl4://a?status=resolved"]
)
def test_a_url_that_would_wake_nobody_is_refused(monkeypatch, url):
    monkeypatch.setenv("PG_MEND_NOTIFY_TPM", url)
    with pytest.raises(ValueError, match="route tpm would open no alert"):
        load_routes(None)
