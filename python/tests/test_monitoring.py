"""metrics() and its alert rules under promtool, and the health checks that need other connections."""

import json
import re
from pathlib import Path

import psycopg
import pytest

from harness import ROOT, Database, wait_until
from installations import fill, rows, run, value

RULES = ROOT / "docs" / "prometheus-rules.yml"
RULES_TEST = Path(__file__).with_name("prometheus_rules_test.yml")


def checked_metrics(db: Database) -> str:
    text = value(db, "select mend.metrics()")
    run("promtool", "check", "metrics", stdin=text)
    # promtool lets a repeated series pass, but a scrape does not.
    series = [line.rpartition(" ")[0] for line in text.splitlines() if not line.startswith("#")]
    assert len(series) == len(set(series))
    return text


def check(db: Database, name: str) -> tuple[bool, str]:
    [found] = rows(db, f"select ok, detail from mend.health() where name = '{name}'")
    return found


def test_a_new_install_has_valid_metrics(db: Database) -> None:
    assert 'pg_mend_health_ok{check="poller"} 0\n' in checked_metrics(db)


def test_awkward_names_are_escaped(db: Database) -> None:
    db.execute(r"""select mend.create_queue('a "b" \ é}'), mend.enqueue('a "b" \ é}')""")
    assert r'pg_mend_tasks{queue="a \"b\" \\ é}",state="waiting"} 1' in checked_metrics(db).splitlines()


def test_a_busy_install_has_every_series_that_the_rules_select(db: Database) -> None:
    fill(db)
    text = checked_metrics(db)
    selectors = re.findall(r'(pg_mend_\w+)(?:\{(\w+="\w+")\})?', RULES.read_text())
    assert len(selectors) >= 7
    assert [pair for pair in selectors if not re.search(r"(?m)^{}\b.*{}".format(*pair), text)] == []


def test_each_alert_fires_for_its_cause_and_not_early() -> None:
    run("promtool", "check", "rules", RULES)
    run("promtool", "test", "rules", RULES_TEST)
    tested = set(re.findall(r"- alertname: (\w+)", RULES_TEST.read_text()))
    assert tested == set(re.findall(r"- alert: (\w+)", RULES.read_text()))


def assert_firing(text: str, folder: Path, expected: list[str], *, is_renewed: bool = True) -> None:
    """Has promtool scrape `text` for 20 minutes. Each of `expected` is the labels of an alert."""
    samples = dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    values = {series: f"{number}+0x20" for series, number in samples.items()}
    # promtool's clock starts at 0.
    assert values.pop("pg_mend_metrics_timestamp_seconds")
    values["pg_mend_metrics_timestamp_seconds"] = "0+60x20" if is_renewed else "0+0x20"
    firing = {
        "expr": 'count by (alertname, severity, queue, check) (ALERTS{alertstate="firing"})',
        "eval_time": "20m",
        "exp_samples": [{"labels": f"{{{labels}}}", "value": 1} for labels in expected],
    }
    series = [{"series": series, "values": numbers} for series, numbers in values.items()]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
    (folder / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    run("promtool", "test", "rules", folder / "test.yml")


RETRIES_IN_TWO_ORGS = """
    select mend.create_queue('q');
    select mend.report_failure('q', o, 'HTTP 503', org => o) from unnest('{acme,globex}'::text[]) o;
    select mend.pause('q', org => 'acme');
"""
# What was done two hours ago, the checks that fail now, and the alerts that fire.
SITUATIONS = {
    "one org is paused and another is overdue": (
        RETRIES_IN_TWO_ORGS,
        ["overdue"],
        [
            'alertname="PgMendBacklog",severity="warning",queue="q"',
            'alertname="PgMendUnhealthy",severity="warning",check="overdue"',
        ],
    ),
    "both are paused": (RETRIES_IN_TWO_ORGS + "select mend.pause('q', org => 'globex')", [], []),
    "new work waits beside a paused org": (
        """
        select mend.create_queue('q'), mend.enqueue('q', org => 'globex'), mend.pause('q', org => 'acme')
        """,
        [],
        ['alertname="PgMendBacklog",severity="info",queue="q"'],
    ),
    "a retry waits for a limit": (
        """
        select mend.create_queue('q'), mend.set_limit('q', rate => 1, period => '1 day'), mend.enqueue('q');
        select mend.fail(task_id, token, 'HTTP 503') from mend.claim('q');
        """,
        [],
        [],
    ),
    "a swept row waits for the next run": (
        """
        create table stories as select 1 as id;
        select mend.create_sweep('q', 'stories', cooldown => '1 hour'), mend.start_run('q');
        select mend.fail(task_id, token, 'HTTP 503') from mend.next_items(1, 1);
        select mend.finish_run(1);
        """,
        [],
        [],
    ),
}


@pytest.mark.parametrize("situation", SITUATIONS)
def test_the_rules_agree_with_health(db: Database, tmp_path: Path, situation: str) -> None:
    statements, failing, firing = SITUATIONS[situation]
    db.freeze_clock()
    db.execute(statements)
    db.advance("2 hours")
    db.execute("select mend.poll()")
    text = checked_metrics(db)
    assert re.search(r'oldest_due_seconds\{queue="q"\} \d{4}', text)
    assert [name for (name,) in rows(db, "select name from mend.health() where not ok")] == failing
    assert_firing(text, tmp_path, firing)


def test_a_file_that_is_no_longer_written_and_a_dead_poller_each_fire(db: Database, tmp_path: Path) -> None:
    db.freeze_clock()
    db.execute("select mend.poll()")
    text, now = checked_metrics(db), value(db, "select mend.now()")
    assert f"pg_mend_metrics_timestamp_seconds {round(now.timestamp())}" in text.splitlines()
    assert_firing(text, tmp_path, ['alertname="PgMendMetricsStale",severity="critical"'], is_renewed=False)

    db.advance("6 min")
    dead = 'alertname="PgMendPollerDown",severity="critical",check="poller"'
    assert_firing(checked_metrics(db), tmp_path, [dead])


def test_an_old_snapshot_fails_the_check_and_is_named(db: Database) -> None:
    db.freeze_clock()
    db.execute("update test.clock set moment = now()")
    with psycopg.connect(db.dsn) as idle:
        idle.execute("set transaction isolation level repeatable read; select 1")
        assert check(db, "snapshot")[0]

        db.advance("20 min")
        ok, detail = check(db, "snapshot")
        assert not ok
        assert f"Backend {idle.info.backend_pid} " in detail

        idle.rollback()
        assert check(db, "snapshot")[0]


def test_bloat_fails_the_check_until_a_vacuum(db: Database) -> None:
    assert check(db, "bloat")[0]
    with db.connect() as conn:
        conn.execute("alter table mend._task set (autovacuum_enabled = off)")
        with conn.transaction(force_rollback=True):
            conn.execute("""
                insert into mend._task (queue_id, run_at, created_at)
                select 1, now(), now() from generate_series(1, 101000)
            """)

    wait_until(lambda: not check(db, "bloat")[0])
    assert "mend._task has 101000 dead rows" in check(db, "bloat")[1]

    db.execute("vacuum mend._task")
    assert check(db, "bloat")[0]
