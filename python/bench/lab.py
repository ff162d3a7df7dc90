"""The one server that every measure runs on, and its databases."""

import itertools
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import psycopg

import harness
from bench import peers
from harness import OWNER, SUPERUSER, Database
from installations import installer
from pg_mend._cluster import Cluster
from releases import RELEASES

K = TypeVar("K")
T = TypeVar("T")

SCRIPTS = Path(__file__).with_name("scripts")
WORKER = "worker"
# The latest release of pg_mend, as one more system to compare with.
RELEASED = f"pg_mend {RELEASES[-1]}"
SAME_JOB = "pgmq doing the same job"
SETTINGS = {"fsync": "on", "synchronous_commit": "off", "shared_buffers": "1GB", "max_wal_size": "8GB"}


class InvalidTrial(RuntimeError):
    """A trial did not do the work that it was to time, so it has no figure."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidTrial(problem)


def value(conn: psycopg.Connection, query: str, *args: object) -> Any:
    """Return the first column of the first row."""
    return conn.execute(query, args or None).fetchall()[0][0]


def released_installer() -> str:
    with tempfile.TemporaryDirectory() as folder:
        return installer(RELEASES[-1].unpack(Path(folder)))


def scripts_of(system: str) -> str:
    return {RELEASED: "pg_mend", SAME_JOB: "pgmq_same_job"}.get(system, system)


@dataclass
class Lab:
    cluster: Cluster
    rounds: int
    seconds: int
    scale: float
    _templates: dict[str, Database] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))

    def interleave(self, trials: Mapping[K, Callable[[], T]]) -> dict[K, list[T]]:
        """Run each trial once a round. The order rotates, so that none always comes first."""
        names = list(trials)
        results: dict[K, list[T]] = {name: [] for name in names}
        for turn in range(self.rounds):
            first = turn % len(names)
            for name in names[first:] + names[:first]:
                results[name].append(trials[name]())
        return results

    @contextmanager
    def setting(self, name: str, setting: object) -> Iterator[None]:
        """Change one of the server's settings for a while."""
        postgres = Database(self.cluster, "postgres")
        postgres.execute(f"alter system set {name} = {setting}", SUPERUSER)
        postgres.execute("select pg_reload_conf()", SUPERUSER)
        try:
            yield
        finally:
            postgres.execute(f"alter system reset {name}", SUPERUSER)
            postgres.execute("select pg_reload_conf()", SUPERUSER)

    def template(self, system: str) -> Database:
        """Return a database with only this system in it, set up by its setup.sql. Use copies of it."""
        if system not in self._templates:
            db = harness.create_database(
                self.cluster, f"template_{next(self._numbers)}", install=system == "pg_mend"
            )
            if system == RELEASED:
                db.execute(released_installer())
            elif (peer := system.split()[0]) in peers.PRINT_SCHEMA:
                db.execute(peers.schema(peer))
            if (setup := SCRIPTS / scripts_of(system) / "setup.sql").exists():
                db.execute(setup.read_text())
            self._templates[system] = db
        return self._templates[system]

    @contextmanager
    def copy(self, template: Database) -> Iterator[Database]:
        """A copy for one trial, so that none inherits another's dead rows or unwritten pages."""
        db = Database(self.cluster, f"trial_{next(self._numbers)}")
        with Database(self.cluster, "postgres").connect(SUPERUSER) as conn:
            conn.execute(f"create database {db.name} template {template.name} owner {OWNER}")
            conn.execute("checkpoint")
            try:
                yield db
            finally:
                conn.execute(f"drop database {db.name} with (force)")


@contextmanager
def open_lab(
    rounds: int, seconds: int, scale: float, settings: Mapping[str, str] = SETTINGS
) -> Iterator[Lab]:
    with harness.server(settings) as cluster:
        postgres = Database(cluster, "postgres")
        postgres.make_role(WORKER)
        # Lets the owner name the worker as a table's run_as. The worker gains nothing by it.
        postgres.execute(f"grant {WORKER} to {OWNER}", SUPERUSER)
        yield Lab(cluster, rounds, seconds, scale)
