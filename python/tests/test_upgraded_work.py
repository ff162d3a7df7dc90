"""The work that fill.sql leaves under way in a release goes on to its end after the upgrade."""

from collections.abc import Callable, Iterator

import psycopg
import pytest

from harness import Database
from installations import FORMS, assert_in_working_order
from releases import RELEASES
from upgrades import Upgrade, upgrades_from


class Work:
    """The workers, the application and the poller of a database whose clock is stopped."""

    def __init__(self, db: Database, conn: psycopg.Connection) -> None:
        self.db, self._conn = db, conn

    def do(self, statements: str) -> None:
        self._conn.execute(statements)

    def rows(self, query: str) -> list[tuple]:
        return self._conn.execute(query).fetchall()

    def column(self, query: str) -> list:
        return [only for (only,) in self.rows(query)]

    def by_key(self, queue: str, column: str = "state") -> dict[str, object]:
        return dict(self.rows(f"select key, {column} from mend.tasks where queue = '{queue}'"))

    def wait(self, span: str) -> None:
        self.do(f"select test.advance('{span}')")
        self.do("select * from mend.poll()")

    def complete(self, lease: str) -> None:
        assert self.rows(f"select mend.complete(task_id, token) from leases where name = '{lease}'")

    def drain(self, queue: str, column: str = "key") -> list:
        """Complete the tasks that are due, and return `column` of each."""
        done = self.rows(f"select {column}, mend.complete(task_id, token) from mend.claim('{queue}', 100)")
        return [row[0] for row in done]

    def sweep(self, run: str = "mend.start_run('pages', item_cost => 1)") -> list[str]:
        """Complete the pages that a run is given, and return the names of those that came with their row."""
        items = f"select payload ->> 'name', mend.complete(task_id, token) from mend.next_items({run}, 100)"
        return sorted(name for name, _ in self.rows(items) if name)


Story = Callable[[Work], None]
# Each story, and a way to damage the oldest release that it must notice.
STORIES: dict[Story, str] = {}


def notices(damage: str) -> Callable[[Story], Story]:
    def register(story: Story) -> Story:
        STORIES[story] = damage
        return story

    return register


@notices("update mend._task set begun_step = null")
def a_lease_holds_and_its_task_resumes_at_the_begun_step(work: Work) -> None:
    assert work.drain("trips") == []
    work.do("select mend.fail(task_id, token, 'timed out') from leases where name = 'begun'")
    assert work.column("select step from mend.failures where message = 'timed out' and queue = 'trips'") == [
        "hotel"
    ]
    work.wait("2 min")
    assert work.drain("trips", "array[payload, checkpoints]") == [[{"to": "Oslo"}, {"flight": "F-1"}]]


@notices("update mend._task set begun_step = null; delete from leases")
def a_step_that_was_under_way_is_in_doubt_until_it_is_reported(work: Work) -> None:
    assert work.rows("select mend.cancel(task_id) from leases where name = 'begun'")
    assert work.rows("select key, step from mend.doubts") == [("begun", "hotel")]
    work.do("""select mend.report_step(task_id, token, 'hotel', '"H-1"') from leases where name = 'begun'""")
    assert "F-1" in work.drain("trips.undo", "payload ->> 'result'")
    assert "H-1" in work.drain("trips.undo", "payload ->> 'result'")


@notices("update mend._task set run_at = run_at + '1 day' where token is not null")
def a_lease_runs_out_and_its_token_is_then_refused(work: Work) -> None:
    work.wait("23 hours")
    assert work.by_key("trips")["begun"] == "running"
    work.wait("1 hour")
    assert work.by_key("trips", "array[state, attempt::text]")["begun"] == ["waiting", "1"]
    with pytest.raises(psycopg.Error) as refusal:
        work.complete("begun")
    assert refusal.value.sqlstate == "MN001"


@notices("update mend._checkpoint set undo = 'skipped' where undo = 'pending' and undo_task_id is null")
def undos_go_on_where_they_were(work: Work) -> None:
    assert work.drain("trips.undo", "payload ->> 'result'") == ["F-4"]
    work.complete("undo of hotel")
    assert work.drain("trips.undo", "payload ->> 'result'") == ["FLIGHT"]
    work.do("select mend.redrive(queue => 'trips.undo')")
    assert work.drain("trips.undo", "payload ->> 'result'") == ["F-3"]

    assert work.by_key("trips")["called off"] == "cancelled"
    dead = "select key, compensated, unfinished_step from mend.dead_letters where queue = 'trips' order by 1"
    assert work.rows(dead) == [("half undone", True, None), ("stuck", True, "hotel")]


