"""metrics() and its alert rules under promtool, and the health checks that need other connections."""

import re
from pathlib import Path

import psycopg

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
    assert [pair for pair in selectors if not re.search(r"(?m)^{}\{{.*{}".format(*pair), text)] == []


def test_each_alert_fires_for_its_cause_and_not_early() -> None:
    run("promtool", "check", "rules", RULES)
    run("promtool", "test", "rules", RULES_TEST)
    tested = set(re.findall(r"- alertname: (\w+)", RULES_TEST.read_text()))
    assert tested == set(re.findall(r"- alert: (\w+)", RULES.read_text()))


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
