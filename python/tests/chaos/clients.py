"""What each child process does, over and over, on whichever server accepts writes."""

import logging
import multiprocessing
import os
import random
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import namedtuple_row

from chaos.ledger import Entry, Ledger
from chaos.workload import (
    JOB_TABLES,
    LEASE,
    RATE,
    SLEEP,
    STEPS,
    TIMEOUT,
    Workload,
    is_doomed,
    is_unanswered,
)

T = TypeVar("T")

FAILURE_RATE = 0.1
OVERSLEEP_RATE = 0.02
# After the upgrade, this share of a worker's turns goes through mend.exchange. The rest make separate calls.
EXCHANGE_RATE = 0.8
OLD, UPGRADING, NEW = range(3)
DEADLOCK, LOCK_TIMEOUT, LEASE_LOST = "40P01", "55P03", "MN001"
EXCHANGE = """
    select * from mend.exchange(
        %s, %s, done_ids => %s, done_tokens => %s, results => %s::text[]::jsonb[],
        failed_ids => %s, failed_tokens => %s, messages => %s, classes => %s)
"""


class Refused(Exception):
    """mend.exchange said that the lease was lost, where a separate call would have raised."""


class Shared:
    """What the clients know of the run. The numbers are in shared memory, and so outlive a kill."""

    def __init__(self, dsn: str, ledger: Ledger, workload: Workload) -> None:
        self.dsn, self.ledger, self.workload = dsn, ledger, workload
        self.stage = multiprocessing.RawValue("i", OLD)
        self.batches_allowed = multiprocessing.RawValue("i")
        self.batches_made = multiprocessing.RawValue("i")


def is_outage(error: psycopg.Error) -> bool:
    """The connection or the server was ended, which is the lab's doing."""
    return isinstance(error, psycopg.OperationalError) and (error.sqlstate or "08").startswith(("08", "57P"))


class Client:
    conn: psycopg.Connection

    def __init__(self, shared: Shared) -> None:
        self.shared, self.ledger = shared, shared.ledger

    def turn(self) -> bool:
        """Do some work, and return whether there was any."""
        raise NotImplementedError

    def run(self, parent: int) -> None:
        logging.getLogger("psycopg").setLevel(logging.ERROR)  # it warns of each rollback on a dead connection
        dsn = self.shared.dsn
        while os.getppid() == parent:
            try:
                with psycopg.connect(dsn, autocommit=True, row_factory=namedtuple_row) as self.conn:
                    while os.getppid() == parent:
                        if not self.turn():
                            time.sleep(0.05)
            except psycopg.Error as error:
                if not is_outage(error):
                    self.ledger.write(Entry("error", detail=f"{error.sqlstate} {error}"))
                time.sleep(0.05)

    def sql(self, query: str, *args: object) -> psycopg.Cursor:
        if self.conn.info.transaction_status != TransactionStatus.IDLE:
            return self.conn.execute(query, args or None)
        return self.across_upgrade(lambda: self.conn.execute(query, args or None))

    def transaction(self, statements: Callable[[], None]) -> None:
        def attempt() -> None:
            with self.conn.transaction():
                statements()

        self.across_upgrade(attempt)

    def across_upgrade(self, transaction: Callable[[], T]) -> T:
        """A call to pg_mend that the upgrade overtakes may fail once, though not by a deadlock.

        Before that it may time out on the upgrade's locks any number of times, as `poll` does after 250 ms.
        """
        while True:
            began_in = self.shared.stage.value
            try:
                return transaction()
            except psycopg.Error as error:
                met_upgrade = began_in != NEW and self.shared.stage.value != OLD
                if not met_upgrade or is_outage(error) or error.sqlstate in (DEADLOCK, LEASE_LOST):
                    raise
                self.ledger.write(Entry("repeated", detail=error.sqlstate))
                if error.sqlstate != LOCK_TIMEOUT:
                    break
        return transaction()

    def own_sql(self, table: str, query: str, *args: object) -> psycopg.Cursor:
        """A statement of the application on its own table. Not even the upgrade may make one fail."""
        try:
            cursor = self.conn.execute(query, args or None)
        except psycopg.Error as error:
            if not is_outage(error):
                self.ledger.write(Entry("write failed", table, detail=f"{error.sqlstate} {error}"))
            raise
        if cursor.rowcount:
            self.ledger.write(Entry("wrote", table))
        return cursor


