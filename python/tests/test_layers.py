"""The linter of the layers, on copies of the source with one thing out of place."""

import os
import shutil
import subprocess
import sys

import pytest

from harness import ROOT


@pytest.mark.parametrize(
    ("file", "statement", "complaint"),
    [
        ("4_store/new.sql", "perform mend._fail(null, null)", "calls _fail of 5_engine/fail.sql"),
        ("6_sweeps/new.sql", "perform mend.enqueue('q')", "calls enqueue of 6_tasks/enqueue.sql"),
        ("3_settings/new.sql", "perform from mend.dashboard", "calls dashboard of 5_engine"),
        ("5_engine/limit_usage.sql", "perform mend._admit(null)", "in a circle"),
        ("5_engine/close.sql", "perform mend._admit(null)", "in a circle"),
        ("5_engine/new.sql", "update mend._task set note = '', state = 'dead'", "changes the state"),
        ("5_engine/new.sql", "delete from mend._task", "changes the state"),
        ("attic/new.sql", "null", "attic does not start with the number"),
        ("5_engine/new.sql", "update mend._task set note = '' where state = 'dead'", "0 calls or writes"),
        ("4_store/new.sql", "raise 'Call mend.resume().'; -- not mend._fail()", "0 calls or writes"),
    ],
)
def test_what_is_out_of_place_is_named(tmp_path, file, statement, complaint):
    shutil.copytree(ROOT / "functions", tmp_path / "functions")
    path = tmp_path / "functions" / file
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as source:
        source.write(f"create or replace function mend._new() returns void as $$ begin {statement};\nend $$;")

    done = subprocess.run(
        [sys.executable, ROOT / ".ci" / "check_layers.py", tmp_path],
        env={**os.environ, "PYTHONPATH": str(ROOT / "python" / "tests")},
        capture_output=True,
        text=True,
    )

    assert complaint in done.stdout
    assert done.returncode == (0 if complaint.startswith("0") else 1)
