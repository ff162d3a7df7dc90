import json

import pytest
import requests
from apprise import Apprise

from pg_mend import Client
from pg_mend.cli._notify import deliver, load_routes
from programs import http_server, pg_mend


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with http_server() as started:
        yield started


SERVICES = {
    "opsgenie": "opsgenie://key",
    "jira": "jira://key",
    "pagerduty": "pagerduty://integration@key",
    "discord": f"discord://{'1' * 24}/{'t' * 64}",
    "telegram": "tgram://123456789:token/100",
    "slack": "slack://T1/B2/token",
    "google chat": "gchat://space/key/token",
}


@pytest.fixture
def sent_to(conn, server, monkeypatch):
    """Delivers to a service, whose every request goes to `server` instead, and returns those requests."""
    send = requests.Session.send

    def send_to_server(session, request, **options):
        request.url = f"http://{server.address}{request.path_url}"
        return send(session, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.Session, "send", send_to_server)
    monkeypatch.setattr("apprise.URLBase.throttle", lambda *_, **__: None)

    def sent_to(service, options="", **arguments):
        server.received.clear()
        server.reply = 200, {}, "ok" if service == "slack" else '{"requestId": "1"}'
        url = SERVICES.get(service, f"json://{server.address}") + options
        rows = deliver(Client(conn), {"default": Apprise(url)}, **arguments)
        assert rows and not any(row["error"] for row in rows)
        return [json.loads(body) for _, body in server.received]

    return sent_to


@pytest.fixture
def alert(conn):
    def alert(queue, message="it broke", owner=None, targets=None):
        mend = Client(conn)
        mend.call("create_queue", queue=queue, owner=owner)
        mend.call("set_escalation", queue=queue, targets=targets or ["owner"])
        mend.report_failure(queue, 1, message, class_="permanent")

    return alert


def titles(server):
    return sorted((path, json.loads(body)["title"].split()[-1]) for path, body in server.received)


def test_alerts_go_to_their_target_or_owner_or_else_the_default(db, conn, server, alert, tmp_path):
    alert("mail", targets=["tpm"])
    alert("feeds", owner="Data Team")
    alert("billing", targets=["council"])
    config = tmp_path / "routes.conf"
    config.write_text(f"data-team=json://{server.address}/data\njson://{server.address}/rest\n")
    done = pg_mend(db, "notify", "--config", config, PG_MEND_NOTIFY_TPM=f"json://{server.address}/tpm")
    assert done.returncode == 0
    assert titles(server) == [("/data", "feeds"), ("/rest", "billing"), ("/tpm", "mail")]
    assert Client(conn).summary("mend.alerts").succeeded == 3


def test_a_failed_delivery_is_retried_and_stores_no_credential(db, conn, server, alert, advance):
    route = {"PG_MEND_NOTIFY_DEFAULT": f"json://{server.address}/hook-s3cret"}
    alert("mail")
    server.reply = 500, {}, ""
    failed = pg_mend(db, "notify", **route)
    assert failed.returncode == 1
    [failure] = Client(conn).view("failures", queue="mend.alerts")
    assert "s3cret" not in str(failure) + failed.stdout

    server.reply = 200, {}, ""
    advance("1 min")
    assert pg_mend(db, "notify", **route).returncode == 0
    assert (len(server.received), Client(conn).summary("mend.alerts").succeeded) == (2, 1)


@pytest.mark.parametrize("target", ["council", "council://opensesame"])
def test_an_alert_with_no_route_is_kept(db, conn, server, alert, target):
    alert("mail", targets=[target])
    done = pg_mend(db, "notify", "--json", PG_MEND_NOTIFY_TPM=f"json://{server.address}")
    assert [row["error"] for row in json.loads(done.stdout)] == ["no route for target council"]
    assert (server.received, Client(conn).summary("mend.alerts").waiting) == ([], 1)


@pytest.mark.parametrize(
    ("form", "expected"), [("text", "<b>*bold*</b>"), ("html", "&lt;b&gt;*bold*&lt;/b&gt;")]
)
def test_error_text_is_not_markup(conn, server, alert, form, expected):
    alert("mail", "<b>*bold*</b>")
    deliver(Client(conn), {"default": Apprise(f"json://{server.address}?format={form}")})
    [(_, body)] = server.received
    assert expected in json.loads(body)["message"]


