"""The releases that sql/releases lists, and their source as git has it."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT


class MissingRelease(Exception):
    """This copy of the project lacks a release's commit."""


@dataclass(frozen=True)
class Release:
    version: str
    commit: str

    def __str__(self) -> str:
        return self.version

    def unpack(self, folder: Path, repository: Path = ROOT) -> Path:
        """Write the release's files into `folder`, ready for `importing`, and return it."""
        archive = self._archive(repository)
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-xf", "-", "-C", folder], input=archive, check=True)
        # The package asks importlib.metadata for its version, and would be told the working tree's.
        metadata = folder / "python" / f"pg_mend-{self.version}.dist-info" / "METADATA"
        metadata.parent.mkdir()
        metadata.write_text(f"Metadata-Version: 2.1\nName: pg_mend\nVersion: {self.version}\n")
        return folder

    def _archive(self, repository: Path) -> bytes:
        needs = f"The tests of upgrades need release {self.version}, commit {self.commit}"
        if not (repository / ".git").exists():
            raise MissingRelease(f"{needs}, but {repository} has no history. Run them in a `git clone`.")
        if not shutil.which("git"):
            raise MissingRelease(f"{needs}. Install git, which reads it from the history.")
        done = subprocess.run(["git", "-C", repository, "archive", self.commit], capture_output=True)
        if done.returncode:
            raise MissingRelease(
                f"{needs}, but git says: {done.stderr.decode().strip()}\n"
                "In a shallow clone, run `git fetch --unshallow`. Otherwise check the commit in sql/releases."
            )
        return done.stdout


def listed(tree: Path = ROOT) -> list[Release]:
    """Oldest first."""
    path = tree / "sql" / "releases"
    lines = [line.partition("#")[0].split() for line in path.read_text(encoding="utf-8").splitlines()]
    # pytest would skip a test that has no release to run on.
    if not any(lines) or any(len(words) not in (0, 2) for words in lines):
        raise ValueError(f"{path} must list each release on a line of its own, as: VERSION COMMIT")
    return [Release(*words) for words in lines if words]


def importing(tree: Path, environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """An environment in which Python, and so the command pg-mend, imports the package of `tree`."""
    return {**environment, "PYTHONPATH": str(tree / "python")}


def edited_migrations(released: Path, tree: Path = ROOT) -> list[str]:
    """The migrations of `tree` that a database installed from `released` would never run as they stand."""
    old, new = (
        {path.name: path.read_bytes() for path in (root / "sql" / "migrations").glob("*.sql")}
        for root in (released, tree)
    )
    last = max(map(_number, old))
    return sorted(name for name in old | new if _number(name) <= last and old.get(name) != new.get(name))


def _number(migration: str) -> int:
    return int(migration.partition("_")[0])


RELEASES = listed()
