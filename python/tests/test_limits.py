"""Limits under 16 connections, judged by what the workers saw. The clock moves only between rounds."""

import threading
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import psycopg
import pytest

from harness import Database, wait_until
from races import LEVELS, Caller, Race

WORKERS = 16
ORGS = ["acme", "globex"]
MOST = 3


class Shape(NamedTuple):
    """Where a limit stands."""

    queues: tuple[str, ...] = ("q",)
    step: str | None = None
    per: str | None = None

    def part(self, task: Any) -> str:
        return task.org if self.per else "all"

    @property
    def full(self) -> Counter[str]:
        return Counter(dict.fromkeys(ORGS if self.per else ["all"], MOST))


SHAPES = {
    "queue": Shape(),
    "per org": Shape(per="org"),
    "step": Shape(step="call"),
    "shared": Shape(queues=("q", "r")),
}
every_shape = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)


class Ledger:
    """A task is entered after it starts and struck out before it ends, so `peak` is never too high."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.lock = threading.Lock()
        self.running: Counter[str] = Counter()
        self.peak: Counter[str] = Counter()
        self.started: list[Any] = []

    def enter(self, task: Any) -> None:
        with self.lock:
            self.started.append(task)
            self.running[self.shape.part(task)] += 1
            self.peak |= self.running

    def leave(self, task: Any) -> None:
        with self.lock:
            self.running[self.shape.part(task)] -= 1


class Crew:
    """Workers, each on a connection of its own, under one limit."""

    def __init__(self, race: Race, shape: Shape, **limit: object) -> None:
        self.race, self.shape, self.ledger = race, shape, Ledger(shape)
        ((setting, most),) = limit.items()
        for queue in shape.queues:
            race.me.run("select mend.create_queue(%s, lease => '1 min')", queue)
            race.me.run("select mend.set_policy(%s, delay => '0')", queue)
            race.me.run(
                f"select mend.set_limit(%s, %s, 'api', %s, {setting} => %s, period => '10 s')",
                *(queue, shape.step, shape.per, most),
            )
        self.workers = race.callers(WORKERS)
        self.holding: dict[Caller, list[Any]] = {worker: [] for worker in self.workers}

    def enqueue(self, count: int) -> None:
        """That many in all, spread over the queues and orgs."""
        self.race.me.run(
            "select mend.enqueue(q, org => o)"
            " from generate_series(1, %s), unnest(%s::text[]) q, unnest(%s::text[]) o",
            *(count // len(ORGS) // len(self.shape.queues), list(self.shape.queues), ORGS),
        )

    def mix_levels(self) -> None:
        for place, worker in enumerate(self.workers):
            worker.isolate(LEVELS[place % len(LEVELS)])

    def take(self, worker: Caller) -> int:
        queue = self.shape.queues[self.workers.index(worker) % len(self.shape.queues)]
        before = len(self.holding[worker])
        for task in worker.claim(queue, 2):
            query = "select action from mend.begin_step(%s, %s, %s)"
            if not self.shape.step or worker.value(query, *task[:2], self.shape.step) == "run":
                self.ledger.enter(task)
                self.holding[worker].append(task)
        return len(self.holding[worker]) - before

    def finish(self, worker: Caller) -> None:
        while self.holding[worker]:
            task = self.holding[worker].pop()
            self.ledger.leave(task)
            worker.complete(task)

    def rush(self, finishing: bool = False) -> Counter[str]:
        """All claim at once. Returns the starts in each part."""
        before = len(self.ledger.started)

        def work(worker: Caller) -> None:
            if finishing:
                self.finish(worker)
            self.take(worker)

        self.race.together(self.workers, work)
        # One who has to wait for a turn at the limit gives up, so room may be left for whoever comes next.
        while sum(self.take(worker) for worker in self.workers[:2]):
            pass
        return Counter(map(self.shape.part, self.ledger.started[before:]))

    def kill_holders(self) -> None:
        for place, worker in enumerate(self.workers):
            if tasks := self.holding[worker]:
                kill(self.race, worker)
                for task in tasks:
                    self.ledger.leave(task)
                self.workers[place] = self.race.caller()
                self.holding[self.workers[place]] = []


def kill(race: Race, worker: Caller) -> None:
    race.me.run("select pg_terminate_backend(%s)", worker.pid)
    wait_until(lambda: not race.me.run("select 1 from pg_stat_activity where pid = %s", worker.pid))
    with pytest.raises(psycopg.OperationalError):
        worker.run("select 1")


@pytest.fixture
def race(db: Database) -> Iterator[Race]:
    with Race(db) as running:
        yield running


def at_each_level(crew: Crew) -> Iterator[None]:
    """One set of connections serves all the levels, since opening them takes most of a test's time."""
    for level in LEVELS:
        for worker in crew.workers:
            worker.isolate(level)
        yield


