"""Puts troubles, escalation policies and a notifier that fails or is away through random histories.

The model is the paging service: it knows only what it has been sent. Whenever the notifier works, it must
hold a page for everything that needs a person, and none for what is over. Nothing sent may be false.
"""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Any, NamedTuple

import pytest
from hypothesis import Phase
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from harness import Database
from machines import EXAMPLES, explore, newest, sabotage
from races import Caller, Race

HOUR = timedelta(hours=1)
# The org that has escalation targets of its own in every queue.
OWN = "own"
ORGS = ["a", "b", "c", OWN]
QUEUES = {"incident": "jobs", "breaker": "api", "stall": "idle"}
TROUBLE_OF = {
    "incident": "incident",
    "incident_closed": "incident",
    "breaker_opened": "breaker",
    "breaker_closed": "breaker",
    "stalled": "stall",
    "stall_cleared": "stall",
}
ERRORS = {"incident": "template broken|card declined", "breaker": "HTTP 503", "stall": "no worker"}

orgs = st.sampled_from(ORGS)
policies = st.sampled_from([[], ["owner"], ["ann"], ["ann", "bob"], ["bob", "cy"]])
spans = st.sampled_from([HOUR / 3, 5 * HOUR, 96 * HOUR, 35 * 24 * HOUR])
ages = st.integers(0, 5)


class Cause(NamedTuple):
    trouble: str
    error: str
    is_own: bool


