"""Numbers the steps that share a name, so that a resumed attempt finds each under the name it had."""

from contextlib import suppress
from functools import partial
from threading import Lock
from types import CellType, FunctionType
from typing import Any


class StepNames:
    """A call that raised and is made again keeps its step's name. Any other gets the next free number.

    Both rules are needed, or the next attempt would repeat an effect. If a name were always reused after an
    error, a loop that goes on to another item would save that item under the failed one's name. If it never
    were, a loop that tries one item again would save it under a number that the next attempt does not reach.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._last_number: dict[str, int] = {}  # for each name in use, the number of its latest repeat
        self._raised: dict[str, tuple[Any, ...]] = {}  # for each step that raised, snapshots of its call

    def take(self, name: str, call: Any = None) -> str:
        with self._lock:
            for step, calls in self._raised.items():
                with suppress(Exception):  # an argument's __eq__ may raise
                    if call in calls:
                        del self._raised[step]
                        return step
            step = name
            while step in self._last_number:
                self._last_number[name] += 1
                step = f"{name}#{self._last_number[name]}"
            self._last_number[step] = 1
            return step

    def reserve(self, step: str, *calls: Any) -> None:
        """Keep the name of a step that raised, for the next call that equals one of `calls`."""
        with self._lock:
            self._raised[step] = calls


def snapshot(value: Any, depth: int = 7) -> Any:
    """A copy of a call, to compare later. Two lambdas are equal if their code and closures are."""
    parts: Any
    if depth and isinstance(value, partial):
        parts = value.func, value.args, value.keywords
    elif depth and isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or () if cell != CellType()]
        parts = value.__code__, value.__defaults__, value.__kwdefaults__, *cells
    elif depth and isinstance(value, dict | list | tuple):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
    else:
        return value
    return [snapshot(part, depth - 1) for part in parts]
