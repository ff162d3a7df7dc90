"""Runs the pgTAP suite under misleading statistics, and names each statement that would read a whole index.

A partial index that was empty at the last ANALYZE looks free to scan, and a storm is when it fills.
"""

import json
import re
import sys
from collections.abc import Iterator
from typing import Any

from check_sql import TESTS, prove

import harness
from harness import SUPERUSER
from sql_source import definitions

FILL_SIDE_TABLES = """
    insert into mend._task_key (queue_id, org, key, task_id)
    select queue_id, '', key, task_id from mend._task;
    insert into mend._incident_task select incident_id, task_id from mend._task
"""
DELETE_ALL = "delete from mend._task; delete from mend._task_key; delete from mend._incident_task"

# What happened before the tests start. Each leaves the tables empty, and its own statistics.
HISTORIES = {
    "in a new database": "select",
    "after one large incident": f"""
        insert into mend._task (queue_id, created_at, state, key, failures, incident_id)
        select 1, now(), 'dead', n::text, 1, 1 from generate_series(1, 30000) n;
        {FILL_SIDE_TABLES};
        vacuum analyze;
        {DELETE_ALL}
    """,
    "after plain tasks only": """
        insert into mend._task (queue_id, run_at, created_at, state, closed_at, failures)
        select n % 2, now(), now(), (array['waiting', 'succeeded'])[n % 2 + 1],
            (array[null, now()])[n % 2 + 1], 1 - n % 2
        from generate_series(1, 30000) n;
        vacuum analyze mend._task;
        delete from mend._task
    """,
    "after a storm was cleared": f"""
        insert into mend._task (
            queue_id, run_at, created_at, org, key, run_id, token, stale_at, deadline_at, incident_id,
            failures)
        select 1, now(), now(), 'acme', md5(n::text), 1, nullif(n % 2, 0), now(), now(), n, 1
        from generate_series(1, 30000) n;
        {FILL_SIDE_TABLES};
        {DELETE_ALL};
        vacuum analyze
    """,
}
# Each history takes a run of the whole suite, so the others need --all.
USUAL = ("after a storm was cleared",)
# These tests repeat the others' statements many times over, or make statistics of their own.
LEFT_OUT = re.compile(
    "access/|errors/|a_large_update|plans_survive|illegal_writes|a_batch_is_weighed|retries_wait_for"
    "|held_work_is_not|nightly_runs|bugs_are_told|an_old_token|waits_follow|a_poll_reads|a_document_is"
)

LARGE_TABLES = ("_task", "_task_key", "_incident_task", "_failure", "_checkpoint")
# The condition that makes a scan of each index a lookup.
LOOKUPS = {
    "_task_pkey": r"task_id =",
    "_task_due": r"queue_id =.*run_at (<|=|IS NULL)",
    "_task_alarm": r"(?s)queue_id =.*deadline_at\) <",
    "_task_failing": r"org =",
    "_task_closed": r"queue_id =.*closed_at <",
    "_task_key_pkey": r"\(key =",
    "_incident_task_pkey": r"incident_id [=>]",
    "_failure_pkey": r"task_id =",
    "_failure_time": r"failed_at",
    "_failure_no_fingerprint": r"",
    "_failure_after_success": r"after_success =",
    "_checkpoint_pkey": r"task_id =",
    "_checkpoint_to_undo": r"task_id =",
    "_checkpoint_saved": r"queue_id =.*saved_at <",
}
# For each index, the functions that are meant to read more of it than a lookup does.
MEANT = {
    # It reads only the first entry, to find the oldest task.
    "_task_pkey": {"_stalled_poller"},
    # _stalled_workers reads the alarms that are over a day away.
    "_task_alarm": {
        "_abandon_runs",
        "_allowance",
        "add_cost",
        "_finish_run",
        "_settle_requests",
        "_stalled_workers",
    },
    "_task_due": {
        "_check_in",
        "_failed_runs",
        "_note_run_end",
        "_prune_orphans",
        "_mark_for_review",
        "_save_steps",
        "_select_tasks",
        "_sort_failures",
    },
    # _last_success and _count_concurrent_tasks read a bounded number of recently closed tasks.
    # _save_trial reads those that have closed since the oldest requeue on trial.
    "_task_closed": {"_adopt", "_prune_orphans", "_last_success", "_count_concurrent_tasks", "_save_trial"},
}
# The functions that run so seldom that they may read anything.
SELDOM = {
    *(found.name for found in definitions() if found.file.stem.startswith(("advise", "causes"))),
    "_delete_work",
    "_did_you_mean",
    "_find_tasks",
    "_forget_table",
    "_free_slots",
    "_health_alerts",
    "_idle_items",
    "_init_read_state",
    "_overdue_work",
    "_require_same_rows",
    "_save_source",
    "_save_watch",
    "_set_source",
    "_work_under_limit",
    "count_waiting",
    "drop_queue",
    "metrics",
    "summaries",
    "uninstall",
}

