"""Puts job tables of several shapes through random histories, and has table_model.py judge every poll.

PG_MEND_MODEL_SEED chooses the histories. A failure prints the statements that led to it.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import pytest

from harness import Database
from machines import SEED, sabotage
from races import Caller, Race
from table_model import DELAY, MAX_AGE, MAX_ATTEMPTS, Job, Model, Row

MINUTE = timedelta(minutes=1)
STEPS = 45
ERRORS = ["the line dropped", "the server hung up"]
MONTHS = [0, 1, 2]


@dataclass(frozen=True)
class Shape:
    # Which of error, attempts and failed_at the table has.
    columns: tuple[str, ...] = ("error", "attempts", "failed_at")
    has_failed_since: bool = False
    # The zone in which the worker writes failed_at, if that is a timestamp with no zone.
    zone: str | None = None
    partitioned_by: str | None = None
    is_view: bool = False
    is_attached: bool = False
    id_type: str = "bigint"
    key: str = "id"


SHAPES = {
    "timed": Shape(has_failed_since=True),
    "time_not_given": Shape(),
    "counted": Shape(("error", "attempts")),
    "error_alone": Shape(("error",), id_type="text"),
    "status_alone": Shape(()),
    "utc_with_no_zone": Shape(has_failed_since=True, zone="UTC"),
    "west_with_no_zone": Shape(has_failed_since=True, zone="America/Los_Angeles"),
    "east_with_no_zone": Shape(("error", "failed_at"), has_failed_since=True, zone="Asia/Tokyo"),
    "by_month_timed": Shape(has_failed_since=True, partitioned_by="month", key="id, month"),
    "by_month": Shape(("error",), partitioned_by="month", key="id, month"),
    "by_status": Shape(("error", "attempts"), partitioned_by="status"),
    "view": Shape(("error", "attempts"), is_view=True),
    "view_timed": Shape(has_failed_since=True, is_view=True),
    "composite_key": Shape(("error", "attempts"), key="id, region"),
    "attached": Shape(("error",), is_attached=True),
    "attached_by_status": Shape(("error", "attempts"), is_attached=True, partitioned_by="status"),
}
REGISTRANTS_ZONE = "America/Los_Angeles"


class History:
    """One table and its queue. A job's row is found by `ref`, and its number is in each of its keys."""

    def __init__(self, me: Caller, shape: Shape, seed: str) -> None:
        self.me, self.shape, self.random = me, shape, random.Random(seed)
        # A row that moves to another partition looks to the trigger like the row of a reload.
        self.model = Model(
            has_trigger=shape.is_attached and not shape.partitioned_by,
            has_sure_times=shape.has_failed_since and not shape.zone,
        )
        self.read_xact = 0
        self.log = [f"-- history {seed}"]
        self.key, self.id_type = shape.key, shape.id_type
        self.extras: list[str] = []
        self.away: set[int] = set()
        self.generation = 0

    def run(self, statement: str) -> None:
        self.log.append(statement + ";")
        self.me.run(statement)

    def play(self) -> None:
        steps = {
            self.poll: 10, self.fail: 6, self.work: 6, self.retry_outside: 4, self.close: 4, self.redrive: 1,
            self.edit: 3, self.downtime: 1.5, self.reload: 2, self.swap: 1, self.migrate: 2,
            self.change_key: 1.5, self.move_partition: 3 * bool(self.shape.partitioned_by),
        }  # fmt: skip
        try:
            self.begin()
            for step in self.random.choices(list(steps), list(steps.values()), k=STEPS):
                step()
            self.settle()
        except Exception:
            print("\n".join(self.log))
            raise
        self.me.run("select mend.detach('jobs'), mend.drop_queue('jobs', force => true)")
        self.me.run("drop schema app cascade")

    def begin(self) -> None:
        self.run("create schema app")
        self.create_table("jobs")
        self.create_view()
        for _ in range(4):
            self.add("running")
        self.add("failed")
        self.advance(self.random.choice([10 * MINUTE, 3 * MAX_AGE]))
        self.set_status(self.pick("running", 3), "failed")
        if self.shape.partitioned_by == "month" and self.random.random() < 0.5:
            self.detach_month(self.random.choice(MONTHS[1:]))
        self.advance(self.random.choice([10 * MINUTE, 60 * MINUTE]))

        self.register()
        self.run(
            f"select mend.set_policy('jobs', max_attempts => {MAX_ATTEMPTS}, delay => '{DELAY}',"
            f" max_delay => '{DELAY}', max_age => '{MAX_AGE}', jitter => 0),"
            " mend.set_retention('jobs', closed_tasks => '1 hour')"
        )
        self.model.is_registered = True
        # A worker takes one requeued row, which ends the table's trial.
        self.set_status([first := self.add("running", number=99)], "failed")
        self.poll(DELAY)
        self.poll(DELAY)
        self.set_status([first], "completed")
        self.poll()

    def settle(self) -> None:
        """With every partition back and the poller running, whatever is owed ends in an open dead letter."""
        for month in sorted(self.away):
            self.attach_month(month)
        self.poll()
        self.poll(DELAY)
        self.poll(DELAY)
        told = {
            job_number(key)
            for key in self.me.column(
                "select t.key from mend.tasks t join mend.incidents i using (incident_id)"
                " where t.queue = 'jobs' and t.state = 'dead' and i.state = 'open'"
            )
        }
        assert self.model.owed() <= told, f"jobs {self.model.owed() - told} were passed over in silence"

    # The table

    def create_table(self, name: str) -> None:
        shape = self.shape
        types = {
            "error": "text",
            "attempts": "integer default 0",
            "failed_at": "timestamp" + "tz" * (not shape.zone),
        }
        part = f", {shape.partitioned_by}" if shape.partitioned_by else ""
        columns = [f"{c} {types[c]}" for c in shape.columns] + [f"{c} integer" for c in self.extras]
        self.run(
            f"create table app.{name} (id {self.id_type}, region text default 'eu', ref text, month integer,"
            " payload text, status text default 'pending', updated_at timestamptz,"
            f" {''.join(c + ', ' for c in columns)}primary key ({shape.key}{part * (part not in shape.key)}),"
            f" unique (ref{part}))" + (f" partition by list ({shape.partitioned_by})" if part else "")
        )
        self.generation += 1
        bounds = {"month": MONTHS, "status": ["'failed'", "'pending', 'running', 'completed'"], None: []}
        for n, bound in enumerate(bounds[shape.partitioned_by]):
            self.run(f"create table {self.partition(n)} partition of app.{name} for values in ({bound})")

    def partition(self, n: int) -> str:
        return f"app.jobs_{self.generation}_{n}"

    def create_view(self) -> None:
        if self.shape.is_view:
            self.run("create view app.all_jobs as select * from app.jobs")

    def drop_view(self) -> None:
        if self.shape.is_view:
            self.run("drop view app.all_jobs")

    def register(self) -> None:
        shape = self.shape
        if shape.is_attached:
            self.run(
                f"select mend.attach('jobs', 'app.jobs', key_column => '{self.key}', error_column => 'error')"
            )
        else:
            self.watch()
        self.model.read(self.rows())
        self.note_read()

    def note_read(self) -> None:
        self.read_xact = self.me.value("select pg_current_xact_id()::text::bigint")

    def watch(self) -> None:
        shape = self.shape
        self.run(
            f"select mend.watch('jobs', 'app.{'all_jobs' if shape.is_view else 'jobs'}',"
            f" key_from => '{self.key}',"
            " failed_when => $$status = 'failed'$$, done_when => $$status = 'completed'$$,"
            " retry_set => $$status = 'pending'$$"
            + ", error_from => 'error'" * ("error" in shape.columns)
            + ", failed_since => 'failed_at'" * shape.has_failed_since
            + ")"
        )

    def rows(self) -> dict[int, Row]:
        found = {}
        for row in self.me.run("select *, xmin::text::bigint as xact from app.jobs"):
            says = tuple(getattr(row, column) for column in self.shape.columns)
            content = *says, row.payload, None if "month" in self.shape.key else row.month
            found[job_number(row.ref)] = Row(row.status, says, content, row.xact > self.read_xact)
        return found

    def tasks(self) -> list[tuple[int, str, int]]:
        query = (
            "select task_id, state, key from mend.tasks where queue = 'jobs' and closed_at is null order by 1"
        )
        return [(t.task_id, t.state, job_number(t.key)) for t in self.me.run(query)]

    # The application

    def pick(self, status: str, most: int) -> list[Job]:
        jobs = [j for j in self.model.jobs.values() if j.status == status and j.number % 3 not in self.away]
        return self.random.sample(jobs, min(len(jobs), self.random.randint(1, most)))

    def failure_values(self) -> dict[str, str]:
        values = {
            "error": f"'{self.random.choice(ERRORS)}'",
            "attempts": "attempts + 1",
            "failed_at": "mend.now()" + (f" at time zone '{self.shape.zone}'" if self.shape.zone else ""),
        }
        return {column: values[column] for column in self.shape.columns}

    def add(self, status: str, number: int = 0) -> Job:
        number = number or len(self.model.jobs) + 1
        while number in self.model.jobs or number % 3 in self.away:
            number += 1
        job = self.model.jobs[number] = Job(number)
        # Many jobs have the same payload, so that nothing but the key tells their rows apart.
        values = {
            "id": str(number),
            "ref": f"'job-{number}'",
            "month": str(number % 3),
            "status": f"'{status}'",
        }
        values["payload"] = f"'{self.random.choice(['mail', 'mail', f'order {number}'])}'"
        if status == "failed":
            values |= {c: "1" if c == "attempts" else v for c, v in self.failure_values().items()}
        self.run(f"insert into app.jobs ({', '.join(values)}) values ({', '.join(values.values())})")
        self.model.move(job, status)
        return job

    def update(self, jobs: list[Job], values: dict[str, str]) -> None:
        if jobs:
            changes = ", ".join(f"{c} = {v}" for c, v in {**values, "updated_at": "mend.now()"}.items())
            refs = ", ".join(f"'job-{job.number}'" for job in jobs)
            self.run(f"update app.jobs set {changes} where ref in ({refs})")

    def set_status(self, jobs: list[Job], status: str) -> None:
        if jobs:
            self.advance(timedelta(seconds=5))
        self.update(jobs, {"status": f"'{status}'"} | (self.failure_values() if status == "failed" else {}))
        for job in jobs:
            self.model.move(job, status)
        # The job's last dead letter stays until the job succeeds or a person redrives it.
        dead = (
            {number for _, state, number in self.tasks() if state == "dead"} if status == "failed" else set()
        )
        for job in jobs:
            if job.failure and job.number in dead:
                job.failure.is_ordinary = False

    def fail(self) -> None:
        if self.random.random() < 0.2:
            self.add("failed")
        else:
            self.set_status(self.pick("running", 2) or [self.add("running")], "failed")

    def work(self) -> None:
        self.set_status(
            self.pick("pending", 3), self.random.choice(["failed", "failed", "completed", "running"])
        )

    def retry_outside(self) -> None:
        jobs = self.pick(self.random.choice(["failed", "failed", "failed", "completed"]), 2)
        self.set_status(jobs, "pending")
        if self.random.random() < 0.4:
            self.poll()
        self.set_status(jobs, self.random.choice(["failed", "failed", "completed"]))

    def edit(self) -> None:
        column = self.random.choice(["payload", *{"error"} & set(self.shape.columns)])
        value = self.random.choice([f"concat({column}, ' (see ticket)')", "null", "'redacted'"])
        self.update(self.pick("failed", 3), {column: value})
        self.model.is_disturbed = True

    # Time and the poller

    def advance(self, span: timedelta) -> None:
        self.model.now += span
        self.run(f"select test.advance('{span.total_seconds():.0f} s')")

    def poll(self, after: timedelta | None = None) -> None:
        self.advance(after or self.random.choice([MINUTE / 6, MINUTE, DELAY, 7 * MINUTE]))
        before = self.rows()
        report = self.me.poll()
        tasks = self.tasks()
        self.log.append(f"select mend.poll(); -- {report} {[(n, state) for _, state, n in tasks]}")
        assert not [action for action in report if action.startswith("drifted")]
        states = defaultdict(set)
        for _, state, number in tasks:
            states[number].add(state)
        self.model.poll(before, self.rows(), states)
        self.note_read()

    def downtime(self) -> None:
        """The longest also outlasts pg_mend's memory of rows that are no longer failed."""
        self.advance(
            self.random.choice([20 * MINUTE, MAX_AGE / 2, MAX_AGE + MINUTE, 3 * MAX_AGE, timedelta(days=40)])
        )

    # People

    def close(self) -> None:
        tasks = [task for task in self.tasks() if task[1] in ("dead", "waiting")]
        for task in self.random.sample(tasks, min(len(tasks), 2)):
            self.close_task(*task)

    def close_task(self, task_id: int, state: str, number: int) -> None:
        if state == "dead":
            status = self.random.choice(["resolved", "wontfix"])
            self.run(f"select mend.resolve('{{{task_id}}}', status => '{status}')")
        else:
            self.run(f"select mend.cancel({task_id})")
        self.log[-1] += f" -- job {number}"
        self.model.close(self.model.jobs[number], is_last=all(n != number for _, _, n in self.tasks()))

    def redrive(self) -> None:
        if dead := [task for task in self.tasks() if task[1] == "dead"]:
            task_id, _, number = self.random.choice(dead)
            self.run(f"select mend.redrive('{{{task_id}}}') /* job {number} */")
            self.model.redrive(self.model.jobs[number])
            self.poll()

    # Maintenance

    def poll_meanwhile(self) -> None:
        self.model.is_disturbed = True
        for _ in range(self.random.choice([0, 0, 1, 2])):
            self.poll()
            self.model.is_disturbed = True

    def reload(self) -> None:
        self.run("create table app.aside as select * from app.jobs")
        self.run(self.random.choice(["truncate app.jobs", "delete from app.jobs"]))
        self.poll_meanwhile()
        if "error" in self.shape.columns and self.random.random() < 0.2:
            self.run("update app.aside set error = upper(error)")
        self.run("insert into app.jobs select * from app.aside")
        self.run("drop table app.aside")

    def swap(self) -> None:
        if not self.away:
            self.create_table(name := f"jobs_{self.generation}")
            self.run(f"insert into app.{name} select * from app.jobs")
            self.drop_view()
            self.run("drop table app.jobs")
            self.run(f"alter table app.{name} rename to jobs")
            self.create_view()
            if self.shape.is_attached:
                self.register()
            self.model.is_disturbed = True

    def alter(self, change: str) -> None:
        self.drop_view()
        self.run(f"alter table app.jobs {change}")
        self.create_view()

    def migrate(self) -> None:
        """No column is added or dropped while a partition is away, since that could then not come back."""
        self.model.is_disturbed = True
        change = self.random.choice(["vacuum", "rewrite", "register", *["add", "drop"] * (not self.away)])
        if change == "vacuum":
            self.run("vacuum full app.jobs")
        elif change == "rewrite":
            self.run("update app.jobs set payload = upper(payload)")
        elif change == "register":
            self.register()
        elif change == "drop" and self.extras:
            self.alter(f"drop column {self.extras.pop()}")
        elif unused := [c for c in ("priority", "error_code") if c not in self.extras]:
            self.extras.append(self.random.choice(unused))
            # A volatile default rewrites the table.
            default = self.random.choice(["null", "1", "1 + floor(random())"])
            self.alter(f"add column {self.extras[-1]} integer default {default}")
            self.alter(f"alter column {self.extras[-1]} drop default")

    def change_key(self) -> None:
        if self.away:
            return
        self.model.is_disturbed = True
        self.model.rekey()
        if self.random.random() < 0.5:
            self.id_type = "text" if self.id_type == "bigint" else "bigint"
            value = "substring(id from '[0-9]+')::bigint" if self.id_type == "bigint" else "'k' || id"
            self.alter(f"alter column id type {self.id_type} using {value}")
            return
        # pg_mend refuses another key while any task is open.
        for task in self.tasks():
            self.close_task(*task)
        self.key = self.shape.key.replace("id", "ref") if self.key == self.shape.key else self.shape.key
        self.register()

    def move_partition(self) -> None:
        if self.shape.partitioned_by == "status":
            self.run(f"alter table app.jobs detach partition {self.partition(0)}")
            self.poll_meanwhile()
            self.run(f"alter table app.jobs attach partition {self.partition(0)} for values in ('failed')")
        elif (month := self.random.choice(MONTHS[1:])) in self.away:
            self.attach_month(month)
        else:
            self.detach_month(month)

    def detach_month(self, month: int) -> None:
        self.away.add(month)
        self.model.is_disturbed = True
        self.run(f"alter table app.jobs detach partition {self.partition(month)}")

    def attach_month(self, month: int) -> None:
        self.away.remove(month)
        self.model.is_disturbed = True
        self.run(f"alter table app.jobs attach partition {self.partition(month)} for values in ({month})")


