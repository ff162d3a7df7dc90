"""What a database has lost, next to the same database before its upgrade."""

import json
from collections import Counter
from collections.abc import Iterator

import psycopg
from psycopg.rows import dict_row

from harness import OWNER, Database
from installations import contents, rows, value

# Private names that 0.3.0 changed. A key is an earlier release's name, and its value is today's:
#     "mend._old_table": "mend._new_table"            a table or a sequence
#     "mend._old_table.old_column": "new_column"      a column
#     "mend._old_table.old_column.old_field": "new"   a field of a column whose type is composite
RENAMED_IN_0_3 = {
    "mend._circuit.suspects": "repeated_unknowns",
    "mend._doubt.stand_in_id": "placeholder_id",
    "mend._doubt.tell_at": "escalate_at",
    "mend._echo": "mend._circuit_event",
    "mend._echo.echo_id": "event_id",
    "mend._echo.heard_at": "reported_at",
    "mend._echo.is_in_order": "is_swept",
    "mend._echo.was_suspect": "follows_unknown",
    "mend._echo_echo_id_seq": "mend._circuit_event_event_id_seq",
    "mend._familiar_error": "mend._error_cache",
    "mend._familiar_error_error_id_seq": "mend._error_cache_error_id_seq",
    "mend._guard": "mend._breaker_binding",
    "mend._incident.rung": "target_position",
    "mend._incident_alarm.look_at": "check_at",
    "mend._known_row.mark": "row_time",
    "mend._ladder": "mend._escalation",
    "mend._limited": "mend._limit_binding",
    "mend._line": "mend._wait_list",
    "mend._line.line_id": "wait_list_id",
    "mend._line.look_at": "check_at",
    "mend._line_line_id_seq": "mend._wait_list_wait_list_id_seq",
    "mend._lingering": "mend._no_progress",
    "mend._look": "mend._read_state",
    "mend._look.looked_in": "read_xact",
    "mend._meter": "mend._limit_usage",
    "mend._meter_id": "mend._counter_id",
    "mend._parked": "mend._blocked_task",
    "mend._parked.line_id": "wait_list_id",
    "mend._queue.door": "kind",
    "mend._queue.door_opened_at": "source_set_at",
    "mend._queue.has_narrow_guards": "has_narrow_bindings",
    "mend._rested": "mend._cooled_row",
    "mend._retry_budget.meter_id": "counter_id",
    "mend._sighting": "mend._pending_failure",
    "mend._sighting.details.mark": "row_time",
    "mend._sighting.sighting_id": "pending_id",
    "mend._sighting_sighting_id_seq": "mend._pending_failure_pending_id_seq",
    "mend._start": "mend._limit_start",
    "mend._suspect": "mend._crash_suspect",
    "mend._tally": "mend._call_count",
    "mend._tally.meter_id": "counter_id",
    "mend._tally.org": "partition_key",
    "mend._task.verdict": "stop_reason",
    "mend._unsettled": "mend._version_check",
}
# The same for the words that a column holds: (table, column, word), as a release had them, and today's word.
REWORDED_IN_0_3 = {
    ("mend._run", "pass", "rested"): "cooled",
    ("mend._sighting", "origin", "look"): "read",
    ("mend._task", "verdict", "held"): "needs_help",
}
# What has changed since each release. One that is not listed has today's names and words.
RENAMED = {"0.1.0": RENAMED_IN_0_3, "0.2.0": RENAMED_IN_0_3}
REWORDED = {"0.1.0": REWORDED_IN_0_3, "0.2.0": REWORDED_IN_0_3}

# A release's private columns that are stored elsewhere now. test_upgraded_work.py shows that what they meant
# still holds. Any other column must keep its place and its values, unless it is only a cache.
MOVED = {
    "0.1.0": {"mend._task": {"long_key", "version", "unpaired"}, "mend._tally": {"reserved", "generation"}},
    "0.2.0": {
        "mend._incident": {"page_ids", "paged_tasks"},
        "mend._known_row": {"is_gone"},
        "mend._look": {"storage", "reviewed_up_to"},
        "mend._meter": {"steps"},
    },
}
# The caches, which an upgrade from any release may change or empty, under today's names.
CACHE_TABLES = {"mend._error_cache"}
CACHE_COLUMNS = {
    "mend._failure": {"fingerprint"},
    "mend._queue": {"policy", "waits"},
    "mend._wait_list": {"check_at"},
}
# The columns that an upgrade from a release works out afresh, in any table or view. test_upgraded_work.py
# shows that an incident still knows its cause.
DERIVED = {"0.1.0": {"fingerprint"}}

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
READINGS_SINCE_0_2 = [
    "select * from mend.summaries()",
    "select * from mend.causes()",
    "select * from mend.find_tasks(max_tasks => 1000)",
    "select queue, org, site, step, kind, name, tasks, opens_at from mend.holds()",
    "select task_id, mend.idempotency_key(task_id, 'charge') from mend.tasks where queue = 'payments'",
]
# To these a release may add rows.
GROWING_READINGS = [
    "select t.task_id, f.at, f.event from mend.tasks t, mend.explain(t.task_id) f",
    "select name, ok from mend.health()",
    """select regexp_replace(line, ' [^ ]+$', '') as series
        from string_to_table(mend.metrics(), e'\\n') line where line !~ '^#'""",
]


