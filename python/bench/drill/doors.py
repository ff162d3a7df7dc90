"""The ways in which work reaches a worker. A job is known by its place in the drill's list."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import groupby

import psycopg

from bench.drill.world import MINUTE, Error, Job
from bench.lab import value

JOBS = """
create table jobs (id integer primary key, org text, kind text, status text default 'pending', error text);
create index on jobs (id) where status = 'pending';
"""


class Door(ABC):
    # Whether a job's first call waits for pg_mend. A table's own worker makes it without asking.
    holds_first_calls = True
    # How long a retry takes here when nothing holds it.
    lag = 0
    # How many calls the default policy gives a job.
    attempts = 3

    def __init__(self, conn: psycopg.Connection) -> None:
        self.conn = conn

    @abstractmethod
    def open(self) -> None:
        """Create the queue `q`."""

    def add(self, jobs: dict[int, Job]) -> None:
        self.conn.execute(
            "insert into jobs select * from unnest(%s::integer[], %s::text[], %s::text[])",
            [list(jobs), [job.org for job in jobs.values()], [job.kind for job in jobs.values()]],
        )

    @abstractmethod
    def take(self, batch: int) -> list[int]: ...

    @abstractmethod
    def report(self, outcomes: dict[int, Error | None]) -> None:
        """A job that was taken and has no outcome was not started, and is given back."""


class Claim(Door):
    leases: dict[int, tuple[int, int]]

    def open(self) -> None:
        self.conn.execute("select mend.create_queue('q')")

    def add(self, jobs: dict[int, Job]) -> None:
        self.conn.execute(
            "select mend.enqueue('q', key => n::text, org => o)"
            " from unnest(%s::integer[], %s::text[]) u (n, o)",
            [list(jobs), [job.org for job in jobs.values()]],
        )

    def take(self, batch: int) -> list[int]:
        return self._keep(self.conn.execute("select key, task_id, token from mend.claim('q', %s)", [batch]))

    def _keep(self, claimed: psycopg.Cursor) -> list[int]:
        self.leases = {int(key): (task_id, token) for key, task_id, token in claimed}
        return list(self.leases)

    def report(self, outcomes: dict[int, Error | None]) -> None:
        leases = "from unnest(%s::bigint[], %s::bigint[]) u (id, token)"
        for error, alike in groupby(outcomes, outcomes.get):
            held = self._ids_and_tokens(alike)
            if error is None:
                self.conn.execute(f"select mend.complete(id, token) {leases}", held)
            else:
                self.conn.execute(
                    f"select mend.fail(id, token, %s, retry_after => %s::integer * interval '1 s') {leases}",
                    [error.message, error.retry_after, *held],
                )
        if unstarted := [n for n in self.leases if n not in outcomes]:
            self.conn.execute(
                "select mend.release(%s::bigint[], %s::bigint[])", self._ids_and_tokens(unstarted)
            )

    def _ids_and_tokens(self, jobs: Iterable[int]) -> list[list[int]]:
        return [list(column) for column in zip(*(self.leases[n] for n in jobs), strict=True)]


class Sweep(Claim):
    """A job that starts a new run when one ends. The cooldown is the other doors' first wait."""

    attempts = 5
    run: int | None = None
    add = Door.add

    def open(self) -> None:
        self.conn.execute(JOBS + "select mend.create_sweep('q', 'jobs', cooldown => '2 minutes')")

    def take(self, batch: int) -> list[int]:
        self.run = self.run or value(self.conn, "select mend.start_run('q')")
        items = self._keep(
            self.conn.execute("select key, task_id, token from mend.next_items(%s, %s)", [self.run, batch])
        )
        if not items and value(self.conn, f"select mend.run_wait({self.run})") is None:
            self.conn.execute("select from mend.finish_run(%s)", [self.run])
            self.run = None
        return items

    def report(self, outcomes: dict[int, Error | None]) -> None:
        super().report(outcomes)
        if done := [n for n, error in outcomes.items() if error is None]:
            self.conn.execute("delete from jobs where id = any (%s)", [done])


class Attached(Door):
    holds_first_calls = False
    # The policy's first wait, and a poll.
    lag = 3 * MINUTE

    def open(self) -> None:
        self.conn.execute(
            JOBS + "select mend.attach('q', 'jobs', failed_status => 'failed', retry_status => 'pending',"
            " done_status => 'done', error_column => 'error', org_column => 'org')"
        )

    def take(self, batch: int) -> list[int]:
        pending = "select id from jobs where status = 'pending' order by id limit %s"
        return [n for (n,) in self.conn.execute(pending, [batch])]

    def report(self, outcomes: dict[int, Error | None]) -> None:
        self.conn.execute(
            "update jobs j set status = case when u.error is null then 'done' else 'failed' end,"
            " error = u.error from unnest(%s::integer[], %s::text[]) u (id, error) where j.id = u.id",
            [list(outcomes), [error and error.message for error in outcomes.values()]],
        )


class Watched(Attached):
    def open(self) -> None:
        self.conn.execute(
            JOBS + "select mend.watch('q', 'jobs', failed_when => $$status = 'failed'$$,"
            " done_when => $$status = 'done'$$, retry_set => $$status = 'pending'$$,"
            " error_from => 'error', org_from => 'org', kind_from => 'kind')"
        )
