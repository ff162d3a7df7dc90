"""Saves a step's exception as JSON, and makes one like it when a later attempt has to raise it again.

Only plain data is kept, and no constructor of a user's class is called, so what is read from the database
cannot run code. A value that JSON lacks is saved as an object whose key `as` says what it is.
"""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from io import BytesIO
from itertools import count, islice
from typing import Any
from urllib.error import HTTPError
from uuid import UUID

from ..report import Failure, _storable

_MAX_VALUES, _MAX_TEXT = 300, 8000
_NOTE = "pg_mend raised this again, since an earlier attempt caught it and went on"
_FROM_TEXT: dict[str, Any] = {
    "Decimal": Decimal,
    "UUID": UUID,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "bytes": str.encode,
}
# The properties of these libraries' objects only compute. Those of others might query a database.
_LIBRARIES = {"aiohttp", "httpx", "psycopg", "requests", "stripe", "yarl"}


class _Missing:
    """Stands for what could not be saved. Any use of it fails the task, where None might change its path."""

    def _refuse(self, *_: object) -> Any:
        raise Failure(f"the handler reads a part of an error that could not be saved: {_NOTE}", "permanent")

    __getattr__ = __getitem__ = __call__ = __iter__ = __bool__ = __eq__ = __hash__ = _refuse


class _Members(dict[str, Any]):
    """Stands for a mapping that is no plain dict, such as HTTP headers, and ignores the case of its keys."""

    def __missing__(self, key: str) -> Any:
        return {name.lower(): value for name, value in self.items()}[key.lower()]

    def __getattr__(self, name: str) -> Any:
        return self.get(name, _Missing())

    def get(self, key: str, default: Any = None) -> Any:
        with suppress(KeyError):
            return self[key]
        return default


class _Object:
    """Stands for an object that the exception held, such as an HTTP response."""

    def __getattr__(self, _: str) -> Any:
        return _Missing()

    def __bool__(self) -> bool:
        return bool(vars(self).get("ok", True))  # as a response of requests has it

    def json(self) -> Any:
        return json.loads(self.text)


def to_details(error: BaseException) -> str:
    """Never raises, since the error has to be reported whatever it holds."""
    bare = {"classes": [_name(kind) for kind in type(error).__mro__], "args": [], "cause": None}
    with suppress(Exception):
        if len(text := json.dumps(_save(error, 0, count()))) < 60000:
            return text
    return json.dumps(bare | {"attributes": {"as": "dict", "of": {}}})


def from_details(details: Any) -> BaseException:
    """An exception of the first saved class that this process has, with its arguments and attributes."""
    classes = {_name(kind): kind for kind in _subclasses(BaseException)}
    for kind in filter(None, map(classes.get, details.get("classes", ()))):
        with suppress(Exception):
            error: BaseException = _rebuild(kind, _load(details["args"]), _load(details["attributes"]))
            error.__cause__ = _load(details["cause"])
            vars(error)["__notes__"] = [_NOTE]
            return error
    return Exception(details.get("message"))


def _rebuild(kind: Any, arguments: list[Any], attributes: dict[str, Any]) -> Any:
    if hasattr(kind, "from_exception_data"):  # pydantic's ValidationError can be made in no other way
        custom = sys.modules["pydantic_core"].PydanticCustomError
        lines = [
            {**e, "type": custom(e["type"], e["msg"]), "loc": (*e["loc"],)} for e in attributes["errors"]
        ]
        return kind.from_exception_data(attributes["title"], lines)
    if issubclass(kind, HTTPError):
        attributes["read"] = BytesIO(attributes.pop("body", b"")).read
    # A property hides the attribute of its name, so a subclass has to hide the property.
    if hidden := {name: None for name in attributes if isinstance(getattr(kind, name, None), property)}:
        kind = type(kind.__name__, (kind,), hidden | {"__module__": kind.__module__, "_is_copy": True})
    builtin: Any = next(base for base in kind.__mro__ if base.__module__ == "builtins")
    error = builtin.__new__(kind, *arguments)
    builtin.__init__(error, *arguments)
    vars(error).update(attributes)
    return error


