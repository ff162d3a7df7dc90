"""An application of Procrastinate, in a schema of its own. test_libraries.py explains the commands."""

import asyncio
import sys

import job
import procrastinate

app = procrastinate.App(
    connector=procrastinate.PsycopgConnector(kwargs={"options": "-c search_path=background"}, min_size=1)
)
send = app.task(name="send", retry=1)(job.run)


async def main(command: str, *names: str) -> None:
    async with app.open_async():
        if command == "install":
            await app.connector.execute_query_async("create schema background")
            await app.schema_manager.apply_schema_async()
        for name in names:
            lock = "key" if name.startswith("unique") else None
            await send.configure(queueing_lock=lock).defer_async(name=name)
        if command == "work":
            await app.run_worker_async(fetch_job_polling_interval=0.1)


asyncio.run(main(*sys.argv[1:]))
