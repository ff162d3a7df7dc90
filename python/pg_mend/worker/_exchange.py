"""The one statement of a worker's turn: `mend.exchange`, which reports outcomes and claims tasks."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cache, partial
from typing import Any, NamedTuple

from psycopg.rows import tuple_row

from ..client import Client
from ..client._client import call_text, executor_of
from ..client._sync import run_sync
from ..client._values import to_arguments
from ..rows import Claimed, Row
from ._attempt import Attempt, log_failure, log_lost_lease

# The array of mend.exchange for each argument of mend.fail that describes an error.
_DETAILS = {
    "message": "messages",
    "error_type": "error_types",
    "traceback": "tracebacks",
    "code": "codes",
    "http_status": "http_statuses",
    "retry_after": "retry_afters",
    "class_": "classes",
}
# The columns are named, because a prepared statement fails once an upgrade has changed its result.
_COLUMNS = "task_id, token, key, payload, attempt, nullif(checkpoints, '{}'), org, site, lease, outcome"


class Report(NamedTuple):
    """How a handler ended, ready to be sent: with a `result`, or with an `error` and its `details`."""

    attempt: Attempt
    queue: str
    result: Any = None
    result_json: str | None = None
    error: BaseException | None = None
    details: Row | None = None

    def postpone(self) -> None:
        """Leaves it to the attempt's own calls, which also deal with a result or detail that is refused."""
        attempt, error = self.attempt, self.error
        attempt.postponed = (
            partial(attempt.complete, self.result) if error is None else partial(attempt.fail, error)
        )


def exchange(
    client: Client, worker: str, reports: Sequence[Report], queue: str, max_tasks: int
) -> tuple[list[Claimed], bool]:
    """Returns the new leases, and whether the queue may have more. A locked task's report is postponed."""
    values = {"queue": queue, "max_tasks": str(max_tasks), "worker": worker} | _arrays(reports)
    query = executor_of(client).query(_statement(*values), values, is_frequent=True, row_factory=tuple_row)
    claimed, news, should_claim_again = [], {}, False
    for task_id, token, key, payload, attempt, steps, org, site, lease, outcome, again in run_sync(query):
        if token is None:
            news[task_id] = outcome
        else:
            claimed.append(Claimed(task_id, token, key, payload, attempt, steps or {}, org, site, lease))
        should_claim_again = again
    for report in reports:
        outcome = news.get(task_id := report.attempt.claimed.task_id)
        if outcome == "locked":
            report.postpone()
        elif outcome == "lease_lost":
            log_lost_lease(task_id)
        elif report.error is not None:
            log_failure(task_id, report.error, outcome or "waiting")
    return claimed, should_claim_again or len(claimed) == max_tasks


@cache
def _statement(*arguments: str) -> str:
    return f"select {_COLUMNS}, mend.should_claim_again() from {call_text('exchange', arguments)}"


def _arrays(reports: Sequence[Report]) -> Row:
    """Leaves out each array that has only nulls, since some send the whole batch down a slower path."""
    arrays: Row = {}
    if done := [report for report in reports if report.details is None]:
        arrays |= _leases("done", done)
        if any(results := [report.result_json for report in done]):
            arrays["results"] = results
    if failed := [report for report in reports if report.details is not None]:
        arrays |= _leases("failed", failed)
        for name, array in _DETAILS.items():
            column = [report.details.get(name) for report in failed if report.details]
            if column.count(None) < len(column):
                arrays[array] = [_in_seconds(value) for value in column]
    return arrays


def _leases(kind: str, reports: list[Report]) -> Row:
    """Ids and tokens are written as array literals here, which is several times quicker than psycopg."""
    leases = [report.attempt.claimed for report in reports]
    arrays: Row = {
        f"{kind}_ids": "{" + ",".join([str(lease.task_id) for lease in leases]) + "}",
        f"{kind}_tokens": "{" + ",".join([str(lease.token) for lease in leases]) + "}",
    }
    costs = [report.attempt.cost for report in reports]
    return arrays | to_arguments({f"{kind}_costs": costs}) if costs.count(None) < len(costs) else arrays


def _in_seconds(value: Any) -> Any:
    """An array has one type, so a wait and a number both go as text."""
    if value is None or isinstance(value, str):
        return value
    return to_arguments({"": value.total_seconds() if isinstance(value, timedelta) else value})[""]