def test_a_flood_is_one_message(conn, server, alert):
    for number in range(8):
        alert(f"queue{number}")
    deliver(Client(conn), {"default": Apprise(f"json://{server.address}")})
    assert [json.loads(body)["title"] for _, body in server.received] == ["pg_mend: 8 alerts"]
    assert Client(conn).summary("mend.alerts").succeeded == 8


@pytest.mark.parametrize("routes", [{}, {"PG_MEND_NOTIFY_TPM": "s3cret"}])
def test_missing_or_bad_routes_are_refused_before_any_alert_is_claimed(db, conn, alert, routes):
    alert("mail")
    done = pg_mend(db, "notify", **routes)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "PG_MEND_NOTIFY_" in done.stderr and "s3cret" not in done.stderr
    assert Client(conn).view("tasks", queue="mend.alerts")[0]["worker"] is None


def raise_alerts(conn, *kinds):
    for kind in kinds:
        Client(conn).enqueue("mend.alerts", {"kind": kind, "queue": "mail", "summary": "mail: news"})


TROUBLE = ["incident", "stalled", "breaker_opened", "undo_failed", "recovery_failed", "deadline_warning"]
QUIET = ["breaker_closed", "stall_cleared", "pause_reminder"]


def test_each_kind_has_its_severity(conn, sent_to):
    raise_alerts(conn, *TROUBLE, *QUIET)
    severities = [sent["type"] for sent in sent_to("json", digest_above=9)]
    assert severities == ["failure"] * 6 + ["success", "success", "info"]

    raise_alerts(conn, *TROUBLE, *["stall_cleared"] * 6)
    assert [sent["type"] for sent in sent_to("json")] == ["failure", "success"]


@pytest.mark.parametrize("options", ["?action=note", "?:failure=close"])
def test_a_pager_that_would_open_no_alert_is_refused(monkeypatch, options):
    monkeypatch.setenv("PG_MEND_NOTIFY_TPM", SERVICES["opsgenie"] + options)
    with pytest.raises(ValueError, match="route tpm would open no alert"):
        load_routes(None)


def test_a_digest_fits_each_service_and_keeps_its_first_line_and_command(alert, sent_to):
    for service, options, limit, text_of in [
        ("discord", "", 2000, lambda sent: sent["content"]),
        ("telegram", "", 4096, lambda sent: sent["text"]),
        ("slack", "?blocks=yes", 3000, lambda sent: sent["attachments"][0]["blocks"][1]["text"]["text"]),
    ]:
        for number in range(22):
            alert(f"{service}{number}", "<é> & " * 20 + "end")
        [text] = map(text_of, sent_to(service, options))
        assert limit / 2 < len(text.encode()) <= limit
        assert "end" in text.partition(f"{service}0: Incident")[2].splitlines()[0]
        assert text.splitlines()[-1] == "pg-mend status"


def test_a_page_is_whole_if_it_can_be_and_fits_a_text_message_if_it_must(conn, alert, sent_to, monkeypatch):
    alert("mail", "é" * 1000)
    [whole] = sent_to("pagerduty")
    assert "\nTried: " in whole["payload"]["summary"]

    Client(conn).enqueue("mend.alerts", {"kind": "stalled", "summary": "é " * 1000})
    [cut] = sent_to("pagerduty")
    assert 512 < len(cut["payload"]["summary"].encode()) <= 1024
    assert cut["payload"]["summary"].endswith(" ...\npg-mend status")

    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", 160)
    alert("m" * 60, "é" * 1000)
    [short] = sent_to("json")
    assert len(f"{short['title']}\r\n{short['message']}".encode()) <= 160
    assert short["message"].startswith("mmm") and short["message"].endswith(" ...\npg-mend incident 2")


