"""Failure recovery inside PostgreSQL."""

from .client import AsyncClient, Client
from .errors import (
    BadArgument,
    LeaseLost,
    LimitExceeded,
    MendError,
    NotFound,
    NotPermitted,
    SchemaError,
    WrongState,
)
from .report import Cancel, Failure
from .rows import Claimed, Outcome, RunStats, Summary, Unreadable
from .runs import Item, Run
from .task import Task
from .worker import Worker

__all__ = [
    "AsyncClient", "BadArgument", "Cancel", "Claimed", "Client", "Failure", "Item", "LeaseLost",
    "LimitExceeded", "MendError", "NotFound", "NotPermitted", "Outcome", "Run", "RunStats", "SchemaError",
    "Summary", "Task", "Unreadable", "Worker", "WrongState",
]  # fmt: skip
