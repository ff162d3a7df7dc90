"""Runs the manual's order example against a provider's ledger, and interrupts it between two statements.

A worker stops itself before a chosen statement or HTTP call. Something then befalls its order, and the worker
is killed or left to carry on. In the end each order must be paid and shipped once, or neither on balance, or
an open incident must name the step in doubt. The exit status is 1 if one is not.

Every point meets every mishap once, in an order that the seed fixes. Half of the orders then meet a second.
"""

import argparse
import itertools
import json
import logging
import os
import random
import signal
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from urllib.request import urlopen

import psycopg

import harness
from harness import Database
from pg_mend import Client, MendError
from programs import EXAMPLES, environment

MISHAPS = ["nothing", "lease_runs_out", "another_takes_over", "cancel", "deadline", "redrive"]
LEDGER_PATHS = {"charge": ("/charges", "/refunds"), "ship": ("/parcels", "/recalls")}


class Fault(NamedTuple):
    # How many statements and calls come first, or a word of the one to stop at.
    point: int | str
    mishap: str
    is_killed: bool


@contextmanager
def provider() -> Iterator[str]:
    command = [sys.executable, EXAMPLES / "orders_provider.py", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


class Shop:
    """The example's database and workers. `tamper` is given the example's module in each worker."""

    def __init__(self, db: Database, address: str, tamper: Callable[[Any], None] = lambda _: None) -> None:
        db.execute((EXAMPLES / "orders.sql").read_text(encoding="utf-8"))
        db.execute("update stock set available = 1000000")
        db.execute("select mend.set_retention('orders', closed_tasks => '50 years')")
        # A worker that has stopped may hold a lock.
        db.execute(f"alter database {db.name} set lock_timeout = '50ms'")
        db.freeze_clock()
        self.db, self.address, self.tamper = db, address, tamper
        self.mend = Client(db.dsn)

    def work(self, stop_at: int | str | None = None) -> int | None:
        """Run a worker until nothing is due. If it stops at that point first, return its process id."""
        if pid := os.fork():
            return pid if os.WIFSTOPPED(os.waitpid(pid, os.WUNTRACED)[1]) else None
        try:
            self._be_a_worker(stop_at)
        finally:
            os._exit(0)

    def _be_a_worker(self, stop_at: int | str | None) -> None:
        points, stopped = itertools.count(), threading.Event()

        def interruptible(function: Callable[..., Any]) -> Callable[..., Any]:
            def call(*args: Any, **kwargs: Any) -> Any:
                statement = str(args[1:2])
                if not stopped.is_set() and "heartbeat" not in threading.current_thread().name:  # noqa: SIM102
                    if stop_at in statement if isinstance(stop_at, str) else next(points) == stop_at:
                        stopped.set()
                        # Sent to the process, it might stop this thread only after the statement.
                        signal.pthread_kill(threading.get_ident(), signal.SIGSTOP)
                return function(*args, **kwargs)

            return call

        os.environ.update(environment(self.db, PROVIDER=self.address))
        sys.path.insert(0, str(EXAMPLES))
        sys.dont_write_bytecode = True
        logging.disable()
        orders = __import__("orders")
        self.tamper(orders)
        psycopg.Cursor.execute = interruptible(psycopg.Cursor.execute)
        psycopg.Transaction.__exit__ = interruptible(psycopg.Transaction.__exit__)
        orders.urlopen = interruptible(orders.urlopen)
        orders.app.concurrency = 1
        orders.app.run(drain=True)

    def later(self, span: str) -> None:
        self.db.advance(span)
        self.mend.poll()

    def nothing(self, _: int) -> None:
        pass

    def lease_runs_out(self, _: int) -> None:
        self.later("6 minutes")
        self.later("10 minutes")

    def another_takes_over(self, order: int) -> None:
        self.lease_runs_out(order)
        self.work()

    def cancel(self, order: int) -> None:
        self.mend.call("cancel", task_id=order)
        self.work()

    def deadline(self, _: int) -> None:
        self.later("25 hours")
        self.work()

    def redrive(self, order: int) -> None:
        self.deadline(order)
        self.mend.call("redrive", task_ids=[order], payload=self.payload("Leeds"))
        self.work()

    def payload(self, address: str) -> dict[str, Any]:
        return {"item": "kettle", "amount": 30, "address": address}

    def place(self, key: str, address: str, faults: list[Fault]) -> int:
        """Take an order to its end, and return how many of the faults struck."""
        order = self.mend.enqueue("orders", self.payload(address), key=key, deadline="24 hours")
        struck = 0
        for fault in faults:
            if pid := self.work(stop_at=fault.point):
                struck += 1
                try:
                    with suppress(MendError, psycopg.errors.LockNotAvailable):  # too late, or locked
                        getattr(self, fault.mishap)(order)
                finally:
                    os.kill(pid, signal.SIGKILL if fault.is_killed else signal.SIGCONT)
                    os.waitpid(pid, 0)
                self.lease_runs_out(order)

        for _ in range(10):
            # What only ran out of attempts waits for a person, who would redrive it.
            exhausted = [row["task_id"] for row in self.mend.view("dead_letters", reason="exhausted")]
            self.mend.call("redrive", task_ids=exhausted)
            if not self._unfinished():
                break
            self.work()
            self.lease_runs_out(order)
        return struck

    def _unfinished(self) -> list[dict[str, Any]]:
        open_tasks = self.mend.view("tasks", state=["waiting", "running", "compensating"])
        return [task for task in open_tasks if task["queue"] != "mend.alerts"]

    def ledger(self) -> list[dict[str, Any]]:
        with urlopen(self.address) as response:
            return json.load(response)

    def judge(self) -> tuple[Counter[str], list[str]]:
        """How the orders ended, and what is wrong."""
        self.later("1 hour")
        ledger, outcomes = self.ledger(), Counter()
        wrong = [f"task {task['task_id']} is still {task['state']}" for task in self._unfinished()]
        entries = Counter((entry["order"], entry["path"]) for entry in ledger)
        open_incidents = {row["incident_id"] for row in self.mend.view("incidents") if not row["closed_at"]}
        in_doubt = {row["idempotency_key"] for row in self.mend.view("doubts", incident_id=[*open_incidents])}
        told = Counter((entry["order"], entry["path"]) for entry in ledger if entry["key"] in in_doubt)

        for task in self.mend.view("tasks", queue="orders"):
            if key := task["key"]:
                balance = [
                    entries[key, done] - entries[key, undone] for done, undone in LEDGER_PATHS.values()
                ]
                named = [told[key, done] for done, _ in LEDGER_PATHS.values()]
                if task["state"] == "succeeded" and balance == [1, 1]:
                    outcomes["paid and shipped once"] += 1
                elif task["state"] != "succeeded" and balance == named:
                    outcomes["in doubt, in an open incident" if any(named) else "not paid on balance"] += 1
                else:
                    wrong.append(f"order {key} is {task['state']}, and paid and shipped {balance} times")

        with self.db.connect() as conn:
            (taken,) = conn.execute("select 1000000 - available from stock").fetchone()
        if taken != outcomes["paid and shipped once"]:
            wrong.append(f"{taken} kettles have left the stock")
        return outcomes, wrong


def play(shop: Shop, seed: int, orders: int | None) -> int:
    """Place that many orders, or one for each case there is. Return how many faults struck."""
    chance, cases = random.Random(seed), []
    for address in "Leeds", "Atlantis":
        # The first point that a worker no longer reaches is the number of them.
        low, high = 0, 128
        while low < high:
            middle = (low + high) // 2
            is_reached = shop.place(f"{address} to {middle}", address, [Fault(middle, "nothing", False)])
            low, high = (middle + 1, high) if is_reached else (low, middle)
        cases += itertools.product([address], range(low), MISHAPS, [True, False])
    chance.shuffle(cases)

    struck = 0
    for n, (address, *first) in enumerate(itertools.islice(itertools.cycle(cases), orders or len(cases))):
        second = Fault(chance.randrange(12), chance.choice(MISHAPS), chance.random() < 0.5)
        struck += shop.place(f"{n} {address} {first}", address, [Fault(*first), second][: 1 + n % 2])
    return struck


def main() -> int:
    parser = argparse.ArgumentParser(
        "chaos.orders", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--orders", type=int, help="one for each point, mishap and ending if left out")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    with harness.server() as cluster, provider() as address:
        shop = Shop(harness.create_database(cluster, "shop"), address)
        struck = play(shop, options.seed, options.orders)
        outcomes, wrong = shop.judge()
    for outcome, orders in outcomes.most_common():
        print(f"{orders:6,} {outcome}")
    print(*wrong[:20], f"{len(wrong)} wrong after {struck:,} faults, seed {options.seed}", sep="\n")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
