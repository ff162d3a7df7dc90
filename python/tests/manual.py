"""The generated parts of the manual, for `make docs` to write and the tests to compare."""

import re
from collections.abc import Iterator
from pathlib import Path

import psycopg

from harness import ROOT

DOCS = ROOT / "docs"
REFERENCE = DOCS / "reference.md"

AREAS = {
    "queues": "Queues",
    "policy": "Policies and rules",
    "errors": "Error text",
    "discovery": "Finding job tables",
    "attach": "Attached tables",
    "tasks": "Tasks",
    "steps": "Steps, waits and signals",
    "lifecycle": "Failures, compensation and recovery",
    "sweeps": "Sweeps and runs",
    "spending": "Spending caps",
    "breakers": "Breakers and retry budgets",
    "limits": "Limits",
    "incidents": "Incidents",
    "alerts": "Alerts",
    "stalls": "Work that has stopped moving",
    "advice": "Causes and advice",
    "operator": "An operator's calls",
    "handlers": "SQL handlers",
    "poller": "The poller",
    "monitoring": "Monitoring",
    "access": "Access",
    "core": "Clock and version",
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
    where typnamespace = 'mend'::regnamespace and obj_description(oid, 'pg_type') is not null order by 1
"""

# The marker, and the code block after it if there is one yet.
QUOTED_FILE = re.compile(r"<!-- file: (\S+) -->\n(?:\n```\w+\n.*?^```\n)?", re.DOTALL | re.MULTILINE)
LANGUAGES = {".sql": "sql", ".py": "python", ".js": "js"}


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
        "defaults. [The model](model.md) lists the errors and limits.",
    ]
    public = {
        ROOT / "functions" / path.relative_to(ROOT).parts[1] for path in ROOT.glob("functions/**/[!_]*.sql")
    }
    for folder in sorted(public, key=lambda folder: list(AREAS).index(folder.name)):
        parts.append(f"## {AREAS[folder.name]}")
        for path in sorted(folder.glob("[!_]*.sql")):
            parts += _routine(conn, path.stem)
        for path in sorted(folder.glob("views/*.sql")):
            comment = conn.execute("select obj_description(%s::regclass)", [f"mend.{path.stem}"]).fetchall()
            parts += _columns(conn, "view", path.stem, comment[0][0])
    parts.append("## Result types")
    for name, comment in conn.execute(TYPES).fetchall():
        parts += _columns(conn, "type", name, comment)
    return "\n\n".join(parts) + "\n"
