"""The loop behind one call of `Worker.run`: it claims tasks for the free slots and completes them in batches.

The loop has a thread of its own. Handlers run on other threads, and one more renews leases and listens for
new tasks. They all reach the loop through its `Inbox`.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack, ExitStack, closing, suppress
from dataclasses import dataclass
from functools import cache, partial
from queue import Empty, SimpleQueue
from threading import Event
from time import monotonic, sleep
from typing import Any

from psycopg import sql

from ..client import Client
from ..client._client import executor_of
from ..client._connections import time_limit
from ..client._sync import enter_context, run_sync
from ..client._values import leases_of, to_arguments, to_json
from ..errors import is_transient
from ..rows import Claimed, load
from ._attempt import EXITS, Attempt, LeaveHandler, first_leaf
from ._postponed import RETRY_EVERY, Postponed, unlocked
from ._process import Heartbeat, in_background, log, log_outage
from ._runners import AsyncRunner, ThreadRunner, is_async
from ._steps import Steps
from ._task import Task

# A queue that may have work, an attempt whose handler has ended and its result, or None to wake the loop.
Message = str | tuple[Attempt, Any] | None
_NO_RESULT = object()  # in place of a result, when the attempt has ended and the loop need not complete it
_MAX_HUNG = 100
_MAX_CLAIM = 1000
# Seconds, as the process exits: for a step that has just ended to be reported, and then until the task of one
# that has not may run again, by when its thread has gone.
_TIME_TO_REPORT, _TIME_TO_EXIT = 0.5, 5
_CLAIM = "select *, mend.should_claim_again() from mend.claim(%(queue)s, %(max_tasks)s, %(worker)s)"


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
        self._messages: SimpleQueue[Message] = SimpleQueue()

    def put(self, message: Message) -> None:
        self._messages.put(message)

    def take_all(self, timeout: float) -> Iterator[Message]:
        """Wait up to `timeout` seconds for a message, and yield all that there are."""
        with suppress(Empty):
            yield self._messages.get(timeout=max(timeout, 0))
            while True:
                yield self._messages.get_nowait()

    def stop(self, grace: float) -> None:
        self.stop_by = min(self.stop_by, monotonic() + grace)
        self.put(None)

    def is_stopping(self) -> bool:
        return self.stop_by < math.inf


@dataclass
class _Slot:
    queue: str
    should_claim_again: bool  # what the database said of the claim that filled this slot
    future: Future[None] | None = None  # only an async handler has one, by which it can be cancelled
    lost_at: float = math.inf  # when the loop first saw that the lease was lost


class WorkerLoop:
    def __init__(
        self,
        client: Client,
        handlers: Mapping[str, Callable[[Task], Any]],
        hooks: Sequence[Callable[[Task], Any]],
        settings: Settings,
        inbox: Inbox,
    ) -> None:
        self._client, self._handlers, self._hooks = client, handlers, hooks
        self._settings, self._inbox = settings, inbox
        self.error: BaseException | None = None  # for `Worker.run` to raise
        self._running: dict[Attempt, _Slot] = {}
        self._finished: dict[Attempt, Any] = {}  # with the results that are still to be stored
        self._hung: set[Attempt] = set()  # their threads still run, but they have lost their slots
        self._ready: deque[str] = deque()  # the queues that may have work
        self._heartbeat = Heartbeat()
        self._postponed = Postponed(client, lambda attempt: self._heartbeat.remove(attempt.claimed))
        self.is_lingering = False  # the worker has stopped, but for steps that are still running
        self._exit_at = math.inf
        self._runners: dict[str, ThreadRunner | AsyncRunner] = {}

    def is_busy(self) -> bool:
        return bool(self._running or self._postponed)

    def prepare_for_exit(self) -> None:
        self._exit_at = monotonic() + _TIME_TO_REPORT

    def run(self, channels: dict[str, str], drain: bool) -> None:
        """`channels` maps each LISTEN channel to its queue."""
        try:
            with self._client as client, ExitStack() as stack:
                runner = cache(lambda kind: stack.enter_context(closing(kind(client, self._inbox.put))))
                for queue, handler in self._handlers.items():
                    self._runners[queue] = runner(AsyncRunner if is_async(handler) else ThreadRunner)
                stack.enter_context(in_background(partial(self._renew_and_listen, {} if drain else channels)))
                stack.callback(self._wind_down)
                self._loop(drain)
        except BaseException as error:
            self.error = error

    def _loop(self, drain: bool) -> None:
        inbox, settings, poll_at = self._inbox, self._settings, 0.0
        while monotonic() < inbox.stop_by and (self.is_busy() or not inbox.is_stopping()):
            polls_all_queues = monotonic() >= poll_at or (drain and not self._running)
            was_idle = polls_all_queues and not self._running
            try:
                self._complete()
                if polls_all_queues:
                    self._mark_ready(*self._runners)
                    self._abandon_hung()
                    poll_at = monotonic() + settings.poll_interval
                self._claim()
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

    def _mark_ready(self, *queues: str) -> None:
        self._ready.extend([queue for queue in queues if queue not in self._ready])

    def _read_inbox(self, timeout: float) -> None:
        for message in self._inbox.take_all(timeout):
            if isinstance(message, tuple):
                self._finished[message[0]] = message[1]
            elif message:
                self._mark_ready(message)

    def _claim(self) -> None:
        settings, is_stopping = self._settings, self._inbox.is_stopping
        while self._ready and (free := settings.concurrency - len(self._running)) and not is_stopping():
            queue, wanted = self._ready.popleft(), min(free, _MAX_CLAIM)
            arguments = to_arguments({"queue": queue, "max_tasks": wanted, "worker": settings.name})
            runner, rows = self._runners[queue], run_sync(executor_of(self._client).query(_CLAIM, arguments))
            should_claim_again = any(row["should_claim_again"] for row in rows)
            for row in rows:
                attempt = Attempt(runner.client, load(Claimed, row))
                self._heartbeat.add(attempt.claimed)
                self._running[attempt] = slot = _Slot(queue, should_claim_again)
                slot.future = runner.start(self._handle(queue, attempt))
            # A queue that may have more goes to the back, so that the other queues get slots first.
            if len(rows) == wanted or should_claim_again:
                self._mark_ready(queue)

    def _complete(self) -> None:
        """Store the results of the handlers that have ended, and free their slots."""
        results = {attempt: result for attempt, result in self._finished.items() if result is not _NO_RESULT}
        try:
            self._store(results)
        except Exception as error:
            if is_transient(error):
                raise
            # One by one, so that a bad result fails only its own task.
            for attempt, result in results.items():
                attempt.postponed = partial(attempt.complete, result)
                run_sync(attempt.report_postponed(self._client))
        for attempt in self._finished:
            self._hung.discard(attempt)
            self._postponed.add(attempt)
            if (slot := self._running.pop(attempt, None)) and slot.should_claim_again:
                self._mark_ready(slot.queue)
        self._finished.clear()
        self._postponed.retry()

    def _store(self, results: dict[Attempt, Any]) -> None:
        texts, states = [to_json(result) for result in results.values()], []
        if len(results) == 1:  # for one task, complete is quicker than complete_many
            statement = next(iter(results)).unless_locked("complete", result=texts[0])
            states = ["succeeded" if run_sync(executor_of(self._client).query(*statement)) else "locked"]
        elif results:
            batch = leases_of([attempt.claimed for attempt in results]) | {"skip_locked": True}
            rows = self._client.call("complete_many", **batch, results=texts if any(texts) else None)
            states = [row["state"] for row in rows]
        for (attempt, result), state in zip(results.items(), states, strict=True):
            if state == "locked":
                attempt.postponed = partial(attempt.complete, result)
            elif state == "lease_lost":
                log.warning("task %s: the lease was lost, so its result is dropped", attempt.claimed.task_id)

    def _abandon_hung(self) -> None:
        """Free the slots of handlers that run on without a lease. A thread cannot be ended."""
        for attempt, slot in list(self._running.items()):
            if attempt.claimed not in self._heartbeat:
                slot.lost_at = min(slot.lost_at, monotonic())
            if slot.lost_at + self._settings.grace < monotonic():
                task_id = attempt.claimed.task_id
                log.warning("task %s: its handler runs on without a lease, and loses its slot", task_id)
                del self._running[attempt]
                if slot.future:
                    slot.future.cancel()
                else:
                    self._hung.add(attempt)
        if len(self._hung) > _MAX_HUNG and not self._inbox.is_stopping():
            raise RuntimeError(f"over {_MAX_HUNG} handlers hang, so the worker must be restarted")

    def _wind_down(self) -> None:
        """Release the unfinished tasks. One with a step running is kept until that, or the process, ends.

        Neither a thread nor what a coroutine has started can be stopped, and another worker would do the
        step a second time beside it.
        """
        for attempt in self._running:
            attempt.is_past_grace = True
        while True:
            self._read_inbox(0.1 if self.is_lingering else 0)
            is_exiting = monotonic() > self._exit_at
            in_steps = {a for a in self._running if a.calls and a.claimed in self._heartbeat}
            try:
                self._complete()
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
        if left := len(self._running) + len(self._postponed):
            log.warning("%s tasks are left for their leases to run out", left)
        self._running.clear()

    def _release(self, attempts: list[Attempt]) -> None:
        """Leaves those whose tasks are locked, since a wait for one would keep back all the rest."""
        if attempts and (free := unlocked(self._client, attempts)):
            log.warning("released %s unfinished tasks", self._client.release([a.claimed for a in free]))
            for attempt in free:
                self._heartbeat.remove(attempt.claimed)
                if future := self._running.pop(attempt).future:
                    future.cancel()

    async def _handle(self, queue: str, attempt: Attempt) -> tuple[Attempt, Any]:
        """Runs on the handler's thread. It records every outcome but a plain success, which it returns.

        For a synchronous handler it never suspends, and runs with no event loop; see client/_sync.py.
        """
        try:
            if not await attempt.fail_if_unreadable():
                result = await self._run_in_hooks(queue, attempt)
                if attempt.cost is None:  # the loop's batches carry no costs
                    return attempt, result
                await attempt.complete(result)
        except LeaveHandler:
            pass
        except BaseException as error:
            attempt.end_if_forked(error)
            if not isinstance(first_leaf(error), EXITS):
                await attempt.fail(error)
            elif attempt in self._running:  # otherwise the loop has abandoned it, and cancelled it itself
                task_id = attempt.claimed.task_id
                log.warning("task %s raised %s, so the worker stops", task_id, type(error).__name__)
                self._inbox.stop(self._settings.grace)
                if self._inbox.was_asked_to_stop:
                    with suppress(LeaveHandler, Exception):
                        await attempt.defer(0)
                else:
                    await attempt.fail(error, is_exit=True)
        return attempt, _NO_RESULT

    async def _run_in_hooks(self, queue: str, attempt: Attempt) -> Any:
        steps = Steps(attempt, self._inbox.is_stopping)
        task = Task(steps)
        async with AsyncExitStack() as hooks:
            for hook in self._hooks:
                await enter_context(hooks, hook(task))
            try:
                return await steps.run_handler(partial(self._handlers[queue], task))
            except BaseException as error:
                failure = error
                raise
        raise failure  # a hook swallowed it, but a hook may not turn a failure into a success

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
