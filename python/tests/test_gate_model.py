"""Works a queue behind random limits, pauses, breakers and budgets, and has gate_model.py judge each start.

How long a breaker holds is its own affair. While it says that it is open nothing may pass, and once all
is healthy it must let everything through in the end.
"""

import sys
from collections.abc import Iterator
from datetime import timedelta

import pytest
from hypothesis import Phase
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from gate_model import LEASE, PERIOD, STEP, Gates, Lease, Limit
from harness import Database
from machines import EXAMPLES, explore, newest, sabotage
from races import Caller, Race

MINUTE = timedelta(minutes=1)

orgs = st.sampled_from(["acme", "globex"])
places = st.sampled_from([None, STEP])
pers = st.sampled_from([None, "org"])
sizes = st.sampled_from([(2, None), (None, 2), (1, None), (None, 1), (2, 3), (3, 2)])
outcomes = st.sampled_from(["transient", "complete", "transient", "unknown", "rate_limited", "release"])


class Machine(RuleBasedStateMachine):
    def __init__(self, me: Caller) -> None:
        super().__init__()
        self.me = me
        self.gates = Gates()
        self.breaker: tuple[str | None, str | None] | None = None
        self.have_begun: set[int] = set()
        self.enqueued: list[int] = []
        # A history that fails leaves its queue behind.
        self.queue = me.value("select 'q' || count(*) from mend.queues")
        self.call("create_queue(%s, lease => %s)", LEASE * MINUTE)
        self.call("set_policy(%s, max_attempts => 1000, delay => '0', max_age => '1 year')")

    def call(self, call: str, *args: object) -> list:
        return self.me.run(f"select * from mend.{call}", self.queue, *args)

    @initialize(
        limits=st.lists(st.tuples(places, pers, sizes), max_size=2),
        breaker=st.tuples(places, pers) | st.none(),
        has_budget=st.booleans(),
    )
    def begin(self, limits, breaker, has_budget):
        for step, per, size in limits:
            name = f"{self.queue}-{len(self.gates.limits)}"
            self.gates.limits[name] = Limit(step, per, *size)
            self.call("set_limit(%s, %s, %s, %s, %s, %s, %s)", step, name, per, *size, PERIOD * MINUTE)
        if breaker:
            self.breaker = breaker
            self.call(
                "set_breaker(%s, %s, name => %s, per => %s, failures => 2)",
                breaker[0],
                self.queue,
                breaker[1],
            )
        if has_budget:
            self.call("set_retry_budget(%s, min_per_minute => 2)")
        self.enqueue("acme", 4)
        self.enqueue("globex", 3)

    # Work

    @rule(org=orgs, count=st.integers(1, 3))
    def enqueue(self, org, count):
        query = "select mend.enqueue(%s, org => %s) from generate_series(1, %s)"
        self.enqueued += self.me.column(query, self.queue, org, count)

    def open_circuits(self, step: str | None) -> set[tuple]:
        if not self.breaker or self.breaker[0] != step:
            return set()
        query = "select org, probe_at from mend.breakers where name = %s and state = 'open'"
        return set(self.me.run(query, self.queue))

    def refuse_if_open(self, before: set[tuple], step: str | None, org: str) -> None:
        """A call may first hear outcomes that change a circuit, so only one that stayed as it was counts."""
        if before:
            still = {circuit.org for circuit in before & self.open_circuits(step)}
            assert not still & {None, org}, "a task passed an open circuit"

    @rule(most=st.sampled_from([5, 1, 2]), begins=st.booleans())
    def claim(self, most, begins):
        before = self.open_circuits(None)
        tasks = self.call("claim(%s, %s)", most)
        assert len(tasks) <= most
        for lease in [self.gates.start(task.task_id, task.token, task.org) for task in tasks]:
            self.refuse_if_open(before, None, lease.org)
            # The claim of a retry takes it through the gates of the step that it failed at.
            if begins or lease.task_id in self.have_begun:
                self.begin_step(lease)

    def begin_step(self, lease: Lease) -> None:
        before = self.open_circuits(STEP)
        query = "select action from mend.begin_step(%s, %s, %s)"
        if self.me.value(query, lease.task_id, lease.token, STEP) == "run":
            self.refuse_if_open(before, STEP, lease.org)
            self.gates.enter(lease, STEP)
            self.have_begun.add(lease.task_id)
        else:
            self.gates.leases.remove(lease)

    @precondition(lambda self: self.gates.leases)
    @rule(age=st.integers(0, 4), count=st.sampled_from([5, 1, 2]), outcome=outcomes)
    def report(self, age, count, outcome):
        for _ in range(min(count, len(self.gates.leases))):
            lease = newest(self.gates.leases, age)
            if not lease.step:
                self.begin_step(lease)
            if lease.step:
                self.end(lease, outcome)

    def end(self, lease: Lease, outcome: str) -> None:
        self.gates.leases.remove(lease)
        if outcome == "complete":
            self.me.complete(lease)
        elif outcome == "release":
            self.me.run("select mend.defer(%s, %s, '0')", lease.task_id, lease.token)
        else:
            query = "select mend.fail(%s, %s, 'boom', class => %s, retry_after => %s)"
            self.me.run(
                query, lease.task_id, lease.token, outcome, MINUTE if outcome == "rate_limited" else None
            )

    @rule(outcome=outcomes, minutes=st.sampled_from([0, 1, PERIOD]))
    def work_a_round(self, outcome, minutes):
        self.claim(5, begins=True)
        self.report(0, 5, outcome)
        self.advance(minutes, polls=False)
        self.claim(5, begins=True)

    @rule(minutes=st.sampled_from([1, PERIOD - 1, PERIOD, LEASE, 30]), polls=st.booleans())
    def advance(self, minutes, polls):
        self.gates.advance(minutes)
        self.me.run("select test.advance(%s)", minutes * MINUTE)
        if polls:
            self.me.poll()

    # Operators

    @rule(org=st.none() | orgs, resumes=st.booleans())
    def pause(self, org, resumes):
        self.call("pause(%s, org => %s)", org)
        self.gates.paused.add(org)
        self.claim(5, begins=False)
        if resumes:
            self.resume(org)

    def resume(self, org: str | None) -> None:
        self.call("resume(%s, org => %s)", org)
        self.gates.paused.remove(org)

    @rule(age=st.integers(0, 6))
    def cancel_a_waiting_task(self, age):
        task_id = newest(self.enqueued, age)
        if self.me.state(task_id) == "waiting":
            self.me.run("select mend.cancel(%s)", task_id)

    @precondition(lambda self: len(self.gates.limits) > 1)
    @rule()
    def unset_a_limit(self):
        name, limit = self.gates.limits.popitem()
        self.call("unset_limit(%s, %s, %s)", limit.step, name)

    # Every history ends with a return to health.

    def teardown(self):
        if sys.exc_info()[0] is None and self.enqueued:
            for org in sorted(self.gates.paused, key=str):
                self.resume(org)
            self.drain()
            self.check_that_nothing_is_left()
            self.call("drop_queue(%s, force => true)")

    def open_tasks(self) -> list[int]:
        """Without the placeholders of cancelled tasks whose step is in doubt, which wait for a person."""
        return self.me.column(
            "select task_id from mend.tasks where task_id = any (%s) and closed_at is null", self.enqueued
        )

    def drain(self) -> None:
        """With no poller, and with the workers that held leases gone."""
        idle = 0
        while left := self.open_tasks():
            self.advance(LEASE * 2**idle, polls=False)
            self.claim(20, begins=True)
            idle = 0 if self.gates.leases else idle + 1
            assert idle < 8, f"tasks {left} never end"
            self.report(0, 20, "complete")

    def check_that_nothing_is_left(self) -> None:
        states = self.me.column("select state from mend.tasks where task_id = any (%s)", self.enqueued)
        assert len(states) == len(self.enqueued) and set(states) <= {"succeeded", "cancelled"}
        assert self.call("holds(%s)") == []

        if self.breaker:
            self.call("unset_breaker(%s, %s)", self.breaker[0])
        self.advance(PERIOD, polls=False)
        self.enqueue("acme", 4)
        self.claim(4, begins=True)
        assert len(self.gates.leases) >= self.gates.allowance(4), "a slot has leaked"


