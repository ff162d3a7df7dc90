"""Ways to install pg_mend, and to tell whether two databases hold the same."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

from packaging.version import Version
from psycopg import sql

import harness
from harness import OWNER, ROOT, SUPERUSER, Database
from pg_mend._cluster import Cluster, system_bindir

FORMS = ["plain", "extension"]
_numbers = count()


class PrivatePostgres:
    """PostgreSQL mirrored under `root`, so that extensions can be added without touching the original.

    Its programs find their files relative to where they are, so only those that look need copying.
    """

    def __init__(self, root: Path, original: Path) -> None:
        self.root, self.pg_config = root, original / "pg_config"
        folders = run(self.pg_config, "--bindir", "--sharedir", "--pkglibdir", "--libdir").splitlines()
        programs, share, *libraries = map(Path, folders)
        self.bindir = self._mirror(programs)
        for program in "postgres", "initdb", "pg_ctl":
            (self.bindir / program).unlink()
            shutil.copy(programs / program, self.bindir)
        # conda-forge's builds do not look: conda writes their path into padding, and so can this.
        server = self.bindir / "postgres"
        padded = bytes(share) + bytes(len(bytes(root)) + 1)
        server.write_bytes(server.read_bytes().replace(padded, bytes(root) + bytes(share) + bytes(1)))
        for folder in share / "extension", share, *libraries:
            self._mirror(folder)
        for folder in root, *(path for path in root.rglob("*") if path.is_dir() and not path.is_symlink()):
            folder.chmod(0o755)

    def _mirror(self, folder: Path) -> Path:
        mirror = self.root / folder.relative_to("/")
        mirror.mkdir(parents=True, exist_ok=True)
        for path in folder.iterdir():
            link = mirror / path.name
            if not path.name.startswith("pg_mend") and not link.exists() and not link.is_symlink():
                link.symlink_to(path)
        return mirror

    def make_install(self, tree: Path = ROOT) -> None:
        run("make", "-C", tree, "install", f"PG_CONFIG={self.pg_config}", f"DESTDIR={self.root}")


@contextmanager
def private_postgres(bindir: Path | None = None) -> Iterator[PrivatePostgres]:
    # Root's own TMPDIR may be closed to the server's user.
    with tempfile.TemporaryDirectory(prefix="pg_mend-", dir="/tmp") as root:
        yield PrivatePostgres(Path(root), bindir or system_bindir())


@contextmanager
def extension_server(bindir: Path | None = None) -> Iterator[Cluster]:
    """A server on which CREATE EXTENSION pg_mend works."""
    with private_postgres(bindir) as postgres:
        postgres.make_install()
        with harness.server(bindir=postgres.bindir) as cluster:
            yield cluster


def run(*command: object, stdin: str | None = None, **options: object) -> str:
    done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[:2000]
    return done.stdout


def psql(db: Database, statements: str) -> str:
    command = [db.cluster.bindir / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", db.dsn]
    return run(*command, stdin=statements, env=db.cluster.process_options["env"])


def installer(tree: Path = ROOT) -> str:
    return harness.installer() if tree == ROOT else run("sh", tree / "sql" / "build.sh", "plain")


def new_database(cluster: Cluster, form: str | None = None, tree: Path = ROOT) -> Database:
    """A database with the pg_mend of `tree` in the form given, or an empty one."""
    db = harness.create_database(cluster, f"db{next(_numbers)}", install=False)
    if form == "extension":
        db.execute(f"create extension pg_mend version '{version_of(tree)}'")
    elif form == "plain":
        db.execute(installer(tree))
    return db


def copy_of(db: Database) -> Database:
    copy = Database(db.cluster, f"db{next(_numbers)}")
    create = f"create database {copy.name} template {db.name} owner {OWNER}"
    Database(db.cluster, "postgres").execute(create, SUPERUSER)
    return copy


def drop(db: Database) -> None:
    """At once, since files that have reached the disk are slow to remove."""
    Database(db.cluster, "postgres").execute(f"drop database {db.name} with (force)", SUPERUSER)


@contextmanager
def frozen_copy(db: Database, moment: datetime) -> Iterator[Database]:
    """A copy of `db` whose clock is stopped at `moment`."""
    copy = copy_of(db)
    copy.freeze_clock()
    copy.execute(f"update test.clock set moment = '{moment}'")
    try:
        yield copy
    finally:
        drop(copy)


def version_of(tree: Path) -> str:
    return re.search(r"default_version = '(.*)'", (tree / "sql" / "pg_mend.control").read_text())[1]


def rows(db: Database, query: str | sql.Composed, user: str = OWNER) -> list[tuple]:
    with db.connect(user) as conn:
        return conn.execute(query).fetchall()


def value(db: Database, query: str | sql.Composed, user: str = OWNER) -> object:
    [(only,)] = rows(db, query, user)
    return only


def schema(db: Database) -> list[str]:
    """The lines of a schema dump. An extension is dissolved in a copy first, or pg_dump would omit it."""
    copy = copy_of(db)
    members = """
        select format('alter extension pg_mend drop %s %s;', replace(o.type, 'composite ', ''), o.identity)
        from pg_depend d, pg_identify_object(d.classid, d.objid, 0) o
        where d.deptype = 'e' and d.refobjid = (select oid from pg_extension where extname = 'pg_mend')
            and not exists (
                -- An array or row type leaves with the type or table that it belongs to.
                select from pg_depend i
                where o.type = 'type' and (i.classid, i.objid, i.deptype) = (d.classid, d.objid, 'i'))
    """
    if drops := "".join(statement for (statement,) in rows(copy, members)):
        copy.execute(drops + "drop extension pg_mend", SUPERUSER)
    dump = db.cluster.run("pg_dump", "--schema-only", copy.superuser_dsn)
    drop(copy)
    assert "CREATE TABLE mend._task " in dump
    # These lines have a random key.
    return [line for line in dump.splitlines() if not line.startswith(("\\restrict", "\\unrestrict"))]


def as_restored(dump: list[str]) -> list[str]:
    """Without what PostgreSQL itself rewrites on a restore: aliases of literals, and brackets of BETWEEN."""
    return [re.sub(r"[()]", "", re.sub(r'(::\w+) AS [\w?"]+', r"\1", line)) for line in dump]


def contents(db: Database) -> dict[str, object]:
    """The rows of each of pg_mend's tables, and the position of each of its sequences."""
    found = {}
    with db.connect() as conn:
        for name, kind in conn.execute(
            "select oid::regclass::text, relkind from pg_class "
            "where relnamespace = 'mend'::regnamespace and relkind in ('r', 'S')"
        ).fetchall():
            if kind == "S":
                found[name] = conn.execute(f"select last_value, is_called from {name}").fetchone()
            else:
                ordered = f"select to_jsonb(t) from {name} t order by t::text"
                found[name] = [row for (row,) in conn.execute(ordered)]
    return found


