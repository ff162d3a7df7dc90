"""Where a client's connections come from, and how long it waits for one that has gone silent."""

import asyncio
import os
import re
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, suppress
from functools import cache
from threading import Lock, Thread
from time import monotonic, sleep
from typing import Any, Protocol

from psycopg import AsyncConnection, Connection, OperationalError, ProgrammingError
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from ._sync import maybe, now

# With these, libpq notices within about 30 seconds that the server's machine has gone.
_TIMEOUTS = {"keepalives_idle": 15, "keepalives_interval": 5, "tcp_user_timeout": 30000}
_HINT = "Write postgresql://user:password@host/db, with no driver, quotes or spaces, and @ / % as %40 %2F %25"


class Pool(Protocol):
    def connection(self) -> AbstractContextManager[Connection[Any]]: ...


class OnDemand:
    """Opens as many as are in use at once. Unlike psycopg_pool, it says at once why it cannot connect."""

    def __init__(self, dsn: str) -> None:
        self.dsn = dsn
        self._idle: dict[int, list[Any]] = {}  # by process, so that a forked child leaves its parent's alone

    def connection(self) -> Any:
        return self._lend(self._take() or now(_connect(Connection, self.dsn)))

    def close(self) -> None:
        while conn := self._take():
            conn.pgconn.finish()

    def _take(self) -> Any:
        with suppress(LookupError):
            return self._idle[os.getpid()].pop()

    @contextmanager
    def _lend(self, conn: Any) -> Iterator[Any]:
        try:
            yield conn
        finally:
            if conn.pgconn.transaction_status == TransactionStatus.IDLE:
                self._idle.setdefault(os.getpid(), []).append(conn)
            else:  # what broke this one has most likely broken the others
                conn.pgconn.finish()
                self.close()


class AsyncOnDemand(OnDemand):
    """Opens at most eight, since coroutines come in thousands."""

    def __init__(self, dsn: str) -> None:
        super().__init__(dsn)
        self._turns = asyncio.Semaphore(8)

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[AsyncConnection[Any]]:
        async with self._turns:
            with self._lend(self._take() or await _connect(AsyncConnection, self.dsn)) as conn:
                yield conn


async def _connect(kind: Any, dsn: str) -> Any:
    """libpq quotes what it cannot read, so its complaint is withheld where that may be part of a password."""
    try:
        parts = conninfo_to_dict(dsn)
    except (ProgrammingError, UnicodeError):
        raise ProgrammingError(f"the connection string cannot be read. {_HINT}") from None
    defaults = _TIMEOUTS | {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", 10)}
    settings = {name: value for name, value in defaults.items() if name not in parts}
    # With a database's own encoding, SQL_ASCII would give bytes for text, and others unreadable JSON.
    settings |= {"client_encoding": "utf8", "fallback_application_name": "pg_mend"}
    try:
        return await maybe(kind.connect(dsn, autocommit=True, prepare_threshold=None, **settings))
    except (OperationalError, ProgrammingError) as error:
        misplaced = " ".join(str(parts.get(name, "")) for name in ("host", "port", "dbname"))
        if re.search(r"@|://|(password|pwd)\s*=", misplaced, re.IGNORECASE):
            raise type(error)(f"cannot connect, and the connection string looks misread. {_HINT}") from None
        raise


def is_joined(source: Any) -> bool:
    """Whether its transaction is the caller's. SQLAlchemy and Django are known by shape, never imported."""
    return any(hasattr(source, name) for name in ("cursor", "get_bind", "exec_driver_sql"))


async def driver_of(source: Any, kind: type) -> Any:
    """The psycopg connection under a session or connection, as it is for this thread at this moment."""
    if hasattr(source, "get_bind"):  # a SQLAlchemy session
        source = await maybe(source.connection())
    if hasattr(source, "exec_driver_sql"):  # a SQLAlchemy connection, which commits only what it has begun
        if not source.in_transaction():
            await maybe(source.begin())
        pooled = source.get_raw_connection() if hasattr(source, "sync_connection") else source.connection
        source = (await maybe(pooled)).driver_connection
    elif hasattr(source, "ensure_connection"):  # Django's, which connects and checks itself for a cursor
        source.validate_no_broken_transaction()
        with source.cursor():
            source = source.connection
    if not isinstance(source, kind):
        found = f"{type(source).__module__}.{type(source).__name__}"
        raise TypeError(f"this client needs psycopg 3's {kind.__name__}, but the driver gave {found}")
    return source


@contextmanager
def time_limit(conn: Any, seconds: float) -> Iterator[None]:
    """Cuts the connection if the block lasts longer. libpq cannot tell a stuck proxy from a slow answer."""
    lock, limits = _watched(os.getpid())
    limits[conn] = monotonic() + seconds
    try:
        yield
    except OperationalError as error:
        if conn not in limits:
            raise OperationalError(f"the database gave no answer in {seconds:g} s") from error
        raise
    finally:
        with lock:
            limits.pop(conn, None)


@cache
def _watched(_pid: int) -> tuple[Any, dict[Any, float]]:
    def watch() -> None:
        while True:
            sleep(0.25)
            with lock, suppress(OSError, OperationalError):
                for conn in [conn for conn, limit in limits.copy().items() if limit < monotonic()]:
                    del limits[conn]
                    with socket.socket(fileno=socket.dup(conn.fileno())) as copy:
                        copy.shutdown(socket.SHUT_RDWR)

    lock, limits = Lock(), dict[Any, float]()
    Thread(target=watch, name="pg_mend timeouts", daemon=True).start()
    return lock, limits
