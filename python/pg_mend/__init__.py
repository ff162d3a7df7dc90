"""Failure recovery inside PostgreSQL.

The package has four parts, and each imports only those before it: `client` calls the SQL functions, `worker`
runs handlers and sweeps, `web` is the web page, and `cli` is the command pg-mend. They share the exceptions
in `errors` and `report` and the dataclasses in `rows`. A failure is stored with its exception's module and
name, which users' rules may match, so those exceptions must stay in their modules.
"""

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
from .worker import Item, Run, Task, Worker

__all__ = [
    "AsyncClient", "BadArgument", "Cancel", "Claimed", "Client", "Failure", "Item", "LeaseLost",
    "LimitExceeded", "MendError", "NotFound", "NotPermitted", "Outcome", "Run", "RunStats", "SchemaError",
    "Summary", "Task", "Unreadable", "Worker", "WrongState",
]  # fmt: skip
