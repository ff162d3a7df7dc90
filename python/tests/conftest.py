"""Fixtures. Each pytest process has a server of its own, so runs never meet."""

import shutil
import signal
from collections.abc import Callable, Iterator
from datetime import timedelta
from types import SimpleNamespace

import psycopg
import pytest
from playwright.sync_api import sync_playwright
from psycopg import sql
from pytest_postgresql import factories

import harness
from harness import OWNER, SUPERUSER, Database
from pg_mend._cluster import Cluster

# A shell ignores Ctrl-C in its background jobs, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The files that take or wait longest. They start first, so that none is left running alone at the end.
FIRST = [
    "test_cron.py",
    "test_model.py",
    "test_next_release.py",
    "test_released_programs.py",
    "test_upgrade.py",
    "test_upgraded_work.py",
    "test_chaos.py",
    "test_concurrency.py",
    "test_drill.py",
    "test_libraries.py",
    "test_gate_model.py",
    "test_worker.py",
]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items.sort(key=lambda item: FIRST.index(item.path.name) if item.path.name in FIRST else len(FIRST))


@pytest.fixture(scope="session")
def cluster() -> Iterator[Cluster]:
    """The server that tests share. To stop or reconfigure one, use `private_db`."""
    with harness.server() as running:
        yield running


@pytest.fixture(scope="session")
def _address(cluster: Cluster) -> SimpleNamespace:
    """What postgresql_noproc reads from the fixture that it depends on."""
    return SimpleNamespace(
        host=str(cluster.directory),
        port=5432,
        user=SUPERUSER,
        password=None,
        options="",
        maintenance_dbname="postgres",
        template_dbname=None,
    )


def _give_to_owner(conn: psycopg.Connection) -> None:
    conn.execute(f"alter database {conn.info.dbname} owner to {OWNER}")
    conn.commit()


def _install(host: str, port: int, dbname: str, **_: object) -> None:
    with psycopg.connect(host=host, port=port, dbname=dbname, user=SUPERUSER) as conn:
        _give_to_owner(conn)
    with psycopg.connect(host=host, port=port, dbname=dbname, user=OWNER) as conn:
        conn.execute(harness.installer())
        conn.execute(harness.INVARIANTS.read_text(encoding="utf-8"))


_template = factories.postgresql_noproc(dbname="mend", depends_on="_address", load=[_install])
_clone = factories.postgresql("_template")


@pytest.fixture
def _drop_new_roles(cluster: Cluster) -> Iterator[None]:
    """Roles belong to the cluster, so they would outlive the test's database."""
    with Database(cluster, "postgres").connect(SUPERUSER) as conn:
        before = set(conn.execute("select rolname from pg_roles"))
        yield
        for (role,) in set(conn.execute("select rolname from pg_roles")) - before:
            conn.execute(sql.SQL("drop role {}").format(sql.Identifier(role)))


@pytest.fixture
def db(cluster: Cluster, _drop_new_roles: None, _clone: psycopg.Connection) -> Database:
    """A fresh database in which its owner has installed pg_mend."""
    _give_to_owner(_clone)
    return Database(cluster, _clone.info.dbname)


@pytest.fixture
def empty_db(cluster: Cluster, _drop_new_roles: None) -> Iterator[Database]:
    """A fresh database without pg_mend."""
    yield harness.create_database(cluster, "empty", install=False)
    Database(cluster, "postgres").execute("drop database empty with (force)", SUPERUSER)


@pytest.fixture
def dsn(db: Database) -> str:
    return db.dsn


@pytest.fixture
def superuser_dsn(db: Database) -> str:
    return db.superuser_dsn


@pytest.fixture
def conn(db: Database) -> Iterator[psycopg.Connection]:
    """The owner's connection, in autocommit."""
    with db.connect() as connection:
        yield connection


@pytest.fixture
def make_role(db: Database) -> Callable[[str], str]:
    """`make_role("alice")` creates a login role and returns its DSN."""
    return db.make_role


@pytest.fixture
def advance(db: Database) -> Callable[[str | timedelta], None]:
    """Freezes the clock; `advance("2 min")` moves it."""
    db.freeze_clock()
    return db.advance


@pytest.fixture
def pgbouncer_dsn(db: Database) -> Iterator[str]:
    """The owner's DSN for `db`, through PgBouncer in transaction mode."""
    with harness.pgbouncer(db) as pooled:
        yield pooled


@pytest.fixture
def private_db() -> Iterator[Database]:
    """A database on a server of its own: the test may stop, crash and restart `private_db.cluster`."""
    with harness.server() as private:
        database = harness.create_database(private, "mend")
        database.execute(harness.INVARIANTS.read_text(encoding="utf-8"))
        yield database


@pytest.fixture(scope="module")
def cron_db() -> Iterator[Database]:
    """A database served by pg_cron, shared by the tests of one file.

    Before 1.5, pg_cron fires only on the minute. To pay that wait once, set up every case in one
    module-scoped fixture, `wait_until(..., timeout=130)` there, and let each test check its own case.
    """
    if harness.IN_MATRIX:
        pytest.skip("the matrix's PostgreSQL builds have no pg_cron")
    with harness.server() as private:
        database = harness.create_database(private, "mend")
        harness.preload_cron(database)
        database.execute(f"create extension pg_cron; grant usage on schema cron to {OWNER}", SUPERUSER)
        yield database


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        # The sandbox cannot start under root, as in most containers. Only the tests' own pages are opened.
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), chromium_sandbox=False)


@pytest.fixture
def new_page(chromium):
    """`new_page()` is a tab in a browser that has no cookie yet."""
    contexts = []

    def new(**options):
        contexts.append(chromium.new_context(**options))
        contexts[-1].set_default_timeout(20_000)
        return contexts[-1].new_page()

    yield new
    for context in contexts:
        context.close()
