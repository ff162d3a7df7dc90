"""The subcommands that only read."""

from datetime import timedelta
from typing import Annotated

import typer
from rich.live import Live
from typer import Option

from ..client import Client
from ..client._client import executor_of
from ..client._masking import masked
from ..client._sync import run_sync
from ..rows import Unreadable
from . import _display
from ._display import INCIDENT_COLUMNS, console, printable, show, show_list, show_rows
from ._options import Dsn, Incident, Json, Limit, Org, Queue, duration_option, run_every

app = typer.Typer()


@app.command()
def status(
    queue: Queue = None,
    watch: Annotated[bool, Option("--watch", "-w", help="Refresh every two seconds.")] = False,
    period: Annotated[
        timedelta | None, duration_option("How far back the failures go; an hour if left out.")
    ] = None,
    dsn: Dsn = "",
    json: Json = False,
) -> None:
    """Show each queue, the open incidents and anything unhealthy."""
    client, live = Client(dsn), Live(console=console, auto_refresh=False)

    def once() -> None:
        found = _display.read_status(client, queue, period)
        if json:
            queues = [{name: row[name] for name in row if name != "held_by"} for row in found["queues"]]
            return show(found | {"queues": queues}, True, "")
        screen = _display.render_status(masked(client, found))
        if watch and console.is_terminal:
            live.start()
            live.update(screen, refresh=True)
        else:
            show(found, False, screen)

    try:
        run_every(once, timedelta(seconds=2) if watch else None)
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
    """List the causes that need a person, newest first."""
    states = None if closed else ["open", "acknowledged", "retrying"]
    client = _client_for(dsn, queue)
    rows = client.view("incidents", queue=queue, state=states, limit=limit + 1)
    show_list(client, rows, limit, json, INCIDENT_COLUMNS, "No incidents.")


@app.command()
def incident(incident: int, dsn: Dsn = "", json: Json = False) -> None:
    """Show an incident's cause, traceback, spread and history, and what to do next."""
    client = Client(dsn)
    found = client.value("incident", incident_id=incident)
    if isinstance(found, Unreadable):  # Python cannot parse the example's payload, so ask without it
        query = "select mend.incident(%(id)s) #- '{example,payload}' as found"
        found = run_sync(executor_of(client).query(query, {"id": incident}))[0]["found"]
    found["advice"] = client.call("advise", queue=found["queue"], fingerprint=found["fingerprint"])
    show(found, json, "" if json else _display.render_incident(masked(client, found)))


@app.command()
def dead(
    queue: Queue = None, incident: Incident = None, limit: Limit = 50, dsn: Dsn = "", json: Json = False
) -> None:
    """List the dead letters, newest first."""
    client = _client_for(dsn, queue)
    rows = client.view("dead_letters", queue=queue, incident_id=incident, limit=limit + 1)
    if not rows and incident is not None:
        client.call("incident", incident_id=incident)  # raises if there is none
    columns = "task_id:task queue org? key? title? owner? incident_id:incident class failed_at:failed"
    columns += " headline:message"
    show_list(client, rows, limit, json, columns, "No dead letters.")


def _client_for(dsn: str, queue: str | None) -> Client:
    """Raises if there is no such queue. A view would give no rows, as if nothing were wrong."""
    client = Client(dsn)
    client.call("require_queue", queue=queue)
    return client


@app.command()
def tasks(
    queue: Queue = None,
    key: Annotated[str | None, Option(help="Only those with this key.")] = None,
    state: Annotated[str | None, Option(help="Only those in this state, such as waiting or dead.")] = None,
    org: Org = None,
    containing: Annotated[str | None, Option(help="Text in the key, title, owner, payload or error.")] = None,
    limit: Limit = 50,
    dsn: Dsn = "",
    json: Json = False,
) -> None:
    """Find tasks, open or closed, newest first."""
    filters = {"queue": queue, "key": key, "state": state, "org": org, "containing": containing}
    client = Client(dsn)
    rows = client.call("find_tasks", **filters, max_tasks=limit + 1)
    columns = "task_id:task queue org? key? title? state failures run_at:due? incident_id:incident? message?"
    show_list(client, rows, limit, json, columns, "No task matches.")


@app.command()
def causes(
    queue: Queue = None,
    since: Annotated[timedelta | None, duration_option("Only failures within this long.")] = None,
    limit: Limit = 50,
    dsn: Dsn = "",
    json: Json = False,
) -> None:
    """List the causes in the history, and how often each recovered."""
    client = Client(dsn)
    rows = client.call("causes", queue=queue, since=client.value("now") - since if since else None)
    columns = "queue class tasks orgs failures recovered recovered_after:after? last_at:last message"
    show_list(client, rows, limit, json, columns, "No failures.")


@app.command()
def advise(queue: Queue = None, dsn: Dsn = "", json: Json = False) -> None:
    """Say what the history suggests changing, with the evidence. Changes nothing."""
    client = Client(dsn)
    rows = client.call("advise", queue=queue)
    show(rows, json, _display.render_advice(masked(client, rows)) if rows else "The history gives no advice.")


@app.command()
def explain(task: int, dsn: Dsn = "", json: Json = False) -> None:
    """Say why a task is where it is, and what happens next."""
    client = Client(dsn)
    show_rows(client, client.call("explain", task_id=task), json, "at event detail")


@app.command()
def health(dsn: Dsn = "", json: Json = False) -> None:
    """Run the health checks. Exits with 1 if any fails."""
    client = Client(dsn)
    rows = client.call("health")
    show_rows(client, rows, json, "name:check ok:state detail")
    raise typer.Exit(not all(row["ok"] for row in rows))


@app.command()
def metrics(dsn: Dsn = "", json: Json = False) -> None:
    """Print the metrics in Prometheus's text format."""
    text = Client(dsn).value("metrics")
    show({"metrics": text}, True, "") if json else print(printable(text).rstrip("\n"))
