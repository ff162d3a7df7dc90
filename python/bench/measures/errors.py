"""What the longest and oddest messages cost to mask and classify, beside an ordinary one."""

import json
import time
from collections.abc import Iterator
from functools import partial

import psycopg

from bench.lab import Lab, value
from bench.report import Row

ORDINARY = "503 Server Error: Service Unavailable for url: https://api.example.com/orders/1"
SIZE = 32_000
CALLS = 20


def _repeat(piece: str, size: int = SIZE) -> str:
    return piece * (size // len(piece.encode()))


def _odd_messages(conn: psycopg.Connection) -> dict[str, str]:
    """Most are as long as a message can be and still be read whole."""
    rule_words = value(conn, "select string_agg(w, ' ') from jsonb_object_keys(mend._rule_index()) w")
    return {
        "8 MB of multibyte text": _repeat("é漢", 8_000_000),
        "One word": _repeat("a"),
        "Every word of the rules": rule_words,
        "Numbers that could be statuses": _repeat(" ".join(map(str, range(400, 600))) + " "),
        "The starts of URLs": _repeat("a://b:") + "@",
        "The starts of secrets": _repeat('password=" Bearer sk- token:'),
        "Lines": _repeat("  (a) b\n", 130_000),
        "Causes": _repeat('Caused by: x "y" 503\n', 130_000),
        "Quotations": _repeat("error: \"'a' 'b'\" "),
        "Past errors in JSON": json.dumps([{"error": "x", "attempt": n} for n in range(4000)]),
        "Punctuation": _repeat("([{<\\'. "),
    }


def _microseconds(conn: psycopg.Connection, message: str) -> float:
    """The message is stored first, uncompressed, so that sending it is not timed. Reading it is."""
    conn.execute("truncate sample")
    conn.execute("insert into sample values (%s)", [message])
    started = time.perf_counter()
    conn.execute("select count(mend.classify(message)) from sample, generate_series(1, %s)", [CALLS])
    return (time.perf_counter() - started) * 1e6 / CALLS


def measure(lab: Lab) -> Iterator[Row]:
    with lab.copy(lab.template("pg_mend")) as db, db.connect() as conn:
        conn.execute(
            "create table sample (message text); alter table sample alter message set storage external"
        )
        _microseconds(conn, ORDINARY)
        messages = {"": ORDINARY, **_odd_messages(conn)}
        times = lab.interleave({name: partial(_microseconds, conn, text) for name, text in messages.items()})
    ordinary = times.pop("")
    for name, samples in times.items():
        yield Row(name, "µs", samples, "an ordinary message", ordinary)
