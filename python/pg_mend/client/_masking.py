"""Keeps secrets out of what a person is shown, by the command or the web page."""

import json
from collections.abc import Callable
from typing import Any

from ._client import Client, executor_of
from ._sync import run_sync

# A user's JSON is masked as one text, since a name such as "password" is what marks the value beside it.
_DOCUMENTS = ("payload", "result")
# These are written by pg_mend for a person to run, and would not work with a part missing.
_TO_RUN = ("statement", "command")
_MASK = "select mend.mask(raw) as shown from unnest(%(texts)s::text[]) with ordinality t (raw, n) order by n"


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
        shown |= dict(zip(unknown, (row["shown"] for row in rows), strict=True))
        unknown.clear()


def target_in_words(target: str) -> str:
    """An escalation target that is a service's URL may have a token anywhere after its scheme."""
    return target.partition("://")[0]


def _map_texts(data: Any, change: Callable[[str], str], name: str = "") -> Any:
    if data is None or name in _TO_RUN:
        return data
    if name == "target" and isinstance(data, str):
        data = target_in_words(data)
    if name in _DOCUMENTS:
        return change(json.dumps(_without_secret_parts(data, change), ensure_ascii=False))
    if isinstance(data, dict):
        return {key: _map_texts(value, change, key) for key, value in data.items()}
    if isinstance(data, list):
        return [_map_texts(value, change) for value in data]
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
