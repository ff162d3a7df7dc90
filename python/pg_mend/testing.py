"""Fixtures for testing handlers. To use them, put `pytest_plugins = ["pg_mend.testing"]` in conftest."""

from collections.abc import Iterator
from contextlib import closing

import psycopg
import pytest

from ._cluster import Cluster
from ._schema import script
from .client import Client
from .client._values import Interval
from .worker import Worker

_STOP_CLOCK = """
create schema mend_test;
create table mend_test.clock as select now() as moment;
grant usage on schema mend_test to public;
grant select on mend_test.clock to public;
create or replace function mend.now() returns timestamptz
language sql volatile set enable_seqscan = on as 'select moment from mend_test.clock'"""


class Sandbox(Client):
    """A client of a fresh database with pg_mend in it, whose clock moves only when told."""

    def __init__(self, dsn: str) -> None:
        super().__init__(dsn)
        self.dsn = dsn

    def advance(self, span: Interval) -> None:
        """Move the clock, and let the poller do what has come due."""
        with self.connection() as conn:
            move = "update mend_test.clock set moment = moment + %s::text::interval"
            conn.execute(move, [span])
        self.poll()

    def drain(self, worker: Worker) -> None:
        """Run a worker on this database, whichever it was made for, until nothing is due."""
        own, worker.client = worker.client, Client(self.dsn)
        try:
            worker.run(drain=True)
        finally:
            worker.client = own


@pytest.fixture(scope="session")
def mend_server() -> Iterator[Cluster]:
    """A throwaway PostgreSQL. What you add to its database `template1` is in every `mend_db`."""
    with Cluster(settings={"fsync": "off", "timezone": "UTC"}) as server:
        with psycopg.connect(server.dsn("template1")) as conn:
            conn.execute(script())
            conn.execute(_STOP_CLOCK)
        yield server


@pytest.fixture
def mend_db(mend_server: Cluster) -> Iterator[Sandbox]:
    """A database for one test."""
    with psycopg.connect(mend_server.dsn(), autocommit=True) as admin:
        admin.execute("create database test")
        with closing(Sandbox(mend_server.dsn("test"))) as sandbox:
            yield sandbox
        admin.execute("drop database test with (force)")
