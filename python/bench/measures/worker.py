"""The Python worker beside Procrastinate's: each drains a backlog of no-op tasks in a process of its own."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import peers
from bench.lab import WORKER, Lab, require, value
from bench.report import Row
from harness import OWNER

PROGRAMS = Path(__file__).parents[1] / "workers"
_COMPLETED = {
    "pg_mend": "select count(*) from mend.tasks where state = 'succeeded'",
    "procrastinate": "select count(*) from procrastinate_jobs where status = 'succeeded'",
}


def _drain(lab: Lab, system: str, tasks: int, concurrency: int, program: str = "") -> dict[str, float]:
    python, user = (sys.executable, WORKER) if system == "pg_mend" else (peers.python(), OWNER)
    with lab.copy(lab.template(system)) as db, db.connect() as conn:
        arguments = [lab.cluster.dsn(db.name, user), str(tasks), str(concurrency)]
        done = subprocess.run(
            [python, PROGRAMS / f"run_{program or system}.py", *arguments], capture_output=True, text=True
        )
        require(done.returncode == 0, f"{system}'s worker failed: {done.stderr[-2000:]}")
        completed = value(conn, _COMPLETED[system])
    require(completed == tasks, f"{system}'s worker completed {completed} of {tasks} tasks")
    return dict(json.loads(done.stdout))


def waiting(lab: Lab) -> Iterator[Row]:
    handlers = max(50, lab.scaled(1000))
    runs = [_drain(lab, "pg_mend", handlers, handlers, "async") for _ in range(lab.rounds)]
    title = f"{handlers:,} async handlers waiting at once"
    yield Row(title, "connections", [run["connections"] for run in runs], "the limit", [10], at_most=1)
    yield Row(title, "MB", [run["megabytes"] for run in runs], "the limit", [150], at_most=1)


def measure(lab: Lab) -> Iterator[Row]:
    tasks = max(200, lab.scaled(2000))
    for concurrency in 1, 8:
        runs = lab.interleave(
            {system: partial(_drain, lab, system, tasks, concurrency) for system in _COMPLETED}
        )
        ours, theirs = ([tasks / run["seconds"] for run in runs[system]] for system in _COMPLETED)
        yield Row(
            f"No-op tasks, {concurrency} at a time", "tasks/s", ours, "Procrastinate", theirs, at_least=3
        )

    tasks = lab.scaled(100_000)
    run = _drain(lab, "pg_mend", tasks, 8)
    title, peak = f"Peak memory over {tasks:,} tasks", [run["megabytes"]]
    yield Row(title, "MB", peak, f"over the first {tasks // 10:,}", [run["early_megabytes"]], at_most=1.05)
    yield Row(title, "MB", peak, "the limit", [100], at_most=1)