def ensure_roles(db: Database, *roles: str) -> None:
    for role in roles:
        if not rows(db, f"select from pg_roles where rolname = '{role}'"):
            db.make_role(role)


def use_as_release(db: Database, version: str) -> None:
    """Make those calls of fill.sql that the release with this version has."""
    ensure_roles(db, "acme_viewer", "gateway")
    since = "".join(f"\\set since_0_{n} {Version(version).release >= (0, n)}\n" for n in (2, 3))
    psql(db, f"{since}\\include '{Path(__file__).with_name('fill.sql')}'")


def fill(db: Database) -> None:
    """Use every part of pg_mend, until no table is empty and no sequence unused."""
    use_as_release(db, value(db, "select mend.version()"))
    assert [name for name, held in contents(db).items() if held in ([], (1, False))] == []


def assert_in_working_order(db: Database) -> None:
    """What `fill` left goes on: capture, the poller, a lease, handlers, a grant and the user's view."""
    last_task = value(db, "select max(task_id) from mend.tasks")
    db.execute("update jobs set status = 'failed', error = 'timed out' where id = 3")
    assert value(db, "select task_id from mend.tasks where queue = 'jobs' and key = '3'") > last_task
    db.execute("select * from mend.poll()")
    assert rows(db, "select id, status from jobs order by id") == [(n, "pending") for n in (1, 2, 3)]

    db.execute("select mend.complete(task_id, token) from held_lease")
    db.execute("select mend.enqueue('echo', '7', 'later')")
    db.execute("call mend.work('echo')")
    assert value(db, "select result from mend.tasks where key = 'later'") == 7

    assert rows(db, "select key from mend.tasks where queue = 'mail'", "acme_viewer") == [("acme-1",)]
    assert value(db, "select count(*) from our_dead_letters") > 0
    assert value(db, "select ok from mend.health() where name = 'sources'")