class Poller(Client):
    def turn(self) -> bool:
        began = time.monotonic()
        if any(row.action == "unfinished" for row in self.sql("select * from mend.poll()")):
            return True
        # Each poll reads the failed rows, so in a long run polls without a rest would take all the CPU.
        time.sleep(min(time.monotonic() - began, 1))
        return False


class Producer(Client):
    """Makes as many batches as it is allowed. One whose commit went unanswered is not made twice."""

    def turn(self) -> bool:
        batch = self.shared.batches_made.value
        if batch >= self.shared.batches_allowed.value:
            return False
        self.transaction(lambda: self.make(batch))
        self.ledger.write(Entry("made", detail=batch))
        self.shared.batches_made.value = batch + 1
        return True

    def make(self, batch: int) -> None:
        # A repeat writes too, so that its commit also waits for the standby.
        (tries,) = self.own_sql(
            "batches",
            "insert into batches values (%s) on conflict (batch) do update set tries = batches.tries + 1"
            " returning tries",
            batch,
        ).fetchone()
        if tries > 1:
            return
        for queue in "orders", "events", "calls", "approvals":
            if keys := [str(key) for key in self.shared.workload.keys(queue, batch)]:
                self.sql("select mend.enqueue_many(%s, %s::text[]::jsonb[], %s)", queue, keys, keys)
        for table in *JOB_TABLES, "stories":
            if ids := list(self.shared.workload.keys(table, batch)):
                self.own_sql(table, f"insert into {table} select unnest(%s::integer[])", ids)
        # These are signalled early. The worker asks for the others just before it waits.
        if early := [key for key in self.shared.workload.keys("approvals", batch) if key % 2 == 0]:
            self.own_sql("requests", "insert into requests select unnest(%s::integer[])", early)


class Application(Client):
    """Works through the attached and the watched table, knowing nothing of pg_mend, and sends the signals."""

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self.just_failed: dict[str, list[int]] = {}

    def turn(self) -> bool:
        return any([*map(self.work_on, JOB_TABLES), self.answer_request()])

    def work_on(self, table: str) -> bool:
        """Every row fails at least once, and is then edited while the poller may be putting it back."""
        if ids := self.just_failed.pop(table, None):
            locked = f"select id from {table} where id = any (%s) order by id desc for update"
            self.own_sql(table, f"update {table} set edits = edits + 1 where id = any (array({locked}))", ids)
        rows = self.own_sql(
            table,
            f"""
            update {table}
            set tries = tries + 1, tried_at = now(),
                error = format('job %s stumbled on try %s', id, tries + 1),
                status = case when tries = 0 or id % 10 = 0 then 'failed' else 'completed' end
            where id = any (array(
                select id from {table} where status = 'pending' order by id limit 10 for update skip locked))
            returning status, id, tries, error
            """,
        ).fetchall()
        self.ledger.write(*(Entry(row.status, table, str(row.id), row.tries, row.error) for row in rows))
        self.just_failed[table] = [row.id for row in rows if row.status == "failed"]
        return bool(rows)

    def answer_request(self) -> bool:
        """The signal commits with the answer, so it is sent once."""
        rows = self.sql(
            """
            update requests set is_answered = true
            where id = (
                select id from requests where not is_answered order by id limit 1 for update skip locked)
            returning id::text, mend.signal('approvals', id::text, 'approval', to_jsonb('yes to ' || id))
            """
        ).fetchall()
        self.ledger.write(*(Entry("signalled", "approvals", row.id) for row in rows))
        return bool(rows)


