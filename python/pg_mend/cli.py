"""The command pg-mend. Each verb is a few lines over a SQL function or view."""

import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from time import monotonic, sleep
from typing import Annotated, Any

import psycopg
import typer
from pytimeparse.timeparse import timeparse
from rich.console import Group
from rich.live import Live
from rich.progress import MofNCompleteColumn, Progress
from typer import Argument, Option

from ._cluster import ClusterError
from ._display import INCIDENT, UNCLOSED, console, plain, printable, read_status, render_status, show, table
from ._process import log, on_signals, own_client
from ._scan import print_scan, read_scan
from ._schema import script
from .client import Client
from .errors import MendError, is_passing
from .worker import Worker

app = typer.Typer(
    help="Failure recovery inside PostgreSQL.", no_args_is_help=True, pretty_exceptions_enable=False
)


def _duration(text: str) -> timedelta:
    with suppress(ValueError, OverflowError):
        if (seconds := timeparse(text)) and 0 < seconds < 100 * 365 * 86400:
            return timedelta(seconds=seconds)
    raise typer.BadParameter(f"{text!r} is not a duration such as 90s, '5 min' or 2h")


def _span(help: str) -> Any:
    return Option(parser=_duration, metavar="DURATION", help=help)


Dsn = Annotated[str, Option(envvar="PG_MEND_DSN", help="Connection string or URL; PG* variables fill it in.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Every = Annotated[timedelta | None, _span("Repeat at this interval until stopped, reconnecting as needed.")]
Queue = Annotated[str | None, Option("--queue", "-q", help="Only this queue.")]
Incident = Annotated[int | None, Option("--incident", "-i", help="Only the tasks of this incident.")]
Tasks = Annotated[list[int] | None, Argument(help="Task ids.")]
Note = Annotated[str | None, Option("--note", "--reason", "-m", help="Why, for the audit log.")]
Org = Annotated[str | None, Option(help="Only this organization.")]
Site = Annotated[str | None, Option(help="Only this site of it.")]
Limit = Annotated[int, Option(min=1, help="At most this many, newest first.")]


def _repeat(action: Callable[[], None], every: timedelta | None) -> None:
    """An error in the first round is raised, so that a wrong DSN does not pass for an outage."""
    started = monotonic()
    action()
    with suppress(KeyboardInterrupt), on_signals(signal.default_int_handler, signal.SIGTERM):
        while every:
            sleep(max(0, started + every.total_seconds() - monotonic()))
            started = monotonic()
            try:
                action()
            except psycopg.Error as error:
                if not is_passing(error):
                    raise
                log.warning("will try the database again: %s", error)


@app.command()
def scan(
    table: Annotated[str | None, Argument(help="Only this table, written as in SQL.")] = None,
    limit: Annotated[int, Option(min=1, help="Show at most this many causes for a table.")] = 10,
    rows: Annotated[int, Option(min=1, max=10**9, help="Group at most this many failed rows of it.")] = 10000,
    dsn: Dsn = "",
    json: Json = False,
) -> None:
    """Show what has failed in your job tables, and how to watch them. Changes nothing, needs no install."""
    with Client(dsn) as client, client.connection() as conn:
        found = read_scan(conn, table, rows)
    show(found, True, "") if json else print_scan(found, limit)


@app.command()
def install(dsn: Dsn = "", json: Json = False) -> None:
    """Install or upgrade schema mend."""
    with Client(dsn).connection() as conn:
        with conn.transaction():
            # An upgrade needs this level, whatever the database's default.
            conn.execute("set transaction isolation level read committed")
            conn.execute(script())
        done = {"version": version("pg_mend"), "database": conn.info.dbname}
    show(done, json, "pg_mend {version} is installed in database {database}.".format(**done))


@app.command()
def sql() -> None:
    """Print the SQL that installs or upgrades schema mend."""
    sys.stdout.buffer.write(script().encode())


@app.command()
def poll(
    every: Every = None,
    work: Annotated[bool, Option("--work", help="Also run the SQL handlers of due tasks.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what is due, and change nothing.")] = False,
    max_tasks: Annotated[int | None, Option(help="At most this many of each action.")] = None,
    dsn: Dsn = "",
    json: Json = False,
) -> None:
    """Do whatever is due, for a database without pg_cron."""
    client = Client(dsn)

    def once() -> None:
        did = client.poll(max_tasks, dry_run=dry_run)
        said = ", ".join(f"{action} {tasks}" for action, tasks in did.items())
        show(
            did,
            json,
            f"Dry run: {said}" if said and dry_run else said or ("" if every else "Nothing is due."),
        )
        if work and not dry_run:
            client.call("work", time_limit=every)

    _repeat(once, every)


@app.command()
def status(
    queue: Queue = None,
    watch: Annotated[bool, Option("--watch", "-w", help="Refresh every two seconds.")] = False,
    period: Annotated[timedelta | None, _span("How far back the failures go; an hour if left out.")] = None,
    dsn: Dsn = "",
    json: Json = False,
) -> None:
    """Show each queue, the open incidents and anything unhealthy."""
    client, live = Client(dsn), Live(console=console, auto_refresh=False)

    def once() -> None:
        found = read_status(client, queue, period)
        if watch and console.is_terminal and not json:
            live.start()
            live.update(render_status(found), refresh=True)
        else:
            show(found, json, render_status(found))

    try:
        _repeat(once, timedelta(seconds=2) if watch else None)
    finally:
        live.stop()


@app.command()
def incidents(
    queue: Queue = None,
    closed: Annotated[bool, Option("--all", help="Include the closed ones.")] = False,
    limit: Limit = 50,
    dsn: Dsn = "",
    json: Json = False,
) -> None:
    """List the causes that need a person."""
    rows = _client_for(dsn, queue).view(
        "incidents", queue=queue, state=None if closed else UNCLOSED, limit=limit
    )
    show(rows, json, table(rows, INCIDENT) if rows else "No incidents.")


@app.command()
def dead(
    queue: Queue = None, incident: Incident = None, limit: Limit = 50, dsn: Dsn = "", json: Json = False
) -> None:
    """List the dead letters."""
    rows = _client_for(dsn, queue).view("dead_letters", queue=queue, incident_id=incident, limit=limit)
    columns = "task_id:task queue key incident_id:incident class failed_at:failed message"
    show(rows, json, table(rows, columns) if rows else "No dead letters.")


def _client_for(dsn: str, queue: str | None) -> Client:
    """A view answers a misspelt queue with no rows, which reads as good news. This raises instead."""
    client = Client(dsn)
    client.call("failure_counts", queue=queue, period="1 second", buckets=1)
    return client


@app.command()
def explain(task: int, dsn: Dsn = "", json: Json = False) -> None:
    """Say why a task is where it is, and what happens next."""
    rows = Client(dsn).call("explain", task_id=task)
    show(rows, json, table(rows, "at event detail"))


@app.command()
def ack(incident: int, note: Note = None, dsn: Dsn = "", json: Json = False) -> None:
    """Say that you are on an incident, so that it climbs no further."""
    Client(dsn).call("acknowledge", incident_id=incident, note=note)
    show({"acknowledged": incident}, json, f"Acknowledged incident {incident}.")


@app.command()
def resolve(
    tasks: Tasks = None,
    incident: Incident = None,
    wontfix: Annotated[bool, Option("--wontfix", help="Close them as wontfix.")] = False,
    note: Note = None,
    dsn: Dsn = "",
    json: Json = False,
) -> None:
    """Close tasks without running them."""
    if not tasks and incident is None:
        raise ValueError("say what to resolve: task ids or --incident")
    state = "wontfix" if wontfix else "resolved"
    count = Client(dsn).value(
        "resolve", task_ids=tasks or None, incident_id=incident, status=state, note=note
    )
    show({state: count}, json, f"Closed {_tasks(count)} as {state}.")


@app.command()
def redrive(
    tasks: Tasks = None,
    incident: Incident = None,
    queue: Queue = None,
    class_: Annotated[str | None, Option("--class", help="Only if last failed with this class.")] = None,
    containing: Annotated[str | None, Option(help="Only if the last message has this text.")] = None,
    since: Annotated[timedelta | None, _span("Only if last failed within this long.")] = None,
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
    if not tasks and incident is None and queue is None:
        raise ValueError("say what to redrive: task ids, --incident or --queue")
    client = Client(dsn)
    chosen = {"task_ids": tasks or None, "incident_id": incident, "queue": queue, "class_": class_}
    chosen |= {"containing": containing, "canary": canary, "per_minute": per_minute, "payload": payload}
    after = datetime.now(timezone.utc) - since if since else None
    count = client.value("redrive", **chosen, failed_after=after, dry_run=True)
    plan = _tasks(count) + (f", {canary} first as a canary" if canary else "")
    plan += f", {per_minute} a minute" if per_minute else ""
    if dry_run or not count:
        return show(
            {"tasks": count, "redrives": []}, json, f"Would redrive {plan}." if count else "No match."
        )
    if not yes:
        typer.confirm(f"Redrive {plan}?", abort=True, err=True)
    latest = max((row["redrive_id"] for row in client.view("redrives", limit=1)), default=0)
    count = client.value("redrive", **chosen, failed_after=after, reason=note)
    rows = [row for row in client.view("redrives", limit=count) if row["redrive_id"] > latest]
    bar = Progress(*Progress.get_default_columns()[:2], MofNCompleteColumn(), console=console, disable=json)
    with suppress(KeyboardInterrupt), bar:
        line = bar.add_task("Released", total=count, completed=sum(row["released"] for row in rows))
        while wait and any(row["state"] == "releasing" for row in rows):
            sleep(0.5)
            rows = client.view("redrives", redrive_id=[row["redrive_id"] for row in rows])
            bar.update(line, completed=sum(row["released"] for row in rows))
    columns = "redrive_id:redrive queue state tasks released succeeded failed"
    show({"tasks": count, "redrives": rows}, json, table(rows, columns))
    if not json and any(row["state"] == "releasing" for row in rows):
        console.print("The poller releases the rest. To stop that: pg-mend cancel-redrive REDRIVE")
    raise typer.Exit(any(row["state"] in ("halted", "cancelled") for row in rows))


@app.command()
def cancel_redrive(redrive: int, note: Note = None, dsn: Dsn = "", json: Json = False) -> None:
    """Stop a redrive from releasing more."""
    count = Client(dsn).value("cancel_redrive", redrive_id=redrive, reason=note)
    show({"left_dead": count}, json, f"Redrive {redrive} is stopped, with {_tasks(count)} left dead.")


@app.command()
def pause(
    queue: str, note: Note = None, org: Org = None, site: Site = None, dsn: Dsn = "", json: Json = False
) -> None:
    """Stop claims and retries in a queue. Failures are still recorded, and a table's new rows still run."""
    notices: list[str] = []
    with Client(dsn).connection() as conn, conn.transaction():
        conn.execute("set local client_min_messages = notice")
        conn.add_notice_handler(
            lambda n: notices.append(f"Note: {n.message_primary}. {n.message_hint or ''}")
        )
        Client(conn).call("pause", queue=queue, reason=note, org=org, site=site)
    show({"paused": queue, "notices": notices}, json, Group(*map(plain, [f"Paused {queue}.", *notices])))


@app.command()
def resume(
    queue: str, note: Note = None, org: Org = None, site: Site = None, dsn: Dsn = "", json: Json = False
) -> None:
    """End a pause."""
    Client(dsn).call("resume", queue=queue, reason=note, org=org, site=site)
    show({"resumed": queue}, json, f"Resumed {queue}.")


@app.command()
def health(dsn: Dsn = "", json: Json = False) -> None:
    """Run the health checks. Exits with 1 if any fails."""
    rows = Client(dsn).call("health")
    show(rows, json, table(rows, "name:check ok:state detail"))
    raise typer.Exit(not all(row["ok"] for row in rows))


@app.command()
def metrics(dsn: Dsn = "", json: Json = False) -> None:
    """Print the metrics in Prometheus's text format."""
    text = Client(dsn).value("metrics")
    show({"metrics": text}, True, "") if json else print(printable(text).rstrip("\n"))


@app.command()
def notify(
    config: Annotated[Path | None, Option(exists=True, help="An Apprise file; its tags are routes.")] = None,
    every: Every = None,
    digest_above: Annotated[int, Option(min=1, help="Fold more than this many for one reader.")] = 5,
    dsn: Dsn = "",
    json: Json = False,
) -> None:
    """Deliver alerts through Apprise, to the URLs in PG_MEND_NOTIFY_<TARGET> or a file."""
    try:
        from .notify import deliver, load_routes
    except ImportError:
        raise ValueError("notify needs Apprise: pip install 'pg_mend[notify]'") from None
    client, routes = Client(dsn), load_routes(config)

    def once() -> None:
        rows = deliver(client, routes, digest_above)
        show(
            rows,
            json,
            table(rows, "title route alerts error") if rows else "" if every else "No alert is due.",
        )
        if not every:
            raise typer.Exit(any(row["error"] for row in rows))

    _repeat(once, every)


@app.command()
def worker(
    target: Annotated[str, Argument(metavar="MODULE:APP", help="Where to find the pg_mend.Worker.")],
    concurrency: Annotated[int | None, Option(min=1, help="How many tasks to run at once.")] = None,
    drain: Annotated[bool, Option("--drain", help="Exit once nothing is due.")] = False,
    dsn: Dsn = "",
) -> None:
    """Run a Python worker until SIGTERM or Ctrl-C."""
    sys.path.insert(0, os.getcwd())
    try:
        found = resolve_name(target)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot load {target}: {error}") from error
    if not isinstance(found, Worker):
        raise ValueError(f"{target} is not a pg_mend.Worker")
    found.client = own_client(dsn) if dsn else found.client
    found.concurrency = concurrency or found.concurrency
    found.run(drain=drain)


@app.command()
def demo() -> None:
    """Scan a job table, and see its jobs back off, recover and escalate, on a throwaway PostgreSQL."""
    from ._demo import play

    play()


def _tasks(count: int) -> str:
    return f"{count} task{'s' * (count != 1)}"


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def main() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    log.setLevel(logging.INFO)
    try:
        app()
    except (MendError, psycopg.Error, ClusterError, ValueError) as error:
        diag = getattr(error, "diag", None)
        said = ". ".join(filter(None, [diag.message_primary, diag.message_hint])) if diag else ""
        print(plain(f"pg-mend: {said or error}").plain, file=sys.stderr)
        sys.exit(2)
