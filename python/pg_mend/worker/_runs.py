"""One run of a sweep."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from decimal import Decimal
from time import sleep
from typing import Any

from psycopg import OperationalError

from ..client._client import Amount, Interval
from ..client._connections import Pool
from ..client._sync import now
from ..rows import Claimed, RunStats, load
from ._process import Heartbeat, in_background, log, on_signals, own_client
from ._task import PutBack, Task


class Item(Task):
    """A row of the source, in `payload`. Its `with` block completes it, or records and swallows an error."""

    result: Any = None
    _is_started = _has_failed = False
    _run: "Run | None" = None

    def __enter__(self) -> "Item":
        self._is_started = True
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if error is None:
            now(self._complete(self.result))
        elif isinstance(error, Exception):
            self._has_failed = True
            now(self._fail(error))
        if self._run and self.cost is not None and not self._is_charged:
            self._run._charge(self.cost, was_reserved=self._is_lost)
        return isinstance(error, Exception | PutBack)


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
        self.client, self._batch = own_client(source), batch
        self._start = {"queue": queue, "budget": budget, "item_cost": item_cost, "time_limit": time_limit}
        self._start |= more

    def __enter__(self) -> "Run":
        with ExitStack() as stack:
            stack.callback(self.client.close)
            if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:  # which would skip __exit__
                stack.enter_context(on_signals(lambda number, _: sys.exit(128 + number), signal.SIGTERM))
            self.run_id = self.client.value("start_run", **self._start)
            self._heartbeat = Heartbeat()
            stack.enter_context(in_background(lambda _: self._heartbeat.renew(self.client)))
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self._cleanup:
            try:
                self.client.close()  # an idle connection may have been cut during a long item
                [row] = self.client.call("finish_run", run_id=self.run_id, interrupted=error is not None)
                self.stats = load(RunStats, row)
            except Exception as cause:
                if error is None:
                    raise
                log.error("could not finish run %s: %s", self.run_id, cause)

    def __iter__(self) -> Iterator[Item]:
        while batch := self._next_batch():
            for claimed in batch:
                self._heartbeat.hold(claimed)
            for done, claimed in enumerate(batch, 1):
                item = Item(self.client, claimed)
                item._run = self
                if now(item._fail_if_unreadable()):
                    self._heartbeat.drop(claimed)
                    continue
                yield item
                if not item._is_started:
                    raise RuntimeError("work on each item inside `with item:`, which records its outcome")
                self._heartbeat.drop(claimed)
                if item._has_failed and done < len(batch) and self._is_stopped():
                    self._give_back(batch[done:])
                    break

    def count(self, counter: str, amount: Amount = 1) -> None:
        try:
            self.client.call("add_count", run_id=self.run_id, counter=counter, amount=amount)
        except OperationalError as error:  # no reason to fail an item that has been paid for
            log.warning("could not count %s: %s", counter, error)

    def _next_batch(self) -> list[Claimed]:
        while not (rows := self.client.call("next_items", run_id=self.run_id, max_items=self._batch)):
            wait = self.client.value("run_wait", run_id=self.run_id)
            if wait is None:
                break
            sleep(wait.total_seconds())
        return [load(Claimed, row) for row in rows]

    def _give_back(self, unstarted: list[Claimed]) -> None:
        for claimed in unstarted:
            self._heartbeat.drop(claimed)
        self.client.release(unstarted)

    def _charge(self, cost: Amount, was_reserved: bool) -> None:
        """Never raises. An item that lost its lease has been charged `item_cost` already."""
        try:
            paid = Decimal(str(self._start["item_cost"] or 0)) if was_reserved else 0
            self.client.call("add_cost", run_id=self.run_id, cost=max(Decimal(str(cost)) - paid, Decimal(0)))
        except Exception as cause:
            log.error("run %s: could not record a cost: %s", self.run_id, cause)

    def _is_stopped(self) -> bool:
        with suppress(Exception):
            [row] = self.client.view("run_stats", run_id=self.run_id)
            return row["stop_reason"] in ("auth", "quota", "rate_limited")
        return False
