"""Each listed release is at hand, and its migrations are as it shipped them."""

import shutil
import sys
from pathlib import Path

import pytest

from installations import run, version_of
from releases import RELEASES, MissingRelease, Release, edited_migrations, importing, listed


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_a_listed_commit_has_the_listed_version(release: Release, tmp_path: Path) -> None:
    assert version_of(release.unpack(tmp_path)) == release.version


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_no_released_migration_was_edited(release: Release, tmp_path: Path) -> None:
    assert edited_migrations(release.unpack(tmp_path)) == [], "put the change in a new migration"


def test_a_migration_that_is_edited_removed_or_slipped_in_is_named(tmp_path: Path) -> None:
    released, later = (RELEASES[0].unpack(tmp_path / name) for name in ("released", "later"))
    migrations = later / "sql" / "migrations"
    with (migrations / "001_settings.sql").open("a") as file:
        file.write("alter table mend._queue add column colour text;")
    (migrations / "003_types.sql").unlink()
    (migrations / "002_slipped_in.sql").touch()
    (migrations / "004_new.sql").touch()
    assert edited_migrations(released, later) == ["001_settings.sql", "002_slipped_in.sql", "003_types.sql"]


def test_an_unpacked_package_is_imported_with_its_own_version(tmp_path: Path) -> None:
    tree = Release("0.0.7", RELEASES[0].commit).unpack(tmp_path)
    program = "import pg_mend, importlib.metadata as m; print(pg_mend.__path__[0], m.version('pg_mend'))"
    assert run(sys.executable, "-c", program, env=importing(tree)) == f"{tree}/python/pg_mend 0.0.7\n"


@pytest.fixture
def origin(tmp_path: Path) -> Path:
    """A repository in which release 1.0 is one commit behind."""
    origin = tmp_path / "origin"
    (origin / "python").mkdir(parents=True)
    git = "git", "-C", origin, "-c", "user.name=Test", "-c", "user.email=test@example.com"
    run(*git, "init")
    for text in "released", "later":
        (origin / "python" / "file").write_text(text)
        run(*git, "add", ".")
        run(*git, "commit", "--no-gpg-sign", "--no-verify", "-m", text)
    return origin


@pytest.fixture
def release(origin: Path) -> Release:
    return Release("1.0", run("git", "-C", origin, "rev-parse", "HEAD~").strip())


def test_a_shallow_clone_is_told_how_to_fetch_the_release(origin: Path, release: Release) -> None:
    clone, folder = origin.with_name("clone"), origin.with_name("unpacked")
    run("git", "clone", "--depth", 1, origin.as_uri(), clone)
    with pytest.raises(MissingRelease, match=r"(?s)need release 1\.0.*git fetch --unshallow"):
        release.unpack(folder, clone)

    run("git", "-C", clone, "fetch", "--unshallow")
    assert (release.unpack(folder, clone) / "python" / "file").read_text() == "released"


def test_a_source_archive_is_told_to_clone(origin: Path, release: Release) -> None:
    shutil.rmtree(origin / ".git")
    with pytest.raises(MissingRelease, match=r"need release 1\.0.*git clone"):
        release.unpack(origin.with_name("unpacked"), origin)


@pytest.mark.parametrize("text", ["# None yet.\n", "0.1.0 c59ae88\n0.2.0\n"], ids=["empty", "no commit"])
def test_a_list_that_would_leave_a_release_untested_is_refused(tmp_path: Path, text: str) -> None:
    (tmp_path / "sql").mkdir()
    (tmp_path / "sql" / "releases").write_text(text)
    with pytest.raises(ValueError, match="VERSION COMMIT"):
        listed(tmp_path)
