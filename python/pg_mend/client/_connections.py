"""Where a client's connections come from, and how long it waits for a server that does not answer."""

import asyncio
import math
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

from ._sync import maybe_await, run_sync

# With these, libpq notices within about 30 seconds that the server's machine has gone.
_TIMEOUTS = {"keepalives_idle": 15, "keepalives_interval": 5, "tcp_user_timeout": 30000}
_HINT = "Write postgresql://user:password@host/db, with no driver, quotes or spaces, and @ / % as %40 %2F %25"


class Pool(Protocol):
    def connection(self) -> AbstractContextManager[Connection[Any]]: ...


class DsnPool:
    """The pool of a client that was given a DSN. It opens as many connections as are in use at once.

    psycopg_pool would retry a failed connection in the background, where this raises the reason at once.
    """

    _max_idle = math.inf

    def __init__(self, dsn: str) -> None:
        self.dsn = dsn
        # By process id, so that a forked child does not use its parent's connections.
        self._idle: dict[int, list[Any]] = {}

    def connection(self) -> Any:
        return self._lend(self._take() or run_sync(_connect(Connection, self.dsn)))

    def close(self) -> None:
        while conn := self._take():
            conn.pgconn.finish()

    def _take(self) -> Any:
        try:
            return self._idle[os.getpid()].pop()
        except LookupError:
            return None

    @contextmanager
    def _lend(self, conn: Any) -> Iterator[Any]:
        try:
            yield conn
        finally:
            if conn.pgconn.transaction_status == TransactionStatus.IDLE:
                if len(idle := self._idle.setdefault(os.getpid(), [])) < self._max_idle:
                    idle.append(conn)
                else:
                    conn.pgconn.finish()
            else:  # whatever broke this connection has most likely broken the idle ones too
                conn.pgconn.finish()
                self.close()


class AsyncDsnPool(DsnPool):
    """Opens at most eight connections, since thousands of coroutines may want one at once."""

    _max_idle = 8

    def __init__(self, dsn: str) -> None:
        super().__init__(dsn)
        self._slots, self._transaction_slots = asyncio.Semaphore(self._max_idle), asyncio.Semaphore(6)

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[AsyncConnection[Any]]:
        async with self._slots, self.uncounted_connection() as conn:
            yield conn

    @asynccontextmanager
    async def uncounted_connection(self) -> AsyncIterator[AsyncConnection[Any]]:
        with self._lend(self._take() or await _connect(AsyncConnection, self.dsn)) as conn:
            yield conn

    @asynccontextmanager
    async def slot_for_transaction(self) -> AsyncIterator[None]:
        """Counts an `uncounted_connection`. Two slots stay free for the calls that such transactions make."""
        async with self._transaction_slots, self._slots:
            yield


async def _connect(kind: Any, dsn: str) -> Any:
    """libpq's errors quote parts of the DSN, so they are withheld where that could show a password."""
    try:
        parts = conninfo_to_dict(dsn)
    except (ProgrammingError, UnicodeError):
        raise ProgrammingError(f"the connection string cannot be read. {_HINT}") from None
    defaults = _TIMEOUTS | {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", 10)}
    settings = {name: value for name, value in defaults.items() if name not in parts}
    # In the database's own encoding, SQL_ASCII would give bytes for text, and others would break JSON.
    settings |= {"client_encoding": "utf8", "fallback_application_name": "pg_mend"}
    try:
        return await maybe_await(kind.connect(dsn, autocommit=True, prepare_threshold=None, **settings))
    except (OperationalError, ProgrammingError) as error:
        misplaced = " ".join(str(parts.get(name, "")) for name in ("host", "port", "dbname"))
        if re.search(r"@|://|(password|pwd)\s*=", misplaced, re.IGNORECASE):
            raise type(error)(f"cannot connect, and the connection string looks misread. {_HINT}") from None
        raise


def joins_transaction(source: Any) -> bool:
    """Whether `source` is a connection or session, whose transaction is the caller's, and not a pool or DSN.

    SQLAlchemy's and Django's objects are recognized by their attributes, so neither library is imported.
    """
    return any(hasattr(source, name) for name in ("cursor", "get_bind", "exec_driver_sql"))


async def driver_connection(source: Any, kind: type) -> Any:
    """The psycopg connection under a session or connection, as it is for this thread at this moment."""
    if hasattr(source, "get_bind"):  # a SQLAlchemy session
        source = await maybe_await(source.connection())
    if hasattr(source, "exec_driver_sql"):  # a SQLAlchemy connection, which commits only what it has begun
        if not source.in_transaction():
            await maybe_await(source.begin())
        pooled = source.get_raw_connection() if hasattr(source, "sync_connection") else source.connection
        source = (await maybe_await(pooled)).driver_connection
    elif hasattr(source, "ensure_connection"):  # Django's connection, which connects when asked for a cursor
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
    lock, deadlines = _start_watchdog(os.getpid())
    deadlines[conn] = monotonic() + seconds
    try:
        yield
    except OperationalError as error:
        if conn not in deadlines:
            raise OperationalError(f"the database gave no answer in {seconds:g} s") from error
        raise
    finally:
        with lock:
            deadlines.pop(conn, None)


@cache
def _start_watchdog(_pid: int) -> tuple[Any, dict[Any, float]]:
    """Starts the thread that cuts overdue connections, once for each process: a fork copies no thread."""

    def watch() -> None:
        while True:
            sleep(0.25)
            with lock, suppress(OSError, OperationalError):
                for conn in [conn for conn, at in deadlines.copy().items() if at < monotonic()]:
                    del deadlines[conn]
                    with socket.socket(fileno=socket.dup(conn.fileno())) as copy:
                        copy.shutdown(socket.SHUT_RDWR)

    lock, deadlines = Lock(), dict[Any, float]()
    Thread(target=watch, name="pg_mend timeouts", daemon=True).start()
    return lock, deadlines
