"""Errors in databases whose encoding is not UTF-8."""

import pytest

from browser import Visitor
from harness import OWNER, ROOT, SUPERUSER, Database
from installations import value
from pg_mend import Client
from pg_mend._schema import script
from programs import pg_mend


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_any_text_can_be_reported_and_read_back(db: Database, encoding: str) -> None:
    name = encoding.lower()
    db.execute(
        f"create database {name} owner {OWNER} encoding '{encoding}' locale 'C' template template0", SUPERUSER
    )
    db.execute(f"alter database {name} set standard_conforming_strings = off", SUPERUSER)
    other = Database(db.cluster, name)
    other.execute(script())
    with other.connect() as conn:
        conn.execute("set client_encoding = 'UTF8'")
        conn.execute("select mend.create_queue('jobs')")
        for message in (
            r'{"message": "caf\u00e9 \u4e2d rate limit"}',
            "x\nCaused by: rate limit " + "é." * 4000,
        ):
            outcome = conn.execute("select class from mend.report_failure('jobs', 'a', %s)", [message])
            assert outcome.fetchall() == [("rate_limited",)]
        assert len(set(conn.execute("select message, fingerprint from mend.failures"))) == 2
    with Client(other.dsn) as client:
        client.report_failure("jobs", "b", ValueError("café \u201cclosed\u201d"))
        stored = client.view("failures", limit=1)[0]["message"]
        assert stored == (r"café \u201cclosed\u201d" if encoding == "LATIN1" else "café \u201cclosed\u201d")

    other.execute(r"select mend.report_failure('jobs', 'c', e'no caf\351 here', class => 'permanent')")
    shown = "no café here" if encoding == "LATIN1" else "no caf\ufffd here"
    visitor = Visitor(other.dsn)
    assert shown in visitor.get("/") and shown in pg_mend(other, "status").stdout
    noted = visitor.form("/incidents/1/resolve")(note="é \u4e2d")
    assert (r"é \u4e2d" if encoding == "LATIN1" else "é \u4e2d") in noted
    assert ("encoding lacks" in visitor.get("/tasks?key=\u4e2d")) == (encoding == "LATIN1")

    other.execute((ROOT / "tests_pgtap" / "incidents" / "pg_net.psql").read_text(encoding="utf-8"))
    other.execute(r"""
        select mend.report_failure('jobs', 'd', e'th\351 is off', class => 'permanent'), mend.poll();
        select mend.set_route('default', 'https://example.com/hook'), mend.deliver_alerts()""")
    sent = value(other, "select string_agg(body, '') from net.http_request_queue").decode()
    assert ("thé is off" if encoding == "LATIN1" else "th? is off") in sent
