"""The SQL that installs or upgrades schema mend."""

import subprocess
from importlib.resources import files
from pathlib import Path


def script(*, packed: bool = False) -> str:
    """Return the installer: a single statement, so it takes effect whole or not at all."""
    packaged = files("pg_mend") / ("packed.sql" if packed else "pg_mend.sql")
    if packaged.is_file():
        return packaged.read_text(encoding="utf-8")
    # Only an editable install has no copy; building on each call keeps it current.
    build = ["sh", "sql/build.sh", "packed" if packed else "plain"]
    return subprocess.check_output(build, cwd=Path(__file__).resolve().parents[2], encoding="utf-8")


def unchecked_script() -> str:
    """The installer without the check of its own text, for a caller that changes the text."""
    return script().split("$installer$")[1]
