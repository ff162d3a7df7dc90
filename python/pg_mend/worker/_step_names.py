"""Numbers the steps that share a name, so that a resumed attempt finds each under the name it had."""

from contextlib import suppress
from functools import partial
from threading import Lock
from types import CellType, FunctionType
from typing import Any


class StepNames:
    """A call that raised and is made again keeps its name. Any other call gets the next that is free.

    Either rule alone would repeat an effect on the next attempt: the first in a loop that goes on to
    another item after an error, and the second in a loop that tries one item again.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._last: dict[str, int] = {}  # every name in use, and the last number given to its repeats
        self._raised: dict[str, tuple[Any, ...]] = {}

    def take(self, name: str, call: Any = None) -> str:
        with self._lock:
            for step, calls in self._raised.items():
                with suppress(Exception):  # from an argument's ==
                    if call in calls:
                        del self._raised[step]
                        return step
            step = name
            while step in self._last:
                self._last[name] += 1
                step = f"{name}#{self._last[name]}"
            self._last[step] = 1
            return step

    def keep_for(self, step: str, *calls: Any) -> None:
        with self._lock:
            self._raised[step] = calls


def snapshot(value: Any, depth: int = 7) -> Any:
    """A call as it is now, to compare. Two lambdas are equal if their code and what they enclose are."""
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
