"""Calls mend.scan(), whether or not it is installed, and shows what it finds."""

import json
import re
from collections.abc import Iterator
from secrets import token_hex
from shlex import quote
from typing import Any

from psycopg import Connection, Cursor, errors
from psycopg.rows import tuple_row
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from .._schema import unchecked_script
from ..client._upgrades import run_transaction
from ..rows import Row
from ._display import Verbatim, console, plain

# No row if this release's mend.scan is not installed, and otherwise whether this login may call it.
_MAY_CALL_SCAN = """
select has_schema_privilege(pronamespace, 'usage') and has_function_privilege(oid, 'execute')
from pg_catalog.pg_proc
where proname = 'scan' and pronamespace = to_regnamespace('mend') and 'runnable_when' = any (proargnames)"""
_PLACES_FOR_A_COPY = """
select has_database_privilege(current_database(), 'create'),
    has_database_privilege(current_database(), 'temp'), current_setting('transaction_read_only')::boolean"""
# A table that is only observed for want of its worker's condition is scanned again with a guess at that.
_SCAN = """
select coalesce(json_agg(s), '[]')::text from (
    select s.*, case when not s.retry and num_nonnulls(s.preset, s.problem, %(worker)s::text) = 0 then (
        select json_build_object(
            'runnable_when', guess, 'statement', r.statement, 'notes', r.notes, 'causes', r.causes)
        from {schema}.guess_runnable_when(s.source::regclass) guess,
            {schema}.scan(s.source::regclass, %(rows)s, guess) r
        where guess is not null and r.retry
    ) end as suggestion
    from {schema}.scan(%(table)s::regclass, %(rows)s, %(worker)s) s
) s"""
_CLASS_COLOURS = {"permanent": "red", "auth": "magenta", "quota": "magenta", "unknown": ""}


def read_scan(
    conn: Connection[Any], table: str | None, max_rows: int, runnable_when: str | None = None
) -> Row:
    if runnable_when is not None and table is None:
        raise ValueError("--runnable-when is for one table. Name it: pg-mend scan TABLE --runnable-when ...")
    return run_transaction(conn, lambda: _scan(conn, table, max_rows, runnable_when), rollback=True)


def _scan(conn: Connection[Any], table: str | None, max_rows: int, runnable_when: str | None) -> Row:
    with Cursor(conn, row_factory=tuple_row) as cursor:
        if table is not None:
            _require_table(cursor, table)
        installed = cursor.execute(_MAY_CALL_SCAN).fetchone()
        schema = "mend" if installed and installed[0] else _install_a_copy(cursor)
        cursor.execute("set transaction read only")
        arguments = {"table": table, "rows": max_rows, "worker": runnable_when}
        try:
            found = cursor.execute(_SCAN.format(schema=schema), arguments).fetchall()[0][0]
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
    """Installs pg_mend under another schema name, so that it blocks neither schema mend nor an upgrade."""
    may_create, may_use_temp, is_read_only = cursor.execute(_PLACES_FOR_A_COPY).fetchall()[0]
    if is_read_only:
        raise ValueError(
            "this connection is read-only, as on a standby, and scan needs a copy of pg_mend that it rolls "
            'back. Connect to the primary, or run "pg-mend install" and mend.grant_access there first'
        )
    if not may_create and not may_use_temp:
        user, database = cursor.connection.info.user, cursor.connection.info.dbname
        raise ValueError(
            f"to scan, {user} needs TEMP on database {database}, "
            "for a copy of pg_mend that is rolled back, "
            "or else mend.grant_access where this release is installed"
        )
    schema = f"mend_scan_{token_hex(6)}" if may_create else _temporary_schema(cursor)
    copy = re.sub(r'(?<![\w"-])(pg_)?mend\b', rf"\g<1>{schema}", unchecked_script())
    cursor.execute(copy.replace("create unlogged table", "create table"))  # a temporary schema allows none
    return schema


def _temporary_schema(cursor: Cursor[Any]) -> str:
    # The schema comes into being with its first table. It is searched first unless the path names it, and
    # pg_mend's view `tasks` would then hide a user's table of that name.
    cursor.execute("create temporary table first (); drop table pg_temp.first")
    cursor.execute("select set_config('search_path', current_setting('search_path') || ', pg_temp', true)")
    return str(cursor.execute("select pg_my_temp_schema()::regnamespace::text").fetchall()[0][0])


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
    suggestion = found["suggestion"]
    if found["causes"]:
        # The plans that tell a person something are those of the statement that retries.
        plans = {cause["class"]: cause["plan"] for cause in (suggestion or found)["causes"]}
        causes = [cause | {"plan": plans.get(cause["class"])} for cause in found["causes"][:limit]]
        console.print("", _causes(causes), sep="")
    console.print("", *_remarks(found, limit), sep="\n")
    if found["statement"]:
        console.print(Verbatim("\n" + found["statement"]), crop=False)
    if suggestion:
        _print_question(found, suggestion)


def _print_question(found: Row, suggestion: Row) -> None:
    console.print("\nTo retry its failures, one question: is this your worker's WHERE clause?", style="bold")
    console.print(Verbatim(f"\n    {suggestion['runnable_when']}\n"), crop=False)
    notes = [note for note in suggestion["notes"] if note not in found["notes"]]
    console.print(*map(plain, [*notes, "If it is, run this in place of the statement above:"]), sep="\n")
    console.print(Verbatim("\n" + suggestion["statement"]), crop=False)
    console.print("\nIf it is not, give your own. If no worker polls this table, only observe it.")
    console.print(Verbatim(f'\npg-mend scan {quote(found["source"])} --runnable-when "..."'), crop=False)


def _heading(found: Row) -> Text:
    facts = [found["preset"]] if found["preset"] else []
    if found["failed_rows"] is not None:
        facts.append("about " * _is_estimate(found) + _count(found["failed_rows"], "failed row"))
    if found["causes"] and found["grouped_rows"] >= found["failed_rows"]:
        facts.append(_count(len(found["causes"]), "cause"))
    return Text("  ").join([plain(found["source"], "bold"), plain(", ".join(facts))])


def _is_estimate(found: Row) -> bool:
    return any(note.startswith("Only a sample") for note in found["notes"])


def _remarks(found: Row, limit: int) -> Iterator[Text]:
    if rest := found["causes"][limit:]:
        rows = _count(sum(cause["rows"] for cause in rest), "row")
        yield plain(f"Not shown: {_count(len(rest), 'more cause')}, with {rows}. See --limit.", "yellow")
    if found["causes"] and _is_estimate(found):
        yield plain(f"The causes are those of {_count(found['grouped_rows'], 'sampled row')}.", "yellow")
    elif found["causes"] and found["grouped_rows"] < found["failed_rows"]:
        which = "the newest " if found["causes"][0]["last_at"] else ""
        part = f"{which}{found['grouped_rows']:,} of the {found['failed_rows']:,} rows"
        yield plain(f"Only {part} are grouped. See --rows.", "yellow")
    if found["problem"]:
        yield plain(found["problem"], "red")
    yield from map(plain, found["notes"])
    if found["watched_by"] and not found["statement"]:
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
        "\nAn arrow says what the next such failure gets, under the last statement for its table. "
        "Rows that failed before watch are left alone, "
        "unless you add backfill => true, which files them in incidents for you to redrive."
    )


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"
