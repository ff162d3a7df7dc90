"""Spawns a Job's tasks of three steps and drains them with Absurd's SDK, with a worker to each connection."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import psycopg
from absurd_sdk import Absurd
from work import STEPS, Job


def main(job: Job) -> None:
    def connect() -> Absurd:
        app = Absurd(psycopg.connect(job.dsn, autocommit=True), queue_name="bench")
        app.register_task("order")(order)
        return app

    def order(_: object, context: Any) -> None:
        job.handle(context.task_id)
        for step in STEPS:
            context.step(step, step.upper)

    def drain(app: Absurd) -> None:
        while job.calls < job.tasks:
            app.work_batch()

    apps, payload = [connect() for _ in range(job.concurrency)], job.payload()
    for _ in range(job.tasks):
        apps[0].spawn("order", payload)
    with psycopg.connect(job.dsn) as conn:
        conn.execute("analyze absurd.t_bench, absurd.r_bench")
    with ThreadPoolExecutor(job.concurrency) as threads:
        list(threads.map(drain, apps))
    job.report()


if __name__ == "__main__":
    main(Job.given())