class Machine(RuleBasedStateMachine):
    def __init__(self, me: Caller) -> None:
        super().__init__()
        self.me = me
        me.run("begin")
        self.targets = {(trouble, is_own): ["owner"] for trouble in QUEUES for is_own in (False, True)}
        self.dead: Counter[tuple[str, str | None]] = Counter()
        self.is_down = False
        self.idle_for: dict[str, timedelta] = {}
        self.keys: dict[str, Cause] = {}
        # The open pages, by target and cause.
        self.pager: dict[tuple[str, Cause], Any] = {}
        self.reports = 0

    def teardown(self) -> None:
        self.me.run("rollback")

    @initialize(keep=st.sampled_from(["30 days", "0"]), tasks=st.permutations(ORGS), is_paged=st.booleans())
    def begin(self, keep, tasks, is_paged):
        self.me.run("select mend.set_retention('mend.alerts', %s::interval)", keep)
        for org in tasks[:3]:
            self.tasks_die(("template broken", org), 1)
        if is_paged:
            self.the_notifier_delivers()

    def report(self, queue: str, error: str, error_class: str, org: str | None, count: int) -> None:
        self.me.run(
            "select mend.report_failure(%s, n::text, %s, class => %s, org => %s)"
            " from generate_series(%s::integer + 1, %s) n",
            *(queue, error, error_class, org, self.reports, self.reports + count),
        )
        self.reports += count

    def cancel_tasks(self, queue: str, org: str) -> None:
        self.me.run(
            "select mend.cancel(task_id) from mend.tasks where queue = %s and org = %s and closed_at is null",
            *(queue, org),
        )

    def incidents(self) -> list[Any]:
        return self.me.run(
            "select * from mend.incidents where queue = 'jobs' and closed_at is null order by 1"
        )

    @rule(
        where=st.tuples(st.just("template broken"), orgs) | st.just(("card declined", None)),
        count=st.sampled_from([30, 1]),
    )
    def tasks_die(self, where, count):
        error, org = where
        self.report("jobs", error, "permanent", org, count)
        self.dead[where] += count

    @precondition(lambda self: self.dead)
    @rule(age=ages)
    def a_person_resolves(self, age):
        incident = newest(self.incidents()[::-1], age)
        self.me.run("select mend.resolve(incident_id => %s)", incident.incident_id)
        del self.dead[incident.message, incident.org]

    @precondition(lambda self: self.dead)
    @rule(age=ages, all_orgs=st.booleans())
    def a_person_acknowledges(self, age, all_orgs):
        incident = newest(self.incidents(), age)
        self.me.run("select mend.acknowledge(%s, all_orgs => %s)", incident.incident_id, all_orgs)

    @precondition(lambda self: 0 < sum(self.dead.values()) < 10)
    @rule(grows=st.booleans())
    def an_incident_changes_just_after_its_page(self, grows):
        self.the_notifier_delivers()
        incident = self.incidents()[0]
        if grows:
            self.tasks_die((incident.message, incident.org), 10 * sum(self.dead.values()))
        else:
            self.a_person_resolves(0)
        self.the_notifier_works()

    @rule(org=st.sampled_from(["a", "b", "c", None]))
    def the_provider_fails_for_an_org_or_comes_back(self, org):
        if org:
            self.report("api", "HTTP 503", "transient", org, 5)
            self.cancel_tasks("api", org)
        else:
            self.me.run("select mend.force_breaker('api', 'auto')")
        self.is_down = org is not None

    @rule(org=orgs)
    def work_is_left_or_cleared(self, org):
        if self.idle_for.pop(org, None) is None:
            self.me.run("select mend.enqueue('idle', org => %s)", org)
            self.idle_for[org] = timedelta()
        else:
            self.cancel_tasks("idle", org)
            self.me.poll()

    @rule(trouble=st.sampled_from(["incident", *QUEUES]), is_own=st.booleans(), policy=policies)
    def the_policy_changes(self, trouble, is_own, policy):
        org = OWN if is_own else None
        self.me.run("select mend.set_escalation(%s, %s::text[], org => %s)", QUEUES[trouble], policy, org)
        self.targets[trouble, is_own] = policy

    @rule(span=spans)
    def the_notifier_is_away(self, span):
        self.me.run("select test.advance(%s)", span)
        self.idle_for = {org: waited + span for org, waited in self.idle_for.items()}
        assert not [action for action in self.me.poll() if action.startswith("skipped")]

    @rule(error_class=st.sampled_from(["transient", "permanent"]))
    def the_notifier_fails(self, error_class):
        for page in self.claim():
            self.me.run(
                "select mend.fail_many(%s::bigint[], %s::bigint[], %s::text[], class => %s)",
                *(page.task_ids, page.tokens, ["refused"] * len(page.tokens), error_class),
            )

    @rule()
    def the_notifier_delivers(self):
        for page, cause in self.claim().items():
            self.me.run("select mend.complete_many(%s::bigint[], %s::bigint[])", page.task_ids, page.tokens)
            if page.severity == "failure":
                self.pager[page.target, cause] = page
            else:
                assert self.pager.pop((page.target, cause), None), f"an all-clear for no page: {page}"

    @rule()
    def the_notifier_works(self):
        """It is given the longest wait of a refused alert, and a round for what the first round brings on."""
        for span in HOUR * 1.2, HOUR / 60:
            self.the_notifier_is_away(span)
            self.the_notifier_delivers()

        for target, cause in self.needs():
            assert (target, cause) in self.pager, f"nobody was paged: {target}, {cause}"
        open_ids = {incident.incident_id for incident in self.incidents()}
        for (target, cause), page in self.pager.items():
            assert self.is_open(cause) or not self.targets[cause.trouble, cause.is_own], (
                f"no all-clear: {page}"
            )
            if cause.trouble == "incident" and (tasks := self.needs()[target, cause]):
                assert tasks < 10 * page.tasks, f"it grew unheard to {tasks} tasks: {page}"
                assert page.named in open_ids, f"its page names a closed incident: {page}"
        assert self.me.value("select ok from mend.health() where name = 'alerts'")

    @invariant()
    def alerts_do_not_pile_up(self):
        replacements = """
            select count(*) from mend.tasks
            where queue = 'mend.alerts' and closed_at is null and payload ->> 'summary' like '%(as of %'
            group by payload - 'summary', regexp_replace(payload ->> 'summary', 'as of .*', '')
        """
        assert max(self.me.column(replacements), default=1) == 1

    def is_open(self, cause: Cause) -> bool:
        if cause.trouble == "incident":
            return any((error, org == OWN) == cause[1:] for error, org in self.dead)
        if cause.trouble == "stall":
            return any(
                waited >= HOUR and (org == OWN) == cause.is_own for org, waited in self.idle_for.items()
            )
        return self.is_down and not cause.is_own

    def needs(self) -> Counter[tuple[str, Cause]]:
        """Who must know of what, with the number of tasks for an incident."""
        needs: Counter[tuple[str, Cause]] = Counter()
        for incident in self.incidents():
            cause = Cause("incident", incident.message, incident.org == OWN)
            targets = self.targets["incident", cause.is_own]
            if targets and not incident.acknowledged_at:
                # A target that has left the policy keeps the incident only if it was paged.
                has_target = incident.target in targets or (incident.target, cause) in self.pager
                assert has_target, f"nobody was paged: {incident}"
                needs[incident.target, cause] += incident.tasks * (incident.target in targets)
        for trouble in "breaker", "stall":
            for is_own in False, True:
                cause = Cause(trouble, ERRORS[trouble], is_own)
                if self.is_open(cause) and self.targets[trouble, is_own]:
                    needs["owner", cause] += 1
        return needs

    def claim(self) -> dict["Page", Cause]:
        """Claim the pages that are due, and check that each is true."""
        rows = self.me.run(
            "select *, mend.alert_severity(kind) as severity, mend.page_key(task_ids[1]) as key"
            " from mend.claim_alerts(digest_above => 1000)"
        )
        pages = {}
        for row in rows:
            page, trouble = Page(row), TROUBLE_OF[row.kind]
            if row.severity == "failure":
                error = re.search(ERRORS[trouble], row.body)
                assert error, f"it names no error: {page}"
                cause = Cause(trouble, error[0], row.org == OWN)
                assert self.keys.setdefault(row.key, cause) == cause, f"two causes have one key: {page}"
                assert list(self.keys.values()).count(cause) == 1, f"one cause has two keys: {page}"
                self.check(page, cause)
            else:
                assert row.key in self.keys, f"an all-clear for no page: {page}"
                cause = self.keys[row.key]
                assert not self.is_open(cause), f"a false all-clear: {page}"
            pages[page] = cause
        assert len({(row.target, row.key) for row in rows}) == len(rows), f"one cause is two pages: {rows}"
        return pages

    def check(self, page: "Page", cause: Cause) -> None:
        targets = self.targets[cause.trouble, cause.is_own]
        assert targets and self.is_open(cause), f"a false page: {page}"
        assert not (cause.is_own and "orgs" in page.body), f"a tenant hears of others: {page}"
        if cause.trouble == "incident":
            waiting = {incident.incident_id for incident in self.incidents() if not incident.acknowledged_at}
            assert page.named in waiting and page.target in targets, f"a false page: {page}"
            counted = [n for (error, org), n in self.dead.items() if error == cause.error]
            assert page.tasks == (self.dead[cause.error, OWN] if cause.is_own else sum(counted)), page


