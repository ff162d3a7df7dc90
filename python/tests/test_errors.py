import asyncio
import json
import subprocess
import sys
import urllib.request
import uuid
from datetime import timedelta

import aiohttp
import botocore.config
import botocore.session
import httpx
import psycopg
import pytest
import requests
import sqlalchemy
import stripe

import harness
from pg_mend import Client, Failure
from pg_mend.report import describe
from programs import http_server

if sys.version_info < (3, 11):
    from exceptiongroup import ExceptionGroup  # pytest depends on it there

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def server():
    with pytest.MonkeyPatch.context() as patch, http_server() as started:
        patch.setenv("no_proxy", "*")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setattr(stripe, "enable_telemetry", False)
        started.url = f"http://{started.address}"
        yield started


@pytest.fixture(scope="module")
def db(cluster):
    """One database for the file, with its clock stopped at the start of 2030."""
    database = harness.create_database(cluster, "errors")
    database.execute(harness.INVARIANTS.read_text(encoding="utf-8"))
    database.freeze_clock()
    yield database
    harness.Database(cluster, "postgres").execute("drop database errors with (force)", harness.SUPERUSER)


@pytest.fixture(scope="module")
def record(db):
    """Reports an error to a new queue, and returns its one row in mend.failures."""

    def record(error):
        queue = f"calls_{uuid.uuid4().hex}"
        mend.call("create_queue", queue=queue)
        mend.call("set_policy", queue=queue, delay="1s")
        outcome = mend.report_failure(queue, "key", error)
        [row] = mend.view("failures", task_id=outcome.task_id)
        return row | {"wait": row["retry_at"] and row["retry_at"] - row["failed_at"]}

    with db.connect() as conn:
        mend = Client(conn)
        yield record


@pytest.fixture
def refusal(server):
    """What `call` raises when the server gives this reply."""

    def refusal(call, status, headers=JSON, body=""):
        server.reply = status, headers, body if isinstance(body, str) else json.dumps(body)
        return raised(call, server.url)

    return refusal


def raised(call, *args):
    with pytest.raises(Exception) as caught:
        call(*args)
    return caught.value


def with_requests(url):
    requests.get(url).raise_for_status()


def with_httpx(url):
    # Plain HTTP needs no certificates, and loading them is slow.
    httpx.get(url, verify=False).raise_for_status()


def with_aiohttp(url):
    async def get():
        async with aiohttp.ClientSession(raise_for_status=True) as session:
            await session.get(url)

    asyncio.run(get())


def with_anthropic(url):
    import anthropic  # takes over a second, which every pytest process would pay on collecting this file

    anthropic.Anthropic(base_url=url, api_key="test", max_retries=0).models.list()


def with_stripe(url):
    stripe.StripeClient("test", base_addresses={"api": url}, max_network_retries=0).v1.balance.retrieve()


def with_openai(url):
    import openai  # as slow as anthropic

    openai.OpenAI(base_url=url, api_key="test", max_retries=0).models.list()


def with_botocore(url):
    # With keys, region and defaults all given, botocore asks nobody else for them.
    config = botocore.config.Config(retries={"total_max_attempts": 1}, defaults_mode="legacy")
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    session = botocore.session.Session()
    session.create_client("dynamodb", "us-east-1", endpoint_url=url, config=config, **keys).list_tables()


def caused_by(cause):
    error = RuntimeError("the sync failed")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("call", "code", "has_body"),
    [
        (with_requests, None, True),
        (with_httpx, None, True),
        (with_aiohttp, None, False),
        (urllib.request.urlopen, None, False),
        (with_openai, "rate_limit_exceeded", True),
        pytest.param(with_anthropic, None, True, marks=pytest.mark.slow),
        (with_stripe, "rate_limit_exceeded", True),
        (with_botocore, "ThrottlingException", False),
    ],
)
def test_facts_are_found_on_an_error_its_cause_or_its_first_leaf(
    refusal, record, recwarn, call, code, has_body
):
    body = json.dumps({"error": {"code": "rate_limit_exceeded"}, "__type": "ThrottlingException"})
    error = refusal(call, 429, JSON | {"rETRY-aFTER": "900"}, body)
    group = ExceptionGroup("outer", [ExceptionGroup("inner", [caused_by(error), KeyError()]), OSError()])
    recwarn.clear()
    for row in record(error), record(caused_by(error)), record(group):
        assert (row["http_status"], row["code"], row["class"]) == (429, code, "rate_limited")
        assert timedelta(seconds=900) <= row["wait"] <= timedelta(seconds=990)
        assert row["message"].count(body) == has_body
    assert not [warning for warning in recwarn if warning.category is not ResourceWarning]


