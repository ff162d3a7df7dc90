"""Python's values as arguments of the SQL functions, and jsonb as Python's values."""

import json
from collections.abc import Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from psycopg.adapt import Loader
from psycopg.pq import Format

from ..rows import Claimed, Row, Unreadable

Amount = Decimal | float
Interval = timedelta | str | float

# Arguments that are only descriptions, and so may be stored with escapes rather than be refused.
_FREE_TEXT = {"message", "error_type", "code", "traceback", "error", "unstorable", "reason", "note"}
_FREE_TEXT |= {"messages", "error_types", "codes", "tracebacks"}
_DECODER = json.JSONDecoder()


def to_arguments(arguments: Mapping[str, Any]) -> Row:
    """Leaves out each None, so that the SQL default applies, and turns the name `class_` into `class`."""
    return {name.rstrip("_"): _adapt(value) for name, value in arguments.items() if value is not None}


def _adapt(value: Any) -> Any:
    """Numbers go as untyped text, which PostgreSQL reads as the argument needs: a key, a cost or seconds."""
    if type(value) is str:
        return value
    if type(value) is int and value.bit_length() < 64:
        return str(value)
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return format(Decimal(str(value) if isinstance(value, float) else value), "f")
    if isinstance(value, list):
        return [_adapt(element) for element in value]
    if isinstance(value, dict):
        return json.dumps(value, allow_nan=False)
    return str(value) if isinstance(value, UUID) else value


def escape_unencodable(values: Row, conn: Any) -> Row:
    """Escapes in free text the characters that the database's encoding, or the connection's, lacks."""

    def escape(text: Any) -> Any:
        if isinstance(text, list):
            return [escape(element) for element in text]
        if not isinstance(text, str) or text.isascii():
            return text
        server = str(conn.info.parameter_status("server_encoding"))  # SQL_ASCII stores any bytes
        for encoding in server.replace("WIN", "cp").replace("SQL_ASCII", "utf8"), conn.info.encoding:
            try:
                text = text.encode(encoding, "backslashreplace").decode(encoding)
            except LookupError:
                text = text.encode("ascii", "backslashreplace").decode()
        return text

    if _FREE_TEXT.isdisjoint(values):
        return values
    return values | {name: escape(values[name]) for name in _FREE_TEXT & values.keys()}


def leases_of(tasks: Sequence[Claimed]) -> Row:
    return {"task_ids": [task.task_id for task in tasks], "tokens": [task.token for task in tasks]}


def to_json(value: Any) -> str | None:
    return None if value is None else json.dumps(value, allow_nan=False)


def step_json(result: Any) -> str | None:
    """Like `to_json`, but a Decimal, UUID, date or time becomes text."""

    def as_text(value: Any) -> str:
        if not isinstance(value, Decimal | UUID | date | time):
            raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
        return value.isoformat() if isinstance(value, date | time) else str(value)

    return None if result is None else json.dumps(result, allow_nan=False, default=as_text)


class JsonLoader(Loader):
    """Loads as the connection does, but one value that Python cannot parse does not fail the whole query."""

    format = Format.BINARY

    def __init__(self, oid: int, context: Any = None) -> None:
        super().__init__(oid, context)
        self._default_loader = context.connection.adapters.get_loader(oid, Format.BINARY)(oid, context)
        has_own_loads = getattr(self._default_loader, "loads", None) is not json.loads
        self._is_plain = not has_own_loads and context.connection.info.encoding == "utf-8"

    def load(self, data: Any) -> Any:
        try:
            if self._is_plain:  # json.loads would spend most of its time on the encoding and on white space
                return _DECODER.raw_decode(str(data[1:], "utf-8"))[0]
            return self._default_loader.load(data)
        except (ValueError, RecursionError):
            return Unreadable(bytes(data[1:]).decode(errors="replace"))
