"""Runs a Job's tasks of three steps as DBOS workflows.

They are called directly, which spares DBOS its queue's polling. Recording a workflow's start then stands
where the other systems claim.
"""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from dbos import DBOS
from psycopg.conninfo import conninfo_to_dict
from work import STEPS, Job


def main(job: Job) -> None:
    address = conninfo_to_dict(job.dsn)
    url = f"postgresql://{address.pop('user')}@/{address.pop('dbname')}?{urlencode(address)}"
    DBOS(config={"name": "bench", "system_database_url": url})

    @DBOS.step()
    def step(name: str) -> str:
        return name.upper()

    @DBOS.workflow()
    def order(_: object) -> None:
        job.handle(DBOS.workflow_id)
        for name in STEPS:
            step(name)

    DBOS.launch()
    with ThreadPoolExecutor(job.concurrency) as threads:
        list(threads.map(order, [job.payload()] * job.tasks))
    DBOS.destroy()
    job.report()


if __name__ == "__main__":
    main(Job.given())
