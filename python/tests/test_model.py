"""Calls the public functions and moves the clock in random order, and compares each step with model.py."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any

import psycopg
import pytest
from hypothesis import Phase
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
)

import model
from harness import Database
from machines import EXAMPLES, explore, newest, sabotage
from model import Model, Refused, Task
from races import Caller, Race

MINUTE = timedelta(minutes=1)

MESSAGES = {
    "transient": "the line dropped",
    "permanent": "the card was declined",
    "rate_limited": "slow down",
    "auth": "who are you",
}

# Open tasks that no alert speaks of: by their incident, their queue's stall, or the task that they wait for.
UNSEEN = """
    select t.task_id from mend.tasks t
    where t.closed_at is null and t.queue <> 'mend.alerts'
        and not exists (select from mend.tasks c where c.parent_id = t.task_id and c.closed_at is null)
        and not exists (
            select from mend.tasks a
            where a.queue = 'mend.alerts' and (
                (a.payload ->> 'incident_id')::bigint = t.incident_id
                or a.payload ->> 'kind' in ('stalled', 'pause_reminder') and a.payload ->> 'queue' = t.queue))
"""

keys = st.sampled_from(["a", "b"])
orgs = st.sampled_from([None, None, "acme"])
kinds = st.sampled_from(["transient", "transient", *MESSAGES])
queues = st.sampled_from(["orders", "undo", "repair"])
deadlines = st.sampled_from([None, None, 6, 40])
step_lists = st.tuples(st.permutations([*model.UNDOABLE, "email"]), st.sampled_from([2, 0, 1, 3, 4])).map(
    lambda drawn: drawn[0][: drawn[1]]
)
# How far back from the newest task or lease.
ages = st.integers(0, 5)
calls = st.sampled_from(["complete", "fail", "fail", "defer", "heartbeat", "checkpoint", "release"])


class Machine(RuleBasedStateMachine):
    def __init__(self, me: Caller) -> None:
        super().__init__()
        self.me = me
        self.leases: list[tuple[Task, int]] = []
        self.model = Model(None)

    @initialize(recovery=st.sampled_from([None, None, "retry", "resolve"]))
    def begin(self, recovery):
        self.model.recovery = recovery
        for table in (
            "_task",
            "_task_key",
            "_incident_task",
            "_failure",
            "_checkpoint",
            "_incident",
            "_redrive",
            "_redriven",
            "_no_progress",
            "_stall",
            "_page",
        ):
            self.me.run(f"delete from mend.{table}")
        self.me.run("delete from mend._known_row; update mend._read_state set is_proven = true")
        self.me.run("delete from jobs; select mend.resume('orders'), mend.unset_recovery('orders')")
        if recovery:
            self.me.run("select mend.set_recovery('orders', 'repair', on_success => %s)", recovery)
        self.epoch = self.me.value("select mend.now()")

    def minutes(self, moment: datetime | None) -> float | None:
        return moment and (moment - self.epoch) / MINUTE

    def both(self, predict: Callable[[], Any], call: str, *args: object) -> tuple[Any, Any]:
        """Make a call on the model and on the database. If one refuses it, so must the other."""
        expected = actual = expected_code = actual_code = None
        try:
            expected = predict()
        except Refused as refusal:
            expected_code = str(refusal)
        try:
            actual = self.me.run(f"select * from mend.{call}", *args)[0]
        except psycopg.Error as error:
            if not (error.sqlstate or "").startswith("MN"):
                raise
            actual_code = error.sqlstate
        assert actual_code == expected_code, f"{call} raised {actual_code}, and should raise {expected_code}"
        return expected, actual

    def agree(self, predict: Callable[[], Any], call: str, *args: object) -> None:
        expected, actual = self.both(predict, call, *args)
        assert expected is None or actual[0] == expected, f"{call} returned {actual}, and not {expected}"

    # Entering

    @rule(key=st.none() | keys, org=orgs, delay=st.sampled_from([0, 0, 3]), deadline=deadlines)
    def enqueue(self, key, org, delay, deadline):
        task, row = self.both(
            lambda: self.model.enqueue(key, org, delay, deadline),
            "enqueue('orders', key => %s, org => %s, run_at => %s, deadline => %s)",
            *(key, org, self.epoch + (self.model.now + delay) * MINUTE if delay else None),
            deadline and deadline * MINUTE,
        )
        if task:
            task.id = task.id or row[0]
            assert row[0] == task.id, "an open key got a second task"

    @rule(key=keys, org=orgs, kind=kinds)
    def report_failure(self, key, org, kind):
        task, outcome = self.both(
            lambda: self.model.report_failure("orders", key, org, kind, MESSAGES[kind]),
            "report_failure('orders', %s, %s, class => %s, org => %s)",
            *(key, MESSAGES[kind], kind, org),
        )
        task.id = task.id or outcome.task_id
        self.check_outcome(task, outcome)

    def check_outcome(self, task: Task, outcome: Any) -> None:
        actual = outcome.task_id, outcome.state, outcome.attempt, self.minutes(outcome.retry_at)
        assert actual == (task.id, task.state, task.attempt, task.due if task.state == "waiting" else None)

    @rule(key=keys, org=orgs)
    def report_success(self, key, org):
        self.agree(
            lambda: self.model.report_success("orders", key, org),
            "report_success('orders', %s, %s)",
            key,
            org,
        )

    @rule(key=keys, status=st.sampled_from(["failed", "failed", "failed", "running", "completed", None]))
    def write_row(self, key, status):
        if status:
            self.model.write_row(key, status)
            # A row that is inserted already failed may be a reload, which test_table_histories.py covers.
            self.me.run("insert into jobs values (%s, 'running') on conflict do nothing", key)
            self.me.run("update jobs set status = %s where id = %s", status, key)
        else:
            self.model.rows.pop(key, None)
            self.me.run("delete from jobs where id = %s", key)

    # Working

    @rule(queue=queues, most=st.integers(1, 3))
    def claim(self, queue, most):
        due = self.model.due_in(queue)
        fit = {task.id: task for task in due if not self.model.is_overdue(task)}
        claimed = self.me.claim(queue, most)

        # A claim that gets its fill need not look at the tasks further back.
        for task in due:
            if task.id not in fit and (len(claimed) < most or self.me.state(task.id) != task.state):
                self.model.expire(task)

        assert {row.task_id for row in claimed} <= set(fit), "claimed a task that is not due"
        longest_due = sorted(task.due for task in fit.values())[:most]
        assert sorted(fit[row.task_id].due for row in claimed) == longest_due, "did not claim the longest due"
        for row in claimed:
            task = fit[row.task_id]
            assert row.token not in [token for _, token in self.leases], "a token was used twice"
            assert (row.attempt, sorted(row.checkpoints)) == (task.attempt + 1, sorted(task.steps))
            self.model.start(task, row.token)
            self.leases.append((task, row.token))

    def use(self, task: Task, token: int, call: str, kind: str = "transient", step: str = "reserve") -> None:
        """Make one of the calls that need a lease."""
        m = self.model
        if call == "release":
            holds = task.token == token
            if holds:
                m.defer(task, 0)
            return self.agree(lambda: int(holds), "release(%s, %s)", [task.id], [token])

        effect, more = {
            "complete": (lambda: m.close(task, "succeeded"), ""),
            "fail": (lambda: m.fail(task, kind, MESSAGES[kind]), f", '{MESSAGES[kind]}', class => '{kind}'"),
            "defer": (lambda: m.defer(task, 1), ", '1 min'"),
            "heartbeat": (lambda: m.renew(task, 9), ", '9 min'"),
            "checkpoint": (lambda: m.checkpoint(task, step), f", '{step}'"),
            "begin_step": (lambda: "skip" if step in task.steps else "run", f", '{step}'"),
        }[call]
        expected, row = self.both(
            lambda: m.fence(task, token) or effect(), f"{call}(%s, %s{more})", task.id, token
        )
        if row and call == "fail":
            self.check_outcome(task, row)
        elif row and call == "begin_step":
            assert row.action == expected

    def work(self, queue: str, steps: list[str], call: str, kind: str) -> None:
        before = len(self.leases)
        self.claim(queue, 1)
        for task, token in self.leases[before:]:
            for step in steps:
                self.use(task, token, "begin_step", step=step)
                self.use(task, token, "checkpoint", step=step)
            self.use(task, token, call, kind, step="email")

    # Whole attempts in one step, so that short histories get as far as undoing.

    @rule(key=st.none() | keys, deadline=deadlines, steps=step_lists, call=calls, kind=kinds)
    def enqueue_and_work(self, key, deadline, steps, call, kind):
        self.enqueue(key, None, 0, deadline)
        self.work("orders", steps, call, kind)

    @rule(steps=step_lists)
    def enqueue_and_fail_for_good(self, steps):
        self.enqueue(None, None, 0, None)
        self.work("orders", steps, "fail", "permanent")

    @rule(wait=st.sampled_from([0, 4, 8]), steps=step_lists, call=calls, kind=kinds)
    def wait_and_work(self, wait, steps, call, kind):
        self.advance(wait)
        self.work("orders", steps, call, kind)

    def children(self) -> list[Task]:
        return [task for task in self.model.tasks if task.parent and task.state == "waiting"]

    @precondition(children)
    @rule(age=ages, call=st.just("complete") | calls, kind=kinds)
    def undo_or_repair(self, age, call, kind):
        self.work(newest(self.children(), age).queue, [], call, kind)

    @precondition(lambda self: self.leases)
    @rule(age=ages, call=calls, kind=kinds)
    def use_a_lease(self, age, call, kind):
        self.use(*newest(self.leases, age), call, kind, step="email")

    def replaced(self) -> list[tuple[Task, int]]:
        return [(task, token) for task, token in self.leases if task.token not in (None, token)]

    @precondition(replaced)
    @rule(age=ages, call=calls | st.just("begin_step"))
    def use_a_lease_that_another_now_holds(self, age, call):
        self.use(*newest(self.replaced(), age), call)

    @precondition(lambda self: self.leases)
    @rule(
        picks=st.lists(ages, min_size=1, max_size=4),
        kind=st.none() | kinds,
        after=st.sampled_from([0, 3, 20]),
    )
    def report_a_batch(self, picks, kind, after):
        batch = list(dict.fromkeys(newest(self.leases, age) for age in picks))
        args = [task.id for task, _ in batch], [token for _, token in batch]
        held = [task.token == token for task, token in batch]
        for (task, _), holds in zip(batch, held, strict=True):
            if holds and kind:
                self.model.fail(task, kind, MESSAGES[kind], after)
            elif holds:
                self.model.close(task, "succeeded")

        if kind:
            query = "select state from mend.fail_many(%s, %s, %s, class => %s, retry_after => %s)"
            states = self.me.column(query, *args, [MESSAGES[kind]] * len(batch), kind, after * MINUTE)
        else:
            states = self.me.column("select state from mend.complete_many(%s, %s)", *args)
        assert states == [
            t.state if holds else "lease_lost" for (t, _), holds in zip(batch, held, strict=True)
        ]

    # Time

    @rule(minutes=st.sampled_from([1, 2, 4, model.LEASE, 10, model.HOLD, model.MAX_AGE]))
    def advance(self, minutes):
        self.model.now += minutes
        self.me.run("select test.advance(%s)", minutes * MINUTE)

    @rule(wait=st.sampled_from([0, 2, model.LEASE, 8, model.MAX_AGE]))
    def poll(self, wait):
        self.advance(wait)
        self.model.poll()
        self.me.poll()

    @rule()
    def poll_dry_and_roll_back(self):
        self.me.run("select * from mend.poll(dry_run => true)")
        with self.me.conn.transaction(force_rollback=True):
            self.me.run("select mend.report_failure('orders', 'a', 'boom', class => 'permanent')")
            self.me.run("select mend.complete(task_id, token) from mend.claim('orders', 3)")

    # Operators

    @precondition(lambda self: self.model.tasks)
    @rule(
        age=ages, call=st.sampled_from(["cancel", "compensate", "redrive", "resolved", "wontfix", "extend"])
    )
    def intervene(self, age, call):
        self.operate(newest(self.model.tasks, age), call)

    def dead(self) -> list[Task]:
        return [task for task in self.model.tasks if task.state == "dead"]

    @precondition(dead)
    @rule(age=ages, call=st.sampled_from(["redrive", "redrive", "compensate", "resolved", "wontfix"]))
    def tend_a_dead_letter(self, age, call):
        self.operate(newest(self.dead(), age), call)

    def operate(self, task: Task, call: str) -> None:
        m = self.model
        if call == "redrive":
            self.agree(lambda: m.redrive(task), "redrive(%s)", [task.id])
        elif call == "extend":
            self.agree(lambda: m.extend_deadline(task, 4), "extend_deadline(%s, '4 min', 'slow')", task.id)
        elif call in ("resolved", "wontfix"):
            self.agree(lambda: m.resolve(task, call), "resolve(%s, status => %s)", [task.id], call)
        else:
            self.agree(lambda: getattr(m, call)(task), f"{call}(%s)", task.id)

    @rule(minutes=st.sampled_from([0, 10, model.MAX_AGE]), resumes=st.sampled_from([True, True, False]))
    def pause(self, minutes, resumes):
        self.me.run("select mend.pause('orders')")
        self.model.is_paused = True
        self.advance(minutes)
        if resumes:
            self.me.run("select mend.resume('orders')")
            self.model.is_paused, self.model.resumed_at = False, self.model.now

    # The promises

    @precondition(lambda self: any(task.is_open for task in self.model.tasks))
    @rule()
    def everyone_but_the_poller_goes_away(self):
        with self.me.conn.transaction(force_rollback=True):
            for _ in range(3):
                self.me.run("select test.advance('1 day')")
                self.me.poll()
            assert not self.me.column(UNSEEN), "a task waits unseen"

    @invariant()
    def promises_hold(self):
        rows = self.me.run(
            """
            select t.*,
                (select state from mend.incidents where incident_id = t.incident_id) as incident,
                array(select step from mend.checkpoints where task_id = t.task_id order by seq) as steps,
                array(select message from mend.failures where task_id = t.task_id order by seq) as history
            from mend.tasks t
            where t.queue <> 'mend.alerts'
            order by t.task_id
            """
        )
        pairs = self.pair(rows)

        open_keys = Counter((r.queue, r.org, r.key) for r in rows if r.key and not r.closed_at)
        assert set(open_keys.values()) <= {1}, "a key has two open tasks"

        for task, row in pairs:
            undoes = row.payload["step"] if row.queue == "undo" else None
            assert undoes == task.undoes, f"undo out of order: {undoes} came up, and not {task.undoes}"
            assert (row.key, row.org, row.state, row.attempt) == (
                task.key,
                task.org,
                task.state,
                task.attempt,
            )
            assert row.steps == task.steps
            assert (row.closed_at is None) == task.is_open
            assert self.minutes(row.run_at) == (task.due if task.state == "waiting" else None)
            assert self.minutes(row.lease_ends_at) == (task.due if task.token else None)
            assert self.minutes(row.deadline_at) == task.deadline_at
            assert len(row.history) == len(task.failures), "a failure was lost or invented"
            for recorded, reported in zip(row.history, task.failures, strict=True):
                assert recorded == reported or reported not in MESSAGES.values()
            if task.state == "dead" or (task.state == "waiting" and task.is_held):
                assert row.incident == "open", "nobody would hear of this task"

        filed = {((t.queue, t.org, t.cause), row.incident_id) for t, row in pairs if t.state == "dead"}
        assert len(filed) == len(dict(filed)) == len({n for _, n in filed}), "not one incident for each cause"
        assert dict(self.me.run("select id, status from jobs")) == self.model.rows

    def pair(self, rows: list[Any]) -> list[tuple[Task, Any]]:
        """Match tasks with rows, learning the ids of those that no call returned."""
        by_id = {row.task_id: row for row in rows}
        for task in self.model.tasks:
            if task.id is None:
                known = {t.id for t in self.model.tasks}
                origin = task.queue, task.key, task.parent and task.parent.id
                fresh = (r.task_id for r in rows if (r.queue, r.key, r.parent_id) == origin)
                task.id = next((n for n in fresh if n not in known), None)
            assert task.id in by_id, f"a task was lost: {task}"
        assert len(rows) == len(self.model.tasks), "a task was invented"
        return [(task, by_id[task.id]) for task in self.model.tasks]


@pytest.fixture
def me(db: Database) -> Iterator[Caller]:
    with Race(db) as race:
        run = race.me.run
        run("create table jobs (id text primary key, status text)")
        for queue, attempts in model.MAX_ATTEMPTS.items():
            run("select mend.create_queue(%s, lease => %s)", queue, model.LEASE * MINUTE)
            run(
                "select mend.set_policy(%s, max_attempts => %s, delay => %s, max_delay => %s, max_age => %s,"
                " jitter => 0)",
                *(queue, attempts, model.DELAY * MINUTE, model.MAX_DELAY * MINUTE, model.MAX_AGE * MINUTE),
            )
        run("select mend.attach('jobs', 'jobs')")
        run(
            "select mend.set_compensation('orders', step, 'undo') from unnest(%s::text[]) step",
            model.UNDOABLE,
        )
        yield race.me


@pytest.mark.timeout(max(300, EXAMPLES * 5))
def test_any_order_of_calls_and_waits_agrees_with_the_model(me):
    explore(lambda: Machine(me), EXAMPLES, [Phase.generate, Phase.shrink])


@pytest.mark.slow
def test_the_model_notices_a_fence_that_lets_any_token_through_to_a_leased_task(me):
    sabotage(me, "mend._is_current_token", "token = given_token", "token >= given_token")

    with pytest.raises(AssertionError, match=r"should raise MN001|lease_lost|release.* returned"):
        explore(lambda: Machine(me), 1000, [Phase.generate])


@pytest.mark.slow
def test_the_model_notices_steps_undone_first_to_last(me):
    sabotage(me, "mend._undo_next", r"\.seq desc", ".seq")

    with pytest.raises(AssertionError, match="undo out of order"):
        explore(lambda: Machine(me), 1000, [Phase.generate])


@pytest.mark.slow
def test_the_model_notices_a_backlog_that_nobody_is_told_of(me):
    sabotage(me, "mend._stalled_backlog", "from stuck s", "from stuck s where false")

    with pytest.raises(AssertionError, match="waits unseen"):
        explore(lambda: Machine(me), 1000, [Phase.generate])
