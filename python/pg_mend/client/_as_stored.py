"""Reading for a person, who must see each value as it is stored. A program gets Python's usual types."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from psycopg.adapt import Loader
from psycopg.pq import Format

from ..rows import Unreadable

IS_AS_STORED = ContextVar("is_as_stored", default=False)


@contextmanager
def as_stored() -> Iterator[None]:
    """Within it, clients keep every digit of JSON's numbers, and read text that is not UTF-8."""
    token = IS_AS_STORED.set(True)
    try:
        yield
    finally:
        IS_AS_STORED.reset(token)


class _Number(float):
    def __init__(self, digits: str) -> None:
        self.digits = digits


def json_text(value: Any, depth: int = 0, **options: Any) -> str:
    """`json.dumps`, but a number that was read as stored keeps its digits."""
    if isinstance(value, _Number):
        return value.digits
    if depth > 200 or not isinstance(value, dict | list):
        return json.dumps(value, **options)
    if isinstance(value, list):
        return f"[{', '.join([json_text(part, depth + 1, **options) for part in value])}]"
    pairs = [
        f"{json.dumps(str(k), **options)}: {json_text(v, depth + 1, **options)}" for k, v in value.items()
    ]
    return f"{{{', '.join(pairs)}}}"


class TextLoader(Loader):
    """A SQL_ASCII database stores any bytes. They are taken for UTF-8, with U+FFFD where they are not."""

    format = Format.BINARY

    def __init__(self, oid: int, context: Any = None) -> None:
        super().__init__(oid, context)
        encoding = context.connection.info.encoding
        self._encoding = "utf-8" if encoding == "ascii" else encoding

    def load(self, data: Any) -> Any:
        return str(data, self._encoding, "replace")


class ExactJsonLoader(TextLoader):
    def load(self, data: Any) -> Any:
        text = super().load(data[1:])
        try:
            return json.loads(text, parse_float=_Number)
        except (ValueError, RecursionError):
            return Unreadable(text)
