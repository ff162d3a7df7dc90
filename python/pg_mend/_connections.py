"""Connections for a client that was given only a DSN."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Protocol

from psycopg import Connection, OperationalError, ProgrammingError
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus


class Pool(Protocol):
    def connection(self) -> AbstractContextManager[Connection[Any]]: ...


class OnDemand:
    """Opens as many as are in use at once. Unlike psycopg_pool, it says at once why it cannot connect."""

    def __init__(self, dsn: str) -> None:
        self._dsn = dsn
        self._idle: list[Connection[Any]] = []

    @contextmanager
    def connection(self) -> Iterator[Connection[Any]]:
        try:
            conn = self._idle.pop()
        except IndexError:
            conn = _connect(self._dsn)
        try:
            yield conn
        finally:
            if conn.pgconn.transaction_status == TransactionStatus.IDLE:
                self._idle.append(conn)
            else:  # what broke this one has most likely broken the others
                conn.close()
                self.close()

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


def _connect(dsn: str) -> Connection[Any]:
    """libpq quotes what it cannot read, so its complaint is withheld where that may be part of a password."""
    hint = (
        "Write postgresql://user:password@host/db, with no driver, quotes or spaces, and @ / % as %40 %2F %25"
    )
    try:
        parts = conninfo_to_dict(dsn)
    except (ProgrammingError, UnicodeError):
        raise ProgrammingError(f"the connection string cannot be read. {hint}") from None
    try:
        # With a database's own encoding, SQL_ASCII would give bytes for text, and others unreadable JSON.
        settings: dict[str, Any] = {"client_encoding": "utf8", "fallback_application_name": "pg_mend"}
        return Connection.connect(dsn, autocommit=True, prepare_threshold=None, **settings)
    except (OperationalError, ProgrammingError) as error:
        misplaced = " ".join(str(parts.get(name, "")) for name in ("host", "port", "dbname"))
        if re.search(r"@|://|(password|pwd)\s*=", misplaced, re.IGNORECASE):
            raise type(error)(f"cannot connect, and the connection string looks misread. {hint}") from None
        raise
