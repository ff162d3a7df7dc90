"""How rows look in a terminal. Whatever came from the database goes through `plain`."""

import re
import sys
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import zip_longest
from math import ceil
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.segment import Segment
from rich.text import Text

from ..client import Client
from ..client._as_stored import json_text
from ..client._masking import masked
from ..rows import Row, time_from_json

console = Console(highlight=False)
INCIDENT_COLUMNS = (
    "incident_id:incident queue org? step? state tasks target opened_at:opened headline:message"
)
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FREE_TEXT = ("message", "headline", "cause", "detail", "error")
# What to show under "until" for a hold that has no end time.
_UNTIL = {
    "pause": "resumed",
    "breaker": "it closes",
    "limit": "a task ends",
    "budget": "it refills",
    "trial": "a worker takes a row",
}
_COLOURS = {
    **dict.fromkeys(["ok", "succeeded", "completed"], "green"),
    **dict.fromkeys(["acknowledged", "retrying", "held", "paused", "pending"], "yellow"),
    **dict.fromkeys(["failing", "open", "dead", "failed"], "red"),
}


def printable(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text)


def plain(value: Any, style: str = "") -> Text:
    """One line of text, in which nothing is markup or a terminal escape."""
    if isinstance(value, datetime):
        value = value.astimezone().strftime("%b %d %H:%M:%S")
    return Text(printable(" ".join(("" if value is None else str(value)).split())), style)


class Verbatim:
    """SQL to copy. Only the terminal wraps it, since a line break or a lost space could change a name."""

    def __init__(self, sql: str) -> None:
        self.sql = printable(sql)

    def __rich_console__(self, console: Console, _: object) -> Iterator[Segment]:
        yield Segment(self.sql, console.get_style("cyan"))
        yield Segment.line()


def table(rows: Sequence[Row], columns: str) -> Group:
    """`columns` lists `name` or `name:heading`; one with a `?` is left out while it is empty."""
    heads = {}
    for column in columns.split():
        name, _, heading = column.rstrip("?").partition(":")
        # In a narrow terminal, timestamps are left out to make space for the other columns.
        is_left_out = "_at:" in column and name != "run_at" and console.width < 100
        if not is_left_out and (column[-1] != "?" or any(row[name] is not None for row in rows)):
            heads[name] = plain((heading or name).replace("_", " "), "bold")
    lines = [list(heads.values()), *([_cell(name, row[name]) for name in heads] for row in rows)]
    widths = [min(max(cell.cell_len for cell in cells), console.width) for cells in zip(*lines, strict=True)]
    # A message that would be squeezed gets lines of its own.
    if [*heads][-1] in _FREE_TEXT and sum(widths[:-1]) + 2 * len(widths) + min(
        widths[-1], 40
    ) > console.width:
        widths.pop()
    while sum(widths) + 2 * len(widths) - 2 > console.width and max(widths) > 1:
        widths[widths.index(max(widths))] -= 1
    is_number = [any(type(row[name]) is int for row in rows) for name in heads]
    parts: list[RenderableType] = []
    for cells in lines:
        line = _side_by_side(cells, widths, is_number)
        below = [_indent(cell) for cell in cells[len(widths) :] if cell]
        parts += [line, *below] if parts else [line, Text("─" * (sum(widths) + 2 * len(widths) - 2))]
    return Group(*parts)


def _side_by_side(cells: list[Text], widths: list[int], is_number: list[bool]) -> Text:
    """One row of a table. It is laid out here, since a Rich table for each row is slow."""
    folded = [
        [cell]
        if cell.cell_len <= width and cell.plain.isprintable()
        else cell.wrap(console, width, overflow="fold")
        for cell, width in zip(cells, widths, strict=False)
    ]
    pieces: list[Text | str] = []
    for line in zip_longest(*folded, fillvalue=Text()):
        for cell, width, right in zip(line, widths, is_number, strict=False):
            gap = " " * (width - cell.cell_len)
            pieces += [gap, cell, "  "] if right else [cell, gap, "  "]
        pieces[-1] = "\n"
    return Text.assemble(*pieces[:-1], no_wrap=True)


def _indent(part: RenderableType) -> Padding:
    return Padding(part, (0, 0, 0, 2), expand=False)


