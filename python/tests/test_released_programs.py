"""A release's package and documented examples work on the working tree's schema.

Databases are upgraded before workers. The programs are the release's own tests, run from its own tree.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import CLOCK, ROOT, Database
from installations import installer, psql, rows
from releases import RELEASES, Release, importing

# These use only the public API. test_public_surface.py runs each verb of the release's command.
FILES = [
    "test_client.py",
    "test_worker.py",
    "test_runs.py",
    "test_manual.py",
    "test_example_node.py",
    "test_example_orders.py",
    "test_example_stories.py",
]
# Parts of the names of the tests in them that are not run.
LEFT_OUT = [
    # The new schema has more to describe.
    "the_reference_is_current",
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
    (tree / CLOCK.relative_to(ROOT)).write_bytes(CLOCK.read_bytes())
    (tree / ".venv").symlink_to(ROOT / ".venv")
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--basetemp", tree / "tmp", *selection]
    environment = {name: held for name, held in importing(tree).items() if not name.startswith("PYTEST_")}
    return subprocess.run(
        command, cwd=tree / "python" / "tests", env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_a_releases_own_tests_and_examples_pass(release: Release, tmp_path: Path) -> None:
    done = run_tests(release.unpack(tmp_path), installer(), *FILES, "-k", f"not ({' or '.join(LEFT_OUT)})")
    assert done.returncode == 0, done.stdout + done.stderr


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
