"""Calls mend.scan(), whether or not it is installed, and shows what it finds."""

import json
import re
from collections.abc import Iterator
from secrets import token_hex
from typing import Any

from psycopg import Connection, Cursor, errors
from psycopg.rows import tuple_row
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from .._schema import script
from ..client._upgrades import run_transaction
from ..rows import Row
from ._display import Verbatim, console, plain

# No row if mend.scan is not installed, and otherwise whether this login may call it.
_MAY_CALL_SCAN = """
select has_schema_privilege(pronamespace, 'usage') and has_function_privilege(oid, 'execute')
from pg_catalog.pg_proc where proname = 'scan' and pronamespace = to_regnamespace('mend')"""
_CLASS_COLOURS = {"permanent": "red", "auth": "magenta", "quota": "magenta", "unknown": ""}


def read_scan(conn: Connection[Any], table: str | None, max_rows: int) -> Row:
    return run_transaction(conn, lambda: _scan(conn, table, max_rows), rollback=True)


def _scan(conn: Connection[Any], table: str | None, max_rows: int) -> Row:
    with Cursor(conn, row_factory=tuple_row) as cursor:
        if table is not None:
            _require_table(cursor, table)
        installed = cursor.execute(_MAY_CALL_SCAN).fetchone()
        schema = "mend" if installed and installed[0] else _install_a_copy(cursor)
        cursor.execute("set transaction read only")
        query = f"select coalesce(json_agg(s), '[]')::text from {schema}.scan(%s::regclass, %s) s"
        try:
            found = cursor.execute(query, [table, max_rows]).fetchall()[0][0]
        except (errors.InvalidParameterValue, errors.InsufficientPrivilege) as error:
            message = ". ".join(filter(None, [error.diag.message_primary, error.diag.message_hint]))
            raise ValueError(message.replace(schema, "mend")) from None
    return {
        "installed": "current" if installed else None,
        "tables": json.loads(found.replace(schema, "mend")),
    }


def _require_table(cursor: Cursor[Any], table: str) -> None:
    try:
        cursor.execute("select %s::regclass", [table])
    except (errors.UndefinedTable, errors.InvalidSchemaName, errors.InvalidName, errors.SyntaxError):
        raise ValueError(
            f"there is no table {table}. Write it as in SQL, such as app.jobs or '\"Jobs\"', "
            "or leave it out to list them all"
        ) from None


def _install_a_copy(cursor: Cursor[Any]) -> str:
    """Installs pg_mend under a random schema name, so that it blocks neither schema mend nor an upgrade."""
    schema = f"mend_scan_{token_hex(6)}"
    try:
        cursor.execute(re.sub(r'(?<![\w"-])(pg_)?mend\b', rf"\g<1>{schema}", script()))
    except errors.InsufficientPrivilege as error:
        user, database = cursor.connection.info.user, cursor.connection.info.dbname
        raise ValueError(
            f"{error.diag.message_primary}. To scan, {user} needs CREATE on database {database}, "
            "for a copy of pg_mend that is rolled back, "
            "or else mend.grant_access where this release is installed"
        ) from None
    except errors.ReadOnlySqlTransaction:
        raise ValueError(
            "this connection is read-only, and scan needs a copy of pg_mend that it rolls back. "
            'Connect to the primary with a login that may write, or run "pg-mend install" there first'
        ) from None
    return schema


def print_scan(scan: Row, limit: int) -> None:
    # The tables with the most to say come last, where they stay on the screen.
    for found in sorted(scan["tables"], key=lambda found: found["failed_rows"] or 0):
        print_table(found, limit)
        console.print()
    if not scan["tables"]:
        console.print("No job table found. To look at one that was passed over: pg-mend scan TABLE")
    elif any(found["statement"] for found in scan["tables"]):
        console.print(_next_steps(scan))


def print_table(found: Row, limit: int) -> None:
    console.print(Rule(style="dim"), _heading(found))
    if found["causes"]:
        console.print("", _causes(found["causes"][:limit]), sep="")
    console.print("", *_remarks(found, limit), sep="\n")
    if found["statement"]:
        console.print(Verbatim("\n" + found["statement"]), crop=False)


def _heading(found: Row) -> Text:
    facts = [found["preset"]] if found["preset"] else []
    if found["failed_rows"] is not None:
        facts.append(_count(found["failed_rows"], "failed row"))
    if found["causes"] and found["grouped_rows"] >= found["failed_rows"]:
        facts.append(_count(len(found["causes"]), "cause"))
    return Text("  ").join([plain(found["source"], "bold"), plain(", ".join(facts))])


def _remarks(found: Row, limit: int) -> Iterator[Text]:
    if rest := found["causes"][limit:]:
        rows = _count(sum(cause["rows"] for cause in rest), "row")
        yield plain(f"Not shown: {_count(len(rest), 'more cause')}, with {rows}. See --limit.", "yellow")
    if found["causes"] and found["grouped_rows"] < found["failed_rows"]:
        which = "the newest " if found["causes"][0]["last_at"] else ""
        part = f"{which}{found['grouped_rows']:,} of the {found['failed_rows']:,} rows"
        yield plain(f"Only {part} are grouped. See --rows.", "yellow")
    if found["problem"]:
        yield plain(found["problem"], "red")
    yield from map(plain, found["notes"])
    if found["watched_by"]:
        yield plain(f"Already followed by queue {', '.join(found['watched_by'])}. See pg-mend status.")
    if found["statement"]:
        yield plain("To retry its failures:" if found["retry"] else "To watch it without writing to it:")


def _causes(causes: list[Row]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(justify="right", no_wrap=True, min_width=5)
    grid.add_column(overflow="fold")
    for cause in causes:
        facts = plain(cause["class"], _CLASS_COLOURS.get(cause["class"], "yellow"))
        facts = Text.assemble(facts, (f", {cause['age']} ago" if cause["age"] else "", "dim"))
        grid.add_row(plain(f"{cause['rows']:,}", "bold"), _example(cause))
        grid.add_row("", facts.append(f" → {cause['plan']}", "green") if cause["plan"] else facts)
    return grid


def _example(cause: Row) -> Text:
    headline, status = cause["headline"] or "", str(cause["http_status"] or "")
    said = headline if status in headline else ": ".join(filter(None, [status, headline]))
    text = plain(said) if said else plain("no error is stored", "italic")
    text.truncate(200, overflow="ellipsis")
    return Text.assemble(plain(cause["kind"], "bold"), "  ", text) if cause["kind"] else text


def _next_steps(scan: Row) -> Text:
    steps = [
        None if scan["installed"] else "pg-mend install",
        "Check a statement above, and run it in psql or a migration",
        "pg-mend poll --every 30s, under the same login",
    ]
    text = Text.assemble(("Nothing was changed. Next:\n", "bold"))
    for number, step in enumerate(filter(None, steps), 1):
        text.append(f"  {number}. {step}\n")
    return text.append(
        "\nAn arrow says what the next such failure gets. Rows that failed before watch are left alone, "
        "unless you add backfill => true, which files them in incidents for you to redrive."
    )


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"
