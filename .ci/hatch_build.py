"""Build hook: puts the SQL installer into the wheel and the sdist."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

INSTALLERS = {"plain": "python/pg_mend/pg_mend.sql", "packed": "python/pg_mend/packed.sql"}


class InstallerHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # An editable install reads the sources on each call, and an sdist has its copy already.
        if version == "editable" or Path(self.root, INSTALLERS["plain"]).exists():
            return
        # Not written into the checkout, where it would go stale and hide the sources.
        self.scratch = tempfile.TemporaryDirectory()
        for form, installer in INSTALLERS.items():
            built = Path(self.scratch.name, form)
            built.write_bytes(subprocess.check_output(["sh", "sql/build.sh", form], cwd=self.root))
            build_data["force_include"][str(built)] = installer
