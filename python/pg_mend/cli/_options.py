"""What the subcommands share: their options, and the loop behind --every."""

import signal
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from time import monotonic, sleep
from typing import Annotated, Any

import psycopg
import typer
from pytimeparse.timeparse import timeparse
from typer import Argument, Option

from ..errors import is_transient
from ..worker._process import log_outage, on_signals


def _duration(text: str) -> timedelta:
    if text.count(":") == 1:  # PostgreSQL would read it as hours and minutes, and timeparse as minutes
        raise typer.BadParameter(f"{text!r} could be hours or minutes; write it like 1h30m or 1m30s")
    with suppress(ValueError, OverflowError):
        if (seconds := timeparse(" ".join(text.split()))) and 0 < seconds < 100 * 365 * 86400:
            return timedelta(seconds=seconds)
    raise typer.BadParameter(f"{text!r} is not a duration such as 90s, '5 min' or 2h")


def duration_option(help: str) -> Any:
    return Option(parser=_duration, metavar="DURATION", help=help)


Dsn = Annotated[str, Option(envvar="PG_MEND_DSN", help="Connection string or URL; PG* variables fill it in.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Every = Annotated[
    timedelta | None, duration_option("Repeat at this interval until stopped, reconnecting as needed.")
]
Queue = Annotated[str | None, Option("--queue", "-q", help="Only this queue.")]
Incident = Annotated[int | None, Option("--incident", "-i", help="Only the tasks of this incident.")]
Tasks = Annotated[list[int] | None, Argument(help="Task ids.")]
Keys = Annotated[
    list[str] | None, Option("--key", help="A task's key, such as a row's id, in place of its id.")
]
AllOrgs = Annotated[bool, Option("--all-orgs", help="Also the incident's cause in your other orgs.")]
Note = Annotated[str | None, Option("--note", "--reason", "-m", help="Why, for the audit log.")]
Org = Annotated[str | None, Option(help="Only this organization.")]
Site = Annotated[str | None, Option(help="Only this site of it.")]
Limit = Annotated[int, Option(min=1, help="At most this many.")]


def run_every(action: Callable[[], None], every: timedelta | None) -> None:
    """An error in the first round is raised, so that a wrong DSN is not taken for an outage."""
    started = monotonic()
    action()
    with suppress(KeyboardInterrupt), on_signals(signal.default_int_handler, signal.SIGTERM):
        while every:
            sleep(max(0, started + every.total_seconds() - monotonic()))
            started = monotonic()
            try:
                action()
            except psycopg.Error as error:
                if not is_transient(error):
                    raise
                log_outage(error)


def web_server() -> Any:
    try:
        from ..web import _server
    except ImportError:
        raise ValueError("the web page needs Flask: pip install '.[web]' in a checkout of pg_mend") from None
    return _server