def _cell(column: str, value: Any) -> Text:
    if column == "ok":
        value = "ok" if value else "failing"
    if column in ("ok", "state", "status", "event"):
        return plain(value, _COLOURS.get(value, ""))
    if column.endswith("_at") and isinstance(value, str):
        value = time_from_json(value)
    if type(value) is int:
        return plain(value, "dim" if value == 0 else _COLOURS.get(column, ""))
    text = plain(value, "yellow" if column in ("trend", "held_by") else "")
    if column in ("message", "headline"):
        text.truncate(200, overflow="ellipsis")
    return text


def show(data: Any, as_json: bool, human: RenderableType) -> None:
    if as_json:
        text = json_text(data, default=lambda v: v.isoformat() if isinstance(v, datetime) else str(v))
        print(text, flush=True)
    elif human:
        is_line = isinstance(human, str)
        console.print(plain(human) if is_line else human, soft_wrap=is_line, crop=False)


def show_rows(client: Client, rows: Sequence[Row], as_json: bool, columns: str, if_none: str = "") -> None:
    if as_json or not rows:
        return show(rows, as_json, if_none)
    names = [re.split("[:?]", column)[0] for column in columns.split()]
    show(rows, False, table(masked(client, [{name: row[name] for name in names} for row in rows]), columns))


def show_list(
    client: Client, rows: Sequence[Row], limit: int, as_json: bool, columns: str, if_none: str
) -> None:
    """`rows` holds more than `limit` if there are more."""
    show_rows(client, rows[:limit], as_json, columns, if_none)
    if len(rows) > limit:
        print(
            f"There are more than these {limit}; raise --limit.", file=sys.stderr if as_json else sys.stdout
        )


def _first_ten(rows: Sequence[Row], columns: str, rest: str, total: int = 0) -> list[RenderableType]:
    """A table of ten rows at most. If there are more, a line counts them and ends with `rest`."""
    more = (total or len(rows)) - len(rows[:10])
    return [table(rows[:10], columns), *[plain(f"{more} more {rest}.")] * (more > 0)] if rows else []


def _excerpt(text: str) -> Text:
    """Keeps the line breaks, and the two ends of a long text."""
    if len(text) > 3000:
        text = f"{text[:1000]}\n... cut short; --json has it all ...\n{text[-2000:]}"
    return Text(printable(text.replace("\r\n", "\n").rstrip()))


def render_advice(rows: Sequence[Row]) -> Group:
    parts: list[RenderableType] = []
    for row in rows:
        parts += ["", plain(f"{row['queue']}: {row['finding']}", "yellow"), _indent(plain(row["evidence"]))]
        parts += [Verbatim(row["statement"])] if row["statement"] else []
    return Group(*parts[1:])


def render_incident(found: Row) -> Group:
    """`found` has been through `masked`, so its payload is text."""
    example, began, rest = found["example"] or {}, found["began_with"], "in --json"
    peak = max([1, *(row["failures"] for row in found["over_time"])])
    times = [row | {"bar": "▇" * ceil(30 * row["failures"] / peak)} for row in found["over_time"]]
    message, trace = example.get("message") or "", example.get("traceback") or ""
    error = trace if message in trace else f"{message}\n{trace}"
    payload, doubts, done = example.get("payload"), found["in_doubt"], found["still_done"]
    owner = example.get("owner") and f"owner {example['owner']}"
    known_as = ", ".join(filter(None, [example.get("title"), owner]))
    sections: dict[str, Sequence[RenderableType]] = {
        f"Error of task {example.get('task_id')}{known_as and f' ({known_as})'}": [_excerpt(error)]
        if error
        else [],
        "Its payload": [] if payload is None else [_excerpt(payload)],
        "Steps in doubt": _first_ten(
            doubts, "task_id:task step idempotency_key:key", "in mend.doubts", doubts and doubts[0]["of"]
        ),
        "Steps that stay done unless you cancel": [table(done[:10], "task_id:task step")] * bool(done)
        + [plain("There are more; see mend.checkpoints.")] * (len(done) > 10),
        "Over time": [table(times, "starts_at failures bar:_")] if times else [],
        "By org": _first_ten(
            found["by_org"] if found["orgs"] > 1 else [], "org incident_id:incident tasks", rest
        ),
        "By step": _first_ten(found["by_step"], "step failures", rest),
        "Began at about the same time": _first_ten(
            began["nearest"],
            "queue incident_id:incident? first_at cause",
            "causes began then",
            began["total"],
        ),
        "History": [plain(found["history"]["summary"])],
        "Advice": [render_advice(found["advice"])] if found["advice"] else [],
        "Next": [Verbatim(f"{step['command']}  # {step['why']}") for step in found["next"]],
    }
    parts = [part for title, body in sections.items() if body for part in ("", plain(title, "bold"), *body)]
    return Group(plain(found["cause"], "bold red"), plain(found["summary"]), *parts)


