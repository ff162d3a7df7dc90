"""The subcommands that change tasks, incidents and queues."""

import sys
from contextlib import suppress
from datetime import timedelta
from functools import partial
from time import sleep
from typing import Annotated, Any

import typer
from rich.console import Group
from rich.progress import MofNCompleteColumn, Progress
from typer import Option

from ..client import Client
from ..client._masking import masked
from ..client._upgrades import run_transaction
from ..client._warnings import log as client_log
from ._display import console, plain, show, show_rows, table
from ._options import AllOrgs, Dsn, Incident, Json, Keys, Note, Org, Queue, Site, Tasks, duration_option

app = typer.Typer()
_WHICH = "task_id:task queue key? title? state"


@app.command()
def ack(
    incident: int, all_orgs: AllOrgs = False, note: Note = None, dsn: Dsn = "", json: Json = False
) -> None:
    """Say that you are on an incident, so that it escalates no further."""
    ids = Client(dsn).value("acknowledge_incidents", incident_id=incident, note=note, all_orgs=all_orgs)
    said = f"incident{'s' * (len(ids) != 1)} {', '.join(map(str, ids))}"
    show({"acknowledged": incident, "incidents": ids}, json, f"Acknowledged {said}.")


@app.command()
def resolve(
    tasks: Tasks = None,
    incident: Incident = None,
    all_orgs: AllOrgs = False,
    key: Keys = None,
    queue: Queue = None,
    org: Org = None,
    wontfix: Annotated[bool, Option("--wontfix", help="Close them as wontfix.")] = False,
    note: Note = None,
    dsn: Dsn = "",
    json: Json = False,
) -> None:
    """Close tasks without running them. Their steps stay done; cancel undoes them."""
    client = Client(dsn)
    tasks = _with_keys(client, tasks, key, queue, org)
    if not tasks and incident is None:
        raise ValueError("say what to resolve: task ids, --key or --incident")
    state = "wontfix" if wontfix else "resolved"
    named: dict[str, Any] = {"task_ids": tasks or None, "incident_id": incident, "all_orgs": all_orgs}
    close = partial(_call_with_notices, dsn, "resolve", status=state, note=note, **named)
    # A closed task can no longer be cancelled, so a person at a terminal is told beforehand.
    if sys.stdin.isatty() and not json and (notices := close(rollback=True)[1]):
        console.print(*map(plain, notices), sep="\n")
        typer.confirm(f"Close as {state} all the same?", abort=True, err=True)
    count, notices = close()
    said = Group(*map(plain, [f"Closed {_tasks(count)} as {state}.", *notices]), *_which(client, tasks))
    show({state: count} | ({"notices": notices} if notices else {}), json, said)


@app.command()
def reopen(
    tasks: Tasks = None,
    key: Keys = None,
    queue: Queue = None,
    org: Org = None,
    note: Note = None,
    dsn: Dsn = "",
    json: Json = False,
) -> None:
    """Make tasks that were resolved by mistake dead letters again."""
    client = Client(dsn)
    if not (tasks := _with_keys(client, tasks, key, queue, org)):
        raise ValueError("say what to reopen: task ids or --key")
    count = client.value("reopen", task_ids=tasks, reason=note)
    show({"reopened": count}, json, Group(plain(f"Reopened {_tasks(count)}."), *_which(client, tasks)))


