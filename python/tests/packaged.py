"""The package as users get it, installed outside the checkout. Needs PyPI, so `make test-package` runs it."""

import os
import subprocess
import sys
from pathlib import Path
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest

from harness import ROOT, Database
from installations import run, value, version_of

# Building and installing count toward the first test of each source.
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module", params=["wheel", "git"])
def home(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A virtual environment with the working tree's wheel, or with HEAD from a git URL."""
    home = tmp_path_factory.mktemp(request.param)
    run(sys.executable, "-m", "venv", home)
    pip = home / "bin" / "pip"
    if request.param == "wheel":
        run(pip, "wheel", "--no-deps", "--wheel-dir", home, ROOT)
        [source] = map(Path.as_uri, home.glob("pg_mend-*.whl"))
    else:
        source = "git+" + ROOT.as_uri().replace("://", "://localhost")  # older pips ask a URL for its host
    run(pip, "install", f"pg_mend[web] @ {source}", cwd=home)
    return home


ENVIRONMENT = {name: text for name, text in os.environ.items() if name != "PYTHONPATH"}


def outside(home: Path, program: str, *args: str) -> str:
    return run(home / "bin" / program, *args, cwd=home, env=ENVIRONMENT)


def first_screen(home: Path, *args: str) -> str:
    command, browser = [home / "bin" / "pg-mend", *args], build_opener(HTTPCookieProcessor, ProxyHandler({}))
    with subprocess.Popen(command, cwd=home, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as process:
        try:
            page = browser.open(process.stdout.readline().strip())
            assert browser.open(f"{page.url}static/style.css").status == 200
            return page.read().decode()
        finally:
            process.terminate()


def test_it_carries_its_own_sql(home: Path) -> None:
    package = Path(outside(home, "python", "-c", "import pg_mend; print(pg_mend.__path__[0])").strip())
    assert package.is_relative_to(home)
    assert outside(home, "pg-mend", "sql") == (package / "packed.sql").read_text(encoding="utf-8")


def test_install_works(home: Path, empty_db: Database) -> None:
    outside(home, "pg-mend", "install", "--dsn", empty_db.dsn)
    assert value(empty_db, "select mend.version()") == version_of(ROOT)


def test_the_demo_runs_to_its_escalation(home: Path) -> None:
    assert "council" in outside(home, "pg-mend", "demo")


def test_scan_needs_nothing_in_the_database(home: Path, empty_db: Database) -> None:
    empty_db.execute(
        "create table jobs (id int primary key, status text default 'pending', error text);"
        "insert into jobs values (1, 'failed', 'HTTP 503'), (2, 'completed', null)"
    )
    assert "select mend.watch('jobs'" in outside(home, "pg-mend", "scan", "--dsn", empty_db.dsn)


def test_the_web_page_and_its_demo_are_served(home: Path, db: Database) -> None:
    assert "Nothing is set up yet" in first_screen(home, "web", "--port", "0", "--dsn", db.dsn)
    assert "postcode" in first_screen(home, "demo", "--web")
