"""The templates' filters, which say pg_mend's values in everyday words."""

import re
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import Any

from flask import g

from ..client._masking import target_in_words
from ..rows import time_from_json

# For each state of a task, an incident, a step or a run: its words, and the tone of its badge.
_STATES = {
    "waiting": ("Waiting", "plain"),
    "running": ("Running", "busy"),
    "recovering": ("Being repaired", "busy"),
    "compensating": ("Being undone", "warn"),
    "dead": ("Needs a person", "bad"),
    "succeeded": ("Succeeded", "good"),
    "resolved": ("Resolved", "good"),
    "wontfix": ("Won't fix", "plain"),
    "cancelled": ("Cancelled", "plain"),
    "open": ("Needs a person", "bad"),
    "acknowledged": ("Someone is on it", "warn"),
    "retrying": ("Being retried", "busy"),
    "queued": ("In line for a retry", "busy"),
    "closed": ("Closed", "good"),
    "success": ("Succeeded", "good"),
    "partial_success": ("Partly done", "warn"),
    "failed": ("Failed", "bad"),
    "abandoned": ("Never finished", "bad"),
    "done": ("Done", "good"),
    "pending": ("To be undone", "warn"),
    "undoing": ("Being undone", "warn"),
    "stuck": ("Its undo failed", "bad"),
    "undone": ("Undone", "plain"),
    "skipped": ("Stays done", "warn"),
}
_HOLDS = {
    "pause": "Paused",
    "breaker": "Held off, since a service keeps failing",
    "limit": "At its limit",
    "budget": "Out of retries for now",
    "auth": "Stopped, since its credentials were refused",
    "quota": "Stopped, since its quota is used up",
    "rate_limited": "Asked to slow down",
    "trial": "Waiting for a worker to take a retried row",
}
_CLASSES = {
    "transient": "Usually passes",
    "timeout": "Timed out",
    "unknown": "Unfamiliar error",
    "rate_limited": "Too many requests",
    "auth": "Credentials refused",
    "quota": "Quota used up",
    "permanent": "Will not pass by itself",
}
_ACTS = {"redrive": "Retry", "auto_redrive": "Automatic retry", "cancel_redrive": "Stop retrying"}
_JSON_PART = re.compile(r'("(?:[^"\\]|\\.)*"?|\[\]|\{\})|([\[{])|([\]}])|, ')
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def count_of(count: int | None, noun: str) -> str:
    return f"{count or 0:,} {noun}{'s' * (count != 1)}"


def _number(value: Any) -> str:
    """A fraction keeps six digits after its leading zeros, so that no amount reads as nothing."""
    whole, _, fraction = f"{Decimal(str(value or 0)):,f}".partition(".")
    fraction = fraction[: len(fraction) - len(fraction.lstrip("0")) + 6].rstrip("0")
    return f"{whole}.{fraction:0<2}" if fraction else whole


def _moment(value: datetime | str) -> datetime:
    return (time_from_json(value) if isinstance(value, str) else value).astimezone(timezone.utc)


def _span(length: timedelta) -> str:
    seconds = abs(length.total_seconds())
    unit, size = next(((u, s) for u, s in _UNITS if seconds >= 2 * s or seconds == s), _UNITS[-1])
    return count_of(round(seconds / size), unit)


def _ago(value: datetime | str) -> str:
    age = g.now - _moment(value)
    if abs(age) < timedelta(seconds=5):
        return "just now"
    return f"{_span(age)} ago" if age > timedelta() else f"in {_span(age)}"


def _indented(document: str) -> str:
    """Only adds white space, so every value stays as written, even if masking has left no valid JSON."""
    depth = 0

    def lay_out(part: re.Match[str]) -> str:
        nonlocal depth
        kept, opening, closing = part.groups()
        depth += bool(opening) - bool(closing)
        line = "\n" + "  " * min(depth, 30)
        return kept or (line + closing if closing else (opening or ",") + line)

    return _JSON_PART.sub(lay_out, document)


def _for_the_page(sentence: str) -> str:
    """One of pg_mend's own sentences, with the page's word for a redrive and no advice to call SQL."""
    return re.sub(r" (Call |; see )mend\.\w+\.$", "", sentence).replace(" redrive", " retry")


FILTERS: dict[str, Any] = {
    "act": lambda name: _ACTS.get(name, name.replace("_", " ").capitalize()),
    "ago": _ago,
    "count_of": count_of,
    "error_class": lambda name: _CLASSES.get(name, name),
    "for_the_page": _for_the_page,
    "hold": lambda kind: _HOLDS.get(kind, kind),
    "indented": _indented,
    "moment": _moment,
    "number": _number,
    "span": _span,
    "state_of": lambda task: "queued" if task["awaits_redrive"] else task["state"],
    "state": lambda state: _STATES.get(state, (state, "plain")),
    "target": target_in_words,
}
