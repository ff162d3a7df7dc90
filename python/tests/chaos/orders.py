"""Runs the manual's order example against a provider's ledger, and interrupts it between two statements.

A worker stops itself before a chosen statement or HTTP call. Something then befalls its order, and the worker
is killed or left to carry on. In the end each order must be paid and shipped once, or neither on balance, or
an open incident must name the step in doubt. The exit status is 1 if one is not.

Every point meets every mishap once, in an order that the seed fixes. Half of the orders then meet a second.
"""

import argparse
import itertools
import json
import os
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.request import urlopen

import harness
from chaos.interruptions import Fault, Interruptible, Stage
from harness import Database
from pg_mend import Client
from programs import EXAMPLES, environment

MISHAPS = ["nothing", "lease_runs_out", "another_takes_over", "cancel", "deadline", "redrive"]
LEDGER_PATHS = {"charge": ("/charges", "/refunds"), "ship": ("/parcels", "/recalls")}


@contextmanager
def provider() -> Iterator[str]:
    command = [sys.executable, EXAMPLES / "orders_provider.py", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


class Shop(Stage):
    """The example's database and workers. `tamper` is given the example's module in each worker."""

    def __init__(self, db: Database, address: str, tamper: Callable[[Any], None] = lambda _: None) -> None:
        db.execute((EXAMPLES / "orders.sql").read_text(encoding="utf-8"))
        db.execute("update stock set available = 1000000")
        db.execute("select mend.set_retention('orders', closed_tasks => '50 years')")
        self.prepare(db)
        super().__init__(db, Client(db.dsn))
        self.address, self.tamper = address, tamper

    def be_a_worker(self, interruptible: Interruptible) -> None:
        os.environ.update(environment(self.db, PROVIDER=self.address))
        sys.path.insert(0, str(EXAMPLES))
        sys.dont_write_bytecode = True
        orders = __import__("orders")
        self.tamper(orders)
        orders.urlopen = interruptible(orders.urlopen)
        orders.app.concurrency = 1
        orders.app.run(drain=True)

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
                self.strike(fault, order, pid)
                self.lease_runs_out(order)

        for _ in range(10):
            # What only ran out of attempts waits for a person, who would redrive it.
            exhausted = [row["task_id"] for row in self.mend.view("dead_letters", reason="exhausted")]
            self.mend.call("redrive", task_ids=exhausted)
            if not self.unfinished():
                break
            self.work()
            self.lease_runs_out(order)
        return struck

    def ledger(self) -> list[dict[str, Any]]:
        with urlopen(self.address) as response:
            return json.load(response)

    def judge(self) -> tuple[Counter[str], list[str]]:
        """How the orders ended, and what is wrong."""
        self.later("1 hour")
        ledger, outcomes = self.ledger(), Counter()
        wrong = [f"task {task['task_id']} is still {task['state']}" for task in self.unfinished()]
        entries = Counter((entry["order"], entry["path"]) for entry in ledger)
        in_doubt = {row["idempotency_key"] for row in self.in_open_incidents("doubts")}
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