def test_retry_after_may_be_a_date_or_nonsense(refusal, record):
    date, nonsense = (
        record(refusal(with_requests, 503, {"retry-after": header}))["wait"]
        for header in ("Tue, 01 Jan 2030 00:10:00 GMT", "soon")
    )
    assert timedelta(minutes=10) <= date <= timedelta(minutes=11)
    assert nonsense <= timedelta(seconds=1)


@pytest.mark.parametrize(
    ("milliseconds", "seconds"),
    [("90500", 90.5), ("90500.5", 90.5), ("soon", 900), ("-1", 900), ("nan", 900)],
)
def test_retry_after_ms_wins_if_it_is_a_number(refusal, record, milliseconds, seconds):
    error = refusal(with_requests, 429, {"Retry-After": "900", "Retry-After-Ms": milliseconds})
    assert seconds <= record(error)["wait"].total_seconds() <= seconds * 1.11


def test_an_absurd_retry_after_ms_is_still_recorded(refusal, record):
    for digits in 20, 400:
        assert record(refusal(with_requests, 429, {"retry-after-ms": "9" * digits}))["http_status"] == 429


@pytest.mark.parametrize("call", [with_requests, with_httpx])
def test_a_403_with_retry_after_is_a_rate_limit(refusal, record, call):
    error = refusal(call, 403, {"Retry-After": "900"})
    assert (describe(error)["http_status"], describe(error)["retry_after"]) == (403, "900")
    assert record(error)["class"] == "rate_limited"


@pytest.mark.parametrize("call", [with_requests, with_httpx])
@pytest.mark.parametrize(
    ("status", "body", "class_"),
    [(400, {"error": "invalid_grant"}, "auth"), (429, {"error": {"code": "insufficient_quota"}}, "quota")],
)
def test_the_body_says_what_the_status_does_not(refusal, record, call, status, body, class_):
    error = refusal(call, status, body=body)
    assert describe(error)["message"] == f"{error}\nResponse body: {json.dumps(body)}"
    assert record(error)["class"] == class_


def test_a_declined_card_keeps_its_code_and_gives_the_reason_in_the_body(refusal, record):
    declined = {
        "type": "card_error",
        "code": "card_declined",
        "decline_code": "stolen_card",
        "message": "No.",
    }
    row = record(refusal(with_stripe, 402, body={"error": declined}))
    assert (row["http_status"], row["code"], row["class"]) == (402, "card_declined", "permanent")
    assert '"decline_code": "stolen_card"' in row["message"]


@pytest.mark.parametrize("call", [with_requests, with_stripe])
def test_a_long_json_body_is_cut_and_still_passed(refusal, record, call):
    body = json.dumps({"error": {"reason": "invalid_grant", "rows": list(range(50_000))}})
    error = refusal(call, 400, body=body)
    passed = describe(error)["message"].partition("\nResponse body: ")[2]
    assert body.startswith(passed) and 1990 < len(passed) <= 2000
    assert record(error)["class"] == "auth"


def test_the_cut_leaves_no_half_of_a_secret(refusal):
    error = refusal(with_requests, 400, body="." * 1984 + " ghp_" + "a1B2" * 9)
    assert describe(error)["message"].endswith("....")


def test_a_body_that_is_empty_or_already_in_the_message_is_not_added(refusal):
    for body in "", " \r\n":
        error = refusal(with_requests, 500, body=body)
        assert describe(error)["message"] == str(error)
    response = refusal(with_requests, 500, body="out of ink\n").response
    assert describe(requests.HTTPError("500: out of ink", response=response))["message"] == "500: out of ink"


def test_a_body_that_is_not_text_is_stored_within_the_bound(record):
    response = httpx.Response(500, content=b"\xff" + b"\0" * 5000, request=httpx.Request("GET", "/"))
    error = raised(response.raise_for_status)
    assert len(describe(error)["message"].partition("Response body: ")[2]) <= 2000
    assert "Response body: \ufffd\\x00" in record(error)["message"]


