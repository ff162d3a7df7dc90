"""One run of a worker: a loop that claims for the free slots and completes in batches."""

import asyncio
import math
from collections import deque
from concurrent.futures import Future
from contextlib import AsyncExitStack, ExitStack, closing, suppress
from dataclasses import dataclass
from functools import cache, partial
from queue import Empty, SimpleQueue
from threading import Event
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any

from psycopg import sql

from ..client._client import leases_of, to_json
from ..client._connections import time_limit
from ..client._sync import enter, first_leaf, is_async, now
from ..errors import is_passing
from ._attempt import Attempt
from ._process import Heartbeat, in_background, log, log_outage
from ._runners import EventLoop, Threads
from ._task import PutBack, Task

if TYPE_CHECKING:
    from ._worker import Worker

_SETTLED = object()  # in place of a result, when there is nothing left to complete
_MOST_HUNG = 100
_LARGEST_CLAIM = 1000


@dataclass
class _Slot:
    queue: str
    future: Future[None] | None = None
    lost_at: float = math.inf


class Shift:
    def __init__(self, worker: "Worker") -> None:
        self.worker, self.stop_by = worker, math.inf
        self.error: BaseException | None = None
        self.running: dict[Task, _Slot] = {}
        self._done: dict[Task, Any] = {}  # with results that the database has yet to hear of
        self._hung: set[Task] = set()
        self._ready: deque[str] = deque()  # queues that may have work
        # Such a queue, a task whose handler has ended with its result, or None just to wake the loop.
        self._events: SimpleQueue[str | tuple[Task, Any] | None] = SimpleQueue()
        self._heartbeat = Heartbeat()
        self._runners: dict[str, Threads | EventLoop] = {}

    def stop(self, grace: float) -> None:
        self.stop_by = min(self.stop_by, monotonic() + grace)
        self._events.put(None)

    def is_stopping(self) -> bool:
        return self.stop_by < math.inf

    def serve(self, channels: dict[str, str], drain: bool) -> None:
        try:
            with self.worker.client as client, ExitStack() as stack:
                runner = cache(lambda kind: stack.enter_context(closing(kind(client, self._events.put))))
                for queue, handler in self.worker._handlers.items():
                    self._runners[queue] = runner(EventLoop if is_async(handler) else Threads)
                stack.enter_context(in_background(partial(self._attend, {} if drain else channels)))
                stack.callback(self._give_back)
                self._loop(drain)
        except BaseException as error:
            self.error = error

    def _loop(self, drain: bool) -> None:
        poll_at = 0.0
        while monotonic() < self.stop_by and (self.running or not self.is_stopping()):
            is_full_look = monotonic() >= poll_at or (drain and not self.running)
            was_idle = is_full_look and not self.running
            try:
                self._complete()
                if is_full_look:
                    self._look_at(*self._runners)
                    self._abandon_hung()
                    poll_at = monotonic() + self.worker.poll_interval
                self._claim()
                if drain and was_idle and not self.running:
                    return
            except Exception as error:
                if is_passing(error):
                    log_outage(error)
                    sleep(min(self.worker.poll_interval, 1))
                else:
                    self.error = error
                    self.stop(0 if self.is_stopping() else self.worker.grace)
                poll_at = 0
            if self.running or not (drain or self.is_stopping()):
                self._wait(min(poll_at, self.stop_by) - monotonic())

    def _look_at(self, *queues: str) -> None:
        self._ready.extend([queue for queue in queues if queue not in self._ready])

    def _wait(self, seconds: float) -> None:
        with suppress(Empty):
            event = self._events.get(timeout=max(seconds, 0))
            while True:
                if isinstance(event, tuple):
                    self._done[event[0]] = event[1]
                elif event:
                    self._look_at(event)
                event = self._events.get_nowait()

    def _claim(self) -> None:
        worker = self.worker
        while self._ready and (free := worker.concurrency - len(self.running)) and not self.is_stopping():
            queue, wanted = self._ready.popleft(), min(free, _LARGEST_CLAIM)
            runner, batch = self._runners[queue], worker.client.claim(queue, wanted, worker=worker.name)
            for claimed in batch:
                self._heartbeat.hold(claimed)
                task = Task(runner.client, claimed, self.is_stopping)
                self.running[task] = slot = _Slot(queue)
                slot.future = runner.start(self._handle(queue, task))
            # It may have more, since a task that is retried after a crash comes alone. The others go first.
            if len(batch) == wanted or (len(batch) == 1 and batch[0].attempt > 1):
                self._look_at(queue)

    def _complete(self) -> None:
        results = {task: result for task, result in self._done.items() if result is not _SETTLED}
        try:
            self._store(results)
        except Exception as error:
            if is_passing(error):
                raise
            for task, result in results.items():  # one by one, so that a bad result fails only its own task
                now(Attempt(self.worker.client, task._claimed)._complete(result))
        for task in self._done:
            self._hung.discard(task)
            self._heartbeat.drop(task._claimed)
            if (slot := self.running.pop(task, None)) and task.attempt > 1:  # the next such task may come now
                self._look_at(slot.queue)
        self._done.clear()

    def _store(self, results: dict[Task, Any]) -> None:
        client, tasks = self.worker.client, [task._claimed for task in results]
        if len(tasks) == 1:  # for one task, complete is quicker than complete_many
            client.complete(tasks[0], *results.values())
        elif tasks:
            texts = [to_json(result) for result in results.values()]
            leases = leases_of(tasks)
            for row in client.call("complete_many", **leases, results=texts if any(texts) else None):
                if row["state"] == "lease_lost":
                    log.warning("task %s: the lease was lost, so its result is dropped", row["task_id"])

    def _abandon_hung(self) -> None:
        """Free the slots of handlers that run on without a lease. A thread cannot be ended."""
        for task, slot in list(self.running.items()):
            if not self._heartbeat.holds(task._claimed):
                slot.lost_at = min(slot.lost_at, monotonic())
            if slot.lost_at + self.worker.grace < monotonic():
                log.warning("task %s: its handler runs on without a lease, and loses its slot", task.task_id)
                del self.running[task]
                if slot.future:
                    slot.future.cancel()
                else:
                    self._hung.add(task)
        if len(self._hung) > _MOST_HUNG and not self.is_stopping():
            raise RuntimeError(f"over {_MOST_HUNG} handlers hang, so the worker must be restarted")

    def _give_back(self) -> None:
        try:
            self._wait(0)
            self._complete()
            if unfinished := [task._claimed for task in self.running]:
                log.warning("gave back %s unfinished tasks", self.worker.client.release(unfinished))
        except Exception as error:
            log.warning("%s tasks are left for their leases to run out: %s", len(self.running), error)
        self.running.clear()

    async def _handle(self, queue: str, task: Task) -> tuple[Task, Any]:
        try:
            if not await task._fail_if_unreadable():
                result = await self._run_in_hooks(queue, task)
                if task.cost is None:
                    return task, result
                await task._complete(result)
        except PutBack:
            pass
        except BaseException as error:
            if not isinstance(first_leaf(error), KeyboardInterrupt | SystemExit | asyncio.CancelledError):
                await task._fail(error)
            elif task in self.running:  # and so it was not this worker that cancelled it
                log.warning("task %s raised %s, so the worker stops", task.task_id, type(error).__name__)
                self.stop(self.worker.grace)
                with suppress(PutBack, Exception):
                    await task._defer(0)
        return task, _SETTLED

    async def _run_in_hooks(self, queue: str, task: Task) -> Any:
        async with AsyncExitStack() as hooks:
            for hook in self.worker._hooks:
                await enter(hooks, hook(task))
            try:
                return await task._handle(self.worker._handlers[queue])
            except BaseException as error:
                failure = error
                raise
        raise failure  # which a hook has swallowed

    def _attend(self, channels: dict[str, str], ended: Event) -> None:
        """Renew leases and listen, on one connection that handlers cannot take and no pool gets back."""
        with self.worker.client.connection() as conn, closing(conn):
            conn.autocommit = True
            for name, queue in channels.items():
                with time_limit(conn, self.worker.timeout):
                    conn.execute(sql.SQL("listen {}").format(sql.Identifier(name)), prepare=False)
                self._events.put(queue)  # for what came while nobody listened
            client = self.worker.client._on(conn)
            while not ended.wait(0 if channels else 0.1):
                self._heartbeat.renew(client)
                for notice in conn.notifies(timeout=0.1 if channels else 0):
                    self._events.put(channels.get(notice.channel))