def losses(before: Database, after: Database, renamed: dict[str, str] | None = None) -> list[str]:
    """Both clocks must be stopped at the same moment."""
    if renamed is None:
        renamed = RENAMED.get(value(before, "select mend.version()"), {})
    return [*_public_losses(before, after), *private_losses(before, after, renamed)]


def _public_losses(before: Database, after: Database) -> Iterator[str]:
    release = value(before, "select mend.version()")
    queries = [query for (query,) in rows(before, VIEWS)] + READINGS + GROWING_READINGS
    if release != "0.1.0":
        queries += READINGS_SINCE_0_2
    for login in OWNER, "acme_viewer":
        with before.connect(login) as old, after.connect(login) as new:
            for query in queries:
                was, now = _read(old, query), _read(new, query)
                assert was or login != OWNER, f"fill.sql leaves nothing for: {query}"
                yield from _differences(f"{login}: {query}", was, now, release, query in GROWING_READINGS)


def _read(conn: psycopg.Connection, query: str) -> list[dict]:
    return conn.cursor(row_factory=dict_row).execute(query).fetchall()


def private_losses(before: Database, after: Database, renamed: dict[str, str]) -> Iterator[str]:
    release, today = value(before, "select mend.version()"), contents(after)
    for name, held in contents(before).items():
        if renamed.get(name, name) in CACHE_TABLES:
            continue
        kept = today.get(renamed.get(name, name))
        if kept is None:
            yield f"{name} is gone"
        elif isinstance(held, list):
            kept = [_with_old_words(release, name, _with_old_names(name, row, renamed)) for row in kept]
            was, now = (
                [_without_layout(release, name, row, renamed) for row in table] for table in (held, kept)
            )
            yield from _differences(name, was, now, release)
        elif kept < held:
            yield f"{name} went back from {held} to {kept}"


def _with_old_names(path: str, row: object, renamed: dict[str, str]) -> object:
    """A row of today's, or a composite value in one, under the names that the release had below `path`."""
    if not isinstance(row, dict):
        return row
    old_names = {
        new: old.rpartition(".")[2] for old, new in renamed.items() if old.rpartition(".")[0] == path
    }
    row = {name: held for name, held in row.items() if name not in old_names} | {
        old: row[new] for new, old in old_names.items() if new in row
    }
    return {name: _with_old_names(f"{path}.{name}", held, renamed) for name, held in row.items()}


def _with_old_words(release: str, table: str, row: dict) -> dict:
    words = REWORDED.get(release, {})
    return row | {
        column: old for (of, column, old), new in words.items() if of == table and row.get(column) == new
    }


def _without_layout(release: str, table: str, row: dict, renamed: dict[str, str]) -> dict:
    if (release, table) == ("0.1.0", "mend._task"):
        # 0.1 put a digest in place of a long key, and left run_at set when it no longer meant anything.
        run_at = row["run_at"] if row["state"] in ("waiting", "running") else None
        row = row | {"key": row.get("long_key") or row["key"], "run_at": run_at}
    moved = MOVED.get(release, {}).get(table, ())
    caches = CACHE_COLUMNS.get(renamed.get(table, table), ())
    return {
        column: held
        for column, held in row.items()
        if column not in moved and renamed.get(f"{table}.{column}", column) not in caches
    }


def _differences(
    name: str, was: list[dict], now: list[dict], release: str, may_grow: bool = False
) -> Iterator[str]:
    """Compares the rows in any order, on the columns that there were."""
    columns = list((was or now or [{}])[0])
    if gone := [column for column in columns if now and column not in now[0]]:
        yield f"{name} lost columns {gone}"
        return
    columns = [column for column in columns if column not in DERIVED.get(release, ())]
    old, new = (
        Counter(
            json.dumps({name: row[name] for name in columns}, default=str, sort_keys=True) for row in table
        )
        for table in (was, now)
    )
    yield from (f"{name} lost {row}" for row in old - new)
    if not may_grow:
        yield from (f"{name} gained {row}" for row in new - old)
