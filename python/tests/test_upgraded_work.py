"""The work that fill.sql leaves under way in a release goes on to its end after the upgrade."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

import psycopg
import pytest

from harness import Database
from installations import assert_in_working_order, frozen_copy
from releases import RELEASES, Release
from upgrades import Upgrade, upgraded, upgrades_from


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


class Case(NamedTuple):
    """A story, the releases whose data has its work, and damage to the first of them that it must notice."""

    story: Story
    releases: list[Release]
    damage: str


CASES: list[Case] = []


def notices(damage: str, since: str = "0.1.0") -> Callable[[Story], Story]:
    def register(story: Story) -> Story:
        first = [release.version for release in RELEASES].index(since)
        CASES.append(Case(story, RELEASES[first:], damage))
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
    assert work.rows("select key, step from mend.doubts where queue = 'trips'") == [("begun", "hotel")]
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
    assert work.column("select state from mend.breakers where name in ('api', 'texts')") == ["closed"] * 2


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


@notices("delete from mend._known_row", since="0.2.0")
def watched_rows_are_put_back_but_an_old_failure_is_left_alone(work: Work) -> None:
    put_back = "select name from outbox where gave_up_at is null order by 1"
    work.wait("0")
    assert work.by_key("outbox") == {
        "waiting": "waiting",
        "put back": "running",
        "dead": "dead",
        "unseen": "waiting",
    }
    assert work.column(put_back) == ["put back"]
    work.do("select mend.redrive(queue => 'outbox')")
    work.wait("1 hour")
    assert work.column(put_back) == ["dead", "put back", "unseen", "waiting"]
    work.do("update outbox set sent_at = mend.now() where gave_up_at is null")
    work.wait("0")
    tasks = "select state, failures from mend.tasks where queue = 'outbox'"
    assert work.rows(tasks) == [("succeeded", 1)] * 4


@notices("update mend._known_row set is_gone = false", since="0.2.0")
def a_row_with_the_key_of_a_deleted_one_is_another_job(work: Work) -> None:
    tasks = "select key, state from mend.tasks where queue = 'letters' and key <> 'sent' order by 1, task_id"
    work.do("insert into letters values ('reused', 'failed', 'connection reset')")
    work.wait("0")
    assert work.rows(tasks) == [("gone", "dead"), ("reused", "cancelled"), ("reused", "running")]


@notices("update mend._task set failures = 0", since="0.2.0")
def only_a_table_that_has_had_no_worker_is_on_trial(work: Work) -> None:
    work.do("insert into letters values ('new', 'failed', 'timed out')")
    for span in "0", "1 hour", "1 hour", "1 min":
        work.wait(span)
    held = work.column("select payload ->> 'queue' from mend.tasks where payload ->> 'cause' = 'trial'")
    assert "outbox" in held
    assert "letters" not in held
    assert work.column("select status from letters where name = 'new'") == ["queued"]


@notices("update mend._sighting set details.message = 'HTTP 404'", since="0.2.0")
def a_failure_that_was_left_to_the_poller_counts_once(work: Work) -> None:
    assert work.by_key("uploads") == {}
    work.wait("0")
    work.wait("2 min")
    assert work.rows("select class, message from mend.failures where queue = 'uploads'") == [
        ("timeout", "timed out")
    ]
    assert work.column("select status from uploads") == ["pending"]


@notices("update mend._meter set task_ids = '{}', steps = '{}'", since="0.2.0")
def a_slot_is_in_use_until_its_task_ends(work: Work) -> None:
    work.do("select mend.enqueue('renders', key => 'of another org', org => 'globex')")
    work.wait("1 min")
    assert work.drain("renders") == ["of another org"]
    work.complete("render")
    for waiting in "render-2", "render-3":
        work.wait("1 min")
        assert work.drain("renders") == [waiting]


@notices("update mend._meter set task_ids = '{}', steps = '{}'", since="0.2.0")
def a_steps_slot_is_in_use_until_the_step_reports(work: Work) -> None:
    dial = "select b.action from mend.claim('faxes'), mend.begin_step(task_id, token, 'dial') b"
    work.do("select mend.enqueue('faxes')")
    assert work.column(dial) == ["wait"]
    work.do("select mend.report_step(task_id, token, 'dial#2') from leases where name = 'fax'")
    assert work.column(dial) == ["run"]


@notices("update mend._start set started_at = started_at - interval '1 hour'", since="0.2.0")
def a_rate_counts_the_starts_before_the_upgrade(work: Work) -> None:
    work.do("select mend.enqueue('lookups', key => 'new')")
    work.wait("5 hours 59 min")
    assert work.drain("lookups") == []
    work.wait("1 min")
    assert work.drain("lookups") == ["lookup-3", "new"]


@notices("delete from mend._echo", since="0.2.0")
def successes_from_before_the_upgrade_count_in_a_slow_start(work: Work) -> None:
    # Each of the last round's three successes lets two tasks start.
    assert [len(work.drain("pushes")) for _ in range(2)] == [6, 5]
    assert set(work.by_key("pushes").values()) == {"succeeded"}


@notices("delete from mend._signal", since="0.2.0")
def a_signal_reaches_its_wait_whichever_came_first(work: Work) -> None:
    work.do("""select mend.signal('approvals', 'approved', 'approval', '"by bob"')""")
    waits = """
        select c.key, w.action, w.result
        from mend.claim('approvals', 9) c, mend.wait_for(c.task_id, c.token, 'approval') w order by 1
    """
    assert work.rows(waits) == [("approved", "skip", "by bob"), ("early", "skip", "by ann")]


@notices("delete from mend._wait", since="0.2.0")
def a_sleep_and_a_timeout_end_on_time(work: Work) -> None:
    answers = (
        "select c.key, w.action from mend.claim('approvals', 9, lease => '1 day') c, mend.{} w order by 1"
    )
    sleeps = answers.format("sleep(c.task_id, c.token, 'cool off', '3 hours')")
    waits = answers.format("wait_for(c.task_id, c.token, 'approval', '5 hours')")
    work.wait("2 hours 59 min")
    assert work.drain("approvals") == ["early"]
    work.wait("1 min")
    assert work.rows(sleeps) == [("asleep", "skip")]
    work.wait("1 hour 59 min")
    assert work.rows(waits) == []
    work.wait("1 min")
    assert work.rows(waits) == [("approved", "timeout"), ("ignored", "timeout")]


@notices("update mend._doubt set stand_in_id = null", since="0.2.0")
def steps_in_doubt_end_by_a_report_a_person_or_a_redrive(work: Work) -> None:
    doubts = "select key from mend.doubts where queue = 'payments' order by 1"
    assert work.column(doubts) == ["reported late", "unanswered", "unreported"]
    work.do("""
        select mend.report_step(task_id, token, 'charge', '"C-2"') from leases where name = 'reported late'
    """)
    assert work.drain("refunds", "payload ->> 'result'") == ["C-2"]

    work.wait("1 hour")
    placeholders = "select task_id from mend.dead_letters where reason = 'in_doubt'"
    assert work.column(f"select mend.resolve(array({placeholders}))") == [1]
    assert work.column(doubts) == ["unanswered"]

    [(task, key)] = work.rows("select task_id, idempotency_key from mend.doubts where key = 'unanswered'")
    work.do(f"select mend.redrive('{{{task}}}')")
    again = """
        select mend.idempotency_key(task_id, 'charge'), mend.checkpoint(task_id, token, 'charge')
        from mend.claim('payments')
    """
    assert [sent for sent, _ in work.rows(again)] == [key]
    assert work.column(doubts) == []


@notices("update mend._task set undos = null", since="0.2.0")
def a_step_that_was_undone_runs_again_under_a_new_key(work: Work) -> None:
    work.do("select mend.redrive(array[task_id]) from leases where name = 'refunded'")
    step = """
        select s.action, mend.idempotency_key(c.task_id, 'charge') = k.key
        from keys_sent k, mend.claim('payments') c, mend.begin_step(c.task_id, c.token, 'charge') s
    """
    assert work.rows(step) == [("run", False)]


@notices("delete from mend._suspect", since="0.2.0")
def tasks_whose_worker_died_are_retried_one_at_a_time(work: Work) -> None:
    assert [work.drain("thumbnails") for _ in range(3)] == [["image-1"], ["image-2"], ["image-3"]]


@notices("delete from mend._stall", since="0.2.0")
def a_stall_is_alerted_once_and_then_cleared(work: Work) -> None:
    alerts = (
        "select payload ->> 'kind' from mend.tasks where payload ->> 'queue' = 'unserved' order by task_id"
    )
    work.wait("2 min")
    assert work.drain("unserved") == ["forgotten"]
    work.wait("2 min")
    assert work.column(alerts) == ["stalled", "stall_cleared"]


@notices(
    "update mend._task set state = 'succeeded', closed_at = mend.now() where queue_id = 0", since="0.2.0"
)
def an_incident_whose_alert_expires_is_still_owed_its_page(work: Work) -> None:
    work.do("select mend.set_escalation('invoices', after => '30 days')")
    work.wait("4 days")
    bodies = work.column(
        "select body from mend.claim_alerts(digest_above => 1000) where title like '%invoices'"
    )
    assert ["template 1 is broken" in body for body in bodies] == [True]


def deliver_pages(work: Work, queue: str) -> list[str]:
    """Deliver every page that is due, and return the bodies of one queue's."""
    pages = work.rows("""
        select title, body, array(select mend.complete_many(task_ids, tokens))
        from mend.claim_alerts(digest_above => 1000)
    """)
    return [body for title, body, _ in pages if title.endswith(f" in {queue}")]


