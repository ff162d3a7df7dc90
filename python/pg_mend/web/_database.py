"""Gives each request a connection and a transaction of its own, so none outlives an outage or a role."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from hashlib import sha256
from typing import Any

from flask import current_app, g, request
from psycopg import Connection

from ..client import Client
from ..client._as_stored import as_stored
from ..client._client import executor_of
from ..client._connections import Pool
from ..client._masking import Masked, masked
from ..client._sync import run_sync
from ..rows import Row

Source = str | Pool | Callable[[], str | Pool]
_TIMEOUT = 120  # seconds without an answer, after which the database counts as away


def client() -> Client:
    """It can write only in a POST, whatever a page may call."""
    if "client" not in g:
        source = current_app.config["PG_MEND_SOURCE"]
        g.cleanup = ExitStack()
        g.cleanup.enter_context(as_stored())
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


def query(text: str, **values: Any) -> list[Row]:
    return run_sync(executor_of(client()).query(text, values))


def commit() -> None:
    g.transaction.close()


def roll_back_and_close(_: BaseException | None) -> None:
    """Whatever a request has not committed is dropped, also if it ended in an error page."""
    with g.pop("cleanup", ExitStack()):
        g.pop("transaction", ExitStack()).__exit__(RuntimeError, RuntimeError(), None)


def shown(**data: Any) -> dict[str, Any]:
    """A template's values, with their secrets masked."""
    return dict(masked(client(), data))


def link_to(value: Any) -> Any:
    """What stands for a value in an address. For a name that masking changed, that is a digest."""
    return _digest(value.original) if isinstance(value, Masked) else value


def given(argument: str, names: Callable[[], Iterable[str | None]] = tuple) -> str | None:
    """An argument of the address, exactly as given. If it is the digest of one of `names`, that name."""
    value = request.args.get(argument) or None
    if value and value.startswith("~"):
        return next((name for name in names() if name and _digest(name) == value), value)
    return value


def given_queue(argument: str = "queue") -> str | None:
    return given(argument, lambda: (row["queue"] for row in client().view("queues")))


def _digest(name: str) -> str:
    return f"~{sha256(name.encode()).hexdigest()[:24]}"
