import json
import subprocess
import sys
import urllib.request
from datetime import timedelta

import botocore.config
import botocore.session
import httpx
import openai
import psycopg
import pytest
import requests

from pg_mend import Client, Failure
from pg_mend.report import describe
from programs import http_server


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with http_server() as started:
        yield started


@pytest.fixture
def record(conn):
    """Reports an error under a new key, and returns its one row in mend.failures."""
    mend = Client(conn)
    mend.call("create_queue", queue="calls")
    mend.call("set_policy", queue="calls", delay="1s")

    def record(error):
        outcome = mend.report_failure("calls", mend.summary(), error)
        [row] = mend.view("failures", task_id=outcome.task_id)
        return row | {"wait": row["retry_at"] and row["retry_at"] - row["failed_at"]}

    return record


def raised(call, *args):
    with pytest.raises(Exception) as caught:
        call(*args)
    return caught.value


def with_requests(url):
    requests.get(url).raise_for_status()


def with_httpx(url):
    httpx.get(url).raise_for_status()


def with_openai(url):
    openai.OpenAI(base_url=url, api_key="test", max_retries=0).models.list()


def with_botocore(url):
    # With keys, region and defaults all given, botocore asks nobody else for them.
    config = botocore.config.Config(retries={"total_max_attempts": 1}, defaults_mode="legacy")
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    session = botocore.session.Session()
    session.create_client("dynamodb", "us-east-1", endpoint_url=url, config=config, **keys).list_tables()


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (with_requests, None),
        (with_httpx, None),
        (urllib.request.urlopen, None),
        (with_openai, "rate_limit_exceeded"),
        (with_botocore, "ThrottlingException"),
    ],
)
def test_status_code_and_retry_after_are_found_on_an_error_or_its_cause(server, record, call, code):
    body = {"error": {"code": "rate_limit_exceeded"}, "__type": "ThrottlingException"}
    server.reply = 429, {"Retry-After": "900", "Content-Type": "application/json"}, json.dumps(body)
    error = raised(call, f"http://{server.address}")
    wrapper = RuntimeError("the sync failed")
    wrapper.__cause__ = error
    for row in record(error), record(wrapper):
        assert (row["http_status"], row["code"], row["class"]) == (429, code, "rate_limited")
        assert timedelta(seconds=900) <= row["wait"] <= timedelta(seconds=990)


def test_retry_after_may_be_a_date_or_nonsense(server, record, advance):
    waits = []
    for header in "Tue, 01 Jan 2030 00:10:00 GMT", "soon":
        server.reply = 503, {"retry-after": header}, ""
        waits.append(record(raised(with_requests, f"http://{server.address}"))["wait"])
    assert timedelta(minutes=10) <= waits[0] <= timedelta(minutes=11)
    assert waits[1] <= timedelta(seconds=1)


def test_a_database_error_gives_its_sqlstate(record, conn):
    row = record(raised(conn.execute, "select 1 / 0"))
    assert (row["code"], row["error_type"]) == ("22012", "psycopg.errors.DivisionByZero")
    assert "Traceback" in row["traceback"]


def test_the_text_of_a_cause_reaches_the_classifier(record):
    error = RuntimeError("the sync failed")
    error.__cause__ = ConnectionResetError(104, "Connection reset by peer")
    assert record(error)["class"] == "transient"


def test_a_bug_while_handling_a_404_is_not_that_404(server, record):
    def handle():
        try:
            with_requests(f"http://{server.address}")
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


def test_an_error_that_is_its_own_cause_is_described_once():
    error = ValueError("loop")
    error.__cause__ = error
    assert describe(error)["message"] == "loop"


def test_the_package_imports_none_of_the_libraries_it_knows():
    code = "import sys, pg_mend; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "pg_mend.report" in loaded
    assert not {"requests", "httpx", "botocore", "openai", "apprise", "rich", "typer"} & set(loaded)
