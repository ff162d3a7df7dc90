"""A small run of chaos.py, and one against a broken pg_mend to show that each verdict can fail."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

# Each piece breaks one promise, for a few tasks.
SABOTAGE = """
create function public.drop_row() returns trigger language plpgsql as 'begin return null; end';

create trigger lose_failures before insert on mend._failure
for each row when (new.message like 'job %3 stumbled%') execute function public.drop_row();

create function public.meddle() returns trigger language plpgsql as $$
begin
    if new.payload in ('5', '55') then
        delete from mend._task where task_id = new.task_id;
    elsif new.payload in ('1', '51', '101') and new.title is null then
        -- Done once, and forgotten together with its steps.
        delete from mend._checkpoint where task_id = new.task_id;
        update mend._task set state = 'waiting', closed_at = null, run_at = now(), title = 'again'
        where task_id = new.task_id;
    elsif new.payload in ('7', '57') then
        update mend._task set state = 'waiting', closed_at = null, run_at = 'infinity'
        where task_id = new.task_id;
    elsif new.payload in ('9', '59', '109', '159') and new.failures = 0 then
        raise exception 'on purpose' using errcode = 'deadlock_detected';
    end if;
    return null;
end $$;
create trigger meddle after update on mend._task
for each row when (new.state = 'succeeded') execute function public.meddle();

create function public.reverse_steps() returns trigger language plpgsql as $$
begin
    new.seq := -new.seq;
    return new;
end $$;
create trigger reverse_steps before insert on mend._checkpoint
for each row execute function public.reverse_steps();
"""


def chaos(*options: object) -> tuple[subprocess.CompletedProcess, dict[str, list[str]]]:
    """Run it, and return the rows of its tables by their first cell."""
    command = [sys.executable, Path(__file__).with_name("chaos.py"), *map(str, options)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    print(done.stdout, done.stderr)
    rows = [re.split(r"\s*[│|]\s*", line)[1:-1] for line in done.stdout.splitlines()]
    return done, {row[0]: row[1:] for row in rows if row}


def verdicts(rows: dict[str, list[str]]) -> list[str]:
    return [cells[-1] for name, cells in rows.items() if len(cells) == 3 and name != "Promise"]


def test_the_promises_hold_through_kills_a_crash_and_a_failover():
    done, rows = chaos("--tasks", 1000, "--faults", 12)

    assert verdicts(rows) == ["holds"] * 7
    assert done.returncode == 0
    assert rows["No acknowledged task lost"][0] == "1,000"
    assert "0" not in [cells[0] for cells in rows.values() if len(cells) == 3]
    assert {
        "kill worker",
        "kill poller",
        "terminate backends",
        "crash and restart",
        "promote standby",
    } <= set(rows)


@pytest.mark.slow
def test_every_verdict_fails_when_its_promise_is_broken(tmp_path):
    (tmp_path / "sabotage.sql").write_text(SABOTAGE)

    done, rows = chaos(
        "--tasks", 400, "--faults", 2, "--patience", 5, "--sabotage", tmp_path / "sabotage.sql"
    )

    assert verdicts(rows) == ["VIOLATED"] * 7
    assert done.returncode == 1
