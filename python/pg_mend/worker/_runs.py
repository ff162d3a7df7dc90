"""`Run`, which is one run of a sweep, and the `Item`s that it yields."""

import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, suppress
from time import sleep
from typing import Any, NoReturn

from psycopg import OperationalError

from ..client._client import executor_of
from ..client._connections import Pool
from ..client._sync import run_sync
from ..client._values import Amount, Interval
from ..errors import LeaseLost
from ..rows import Claimed, Row, RunStats, Unreadable, load
from ._attempt import EXITS, FAILURES, Attempt, LeaveHandler, State, unreadable_payload
from ._postponed import RETRY_EVERY, Postponed
from ._process import Heartbeat, committing_client, in_background, log, on_signals
from ._steps import settle
from ._task import Task

_NEXT_ITEMS = "select * from mend.next_items(%(run_id)s::bigint, %(batch)s::integer)"
_SHOULD_STOP = "select mend.should_stop_batch(%(run_id)s::bigint) as should_stop"


class _Terminated(SystemExit):
    """Raised for SIGTERM, and so no fault of the item that it interrupts."""


def _terminate(number: int, _: object) -> NoReturn:
    raise _Terminated(128 + number)


def _was_asked_to_stop(error: BaseException) -> bool:
    """Where the program handles SIGTERM itself, any SystemExit may have come from that handler."""
    handler = signal.getsignal(signal.SIGTERM)
    may_be_signal = isinstance(error, SystemExit) and callable(handler) and handler is not _terminate
    return may_be_signal or isinstance(error, _Terminated | KeyboardInterrupt)


class Item(Task):
    """A row of the source, in `payload`. Its `with` block completes it, or records and swallows an error."""

    result: Any = None

    def __init__(self, attempt: Attempt, on_exit: Callable[[Attempt], None]) -> None:
        super().__init__(attempt)
        self._on_exit = on_exit

    def __enter__(self) -> "Item":
        self._attempt.start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        try:
            run_sync(settle(self._attempt, error))
        except (LeaveHandler, Exception) as raised:
            error = error if error and not isinstance(error, Exception) else raised
        if error is None:
            run_sync(self._attempt.complete(self.result))
        elif isinstance(error, Exception):
            run_sync(self._attempt.fail(error))
        elif isinstance(error, EXITS):
            self._attempt.end_if_forked(error)
            if not _was_asked_to_stop(error):
                run_sync(self._attempt.fail(error, is_exit=True))
        self._on_exit(self._attempt)
        return isinstance(error, Exception | LeaveHandler)

    def _run(self, work: Coroutine[Any, Any, Any]) -> Any:
        # After the item's block nothing would catch LeaveHandler, so it gets an ordinary exception.
        if self._attempt.postponed or self._attempt.state in (State.COMPLETED, State.CANCELLED, *FAILURES):
            work.close()
            raise LeaseLost(f"the outcome of task {self.task_id} has been recorded already")
        return super()._run(work)


class Run:
    """Starts with its `with` block, yields items, and has its `stats` once the block has ended."""

    run_id: int
    stats: RunStats

    def __init__(
        self,
        queue: str,
        source: Pool | str = "",
        *,
        budget: Amount | None = None,
        item_cost: Amount | None = None,
        time_limit: Interval | None = None,
        batch: int = 1,
        **more: Any,
    ) -> None:
        self.client, self._batch = committing_client(source), batch
        self._arguments = {"queue": queue, "budget": budget, "item_cost": item_cost, "time_limit": time_limit}
        self._arguments |= more

    def __enter__(self) -> "Run":
        with ExitStack() as stack:
            stack.callback(self.client.close)
            if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:  # the default would skip __exit__
                stack.enter_context(on_signals(_terminate, signal.SIGTERM))
            self.run_id = self.client.value("start_run", **self._arguments)
            self._heartbeat, self._postponed = Heartbeat(), Postponed(self.client, self._on_reported)
            stack.enter_context(in_background(lambda _: self._heartbeat.renew(self.client)))
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self._cleanup:
            try:
                self.client.close()  # an idle connection may have been cut during a long item
                self._report_all_postponed()
                [row] = self.client.call("finish_run", run_id=self.run_id, interrupted=error is not None)
                self.stats = load(RunStats, row)
            except Exception as cause:
                if error is None:
                    raise
                log.error("could not finish run %s: %s", self.run_id, cause)

    def __iter__(self) -> Iterator[Item]:
        while batch := self._next_batch():
            for claimed in batch:
                self._heartbeat.add(claimed)
            for done, claimed in enumerate(batch, 1):
                attempt = Attempt(self.client, claimed)
                if isinstance(claimed.payload, Unreadable):
                    run_sync(attempt.fail(unreadable_payload()))
                    self._postponed.add(attempt)
                    continue
                yield Item(attempt, self._postponed.add)
                if attempt.state is State.CLAIMED:
                    raise RuntimeError("work on each item inside `with item:`, which records its outcome")
                self._postponed.retry()
                if done < len(batch) and self._should_stop():
                    self._release(batch[done:])
                    break

    def count(self, counter: str, amount: Amount = 1) -> None:
        try:
            self.client.call("add_count", run_id=self.run_id, counter=counter, amount=amount)
        except OperationalError as error:  # no reason to fail an item that has been paid for
            log.warning("could not count %s: %s", counter, error)

    def _ask(self, query: str) -> list[Row]:
        values = {"run_id": self.run_id, "batch": self._batch}
        return run_sync(executor_of(self.client).query(query, values, is_frequent=True))

    def _next_batch(self) -> list[Claimed]:
        while not (rows := self._ask(_NEXT_ITEMS)):
            if self._postponed:  # those items may be keeping a slot or some of the budget from the rest
                self._report_all_postponed()
                continue
            wait = self.client.value("run_wait", run_id=self.run_id)
            if wait is None:
                break
            sleep(wait.total_seconds())
        return [load(Claimed, row) for row in rows]

    def _release(self, unstarted: list[Claimed]) -> None:
        for claimed in unstarted:
            self._heartbeat.remove(claimed)
        self.client.release(unstarted)

    def _report_all_postponed(self) -> None:
        while self._postponed:
            sleep(RETRY_EVERY)
            self._postponed.retry()

    def _on_reported(self, attempt: Attempt) -> None:
        self._heartbeat.remove(attempt.claimed)
        self._charge_unrecorded_cost(attempt)

    def _charge_unrecorded_cost(self, attempt: Attempt) -> None:
        """Never raises."""
        recorded = (State.COMPLETED, State.FAILED, State.DEFERRED, State.CANCELLED)
        if (cost := attempt.cost) is None or attempt.state in recorded:
            return  # the calls that lead to these states record the cost themselves
        is_prepaid = attempt.state is State.LOST  # the run has been charged its estimate
        try:
            self.client.call("add_cost", run_id=self.run_id, cost=cost, lease_lost=is_prepaid)
        except Exception as cause:
            log.error("run %s: could not record a cost: %s", self.run_id, cause)

    def _should_stop(self) -> bool:
        with suppress(Exception):
            return bool(self._ask(_SHOULD_STOP)[0]["should_stop"])
        return False
