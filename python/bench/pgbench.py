"""Runs pgbench, always with prepared statements, and reads what it reports."""

import os
import re
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.lab import SCRIPTS, require
from harness import Database

# A script that reports and claims in one statement starts with nothing to report.
NOTHING_HELD = ["attempt=0", "new_ids={}", "new_tokens={}", "retried_ids={}", "retried_tokens={}"]


@dataclass(frozen=True)
class Run:
    seconds: float
    # Passes through the script in each second of the run.
    progress: list[float]
    # The mean milliseconds of a pass in each second, without any wait for its turn.
    latency: list[float]


def _pgbench(db: Database, user: str, scripts: list[str], *options: str) -> str:
    command = [str(db.cluster.bindir / "pgbench"), "--no-vacuum", "--protocol=prepared", *options]
    command += [f"--file={SCRIPTS / script}.pgbench" for script in scripts]
    done = subprocess.run(
        [*command, db.cluster.dsn(db.name, user)],
        capture_output=True,
        text=True,
        env=db.cluster.process_options["env"],
    )
    require(done.returncode == 0, f"pgbench failed on {scripts}: {done.stderr[-2000:]}")
    # pgbench counts a deadlock and carries on.
    require(not re.search(r"failed transactions: [1-9]", done.stdout), f"{scripts}: {done.stdout}")
    return done.stdout + done.stderr


def run_for(
    db: Database, user: str, script: str, clients: int, seconds: int, rate: float | None = None
) -> Run:
    """As fast as it can, or at `rate` passes a second."""
    options = [f"--client={clients}", f"--jobs={min(clients, os.cpu_count() or 1)}", f"--time={seconds}"]
    options += [f"--define={variable}" for variable in NOTHING_HELD]
    output = _pgbench(db, user, [script], *options, "--progress=1", *([f"--rate={rate}"] if rate else []))
    # Each client finishes its pass, so a run lasts a little longer than it was asked to.
    passes = int(re.findall(r"actually processed: (\d+)", output)[0])
    rate = float(re.findall(r"tps = ([\d.]+)", output)[0])
    lines = re.findall(r"progress: \S+ s, (\S+) tps, lat (\S+) ms(?:.*lag (\S+) ms)?", output)
    return Run(
        passes / rate,
        [float(tps) for tps, _, _ in lines],
        [float(latency) - float(lag or 0) for _, latency, lag in lines],
    )


def latencies(db: Database, user: str, scripts: list[str], calls: int, **variables: int) -> list[float]:
    """Return each script's mean microseconds, from `calls` in all, mixed at random on one connection.

    The slowest hundredth is left out: it holds the first calls, which compile and plan.
    """
    defines = [f"--define={name}={number}" for name, number in variables.items()]
    times: list[list[int]] = [[] for _ in scripts]
    with tempfile.TemporaryDirectory() as folder:
        _pgbench(
            db, user, scripts, f"--transactions={calls}", "--log", f"--log-prefix={folder}/log", *defines
        )
        for line in next(Path(folder).iterdir()).read_text().splitlines():
            _, _, microseconds, script, *_ = line.split()
            times[int(script)].append(int(microseconds))
    return [statistics.fmean(sorted(each)[: len(each) * 99 // 100]) for each in times]
