"""Databases with pg_mend installed, for pytest's fixtures, the pgTAP runner and the linters."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import ClassVar, TypeVar

import psycopg
from psycopg import sql
from psycopg.conninfo import make_conninfo

from pg_mend._cluster import Cluster, system_bindir
from pg_mend._schema import script

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[2]
CLOCK = ROOT / "tests_pgtap" / "clock.sql"
INVARIANTS = ROOT / "tests_pgtap" / "invariants.sql"
OWNER = "mend_owner"
SUPERUSER = "postgres"
# The matrix's servers have no pg_cron or plpgsql_check. Anywhere else, a missing one is a failure.
IN_MATRIX = bool(os.environ.get("PG_MEND_MATRIX"))
# Killing the server loses nothing without fsync; only a crash of the machine would.
SETTINGS = {"fsync": "off", "timezone": "UTC"}
# The working tree's installer, built once for each process.
installer = cache(script)


@dataclass(frozen=True)
class Database:
    cluster: Cluster
    name: str

    @property
    def dsn(self) -> str:
        """Logs in as the owner, who is no superuser and cannot create roles."""
        return self.cluster.dsn(self.name, OWNER)

    @property
    def superuser_dsn(self) -> str:
        return self.cluster.dsn(self.name, SUPERUSER)

    def connect(self, user: str = OWNER) -> psycopg.Connection:
        return psycopg.connect(self.cluster.dsn(self.name, user), autocommit=True)

    def execute(self, statements: str | sql.Composed, user: str = OWNER) -> None:
        with self.connect(user) as conn:
            conn.execute(statements)

    def make_role(self, name: str) -> str:
        """Create a login role with no rights, and return its DSN."""
        self.execute(sql.SQL("create role {} login").format(sql.Identifier(name)), SUPERUSER)
        return self.cluster.dsn(self.name, name)

    def freeze_clock(self) -> None:
        """Stop mend.now(), for every connection to this database."""
        self.execute(CLOCK.read_text(encoding="utf-8"))

    def advance(self, interval: str | timedelta) -> None:
        """Move the frozen clock."""
        with self.connect() as conn:
            conn.execute("select test.advance(%s::interval)", [interval])


class _CopiedCluster(Cluster):
    """Runs initdb once for each process and version. Unpacking what it made takes a tenth of the time."""

    _archives: ClassVar[dict[str, bytes]] = {}

    def _initdb(self) -> None:
        version = self.run("initdb", "--version")
        tar = ["tar", "-C", self.directory, "-f", "-"]
        if archive := self._archives.get(version):
            subprocess.run([*tar, "-xp"], input=archive, check=True, **self.process_options)
        else:
            super()._initdb()
            self._archives[version] = subprocess.check_output([*tar, "-c", self.data.name])


def _memory_folder() -> Path | None:
    """A folder in memory, if there is room. A database is hundreds of files, and most tests make one."""
    folder = Path("/dev/shm")
    return folder if os.access(folder, os.W_OK) and shutil.disk_usage(folder).free > 6 * 2**30 else None


@contextmanager
def server(settings: Mapping[str, object] | None = None, bindir: Path | None = None) -> Iterator[Cluster]:
    """A cluster that has the owner's role. With `fsync` on, it is on disk."""
    settings = {**SETTINGS, **(settings or {})}
    # The embedded build is copied into the cluster's folder, and /dev/shm may forbid running it.
    in_memory = settings["fsync"] == "off" and (bindir or system_bindir())
    with _CopiedCluster(bindir, settings, _memory_folder() if in_memory else None) as cluster:
        Database(cluster, "postgres").make_role(OWNER)
        yield cluster


def create_database(cluster: Cluster, name: str, *, install: bool = True) -> Database:
    create = sql.SQL("create database {} owner {}").format(sql.Identifier(name), sql.Identifier(OWNER))
    Database(cluster, "postgres").execute(create, SUPERUSER)
    db = Database(cluster, name)
    if install:
        db.execute(installer())
    return db


def preload_cron(db: Database) -> None:
    """Restart the server with pg_cron loaded for this database, ready for `create extension pg_cron`."""
    db.cluster.configure(
        {
            "shared_preload_libraries": "pg_cron",
            "cron.database_name": db.name,
            "cron.host": db.cluster.directory,
        }
    )
    db.cluster.restart()


@contextmanager
def standby(db: Database) -> Iterator[Cluster]:
    """A hot standby that streams from the database's server."""
    with _CopiedCluster() as copy:
        copy.stop("immediate")
        shutil.rmtree(copy.data)
        options = [
            "--write-recovery-conf",
            "--checkpoint=fast",
            "--no-sync",
            "--create-slot",
            "--slot=standby",
        ]
        copy.run("pg_basebackup", "-D", copy.data, "-d", db.cluster.dsn(), *options)
        copy.configure({"unix_socket_directories": copy.directory, "wal_retrieve_retry_interval": "100ms"})
        copy.start()
        yield copy


@contextmanager
def pgbouncer(db: Database) -> Iterator[str]:
    """Yield the owner's DSN through PgBouncer in transaction mode."""
    folder = db.cluster.directory
    (folder / "pgbouncer.users").write_text(f'"{OWNER}" ""\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={folder} port=5432\n"
        f"[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = 6432\n"
        f"auth_type = trust\nauth_file = {folder}/pgbouncer.users\npool_mode = transaction\n"
        # Changing server connection as often as possible shows up any state kept on one.
        "server_round_robin = 1\n"
    )
    for path in folder.glob("pgbouncer.*"):
        path.chmod(0o644)
    program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
    # The shell ends PgBouncer when its input closes, so also if this process is killed.
    command = ["sh", "-c", '"$@" & read _; kill $!; wait', "sh", program, folder / "pgbouncer.ini"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, start_new_session=True, **db.cluster.process_options
    ):
        wait_until((folder / ".s.PGSQL.6432").exists)
        yield make_conninfo(db.dsn, port=6432)


def wait_until(condition: Callable[[], T], timeout: float = 20) -> T:
    """Return the first true result of `condition`: for what another process does in its own time."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not true after {timeout} s")
        time.sleep(0.05)
    return result
