"""Runs work through all three doors while processes are killed, the server crashes and a standby takes over.

Workers write what the database has acknowledged to a ledger, a file outside it. At the end the ledger is
compared with the surviving server. The exit status is 1 if any verdict is violated.

The seed fixes the order of the faults; where they strike is up to the scheduler.
"""

import argparse
import json
import logging
import multiprocessing
import os
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.rows import namedtuple_row
from rich.console import Console
from rich.table import Table

import harness
from harness import SUPERUSER, Database, wait_until
from pg_mend._cluster import Cluster

LEASE = 2
STEPS = ["reserve", "charge", "ship"]
UNDO_ORDER = ["charge", "reserve"]
FAILURE_RATE = 0.1
OVERSLEEP_RATE = 0.02
BATCH = {"orders": 20, "jobs": 10, "stories": 10}
BATCH_SIZE = sum(BATCH.values())

SCHEMA = f"""
create table batches (batch integer primary key, tries integer not null default 1);

select mend.create_queue(q, lease => '{LEASE} s') from unnest('{{orders,undo,stories}}'::text[]) q;
select mend.set_policy(q, max_attempts => 1000, backoff => 'fixed', delay => '50 ms')
from unnest('{{orders,undo}}'::text[]) q;
select mend.set_compensation('orders', 'reserve', 'undo'), mend.set_compensation('orders', 'charge', 'undo');
select mend.set_breaker('orders', open_for => '100 ms');
select mend.set_retry_budget('orders', min_per_minute => 5000);

create table jobs (
    id integer primary key,
    status text not null default 'pending',
    tries integer not null default 0,
    error text
);
create index on jobs (id) where status = 'pending';
select mend.attach('jobs', 'jobs', error_column => 'error');
select mend.set_policy('jobs', max_attempts => 3, delay => '50 ms');

create table stories (id integer primary key, summary text, tried_at timestamptz);
create index on stories (id) where summary is null;
create view unsummarized as select * from stories where summary is null;
select mend.create_sweep('stories', 'unsummarized', max_attempts => 1000, attempted_at_column => 'tried_at');
select mend.set_policy('stories', class => c, delay => '50 ms')
from unnest('{{transient,timeout}}'::text[]) c;
"""

IS_SETTLED = """
select not exists (select from jobs where status = 'pending')
    and not exists (select from unsummarized)
    and not exists (
        select from mend.tasks where closed_at is null and state <> 'dead' and queue <> 'mend.alerts')
"""


def is_doomed(queue: str, key: str) -> bool:
    """One order in ten fails for good at its last step, and one job in ten fails every time."""
    return queue in ("orders", "jobs") and int(key) % 10 == 0


def keys_of(queue: str, batch: int) -> list[int]:
    return list(range(batch * BATCH[queue], (batch + 1) * BATCH[queue]))


class Entry(NamedTuple):
    """`made`, `checkpointed`, `failed` and `completed` follow the commit; `ran` precedes the work."""

    event: str
    queue: str = ""
    key: str = ""
    token: int = 0
    detail: str = ""


class Ledger:
    """One file that all processes append to. A write is one system call, so SIGKILL undoes none."""

    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._reader = path.open("rb")
        self._unread = b""
        self.entries: list[Entry] = []
        self.touched: set[tuple[str, str]] = set()
        self.completed: set[tuple[str, str]] = set()

    def write(self, *entries: Entry) -> None:
        # Each starts a line, so one torn by a kill cannot spoil the next.
        os.write(self._descriptor, "".join(f"\n{json.dumps(entry)}\n" for entry in entries).encode())

    def catch_up(self) -> None:
        *lines, self._unread = (self._unread + self._reader.read()).split(b"\n")
        for line in filter(None, lines):
            with suppress(json.JSONDecodeError):
                entry = Entry(*json.loads(line))
                self.entries.append(entry)
                if entry.event in ("failed", "completed") and entry.queue in BATCH:
                    self.touched.add((entry.queue, entry.key))
                if entry.event == "completed":
                    self.completed.add((entry.queue, entry.key))

    def of(self, event: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.event == event]


