"""Enqueues a Job's tasks and drains them with pg_mend's worker. Needs Linux."""

import re
from pathlib import Path

import psycopg
from psycopg.types.json import Jsonb
from work import STEPS, Job

from pg_mend import Task, Worker


def peak_megabytes() -> float:
    # Not getrusage, whose peak starts at that of the parent process.
    return int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def main(job: Job) -> None:
    with psycopg.connect(job.dsn) as conn:
        enqueue = "select count(mend.enqueue('bench', %s)) from generate_series(1, %s)"
        conn.execute(enqueue, [Jsonb(job.payload()), job.tasks])
    worker = Worker(job.dsn, concurrency=job.concurrency)
    figures = {}

    def plain(task: Task) -> None:
        job.handle(task.task_id)
        if job.calls >= job.tasks // 10 and not figures:
            figures["early_megabytes"] = peak_megabytes()
        if job.work == "steps":
            for step in STEPS:
                task.step(step, str.upper, step)

    async def awaited(task: Task) -> None:
        job.handle(task.task_id)

    worker.handler("bench")(awaited if job.is_async else plain)
    worker.run(drain=True)
    job.report(megabytes=peak_megabytes(), **figures)


if __name__ == "__main__":
    main(Job.given())