@app.command()
def redrive(
    tasks: Tasks = None,
    key: Keys = None,
    org: Annotated[str | None, Option(help="The organization of the --key, or '' for none.")] = None,
    incident: Incident = None,
    all_orgs: AllOrgs = False,
    queue: Queue = None,
    class_: Annotated[str | None, Option("--class", help="Only if last failed with this class.")] = None,
    containing: Annotated[str | None, Option(help="Only if the last message has this text.")] = None,
    since: Annotated[timedelta | None, duration_option("Only if last failed within this long.")] = None,
    canary: Annotated[int | None, Option(help="The rest follow once this many have succeeded.")] = None,
    per_minute: Annotated[int | None, Option(help="Release at most this many a minute.")] = None,
    payload: Annotated[str | None, Option(help="JSON to replace the payload of a single task.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Count them, and change nothing.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    wait: Annotated[bool, Option(help="Stay until all are released.")] = True,
    note: Note = None,
    dsn: Dsn = "",
    json: Json = False,
) -> None:
    """Run dead letters again."""
    client = Client(dsn)
    tasks = _with_keys(client, tasks, key, queue if key else None, org)
    if not tasks and incident is None and queue is None:
        raise ValueError("say what to redrive: task ids, --key, --incident or --queue")
    chosen = {"task_ids": tasks or None, "incident_id": incident, "queue": queue, "class_": class_}
    chosen |= {"containing": containing, "canary": canary, "per_minute": per_minute, "payload": payload}
    chosen |= {"all_orgs": all_orgs, "failed_after": client.value("now") - since if since else None}
    asked = client.call("redrive_tasks", **chosen, dry_run=True)[0]["tasks"]
    count = len(asked)
    plan = _tasks(count) + (f", {canary} first as a canary" if canary else "")
    plan += f", {per_minute} a minute" if per_minute else ""
    if key and not json:
        console.print(*_which(client, tasks))
    if count and not json and client.call("preview", action="redrive", task_ids=asked[:10000])[0]["paused"]:
        typer.echo("A pause holds some of these, which will not run until pg-mend resume.", err=True)
    if dry_run or not count:
        return show(
            {"tasks": count, "redrives": []}, json, f"Would redrive {plan}." if count else "No match."
        )
    if not yes:
        typer.confirm(f"Redrive {plan}?", abort=True, err=True)
    [done] = client.call("redrive_tasks", **chosen, among=asked, reason=note)
    progress = partial(client.call, "redrive_progress", redrive_ids=done["redrives"])
    count, rows = len(done["tasks"]), progress()
    if count < len(asked):
        typer.echo(f"Left out {_tasks(len(asked) - count)} that no longer matched.", err=True)
    bar = Progress(*Progress.get_default_columns()[:2], MofNCompleteColumn(), console=console, disable=json)
    with suppress(KeyboardInterrupt), bar:
        line = bar.add_task("Released", total=count, completed=sum(row["released"] for row in rows))
        while wait and any(row["state"] == "releasing" for row in rows):
            sleep(0.5)
            rows = progress()
            bar.update(line, completed=sum(row["released"] for row in rows))
    columns = "redrive_id:redrive queue state tasks released succeeded failed"
    show({"tasks": count, "redrives": rows}, json, table(rows, columns) if rows else "Nothing was redriven.")
    if not json and any(row["state"] == "releasing" for row in rows):
        console.print("The poller releases the rest. To stop that: pg-mend cancel-redrive REDRIVE")
    raise typer.Exit(any(row["state"] in ("halted", "cancelled") for row in rows))


@app.command()
def cancel_redrive(redrive: int, note: Note = None, dsn: Dsn = "", json: Json = False) -> None:
    """Stop a redrive from releasing more."""
    count = Client(dsn).value("cancel_redrive", redrive_id=redrive, reason=note)
    show({"left_dead": count}, json, f"Redrive {redrive} is stopped, with {_tasks(count)} left dead.")


@app.command()
def cancel(
    tasks: Tasks = None,
    incident: Incident = None,
    all_orgs: AllOrgs = False,
    key: Keys = None,
    queue: Queue = None,
    org: Org = None,
    note: Note = None,
    dsn: Dsn = "",
    json: Json = False,
) -> None:
    """Stop open tasks and undo their steps. If one cannot be stopped, none is."""
    client = Client(dsn)
    tasks = _with_keys(client, tasks, key, queue, org)
    if not tasks and incident is None:
        raise ValueError("say what to cancel: task ids, --key or --incident")
    client.call("cancel_many", task_ids=tasks or None, reason=note, incident_id=incident, all_orgs=all_orgs)
    if tasks:
        show_rows(client, client.view("tasks", task_id=tasks), json, _WHICH)
    else:
        said = f"Cancelled the tasks of incident {incident} that needed a person; see mend.compensations."
        show({"cancelled_incident": incident}, json, said)


@app.command()
def run_now(tasks: list[int], note: Note = None, dsn: Dsn = "", json: Json = False) -> None:
    """Make tasks that wait for a later time due now."""
    count = Client(dsn).value("run_now", task_ids=tasks, reason=note)
    left = len(set(tasks)) - count
    rest = f" {_tasks(left)} had no wait to end; see pg-mend explain TASK." if left else ""
    show({"due": count, "unchanged": left}, json, f"Made {_tasks(count)} due.{rest}")


@app.command()
def pause(
    queue: str, note: Note = None, org: Org = None, site: Site = None, dsn: Dsn = "", json: Json = False
) -> None:
    """Stop claims and retries in a queue. Failures are still recorded, and a table's new rows still run."""
    _, notices = _call_with_notices(dsn, "pause", queue=queue, reason=note, org=org, site=site)
    said = f"Paused {'/'.join(filter(None, [queue, org, site]))}."
    show({"paused": queue, "notices": notices}, json, Group(*map(plain, [said, *notices])))


@app.command()
def resume(
    queue: str, note: Note = None, org: Org = None, site: Site = None, dsn: Dsn = "", json: Json = False
) -> None:
    """End a pause."""
    client = Client(dsn)
    client.call("resume", queue=queue, reason=note, org=org, site=site)
    paused = any(row["paused"] for row in client.view("queues", queue=queue))
    said = (
        f"Resumed {'/'.join(filter(None, [queue, org, site]))}."
        + " Another pause of it still holds." * paused
    )
    show({"resumed": queue, "still_paused": paused}, json, said)


def _with_keys(
    client: Client, tasks: list[int] | None, keys: list[str] | None, queue: str | None, org: str | None
) -> list[int]:
    """The ids given, and that of each key's latest task."""
    if not keys and (queue, org) != (None, None):
        raise ValueError("--queue and --org only say where a --key is")
    ids = list(tasks or ())
    for key in keys or ():
        find = partial(client.call, "find_tasks", queue=queue, org=org, max_tasks=1000)
        if not (rows := find(key=key) or find(key=key.strip())):
            raise ValueError(f"no task has the key {key!r}")
        if len(places := sorted({(row["queue"], row["org"] or "") for row in rows})) > 1:
            named = masked(client, ["/".join(filter(None, place)) for place in places[:5]])
            none = " (--org '' for none)" * (len({bool(org) for _, org in places}) > 1)
            raise ValueError(f"the key {key!r} is in {', '.join(named)}: add --queue or --org{none}")
        ids.append(rows[0]["task_id"])
    return ids


def _which(client: Client, tasks: list[int]) -> list[Group]:
    """A task's id is easily mixed up with its row's, so a person is shown which tasks were meant."""
    rows = client.view("tasks", task_id=tasks[:50]) if tasks else []
    shown = masked(client, [row | {"payload": None, "result": None} for row in rows])
    return [table(shown, _WHICH)] if rows else []


def _tasks(count: int) -> str:
    return f"{count} task{'s' * (count != 1)}"


def _call_with_notices(
    dsn: str, function: str, *, rollback: bool = False, **arguments: Any
) -> tuple[Any, list[str]]:
    """The value of a call, and the notices and warnings that it sent."""
    notices: list[str] = []
    with Client(dsn).connection() as conn:

        def call() -> Any:
            notices.clear()  # a repeat after an upgrade sends them again
            conn.execute("set local client_min_messages = notice")
            return Client(conn).value(function, **arguments)

        conn.add_notice_handler(
            lambda n: notices.append(f"Note: {n.message_primary}. {n.message_hint or ''}")
        )
        client_log.disabled = True  # the log would show each warning a second time
        try:
            return run_transaction(conn, call, rollback=rollback), notices
        finally:
            client_log.disabled = False
