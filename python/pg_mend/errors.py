"""An exception for each SQLSTATE that pg_mend raises."""

import re

import psycopg

from ._schema import script


class MendError(Exception):
    """The database refused a call. The driver's own error, if any, is the `__cause__`."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(f"{message}. {hint}" if hint else message)
        self.hint = hint


class LeaseLost(MendError):
    """MN001: the token no longer holds the task."""


class NotFound(MendError):
    """MN002: no such queue, task, run or incident."""


class WrongState(MendError):
    """MN003: not possible in the state that the task, run or queue is in."""


class LimitExceeded(MendError):
    """MN004: a payload, result, key or batch is too large."""


class BadArgument(MendError):
    """22023: an argument is out of range or misspelt."""


class NotPermitted(MendError):
    """42501: the caller lacks the role that the call takes."""


class SchemaError(MendError):
    """Schema mend is missing, or older than this package."""


INSTALL = 'Run "pg-mend install", or ALTER EXTENSION pg_mend UPDATE where it is an extension.'
_BY_SQLSTATE = {
    "MN001": LeaseLost,
    "MN002": NotFound,
    "MN003": WrongState,
    "MN004": LimitExceeded,
    "22023": BadArgument,
    "42501": NotPermitted,
}


def translate(error: psycopg.Error) -> MendError | None:
    """The exception to raise in place of the driver's, if pg_mend has one for its SQLSTATE."""
    message, hint = error.diag.message_primary or "", error.diag.message_hint
    # An error with a context came from inside a function, such as a user's trigger, not from the call itself.
    if not error.diag.context:
        if error.sqlstate == "3F000":
            return SchemaError("pg_mend is not installed in this database", 'Run "pg-mend install".')
        if error.sqlstate == "42883" and (unknown := _unknown_arguments(message)):
            return BadArgument(unknown, "The reference lists its arguments.")
        if error.sqlstate in ("42883", "42P01"):
            return SchemaError(f"{message}: the call is wrong, or schema mend is too old", INSTALL)
        if error.sqlstate == "42501":
            hint = "Ask an admin for mend.grant_access."
    kind = _BY_SQLSTATE.get(error.sqlstate or "")
    return kind(message, hint) if kind else None


def _unknown_arguments(message: str) -> str | None:
    """Goes by this package's own SQL, since the transaction that failed can answer no question."""
    if not (call := re.search(r"(mend\.\w+)\((.*)\)", message.replace('"', ""))):
        return None
    defined = re.search(rf"(?s)replace (?:function|procedure) {re.escape(call[1])}\((.*?)\)", script())
    known = re.findall(r"(?:^|,)\s*(?:inout )?(\w+)", defined[1]) if defined else []
    unknown = [name for name in re.findall(r"(\w+) =>", call[2]) if name not in known]
    return f"{call[1]} has no argument {' or '.join(unknown)}" if defined and unknown else None


def is_transient(error: BaseException) -> bool:
    """Whether the same call may work shortly: the server is down, full or read-only, or cancelled it."""
    if not isinstance(error, psycopg.Error):
        return False
    severity = error.diag.severity_nonlocalized or error.diag.severity  # a pooler sends only the second
    if error.sqlstate == "25006" or severity in ("FATAL", "PANIC"):
        return True
    kind = (error.sqlstate or "08")[:2]
    return isinstance(error, psycopg.OperationalError) and kind in ("08", "40", "53", "55", "57")
