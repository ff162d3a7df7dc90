"""Compares what was acknowledged with what the server holds. Each check returns how much it checked."""

from collections import defaultdict
from heapq import heappop, heappush
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from psycopg.rows import namedtuple_row

from chaos.ledger import Ledger
from chaos.workload import (
    CONCURRENCY,
    JOB_ATTEMPTS,
    JOB_TABLES,
    PERIOD,
    QUEUES,
    RATE,
    SLEEP,
    TIMEOUT,
    UNDO_ORDER,
    Workload,
    is_doomed,
    is_unanswered,
)
from harness import Database

Finding = tuple[int, list[str]]
# An undo has no key, and goes by its order and step.
KEY = "coalesce(t.key, (t.payload ->> 'payload') || ' ' || (t.payload ->> 'step'))"


class Verdict(NamedTuple):
    promise: str
    checked: int
    violations: list[str]


class Judge:
    def __init__(self, ledger: Ledger, db: Database, workload: Workload) -> None:
        self.workload, self.entries = workload, ledger.by_event()
        self.tasks: dict[tuple[str, str], list[Any]] = defaultdict(list)
        self.messages: dict[tuple[str, str], list[str]] = defaultdict(list)
        with db.connect() as conn:
            conn.row_factory = namedtuple_row
            conn.execute("select * from mend.poll()")
            query = f"select queue, {KEY} as key, state, result, incident_id from mend.tasks t"
            for task in conn.execute(query):
                self.tasks[task.queue, task.key].append(task)
            query = f"select t.queue, {KEY}, f.message from mend.failures f join mend.tasks t using (task_id)"
            for queue, key, message in conn.execute(query):
                self.messages[queue, key].append(message)
            self.rows = {
                table: {row.id: row for row in conn.execute(f"select id::text, status, tries from {table}")}
                for table in JOB_TABLES
            }
            self.unsummarized = {row.id for row in conn.execute("select id::text from unsummarized")}
            (self.open_at_upgrade,) = conn.execute(
                "select count(*) from mend.tasks where to_timestamp(%s) between created_at and closed_at",
                [self.entries["upgraded"][0].detail[-1]],
            ).fetchone()

    def verdicts(self) -> list[Verdict]:
        return [
            Verdict("No acknowledged task lost", *self.lost_tasks()),
            Verdict("No acknowledged failure lost", *self.miscounted_failures()),
            Verdict("None completed twice", *self.double_completions()),
            Verdict("No checkpointed step run again", *self.repeated_steps()),
            Verdict("Every undo in order", *self.disordered_undos()),
            Verdict("Nothing stuck", *self.stuck(*QUEUES)),
            Verdict("Attached rows retried as the policy says", *self.wrong_retries("jobs")),
            Verdict("Watched rows retried as the policy says", *self.wrong_retries("mails")),
            Verdict("Concurrency limit never exceeded", *_over(CONCURRENCY, self.calls_at_once(), "at once")),
            Verdict("Rate limit never exceeded", *_over(RATE, self.calls_in_a_period(), "in a period")),
            Verdict("No acknowledged signal lost", *self.lost_signals()),
            Verdict("No sleep or wait cut short", *self.early_wakings()),
            Verdict("No task stuck waiting", *self.stuck("approvals")),
            Verdict("No statement of the application failed", *self.failed_writes()),
            Verdict("No deadlock or other error", *self.errors()),
        ]

    def happenings(self) -> dict[str, int]:
        """What shows that the promises were put to the test."""
        messages = (message for of_task in self.messages.values() for message in of_task)
        return {
            "lease expired": sum(message.startswith("lease expired") for message in messages),
            "report made through exchange": len(self.entries["exchanged"]),
            "old token refused": len(self.entries["refused"]),
            "task begun before the upgrade and closed after it": self.open_at_upgrade,
            "upgrade gave way, and was run again": len(self.entries["upgrade gave way"]),
            "call that failed in the upgrade, and was repeated": len(self.entries["repeated"]),
            "task put back to wait for a signal": len(self.entries["waited"]),
            f"most calls at once, of {CONCURRENCY}": max(self.calls_at_once(), default=0),
            f"most calls in a period, of {RATE}": max(self.calls_in_a_period(), default=0),
        }

    def states(self, queue: str, key: str) -> list[str]:
        return [task.state for task in self.tasks[queue, key]]

    def lost_tasks(self) -> Finding:
        batches = sorted({entry.detail for entry in self.entries["made"]})
        made = [(q, str(key)) for batch in batches for q in QUEUES for key in self.workload.keys(q, batch)]
        return len(made), [f"{queue} {key} has no task" for queue, key in made if not self.tasks[queue, key]]

    def miscounted_failures(self) -> Finding:
        return len(self.entries["failed"]), [
            f"{entry.queue} {entry.key}: {entry.detail!r} is recorded {times} times"
            for entry in self.entries["failed"]
            if (times := self.messages[entry.queue, entry.key].count(entry.detail)) != 1
        ]

    def double_completions(self) -> Finding:
        """A task's result is the token that completed it, which exposes an unanswered completion too."""
        completions = defaultdict(list)
        for entry in self.entries["completed"]:
            completions[entry.queue, entry.key].append(entry.token)
        return len(completions), [
            f"{queue} {key} was completed under {sorted(tokens)}, and is {self.states(queue, key)}"
            for (queue, key), tokens in completions.items()
            if len({*tokens, *(task.result for task in self.tasks[queue, key] if task.result)}) > 1
            or self.states(queue, key) not in ([], ["succeeded"])
        ]

    def in_order(self, event: str, queue: str) -> list[Any]:
        """Tokens grow, so they order the attempts however late one that had lost its lease was written."""
        return sorted((e for e in self.entries[event] if e.queue == queue), key=lambda entry: entry.token)

    def repeated_steps(self) -> Finding:
        saved_under: dict[tuple[str, str], int] = {}
        for entry in self.in_order("checkpointed", "orders"):
            saved_under.setdefault((entry.key, entry.detail), entry.token)
        return len(saved_under), [
            f"order {run.key} ran {run.detail} again under {run.token}"
            for run in self.in_order("ran", "orders")
            if run.token > saved_under.get((run.key, run.detail), run.token)
        ]

    def disordered_undos(self) -> Finding:
        undone = {key: [] for key in map(str, self.workload.keys("orders")) if is_doomed("orders", key)}
        for run in self.in_order("ran", "undo"):
            undone.setdefault(run.key, []).append(run.detail)
        return len(undone), [
            f"order {key} was undone as {steps}"
            for key, steps in undone.items()
            if [step for step, _ in groupby(steps)] != (UNDO_ORDER if is_doomed("orders", key) else [])
            or any(self.states("undo", f"{key} {step}") != ["succeeded"] for step in UNDO_ORDER)
        ]

    def stuck(self, *queues: str) -> Finding:
        planned = [(queue, str(key)) for queue in queues for key in self.workload.keys(queue)]
        return len(planned), [
            f"{queue} {key} is {self.states(queue, key)}"
            for queue, key in planned
            if not self.has_ended(queue, key)
        ]

    def has_ended(self, queue: str, key: str) -> bool:
        state, status = ("dead", "failed") if is_doomed(queue, key) else ("succeeded", "completed")
        return (
            self.states(queue, key) == [state]
            and (state != "dead" or self.tasks[queue, key][0].incident_id is not None)
            and (queue not in JOB_TABLES or self.rows[queue][key].status == status)
            and (queue != "stories" or key not in self.unsummarized)
        )

    def wrong_retries(self, table: str) -> Finding:
        """The row counts its own tries, so this also sees a failure whose answer was cut off."""
        wrong = []
        for key, row in self.rows[table].items():
            tries, failures = (JOB_ATTEMPTS, JOB_ATTEMPTS) if is_doomed(table, key) else (2, 1)
            messages = sorted(self.messages[table, key])
            if (row.tries, messages) != (
                tries,
                [f"job {key} stumbled on try {n + 1}" for n in range(failures)],
            ):
                wrong.append(f"{table} {key} was tried {row.tries} times, and has the failures {messages}")
        return len(self.rows[table]), wrong

    def calls_at_once(self) -> list[int]:
        """For each call, how many were surely running as it began: claimed, and yet to be reported."""
        began = {entry.token: entry.detail[1] for entry in self.entries["started"]}
        ended = self.entries["ended"]
        changes = sorted([(began[e.token], 1) for e in ended] + [(e.detail, -1) for e in ended])
        running = accumulate(change for _, change in changes)
        return [count for count, (_, change) in zip(running, changes, strict=True) if change > 0]

    def calls_in_a_period(self) -> list[int]:
        """For each call, how many were both asked for and handed out in the period that ends with it."""
        counts, asked_at = [], []
        for asked, answered in sorted((e.detail for e in self.entries["started"]), key=lambda t: t[1]):
            heappush(asked_at, asked)
            while asked_at and asked_at[0] <= answered - PERIOD:
                heappop(asked_at)
            counts.append(len(asked_at))
        return counts

    def lost_signals(self) -> Finding:
        heard = {(entry.key, entry.detail[1]) for entry in self.entries["heard"]}
        return len(self.entries["signalled"]), [
            f"approval {entry.key} never heard its signal"
            for entry in self.entries["signalled"]
            if (entry.key, f"yes to {entry.key}") not in heard
        ]

    def early_wakings(self) -> Finding:
        """The sleep began after the task first lay down, and the wait after it first got up."""
        lay_down, got_up = (self.first_times(event) for event in ("lay down", "got up"))
        early = [
            f"approval {key} slept for {slept:.3f} s"
            for key in got_up
            if (slept := got_up[key] - lay_down[key]) < SLEEP
        ]
        for _, _, key, _, (action, result, moment) in self.entries["heard"]:
            expected = ("timeout", None) if is_unanswered(key) else ("skip", f"yes to {key}")
            waited = moment - got_up[key]
            if (action, result) != expected or (action == "timeout" and waited < TIMEOUT):
                early.append(f"approval {key} got {action} and {result!r} after {waited:.3f} s")
        return len(got_up) + len(self.entries["heard"]), early

    def first_times(self, event: str) -> dict[str, float]:
        latest_first = sorted(self.entries[event], key=lambda entry: -entry.detail)
        return {entry.key: entry.detail for entry in latest_first}

    def failed_writes(self) -> Finding:
        failed = [f"on {entry.queue}: {entry.detail}" for entry in self.entries["write failed"]]
        return len(self.entries["wrote"]) + len(failed), failed

    def errors(self) -> Finding:
        return sum(map(len, self.entries.values())), [entry.detail for entry in self.entries["error"]]


def _over(limit: int, counts: list[int], when: str) -> Finding:
    return len(counts), [f"{count} calls {when}" for count in counts if count > limit]
