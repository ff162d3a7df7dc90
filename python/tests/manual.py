"""The generated parts of the manual, for `make docs` to write and the tests to compare."""

import re
from collections.abc import Iterator
from pathlib import Path

import psycopg

from harness import ROOT
from sql_source import definitions

DOCS = ROOT / "docs"
REFERENCE = DOCS / "reference.md"

# The sections of the reference, and the files of functions/ that each covers.
AREAS = {
    "Queues": ["queues", "settings"],
    "Policies and rules": ["policies", "rules"],
    "Error text": ["fingerprint", "mask", "retry_after"],
    "Finding job tables": ["discover", "guess_worker"],
    "Watched and attached tables": ["watch", "attach"],
    "Tasks": ["enqueue", "claim", "report", "exchange"],
    "Steps, waits and signals": ["steps", "waits", "replay"],
    "Failures, compensation and recovery": ["fail", "compensation"],
    "Sweeps and runs": ["runs", "next_items"],
    "Spending caps": ["spending"],
    "Breakers and retry budgets": ["breakers", "retry_budgets"],
    "Limits": ["limits"],
    "Incidents": ["incident_views", "escalation"],
    "Alerts and stalls": ["alerts", "routes", "deliver", "stall_alerts"],
    "Causes and advice": ["causes", "advise"],
    "An operator's calls": [
        "previews",
        "task_actions",
        "reopen",
        "redrive",
        "auto_redrive",
        "queue_actions",
        "uninstall",
    ],
    "SQL handlers": ["handlers", "sessions"],
    "The poller": ["poll", "cron", "retention"],
    "Monitoring": ["status", "summaries", "explain", "incident", "health", "metrics"],
    "Access": ["grants", "privileges", "audit"],
    "Clock and version": ["release"],
}

ROUTINE = """
    select pg_get_function_arguments(oid), pg_get_function_result(oid), obj_description(oid, 'pg_proc')
    from pg_proc where oid = %s::regproc
"""
COLUMNS = """
    select attname, format_type(atttypid, null), col_description(attrelid, attnum)
    from pg_attribute where attrelid = %s::regclass and attnum > 0 order by attnum
"""
TYPES = """
    select typname, obj_description(oid, 'pg_type') from pg_type
    where typnamespace = 'mend'::regnamespace and typname !~ '^_'
        and obj_description(oid, 'pg_type') is not null
    order by 1
"""

# The marker, and the code block after it if there is one yet.
QUOTED_FILE = re.compile(r"<!-- file: (\S+) -->\n(?:\n```\w+\n.*?^```\n)?", re.DOTALL | re.MULTILINE)
LANGUAGES = {".sql": "sql", ".py": "python", ".js": "js", ".mjs": "js"}


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def with_examples(page: str) -> str:
    """The page with the text of each example file under its marker."""

    def quote(marker: re.Match[str]) -> str:
        path = DOCS / marker[1]
        code = path.read_text(encoding="utf-8")
        return f"<!-- file: {marker[1]} -->\n\n```{LANGUAGES[path.suffix]}\n{code}```\n"

    return QUOTED_FILE.sub(quote, page)


def _short(sql: str) -> str:
    """Types as people write them, and defaults without their casts."""
    sql = sql.replace("timestamp with time zone", "timestamptz").replace("TABLE(", "table (")
    return re.sub(r"::[\w \[\]]+|\bIN ", "", sql.replace("SETOF", "setof")).replace("OUT ", "out ")


def _routine(conn: psycopg.Connection, name: str) -> Iterator[str]:
    arguments, result, comment = conn.execute(ROUTINE, [f"mend.{name}"]).fetchall()[0]
    spelt = [
        f"[{argument.replace(' DEFAULT NULL', '').replace(' DEFAULT ', ' = ')}]"
        if " DEFAULT " in argument
        else argument
        for argument in _short(arguments).split(", ")
    ]
    yield f"### {name}"
    yield f"`mend.{name}({', '.join(spelt)})`" + (f" → `{_short(result)}`" if result else ", a procedure")
    yield comment


def _columns(conn: psycopg.Connection, title: str, name: str, comment: str) -> Iterator[str]:
    rows = conn.execute(COLUMNS, [f"mend.{name}"]).fetchall()
    yield f"### {name} ({title})"
    yield comment
    yield "\n".join(
        ["| Column | Type | Meaning |", "|---|---|---|"]
        + [f"| `{column}` | {_short(kind)} | {meaning} |" for column, kind, meaning in rows]
    )


def reference(conn: psycopg.Connection) -> str:
    """The reference page, from the comments in the catalog."""
    parts = [
        "# SQL reference",
        "`make docs` writes this page from the comments in the catalog. Arguments in brackets are optional;\n"
        "pass them by name. `reason` goes to the audit log, and `reset` names fields to put back to their\n"
        "defaults. [Concepts](concepts.md) lists the errors and limits.",
    ]
    public = [found for found in definitions() if found.is_public]
    unlisted = {found.file.stem for found in public} - {file for files in AREAS.values() for file in files}
    assert not unlisted, f"add {unlisted} to AREAS in {__file__}"
    for title, files in AREAS.items():
        parts.append(f"## {title}")
        for found in (found for file in files for found in public if found.file.stem == file):
            if found.kind == "view":
                query = conn.execute("select obj_description(%s::regclass)", [f"mend.{found.name}"])
                parts += _columns(conn, "view", found.name, query.fetchall()[0][0])
            else:
                parts += _routine(conn, found.name)
    parts.append("## Result types")
    for name, comment in conn.execute(TYPES).fetchall():
        parts += _columns(conn, "type", name, comment)
    return "\n\n".join(parts) + "\n"