def _save(value: Any, depth: int, saved: Iterator[int]) -> Any:
    def members(kind: str, pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
        # The plain values come first, so that they are within the limit whatever else there is.
        ordered = sorted(
            islice(pairs, 60), key=lambda pair: not isinstance(pair[1], str | int | float | None)
        )
        return {"as": kind, "of": {_storable(str(k))[:100]: _save(v, depth + 1, saved) for k, v in ordered}}

    if value is None:
        return None
    if depth > 4 or next(saved) > _MAX_VALUES:
        return {"as": "missing"}
    if isinstance(value, Enum):
        return {"as": "enum", "of": [_name(type(value)), value.name]}
    if isinstance(value, str):
        return _storable(value[:_MAX_TEXT])
    if isinstance(value, int | float):
        return value if abs(value) < 1e300 and math.isfinite(value) else {"as": "missing"}
    if type(value).__name__ in _FROM_TEXT:
        text = value[:_MAX_TEXT].decode(errors="replace") if isinstance(value, bytes) else str(value)
        return {"as": type(value).__name__, "of": _storable(text)}
    if isinstance(value, list | tuple | set):
        return [_save(member, depth + 1, saved) for member in islice(value, 60)]
    if isinstance(value, BaseException):
        return {
            "classes": [_name(kind) for kind in type(value).__mro__],
            "args": [_save(argument, depth + 1, saved) for argument in value.args[:20]],
            "attributes": members("dict", _attributes(value).items()),
            "cause": _save(value.__cause__, depth + 1, saved) if depth < 3 else None,
        }
    if isinstance(value, Mapping) or (hasattr(type(value), "items") and hasattr(type(value), "get_all")):
        return members("dict" if type(value) is dict else "members", value.items())
    public = {name: held for name, held in _attributes(value).items() if name[0] != "_"} if depth < 3 else {}
    return members("object", public.items()) if public else {"as": "missing"}


def _attributes(value: Any) -> dict[str, Any]:
    kind, found = type(value), dict(getattr(value, "__dict__", {}))
    found |= found.pop("_data", {}) if isinstance(found.get("_data"), dict) else {}  # as Stripe keeps them
    is_unread = hasattr(kind, "text") and not isinstance(found.get("_content"), bytes)  # it may read a socket
    if isinstance(value, BaseException) or (kind.__module__.split(".")[0] in _LIBRARIES and not is_unread):
        for name in dir(kind):
            if name[0] != "_" and name != "raw" and isinstance(getattr(kind, name, None), property):
                with suppress(Exception):
                    found[name] = getattr(value, name)
    with suppress(Exception):
        if hasattr(kind, "from_exception_data"):
            found = {"title": value.title, "errors": value.errors(include_url=False, include_context=False)}
        elif isinstance(value, HTTPError):
            found["body"] = value.fp.peek(_MAX_TEXT)  # type: ignore[attr-defined]
    # What was sent holds credentials and the user's data, and no word of the error.
    is_sent = (
        {"body", "content", "headers", "stream"} if "Request" in kind.__name__ and "url" in found else ()
    )
    return {name: held for name, held in found.items() if name not in is_sent and not callable(held)}


def _load(saved: Any) -> Any:
    if isinstance(saved, list):
        return [_load(member) for member in saved]
    if not isinstance(saved, dict):
        return saved
    if "classes" in saved:
        return from_details(saved)
    with suppress(Exception):  # masking may have spoiled it, or a deploy renamed its class
        if saved["as"] in _FROM_TEXT:
            return _FROM_TEXT[saved["as"]](saved["of"])
        if saved["as"] == "enum":
            return next(kind for kind in _subclasses(Enum) if _name(kind) == saved["of"][0])[saved["of"][1]]
        members = {name: _load(member) for name, member in saved["of"].items()}
        if saved["as"] == "object":
            vars(standing_in := _Object()).update(members)
            return standing_in
        return members if saved["as"] == "dict" else _Members(members)
    return _Missing()


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _subclasses(kind: type) -> Iterator[Any]:
    yield kind
    subclass: type
    for subclass in type.__subclasses__(kind):
        if "_is_copy" not in vars(subclass):
            yield from _subclasses(subclass)