SETTINGS = {
    "autovacuum": "off",
    "logging_collector": "on",
    "log_destination": "jsonlog",
    "log_filename": "plans",
    "log_rotation_age": 0,
    "log_rotation_size": 0,
}
EXPLAIN_ALL = """
    drop schema invariants cascade;
    alter database mend set session_preload_libraries = auto_explain;
    alter database mend set auto_explain.log_min_duration = 0;
    alter database mend set auto_explain.log_nested_statements = on;
    alter database mend set auto_explain.log_format = json
"""


def whole_reads(node: dict[str, Any]) -> Iterator[str]:
    index = node.get("Index Name", "")
    if node["Node Type"] == "Seq Scan" and node["Relation Name"] in LARGE_TABLES:
        yield node["Relation Name"]
    elif index.startswith(LARGE_TABLES):
        if index not in LOOKUPS:
            yield f"{index}, unless LOOKUPS is told what makes a scan of it a lookup"
        elif not re.search(LOOKUPS[index], node.get("Index Cond", "")):
            yield index
    for child in node.get("Plans", []):
        yield from whole_reads(child)


def plans(history: str) -> set[tuple[str, str]]:
    """Return the name of the function, and the plan, of each statement that pg_mend ran."""
    with harness.server(SETTINGS) as cluster:
        db = harness.create_database(cluster, "mend")
        if not harness.IN_MATRIX:
            harness.preload_cron(db)
        for statement in history.split(";"):
            db.execute(statement, SUPERUSER)
        files = [str(path) for path in sorted(TESTS.glob("*/*.sql")) if not LEFT_OUT.search(str(path))]
        if not prove(db, files, EXPLAIN_ALL, quiet=True):
            sys.exit("the tests failed, so not every statement has run")
        cluster.stop()
        with (cluster.data / "log" / "plans.json").open(encoding="utf-8", errors="replace") as log:
            entries = {(entry.get("context", ""), entry["message"]) for entry in map(json.loads, log)}
    # The context gives an SQL function no schema, and a test's helper may have the name of one of ours.
    ours = {
        ("SQL" if re.search(r"\blanguage sql\b", found.text) else "PL/pgSQL", found.name)
        for found in definitions()
    }
    return {
        (caller[2], message.partition("plan:")[2])
        for context, message in entries
        if message.startswith("duration:")
        and (caller := re.search(r'(\S+) function (?:mend\.|")?(\w+)', context))
        and caller.groups() in ours
    }


def main() -> int:
    status = 0
    for name in HISTORIES if "--all" in sys.argv else USUAL:
        found = plans(HISTORIES[name])
        faults = {
            f"{function} reads the whole of {read}"
            for function, plan in found
            for read in whole_reads(json.loads(plan)["Plan"])
            if function not in SELDOM | MEANT.get(read, set())
        }
        print(*sorted(faults), f"{len(faults)} faults in {len(found)} plans {name}", sep="\n")
        if faults or not found:
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