class Client:
    """What one child process does, over and over, on whichever server accepts writes."""

    conn: psycopg.Connection

    def __init__(self, dsn: str, ledger: Ledger) -> None:
        self.dsn, self.ledger = dsn, ledger

    def turn(self) -> bool:
        """Do some work, and return whether there was any."""
        raise NotImplementedError

    def sql(self, query: str, *args: object) -> psycopg.Cursor:
        return self.conn.execute(query, args or None)

    def run(self, parent: int) -> None:
        logging.getLogger("psycopg").setLevel(logging.ERROR)  # it warns of each rollback on a dead connection
        while os.getppid() == parent:
            try:
                with psycopg.connect(self.dsn, autocommit=True, row_factory=namedtuple_row) as self.conn:
                    while os.getppid() == parent:
                        if not self.turn():
                            time.sleep(0.05)
            except psycopg.Error as error:
                is_outage = (error.sqlstate or "08").startswith(("08", "57P"))
                if not (isinstance(error, psycopg.OperationalError) and is_outage):
                    self.ledger.write(Entry("error", detail=f"{error.sqlstate} {error}"))
                time.sleep(0.05)


class Poller(Client):
    def turn(self) -> bool:
        self.sql("select * from mend.poll()")
        return False


class Producer(Client):
    """Makes as many batches as it is allowed. One whose commit went unanswered is not made twice."""

    def __init__(self, dsn: str, ledger: Ledger) -> None:
        super().__init__(dsn, ledger)
        self.allowed, self.made = multiprocessing.RawValue("i"), multiprocessing.RawValue("i")

    def turn(self) -> bool:
        batch = self.made.value
        if batch >= self.allowed.value:
            return False
        with self.conn.transaction():
            # A repeat writes too, so that its commit also waits for the standby.
            (tries,) = self.sql(
                "insert into batches values (%s) on conflict (batch) do update set tries = batches.tries + 1"
                " returning tries",
                batch,
            ).fetchone()
            if tries == 1:
                orders = [str(key) for key in keys_of("orders", batch)]
                self.sql("select mend.enqueue_many('orders', %s::text[]::jsonb[], %s)", orders, orders)
                self.sql("insert into jobs select unnest(%s::integer[])", keys_of("jobs", batch))
                self.sql("insert into stories select unnest(%s::integer[])", keys_of("stories", batch))
        self.ledger.write(
            *(Entry("made", queue, str(key)) for queue in BATCH for key in keys_of(queue, batch))
        )
        self.made.value = batch + 1
        return True


class Worker(Client):
    """Serves every door. Now and then it sleeps on a task past its lease, and then carries on regardless."""

    def __init__(self, dsn: str, ledger: Ledger) -> None:
        super().__init__(dsn, ledger)
        self.run_id: int | None = None
        self.overslept: list[tuple[float, Callable[[Any], None], Any]] = []

    def turn(self) -> bool:
        while self.overslept and self.overslept[0][0] < time.monotonic():
            self.attempt(*self.overslept.pop(0)[1:])
        done = (
            self.serve(self.order, self.sql("select * from mend.claim('orders', 10)").fetchall()),
            self.serve(self.undo, self.sql("select * from mend.claim('undo', 10)").fetchall()),
            self.serve(self.story, self.next_stories()),
            self.work_on_jobs(),
        )
        return any(done)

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
        except psycopg.Error as error:
            if error.sqlstate != "MN001":
                raise
            self.ledger.write(Entry("refused"))

    def fail(self, queue: str, key: str, task: Any, error_class: str = "transient") -> None:
        message = f"{error_class} failure under lease {task.token}"
        self.sql("select mend.fail(%s, %s, %s, class => %s)", task.task_id, task.token, message, error_class)
        self.ledger.write(Entry("failed", queue, key, task.token, message))

    def finish(self, queue: str, key: str, task: Any, own_write: str | None = None) -> None:
        if random.random() < FAILURE_RATE:
            return self.fail(queue, key, task)
        with self.conn.transaction() if own_write else ExitStack():
            if own_write:
                self.sql(own_write, int(key))
            self.sql("select mend.complete(%s, %s, %s)", task.task_id, task.token, str(task.token))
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

    def story(self, task: Any) -> None:
        self.finish("stories", task.key, task, "update stories set summary = 'done' where id = %s")

    def next_stories(self) -> list[Any]:
        if self.run_id is None:
            (self.run_id,) = self.sql("select mend.start_run('stories', item_cost => 0.01)").fetchone()
        items = self.sql("select * from mend.next_items(%s, 5)", self.run_id).fetchall()
        if not items:
            ended, self.run_id = self.run_id, None
            self.sql("select mend.finish_run(%s)", ended)
        return items

    def work_on_jobs(self) -> bool:
        """An application that knows nothing of pg_mend. Every job fails at least once."""
        rows = self.sql(
            """
            update jobs
            set tries = tries + 1, error = format('job %s stumbled on try %s', id, tries + 1),
                status = case when tries = 0 or id % 10 = 0 then 'failed' else 'completed' end
            where id = any (array(
                select id from jobs where status = 'pending' order by id limit 10 for update skip locked))
            returning status, id, tries, error
            """
        ).fetchall()
        self.ledger.write(*(Entry(row.status, "jobs", str(row.id), row.tries, row.error) for row in rows))
        return bool(rows)


