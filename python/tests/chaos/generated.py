"""Runs generated handlers against a payment service's ledger, under kills, cancels, redrives and deploys.

Each seed gives one handler, the service's bad answers and the faults. Whenever its task has come to rest,
every effect must have happened once, or be undone, or be named by an open incident. A person then redrives
what is dead. The exit status is 1 if a task breaks that rule or never rests, or unless most succeed.

Only the order of parallel branches is left to the scheduler. Nothing is used that 0.2.0 does not document.
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from subprocess import call
from typing import Any, NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

import psycopg

import harness
from chaos.handlers import Case, generate
from chaos.interruptions import BrokenWorker, Interruptible, Stage, if_possible
from chaos.payments import Payments
from chaos.reckoning import Accounts, Violation, violations
from harness import Database
from pg_mend import Client, Run, Worker
from releases import RELEASES, importing

MAX_TURNS, MAX_REMEDIES = 40, 4
KEY = "1"
_numbers = itertools.count()
# Making an opener loads the certificates, which would cost each worker more than its work.
_open = build_opener(ProxyHandler({})).open


class Ending(NamedTuple):
    outcome: str
    violations: list[Violation]
    # The classes of the task's failures that came of a call being given another's record.
    mismatches: frozenset[str] = frozenset()


class Trial(Stage):
    """One case, with a service and queues of its own."""

    def __init__(self, db: Database, conn: psycopg.Connection, case: Case) -> None:
        super().__init__(db, Client(conn))
        self.conn, self.case, self.turn, self.runs = conn, case, 0, 0
        self.queue = f"bills_{next(_numbers)}"
        self.queues = [self.queue, f"{self.queue}.refunds"]
        self.payments = Payments(case.answers, self._pass_time)
        self.interrupted: set[int] = set()

        if case.home == "queue":
            self.mend.call("create_queue", queue=self.queue)
            self.mend.enqueue(self.queue, key=KEY, deadline="24 hours")
        else:
            conn.execute(f"""
                create table {self.queue} as select {KEY} as id, 1 as version, null::boolean as is_deployed;
                create view {self.queue}_due as
                select id, version from {self.queue} where is_deployed is null""")
            sweep = {"source": f"{self.queue}_due", "version_column": "version", "cooldown": "10 minutes"}
            self.mend.call("create_sweep", queue=self.queue, key_column="id", **sweep)
        self.mend.call("create_queue", queue=self.queues[1])
        for step in case.steps_with_undo:
            self.mend.call("set_compensation", queue=self.queue, step=step, undo_queue=self.queues[1])
        if "limited" in case.steps_with_undo:
            self.mend.call("set_limit", queue=self.queue, step="limited", rate=1, period="10 seconds")

    def play(self) -> Ending:
        remedies = iter([self.case.remedy, *["redrive"] * (MAX_REMEDIES - 1)])
        with self.payments.serving() as self.url:
            for self.turn in range(MAX_TURNS):
                try:
                    self._take_turn()
                except BrokenWorker as error:
                    return Ending("broken off", [Violation("unfinished", "", str(error))])
                if self._is_at_rest():
                    self.later("1 hour")  # a doubt is given time to settle before anyone is told
                    found = violations(self.case, accounts := self._accounts())
                    if found or not (remedy := next(remedies, None)) or not self._see_to_the_dead(remedy):
                        break
            else:
                accounts = self._accounts()
                found = [Violation("unfinished", "", f"the task is {accounts.state}")]
        return Ending(accounts.outcome, found, self._mismatches())

    def _take_turn(self) -> None:
        for name, turn in (signal for block in self.case.blocks for signal in block.signals):
            if turn <= self.turn:
                with if_possible():
                    self.mend.signal(self.queue, KEY, name)
        fault = self.case.faults.get(self.turn)
        pid = self.work(stop_at=fault and fault.point)
        if fault:
            self.interrupted.add(pid)
            self.strike(fault, self._task().get("task_id", 0), pid)
        self.payments.wait_until_idle()
        self.later("1 hour")

    def _pass_time(self) -> None:
        """During a slow call, a short sleep in another branch has time to begin and to end."""
        time.sleep(0.15)
        self.db.advance("15 seconds")
        time.sleep(0.15)

    def later(self, span: str) -> None:
        self.conn.execute("select test.advance(%s)", [span])
        self.mend.poll()

    def redrive(self, task_id: int) -> None:
        self.deadline(task_id)
        self.mend.call("redrive", task_ids=[task_id])
        self.work()

    def edit(self, _: int) -> None:
        self.conn.execute(f"update {self.queue} set version = version + 1")

    def _see_to_the_dead(self, remedy: str) -> bool:
        """Return whether there was any. Placeholders stay open, so that what they name stays named."""
        letters = [
            row for row in self.mend.view("dead_letters", queue=self.queues) if row["reason"] != "in_doubt"
        ]
        for letter in letters:
            with if_possible():
                if remedy == "cancel" and letter["queue"] == self.queue:
                    self.mend.call("cancel", task_id=letter["task_id"])
                else:
                    self.mend.call("redrive", task_ids=[letter["task_id"]])
        return bool(letters)

    def work(self, stop_at: int | str | None = None) -> int | None:
        self.payments.wait_until_idle()
        self.runs += 1
        return super().work(stop_at)

    def is_a_point(self, statement: str) -> bool:
        """Claims are not, since an idle slot asks for work as often as it has time to."""
        return super().is_a_point(statement) and ("token" in statement or statement == "()")

    def be_a_worker(self, interruptible: Interruptible) -> None:
        is_deployed = self.turn >= self.case.deploy_turn
        chance = random.Random(f"{self.case.seed} {self.runs}")
        # What `pay` captures can count among a call's arguments, and `self` changes in every attempt.
        url = self.url

        def pay(task: Any, effect: str, at: float | None = None, **more: int) -> Any:
            body = json.dumps({"worker": os.getpid(), "effect": effect, **more}).encode()
            request = Request(url, body, {"Idempotency-Key": task.idempotency_key})
            with interruptible(_open)(request) as response:
                return json.load(response)

        names = {"asyncio": asyncio, "time": time, "ThreadPoolExecutor": ThreadPoolExecutor}
        names |= {
            "partial": partial,
            "suppress": suppress,
            "pay": _in_thread(pay) if self.case.is_async else pay,
        }
        names["shuffled"] = lambda items: chance.sample(items, len(items))
        exec(self.case.source(is_deployed), names)

        def handle(task: Any) -> bool:
            names["handle"](task)
            return is_deployed

        async def handle_async(task: Any) -> bool:
            await names["handle"](task)
            return is_deployed

        app = Worker(self.db.dsn, concurrency=2, poll_interval=0.05)
        app.handler(self.queues[1])(
            lambda task: task.step("refund", pay, task, "refund", of=task.payload["result"]["id"])
        )
        if self.case.home == "queue":
            app.handler(self.queue)(handle_async if self.case.is_async else handle)
        else:
            # With more time, the run would wait for the rate limit, on a clock that does not move.
            with Run(self.queue, self.db.dsn, time_limit="1 second") as run:
                for item in run:
                    with item:
                        item.db_step("settle", _settle, self.queue, handle(item))
        app.run(drain=True)

    def _task(self) -> dict[str, Any]:
        """The newest, since a swept row can have one task after another."""
        tasks = self.mend.view("tasks", queue=self.queue, key=KEY)
        return tasks[0] if tasks else {}

    def _finished_by(self) -> bool | None:
        """Whether the handler that got to its end was the deployed one, or None if none has."""
        if self.case.home == "sweep":
            return self.conn.execute(f"select is_deployed from {self.queue}").fetchone()[0]
        return self._task()["result"]

    def _is_at_rest(self) -> bool:
        is_due = self.case.home == "sweep" and self._finished_by() is None
        if is_due and not self.mend.view("dead_letters", queue=self.queues):
            return False
        # A task whose undo is a dead letter waits for a person.
        stuck = {row["task_id"] for row in self.mend.view("compensations", queue=self.queue, state="stuck")}
        return all(task["task_id"] in stuck for task in self.unfinished(queue=self.queues))

    def _accounts(self) -> Accounts:
        rows = self.in_open_incidents("dead_letters", queue=self.queues)
        letters = {row["task_id"] for row in rows}
        # A placeholder with no step stands for a whole task, which has left a swept row half done.
        placeholders = [row["payload"] for row in rows if row["reason"] == "in_doubt"]
        held = letters | {payload["task_id"] for payload in placeholders if "step" not in payload}
        undos = self.mend.view("compensations", queue=self.queue)
        stuck = {row["task_id"] for row in undos if row["undo_task_id"] in letters}
        # While its undo is stuck, a task's doubts wait for that incident, and are judged again after it.
        doubts = self.in_open_incidents("doubts", queue=self.queues) + self.mend.view(
            "doubts", task_id=[*stuck]
        )
        saved = [row["result"] for row in self.mend.view("checkpoints", task_id=[*held, *stuck])]
        return Accounts(
            state=self._task().get("state", "missing"),
            finished_by=self._finished_by(),
            has_incident=bool(letters),
            ledger=self.payments.ledger,
            overlaps=[effect for pid, effect in self.payments.overlaps if pid not in self.interrupted],
            mistaken=self.payments.mistaken,
            keys_in_doubt={row["idempotency_key"] for row in doubts},
            ids_in_incidents={result.get("id") for result in saved if isinstance(result, dict)},
        )

    def _mismatches(self) -> frozenset[str]:
        failures = self.mend.view("failures", queue=self.queue)
        return frozenset(row["class"] for row in failures if "another path" in row["message"])


def _in_thread(function: Callable[..., Any]) -> Callable[..., Any]:
    async def pay(*args: Any, **kwargs: Any) -> Any:
        return await asyncio.to_thread(function, *args, **kwargs)

    return pay


def _settle(conn: psycopg.Connection, table: str, is_deployed: bool) -> None:
    """Take the row out of the sweep's source."""
    conn.execute(f"update {table} set is_deployed = %s", [is_deployed])


