"""Turns what a step is called with into the text by which `mend.start_step` tells its calls apart."""

import json
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from datetime import date, time, timedelta
from enum import Enum
from functools import partial
from hashlib import sha256
from numbers import Number
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple
from uuid import UUID

_VALUES = str, bytes, Number, date, time, timedelta, UUID, PurePath, Enum, range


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
        given = [_data(value) for value in (*call.args, *map(call.keywords.get, sorted(call.keywords)))]
        whole = _digest([given, sorted(call.keywords), _data(call.body)])
        known_as = _digest([given, sorted(call.keywords)]) if any(given) else whole
        # Two calls with equal arguments are one step only if their functions hold the same data too.
        if (name, known_as) in self._raised_as:
            known_as = whole
        return self._raised.get((name, whole), known_as), whole

    def note_error(self, name: str, call: Function, known_as: str, whole: str) -> None:
        """The function may have changed its data, so a retry is known by either the old or the new."""
        self._raised[name, whole] = self._raised[name, self.of(name, call)[1]] = known_as
        self._raised_as.add((name, known_as))


def _digest(data: Any) -> str:
    return sha256(json.dumps(data).encode()).hexdigest()


def _data(value: Any, depth: int = 8, objects: int = 2) -> Any:
    """The plain data in a value, in a form that is the same in every process. None if it has none."""
    if isinstance(value, _VALUES):
        return sha256(value).hexdigest() if isinstance(value, bytes) else repr(value)
    if not depth or isinstance(value, Opaque | type | ModuleType):
        return None
    if isinstance(value, Mapping | Set):
        members = list(value.items() if isinstance(value, Mapping) else value)
        return sorted(_digest(_data(member, depth - 1, objects)) for member in members)
    if isinstance(value, list | tuple):
        return [_data(member, depth - 1, objects) for member in value]
    if isinstance(value, partial):
        return _data([value.func, value.args, value.keywords], depth - 1, objects)
    if isinstance(value, MethodType):
        return _data(value.__self__, depth - 1, objects)
    # A function that another has captured is a helper, whose variables are the same for every call.
    if objects <= isinstance(value, FunctionType):
        return None
    variables = {
        name: _data(held, min(depth - 1, 6), objects - 1) for name, held in _variables(value).items()
    }
    return sorted((name, data) for name, data in variables.items() if data is not None) or None


def _variables(value: Any) -> dict[str, Any]:
    """What a function captures, or an object's public attributes."""
    if isinstance(value, FunctionType):
        found = dict(value.__kwdefaults__ or {}) | {str(n): v for n, v in enumerate(value.__defaults__ or ())}
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):  # the variable has no value yet
                found[name] = cell.cell_contents
        return found
    slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    found = {name: getattr(value, name, None) for name in slots if name[0] != "_"}
    return found | {n: v for n, v in dict(getattr(value, "__dict__", {})).items() if str(n)[:1] != "_"}