@notices("update mend._task set on_recovery = 'retry' where on_recovery is not null")
def recoveries_end_as_they_were_meant_to(work: Work) -> None:
    work.complete("recovery")
    assert work.drain("imports.repair", "payload ->> 'key'") == ["to resolve"]
    work.drain("imports")
    assert work.by_key("imports") == {"to retry": "succeeded", "to resolve": "resolved"}


@notices("update mend._task set stale_at = null, failing_since = null")
def retries_keep_their_times_their_attempts_and_their_age(work: Work) -> None:
    work.wait("59 min")
    assert work.drain("hooks") == []
    work.wait("61 min")
    work.do("select mend.fail(task_id, token, 'HTTP 502') from mend.claim('hooks', 100)")
    dead = "select key, reason from mend.dead_letters where queue = 'hooks' order by 1"
    assert work.rows(dead) == [("ageing", "stale"), ("last try", "exhausted")]
    work.wait("1 hour")
    assert work.drain("hooks") == ["throttled"]
    work.wait("2 hours")
    assert work.drain("hooks") == ["scheduled"]


@notices("update mend._task set verdict = null where verdict = 'held'")
def tasks_held_for_credentials_are_redriven_and_close_their_incident(work: Work) -> None:
    incident = "from mend.incidents where queue = 'crm'"
    assert work.drain("crm") == []
    assert work.column(f"select mend.redrive(incident_id => incident_id) {incident}") == [2]
    assert work.drain("crm", "attempt") == [1, 1]
    work.wait("0")
    assert work.column(f"select state {incident}") == ["closed"]


@notices("update mend._incident set fingerprint = md5(fingerprint)")
def incidents_take_their_cause_and_climb_unless_acknowledged(work: Work) -> None:
    for key, message in ("same", "template 2 is broken"), ("again", "no address"):
        work.do(f"select mend.report_failure('invoices', '{key}', '{message}', class => 'permanent')")
    work.wait("2 hours")
    incidents = (
        "select message, state, tasks, target, regression from mend.incidents where queue = 'invoices'"
    )
    assert work.rows(f"{incidents} order by incident_id") == [
        ("template 1 is broken", "open", 2, "lead", False),
        ("no tax rate", "acknowledged", 1, "on_call", False),
        ("no address", "closed", 0, "on_call", False),
        ("no address", "open", 1, "lead", True),
    ]


@notices("update mend._redrive set per_minute = null")
def redrives_keep_their_pace_and_wait_for_their_canary(work: Work) -> None:
    for released in [1, 2], [3, 4], [5]:
        assert work.drain("receipts") == [f"receipt-{n}" for n in released]
        work.wait("1 min")
    work.do("select mend.resume('mail')")
    for released in "globex-1", "globex-2":
        assert work.drain("mail") == [released]
        work.wait("0")
    assert work.rows("select state, succeeded from mend.redrives order by 2") == [
        ("released", 2),
        ("released", 5),
    ]


@notices("update mend._circuit set probe_at = opened_at")
def breakers_hold_until_a_probe_succeeds(work: Work) -> None:
    assert work.drain("texts") == []
    work.complete("probe")
    assert work.drain("texts") == ["text-2"]

    work.wait("23 hours")
    assert work.drain("api") == []
    work.wait("1 hour")
    assert sum(len(work.drain("api")) for _ in range(2)) == 2
    assert work.column("select distinct state from mend.breakers") == ["closed"]


@notices("update mend._task set warn_at = null")
def deadlines_warn_and_cut_off(work: Work) -> None:
    warnings = "select count(*) from mend.tasks where payload ->> 'kind' = 'deadline_warning'"
    work.wait("9 hours")
    assert work.column(warnings) == [1]
    work.wait("1 hour")
    assert work.by_key("reports") == {"running late": "dead", "extended": "waiting"}
    work.wait("10 hours")
    assert work.column("select reason from mend.dead_letters where queue = 'reports'") == ["deadline"] * 2


@notices("update mend._queue set has_narrow_policies = false")
def tenants_keep_their_pauses_and_their_policies(work: Work) -> None:
    fail = "select c.org, f.state from mend.claim('syncs', 9) c, mend.fail(c.task_id, c.token, 'timed out') f"
    assert work.rows(fail) == [("acme", "dead")]
    work.do("select mend.resume('syncs', org => 'globex')")
    assert work.rows(fail) == [("globex", "waiting")]


@notices("update mend._task set key = key || ' ' where state = 'compensating'")
def open_keys_still_have_one_task(work: Work) -> None:
    keys = """
        select t.closed_at is null, mend.enqueue(queue, key => trim(t.key), org => t.org) = t.task_id
        from mend.tasks t join mend.queues q using (queue)
        where q.door = 'tasks' and queue <> 'mend.alerts' and t.key is not null and t.state <> 'dead'
    """
    assert set(work.rows(keys)) == {(True, True), (False, False)}
    with pytest.raises(psycopg.Error, match="dead letter"):
        work.do("select mend.enqueue('invoices', key => 'open')")