def test_a_stream_is_left_unread(server):
    server.reply = 400, {}, "unread"
    with requests.get(server.url, stream=True) as response:
        assert "unread" not in describe(raised(response.raise_for_status))["message"]
        assert response.raw.read() == b"unread"
    with httpx.stream("GET", server.url) as response:
        assert "unread" not in describe(raised(response.raise_for_status))["message"]
        assert b"".join(response.iter_raw()) == b"unread"
    with raised(urllib.request.urlopen, server.url) as error:
        assert "unread" not in describe(error)["message"]
        assert error.read() == b"unread"


def test_a_database_error_gives_its_sqlstate(record, conn):
    row = record(raised(conn.execute, "select 1 / 0"))
    assert (row["code"], row["error_type"]) == ("22012", "psycopg.errors.DivisionByZero")
    assert "Traceback" in row["traceback"]


def test_sqlalchemy_gives_the_sqlstate_and_never_the_code_of_its_manual(record, db):
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://", creator=lambda: psycopg.connect(db.dsn), poolclass=sqlalchemy.NullPool
    )
    with engine.connect() as conn:
        deadlock = raised(conn.exec_driver_sql, "do $$ begin raise sqlstate '40P01'; end $$")
        unbound = raised(conn.execute, sqlalchemy.text("select :missing"))
    assert deadlock.code and unbound.code
    row = record(deadlock)
    assert (row["code"], row["class"]) == ("40P01", "transient")
    assert record(unbound)["code"] is None


def test_a_code_may_be_a_property():
    class Refused(Exception):
        code = property(lambda _: "E42")

    assert describe(Refused())["code"] == "E42"


def test_a_group_is_judged_by_its_first_leaf_alone(refusal, record):
    row = record(ExceptionGroup("sync", [ConnectionResetError("reset"), refusal(with_requests, 404)]))
    assert row["message"] == "sync (2 sub-exceptions)\nCaused by ConnectionResetError: reset"
    assert (row["http_status"], row["class"]) == (None, "transient")
    assert record(ExceptionGroup("sync", [Failure("no", class_="permanent")]))["class"] == "permanent"


def test_the_text_of_a_cause_reaches_the_classifier(record):
    assert record(caused_by(ConnectionResetError(104, "Connection reset by peer")))["class"] == "transient"


def test_a_bug_while_handling_a_404_is_not_that_404(server, record):
    def handle():
        try:
            with_requests(server.url)
        except requests.HTTPError:
            {}["fallback"]

    server.reply = 404, {}, ""
    row = record(raised(handle))
    assert (row["http_status"], row["class"]) == (None, "unknown")


def test_a_bug_in_a_handler_is_not_permanent(record):
    bugs = [lambda: {}["name"], lambda: None + 1, lambda: [][0], lambda: 1 / 0]
    assert [record(raised(bug))["class"] for bug in bugs] == ["unknown"] * 4


def test_a_failure_names_its_class_and_wait(record):
    assert record(Failure("HTTP 503", class_="permanent"))["class"] == "permanent"
    assert 2 <= record(Failure("busy", retry_after=timedelta(hours=2)))["wait"] / timedelta(hours=1) <= 2.2


class Unspeakable(Exception):
    def __str__(self):
        raise psycopg.OperationalError

    @property
    def response(self):
        raise KeyError

    status = 10**30


def test_text_that_postgresql_cannot_store_is_recorded_once(record):
    assert record(ValueError("a\0b"))["message"] == r"a\x00b"
    assert record(ValueError("a\udc80é"))["message"] == r"a\udc80é"
    assert record("a\0\ud800")["message"] == r"a\x00\ud800"
    assert record(Unspeakable())["message"] == "test_errors.Unspeakable"
    assert "[truncated]" in record(ValueError("é" * 4_000_000))["message"]


@pytest.mark.parametrize("value", [None, 7, [], [ValueError], {1: "one"}, object()])
def test_familiar_names_with_strange_values_give_no_facts(value):
    error = ValueError("odd")
    error.exceptions = error.headers = error.http_body = error.http_status = error.response = value
    assert {name for name, fact in describe(error).items() if fact} == {"message", "error_type", "traceback"}
    assert describe(error)["message"] == "odd"


def test_an_error_that_is_its_own_cause_or_member_is_described_once():
    error = ValueError("loop")
    error.__cause__, error.exceptions = error, [error]
    assert describe(error)["message"] == "loop"


def test_the_package_imports_none_of_the_libraries_it_knows():
    code = "import sys, pg_mend; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "pg_mend.report" in loaded
    known = {"requests", "httpx", "aiohttp", "botocore", "openai", "anthropic", "stripe", "sqlalchemy"}
    assert not (known | {"apprise", "rich", "typer"}) & set(loaded)
