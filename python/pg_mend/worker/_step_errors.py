"""Saves a step's exception as JSON, and makes one like it when a later attempt has to raise it again.

Only plain data is kept, and no constructor of a user's class is called, so what is read from the database
cannot run code.
"""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count, islice
from types import SimpleNamespace
from typing import Any

from ..report import _storable

_MAX_VALUES = 200
_NOTE = "pg_mend raised this again, since an earlier attempt caught it and went on"


class _Object(SimpleNamespace):
    """Stands for an object that the exception held, such as an HTTP response."""

    def json(self) -> Any:
        return json.loads(self.text)


def to_details(error: BaseException) -> str:
    return json.dumps(_save(error, 0, count()))


def from_details(details: Any) -> BaseException:
    """An exception of the first saved class that this process has, with its arguments and attributes."""
    classes = {_name(kind): kind for kind in _subclasses(BaseException)}
    arguments = _load(details.get("args", [details.get("message")]))
    for kind in filter(None, map(classes.get, details.get("classes", ()))):
        with suppress(Exception):
            builtin: Any = next(base for base in kind.__mro__ if base.__module__ == "builtins")
            error: BaseException = builtin.__new__(kind, *arguments)
            builtin.__init__(error, *arguments)
            vars(error).update(_load(details["attributes"]), __notes__=[_NOTE])
            error.__cause__ = _load(details["cause"])
            return error
    return Exception(*arguments)


def _save(value: Any, depth: int, saved: Iterator[int]) -> Any:
    def members(pairs: Any) -> dict[str, Any]:
        return {_storable(str(k))[:100]: _save(v, depth + 1, saved) for k, v in islice(pairs, 40)}

    if depth > 4 or next(saved) > _MAX_VALUES:
        return None
    if isinstance(value, bytes):
        value = value[:2000].decode(errors="replace")
    if isinstance(value, str):
        return _storable(value[:2000])
    if isinstance(value, int | float):
        return value if abs(value) < 1e300 and math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [_save(member, depth + 1, saved) for member in value[:20]]
    if isinstance(value, Mapping):
        return {"attributes": members(value.items())}
    # The request is left out, since it holds credentials and the user's data, and no word of the error.
    held = {k: v for k, v in getattr(value, "__dict__", {}).items() if k != "request" and not callable(v)}
    if isinstance(value, BaseException):
        return {
            "classes": [_name(kind) for kind in type(value).__mro__],
            "args": _save(value.args, depth, saved) or [],
            "attributes": {"attributes": members(held.items())},
            "cause": _save(value.__cause__, depth + 1, saved),
        }
    body = {"text": held["_content"]} if held.get("_content") else {}  # of requests and httpx
    public = {name: member for name, member in held.items() if name[0] != "_"} | body
    return {"object": members(public.items())} if public and depth < 3 else None


def _load(saved: Any) -> Any:
    if isinstance(saved, list):
        return [_load(member) for member in saved]
    if not isinstance(saved, dict):
        return saved
    if "classes" in saved:
        return from_details(saved)
    members = {name: _load(member) for name, member in next(iter(saved.values())).items()}
    return _Object(**members) if "object" in saved else members


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _subclasses(kind: type) -> Iterator[Any]:
    yield kind
    subclass: type
    for subclass in type.__subclasses__(kind):
        yield from _subclasses(subclass)
