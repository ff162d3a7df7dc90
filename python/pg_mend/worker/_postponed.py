"""Outcomes that could not be reported, because another transaction had their task locked."""

from collections.abc import Callable
from time import monotonic

from ..client import Client
from ..client._sync import run_sync
from ._attempt import Attempt

RETRY_EVERY = 0.2
_MAX_BATCH = 10000


class Postponed:
    """Keeps them out of the way of other tasks. The owner renews their leases until `on_reported`."""

    def __init__(self, client: Client, on_reported: Callable[[Attempt], None]) -> None:
        self._client, self._on_reported = client, on_reported
        self._attempts: list[Attempt] = []
        self._retry_at = 0.0

    def __len__(self) -> int:
        return len(self._attempts)

    def add(self, attempt: Attempt) -> None:
        """Takes any attempt that is over. One that has been reported already is passed on at once."""
        if attempt.postponed:
            self._attempts.append(attempt)
        else:
            self._on_reported(attempt)

    def retry(self) -> None:
        """Asks in one call which of the tasks are free, however many are not, and reports those."""
        if not self._attempts or monotonic() < self._retry_at:
            return
        free = unlocked(self._client, self._attempts[:_MAX_BATCH])
        self._attempts = [attempt for attempt in self._attempts if attempt not in free]
        for attempt in free:
            run_sync(attempt.report_postponed(self._client))
            self.add(attempt)
        self._retry_at = monotonic() + RETRY_EVERY


def unlocked(client: Client, attempts: list[Attempt]) -> set[Attempt]:
    rows = client.call("try_lock", task_ids=[attempt.claimed.task_id for attempt in attempts])
    ids = {row["try_lock"] for row in rows}
    return {attempt for attempt in attempts if attempt.claimed.task_id in ids}
