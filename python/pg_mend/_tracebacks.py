"""Formats a traceback as Python does, but remembers the text of each stack.

Reading and marking the source lines costs more than all else that a failed task does in a worker, and a
storm of failures has only a few stacks.
"""

from traceback import format_exception, format_tb
from types import TracebackType

_CAUSE = "\nThe above exception was the direct cause of the following exception:\n\n"
_CONTEXT = "\nDuring handling of the above exception, another exception occurred:\n\n"
# Python prints more for these than their type and message.
_SPECIAL = SyntaxError, NameError, AttributeError, ImportError
_MAX_STACKS, _MAX_CHAIN = 200, 20
_stacks: dict[tuple[object, ...], str] = {}


def format_traceback(error: BaseException) -> str:
    text, link = "", error
    for _ in range(_MAX_CHAIN):
        if isinstance(link, _SPECIAL) or hasattr(link, "exceptions") or hasattr(link, "__notes__"):
            break
        try:
            text = _stack(link.__traceback__) + _last_line(link) + text
        except Exception:  # its __str__ is broken
            break
        if link.__cause__ is not None:
            text, link = _CAUSE + text, link.__cause__
        elif link.__context__ is not None and not link.__suppress_context__:
            text, link = _CONTEXT + text, link.__context__
        else:
            return text
    return "".join(format_exception(error))


def _stack(top: TracebackType | None) -> str:
    places, entry = [], top
    while entry:
        code = entry.tb_frame.f_code
        places.append((code.co_filename, code.co_name, entry.tb_lineno, entry.tb_lasti))
        entry = entry.tb_next
    if (text := _stacks.get(key := tuple(places))) is None:
        if len(_stacks) >= _MAX_STACKS:
            _stacks.clear()
        frames = "".join(format_tb(top))
        text = _stacks[key] = frames and f"Traceback (most recent call last):\n{frames}"
    return text


def _last_line(error: BaseException) -> str:
    kind, message = type(error), str(error)
    module = "" if kind.__module__ in ("__main__", "builtins") else f"{kind.__module__}."
    return f"{module}{kind.__qualname__}{': ' if message else ''}{message}\n"
