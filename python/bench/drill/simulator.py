"""One worker and one poller against one provider."""

import math
from collections import deque
from dataclasses import dataclass, field

import psycopg

from bench.drill.doors import Door
from bench.drill.world import HOUR, MINUTE, TIMEOUT, Job, Provider
from bench.lab import value

# Simulated seconds: for one call, between an idle worker's claims, and between polls.
CALL = 0.01
IDLE = 1
POLL = MINUTE
AFTERMATH = 10 * MINUTE
# How much longer a play on default settings may last, for its dead letters to be redriven.
HEALING = 6 * HOUR

# An idle worker's claims find nothing before one of these times, so the clock can skip them.
SKIP_TO_WHAT_IS_DUE = """
select seconds, test.advance(make_interval(secs => seconds))
from mend.now() moment, date_part('epoch', least(
    (select min(run_at) from mend._task where closed_at is null and run_at > moment),
    (select min(probe_at) from mend._circuit where probe_at > moment),
    (select min(started_at + period) from mend._limit_start natural join mend._limit
     where started_at + period > moment),
    moment + make_interval(secs => %(arrival)s::float8)) - moment) quiet,
    least(greatest(ceil(quiet / %(idle)s), 1) * %(idle)s, %(poll)s::float8) seconds
"""
INCIDENTS_THAT_MAY_HEAL = "_incident where closed_at is null and auto_redrive_at is not null"


@dataclass
class Plot:
    """`jobs` are in order of arrival. The play stops when each is done or dead, or else `ends` seconds in."""

    jobs: list[Job]
    provider: Provider
    ends: float
    # When the provider is back, for a plot in which it returns.
    returns: float = 0


@dataclass
class Figures:
    tasks: int
    # Calls that pg_mend let through, and how many of those failed.
    calls: int = 0
    failed_calls: int = 0
    # The failed calls of jobs that had already had their own attempts.
    failed_revivals: int = 0
    # The most calls within a minute, once the provider had returned.
    peak: int = 0
    last_failure: float = 0
    dead: int = 0
    attempts_spent: int = 0
    incidents: int = 0
    in_incidents: int = 0
    first_incident: float = math.inf
    # The kind and time of each.
    alerts: list[tuple[str, float]] = field(default_factory=list)
    # From the provider's return until each job is done or dead.
    drained: float = math.inf
    # The longest from a bystander's arrival until it was done, less the door's lag.
    waited: float = 0


class Play:
    def __init__(self, conn: psycopg.Connection, door: Door, plot: Plot, batch: int) -> None:
        self.conn, self.door, self.plot, self.batch = conn, door, plot, batch
        self.figures = Figures(len(plot.jobs))
        self.began = value(conn, "select mend.now()")
        self.now = self.next_poll = self.last_call = 0.0
        self.to_come = deque(enumerate(plot.jobs))
        self.recent_calls: deque[float] = deque()

    def run(self, *, awaits_healing: bool) -> Figures:
        """Unless it `awaits_healing`, a dead job is lost. A breaker should let none die."""
        while self.now < self.plot.ends + awaits_healing * HEALING:
            self._arrive()
            if self.now >= self.next_poll:
                self._poll()
                done = sum(job.done_at is not None for job in self.plot.jobs)
                may_heal = awaits_healing and self._count(INCIDENTS_THAT_MAY_HEAL)
                if done + (0 if may_heal else self._count("dead_letters")) >= len(self.plot.jobs):
                    self.figures.drained = max(self.last_call - self.plot.returns, 0)
                    break
            if not self._work():
                self._idle()
        self.figures.dead = self._count("dead_letters")
        for _ in range(AFTERMATH // POLL):
            self._advance(self.next_poll - self.now)
            self._poll()
        return self._take_stock()

    def _advance(self, seconds: float) -> None:
        seconds = round(max(seconds, 0), 6)
        self.now = round(self.now + seconds, 6)
        self.conn.execute("select test.advance(make_interval(secs => %s::float8))", [seconds])

    def _count(self, rows: str) -> int:
        return int(value(self.conn, f"select count(*) from mend.{rows}"))

    def _arrive(self) -> None:
        arrived = []
        while self.to_come and self.to_come[0][1].arrives <= self.now:
            arrived.append(self.to_come.popleft())
        if arrived:
            self.door.add(dict(arrived))

    def _poll(self) -> None:
        self.conn.execute("select from mend.poll()")
        self.next_poll += POLL

    def _work(self) -> bool:
        outcomes = {}
        for n in self.door.take(self.batch):
            job = self.plot.jobs[n]
            error = TIMEOUT if job.stumbles and not job.calls else self.plot.provider(self.now, job)
            if job.calls or self.door.holds_first_calls:
                self.figures.calls += 1
                self.figures.failed_calls += error is not None
            if self.now >= self.plot.returns:
                self._note_load()
            if error:
                self.figures.failed_revivals += job.calls >= self.door.attempts
                self.figures.last_failure = self.now
            else:
                job.done_at = self.now
            job.calls += 1
            outcomes[n] = error
            # The rest of the batch would be refused too, so the manual has a worker release it.
            if error and error.retry_after:
                break
        if outcomes:
            self._advance(CALL * len(outcomes))
            self.door.report(outcomes)
            self.last_call = self.now
        return bool(outcomes)

    def _note_load(self) -> None:
        self.recent_calls.append(self.now)
        # An idle worker wakes on the second, so the calls of two polls can be a little under a minute apart.
        while self.recent_calls[0] <= self.now - MINUTE + 2 * IDLE:
            self.recent_calls.popleft()
        self.figures.peak = max(self.figures.peak, len(self.recent_calls))

    def _idle(self) -> None:
        arrival = self.to_come[0][1].arrives if self.to_come else self.next_poll
        waits = {"arrival": arrival - self.now, "poll": round(self.next_poll - self.now, 6), "idle": IDLE}
        self.now = round(self.now + self.conn.execute(SKIP_TO_WHAT_IS_DUE, waits).fetchall()[0][0], 6)

    def _take_stock(self) -> Figures:
        figures = self.figures
        figures.attempts_spent = value(self.conn, "select coalesce(sum(attempt), 0) from mend.tasks")
        figures.incidents = self._count("incidents")
        figures.in_incidents = self._count("tasks where queue = 'q' and incident_id is not null")
        figures.alerts = self.conn.execute(
            "select payload ->> 'kind', date_part('epoch', created_at - %s) from mend.tasks"
            " where queue = 'mend.alerts' order by task_id",
            [self.began],
        ).fetchall()
        figures.first_incident = min(
            (at for kind, at in figures.alerts if kind == "incident"), default=math.inf
        )
        for job in self.plot.jobs:
            if job.is_bystander:
                took = math.inf if job.done_at is None else job.done_at - job.arrives
                figures.waited = max(figures.waited, took - self.door.lag)
        return figures
