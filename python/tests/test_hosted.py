"""The manual's page on hosted databases, from its SQL to a message in Slack."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

import harness
import hosted
from harness import ROOT, SUPERUSER, Database, wait_until
from installations import rows, value
from programs import EXAMPLES

PAGE = (ROOT / "docs" / "hosted.md").read_text(encoding="utf-8")


@dataclass
class Project:
    db: Database
    url: str
    folder: Path
    slack: list[str]
    statuses: list[int]

    def night(self, **environment):
        # Node 20 has WebSocket, which supabase-js looks for, only behind this flag.
        command = ["node", "--experimental-websocket", self.folder / "nightly.mjs"]
        environment |= {"SUPABASE_URL": self.url, "SUPABASE_SECRET_KEY": "service_role"}
        done = subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True, timeout=60
        )
        assert done.returncode == 0, done.stderr
        stats = json.loads(done.stdout)
        return [stats[name] for name in ("status", "succeeded", "failed", "skipped_budget", "cost")]

    def hear(self, words):
        def has_heard():
            hosted.work_as_pg_net(self.db)
            return [text for text in self.slack if words in text]

        return wait_until(has_heard)


@pytest.fixture
def project(tmp_path):
    slack, statuses = [], []

    def receive(_, body):
        if statuses:
            return statuses.pop(), "no_service"
        slack.append(json.loads(body)["text"])
        return 200, "ok"

    for name in "nightly.mjs", "summarize.mjs":
        shutil.copy(EXAMPLES / name, tmp_path)
    (tmp_path / "node_modules").symlink_to(ROOT / ".venv" / "node_modules")
    with harness.server() as cluster, hosted.serving(receive) as webhook:
        db = harness.create_database(cluster, "hosted")
        db.execute(hosted.ROLES, SUPERUSER)
        setup = "".join(re.findall(r"(?s)```sql\n(.*?)```", PAGE))
        setup = re.sub(r"create extension.*", "", setup)
        setup = re.sub(r"'https://hooks.slack.com.*'", f"'{webhook}', 'slack'", setup)
        if harness.IN_MATRIX:
            setup = setup.replace("select mend.schedule_cron();", "")
        else:
            # The tests decide when a job runs.
            setup = setup.replace("schedule_cron()", "schedule_cron('@reboot')")
            harness.preload_cron(db)
            db.execute("create extension pg_cron; grant usage on schema cron to public", SUPERUSER)
        hosted.install_pg_net(db)
        db.freeze_clock()
        db.execute(setup)
        with hosted.postgrest(db) as url:
            yield Project(db, url, tmp_path, slack, statuses)


def test_the_nightly_job_keeps_its_cooldown_and_cap_and_pages(project):
    db = project.db
    db.execute("""
        select mend.set_budget('summaries', 0.06, '1 day'), mend.poll();
        insert into stories (title) values ('flaky'), ('a'), ('b'), ('c'), ('d'), ('e')""")
    assert project.night() == ["partial_success", 3, 1, 2, 0.06]
    db.execute("select mend.deliver_alerts()")
    assert project.hear("Alerts arrive here.") == ["pg_mend: test\nAlerts arrive here."]
    assert rows(db, "select summary from stories where title = 'a'") == [("In short: a",)]
    with db.connect("authenticator") as gateway:
        gateway.execute("set role anon")
        assert gateway.execute("select from stories_to_summarize").fetchall() == []

    db.execute(
        "select mend.set_budget('summaries', 5, '1 day'), mend.create_queue('summaries', lease => '1 h')"
    )
    assert project.night() == ["success", 2, 0, 0, 0.04]

    db.advance("1 day")
    assert project.night(QUOTA_SPENT="1") == ["failed", 0, 1, 0, 0]
    assert len(project.hear("You exceeded your current quota")) == 1
    assert len(project.hear("mend.poll is not running")) == 1


def test_the_nightly_job_outlives_whatever_its_work_throws(project):
    (project.folder / "summarize.mjs").write_text(r"""
        const errors = [null, { reason: "odd" }, Error("half \ud83d\0"), { message: "no", status: "NO" }];
        export async function summarize(title) { throw errors[title]; }""")
    project.db.execute("insert into stories (title) select generate_series(0, 3)")
    assert project.night() == ["failed", 0, 4, 0, 0]
    messages = value(project.db, "select array_agg(message) from mend.failures where queue = 'summaries'")
    assert sorted(messages) == ["half \ufffd", "no", "null", "{ reason: 'odd' }"]


def test_the_nightly_job_pays_for_a_story_that_lost_its_lease(project):
    def cancel(*_):
        project.db.execute("select mend.cancel(task_id) from mend.tasks where state = 'running'")
        return 200, ""

    project.db.execute("insert into stories (title) values ('a'), ('b'), ('c')")
    with hosted.serving(cancel) as api:
        (project.folder / "summarize.mjs").write_text(f"""
            export async function summarize() {{
              await fetch("{api}", {{ method: "POST", body: "x" }});
              return {{ summary: "dear", cost: 5 }};
            }}""")
        assert project.night()[3:] == [2, 5]


def test_a_page_that_the_service_refuses_is_sent_again(project):
    def state():
        hosted.work_as_pg_net(project.db)
        project.db.execute("select mend.deliver_alerts()")
        return value(project.db, "select state from mend.tasks where payload ->> 'kind' = 'test'")

    project.statuses.append(500)
    wait_until(lambda: state() == "waiting")
    assert (
        value(project.db, "select message from mend.failures") == "delivery to route default failed: HTTP 500"
    )
    project.db.advance("1 min")
    wait_until(lambda: state() == "succeeded")
    assert len(project.slack) == 1


@pytest.mark.skipif(harness.IN_MATRIX, reason="the matrix's PostgreSQL builds have no pg_cron")
def test_pg_cron_delivers_the_alerts(project):
    project.db.cluster.restart()
    assert project.hear("Alerts arrive here.")
