"""How rows look in a terminal. Whatever came from the database goes through `plain`."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime
from math import ceil
from typing import Any

from rich import box
from rich.console import Console, Group, RenderableType
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from .client import Client
from .rows import Row

console = Console(highlight=False)
UNCLOSED = ["open", "acknowledged", "retrying"]
INCIDENT = "incident_id:incident queue state tasks target opened_at:opened message"
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PROSE = ("message", "detail", "error")
# What ends a hold that has no time.
_UNTIL = {"pause": "resumed", "breaker": "it closes", "limit": "a task ends", "budget": "it refills"}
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


def table(rows: Sequence[Row], columns: str) -> Table:
    """`columns` lists `name` or `name:heading`."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    # A narrow terminal gives the room of the times to the messages.
    shown = [column for column in columns.split() if console.width >= 100 or "_at:" not in column]
    names = [column.partition(":")[0] for column in shown]
    for name, column in zip(names, shown, strict=True):
        is_number = any(type(row[name]) is int for row in rows)
        is_short = name not in _PROSE and all(len(plain(row[name])) <= 24 for row in rows)
        heading = column.rpartition(":")[2].replace("_", " ")
        result.add_column(
            heading, justify="right" if is_number else "left", no_wrap=is_short, overflow="fold"
        )
    for row in rows:
        result.add_row(*(_cell(name, row[name]) for name in names))
    return result


def _cell(column: str, value: Any) -> Text:
    if column == "ok":
        value = "ok" if value else "failing"
    if column in ("ok", "state", "status", "event"):
        return plain(value, _COLOURS.get(value, ""))
    if type(value) is int:
        return plain(value, "dim" if value == 0 else _COLOURS.get(column, ""))
    text = plain(value, "yellow" if column in ("trend", "held_by") else "")
    if column == "message":
        text.truncate(200, overflow="ellipsis")
    return text


def show(data: Any, as_json: bool, human: RenderableType) -> None:
    if as_json:
        text = json.dumps(data, default=lambda v: v.isoformat() if isinstance(v, datetime) else str(v))
        print(text, flush=True)
    elif human:
        is_line = isinstance(human, str)
        console.print(plain(human) if is_line else human, soft_wrap=is_line, crop=False)


def read_status(client: Client, queue: str | None = None, period: Any = None) -> Row:
    queues = [q for q in client.view("queues", queue=queue)[::-1] if queue or q["queue"] != "mend.alerts"]
    total = asdict(client.summary(queue))
    for row in queues:
        counts = client.call("failure_counts", queue=row["queue"], period=period, buckets=12)
        row |= asdict(client.summary(row["queue"])) | {"failures": [count["failures"] for count in counts]}
    return {
        "summary": total,
        "queues": queues,
        "breakers": client.view("breakers", state=["open", "half_open"]),
        "holds": client.call("holds", queue=queue),
        "incidents": client.view("incidents", queue=queue, state=UNCLOSED, limit=10),
        "watches": client.view("watches", queue=queue)[::-1],
        "health": client.call("health"),
    }


def render_status(status: Row) -> Group:
    guarded = {guard for breaker in status["breakers"] for guard in breaker["guards"]}
    rows = []
    for row in status["queues"]:
        peak = max(*row["failures"], 6)
        trend = "".join("▁▂▃▄▅▆▇"[ceil(6 * count / peak)] for count in row["failures"])
        has_breaker = any(f"{guard}/".startswith(f"{row['queue']}/") for guard in guarded)
        kinds = [hold["kind"] for hold in status["holds"] if hold["queue"] == row["queue"]]
        held_by = ["pause"] * row["paused"] + ["breaker"] * has_breaker + kinds
        rows.append(
            row
            | {"trend": f"{trend} {sum(row['failures'])}" if any(row["failures"]) else None}
            | {"running": row["running"] + row["recovering"] + row["compensating"]}
            | {"held_by": next(iter(held_by), None)}
        )
    columns = "queue waiting running dead succeeded trend:failures held_by"
    parts: list[RenderableType] = [table(rows, columns) if rows else "No queues yet.", ""]
    parts += _holds(status["holds"]) if status["holds"] else []
    parts += _watches(status["watches"]) if status["watches"] else []
    parts += [table(status["incidents"], INCIDENT) if status["incidents"] else "No open incidents.", ""]
    problems = [plain(f"{c['name']}: {c['detail']}", "red") for c in status["health"] if not c["ok"]]
    return Group(*parts, *problems or [plain("All health checks pass.", "green")])


def _holds(holds: Sequence[Row], most: int = 10) -> list[RenderableType]:
    rows = [
        hold
        | {"held_by": f"{hold['kind']} {hold['name'] or ''}"}
        | {"part": "/".join(filter(None, (hold["org"], hold["site"], hold["step"]))) or "all"}
        | {"until": hold["opens_at"] or _UNTIL[hold["kind"]]}
        for hold in sorted(holds, key=lambda hold: -hold["tasks"])[:most]
    ]
    more = [f"{len(holds) - most} more holds; --json lists them all."] if len(holds) > most else []
    return [table(rows, "queue held_by part:for tasks until"), *more, ""]


def _watches(watches: Sequence[Row]) -> list[RenderableType]:
    rows = [
        row | {"looked": row["looked_at"] or "not yet", "mode": "retries" if row["retry"] else "observes"}
        for row in watches
    ]
    parts: list[RenderableType] = [
        table(rows, "queue source:table mode looked:last_look failed_rows:failed rows_read:read")
    ]
    for row in watches:
        if row["problem"]:
            parts.append(plain(f"{row['queue']}: {row['problem']}", "red"))
        if row["advice"]:
            parts += [
                plain(f"{row['queue']}: a look reads too much. Run:", "yellow"),
                Verbatim(row["advice"]),
            ]
    return [*parts, ""]
