"""Turns an exception into the arguments of `mend.fail`.

Other libraries' exceptions are recognized by their attributes, so none of those libraries is imported.
"""

import re
from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import islice
from string import ascii_letters, digits
from typing import Any, TypeVar

from ._tracebacks import format_traceback
from .rows import Row

T = TypeVar("T")

# Where the libraries keep each fact, in order of preference.
_BOTOCORE = "response.ResponseMetadata"
_STATUS = ("status_code", "response.status_code", f"{_BOTOCORE}.HTTPStatusCode", "status", "http_status")
_CODE = ("sqlstate", "pgcode", "response.Error.Code", "code", "json_body.error.code")
_HEADERS = ("response.headers", f"{_BOTOCORE}.HTTPHeaders", "headers")
# requests and httpx fill `_content` once the body is read. Their `content` and `text` may read the socket.
_BODY = ("response._content", "http_body")
_BODY_LIMIT = 2000


class Failure(Exception):
    """Raise it to name the class yourself, or to ask for a wait of at least `retry_after` (seconds)."""

    def __init__(
        self, message: str, class_: str | None = None, retry_after: timedelta | float | None = None
    ) -> None:
        super().__init__(message)
        self.class_, self.retry_after = class_, retry_after


class Cancel(Exception):
    """Raise it, with a reason, when the task must not go on: the steps are undone, and nobody is paged."""


def describe(error: BaseException | str) -> Row:
    """Never raises. `retry_after` is a timedelta, seconds, or text for `mend.parse_retry_after`."""
    if isinstance(error, str):
        return {"message": _storable(error)}
    chain = list(islice(_chain(error), 20))
    message = _text(error)
    for cause in chain[1:]:
        if (text := _text(cause)) not in message:
            message += f"\nCaused by {_type_name(cause)}: {text}"
    if (body := _first(chain, _BODY, _body)) and body not in message:
        message += f"\nResponse body: {body}"
    # SQLAlchemy's `code` names a page of its manual, and aiohttp's is a deprecated alias of the status.
    coded = [e for e in chain if not (_lookup(e, "_code_str") or _lookup(e, "request_info.real_url"))]
    report = {
        "message": message,
        "error_type": _type_name(error),
        "code": _first(coded, _CODE, lambda code: code if isinstance(code, str) else None),
        "http_status": _first(chain, _STATUS, lambda s: s if isinstance(s, int) and 99 < s < 600 else None),
        "retry_after": _first(chain, _HEADERS, _retry_after),
        "traceback": _or_none(format_traceback, error),
    }
    for failure in reversed([cause for cause in chain if isinstance(cause, Failure)]):
        report |= {name: value for name in ("class_", "retry_after") if (value := _lookup(failure, name))}
    return {name: _storable(value) if isinstance(value, str) else value for name, value in report.items()}


def _chain(error: BaseException) -> Iterator[BaseException]:
    # __context__ is not followed: a bug in the code that handles a 404 would be classed as that 404.
    yield error
    members = _lookup(error, "exceptions")
    for inner in None if members is None else _or_none(lambda: members[0]), _lookup(error, "__cause__"):
        if isinstance(inner, BaseException):
            yield from _chain(inner)


def _body(body: bytes | str) -> str:
    head = body[:_BODY_LIMIT]
    text = _storable(head if isinstance(head, str) else head.decode(errors="replace"))[:_BODY_LIMIT]
    # The word at the cut is dropped, since half a secret is too short for SQL to recognize and mask.
    return (text.rstrip(ascii_letters + digits + "-_") if len(body) > _BODY_LIMIT else text).strip()


def _retry_after(headers: Any) -> str | None:
    named = {name.lower(): value for name, value in headers.items() if isinstance(value, str)}
    if re.fullmatch(r"\d+(\.\d*)?", milliseconds := named.get("retry-after-ms", "").strip()):
        return f"{float(milliseconds) / 1000:f}"
    return named.get("retry-after")


def _first(chain: list[BaseException], paths: tuple[str, ...], read: Callable[[Any], T | None]) -> T | None:
    """The first true result of `read` for a value at these paths. A value that it raises on is skipped."""
    for error in chain:
        for path in paths:
            if (value := _lookup(error, path)) is not None and (fact := _or_none(read, value)):
                return fact
    return None


def _lookup(value: Any, path: str) -> Any:
    try:
        for name in path.split("."):
            if hasattr(value, name):
                value = getattr(value, name)
            elif hasattr(value, "__getitem__"):
                value = value[name]
            else:
                return None
    except Exception:
        return None
    return value


def _or_none(read: Callable[..., T], *args: Any) -> T | None:
    try:
        return read(*args)
    except Exception:
        return None


def _text(error: BaseException) -> str:
    return _or_none(str, error) or _type_name(error)


def _type_name(error: BaseException) -> str:
    return f"{type(error).__module__}.{type(error).__name__}".removeprefix("builtins.")


def _storable(text: str) -> str:
    return text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()
