"""The loop behind one call of `Worker.run`. In each turn, one call reports outcomes and fills the free slots.

The loop has a thread of its own. Handlers run on other threads, and one more renews leases and listens for
new tasks. They all reach the loop through its `Inbox`, but for the short cut of `_after_handlers`.
"""

import math
import os
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import cache, partial
from queue import Empty, SimpleQueue
from threading import Event, Lock
from time import monotonic, sleep
from typing import Any

from psycopg import sql
from psycopg.errors import DeadlockDetected, LockNotAvailable, QueryCanceled

from ..client import Client
from ..client._client import executor_of
from ..client._connections import time_limit
from ..client._sync import run_sync
from ..errors import is_transient
from ._attempt import EXITS, Attempt, LeaveHandler, first_leaf
from ._exchange import Report, exchange
from ._handlers import Handler, report_of_error, run_handler
from ._postponed import RETRY_EVERY, Postponed, unlocked
from ._process import Heartbeat, in_background, log, log_outage
from ._ready_queues import ReadyQueues
from ._runners import AsyncRunner, ThreadRunner, is_async
from ._task import Task

_MAX_HUNG = 100
_MAX_BATCH = 1000
# Seconds, as the process exits: for a step that has just ended to be reported, and then until the task of one
# that has not may run again, by when its thread has gone.
_TIME_TO_REPORT, _TIME_TO_EXIT = 0.5, 5
_SHARED_LIMITS = "select guards from mend.limits where concurrency is not null and cardinality(guards) > 1"
# Errors after which a smaller call may work, although they are transient.
_TOO_MUCH_AT_ONCE = QueryCanceled, DeadlockDetected, LockNotAvailable


@dataclass(frozen=True)
class Settings:
    """The worker's attributes of these names, as they were when `run` was called."""

    name: str
    concurrency: int
    poll_interval: float
    grace: float
    timeout: float


class Inbox:
    """The loop's messages, and the time by which it must stop. A signal handler may use it."""

    def __init__(self) -> None:
        self.stop_by = math.inf
        self.was_asked_to_stop = False  # by a signal or `Worker.stop`, and not by a handler's exit
        # The attempts whose handlers have ended, each with its report unless it has made that itself.
        self.ended: deque[tuple[Attempt, Report | None]] = deque()
        self._messages: SimpleQueue[str | None] = SimpleQueue()

    def put(self, queue: str | None = None) -> None:
        """Wakes the loop, and names a queue that may have work."""
        self._messages.put(queue)

    def take_all(self, timeout: float) -> list[str | None]:
        """Waits up to `timeout` seconds for a message, and returns all that there are."""
        try:
            messages = [self._messages.get(timeout=max(timeout, 0))]
        except Empty:
            return []
        while self.has_messages():
            messages.append(self._messages.get())
        return messages

    def has_messages(self) -> bool:
        return not self._messages.empty()

    def stop(self, grace: float) -> None:
        self.stop_by = min(self.stop_by, monotonic() + grace)
        self.put(None)

    def is_stopping(self) -> bool:
        return self.stop_by < math.inf


