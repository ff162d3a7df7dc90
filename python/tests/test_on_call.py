"""The tutorial's night on call, run from the page. In what it shows, `...` stands for any lines."""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack

from typer.testing import CliRunner

from manual import DOCS
from pg_mend.cli import app
from pg_mend.cli._display import console
from programs import EXAMPLES, PG_MEND, environment, running

PAGE = (DOCS / "tutorial.md").read_text(encoding="utf-8").split("\n## A night on call\n")[1]
PROGRAMS = {"python": sys.executable, "pg-mend": PG_MEND}


def assert_shows(printed, shown):
    printed, shown = (re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d| +$", "", t, flags=re.M) for t in (printed, shown))
    pattern = "(.*\n)*?".join(map(re.escape, re.split(r"^\.\.\.\n", shown, flags=re.M)))
    assert re.fullmatch(pattern, printed), printed


def test_a_page_leads_to_the_cause_the_fix_and_no_dead_letters(db, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(console, "_width", 80)
    env, port, receiver = environment(db), "0", None
    steps = re.findall(r"^(?:\$ ([^\n]*)|```page)\n(.*?)(?=^\$ |^```)", PAGE, re.M | re.S)
    with ExitStack() as stack:
        for command, shown in steps:
            if not command:
                receiver.terminate()
                assert_shows(receiver.stdout.read(), shown)
                continue
            program, *arguments = shlex.split(command.replace("8765", port))
            line = [PROGRAMS.get(program, program), *arguments]
            if program == "export":
                env.update([arguments[0].split("=", 1)])
            elif arguments[-1] == "&":
                receiver = stack.enter_context(running(db, *line[:-1], cwd=tmp_path))
                port = re.search(r"\d+", receiver.stdout.readline())[0]
            elif program != "pg-mend" or arguments[0] == "worker":
                subprocess.run(line, cwd=tmp_path, env=env, check=True, timeout=60)
            else:  # in this process, which saves starting Python for each
                done = CliRunner().invoke(app, [*arguments, "--dsn", db.dsn], env=env, catch_exceptions=False)
                assert done.exit_code == 0, (command, done.output)
                assert_shows(done.stdout, shown or "...\n")
    assert ("pg-mend dead", "No dead letters.\n") in steps