class Lab:
    """The two servers and the child processes, and the faults that can befall them."""

    def __init__(self, db: Database, standby: Cluster, ledger: Ledger, seed: int) -> None:
        self.db, self.standby, self.ledger = db, standby, ledger
        self.random = random.Random(seed)
        dsn = make_conninfo(
            db.dsn,
            host=f"{db.cluster.directory},{standby.directory}",
            target_session_attrs="read-write",
            application_name="chaos",
        )
        self.producer = Producer(dsn, ledger)
        self.clients = [
            self.producer,
            *(kind(dsn, ledger) for kind in (Worker, Worker, Worker, Poller, Poller)),
        ]
        self.children = {client: self._spawn(client) for client in self.clients}

    def _spawn(self, client: Client) -> multiprocessing.Process:
        child = multiprocessing.get_context("fork").Process(
            target=client.run, args=[os.getpid()], daemon=True
        )
        child.start()
        return child

    def _kill(self, client: Client) -> None:
        child = self.children[client]
        if not child.is_alive():
            self.ledger.write(Entry("error", detail=f"a {type(client).__name__} ended by itself"))
        child.kill()
        child.join()

    def _replace(self, kind: type[Client]) -> None:
        client = self.random.choice([client for client in self.clients if isinstance(client, kind)])
        self._kill(client)
        self.children[client] = self._spawn(client)

    def close(self) -> None:
        for client in self.clients:
            self._kill(client)

    def kill_worker(self) -> None:
        self._replace(Worker)

    def kill_poller(self) -> None:
        self._replace(Poller)

    def kill_producer(self) -> None:
        self._replace(Producer)

    def terminate_backends(self) -> None:
        self.db.execute(
            "select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'chaos'"
        )

    def crash_and_restart(self) -> None:
        self.db.cluster.restart("immediate")

    def promote_standby(self) -> None:
        await_synchronous(self.db)
        self.db.cluster.stop("immediate")
        self.standby.run("pg_ctl", "promote", "-D", self.standby.data, "-t", "600")
        self.db = Database(self.standby, self.db.name)

    def plan(self, count: int) -> list[Callable[[], None]]:
        """The server crashes a third of the way through, and is replaced at two thirds."""
        small = [
            self.kill_worker,
            self.kill_poller,
            self.terminate_backends,
            self.kill_worker,
            self.kill_producer,
        ]
        faults = [small[n % len(small)] for n in range(count - 2)]
        self.random.shuffle(faults)
        faults.insert(count // 3, self.crash_and_restart)
        faults.insert(count * 2 // 3, self.promote_standby)
        return faults

    def is_settled(self) -> bool:
        if self.producer.made.value < self.producer.allowed.value:
            return False
        with self.db.connect() as conn:
            return conn.execute(IS_SETTLED).fetchone()[0]

    def wait(self, condition: Callable[[], bool], patience: float, pause: float) -> bool:
        """Wait for as long as the work makes progress, and return whether the condition came true."""
        progress, since = None, time.monotonic()
        while True:
            self.ledger.catch_up()
            if condition():
                return True
            if progress != (latest := len(self.ledger.touched) + len(self.ledger.completed)):
                progress, since = latest, time.monotonic()
            elif time.monotonic() > since + patience:
                return False
            time.sleep(pause)


def await_synchronous(db: Database) -> None:
    with db.connect(SUPERUSER) as conn:
        query = "select 1 from pg_stat_replication where sync_state = 'sync' and state = 'streaming'"
        wait_until(lambda: conn.execute(query).fetchone(), timeout=120)


@contextmanager
def synchronous_standby(db: Database) -> Iterator[Cluster]:
    with harness.standby(db) as standby:
        db.execute("alter system set synchronous_standby_names = '*'", SUPERUSER)
        db.execute("select pg_reload_conf()", SUPERUSER)
        await_synchronous(db)
        yield standby


class Verdict(NamedTuple):
    promise: str
    checked: int
    violations: list[str]


def judge(ledger: Ledger, db: Database, batches: int) -> list[Verdict]:
    """Compare what was acknowledged with what the server holds."""
    tasks = defaultdict(list)
    with db.connect() as conn:
        conn.row_factory = namedtuple_row
        conn.execute("select * from mend.poll()")
        name = "coalesce(t.key, (t.payload ->> 'payload') || ' ' || (t.payload ->> 'step'))"
        for task in conn.execute(
            f"select queue, {name} as key, state, result, incident_id from mend.tasks t"
        ):
            tasks[task.queue, task.key].append(task)
        query = (
            f"select t.queue, {name} as key, f.message from mend.failures f join mend.tasks t using (task_id)"
        )
        recorded = Counter(conn.execute(query))
        statuses = dict(conn.execute("select id::text, status from jobs").fetchall())
        unsummarized = {row.id for row in conn.execute("select id::text from unsummarized")}

    def states(queue: str, key: str) -> list[str]:
        return [task.state for task in tasks[queue, key]]

    made = {(entry.queue, entry.key) for entry in ledger.of("made")}
    lost = [f"{queue} {key} has no task" for queue, key in sorted(made) if not tasks[queue, key]]

    failures = ledger.of("failed")
    miscounted = [
        f"{entry.queue} {entry.key}: {entry.detail!r} is recorded {times} times"
        for entry in failures
        if (times := recorded[entry.queue, entry.key, entry.detail]) != 1
    ]

    # A task's result is the token that completed it, which exposes a completion that was never answered too.
    completions = defaultdict(set)
    for entry in ledger.of("completed"):
        completions[entry.queue, entry.key].add(entry.token)
    twice = [
        f"{queue} {key} was completed under {sorted(tokens)}, and is {states(queue, key)}"
        for (queue, key), tokens in completions.items()
        if len(tokens | {task.result for task in tasks[queue, key] if task.result}) > 1
        or states(queue, key) not in ([], ["succeeded"])
    ]

    # Tokens grow, so they order the attempts however late a worker that had lost its lease wrote its entry.
    runs = sorted(ledger.of("ran"), key=lambda entry: entry.token)
    saved_under: dict[tuple[str, str], int] = {}
    for entry in sorted(ledger.of("checkpointed"), key=lambda entry: entry.token):
        saved_under.setdefault((entry.key, entry.detail), entry.token)
    repeated = [
        f"order {run.key} ran {run.detail} again under {run.token}"
        for run in runs
        if run.queue == "orders" and run.token > saved_under.get((run.key, run.detail), run.token)
    ]

    undone = {key: [] for queue, key in made if queue == "orders" and is_doomed(queue, key)}
    for run in runs:
        if run.queue == "undo":
            undone.setdefault(run.key, []).append(run.detail)
    disordered = [
        f"order {key} was undone as {steps}"
        for key, steps in undone.items()
        if [step for step, _ in groupby(steps)] != (UNDO_ORDER if is_doomed("orders", key) else [])
        or any(states("undo", f"{key} {step}") != ["succeeded"] for step in UNDO_ORDER)
    ]

    def has_ended(queue: str, key: str) -> bool:
        if is_doomed(queue, key):
            is_filed = states(queue, key) == ["dead"] and tasks[queue, key][0].incident_id is not None
            return is_filed and (queue != "jobs" or statuses.get(key) == "failed")
        return states(queue, key) == ["succeeded"] and (
            statuses.get(key) == "completed"
            if queue == "jobs"
            else queue == "orders" or key not in unsummarized
        )

    planned = [(queue, str(key)) for queue, size in BATCH.items() for key in range(batches * size)]
    stuck = [f"{queue} {key} is {states(queue, key)}" for queue, key in planned if not has_ended(queue, key)]

    return [
        Verdict("No acknowledged task lost", len(made), lost),
        Verdict("No acknowledged failure lost", len(failures), miscounted),
        Verdict("None completed twice", len(completions), twice),
        Verdict("No checkpointed step run again", len(saved_under), repeated),
        Verdict("Every undo in order", len(undone), disordered),
        Verdict("Nothing stuck", len(planned), stuck),
        Verdict("No deadlock or other error", len(ledger.entries), [e.detail for e in ledger.of("error")]),
    ]


def report(verdicts: list[Verdict], happenings: dict[str, int]) -> None:
    events = Table("What happened", "Times")
    for what, times in happenings.items():
        events.add_row(what, f"{times:,}")
    results = Table("Promise", "Checked", "Violations", "Verdict")
    for promise, checked, violations in verdicts:
        results.add_row(
            promise, f"{checked:,}", f"{len(violations):,}", "VIOLATED" if violations else "holds"
        )
    Console(width=100).print(events, results)
    for verdict in verdicts:
        for violation in verdict.violations[:3]:
            print(f"{verdict.promise}: {violation}")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tasks", type=int, default=100_000, help="not counting undo tasks and alerts")
    parser.add_argument("--faults", type=int, default=200, help="at least 2: the crash and the promotion")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--patience", type=float, default=60, help="seconds without progress that mean stuck")
    parser.add_argument("--sabotage", type=Path, help="SQL to run first, to see a verdict fail")
    options = parser.parse_args()
    batches = -(-options.tasks // BATCH_SIZE)
    if not 2 <= options.faults <= batches:
        parser.error(f"--faults must be at least 2, and at most one for every {BATCH_SIZE} tasks")

    started = time.monotonic()
    happenings: Counter[str] = Counter()
    with ExitStack() as cleanup:
        ledger = Ledger(Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "ledger")
        db = harness.create_database(cleanup.enter_context(harness.server()), "chaos")
        db.execute(SCHEMA)
        if options.sabotage:
            db.execute(options.sabotage.read_text(encoding="utf-8"))
        lab = Lab(db, cleanup.enter_context(synchronous_standby(db)), ledger, options.seed)

        try:
            # Each fault has a share of the work, and strikes when about half of that has been tried.
            # The slack is for tasks whose only ledger entry was cut off by an earlier fault.
            for n, fault in enumerate(lab.plan(options.faults), 1):
                lab.producer.allowed.value = batches * n // options.faults
                target = batches * BATCH_SIZE * (n - 0.5) / options.faults
                lab.wait(lambda goal=target: len(ledger.touched) >= goal * 0.98, options.patience, 0.01)
                fault()
                happenings[fault.__name__.replace("_", " ")] += 1
                if n % 20 == 0:
                    print(f"{len(ledger.touched):,} tasks tried, {n} faults", file=sys.stderr)
            lab.wait(lab.is_settled, options.patience, 0.25)
        finally:
            lab.close()

        ledger.catch_up()
        verdicts = judge(ledger, lab.db, batches)
        with lab.db.connect() as conn:
            query = "select count(*) from mend.failures where message like 'lease expired%'"
            (expired,) = conn.execute(query).fetchone()

    seen = {"lease expired": expired, "old token refused": len(ledger.of("refused"))}
    report(verdicts, dict(sorted(happenings.items())) | seen)
    print(f"{batches * BATCH_SIZE:,} tasks in {time.monotonic() - started:.0f} s, seed {options.seed}")
    return int(any(verdict.violations for verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