@contextmanager
def trials(db: Database) -> Iterator[Callable[[Case], Ending]]:
    """Yield a function that plays a case in this database."""
    Stage.prepare(db)
    with db.connect() as conn:
        yield lambda case: Trial(db, conn, case).play()


def shrink(case: Case, kind: str, play: Callable[[Case], Ending]) -> Case:
    """Leave out whatever the case does not need for a violation of this kind."""
    for smaller in case.smaller():
        if any(violation.kind == kind for violation in play(smaller).violations):
            return shrink(smaller, kind, play)
    return case


def complaints(endings: dict[int, Ending]) -> list[str]:
    found = [f"seed {seed}: {wrong}" for seed, ending in endings.items() for wrong in ending.violations]
    succeeded = sum(ending.outcome.startswith("succeeded") for ending in endings.values())
    return found + ([] if succeeded > len(endings) / 2 else [f"only {succeeded} of {len(endings)} succeeded"])


def _play_all(seeds: Iterable[int], should_shrink: bool) -> dict[int, Ending]:
    endings, left = {}, iter(seeds)
    with harness.server() as cluster:
        # Each case leaves its queues behind, and every poll would have more to look at.
        while batch := list(itertools.islice(left, 40)):
            with trials(harness.create_database(cluster, "shop")) as play:
                for seed in batch:
                    endings[seed] = ending = play(case := generate(seed))
                    for violation in ending.violations:
                        print(f"seed {seed}: {violation}", flush=True)
                    if ending.violations and should_shrink:
                        print(shrink(case, ending.violations[0].kind, play), end="\n\n", flush=True)
            Database(cluster, "postgres").execute("drop database shop with (force)", harness.SUPERUSER)
    return endings


