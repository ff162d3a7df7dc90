"""An application of PgQueuer. test_libraries.py explains the commands."""

import asyncio
import sys
from datetime import timedelta
from functools import partial

import asyncpg
import job
from pgqueuer import AsyncpgDriver, Job, PgQueuer, Queries
from pgqueuer.executors import DatabaseRetryEntrypointExecutor

TWO_TRIES = partial(DatabaseRetryEntrypointExecutor, max_attempts=1, initial_delay=timedelta(0))


async def main(command: str, *names: str) -> None:
    driver = AsyncpgDriver(await asyncpg.connect())
    if command == "install":
        await Queries(driver).install()
    for name in names:
        key = "key" if name.startswith("unique") else None
        await Queries(driver).enqueue("send", name.encode(), dedupe_key=key)
    if command == "work":
        queuer = PgQueuer(driver)

        @queuer.entrypoint("send", on_failure="hold", executor_factory=TWO_TRIES)
        async def send(picked: Job) -> None:
            job.run(picked.payload.decode())

        await queuer.run(dequeue_timeout=timedelta(seconds=0.1))


asyncio.run(main(*sys.argv[1:]))
