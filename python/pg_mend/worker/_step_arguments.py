"""Turns what a step is called with into the text by which `mend.start_step` tells its calls apart."""

import json
import re
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from enum import Enum
from functools import partial
from hashlib import sha256
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple
from uuid import UUID

_VALUES = str, bytes, Number, date, time, timedelta, UUID, PurePath, Enum, range
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\.0*[1-9]\d*(Z|[+-][\d:]+)?")


class Function(NamedTuple):
    """A step's function, with what it is to be given."""

    body: Callable[..., Any]
    args: tuple[Any, ...]
    keywords: dict[str, Any]

    def __call__(self, *first: Any) -> Any:
        return self.body(*first, *self.args, **self.keywords)


class Opaque:
    """Its attributes change from one attempt to the next, and so say nothing of a call."""


class Arguments:
    """A call is known by the data in its arguments or, if it is given none, in its function."""

    def __init__(self) -> None:
        self._raised: dict[tuple[str, str], str] = {}  # by name and whole digest, how each call was known
        self._raised_as: set[tuple[str, str]] = set()

    def of(self, name: str, call: Function) -> tuple[str, str]:
        """How the call is known, and a digest of it whole."""
        known_as, whole = _digest(_identity(call)), _whole(call)
        # A call is the retry of one that raised only if the two agree in all their data.
        if (name, known_as) in self._raised_as:
            known_as = whole
        return self._raised.get((name, whole), known_as), whole

    def note_error(self, name: str, call: Function, known_as: str, whole: str) -> None:
        """The function may have changed its data, so a retry is known by either the old or the new."""
        self._raised[name, whole] = self._raised[name, _whole(call)] = known_as
        self._raised_as.add((name, known_as))


def _identity(call: Function) -> Any:
    body, values = call.body, [*call.args, *map(call.keywords.get, sorted(call.keywords))]
    while isinstance(body, partial):
        values = [*body.args, *map(body.keywords.get, sorted(body.keywords)), *values]
        body = body.func
    given = [_data(value) for value in values]
    if not any(given):
        return _data(body)
    # A lambda is often given a constant and captures the item. Its lists are more likely to collect results.
    captured = _variables(body) if getattr(body, "__name__", "") == "<lambda>" else {}
    return given, _data({name: value for name, value in captured.items() if isinstance(value, _VALUES)})


def _whole(call: Function) -> str:
    return _digest([_data(call, is_exact=True), _code(call.body)])


def _code(body: Any) -> Any:
    """What tells two functions apart, even two lambdas that capture the same."""
    while isinstance(body, partial):
        body = body.func
    if not isinstance(code := getattr(body, "__code__", None), CodeType):
        return str(getattr(body, "__qualname__", type(body).__qualname__))
    return code.co_name, code.co_code.hex(), code.co_names, _data(code.co_consts, objects=0)


def _digest(data: Any) -> str:
    return sha256(json.dumps(data).encode()).hexdigest()


def _data(value: Any, depth: int = 8, objects: int = 2, *, is_exact: bool = False) -> Any:
    """The plain data in a value, in a form that is the same in every process. None if it has none."""
    if value is None:
        return None
    if type(value) is str:
        return repr(value)
    if isinstance(value, bytes):
        return sha256(value).hexdigest()
    if type(value) is int:
        return hex(value)  # which, unlike its repr, has no limit of size
    if isinstance(value, _VALUES):
        return repr(value) if is_exact or not _is_clock_reading(value) else None
    if not depth or isinstance(value, Opaque | type | ModuleType):
        return None
    inner = partial(_data, depth=depth - 1, objects=objects, is_exact=is_exact)
    if isinstance(value, Mapping | Set):
        members = list(value.items() if isinstance(value, Mapping) else value)
        return sorted(_digest(inner(member)) for member in members)
    if isinstance(value, list | tuple):
        return [inner(member) for member in value]
    if isinstance(value, partial):
        return inner([value.func, value.args, value.keywords])
    if isinstance(value, MethodType):
        return inner(value.__self__)
    # A function that another has captured is a helper, whose variables are the same for every call.
    if objects <= isinstance(value, FunctionType):
        return None
    variables = {name: inner(held, objects=objects - 1) for name, held in _variables(value).items()}
    return sorted((name, data) for name, data in variables.items() if data is not None) or None


def _is_clock_reading(value: Any) -> bool:
    """Whether it is a time with a fraction of a second, which the next attempt would not give again."""
    if isinstance(value, datetime):
        return value.microsecond > 0
    if isinstance(value, str):
        return bool(_ISO_TIME.fullmatch(value))
    return isinstance(value, float) and 1e9 < value < 1e10 and not value.is_integer()


def _variables(value: Any) -> dict[str, Any]:
    """What a function captures, or an object's attributes that are public or stand behind a property."""
    if isinstance(value, FunctionType):
        found = dict(value.__kwdefaults__ or {}) | {str(n): v for n, v in enumerate(value.__defaults__ or ())}
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):  # the variable has no value yet
                found[name] = cell.cell_contents
        return found
    kind = type(value)
    slots = [name for base in kind.__mro__ for name in vars(base).get("__slots__", ()) if name[:2] != "__"]
    found = {name: getattr(value, name, None) for name in slots} | dict(getattr(value, "__dict__", {}))
    return {
        str(name): held
        for name, held in found.items()
        if str(name)[:1] != "_" or isinstance(getattr(kind, name[1:], None), property)
    }
