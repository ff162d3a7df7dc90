"""Features through each interface that users call, on a small and a large input, beside plain SQL.

The plain side does the least that would serve, on a table of its own. The rows are listed worst ratio first.
"""

import json
import random
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import psycopg
from psycopg.types.json import Jsonb

from bench import fixtures, poller
from bench.lab import SCRIPTS, WORKER, Lab, require, value
from bench.measures import worker
from bench.report import Row
from harness import OWNER, Database
from pg_mend import Client, Run

PLAIN, SCRIPT = "plain SQL", "a psycopg script"
PLAIN_TABLE = """
    create table plain (
        id bigint generated always as identity primary key, state text not null default 'waiting',
        payload jsonb, message text, traceback text);
    create index on plain (id) where state = 'waiting'
"""
PLAIN_SCRIPT = """
import json, sys, psycopg
with psycopg.connect(sys.argv[1]) as conn:
    cursor = conn.execute(sys.argv[2])
    print(json.dumps(cursor.fetchall() if cursor.description else []))
"""


@dataclass(frozen=True)
class Case:
    """One feature at one size. A way is one interface's use of it, given a connection and its DSN."""

    title: str
    ways: dict[str, Callable[[psycopg.Connection, str], object]]
    # Whether the work was done, given the owner's connection and what the way returned.
    check: Callable[[psycopg.Connection, object], bool]
    setup: str = ""
    user: str = OWNER
    # Whether the time includes the polls that save fingerprints.
    has_failures: bool = False


def _counts(expected: int, ours: str, plain: str) -> Callable[[psycopg.Connection, object], bool]:
    """Each trial has a database of its own, so only one side has anything to count."""
    query = f"select (select count(*) from {ours}) + (select count(*) from {plain})"
    return lambda conn, _: value(conn, query) == expected