@notices("update mend._task set long_key = null")
def attached_rows_are_put_back_and_settle_their_own_tasks(work: Work) -> None:
    pending = "select name from exports where status = 'pending' order by 1"
    work.do("update exports set status = 'failed', error = 'connection reset' where status = 'pending'")
    work.do("select mend.redrive(queue => 'exports')")
    work.wait("0")
    assert work.column(pending) == ["long dead", "short dead"]
    work.do("update exports set status = 'completed' where status = 'pending'")
    work.wait("1 hour")
    assert work.column(pending) == ["long put back", "long waiting", "short put back", "short waiting"]
    work.do("update exports set status = 'completed' where status = 'pending'")

    tasks = "select e.name, t.state, t.failures from mend.tasks t left join exports e on e.id = t.key"
    assert work.rows(f"{tasks} where t.queue = 'exports' order by 1") == [
        (f"{size} {fate}", "succeeded", failures)
        for size in ("long", "short")
        for fate, failures in (("dead", 1), ("put back", 2), ("waiting", 1))
    ]


@notices("delete from mend._spend")
def a_run_goes_on_within_what_is_left_of_its_budget(work: Work) -> None:
    [run] = work.column("select run_id from mend.run_stats where job = 'pages'")
    assert work.sweep(str(run)) == ["unread"]
    work.complete("page leased")
    work.complete("page long leased")
    stats = f"select status, succeeded, failed, cost, counters from mend.finish_run({run})"
    assert work.rows(stats) == [("partial_success", 5, 4, 7, {"words": 40})]

    work.do("insert into pages select n, n, n, 1 from generate_series(101, 120) n")
    assert len(work.sweep()) == 20 - 7


@notices("update mend._task set version = null")
def swept_rows_rest_until_their_cooldown_or_a_new_version(work: Work) -> None:
    assert work.sweep() == ["unread"]
    work.do("update pages set revision = 2 where name in ('long done', 'dead', 'wontfix')")
    assert work.sweep() == ["dead", "long done", "wontfix"]
    work.do("delete from pages where name not in ('done', 'failed', 'long failed')")
    work.do("select test.advance('12 hours')")
    assert {"done", "failed"} <= set(work.sweep())
    assert (
        work.column("select state from mend.tasks join leases using (task_id) where name ~ 'failed'")
        == ["succeeded"] * 2
    )


@notices("update mend._source set retry_status = 'queued'")
def capture_handlers_and_access_work(work: Work) -> None:
    assert_in_working_order(work.db)


@notices("update mend._task set child_id = null")
def all_of_it_can_finish(work: Work) -> None:
    work.do("select mend.resume('mail'), mend.resume('syncs', org => 'globex')")
    work.do("select mend.complete(task_id, token) from held_lease")
    work.do("""
        select mend.complete(task_id, token) from leases join mend.tasks using (task_id)
        where state = 'running'
    """)
    queues = work.column("select queue from mend.queues where door = 'tasks' and handler is null")
    unfinished = "select queue, key, state from mend.tasks where closed_at is null"
    for _ in range(10):
        work.do(
            "select mend.redrive(array(select task_id from mend.dead_letters)) from mend.dead_letters limit 1"
        )
        work.wait("7 hours")
        work.do("update jobs set status = 'completed' where status = 'pending'")
        work.do("update exports set status = 'completed' where status = 'pending'")
        work.sweep()
        for queue in queues:
            work.drain(queue)
        if not work.rows(unfinished):
            break
    work.wait("0")
    assert work.rows(unfinished) == []
    assert work.column("select distinct state from mend.incidents") == ["closed"]


def play(story: Story, upgrade: Upgrade, db: Database, damage: str = "") -> None:
    with upgrade.frozen(db) as copy, copy.connect() as conn:
        conn.execute(damage)
        story(Work(copy, conn))


@pytest.fixture(scope="module", params=RELEASES, ids=str)
def upgrades(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict]:
    with upgrades_from(request.param, tmp_path_factory.mktemp("release")) as by_form:
        yield by_form


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("story", STORIES)
def test_after_an_upgrade(upgrades: dict[str, Upgrade], story: Story, form: str) -> None:
    upgrade = upgrades[form]
    play(story, upgrade, upgrade.after)


@pytest.mark.parametrize("upgrades", RELEASES[:1], ids=str, indirect=True, scope="module")
@pytest.mark.parametrize("story", STORIES)
@pytest.mark.slow
def test_a_story_fails_on_a_damaged_database(upgrades: dict[str, Upgrade], story: Story) -> None:
    upgrade = upgrades["plain"]
    with pytest.raises(AssertionError):
        play(story, upgrade, upgrade.before, STORIES[story])
