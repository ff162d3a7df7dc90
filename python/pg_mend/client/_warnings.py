"""Logs the warnings by which a call says that it left something out. psycopg would drop them."""

import logging
from typing import Any
from weakref import WeakSet

from psycopg.errors import Diagnostic

log = logging.getLogger("pg_mend.client")
_listened_to: WeakSet[Any] = WeakSet()


def log_warnings(conn: Any) -> None:
    """Adds one handler to a connection, however many clients and threads share it."""
    if conn not in _listened_to:
        _listened_to.add(conn)
        conn.add_notice_handler(_log)


def _log(notice: Diagnostic) -> None:
    if (notice.sqlstate or "").startswith("01MN"):
        log.warning("%s. %s", notice.message_primary, notice.message_hint)