def main() -> int:
    parser = argparse.ArgumentParser(
        "chaos.generated", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("seeds", type=int, nargs="*", help="the first --handlers seeds if left out")
    parser.add_argument("--handlers", type=int, default=1000)
    parser.add_argument("--shrink", action="store_true", help="print the smallest handler for each violation")
    parser.add_argument("--release", choices=[*map(str, RELEASES)], help="run on it, not on the working tree")
    options = parser.parse_args()
    seeds = options.seeds or range(options.handlers)

    if options.release:
        with tempfile.TemporaryDirectory() as folder:
            [release] = [release for release in RELEASES if release.version == options.release]
            variables = importing(release.unpack(Path(folder)))
            again = [
                sys.executable,
                "-m",
                "chaos.generated",
                *map(str, seeds),
                *["--shrink"] * options.shrink,
            ]
            return call(again, env=variables, cwd=Path(__file__).parents[1])

    endings = _play_all(seeds, options.shrink)
    for outcome, handlers in Counter(ending.outcome for ending in endings.values()).most_common():
        print(f"{handlers:6,} {outcome}")
    mismatched = [ending.mismatches for ending in endings.values() if ending.mismatches]
    for_good = sum("permanent" in classes for classes in mismatched)
    print(f"{len(mismatched):,} failed when a call's position proved wrong, {for_good:,} of them permanently")
    print(f"{sum(bool(ending.violations) for ending in endings.values()):,} of {len(endings):,} went wrong")
    return int(bool(complaints(endings)))


if __name__ == "__main__":
    sys.exit(main())