class Page:
    """A row of claim_alerts, and what the page of an incident says."""

    def __init__(self, row: Any) -> None:
        self.row = row
        if row.kind == "incident":
            self.named, self.tasks = int(row.body.split()[-1]), int(row.body.splitlines()[1].split()[0])

    def __getattr__(self, name: str) -> Any:
        return getattr(self.row, name)

    def __repr__(self) -> str:
        return f"to {self.target}: {self.body}"


@pytest.fixture
def me(db: Database) -> Iterator[Caller]:
    with Race(db) as race:
        run = race.me.run
        for queue in QUEUES.values():
            run("select mend.create_queue(%s)", queue)
            run("select mend.set_escalation(%s, '{owner}', org => %s)", queue, OWN)
        run("select mend.set_breaker('api', per => 'org')")
        run(
            "select mend.set_escalation('idle', stalled_after => '1 hour', org => org)"
            " from unnest(array['a', 'b', 'c', %s]) org",
            OWN,
        )
        yield race.me


@pytest.mark.timeout(max(300, EXAMPLES * 5))
def test_whoever_is_needed_is_paged_and_nothing_false_is_sent(me):
    explore(lambda: Machine(me), EXAMPLES, [Phase.generate, Phase.shrink], steps=40)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "pattern", "replacement", "complaint"),
    [
        ("_review_page", "if alert.task_id is null then", "if false then", "nobody was paged"),
        ("_page_need", "i.acknowledged_at is not null or", "", "a false page"),
        ("_page_need", "when targets = '{}' then 'muted'", "", "a false page"),
        ("_is_cause_open", "return exists", "return false and exists", "a false all-clear"),
        ("_is_worth_sending", r"mend._was_paged\(p\)", "true", "an all-clear for no page"),
        ("_review_page", "elsif p.was_paged and", "elsif false and", "no all-clear"),
        ("_repeat_outdated_pages", r">= 10 \*", ">= 10000 *", "it grew unheard"),
        ("_names_a_closed_incident", "return p.named_id", "return false and p.named_id", "names a closed"),
        ("_is_shared", r"return \(p.org", "return true or (p.org", "a tenant hears|two keys|one key|task"),
    ],
)
def test_the_model_notices(me, function, pattern, replacement, complaint):
    sabotage(me, f"mend.{function}", pattern, replacement)

    with pytest.raises(AssertionError, match=complaint):
        explore(lambda: Machine(me), 1000, [Phase.generate], steps=40)
