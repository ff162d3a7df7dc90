"""The working tree offers all that a release did: in SQL, in Python and on the command line."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import pytest

import harness
import package_surface
import sql_surface
from harness import ROOT, Database
from installations import fill, frozen_copy, new_database, value
from pg_mend._cluster import Cluster
from programs import environment, http_server
from releases import RELEASES, importing
from surface import Facts, breaches


@dataclass(frozen=True)
class Installed:
    tree: Path
    db: Database
    filled_at: datetime

    def package_facts(self, *verbs_not_to_run: str) -> Facts:
        with frozen_copy(self.db, self.filled_at) as db, http_server() as alerts:
            variables = environment(db, PG_MEND_NOTIFY_DEFAULT=f"json://{alerts.address}")
            return package_surface.facts(importing(self.tree, variables), *verbs_not_to_run)


def install(server: Cluster, tree: Path) -> Installed:
    db = new_database(server, "plain", tree)
    fill(db)
    return Installed(tree, db, value(db, "select mend.now()"))


@pytest.fixture(scope="module")
def server() -> Iterator[Cluster]:
    with harness.server() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def current(server: Cluster) -> Installed:
    return install(server, ROOT)


@pytest.fixture(scope="module", params=RELEASES, ids=str)
def released(
    server: Cluster, request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Installed:
    return install(server, request.param.unpack(tmp_path_factory.mktemp("release")))


@pytest.fixture(scope="module")
def released_sql(released: Installed) -> Facts:
    return sql_surface.facts(released.db, released.db)


@pytest.fixture(scope="module")
def released_package(released: Installed) -> Facts:
    return released.package_facts()


def test_the_schema_has_only_gained(released: Installed, released_sql: Facts, current: Installed) -> None:
    assert breaches(released_sql, sql_surface.facts(current.db, released.db)) == {}


def test_the_package_and_the_command_have_only_gained(released_package: Facts, current: Installed) -> None:
    assert breaches(released_package, current.package_facts()) == {}


def test_the_released_command_prints_all_that_it_did_on_the_new_schema(
    released: Installed, released_package: Facts, current: Installed
) -> None:
    # Its installer is refused, as a downgrade.
    expected = {name: fact for name, fact in released_package.items() if "install --json" not in name}
    assert breaches(expected, replace(current, tree=released.tree).package_facts("install")) == {}


def test_every_sqlstate_and_class_is_among_the_facts(released_sql: Facts) -> None:
    sqlstates = ["MN001", "MN002", "MN003", "MN004", "22023", "42501"]
    classes = ["transient", "timeout", "rate_limited", "auth", "quota", "permanent", "unknown"]
    assert [word for word in sqlstates + classes if word not in released_sql.values()] == []
    outcomes = {mistake: released_sql.get(f"the owner: {mistake}") for mistake in sql_surface.MISTAKES}
    assert [mistake for mistake, outcome in outcomes.items() if outcome in (None, "no error")] == []


# The checks can fail. The edits are made to the oldest release, whose text will never change.
# Each is (file, text, its replacement) and, unless it only adds, a fact that it breaks.
SQL_EDITS = [
    (
        "tasks/claim.sql",
        "max_tasks integer default 1",
        "max_tasks integer default 2",
        "mend.claim: default of max_tasks",
    ),
    ("tasks/defer.sql", "delay interval", "delay text", "mend.defer: argument 3"),
    (
        "tasks/release.sql",
        "task_ids bigint[], tokens bigint[]",
        "tokens bigint[], task_ids bigint[]",
        "mend.release: argument 1",
    ),
    (
        "poller/unschedule_cron.sql",
        "unschedule_cron()",
        "unschedule_cron(job text)",
        "mend.unschedule_cron: required",
    ),
    ("queues/channel.sql", "mend.channel", "mend.topic", "mend.channel: kind"),
    ("runs/views/run_stats.sql", "r.stop_reason\n", "r.stop_reason, r.budget\n", "mend.finish_run: result"),
    ("tasks/complete_many.sql", "state text)", "state text, note text)", "mend.complete_many: result"),
    ("access/views/grants.sql", "    g.principal,", "    g.rank, g.principal,", "view mend.grants: column 1"),
    (
        "core/_limit.sql",
        "MN004",
        "MN005",
        "the owner: select mend.enqueue('hooks', key => repeat('x', 1025))",
    ),
    ("policy/_default_policy.sql", "72:00", "48:00", "class unknown: default policy"),
    (
        "tasks/defer.sql",
        "comment on",
        "create function mend.metrics(n int) returns int return 1; comment on",
        "mend.metrics: overloads",
    ),
]
SQL_ADDITIONS = [
    ("poller/poll.sql", "default 10000", "default null"),
    ("poller/poll.sql", "\nbegin\n", "\nbegin\n    max_tasks := coalesce(max_tasks, 10000);\n"),
    (
        "tasks/cancel.sql",
        "reason text default null",
        "reason text default null, quietly boolean default false",
    ),
    ("tasks/extend_deadline.sql", "reason text)", "reason text default null)"),
    ("access/views/grants.sql", "g.expires_at\n", "g.expires_at, g.rank\n"),
    ("core/now.sql", "comment on", "create function mend.novelty() returns integer return 42; comment on"),
]
PACKAGE_EDITS = [
    ("__init__.py", '"Item", ', "", "pg_mend.Item"),
    (
        "errors.py",
        "class NotFound(MendError)",
        "class NotFound(Exception)",
        "pg_mend.NotFound: is a MendError",
    ),
    ("client.py", "max_tasks: int = 1", "max_tasks: int = 2", "pg_mend.Client.claim: default of max_tasks"),
    (
        "client.py",
        "task: Claimed, lease:",
        "lease_of: Claimed, lease:",
        "pg_mend.Client.heartbeat: argument 1",
    ),
    ("worker.py", "def stop(self)", "def stop(self, *, now)", "pg_mend.Worker.stop: required"),
    ("task.py", "self.org, self.site =", "self.tenant, self.site =", "pg_mend.Task.org"),
    ("rows.py", "    stop_reason: str | None\n", "", "pg_mend.RunStats.stop_reason"),
    ("cli.py", '"--watch", "-w"', '"--watch"', "pg-mend status -w"),
    ("cli.py", "Limit = 50", "Limit = 20", "pg-mend dead --limit: default"),
    ("cli.py", "def demo(", "def show_off(", "pg-mend demo: required"),
    ("cli.py", '"left_dead"', '"left"', "pg-mend cancel-redrive --json: .left_dead"),
    (
        "cli.py",
        '"acknowledged": incident',
        '"acknowledged": str(incident)',
        "pg-mend ack --json: .acknowledged as int",
    ),
    ("_display.py", '"summary": total', '"totals": total', "pg-mend status --json: .summary.dead"),
]
PACKAGE_ADDITIONS = [
    ("worker.py", "def stop(self)", "def stop(self, now=False)"),
    ("worker.py", "def run(self, *,", "def run(self, *, once=False,"),
    ("task.py", "    def defer(", "    def sleep(self): ...\n\n    def defer("),
    ("cli.py", "def sql()", "def sql(extension: bool = False)"),
    ("cli.py", '{"paused": queue}', '{"paused": queue, "org": org}'),
]


def edited(tree: Path, folder: str, edits: list[tuple], copy: Path) -> Path:
    for part in "sql", "functions", "python":
        shutil.copytree(tree / part, copy / part, ignore=shutil.ignore_patterns("tests", "bench"))
    for file, text, replacement, *_ in edits:
        path = copy / folder / file
        source = path.read_text(encoding="utf-8")
        assert text in source, (file, text)
        path.write_text(source.replace(text, replacement), encoding="utf-8")
    return copy


@pytest.mark.parametrize("released", RELEASES[:1], ids=str, indirect=True, scope="module")
@pytest.mark.slow
class TestEdits:
    @pytest.mark.parametrize("edits", [SQL_EDITS, SQL_ADDITIONS], ids=["changes", "additions"])
    def test_to_the_schema_pass_only_if_they_add(
        self, server: Cluster, released: Installed, released_sql: Facts, edits: list, tmp_path: Path
    ) -> None:
        later = install(server, edited(released.tree, "functions", edits, tmp_path))
        self.check(edits, breaches(released_sql, sql_surface.facts(later.db, released.db)))

    @pytest.mark.parametrize("edits", [PACKAGE_EDITS, PACKAGE_ADDITIONS], ids=["changes", "additions"])
    def test_to_the_package_pass_only_if_they_add(
        self, released: Installed, released_package: Facts, edits: list, tmp_path: Path
    ) -> None:
        later = replace(released, tree=edited(released.tree, "python/pg_mend", edits, tmp_path))
        self.check(edits, breaches(released_package, later.package_facts()))

    @staticmethod
    def check(edits: list[tuple], found: dict[str, str]) -> None:
        broken = {edit[3] for edit in edits if len(edit) == 4}
        assert broken - set(found) == set()
        assert broken or found == {}
