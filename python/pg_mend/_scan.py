"""Calls mend.scan(), whether or not it is installed, and shows what it finds."""

import json
import re
from collections.abc import Iterator
from secrets import token_hex
from typing import Any

from psycopg import Connection, Cursor, errors
from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ._display import Verbatim, console, plain
from ._schema import script
from .rows import Row

_INSTALLED = """
select count(*) > 0, coalesce(bool_or(proname = 'scan'), false), coalesce(bool_or(proname = 'scan'
    and has_schema_privilege(pronamespace, 'usage') and has_function_privilege(oid, 'execute')), false)
from pg_catalog.pg_proc where pronamespace = to_regnamespace('mend')"""
_CLASSES = {"permanent": "red", "auth": "magenta", "quota": "magenta", "unknown": ""}


def read_scan(conn: Connection[Any], table: str | None, max_rows: int) -> Row:
    with conn.transaction(force_rollback=True), Cursor(conn) as cursor:
        if table is not None:
            _require_table(cursor, table)
        is_there, is_current, may_call = cursor.execute(_INSTALLED).fetchall()[0]
        schema = "mend" if may_call else _install_a_copy(cursor)
        cursor.execute("set transaction read only")
        query = f"select coalesce(json_agg(s), '[]')::text from {schema}.scan(%s::regclass, %s) s"
        found = cursor.execute(query, [table, max_rows]).fetchall()[0][0]
    return {
        "installed": "current" if is_current else "older" if is_there else None,
        "tables": json.loads(found.replace(schema, "mend")),
    }


def _require_table(cursor: Cursor[Any], table: str) -> None:
    try:
        cursor.execute("select %s::regclass", [table])
    except (errors.UndefinedTable, errors.InvalidSchemaName, errors.InvalidName, errors.SyntaxError):
        raise ValueError(
            f'there is no table {table}. Write it as in SQL, such as app.jobs or \'"Jobs"\', '
            "or leave it out to list them all"
        ) from None


def _install_a_copy(cursor: Cursor[Any]) -> str:
    """Under a name of its own, so that it locks nothing of an installed release, an installer or another scan."""
    schema = f"mend_scan_{token_hex(6)}"
    try:
        cursor.execute(re.sub(r'(?<![\w"-])(pg_)?mend\b', rf"\g<1>{schema}", script()))
    except errors.InsufficientPrivilege as error:
        user, database = cursor.connection.info.user, cursor.connection.info.dbname
        raise ValueError(
            f"{error.diag.message_primary}. To scan, {user} needs CREATE on database {database}, for a copy of "
            "pg_mend that is rolled back, or else mend.grant_access where this release is installed"
        ) from None
    except errors.ReadOnlySqlTransaction:
        raise ValueError(
            "this connection is read-only, and scan needs a copy of pg_mend that it rolls back. "
            'Connect to the primary with a login that may write, or run "pg-mend install" there first'
        ) from None
    return schema


def print_scan(scan: Row, limit: int, *, next_steps: bool = True) -> None:
    for found in scan["tables"]:
        console.print(_heading(found))
        for part in _findings(found, limit):
            console.print(Padding(part, (1, 0, 0, 2), expand=False))
        if found["statement"]:
            console.print(Verbatim("\n" + found["statement"]), crop=False)
        console.print()
    if not scan["tables"]:
        console.print("No job table found. To look at one that was passed over: pg-mend scan TABLE")
    elif next_steps and any(found["statement"] for found in scan["tables"]):
        console.print(_next_steps(scan))


def _heading(found: Row) -> Text:
    facts = [found["preset"]] if found["preset"] else []
    if found["failed_rows"] is not None:
        facts.append(_count(found["failed_rows"], "failed row"))
    if found["causes"] and found["grouped_rows"] >= found["failed_rows"]:
        facts.append(_count(len(found["causes"]), "cause"))
    return Text("  ").join([plain(found["source"], "bold"), plain(", ".join(facts))])


def _findings(found: Row, limit: int) -> Iterator[RenderableType]:
    causes, rest = found["causes"][:limit], found["causes"][limit:]
    if causes:
        yield _causes(causes)
    said = []
    if rest:
        rows = _count(sum(cause["rows"] for cause in rest), "row")
        said.append(plain(f"Not shown: {_count(len(rest), 'more cause')}, with {rows}. See --limit.", "yellow"))
    if causes and found["grouped_rows"] < found["failed_rows"]:
        which = "The newest" if causes[0]["last_at"] else "Only"
        part = f"{which} {found['grouped_rows']:,} of the {found['failed_rows']:,} are grouped. See --rows."
        said.append(plain(part, "yellow"))
    if found["problem"]:
        said.append(plain(found["problem"], "red"))
    said += map(plain, found["notes"])
    if found["watched_by"]:
        said.append(plain(f"Already followed by queue {', '.join(found['watched_by'])}: see pg-mend status."))
    if found["statement"]:
        said.append(plain("To retry its failures:" if found["retry"] else "To watch it, and never write to it:"))
    yield Text("\n").join(said)


def _causes(causes: list[Row]) -> Table:
    grid = Table(box=None, pad_edge=False, header_style="dim")
    grid.add_column("rows", justify="right", no_wrap=True)
    grid.add_column("class", no_wrap=True)
    has_ages = any(cause["age"] for cause in causes)
    if has_ages:
        grid.add_column("age", no_wrap=True)
    grid.add_column("example, and what pg_mend would do" if causes[0]["plan"] else "example", overflow="fold")
    for cause in causes:
        grid.add_row(
            plain(f"{cause['rows']:,}", "bold"),
            plain(cause["class"], _CLASSES.get(cause["class"], "yellow")),
            *[plain(cause["age"])] * has_ages,
            _example(cause),
        )
    return grid


def _example(cause: Row) -> Text:
    message = cause["example"] or ""
    labels = [cause["error_type"], cause["http_status"]]
    text = plain(": ".join([str(label) for label in labels if label and str(label) not in message] + [message]))
    text = text if message else plain(text.plain.rstrip(":") or "no error is stored", "italic")
    text.truncate(160, overflow="ellipsis")
    if cause["kind"]:
        text = Text.assemble(plain(cause["kind"], "bold"), "  ", text)
    return Text.assemble(text, "\n", plain(f"→ {cause['plan']}", "green")) if cause["plan"] else text


def _next_steps(scan: Row) -> Text:
    install = {None: "pg-mend install", "older": "pg-mend install, to upgrade the older release that is here"}
    steps = [
        install.get(scan["installed"]),
        "Check a statement above, and run it in psql or a migration",
        "pg-mend poll --every 30s, under the same login",
    ]
    text = Text.assemble(("Nothing was changed. Next:\n", "bold"))
    for number, step in enumerate(filter(None, steps), 1):
        text.append(f"  {number}. {step}\n")
    return text.append(
        "\nRows that failed before watch are left alone. With backfill => true they become\n"
        "dead letters, in an incident for each cause."
    )


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"
