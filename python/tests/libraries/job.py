"""The body of a job, for the libraries written in Python."""

import os
import signal

import psycopg


def run(name: str) -> None:
    with psycopg.connect(autocommit=True) as conn:
        [(error,)] = conn.execute("select public.run(%s)", [name])
    if error == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if error:
        raise RuntimeError(error)
