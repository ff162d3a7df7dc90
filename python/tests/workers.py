"""What the tests of the Python worker share. Their queue is `jobs`."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from pg_mend import Worker


def worker_for(source, handler, **options):
    worker = Worker(source, **options)
    worker.handler("jobs")(handler)
    return worker


@contextmanager
def in_background(worker):
    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(worker.run)
        try:
            yield worker
        finally:
            worker.stop()
            outcome.result()


def tasks(mend, *columns):
    return [tuple(row[column] for column in columns) for row in reversed(mend.view("tasks", queue="jobs"))]