ALERTS_OF = "select state from mend.tasks where queue = 'mend.alerts' and payload ->> 'queue' = '{}'"


@notices("delete from mend._task where queue_id = 0 and payload ->> 'queue' = 'paged'", since="0.2.0")
def an_incident_that_was_paged_is_not_paged_again(work: Work) -> None:
    assert work.column(ALERTS_OF.format("paged")) == ["succeeded"]
    for span in "0", "1 hour", "4 days", "31 days":
        work.wait(span)
        assert deliver_pages(work, "paged") == []
    work.do("select mend.resolve(array[task_id]) from mend.dead_letters where queue = 'paged'")
    work.wait("0")
    assert ["is closed" in body for body in deliver_pages(work, "paged")] == [True]


@notices("delete from mend._lingering", since="0.2.0")
def heartbeats_from_before_the_upgrade_count_towards_a_stall(work: Work) -> None:
    causes = "select payload ->> 'cause' from mend.tasks where payload ->> 'queue' = 'videos'"
    for _ in range(3):
        assert work.column(causes) == []
        work.wait("1 day")
        work.do("select mend.heartbeat(task_id, token, '25 hours') from leases where name = 'endless'")
    assert work.column(causes) == ["running"]


@notices("update mend._auto_redrive set every = '1 hour'", since="0.2.0")
def an_automatic_redrive_sends_a_canary_and_then_the_rest(work: Work) -> None:
    for span, released in ("119 min", 0), ("1 min", 1), ("1 min", 2):
        work.wait(span)
        assert len(work.drain("labels")) == released


