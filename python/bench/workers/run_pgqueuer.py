"""Enqueues a Job's tasks and drains them with PgQueuer, on asyncpg and uvloop.

Its options are `batch_size`, and `pool` for a pool of connections in place of one. It has no cap on running
jobs, which would slow it, so the batch size alone stands for the concurrency.
"""

import json
from datetime import timedelta

import asyncpg
import uvloop
from pgqueuer import AsyncpgDriver, AsyncpgPoolDriver, Queries, QueueManager, models
from pgqueuer.types import QueueExecutionMode
from psycopg.conninfo import conninfo_to_dict
from work import Job


async def main(job: Job) -> None:
    address = conninfo_to_dict(job.dsn)
    address["database"] = address.pop("dbname")
    if job.options["pool"]:
        driver = AsyncpgPoolDriver(await asyncpg.create_pool(min_size=4, max_size=4, **address))
    else:
        driver = AsyncpgDriver(await asyncpg.connect(**address))
    queries = Queries(driver)
    await queries.install()
    payload = json.dumps(job.payload()).encode()
    await queries.enqueue(["bench"] * job.tasks, [payload] * job.tasks, [0] * job.tasks)
    # Its plans depend on statistics, which a table in use would have.
    await driver.execute("analyze pgqueuer")
    manager = QueueManager(queries)

    @manager.entrypoint("bench")
    async def handle(task: models.Job) -> None:
        job.handle(task.id)

    await manager.run(
        batch_size=job.options["batch_size"],
        mode=QueueExecutionMode.drain,
        dequeue_timeout=timedelta(seconds=0.1),
        log_aggregation_interval=timedelta(0),
    )
    job.report()


if __name__ == "__main__":
    uvloop.run(main(Job.given()))
