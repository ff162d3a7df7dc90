"""Nothing grows faster than its job: every public name, at the usual size and at ten times it.

A call's cost is counted in pages and rows read, on a stopped clock, so a busy machine gives the same verdict.
On Linux, the processor time of SQL calls is judged too, but loosely, for work that reads nothing.
"""

import gc
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread
from typing import NamedTuple

import psycopg
from typer.main import get_group
from typer.testing import CliRunner

from bench.lab import SCRIPTS, WORKER, InvalidTrial, Lab, require, value
from bench.measures import growth_worker
from bench.measures.growth_calls import (
    CALLS,
    EXCUSED,
    FILLS,
    IDS,
    KNOWN,
    ON_EACH_CONNECTION,
    SIZES,
    VERBS,
    WORK,
)
from bench.report import Row
from harness import SUPERUSER, Database, wait_until
from pg_mend.cli import app

# `all` grows every dimension at once, which shows a cost that is the product of two.
DIMENSIONS = [*SIZES, "all"]

PUBLIC = """
    select proname::text from pg_proc where pronamespace = 'mend'::regnamespace and proname !~ '^_'
    union select relname from pg_class where relnamespace = 'mend'::regnamespace and relname ~ '^[^_]'
        and relkind = 'v'
"""
COUNTS = """
    select coalesce(sum(pg_stat_get_{0}blocks_fetched(oid)), 0),
        coalesce(sum(pg_stat_get_{0}tuples_returned(oid)), 0)
    from unnest(%s::oid[]) oid
"""
RELATIONS = """
    select array_agg(oid) from pg_class
    where relnamespace in ('mend'::regnamespace, 'public'::regnamespace) and relname <> 'held'
"""
VACUUM = "vacuum (index_cleanup on) mend._task, mend._incident, mend._incident_alarm, mend._incident_task"
OTHERS = """
    select count(*) from pg_stat_activity
    where datname = current_database() and backend_type = 'client backend' and pid <> pg_backend_pid()
"""


class Cost(NamedTuple):
    pages: float
    rows: float
    ms: float

    def since(self, earlier: "Cost") -> "Cost":
        return Cost(*(now - then for now, then in zip(self, earlier, strict=True)))


# A cost may be this many times its usual one, plus the slack. An index gains a level as it grows, and the
# planner reads a small table whole, which takes fewer pages. The square of the size would give 100.
LEVEL, IN_STEP, SLACK = Cost(1.5, 1.5, 3), Cost(25, 25, 25), Cost(60, 250, 50)


def unmeasured(conn: psycopg.Connection) -> list[str]:
    """The public names that are neither measured nor excused, and the excuses that name nothing."""
    public = {name for (name,) in conn.execute(PUBLIC)}
    public |= {f"pg-mend {verb}" for verb in get_group(app).commands}
    measured = {call.name.partition(",")[0] for call in [*CALLS, WORK, *VERBS]}
    return sorted(public ^ (measured | EXCUSED.keys()))


def excesses(usual: Cost, large: Cost, is_its_job: bool) -> list[str]:
    """The units in which a cost has grown too fast."""
    times = IN_STEP if is_its_job else LEVEL
    return [unit for n, unit in enumerate(Cost._fields) if large[n] > usual[n] * times[n] + SLACK[n]]


class Meter:
    def __init__(self, db: Database, conn: psycopg.Connection, others: int) -> None:
        self.db, self.conn, self.others = db, conn, others
        self.relations = value(conn, RELATIONS)

    def _reading(self, conn: psycopg.Connection, kind: str) -> Cost:
        [(pages, rows)] = conn.execute(COUNTS.format(kind), [self.relations]).fetchall()
        times = Path(f"/proc/{conn.info.backend_pid}/schedstat")
        nanoseconds = int(times.read_text().split()[0]) if kind and times.exists() else 0
        return Cost(int(pages), int(rows), nanoseconds / 1e6)

    def statement(self, conn: psycopg.Connection, text: str, args: dict[str, int] | None = None) -> Cost:
        """What it costs, within the transaction that is open."""
        before = self._reading(conn, "xact_")
        conn.execute(text, args)
        return self._reading(conn, "xact_").since(before)

    @contextmanager
    def connections(self, costs: dict[str, Cost], name: str) -> Iterator[None]:
        """Note what is read by connections that open and close inside. Each reports that as it ends."""
        wait_until(lambda: value(self.conn, OTHERS) == self.others)
        self.conn.execute("select pg_stat_force_next_flush()")
        before = self._reading(self.conn, "")
        yield
        wait_until(lambda: value(self.conn, OTHERS) == self.others)
        costs[name] = self._reading(self.conn, "").since(before)