@pytest.fixture
def me(db: Database) -> Iterator[Caller]:
    with Race(db) as race:
        yield race.me


@pytest.mark.timeout(max(300, EXAMPLES * 5))
def test_nothing_passes_a_gate_that_should_hold_it_and_everything_ends(me):
    explore(lambda: Machine(me), EXAMPLES, [Phase.generate, Phase.shrink], steps=20)


@pytest.mark.parametrize(
    ("function", "pattern", "replacement", "complaint"),
    [
        ("_pass_limit", r"m\.task_ids \|\| ids", "ids", "more run at once"),
        ("_limit_capacity", r"now - l\.period", "now - l.period / 4", "more started"),
        ("_slots_taken", r"t\.state = 'running' and t\.token is null", "true", "never end|leaked"),
        ("_circuit_capacity", r"c\.probe_at > now", "false", "open circuit"),
        ("_wake_wait_lists", "'-infinity'", "check_at", "never end"),
    ],
    ids=["concurrency", "rate", "leak", "circuit", "line"],
)
@pytest.mark.slow
def test_the_model_notices_a_broken_gate(me, function, pattern, replacement, complaint):
    sabotage(me, f"mend.{function}", pattern, replacement)

    with pytest.raises(AssertionError, match=complaint):
        explore(lambda: Machine(me), 300, [Phase.generate], steps=20)