@notices("update mend._task set state = 'waiting', run_at = created_at where state = 'dead'", since="0.2.0")
def the_dead_letters_of_an_old_outage_stay_dead(work: Work) -> None:
    work.do("select mend.report_failure('outage', 'new', 'HTTP 503') from generate_series(1, 3)")
    for _ in range(3):
        work.wait("5 min")
    assert work.drain("outage") == []


@notices("delete from mend._rested where key = '2'", since="0.2.0")
def a_run_goes_on_through_the_rows_whose_cooldown_is_over(work: Work) -> None:
    [run] = work.column("select run_id from mend.run_stats where job = 'reading'")
    assert work.column(f"select key from mend.next_items({run}, 9)") == ["2", "1"]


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
    tables = work.column("select queue from mend.queues where door = 'table'")
    unfinished = "select queue, key, state from mend.tasks where closed_at is null"
    for _ in range(10):
        work.do(
            "select mend.redrive(array(select task_id from mend.dead_letters)) from mend.dead_letters limit 1"
        )
        work.wait("7 hours")
        work.do("update jobs set status = 'completed' where status = 'pending'")
        work.do("update exports set status = 'completed' where status = 'pending'")
        if "outbox" in tables:
            work.do("update outbox set sent_at = mend.now() where gave_up_at is null")
            work.do("update uploads set status = 'completed' where status = 'pending'")
            work.do("select mend.resolve(array[task_id]) from mend.dead_letters where reason = 'in_doubt'")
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


Upgrades = Callable[[Release, str], Upgrade]


@pytest.fixture(scope="module")
def upgrades(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Upgrades]:
    """Each release is filled and upgraded once in each form that a test asks for."""
    with ExitStack() as servers:

        @cache
        def upgrade(release: Release, form: str) -> Upgrade:
            folder = tmp_path_factory.mktemp("release")
            return servers.enter_context(upgrades_from(release, folder, [form]))[form]

        yield upgrade


# test_upgrade.py always compares the rows of both forms.
@pytest.mark.parametrize("form", ["plain", pytest.param("extension", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("story", "release"),
    [(case.story, release) for case in CASES for release in case.releases],
    ids=lambda held: getattr(held, "__name__", str(held)),
)
def test_after_an_upgrade(upgrades: Upgrades, story: Story, release: Release, form: str) -> None:
    upgrade = upgrades(release, form)
    play(story, upgrade, upgrade.after)


@pytest.mark.parametrize("release", RELEASES[1:], ids=str)
def test_an_incident_whose_alert_expired_before_the_upgrade_is_paged_once(
    upgrades: Upgrades, release: Release
) -> None:
    upgrade = upgrades(release, "plain")
    with upgrade.frozen(upgrade.before) as old, old.connect() as conn:
        work = Work(old, conn)
        work.do("select mend.create_queue('unheard', owner => 'office')")
        work.do("select mend.report_failure('unheard', 'k', 'no paper', class => 'permanent')")
        work.wait("4 days")
        assert work.column(ALERTS_OF.format("unheard")) == ["cancelled"]
        [moment] = work.column("select mend.now()")
        conn.close()  # a database in use cannot be copied
        new = upgraded(old, "plain")
    new.execute("drop schema test cascade")  # the clock is stopped afresh for the upgraded copy

    with frozen_copy(new, moment) as db, db.connect() as conn:
        work = Work(db, conn)
        assert ["no paper" in body for body in deliver_pages(work, "unheard")] == [True]
        work.wait("4 days")
        assert deliver_pages(work, "unheard") == []


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.story.__name__)
@pytest.mark.slow
def test_a_story_fails_on_a_damaged_database(upgrades: Upgrades, case: Case) -> None:
    upgrade = upgrades(case.releases[0], "plain")
    with pytest.raises(AssertionError):
        play(case.story, upgrade, upgrade.before, case.damage)
