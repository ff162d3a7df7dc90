"""The rows that the SQL functions return. The SQL reference describes each column."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, TypeVar

Row = dict[str, Any]
T = TypeVar("T")


def load(kind: type[T], row: Row) -> T:
    """Leaves out the columns that a newer schema has added. The field `class_` is the column `class`."""
    return kind(*(row[field.rstrip("_")] for field in kind.__annotations__))


class Unreadable(str):
    """The text of JSON that Python cannot parse: a number is too long, or the nesting too deep."""


@dataclass(frozen=True)
class Claimed:
    task_id: int
    token: int
    key: str | None
    payload: Any
    attempt: int
    checkpoints: dict[str, Any]
    org: str | None
    site: str | None
    lease: timedelta


@dataclass(frozen=True)
class Outcome:
    task_id: int
    state: str
    class_: str
    attempt: int
    retry_at: datetime | None
    escalation_level: int


@dataclass(frozen=True)
class RunStats:
    run_id: int
    job: str
    environment: str | None
    status: str
    started_at: datetime
    finished_at: datetime | None
    succeeded: int
    failed: int
    skipped_budget: int
    cost: Decimal
    counters: dict[str, float]
    stop_reason: str | None


@dataclass(frozen=True)
class Summary:
    waiting: int
    running: int
    recovering: int
    compensating: int
    dead: int
    escalated: int
    succeeded: int
    resolved: int
    wontfix: int
    cancelled: int
    by_target: dict[str, int]


def time_from_json(text: str) -> datetime:
    """PostgreSQL drops a fraction's trailing zeros, without which Python 3.10 cannot parse it."""
    return datetime.fromisoformat(re.sub(r"\.\d+", lambda fraction: fraction[0].ljust(7, "0"), text))
