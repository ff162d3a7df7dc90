"""Real job libraries, with their own schemas and workers, under a `watch` that uses their presets.

Each has a small application in this folder, which takes one of three commands:

    install         make the library's tables
    enqueue JOB...  add jobs; those whose names start with "unique" share a key
    work JOB...     add jobs, and then run the library's worker until it is killed

`make test` runs the first two libraries, and `make test-libraries` installs and runs them all.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest

from harness import ROOT, Database, wait_until
from programs import environment, running

HERE = Path(__file__).parent
INSTALLED = ROOT / ".venv" / "libraries"
NODE = INSTALLED / "node"
ERROR = "the mailroom is flooded"
FOR_EVER = 1000


@dataclass(frozen=True)
class Library:
    name: str
    program: list[object]
    table: str
    kind: str = "send"
    # How often its application runs a job before the library gives up.
    own_tries: int = 2
    # And how often after each requeue.
    tries_per_retry: int = 1
    message: str | None = ERROR
    error_type: str | None = None
    has_unique_jobs: bool = True
    has_stuck_jobs: bool = True
    # What `watch` must be told besides the table.
    arguments: str = ""


LIBRARIES = [
    Library(
        "procrastinate",
        [sys.executable, "with_procrastinate.py"],
        "background.procrastinate_jobs",
        message=None,
    ),
    Library("pgqueuer", [sys.executable, "with_pgqueuer.py"], "pgqueuer", error_type="RuntimeError"),
    Library(
        "django_tasks_db",
        [sys.executable, "with_django.py"],
        "django_tasks_database_dbtaskresult",
        kind="__main__.send",
        own_tries=1,
        message=f"RuntimeError: {ERROR}",
        error_type="RuntimeError",
        has_unique_jobs=False,
    ),
    *(
        Library(
            f"pg_boss_{version}",
            [NODE, "with_pg_boss.js", f"pg-boss-{version}"],
            "pgboss.job",
            error_type="Error",
            has_unique_jobs=version == 12,
        )
        for version in (10, 11, 12)
    ),
    Library("graphile_worker", [NODE, "with_graphile_worker.js"], "graphile_worker._private_jobs"),
    Library(
        "delayed_job",
        ["ruby", "with_delayed_job.rb"],
        "delayed_jobs",
        kind="SendJob",
        has_unique_jobs=False,
        arguments=", failed_since => $$failed_at at time zone 'UTC'$$"
        ", running_since => $$case when failed_at is null then locked_at at time zone 'UTC' end$$",
    ),
    *(
        Library(
            f"symfony_{form}",
            ["php", "with_symfony.php", form],
            "messenger_messages",
            kind="Send",
            tries_per_retry=2,
            error_type="RuntimeException",
            has_unique_jobs=False,
            has_stuck_jobs=False,
            arguments=", retry => true, deleted_means => 'done'",
        )
        for form in ("php", "base64", "json")
    ),
]
CHOSEN = LIBRARIES if os.environ.get("PG_MEND_ALL_LIBRARIES") else LIBRARIES[:2]


@dataclass(frozen=True)
class Application:
    library: Library
    db: Database
    conn: psycopg.Connection

    def do(self, *command: str) -> None:
        program = [*self.library.program, *command]
        subprocess.run(program, cwd=HERE, env=environment(self.db), check=True, timeout=60)

    def worker(self, *jobs: str) -> AbstractContextManager[subprocess.Popen]:
        return running(self.db, *self.library.program, "work", *jobs, cwd=HERE)

    def plan(self, job: str, failures: int = 0, error: str = ERROR) -> None:
        self.conn.execute("insert into plans values (%s, %s, %s)", [job, failures, error])

    def rows(self, query: str) -> list[tuple]:
        return self.conn.execute(query).fetchall()

    def runs(self) -> dict[str, int]:
        return dict(self.rows("select job, runs from plans"))

    def states(self) -> list[str]:
        return [
            state for (state,) in self.rows("select state from mend.tasks where queue = 'jobs' order by 1")
        ]

    def stuck_after(self, span: str) -> None:
        self.conn.execute("select mend.watch('jobs', %s, stuck_after => %s)", [self.library.table, span])

    def poll(self) -> None:
        # An action with a colon is a complaint.
        assert self.rows("select action from mend.poll() where action like '%:%'") == []

    def poll_until(self, condition: Callable[[], bool]) -> None:
        try:
            wait_until(lambda: self.poll() or condition(), timeout=60)
        except TimeoutError:
            pytest.fail(f"the tasks are {self.states()} after these runs: {self.runs()}")


@pytest.fixture(params=CHOSEN, ids=lambda library: library.name)
def app(
    request: pytest.FixtureRequest, db: Database, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Application]:
    monkeypatch.setenv("NODE_PATH", str(INSTALLED / "node_modules"))
    # Some libraries would prefer it to the PG* variables, and so reach the user's own database.
    monkeypatch.delenv("DATABASE_URL", raising=False)
    with db.connect() as conn:
        application = Application(request.param, db, conn)
        conn.execute((HERE / "jobs.sql").read_text(encoding="utf-8"))
        application.do("install")
        conn.execute(f"select mend.watch('jobs', %s{request.param.arguments})", [request.param.table])
        conn.execute("select mend.set_policy('jobs', max_attempts => 3, delay => '1 ms')")
        yield application


def test_a_flaky_job_is_retried_and_a_broken_one_is_buried_until_a_redrive(app: Application) -> None:
    library = app.library
    own, again = library.own_tries, library.tries_per_retry
    app.plan("sound")
    app.plan("flaky", failures=own)
    app.plan("broken", failures=FOR_EVER)

    with app.worker("sound", "flaky", "broken"):
        app.poll_until(lambda: app.states() == ["dead", "succeeded"])
        assert app.runs() == {"sound": 1, "flaky": own + 1, "broken": own + 2 * again}
        assert app.rows("select state, tasks, step, message from mend.incidents") == [
            ("open", 1, library.kind, library.message)
        ]
        assert app.rows("select error_type, count(*) from mend.failures group by 1") == [
            (library.error_type, 4)
        ]

        app.conn.execute("update plans set failures = 0")
        assert app.rows("select mend.redrive(queue => 'jobs')") == [(1,)]
        app.poll_until(lambda: app.states() == ["succeeded", "succeeded"])
        app.poll()

    assert app.runs() == {"sound": 1, "flaky": own + 1, "broken": own + 2 * again + 1}
    assert app.rows("select state from mend.incidents") == [("closed",)]


@pytest.mark.parametrize(
    "app", [library for library in CHOSEN if library.has_stuck_jobs], ids=lambda x: x.name, indirect=True
)
def test_a_job_whose_worker_crashed_runs_again(app: Application) -> None:
    app.plan("fatal", failures=1, error="crash")
    app.stuck_after("1 hour")
    with app.worker("fatal") as worker:
        assert worker.wait(60) == -signal.SIGKILL
    app.poll()
    assert app.states() == []

    # Only while no worker is up, so that a slow run is never taken for a stuck one.
    app.stuck_after("1 ms")
    app.poll_until(lambda: app.states() == ["running"])
    app.stuck_after("1 hour")

    with app.worker():
        app.poll_until(lambda: app.states() == ["succeeded"])
    assert app.runs() == {"fatal": 2}
    assert app.rows("select class from mend.failures") == [("timeout",)]


@pytest.mark.parametrize(
    "app", [library for library in CHOSEN if library.has_unique_jobs], ids=lambda x: x.name, indirect=True
)
def test_a_unique_job_gives_way_to_the_one_that_took_its_key(app: Application) -> None:
    own = app.library.own_tries
    app.conn.execute("select mend.set_policy('jobs', max_attempts => 1)")
    app.plan("unique old", failures=FOR_EVER)
    app.plan("unique new", failures=FOR_EVER)
    with app.worker("unique old"):
        app.poll_until(lambda: app.states() == ["dead"])

    app.do("enqueue", "unique new")
    app.conn.execute("select mend.redrive(queue => 'jobs')")
    app.poll_until(lambda: app.states() == ["cancelled"])

    # The new one fails too, which shows that the key is free again. The old one does not come back.
    with app.worker():
        app.poll_until(lambda: app.runs()["unique new"] == own and "dead" in app.states())
        app.poll()
    assert app.states() == ["cancelled", "dead"]
    assert app.runs() == {"unique old": own, "unique new": own}