class WorkerLoop:
    def __init__(
        self,
        client: Client,
        handlers: Mapping[str, Handler],
        hooks: Sequence[Callable[[Task], Any]],
        settings: Settings,
        inbox: Inbox,
    ) -> None:
        self._client, self._handlers, self._hooks = client, handlers, hooks
        self._settings, self._inbox = settings, inbox
        self.error: BaseException | None = None  # for `Worker.run` to raise
        self._running: dict[Attempt, str] = {}  # those that have a slot, with their queues
        self._reports: list[Report] = []  # those that are still to be sent
        self._lost_at: dict[Attempt, float] = {}  # when the loop first saw a running one without its lease
        self._hung: set[Attempt] = set()  # their threads still run, but they have lost their slots
        self._ready = ReadyQueues({queue: handler.priority for queue, handler in handlers.items()})
        self._heartbeat = Heartbeat()
        self._postponed = Postponed(client, lambda attempt: self._heartbeat.remove(attempt.claimed))
        self.is_lingering = False  # the worker has stopped, but for steps that are still running
        self._exit_at = math.inf
        self._runners: dict[str, ThreadRunner | AsyncRunner] = {}
        # The loop's thread holds this lock except while it waits for a message.
        self._lock, self._is_waiting, self._pid = Lock(), False, os.getpid()

    def is_busy(self) -> bool:
        return bool(self._running or self._reports or self._postponed)

    def prepare_for_exit(self) -> None:
        self._exit_at = monotonic() + _TIME_TO_REPORT

    def run(self, channels: dict[str, str], drain: bool) -> None:
        """`channels` maps each LISTEN channel to its queue."""
        try:
            with self._lock, self._client as client, ExitStack() as stack:
                runner = cache(lambda kind: stack.enter_context(closing(kind(client, self._after_handlers))))
                for queue, handler in self._handlers.items():
                    self._runners[queue] = runner(AsyncRunner if is_async(handler.function) else ThreadRunner)
                stack.enter_context(in_background(partial(self._renew_and_listen, {} if drain else channels)))
                stack.callback(self._wind_down)
                self._loop(drain)
        except BaseException as error:
            self.error = error

    def _loop(self, drain: bool) -> None:
        inbox, settings, poll_at = self._inbox, self._settings, 0.0
        while monotonic() < inbox.stop_by and (self.is_busy() or not inbox.is_stopping()):
            has_no_work = not (self._running or self._reports)
            polls_all_queues = monotonic() >= poll_at or (drain and has_no_work)
            was_idle = polls_all_queues and has_no_work
            try:
                if polls_all_queues:
                    self._ready.add_all()
                    self._abandon_hung()
                    self._read_limits()
                    poll_at = monotonic() + settings.poll_interval
                self._turn()
                if drain and was_idle and not self.is_busy():
                    return
            except Exception as error:
                if is_transient(error):
                    log_outage(error)
                    sleep(min(settings.poll_interval, 1))
                else:
                    self.error = error
                    inbox.stop(0 if inbox.is_stopping() else settings.grace)
                poll_at = 0
            if self.is_busy() or not (drain or inbox.is_stopping()):
                timeout = min(poll_at, inbox.stop_by) - monotonic()
                self._read_inbox(min(timeout, RETRY_EVERY) if self._postponed else timeout)

    def _read_inbox(self, timeout: float) -> None:
        self._is_waiting = True
        self._lock.release()
        messages = self._inbox.take_all(timeout)
        self._is_waiting = False
        self._lock.acquire()
        for queue in filter(None, messages):
            self._ready.add(queue)
        self._collect_ended()

    def _after_handlers(self, is_idle: bool) -> None:
        """A runner calls this when handlers have ended, and says if its thread has nothing else to do.

        If no handler is left running, that thread makes the next exchange itself, since to wake the loop and
        be woken by it costs a fifth of a turn. A child that a handler has forked must not.
        """
        if is_idle and os.getpid() == self._pid and self._lock.acquire(blocking=False):
            try:
                if self._is_waiting and self._took_short_cut():
                    return
            finally:
                self._lock.release()
        self._inbox.put()

    def _took_short_cut(self) -> bool:
        """False if something is left for the loop, such as an error, which it will then meet itself."""
        inbox, slots = self._inbox, self._settings.concurrency
        if inbox.is_stopping() or inbox.has_messages() or len(inbox.ended) < len(self._running):
            return False
        self._collect_ended()
        if self._running or not self._ready or len(self._reports) > _MAX_BATCH:
            return False
        try:
            self._exchange(len(self._reports), *self._ready.next(min(slots, _MAX_BATCH)))
        except Exception as error:
            if is_transient(error):
                log_outage(error)
            return False
        return len(self._running) == slots and not self._postponed

    def _collect_ended(self) -> None:
        while self._inbox.ended:
            attempt, report = self._inbox.ended.popleft()
            self._hung.discard(attempt)
            if queue := self._running.pop(attempt, None):
                self._ready.add_after_task(queue)
            if report:
                self._reports.append(report)
            else:
                self._postponed.add(attempt)

    def _read_limits(self) -> None:
        if len(self._handlers) > 1:
            rows = run_sync(executor_of(self._client).query(_SHARED_LIMITS, {}, is_frequent=True))
            self._ready.note_limits([row["guards"] for row in rows])

    def _turn(self) -> None:
        """Sends the reports and fills the free slots, in one call unless a queue comes up short."""
        self._postponed.retry()
        missed = None
        while self._ready and not self._inbox.is_stopping():
            if not (free := self._settings.concurrency - len(self._running)):
                break
            if len(self._reports) > _MAX_BATCH:
                self._report(_MAX_BATCH)
                continue
            queue, max_tasks = self._ready.next(min(free, _MAX_BATCH))
            try:
                self._exchange(len(self._reports), queue, max_tasks)
            except Exception as error:
                if self._reports and not _is_outage(error):
                    self._report(len(self._reports))  # apart from the claim, since either may be at fault
                elif isinstance(error, _TOO_MUCH_AT_ONCE):  # the other queues go on
                    self._ready.note_claim(queue, 0, may_have_more=False)
                    missed = error
                else:
                    raise
        while self._reports:
            self._report(min(len(self._reports), _MAX_BATCH))
        if missed and not self._running:
            raise missed  # so that a drain does not take the queue for empty
        if missed:
            log_outage(missed)

    def _report(self, count: int) -> None:
        """Sends the first reports. A refused batch is halved, so that a bad one fails only its own task."""
        try:
            self._exchange(count, self._reports[0].queue, 0)
        except Exception as error:
            if _is_outage(error) or (count == 1 and is_transient(error)):
                raise
            if count > 1:
                self._report(count // 2)
                self._report(count - count // 2)
            else:
                (report := self._reports[0]).postpone()
                run_sync(report.attempt.report_postponed(self._client))
                self._postponed.add(self._reports.pop(0).attempt)

    def _exchange(self, count: int, queue: str, max_tasks: int) -> None:
        """Sends the first `count` reports, and starts the tasks that come back."""
        reports = self._reports[:count]
        leases, may_have_more = exchange(self._client, self._settings.name, reports, queue, max_tasks)
        for report in reports:
            self._postponed.add(report.attempt)
        del self._reports[:count]
        if max_tasks:
            self._ready.note_claim(queue, len(leases), may_have_more)
        if leases:
            runner = self._runners[queue]
            attempts = [Attempt(runner.client, claimed, self._inbox.is_stopping) for claimed in leases]
            for attempt in attempts:
                self._heartbeat.add(attempt.claimed)
                self._running[attempt] = queue
            runner.start(partial(self._handle, queue), attempts)

    def _abandon_hung(self) -> None:
        """Free the slots of handlers that run on without a lease."""
        now, lost = monotonic(), [a for a in self._running if a.claimed not in self._heartbeat]
        self._lost_at = {attempt: self._lost_at.get(attempt, now) for attempt in lost}
        for attempt, lost_at in self._lost_at.items():
            if lost_at + self._settings.grace <= now:
                task_id = attempt.claimed.task_id
                log.warning("task %s: its handler runs on without a lease, and loses its slot", task_id)
                if not self._runners[self._running.pop(attempt)].cancel(attempt):
                    self._hung.add(attempt)
        if len(self._hung) > _MAX_HUNG and not self._inbox.is_stopping():
            raise RuntimeError(f"over {_MAX_HUNG} handlers hang, so the worker must be restarted")

    def _wind_down(self) -> None:
        """Release the unfinished tasks. One with a step running is kept until that, or the process, ends.

        Neither a thread nor what a coroutine has started can be stopped, and another worker would do the
        step a second time beside it.
        """
        self._inbox.stop(0)
        for attempt in self._running:
            attempt.is_past_grace = True
        while True:
            self._read_inbox(0.1 if self.is_lingering else 0)
            is_exiting = monotonic() > self._exit_at
            in_steps = {a for a in self._running if a.calls and a.claimed in self._heartbeat}
            try:
                self._turn()
                self._release([attempt for attempt in self._running if attempt not in in_steps])
                for attempt in in_steps if is_exiting else ():
                    self._running.pop(attempt, None)
                    statement = attempt.unless_locked("defer", delay=_TIME_TO_EXIT)
                    run_sync(executor_of(self._client).query(*statement))
            except Exception as error:
                log.warning("could not release the unfinished tasks: %s", error)
            if is_exiting or not in_steps:
                break
            if not self.is_lingering:
                log.warning("%s tasks stay leased until their steps end or the process exits", len(in_steps))
            self.is_lingering = True
        if left := len(self._running) + len(self._reports) + len(self._postponed):
            log.warning("%s tasks are left for their leases to run out", left)
        self._running.clear()

    def _release(self, attempts: list[Attempt]) -> None:
        """Leaves those whose tasks are locked, since a wait for one would keep back all the rest."""
        if attempts and (free := unlocked(self._client, attempts)):
            log.warning("released %s unfinished tasks", self._client.release([a.claimed for a in free]))
            for attempt in free:
                self._heartbeat.remove(attempt.claimed)
                self._runners[self._running.pop(attempt)].cancel(attempt)

    async def _handle(self, queue: str, attempt: Attempt) -> None:
        """Runs on the handler's thread.

        For a synchronous handler it never suspends, and runs with no event loop; see client/_sync.py.
        """
        report = None
        try:
            report = await run_handler(self._handlers[queue], self._hooks, attempt, queue)
        except LeaveHandler:
            pass
        except BaseException as error:
            attempt.end_if_forked(error)
            if not isinstance(first_leaf(error), EXITS):
                report = await report_of_error(attempt, queue, error)
            elif attempt in self._running:  # otherwise the loop has abandoned it, and cancelled it itself
                await self._stop_for_exit(attempt, error)
        self._inbox.ended.append((attempt, report))

    async def _stop_for_exit(self, attempt: Attempt, error: BaseException) -> None:
        log.warning("task %s raised %s, so the worker stops", attempt.claimed.task_id, type(error).__name__)
        self._inbox.stop(self._settings.grace)
        if self._inbox.was_asked_to_stop:
            with suppress(LeaveHandler, Exception):
                await attempt.defer(0)
        else:
            await attempt.fail(error, is_exit=True)

    def _renew_and_listen(self, channels: dict[str, str], ended: Event) -> None:
        """Keeps one connection, so that busy handlers cannot hold up the renewals by emptying the pool.

        It is closed at the end, since a pool must not lend out a connection that still listens.
        """
        with self._client.connection() as conn, closing(conn):
            conn.autocommit = True
            for name, queue in channels.items():
                with time_limit(conn, self._settings.timeout):
                    conn.execute(sql.SQL("listen {}").format(sql.Identifier(name)), prepare=False)
                self._inbox.put(queue)  # tasks may have been enqueued while nobody listened
            client = Client(executor_of(self._client).bound_to(conn))
            while not ended.wait(0 if channels else 0.1):
                self._heartbeat.renew(client)
                for notice in conn.notifies(timeout=0.1 if channels else 0):
                    self._inbox.put(channels.get(notice.channel))


def _is_outage(error: Exception) -> bool:
    return is_transient(error) and not isinstance(error, _TOO_MUCH_AT_ONCE)
