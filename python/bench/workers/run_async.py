"""Drains tasks whose handlers all wait at once, between two steps. Arguments: DSN, tasks. Prints JSON."""

import asyncio
import json
import sys

import psycopg
from run_pg_mend import peak_megabytes

from pg_mend import Task, Worker

_CONNECTIONS = "select from pg_stat_activity where (application_name, datname) = ('pg_mend', current_catalog)"


def main(dsn: str, tasks: int) -> None:
    worker = Worker(dsn, concurrency=tasks)
    waiting, all_wait, connections = [], asyncio.Event(), []

    @worker.handler("bench")
    async def wait_for_the_rest(task: Task) -> None:
        waiting.append(await task.step("before", int))
        if len(waiting) == tasks:
            all_wait.set()
        await asyncio.wait_for(all_wait.wait(), 120)
        await task.step("after", int)
        if task.task_id % 20 == 0:
            connections.append(conn.execute(_CONNECTIONS).rowcount)

    with psycopg.connect(dsn, autocommit=True) as conn:
        conn.execute("select count(mend.enqueue('bench', '{}')) from generate_series(1, %s)", [tasks])
        worker.run(drain=True)
    print(json.dumps({"connections": max(connections), "megabytes": peak_megabytes()}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