@every_shape
def test_as_many_run_at_once_as_a_limit_allows_and_never_more(race, shape):
    crew = Crew(race, shape, concurrency=MOST)
    crew.enqueue(60)
    assert crew.rush() == shape.full

    for _ in at_each_level(crew):
        for _ in range(2):
            crew.rush(finishing=True)
            assert crew.ledger.running == crew.ledger.peak == shape.full

    assert race.me.value("select count(*) from mend.failures") == 0


@every_shape
def test_as_many_start_in_a_period_as_a_limit_allows_and_never_more(race, shape):
    crew = Crew(race, shape, rate=MOST)
    crew.enqueue(40)

    for _ in at_each_level(crew):
        assert crew.rush() == shape.full
        race.advance("9.999 s")
        assert crew.rush(finishing=True) == Counter()
        race.advance("1 ms")

    assert race.me.value("select count(*) from mend.failures") == 0


@every_shape
def test_killed_workers_keep_their_slots_until_their_leases_end(race, shape):
    crew = Crew(race, shape, concurrency=MOST)
    crew.mix_levels()
    crew.enqueue(40)
    assert crew.rush() == shape.full

    for has_poller in False, True:
        crew.kill_holders()
        race.advance("59 s")
        if has_poller:
            race.me.poll()
        assert crew.rush() == Counter()
        race.advance("1 s")
        if has_poller:
            race.me.poll()
        assert crew.rush() == shape.full

    assert race.me.value("select count(*) from mend.failures") == 2 * shape.full.total()


@pytest.mark.parametrize("setting", ["concurrency", "rate"])
def test_a_worker_killed_before_its_claim_commits_has_used_nothing(race, setting):
    race.me.run(f"select mend.create_queue('q'), mend.set_limit('q', {setting} => 3)")
    race.me.run("select mend.enqueue('q') from generate_series(1, 10)")
    doomed = race.in_transaction()
    assert len(doomed.claim(most=2)) == 2
    assert len(race.me.impatient().claim(most=10)) <= 1
    taken = race.me.value("select running from mend.summary('q')")

    kill(race, doomed)

    assert taken + len(race.me.claim(most=10)) == 3


def test_a_task_cannot_be_made_to_wait_for_its_own_slot(race):
    race.me.run("select mend.create_queue('q'), mend.set_limit('q', name => 'api', rate => 9)")

    with pytest.raises(psycopg.Error, match="different for a queue and for its step"):
        race.me.run("select mend.set_limit('q', 'call', 'api')")


@pytest.mark.parametrize("setting", ["concurrency", "rate"])
def test_one_orgs_backlog_does_not_starve_anothers_single_task(race, setting):
    race.me.run(f"select mend.create_queue('q'), mend.set_limit('q', per => 'org', {setting} => 2)")
    race.me.run("select count(mend.enqueue('q', org => 'big')) from generate_series(1, 2000)")
    race.advance("1 s")
    race.me.run("select mend.enqueue('q', org => 'small')")

    assert [task.org for _ in range(4) for task in race.me.claim()] == ["big", "big", "small"]
