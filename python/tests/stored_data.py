"""What a database has lost, next to the same database before its upgrade."""

import json
from collections import Counter
from collections.abc import Iterator

import psycopg
from psycopg.rows import dict_row

from harness import OWNER, Database
from installations import contents, rows

# Private columns that are stored elsewhere now, or are only a cache. test_upgraded_work.py shows that what
# they meant still holds. Any other column must keep its place and its values, or be added here.
MOVED = {
    "mend._task": {"long_key", "version", "unpaired"},
    "mend._queue": {"policy"},
    "mend._tally": {"reserved", "generation"},
}
# An upgrade works these out afresh. test_upgraded_work.py shows that an incident still knows its cause.
DERIVED = {"fingerprint"}

VIEWS = """
    select 'select * from ' || oid::regclass from pg_class
    where relnamespace = 'mend'::regnamespace and relkind = 'v' and relname !~ '^_'
"""
# The functions that read what is stored. Their prose is left out, since a release may reword it.
READINGS = [
    "select q.queue, f.* from mend.queues q, mend.summary(q.queue) f",
    "select q.queue, f.* from mend.queues q, mend.failure_counts(q.queue, '1 hour', 2) f",
    "select q.queue, f.* from mend.queues q, mend.preview_policy(q.queue, org => 'acme') f",
    """select s.queue, s.fields, f.* from mend.settings s,
        mend.get_policy(s.queue, s.fields ->> 'step', s.fields ->> 'class', 'acme') f
        where s.kind = 'policy'""",
    "select f.* from mend.matching_rule('bounced', queue => 'mail', org => 'acme') f",
    "select org, mend.has_org_access(org) from unnest('{acme,globex}'::text[]) org",
    "select queue, mend.has_queue_access(queue) from mend.queues",
]
# To these a release may add rows.
GROWING_READINGS = [
    "select t.task_id, f.at, f.event from mend.tasks t, mend.explain(t.task_id) f",
    "select name, ok from mend.health()",
    """select regexp_replace(line, ' [^ ]+$', '') as series
        from string_to_table(mend.metrics(), e'\\n') line where line !~ '^#'""",
]


def losses(before: Database, after: Database) -> list[str]:
    """Both clocks must be stopped at the same moment."""
    return [*_public_losses(before, after), *_private_losses(before, after)]


def _public_losses(before: Database, after: Database) -> Iterator[str]:
    queries = [query for (query,) in rows(before, VIEWS)] + READINGS + GROWING_READINGS
    for login in OWNER, "acme_viewer":
        with before.connect(login) as old, after.connect(login) as new:
            for query in queries:
                was, now = _read(old, query), _read(new, query)
                assert was or login != OWNER, f"fill.sql leaves nothing for: {query}"
                yield from _differences(f"{login}: {query}", was, now, may_grow=query in GROWING_READINGS)


def _read(conn: psycopg.Connection, query: str) -> list[dict]:
    return conn.cursor(row_factory=dict_row).execute(query).fetchall()


def _private_losses(before: Database, after: Database) -> Iterator[str]:
    kept = contents(after)
    for name, held in contents(before).items():
        if name not in kept:
            yield f"{name} is gone"
        elif isinstance(held, list):
            was, now = ([_without_layout(name, row) for row in table] for table in (held, kept[name]))
            yield from _differences(name, was, now)
        elif kept[name] < held:
            yield f"{name} went back from {held} to {kept[name]}"


def _without_layout(table: str, row: dict) -> dict:
    if table == "mend._task":
        # 0.1 put a digest in place of a long key, and left run_at set when it no longer meant anything.
        run_at = row["run_at"] if row["state"] in ("waiting", "running") else None
        row = row | {"key": row.get("long_key") or row["key"], "run_at": run_at}
    return {column: held for column, held in row.items() if column not in MOVED.get(table, ())}


def _differences(name: str, was: list[dict], now: list[dict], may_grow: bool = False) -> Iterator[str]:
    """Compares the rows in any order, on the columns that there were."""
    columns = list((was or now or [{}])[0])
    if gone := [column for column in columns if now and column not in now[0]]:
        yield f"{name} lost columns {gone}"
        return
    columns = [column for column in columns if column not in DERIVED]
    old, new = (
        Counter(json.dumps({column: row[column] for column in columns}, default=str) for row in table)
        for table in (was, now)
    )
    yield from (f"{name} lost {row}" for row in old - new)
    if not may_grow:
        yield from (f"{name} gained {row}" for row in new - old)