def job_number(key: str) -> int:
    return int(re.findall(r"[0-9]+", key)[0])


@pytest.fixture
def me(db: Database) -> Iterator[Caller]:
    with Race(db) as race:
        race.me.run(f"set timezone = '{REGISTRANTS_ZONE}'")
        yield race.me


def play(me: Caller, shape: str, numbers: range, in_parts: bool = False) -> None:
    me.conn.prepare_threshold = None  # the histories remake the table with other columns
    if in_parts:
        me.run("set statement_timeout = '1 min'")
        sabotage(me, "mend._next_part", r"(?s)l\.buckets_at_once(.*)l\.buckets_at_once", r"400\g<1>400")
    for number in numbers:
        history = History(me, SHAPES[shape], f"{shape} {SEED} {number}")
        history.model.reads_in_parts = in_parts
        history.play()


@pytest.mark.parametrize("shape", SHAPES)
def test_only_new_failures_are_requeued_and_none_is_passed_over(me, shape):
    play(me, shape, range(2))


@pytest.mark.parametrize("shape", SHAPES)
def test_the_same_holds_when_every_read_is_in_parts(me, shape):
    play(me, shape, range(1), in_parts=True)


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("in_parts", [False, True])
def test_the_same_holds_in_many_more_histories(me, shape, in_parts):
    play(me, shape, range(2, 30), in_parts)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "rule", "broken", "complaint"),
    [
        (
            "_age_of_failure",
            "(likeness is not null then) 'uncertain'",
            r"\1 'new'",
            "though (a person|it fail)",
        ),
        (
            "_age_of_failure",
            "(copies = 1 then 'old' else) 'uncertain'",
            r"\1 'old'",
            "passed over in silence",
        ),
        ("_age_of_failure", "(news is not null then) 'new'", r"\1 'uncertain'", "was not retried"),
        ("_dispositions", "(failed_at is null then) s.since", r"\1 null", "past max_age"),
    ],
)
def test_the_model_notices_a_broken_rule(me, function, rule, broken, complaint):
    sabotage(me, f"mend.{function}", rule, broken)

    with pytest.raises(AssertionError, match=complaint):
        play(me, "counted", range(100))
