"""Gives each request a connection and a transaction of its own, so none outlives an outage or a role."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

from flask import current_app, g, request
from psycopg import Connection

from ..client import Client
from ..client._connections import Pool
from ..client._masking import masked

Source = str | Pool | Callable[[], str | Pool]
_TIMEOUT = 120  # seconds without an answer, after which the database counts as away


def client() -> Client:
    """It can write only in a POST, whatever a page may call."""
    if "client" not in g:
        source = current_app.config["PG_MEND_SOURCE"]
        g.cleanup = ExitStack()
        lender = g.cleanup.enter_context(closing(Client(source() if callable(source) else source)))
        conn: Connection[Any] = g.cleanup.enter_context(lender.connection())
        for check in current_app.config["PG_MEND_CONNECTION_CHECKS"]:
            check(conn)
        g.transaction = ExitStack()
        g.transaction.enter_context(conn.transaction())
        if request.method != "POST":
            conn.execute("set transaction read only")
        g.client, g.database = Client(conn, timeout=_TIMEOUT), conn.info.dbname
        g.now = g.client.value("now")
    found: Client = g.client
    return found


def commit() -> None:
    g.transaction.close()


def roll_back_and_close(_: BaseException | None) -> None:
    """Whatever a request has not committed is dropped, also if it ended in an error page."""
    with g.pop("cleanup", ExitStack()):
        g.pop("transaction", ExitStack()).__exit__(RuntimeError, RuntimeError(), None)


def shown(**data: Any) -> dict[str, Any]:
    """A template's values, with their secrets masked."""
    return dict(masked(client(), data))