def _output(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    require(done.returncode == 0, f"{command} failed: {done.stderr[-2000:]}")
    return done.stdout


def _command(dsn: str, *arguments: str) -> str:
    return _output(Path(sys.executable).with_name("pg-mend"), *arguments, "--dsn", dsn)


def _script(dsn: str, query: str) -> str:
    return _output(sys.executable, "-c", PLAIN_SCRIPT, dsn, query)


def whole_life(calls: int, size: int) -> Case:
    payload = {"lines": [{"sku": random.randbytes(10).hex(), "count": n} for n in range(max(1, size // 45))]}

    def plain(conn: psycopg.Connection, _: str) -> None:
        for _call in range(calls):
            conn.execute("insert into plain (payload) values (%s)", [Jsonb(payload)])
            [(task_id, result)] = conn.execute(
                "update plain set state = 'running' where id = (select id from plain where state = 'waiting'"
                " order by id limit 1 for update skip locked) returning id, payload"
            )
            conn.execute(
                "update plain set state = 'done', payload = %s where id = %s", [Jsonb(result), task_id]
            )

    def sql(conn: psycopg.Connection, _: str) -> None:
        for _call in range(calls):
            conn.execute("select mend.enqueue('bench', %s)", [Jsonb(payload)])
            [(*lease, result)] = conn.execute("select task_id, token, payload from mend.claim('bench')")
            conn.execute("select mend.complete(%s, %s, %s)", [*lease, Jsonb(result)])

    def client(conn: psycopg.Connection, _: str) -> None:
        mend = Client(conn)
        for _call in range(calls):
            mend.enqueue("bench", payload)
            [task] = mend.claim("bench", 1)
            mend.complete(task, task.payload)

    return Case(
        f"Enqueue, claim and complete {calls:,} tasks, with {size:,} bytes each way",
        {PLAIN: plain, "SQL": sql, "the client": client},
        _counts(calls, "mend.tasks where result is not null", "plain where state = 'done'"),
    )


def enqueue_many(calls: int, size: int) -> Case:
    payloads = [{"order": n} for n in range(size)]

    def by_sql(query: str, conn: psycopg.Connection, _: str) -> None:
        for _call in range(calls):
            conn.execute(query, [list(map(Jsonb, payloads))]).fetchall()

    return Case(
        f"Enqueue {calls:,} batches of {size:,}",
        {
            PLAIN: partial(by_sql, "insert into plain (payload) select unnest(%s::jsonb[]) returning id"),
            "SQL": partial(by_sql, "select mend.enqueue_many('bench', %s)"),
            "the client": lambda conn, _: [
                Client(conn).enqueue_many("bench", payloads) for _ in range(calls)
            ],
        },
        _counts(calls * size, "mend.tasks where queue = 'bench'", "plain"),
    )


def report_failure(calls: int, size: int) -> Case:
    def errors() -> Iterator[tuple[str, Exception]]:
        for n in range(calls):
            words = " ".join(f"field {random.randbytes(4).hex()} is missing;" for _ in range(size // 27))
            try:
                raise ConnectionError(f"503 for order {n}: {words}")
            except ConnectionError as error:
                yield str(n), error

    raised = list(errors())

    def by_sql(query: str, conn: psycopg.Connection, _: str) -> None:
        for key, error in raised:
            conn.execute(query, [key, str(error), "".join(traceback.format_exception(error))])

    return Case(
        f"Report {calls:,} failures, with messages of {size:,} bytes that never repeat",
        {
            PLAIN: partial(by_sql, "insert into plain (payload, message, traceback) values (%s, %s, %s)"),
            "SQL": partial(by_sql, "select mend.report_failure('bench', %s, %s, traceback => %s)"),
            "the client": lambda conn, _: [Client(conn).report_failure("bench", *each) for each in raised],
        },
        _counts(calls, "mend.failures where traceback is not null", "plain"),
        has_failures=True,
    )


def sweep(size: int) -> Case:
    summarize = "update stories set summary = 'done' where id = %s"

    def plain(conn: psycopg.Connection, _: str) -> None:
        query = (SCRIPTS / "sweep" / "by_hand.sql").read_text()
        while rows := conn.execute(query).fetchall():
            for story, *_rest in rows:
                conn.execute(summarize, [story])

    def sql(conn: psycopg.Connection, _: str) -> None:
        run_id = value(conn, "select mend.start_run('stories')")
        query = "select key::bigint, task_id, token, payload from mend.next_items(%s, 100)"
        while rows := conn.execute(query, [run_id]).fetchall():
            for story, task_id, token, _payload in rows:
                conn.execute(summarize, [story])
                conn.execute("select mend.complete(%s, %s)", [task_id, token])
        conn.execute("select mend.finish_run(%s)", [run_id])

    def run(batch: int, conn: psycopg.Connection, dsn: str) -> None:
        with Run("stories", source=dsn, batch=batch) as items:
            for item in items:
                with item:
                    conn.execute(summarize, [item.payload["id"]])

    return Case(
        f"Sweep {size:,} rows",
        {PLAIN: plain, "SQL": sql, "`Run`": partial(run, 1), "`Run(batch=100)`": partial(run, 100)},
        _counts(size, "stories where summary = 'done'", "plain"),
        (SCRIPTS / "sweep" / "setup.sql").read_text()
        + f"insert into stories select n, repeat('x', 100) from generate_series(1, {size}) n",
        WORKER,
    )


def _dead_letters(size: int) -> str:
    return f"""
        insert into plain (state, payload, message)
        select 'dead', jsonb_build_object('order', n), 'No such order ' || n
        from generate_series(1, {size}) n;
        select mend.enqueue_many('bench', array_agg(payload)) from plain;
        select mend.fail_many(
            array_agg(task_id), array_agg(token), array_agg('No such order ' || task_id),
            class => 'permanent')
        from mend.claim('bench', {size})
    """


def list_dead(size: int) -> Case:
    plain = "select * from plain where state = 'dead'"
    return Case(
        f"List {size:,} dead letters",
        {
            PLAIN: lambda conn, _: conn.execute(plain).fetchall(),
            SCRIPT: lambda _, dsn: json.loads(_script(dsn, plain)),
            "SQL": lambda conn, _: conn.execute("select * from mend.dead_letters").fetchall(),
            "the client": lambda conn, _: Client(conn).view("dead_letters", limit=size),
            "the command": lambda _, dsn: json.loads(_command(dsn, "dead", "--json", f"--limit={size}")),
            "the command, as a table": lambda _, dsn: _command(dsn, "dead", f"--limit={size}").split(
                "No such"
            )[1:],
        },
        lambda _, rows: len(rows) == size,
        _dead_letters(size),
    )


def redrive(size: int) -> Case:
    plain = "update plain set state = 'waiting' where state = 'dead'"
    return Case(
        f"Redrive {size:,} dead letters",
        {
            PLAIN: lambda conn, _: conn.execute(plain),
            SCRIPT: lambda _, dsn: _script(dsn, plain),
            "SQL": lambda conn, _: conn.execute("select mend.redrive(queue => 'bench')"),
            "the client": lambda conn, _: Client(conn).value("redrive", queue="bench"),
            "the command": lambda _, dsn: _command(dsn, "redrive", "--queue=bench", "--yes"),
        },
        _counts(
            size, "mend.tasks where queue = 'bench' and state = 'waiting'", "plain where state = 'waiting'"
        ),
        _dead_letters(size),
    )


def _milliseconds(lab: Lab, template: Database, case: Case, way: str) -> float:
    system = "pg_mend" if case.has_failures and way != PLAIN else PLAIN
    with lab.copy(template) as db, db.connect(case.user) as conn, poller.ready(db, system) as catch_up:
        started = time.perf_counter()
        returned = case.ways[way](conn, lab.cluster.dsn(db.name, case.user))
        seconds = time.perf_counter() - started + catch_up().seconds
        with db.connect() as owner:
            require(case.check(owner, returned), f"{case.title}: {way} did not do the work")
    return seconds * 1000


def _compare(lab: Lab, case: Case) -> Iterator[Row]:
    with lab.copy(lab.template("pg_mend")) as template:
        template.execute(f"{PLAIN_TABLE}; {case.setup}")
        with poller.ready(template) as catch_up:
            catch_up()
        fixtures.settle(template)
        times = lab.interleave({way: partial(_milliseconds, lab, template, case, way) for way in case.ways})
    for way in times.keys() - {PLAIN, SCRIPT}:
        baseline = SCRIPT if way.startswith("the command") else PLAIN
        yield Row(f"{case.title}: {way}", "ms", times[way], baseline, times[baseline])


def measure(lab: Lab) -> Iterator[Row]:
    # No call takes more than 10,000 tasks.
    many, few, large = lab.scaled(500), lab.scaled(50), min(10_000, lab.scaled(10_000))
    cases = [
        *(whole_life(*each) for each in ((many, 100), (few, 100_000))),
        *(enqueue_many(*each) for each in ((many, 10), (3, large))),
        *(report_failure(*each) for each in ((many, 100), (few, 20_000))),
        *(feature(size) for feature in (sweep, list_dead, redrive) for size in (10, large)),
    ]
    rows = [row for case in cases for row in _compare(lab, case)]
    yield from sorted(rows, key=lambda row: median(row.theirs) / median(row.ours))

    title = "The worker, 10 at a time, with payloads of 100,000 bytes"
    yield from worker.beside_pgqueuer(
        lab, {True: title}, None, work="nothing", tasks=max(50, many), concurrency=10, payload_bytes=100_000
    )