@contextmanager
def _pager() -> Iterator[str]:
    """Yield the Apprise URL of a server that accepts every page."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"json://127.0.0.1:{server.server_port}"
        server.shutdown()


def _with_ids(text: str, ids: dict[str, object]) -> str:
    return re.sub(r"<(\w+)>", lambda name: str(ids[name[1]]), text)


def _settle(db: Database) -> None:
    """Leave nothing for the poller to do, no alert to deliver and nothing to vacuum."""
    with db.connect() as conn:
        # A poll counts the slots of a hundred new limits.
        for _ in range(3 + value(conn, "select count(*) / 100 from mend._limit_recount")):
            conn.execute("select test.advance('1 s')")
            conn.execute("select from mend.poll(time_limit => '1 hour')")
            while conn.execute(
                "select from mend.claim_alerts(10000) a, mend.complete_many(a.task_ids, a.tokens)"
            ).fetchall():
                pass
    db.execute("vacuum analyze", SUPERUSER)


def _costs_of_calls(meter: Meter, ids: dict[str, object]) -> dict[str, Cost]:
    """Each call is rolled back, so all meet the same database."""
    costs = {}
    with meter.db.connect() as owner, meter.db.connect(WORKER) as tenant:
        for call in CALLS:
            conn = tenant if call.as_tenant else owner
            # The first call compiles and plans, which only a quick one would notice.
            for _ in range(2):
                with conn.transaction(force_rollback=True):
                    try:
                        conn.execute(_with_ids(call.before, ids))
                        costs[call.name] = meter.statement(conn, _with_ids(call.text, ids))
                    except psycopg.Error as error:
                        raise InvalidTrial(f"{call.name}: {error}") from error
                if costs[call.name].ms > 200:
                    break
            # What a large call leaves behind would be counted against the next.
            if costs[call.name].pages > 3000:
                meter.db.execute(VACUUM, SUPERUSER)
    return costs


def _run_verb(words: list[str], env: dict[str, str | None]) -> None:
    result = CliRunner().invoke(app, words, env=env)
    # A check of health may fail, since nothing works these queues.
    is_done = result.exit_code == 0 or (words[0] == "health" and type(result.exception) is SystemExit)
    require(is_done, f"pg-mend {words[0]}: {result.exception!r} {result.output}")


def _costs_of_verbs(meter: Meter, ids: dict[str, object]) -> dict[str, Cost]:
    costs: dict[str, Cost] = {}
    meter.db.execute(WORK.before)
    with meter.connections(costs, WORK.name):
        meter.db.execute(WORK.text)
    with _pager() as url:
        # No alert may reach a route that the environment names.
        env: dict[str, str | None] = {name: None for name in os.environ if name.startswith("PG_MEND_")}
        env |= {"PG_MEND_DSN": meter.db.dsn, "PG_MEND_NOTIFY_DEFAULT": url, "no_proxy": "127.0.0.1"}
        for verb in VERBS:
            words = [*_with_ids(verb.text, ids).split(), "--dsn", meter.db.dsn]
            if verb.before:
                meter.db.execute(verb.before)
            with meter.connections(costs, verb.name):
                _run_verb(words, env)
                # A verb leaves it to the end of its process to close its connections.
                growth_worker.app.client.close()
                gc.collect()
    return costs


def _costs(lab: Lab, sizes: dict[str, int]) -> dict[str, Cost]:
    """Fill a database to these sizes, and call everything."""
    costs = {}
    with lab.copy(lab.template("pg_mend")) as db, db.connect() as conn, ExitStack() as others:
        db.freeze_clock()
        db.execute((SCRIPTS / "growth" / "setup.sql").read_text())
        meter = Meter(db, conn, sizes.get("connections", 0))
        for dimension, size in sizes.items():
            for name, text in FILLS[dimension].items():
                with conn.transaction():
                    cost = meter.statement(conn, text, {"first": 1, "last": size})
                costs[f"Filling {dimension}: {name}"] = cost
        for _ in range(meter.others):
            other = others.enter_context(db.connect())
            other.execute(ON_EACH_CONNECTION)
            other.execute("select pg_stat_force_next_flush()")
        _settle(db)
        ids = {name: value(conn, query) for name, query in IDS.items()}
        return costs | _costs_of_calls(meter, ids) | _costs_of_verbs(meter, ids)


def along(dimension: str, lab: Lab) -> Iterator[Row]:
    """A row for whatever grew too fast, then counts of the rest. Every figure goes to standard error."""
    with lab.template("pg_mend").connect() as conn:
        require(not (names := unmeasured(conn)), f"neither measured nor excused, or not public: {names}")
    grown = list(SIZES) if dimension == "all" else [dimension]
    sizes = {name: max(lab.scaled(SIZES[name]), 2) for name in grown}
    # Whatever autovacuum read would be counted against a verb.
    with lab.setting("autovacuum", "off"):
        usual, large = _costs(lab, sizes), _costs(lab, {name: size * 10 for name, size in sizes.items()})

    jobs = {call.name: {*call.job.split()} for call in [*CALLS, WORK, *VERBS]}
    level = in_step = known = 0
    for name in usual:
        figures = zip(usual[name], large[name], Cost._fields, strict=True)
        said = ", ".join(f"{before:,.0f} to {after:,.0f} {unit}" for before, after, unit in figures)
        print(f"{dimension}: {name}: {said}", file=sys.stderr)
        is_its_job = name not in jobs or bool(jobs[name] & {*grown})
        is_known = any(name in names and {*where.split()} & {*grown} for where, _, names in KNOWN)
        units = excesses(usual[name], large[name], is_its_job or is_known)
        if is_known and not is_its_job and "pages" in units:
            # A plan that goes from a scan to lookups takes many more pages for each row.
            units.remove("pages")
        if units:
            n = Cost._fields.index(units[0])
            most = (IN_STEP if is_its_job or is_known else LEVEL)[n]
            yield Row(name, units[0], [large[name][n]], "a tenth", [usual[name][n] or 1], None, most, True)
        elif not excesses(usual[name], large[name], False):
            level += 1
        elif is_its_job:
            in_step += 1
        else:
            known += 1
    at = ", ".join(f"{size * 10:,} {name}" for name, size in sizes.items())
    for title, count in ("Level", level), ("In step with their job", in_step), ("Known to read more", known):
        yield Row(f"{title}, at {at}", "calls", [count], "all", [len(usual)])