def test_users_text_mentions_nobody(alert, sent_to):
    live = ["<!channel", "<@", "<users/all", "<img"]
    for number, (service, options, unwanted) in enumerate(
        [
            ("slack", "", live),
            ("slack", "?blocks=yes", live),
            ("slack", "?format=markdown", live),
            ("google chat", "", live),
            ("telegram", "", live),
            ("discord", "", ["<@1"]),
            ("discord", "?format=markdown", ["<@1", " <img"]),
        ]
    ):
        alert(
            f"@here <!channel> {number}", "<!channel> x@everyone <@1> <users/all> <img src=x> ann@example.com"
        )
        text = json.dumps(sent_to(service, options))
        assert [word for word in [*unwanted, "@everyone", "@here"] if word in text] == [], service + options
        assert "ann@example" in text


@pytest.mark.parametrize(
    ("name", "entry", "named"),
    [
        ("a.conf", "tpm=slak://s3cret", r"line 2 \(route tpm\)"),
        ("a.conf", "tpm=slack://s3cret", r"line 2 \(route tpm\)"),
        ("a.conf", "tpm=slack:/s3cret", r"line 2 \(route tpm\)"),
        ("a.conf", "slak://s3cret?a=b/c", "line 2, is not"),
        ("a.conf", "include s3cret.conf", "cannot use"),
        ("a.yml", "  - slak://s3cret", "entry #2"),
        ("a.yml", "\t- slack://s3cret", "line 3, is not valid YAML"),
        ("a.yml", "  - slack://s3cret:\n      tag: tpm", "entry #2"),
    ],
)
def test_a_mistyped_url_in_a_file_is_refused_by_name(tmp_path, caplog, name, entry, named):
    config = tmp_path / name
    config.write_text(("urls:\n  - " if name == "a.yml" else "") + f"json://127.0.0.1\n{entry}\n")
    with pytest.raises(ValueError, match=named) as refusal:
        load_routes(config)
    assert "s3cret" not in str(refusal.value).removeprefix(str(config)) + caplog.text


def test_a_dead_poller_is_paged_once_and_its_return_is_good_news(
    db, conn, sent_to, advance, server, make_role
):
    make_role("notifier")
    Client(conn).call("grant_access", principal="notifier", role="worker")
    Client(conn).call("poll")
    advance("6 min")
    with db.connect("notifier") as own:
        for _ in range(2):
            deliver(Client(own), {"default": Apprise(f"json://{server.address}")})
    [page] = [json.loads(body) for _, body in server.received]
    assert page["type"] == "failure" and "mend.poll is not running" in page["message"]

    Client(conn).call("poll")
    assert [sent["type"] for sent in sent_to("json")] == ["success"]


def test_a_sound_file_is_not_refused(tmp_path):
    (tmp_path / "a.conf").write_text("# Routes\nall = tpm\ntpm, lead=opsgenie://key\n\njson://127.0.0.1\n")
    (tmp_path / "a.yml").write_text("urls:\n  - json://127.0.0.1\n  - jira://key:\n      tag: tpm\n")
    assert set(load_routes(tmp_path / "a.conf")) == {"all", "tpm", "lead", "default"}
    assert set(load_routes(tmp_path / "a.yml")) == {"tpm", "default"}


def test_a_route_that_no_alert_takes_is_named_at_the_start(db, server, alert, tmp_path):
    alert("mail", targets=["tpm", "lead"], owner="Data Team")
    config = tmp_path / "routes.yml"
    entries = [
        f"  - json://{server.address}:\n      tag: {tag}\n"
        for tag in ("tpm.", "lead", "data_team", "default")
    ]
    config.write_text("urls:\n" + "".join(entries).replace(f"{server.address}:", f"{server.address}/:"))
    done = pg_mend(db, "notify", "--config", config)
    [warning] = done.stderr.splitlines()
    assert done.returncode == 0 and "route tpm_ " in warning and "meant for tpm," in warning


def test_a_secret_in_a_summary_is_not_sent(conn, sent_to):
    Client(conn).enqueue(
        "mend.alerts", {"kind": "deadline_warning", "summary": "key /a?token=s3cret is late"}
    )
    assert [sent["message"] for sent in sent_to("json")] == ["key /a?token=*** is late"]