class Worker(Client):
    """Serves the leased work. Now and then it sleeps on a task past its lease, and carries on regardless."""

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self.run_id: int | None = None
        self.overslept: list[tuple[float, Callable[[Any], None], Any]] = []
        self.exchanges = False
        # By queue, the leases that came back with a report and are not yet served.
        self.in_hand: dict[str, list[Any]] = defaultdict(list)

    def turn(self) -> bool:
        self.exchanges = self.shared.stage.value == NEW and random.random() < EXCHANGE_RATE
        while self.overslept and self.overslept[0][0] < time.monotonic():
            self.attempt(*self.overslept.pop(0)[1:])
        done = [
            self.serve(self.order, self.claim("orders")),
            self.serve(self.undo, self.claim("undo")),
            self.serve(self.story, self.next_stories()),
            self.serve(self.events, [tasks] if (tasks := self.claim("events", 200)) else []),
            self.serve(self.call, self.claim_calls()),
            self.serve(self.approval, self.claim("approvals")),
        ]
        return any(done)

    def claim(self, queue: str, count: int = 10) -> list[Any]:
        # A task whose lease ran out in hand may be there twice, and one report may name it only once.
        if in_hand := {task.task_id: task for task in self.in_hand.pop(queue, [])}:
            return list(in_hand.values())
        return self.sql(
            f"select * from mend.{'exchange' if self.exchanges else 'claim'}(%s, %s)", queue, count
        ).fetchall()

    def exchange(
        self,
        queue: str,
        done: Sequence[Any] = (),
        failed: Sequence[Any] = (),
        message: str = "",
        error_class: str | None = None,
    ) -> set[int]:
        """Report on tasks and claim as many, and return the ids of those whose lease was lost.

        `message` has a place for the token. Calls are claimed only by `claim_calls`, which times them.
        """
        lost: set[int] = set()
        while done or failed:
            arrays = (
                [task.task_id for task in done],
                [task.token for task in done],
                [str(task.token) for task in done],
                [task.task_id for task in failed],
                [task.token for task in failed],
                [message.format(task.token) for task in failed],
                [error_class for _ in failed if error_class],
            )
            count = 0 if queue == "calls" else len(done) + len(failed)
            rows = self.sql(EXCHANGE, queue, count, *(array or None for array in arrays)).fetchall()
            self.ledger.write(Entry("exchanged"))
            self.in_hand[queue] += [row for row in rows if row.token is not None]
            lost |= {row.task_id for row in rows if row.outcome == "lease_lost"}
            locked = {row.task_id for row in rows if row.outcome == "locked"}
            done, failed = ([task for task in tasks if task.task_id in locked] for tasks in (done, failed))
        return lost

    def serve(self, handler: Callable[[Any], None], tasks: list[Any]) -> bool:
        for task in tasks:
            if random.random() < OVERSLEEP_RATE:
                self.overslept.append((time.monotonic() + LEASE * random.uniform(0.9, 1.3), handler, task))
            else:
                self.attempt(handler, task)
        return bool(tasks)

    def attempt(self, handler: Callable[[Any], None], task: Any) -> None:
        try:
            handler(task)
        except Refused:
            self.ledger.write(Entry("refused"))
        except psycopg.Error as error:
            if error.sqlstate != LEASE_LOST:
                raise
            self.ledger.write(Entry("refused"))

    def fail(self, queue: str, key: str, task: Any, error_class: str = "transient") -> None:
        message = f"{error_class} failure under lease {task.token}"
        # A sweep has no exchange.
        if not self.exchanges or queue == "stories":
            self.sql(
                "select mend.fail(%s, %s, %s, class => %s)", task.task_id, task.token, message, error_class
            )
        elif self.exchange(queue, failed=[task], message=message, error_class=error_class):
            raise Refused
        self.ledger.write(Entry("failed", queue, key, task.token, message))

    def finish(self, queue: str, key: str, task: Any, own_write: str | None = None) -> None:
        if random.random() < FAILURE_RATE:
            return self.fail(queue, key, task)

        def complete() -> None:
            if own_write:
                self.own_sql(queue, own_write, int(key))
            self.sql("select mend.complete(%s, %s, %s)", task.task_id, task.token, str(task.token))

        if own_write:
            self.transaction(complete)
        elif not self.exchanges:
            complete()
        elif self.exchange(queue, done=[task]):
            raise Refused
        self.ledger.write(Entry("completed", queue, key, task.token))

    def order(self, task: Any) -> None:
        for step in STEPS if int(task.key) % 10 < 3 else []:
            query = "select action from mend.begin_step(%s, %s, %s)"
            (action,) = self.sql(query, task.task_id, task.token, step).fetchone()
            if action == "skip":
                continue
            self.ledger.write(Entry("ran", "orders", task.key, task.token, step))
            if step == STEPS[-1] and is_doomed("orders", task.key):
                return self.fail("orders", task.key, task, "permanent")
            if random.random() < FAILURE_RATE:
                return self.fail("orders", task.key, task)
            self.sql("select mend.checkpoint(%s, %s, %s)", task.task_id, task.token, step)
            self.ledger.write(Entry("checkpointed", "orders", task.key, task.token, step))
        self.finish("orders", task.key, task)

    def undo(self, task: Any) -> None:
        order, step = str(task.payload["payload"]), task.payload["step"]
        self.ledger.write(Entry("ran", "undo", order, task.token, step))
        self.finish("undo", f"{order} {step}", task)

    def events(self, tasks: list[Any]) -> None:
        """The batch calls refuse an old token by that task's state, and go on with the rest."""
        failing = {task.task_id: task for task in tasks if random.random() < FAILURE_RATE}
        others = {task.task_id: task for task in tasks if task.task_id not in failing}
        message = "HTTP 503 for /leases/{}"
        if self.exchanges:
            lost = self.exchange("events", list(others.values()), list(failing.values()), message)
        for event, call, chosen, detail in (
            ("failed", "fail_many(%s, %s, %s)", failing, message),
            ("completed", "complete_many(%s, %s, %s::text[]::jsonb[])", others, "{}"),
        ):
            tokens = [task.token for task in chosen.values()]
            details = [detail.format(token) for token in tokens]
            if not self.exchanges:
                answers = self.sql(f"select task_id, state from mend.{call}", list(chosen), tokens, details)
                lost = {answer.task_id for answer in answers if answer.state == "lease_lost"}
            entries = [
                Entry("refused")
                if task.task_id in lost
                else Entry(event, "events", task.key, task.token, said)
                for task, said in zip(chosen.values(), details, strict=True)
            ]
            self.ledger.write(*entries)

    def story(self, task: Any) -> None:
        self.finish("stories", task.key, task, "update stories set summary = 'done' where id = %s")

    def next_stories(self) -> list[Any]:
        if self.run_id is None:
            [(self.run_id,)] = self.sql("select mend.start_run('stories', item_cost => 0.01)")
        items = self.sql("select * from mend.next_items(%s, 5)", self.run_id).fetchall()
        if not items:
            ended, self.run_id = self.run_id, None
            self.sql("select mend.finish_run(%s)", ended)
        return items

    def claim_calls(self) -> list[Any]:
        """Asks for more than the limit allows. Each call starts between the question and the answer."""
        asked = time.time()
        tasks = self.claim("calls", 2 * RATE)
        times = asked, time.time()
        self.ledger.write(*(Entry("started", "calls", task.key, task.token, times) for task in tasks))
        return tasks

    def call(self, task: Any) -> None:
        """If its report is accepted, the task still had its slot when the report was sent."""
        sent = time.time()
        self.finish("calls", task.key, task)
        self.ledger.write(Entry("ended", "calls", task.key, task.token, sent))

    def approval(self, task: Any) -> None:
        lease, key = (task.task_id, task.token), task.key
        self.ledger.write(Entry("lay down", "approvals", key, task.token, time.time()))
        if self.sql(f"select * from mend.sleep(%s, %s, 'rest', '{SLEEP} s')", *lease).fetchone()[0] == "wait":
            return
        self.ledger.write(Entry("got up", "approvals", key, task.token, time.time()))

        timeout = f"{TIMEOUT} s" if is_unanswered(key) else None
        if not timeout:
            self.own_sql("requests", "insert into requests values (%s) on conflict do nothing", int(key))
        answer = self.sql("select * from mend.wait_for(%s, %s, 'approval', %s)", *lease, timeout).fetchone()
        if answer.action == "wait":
            return self.ledger.write(Entry("waited", "approvals", key))
        self.ledger.write(Entry("heard", "approvals", key, task.token, (*answer, time.time())))
        self.finish("approvals", key, task)
