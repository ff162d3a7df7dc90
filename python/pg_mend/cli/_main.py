"""The entry point, and the subcommands that install pg_mend and keep it running."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from itertools import pairwise
from math import inf
from pathlib import Path
from pkgutil import resolve_name
from time import monotonic
from typing import Annotated, Any

import psycopg
import typer
from typer import Argument, Option
from typer.core import TyperGroup

from .._cluster import ClusterError
from .._schema import script
from ..client import Client
from ..client._as_stored import as_stored
from ..errors import MendError
from ..worker import Worker
from ..worker._process import committing_client, log
from . import _diagnose, _operate
from ._display import plain, printable, show, table
from ._options import Dsn, Every, Json, run_every, web_server
from ._scan import print_scan, read_scan
from ._secrets import refusal


@contextmanager
def _discreet_usage_errors() -> Iterator[None]:
    """Typer quotes an argument that it refuses. Where its errors are defined depends on its version."""
    try:
        yield
    except Exception as error:
        if isinstance(message := vars(error).get("message"), str):
            vars(error)["message"] = refusal(message, sys.argv[1:])
        raise


class _Subcommands(TyperGroup):
    def make_context(self, *args: Any, **kwargs: Any) -> Any:
        with _discreet_usage_errors():
            return super().make_context(*args, **kwargs)

    def invoke(self, ctx: Any) -> Any:
        with _discreet_usage_errors():
            return super().invoke(ctx)


app = typer.Typer(
    cls=_Subcommands,
    help="Failure recovery inside PostgreSQL.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.add_typer(_diagnose.app)
app.add_typer(_operate.app)
_TIMEOUT = 300  # seconds without an answer, after which a connection is given up
# The options whose value may be a connection string, or text that looks like one.
_TAKES_TEXT = ("--dsn", "-m", "--note", "--reason", "--containing", "--payload", "--key", "--runnable-when")


@app.callback()
def _read_as_stored(context: typer.Context) -> None:
    if context.invoked_subcommand != "worker":  # whose handlers get what any program would
        context.with_resource(as_stored())


_DSN = re.compile(r"^\W*((--)?[\w-]+[=:])?\W*postgres\S*://|\bpassword\s*=", re.IGNORECASE)


@app.command()
def scan(
    table: Annotated[str | None, Argument(help="Only this table, written as in SQL.")] = None,
    limit: Annotated[int, Option(min=1, help="Show at most this many causes for a table.")] = 10,
    rows: Annotated[int, Option(min=1, max=10**9, help="Group at most this many failed rows of it.")] = 10000,
    runnable_when: Annotated[
        str | None, Option(metavar="SQL", help="The WHERE clause with which your worker picks its rows.")
    ] = None,
    dsn: Dsn = "",
    json: Json = False,
) -> None:
    """Show what has failed in your job tables, and how to watch them. Changes nothing, needs no install."""
    with Client(dsn) as client, client.connection() as conn:
        found = read_scan(conn, table, rows, runnable_when)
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
def sql(
    unpacked: Annotated[
        bool, Option("--unpacked", help="Print it as it can be read, at twice the size.")
    ] = False,
) -> None:
    """Print the SQL that installs or upgrades schema mend."""
    sys.stdout.buffer.write(script(packed=not unpacked).encode())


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
    client = Client(dsn, timeout=_TIMEOUT if every and not work else None)

    def once() -> None:
        did = client.poll(max_tasks, dry_run=dry_run)
        ends_at = monotonic() + every.total_seconds() if every else inf
        while did.get("unfinished") and not (dry_run or max_tasks) and monotonic() < ends_at:
            del did["unfinished"]
            for action, tasks in client.poll().items():
                did[action] = did.get(action, 0) + tasks
        said = ", ".join(f"{action} {tasks}" for action, tasks in did.items())
        show(
            did,
            json,
            f"Dry run: {said}" if said and dry_run else said or ("" if every else "Nothing is due."),
        )
        if work and not dry_run:
            client.call("work", time_limit=every)

    run_every(once, every)


@app.command()
def notify(
    config: Annotated[Path | None, Option(exists=True, help="An Apprise file; its tags are routes.")] = None,
    every: Every = None,
    digest_above: Annotated[int, Option(min=1, help="Send a recipient one digest above this many.")] = 5,
    dsn: Dsn = "",
    json: Json = False,
) -> None:
    """Deliver alerts through Apprise, to the URLs in PG_MEND_NOTIFY_<TARGET> or a file."""
    try:
        from ._notify import deliver, load_routes, unused_routes
    except ImportError:
        raise ValueError("notify needs Apprise: pip install '.[notify]' in a checkout of pg_mend") from None
    client, routes = Client(dsn, timeout=_TIMEOUT), load_routes(config)
    for warning in unused_routes(client, routes):
        log.warning("%s", warning)

    def once() -> None:
        rows = deliver(client, routes, digest_above)
        show(
            rows,
            json,
            table(rows, "title route alerts error") if rows else "" if every else "No alert is due.",
        )
        if not every:
            raise typer.Exit(any(row["error"] for row in rows))

    run_every(once, every)


@app.command()
def worker(
    target: Annotated[str, Argument(metavar="MODULE:APP", help="Where to find the pg_mend.Worker.")],
    concurrency: Annotated[int | None, Option(min=1, help="How many tasks to run at once.")] = None,
    drain: Annotated[bool, Option("--drain", help="Exit once nothing is due.")] = False,
    queue: Annotated[list[str] | None, Option(help="Serve only this queue. Repeat it for several.")] = None,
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
    found.client = committing_client(dsn) if dsn else found.client
    found.concurrency = concurrency or found.concurrency
    found.run(drain=drain, queues=queue or None)


@app.command()
def web(
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs --sign-in.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port; 0 takes a free one.")] = 8432,
    sign_in: Annotated[bool, Option("--sign-in", help="People give their own role and password.")] = False,
    url: Annotated[
        str | None, Option(help="The URL under which people reach it, as through a proxy.")
    ] = None,
    dsn: Dsn = "",
) -> None:
    """Serve a web page that shows what is failing, and lets people deal with it."""
    web_server().serve(dsn, host, port, sign_in=sign_in, url=url)


@app.command()
def demo(web: Annotated[bool, Option("--web", help="Serve the web page, until Ctrl-C.")] = False) -> None:
    """Scan a job table, and see its jobs back off, recover and escalate, on a throwaway PostgreSQL."""
    from ._demo import play
    from ._demo_web import play_on_the_web

    play_on_the_web() if web else play()


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def main() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    log.setLevel(logging.INFO)
    try:
        # A misplaced connection string must not be sent to another database as, say, a queue's name.
        for before, argument in pairwise(sys.argv):
            if _DSN.search(argument) and not {before, argument.partition("=")[0]} & {*_TAKES_TEXT}:
                raise ValueError("a connection string goes after --dsn, in quotes, or in PG_MEND_DSN")
        app()
    except (MendError, psycopg.Error, ClusterError, ValueError) as error:
        diag = getattr(error, "diag", None)
        message = ". ".join(filter(None, [diag.message_primary, diag.message_hint])) if diag else ""
        print(plain(f"pg-mend: {refusal(message or str(error), sys.argv[1:])}").plain, file=sys.stderr)
        sys.exit(2)