def read_status(client: Client, queue: str | None = None, period: Any = None) -> Row:
    """The result of `mend.status`, with its times and durations as the other subcommands get theirs."""
    status: Row = client.value("status", queue=queue, period=period)
    for row in (row for rows in status.values() if isinstance(rows, list) for row in rows):
        for name, value in row.items():
            if value is not None and (name.endswith("_at") or name == "read_from"):
                row[name] = time_from_json(value)
            elif value is not None and name in ("lease", "deadline"):
                row[name] = timedelta(seconds=value)
    return status


def render_status(status: Row) -> Group:
    rows = []
    for row in status["queues"]:
        peak = max(*row["failures"], 6)
        trend = "".join("▁▂▃▄▅▆▇"[ceil(6 * count / peak)] for count in row["failures"])
        rows.append(
            row
            | {"trend": f"{trend} {sum(row['failures'])}" if any(row["failures"]) else None}
            | {"running": row["running"] + row["recovering"] + row["compensating"]}
        )
    columns = "queue waiting running dead succeeded trend:failures held_by"
    parts: list[RenderableType] = [table(rows, columns) if rows else "No queues yet.", ""]
    parts += _holds(status["holds"]) if status["holds"] else []
    parts += _watches(status["watches"]) if status["watches"] else []
    parts += _failing(status["failing"]) if status["failing"] else []
    incidents = _first_ten(status["incidents"], INCIDENT_COLUMNS, "open; see pg-mend incidents")
    parts += incidents or ["No open incidents."]
    problems = [plain(f"{c['name']}: {c['detail']}", "red") for c in status["health"] if not c["ok"]]
    return Group(*parts, "", *problems or [plain("All health checks pass.", "green")])


def _failing(causes: Sequence[Row]) -> list[RenderableType]:
    rows = [
        row
        | {"tasks": f"{row['tasks']}+" if row["is_partial"] else row["tasks"], "orgs": row["orgs"] or None}
        for row in causes
    ]
    columns = "queue class tasks orgs? last_at:last message"
    title = plain("Failing now, with no incident yet", "yellow")
    return [title, *_first_ten(rows, columns, "causes; see pg-mend causes"), ""]


def _holds(holds: Sequence[Row]) -> list[RenderableType]:
    rows = [
        hold
        | {"held_by": f"{hold['kind']} {hold['name'] or ''}"}
        | {"part": "/".join(filter(None, (hold["org"], hold["site"], hold["step"]))) or "all"}
        | {"until": hold["opens_at"] or _UNTIL[hold["kind"]]}
        for hold in sorted(holds, key=lambda hold: -hold["tasks"])
    ]
    return [*_first_ten(rows, "queue held_by part:for tasks until", "holds; --json lists them all"), ""]


def _watches(watches: Sequence[Row]) -> list[RenderableType]:
    rows = [
        row | {"last_read": row["looked_at"] or "not yet", "mode": "retries" if row["retry"] else "observes"}
        for row in watches
    ]
    parts: list[RenderableType] = [
        table(rows, "queue source:table mode last_read failed_rows:failed rows_read:read")
    ]
    for row in watches:
        if row["problem"]:
            parts.append(plain(f"{row['queue']}: {row['problem']}", "red"))
        if row["advice"]:
            parts += [
                plain(f"{row['queue']}: checking its table reads too many rows. Run:", "yellow"),
                Verbatim(row["advice"]),
            ]
    return [*parts, ""]
