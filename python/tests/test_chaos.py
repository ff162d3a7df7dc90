"""A small chaos run, and runs against a broken pg_mend to show that each verdict can fail."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from releases import RELEASES

# Each piece breaks one promise, for a few of the orders and jobs that come after the upgrade.
SABOTAGE = """
create function public.drop_row() returns trigger language plpgsql as 'begin return null; end';

create trigger lose_failures before insert on mend._failure
for each row when (new.message like 'job %3 stumbled%') execute function public.drop_row();

create function public.meddle() returns trigger language plpgsql as $$
begin
    if new.payload in ('305', '315') then
        delete from mend._task where task_id = new.task_id;
    elsif new.payload in ('301', '311', '321') and new.title is null then
        -- Done once, and forgotten together with its steps.
        delete from mend._checkpoint where task_id = new.task_id;
        update mend._task set state = 'waiting', closed_at = null, run_at = now(), title = 'again'
        where task_id = new.task_id;
    elsif new.payload in ('307', '317') then
        update mend._task set state = 'waiting', closed_at = null, run_at = 'infinity'
        where task_id = new.task_id;
    elsif new.payload in ('309', '319', '329', '339') and new.failures = 0 then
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
BROKEN_BY_SABOTAGE = [
    "No acknowledged task lost",
    "No acknowledged failure lost",
    "None completed twice",
    "No checkpointed step run again",
    "Every undo in order",
    "Nothing stuck",
    "No deadlock or other error",
]


def trigger(event: str, when: str, body: str) -> str:
    return f"""
        create function public.meddle() returns trigger language plpgsql as $$ begin {body}; end $$;
        create trigger meddle before {event} for each row when ({when}) execute function public.meddle();
    """


def failing_once(table: str, condition: str) -> str:
    body = f"if nextval('public.once') = 1 then raise {condition}; end if; return new"
    return "create sequence public.once;" + trigger(f"update on {table}", "new.status = 'completed'", body)


# The calls fall due together, so that only the limit stands between them and one claim.
CROWD = trigger(
    "insert on mend._task",
    "new.key is not null",
    """if new.queue_id = (select queue_id from mend._queue where name = 'calls') then
        new.run_at := date_bin('5 s', now(), '2000-01-01') + interval '5 s';
    end if;
    return new""",
)
# A promise, and what breaks it. The high ids are of tasks that are made after the upgrade.
VARIANTS = {
    "upgrade loses tasks": ("No acknowledged task lost", "delete from mend._task where key = '3'"),
    "attached row gets an extra try": (
        "Attached rows retried as the policy says",
        "select mend.set_policy('jobs', max_attempts => 4)",
    ),
    "watched row's failure is missed": (
        "Watched rows retried as the policy says",
        trigger(
            "update on mails",
            "new.status = 'failed' and new.id = 203 and new.tries = 1",
            "new.status := 'pending'; return new",
        ),
    ),
    "watched row is not put back": (
        "Nothing stuck",
        trigger("update on mails", "new.status = 'pending' and new.id = 203", "return null"),
    ),
    "concurrency is ignored": (
        "Concurrency limit never exceeded",
        CROWD + "update mend._limit set concurrency = null",
    ),
    "rate is ignored": (
        "Rate limit never exceeded",
        CROWD + "update mend._limit set concurrency = null, rate = 1000",
    ),
    "signal is dropped": (
        "No acknowledged signal lost",
        trigger("insert on mend._signal", """new.payload = '"yes to 102"'""", "return null"),
    ),
    "sleep ends at once": (
        "No sleep or wait cut short",
        trigger("insert on mend._wait", "not new.is_for_signal", "new.until := new.since; return new"),
    ),
    "wait times out at once": (
        "No sleep or wait cut short",
        trigger(
            "insert on mend._wait",
            "new.is_for_signal and new.until is not null",
            "new.until := new.since; return new",
        ),
    ),
    "timeout never comes": (
        "No task stuck waiting",
        trigger("insert on mend._wait", "new.is_for_signal", "new.until := null; return new"),
    ),
    "write to attached table fails": (
        "No statement of the application failed",
        failing_once("jobs", "deadlock_detected"),
    ),
    "write to watched table fails": (
        "No statement of the application failed",
        failing_once("mails", "lock_not_available"),
    ),
}


def chaos(*options: object) -> tuple[subprocess.CompletedProcess, dict[str, list[str]]]:
    """Run it, and return the rows of its tables by their first cell."""
    command = [sys.executable, "-m", "chaos", *map(str, options)]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent)}
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=environment)
    print(done.stdout, done.stderr)
    rows = [re.split(r"\s*[│|]\s*", line)[1:-1] for line in done.stdout.splitlines()]
    return done, {row[0]: row[1:] for row in rows if row}


def promises(rows: dict[str, list[str]], verdict: str) -> list[str]:
    return [name for name, cells in rows.items() if cells[-1] == verdict]


def broken_by(sabotage: str, folder: Path) -> list[str]:
    (folder / "sabotage.sql").write_text(sabotage)
    size = "--tasks", 1200, "--events", 0, "--faults", 4, "--patience", 8
    done, rows = chaos(*size, "--sabotage", folder / "sabotage.sql")
    assert done.returncode == 1
    return promises(rows, "VIOLATED")


def test_the_promises_hold_through_kills_crashes_an_upgrade_and_a_failover():
    done, rows = chaos("--tasks", 1000, "--faults", 12)

    assert len(promises(rows, "holds")) == 15
    assert done.returncode == 0
    assert f"Upgraded from {RELEASES[-1]} to" in done.stdout
    assert rows["No acknowledged task lost"][0] == "1,000"
    assert rows["report made through exchange"] != ["0"]
    assert "0" not in [cells[0] for cells in rows.values() if len(cells) == 3]
    assert {
        "kill worker",
        "kill poller",
        "kill application",
        "terminate backends",
        "crash and restart",
        "promote standby",
    } <= set(rows)


@pytest.mark.slow
def test_the_verdicts_on_tasks_fail_when_their_promises_are_broken(tmp_path):
    assert set(BROKEN_BY_SABOTAGE) <= set(broken_by(SABOTAGE, tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize(("promise", "sabotage"), VARIANTS.values(), ids=VARIANTS)
def test_a_verdict_fails_when_its_promise_is_broken(promise, sabotage, tmp_path):
    assert promise in broken_by(sabotage, tmp_path)
