"""Keeps secrets out of what a person is shown, by the command or the web page."""

import json
import re
from collections.abc import Callable
from typing import Any

from ..rows import Unreadable
from ._as_stored import json_text
from ._client import Client, executor_of
from ._sync import run_sync

# A user's JSON is masked as one text, since a name such as "password" is what marks the value beside it.
_DOCUMENTS = ("payload", "result")
# These are written by pg_mend for a person to run, and would not work with a part missing.
_TO_RUN = ("statement", "command")
_MASK = "select mend.mask(raw) as shown from unnest(%(texts)s::text[]) with ordinality t (raw, n) order by n"

# In pg_mend's own documents, the URLs that stand as escalation targets.
_TARGETS = re.compile(r'"targets?": (?:\[(?:"(?:[^"\\]|\\.)*"(?:, )?)*|"(?:[^"\\]|\\.)*")')
_AFTER_SCHEME = re.compile(r'(?<=://)(?:[^"\\]|\\.)*')


class Masked(str):
    """A text that masking changed. It no longer names anything, so a link to it needs the `original`."""

    original: str


def masked(client: Client, data: Any) -> Any:
    """A copy of `data` with every text passed through `mend.mask`. A payload or result becomes text."""
    shown: dict[str, str] = {}
    unknown: set[str] = set()

    def look_up(text: str) -> str:
        if text not in shown:
            unknown.add(text)
        return shown.get(text, text)

    # All texts are masked in one query. A document whose text changes with the answer takes a second.
    while True:
        copy = _map_texts(data, look_up)
        if not unknown:
            return copy
        rows = run_sync(executor_of(client).query(_MASK, {"texts": list(unknown)}))
        for text, row in zip(unknown, rows, strict=True):
            shown[text] = text
            if row["shown"] != text:
                shown[text] = changed = Masked(row["shown"])
                changed.original = text
        unknown.clear()


def target_in_words(target: str) -> str:
    """An escalation target that is a service's URL may have a token anywhere after its scheme."""
    return target.partition("://")[0]


def _map_texts(data: Any, change: Callable[[str], str], name: str = "", is_own: bool = False) -> Any:
    """`is_own` says that pg_mend wrote the documents here: those of an alert, or of an audit entry."""
    if data is None or name in _TO_RUN:
        return data
    if name == "target" and isinstance(data, str):
        data = target_in_words(data)
    if name in _DOCUMENTS:
        if not isinstance(data, Unreadable):
            data = json_text(_without_secret_parts(data, change), ensure_ascii=False)
        return change(
            _TARGETS.sub(lambda found: _AFTER_SCHEME.sub("***", found[0]), data) if is_own else data
        )
    if isinstance(data, dict):
        is_own = is_own or data.get("queue") == "mend.alerts" or "audit_id" in data
        copy: dict[str, Any] = {}
        for key, value in data.items():
            shown = change(key)
            while shown in copy:  # two keys may differ only in their secrets
                shown += " "
            copy[shown] = _map_texts(value, change, key, is_own)
        return copy
    if isinstance(data, list):
        return [_map_texts(value, change, is_own=is_own) for value in data]
    return change(data) if isinstance(data, str) else data


def _without_secret_parts(document: Any, mask: Callable[[str], str], depth: int = 0) -> Any:
    """Hides each list or object under a secret's name, where `mend.mask` looks only for a single value."""
    if depth > 50 or not isinstance(document, dict | list):
        return document
    if isinstance(document, list):
        return [_without_secret_parts(value, mask, depth + 1) for value in document]
    kept = {}
    for name, value in document.items():
        is_secret = isinstance(value, dict | list) and "***" in mask(json.dumps({name: "x"}))
        kept[name] = "***" if is_secret else _without_secret_parts(value, mask, depth + 1)
    return kept
