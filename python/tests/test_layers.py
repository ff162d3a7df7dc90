"""The linter of the floors, on copies of the source with one thing out of place."""

import shutil
import subprocess
import sys

import pytest

from harness import ROOT


@pytest.mark.parametrize(
    ("folder", "statement", "complaint"),
    [
        ("store", "perform mend._fail(null, null)", "calls lifecycle/_fail"),
        ("sweeps", "perform mend.enqueue('q')", "calls tasks/enqueue"),
        ("queues", "perform from mend.dashboard", "calls incidents/dashboard"),
        ("lifecycle", "update mend._task set state = 'dead'", "writes _task"),
        ("attic", "null", "attic is on no floor"),
        ("store", "raise 'Call mend.resume().'; -- not mend._fail()", "0 calls or writes"),
    ],
)
def test_what_is_out_of_place_is_named(tmp_path, folder, statement, complaint):
    for name in "docs", "functions":
        shutil.copytree(ROOT / name, tmp_path / name)
    (tmp_path / "functions" / folder).mkdir(exist_ok=True)
    (tmp_path / "functions" / folder / "_new.sql").write_text(f"do $$ begin {statement}; end $$;")

    done = subprocess.run(
        [sys.executable, ROOT / ".ci" / "check_layers.py", tmp_path], capture_output=True, text=True
    )

    assert complaint in done.stdout
    assert done.returncode == (0 if complaint.startswith("0") else 1)
