"""A release's package and documented examples work on the working tree's schema.

Databases are upgraded before workers. The programs are the release's own tests, run from its own tree.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import CLOCK, INVARIANTS, ROOT, Database
from installations import installer, psql, rows
from releases import RELEASES, Release, importing

# These use only the public API.
FILES = [
    "test_client.py",
    "test_worker.py",
    "test_runs.py",
    "test_manual.py",
    "test_example_node.py",
    "test_example_orders.py",
    "test_example_stories.py",
]
COMMAND_FILES = ["test_cli.py", "test_cli_on_call.py"]
# Parts of the names of the tests in them that are not run.
LEFT_OUT = [
    # The new schema has more to describe.
    "the_reference_is_current",
    # It breaks pg_mend on purpose, through a private table.
    "fails_without_keys_or_without_doubts",
    # These take time, and are about the package alone: its threads, signals, connections and pages.
    "outlasts_its_lease",
    "waiting_their_turn",
    "a_signal_lets",
    "sigterm",
    "keyboard_interrupt",
    "odd_exception",
    "survives_a_crash",
    "factories_and_styles",
    "links_lead_somewhere",
]


def run_tests(tree: Path, schema: str, *selection: str) -> subprocess.CompletedProcess:
    # Where a wheel has its installer. The tests make their databases from it.
    (tree / "python" / "pg_mend" / "pg_mend.sql").write_text(schema, encoding="utf-8")
    # These helpers know the schema's private names, so they have to be today's.
    for helper in CLOCK, INVARIANTS:
        (tree / helper.relative_to(ROOT)).write_bytes(helper.read_bytes())
    (tree / ".venv").symlink_to(ROOT / ".venv")
    environment = {name: held for name, held in importing(tree).items() if not name.startswith("PYTEST_")}
    # Below `tree`, the paths of the tests' sockets would be too long.
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--basetemp", folder, *selection]
        return subprocess.run(
            command, cwd=tree / "python" / "tests", env=environment, capture_output=True, text=True
        )


def assert_pass(tree: Path, files: list[str]) -> None:
    """An older release lacks some of the files."""
    present = [name for name in files if (tree / "python" / "tests" / name).exists()]
    assert present
    done = run_tests(tree, installer(), *present, "-k", f"not ({' or '.join(LEFT_OUT)})")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_a_releases_own_tests_and_examples_pass(release: Release, tmp_path: Path) -> None:
    assert_pass(release.unpack(tmp_path), FILES)


@pytest.mark.parametrize(
    "release",
    [*(pytest.param(older, marks=pytest.mark.slow) for older in RELEASES[:-1]), RELEASES[-1]],
    ids=str,
)
def test_a_releases_command_passes_its_own_tests(release: Release, tmp_path: Path) -> None:
    assert_pass(release.unpack(tmp_path), COMMAND_FILES)


@pytest.mark.slow
def test_they_fail_on_a_schema_that_breaks_them(tmp_path: Path) -> None:
    broken = installer() + "alter function mend.complete rename to finish;"
    chosen = "test_client.py", "test_manual.py", "-k", "enqueue_to_complete or (pages_sql and sweeps.md)"
    done = run_tests(RELEASES[0].unpack(tmp_path), broken, *chosen)
    assert "2 failed" in done.stdout and "function mend.complete(" in done.stdout, done.stdout


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_a_releases_example_of_sql_handlers_ships_one_order_and_undoes_the_other(
    db: Database, release: Release, tmp_path: Path
) -> None:
    """The release's own test of it waits for pg_cron's minute."""
    example = (release.unpack(tmp_path) / "docs" / "examples" / "sql_handlers.sql").read_text(
        encoding="utf-8"
    )
    psql(db, re.sub(r"(?m)^select mend.schedule_cron\(\);$", "", example) + "call mend.work();")

    orders = "select key, state from mend.tasks where queue = 'orders' order by 1"
    assert rows(db, orders) == [("ada-1", "succeeded"), ("grace-1", "dead")]
    assert rows(db, "select customer, balance, on_hand from accounts, stock order by 1") == [
        ("ada", 70, 9),
        ("grace", 100, 9),
    ]
