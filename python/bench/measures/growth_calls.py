"""What the measure `growth` calls, and how the database grows under it."""

from dataclasses import dataclass

# The usual size of each dimension.
SIZES = {"tasks": 5_000, "queues": 50, "orgs": 100, "incidents": 100, "connections": 8}

_EACH = "select count({}) from generate_series(%(first)s::integer, %(last)s::integer, {}) n"
_ORG = "org => 'org ' || n"
_QUEUE = "'queue ' || n"


def _each(call: str, step: int = 1) -> str:
    return _EACH.format(call, step)


# What adds numbers `first` to `last` of a dimension. Each statement is one transaction, and is measured too.
FILLS = {
    "tasks": {"tasks in every state": "select add_tasks(%(first)s::integer, %(last)s::integer)"},
    "queues": {
        "create_queue": _each(f"mend.create_queue({_QUEUE})"),
        "set_policy": _each(f"mend.set_policy({_QUEUE}, max_attempts => 5)"),
        "set_breaker": _each(f"mend.set_breaker({_QUEUE})"),
        "set_limit": _each(f"mend.set_limit({_QUEUE}, concurrency => 5)"),
        "set_breaker, shared": _each(f"mend.set_breaker({_QUEUE}, 'call', 'provider', per => 'org')"),
        "set_limit, shared": _each(f"mend.set_limit({_QUEUE}, 'call', 'provider', rate => 5)"),
        "set_retention": _each(f"mend.set_retention({_QUEUE}, dead_letters => '30 days')"),
        "set_compensation": _each(f"mend.set_compensation({_QUEUE}, 'reserve', 'undo')"),
        "set_auto_redrive": _each(f"mend.set_auto_redrive({_QUEUE})"),
        "report_failure": _each(f"mend.report_failure({_QUEUE}, 'k', 'HTTP 503')"),
        "report_success": _each(f"mend.report_success({_QUEUE}, 'k')"),
        "enqueue": _each(f"mend.enqueue({_QUEUE})"),
        "create_queue, with a handler": _each("mend.create_queue('sql ' || n, handler => 'public.echo')", 10),
        "watch": _each("watch_table('table ' || n, new_table('jobs_' || n))", 10),
    },
    "orgs": {
        "grant_access": _each(f"mend.grant_access('user ' || n, 'operator', {_ORG})"),
        "set_policy": _each(f"mend.set_policy('gated', max_attempts => 5, {_ORG})"),
        "set_rule": _each(f"mend.set_rule('gated', 'own', 'permanent', code => 'E1', {_ORG})"),
        "set_escalation": _each(f"mend.set_escalation('gated', '{{theirs}}', {_ORG})"),
        "set_retention": _each(f"mend.set_retention('gated', '10 days', {_ORG})"),
        "set_limit": _each(f"mend.set_limit('gated', concurrency => 5, {_ORG})"),
        "set_breaker": _each(f"mend.set_breaker('plain', {_ORG})"),
        "set_retry_budget": _each(f"mend.set_retry_budget('plain', {_ORG})"),
        "set_auto_redrive": _each(f"mend.set_auto_redrive('gated', '2 days', {_ORG})"),
        "report_failure": _each(f"mend.report_failure('gated', 'dead', 'HTTP 404', {_ORG})"),
        "report_success": _each(f"mend.report_success('gated', 'none', {_ORG})"),
        "enqueue": _each(f"mend.enqueue('gated', run_at => mend.now() - interval '2 hours', {_ORG})"),
        "pause": _each(f"mend.pause('gated', {_ORG})", 2),
        "force_breaker": _each("mend.force_breaker('gated', 'open', 'org ' || (n + 1))", 2),
        "claim, which lines up the held": "select count(*) from mend.claim('gated', 1, lease => '1 day')",
    },
    "incidents": {
        "report_failure": _each("mend.report_failure('gated', 'k' || n, cause(n), org => 'theirs')"),
        "resolve": _each("mend.resolve(array[(mend.report_failure('plain', 'k' || n, cause(n))).task_id])"),
    },
    "connections": {},
}
# What each of the open connections has done.
ON_EACH_CONNECTION = """
    select hold('new', 'gated', 2, 'ours'), complete_all('new'), hold('theirs', 'gated', 1, 'ours');
    select mend.report_failure('gated', pg_backend_pid()::text, 'HTTP 503', org => 'ours');
    select mend.report_success('gated', pg_backend_pid()::text, 'ours');
"""


@dataclass(frozen=True)
class Call:
    """`name` begins with a public name. The cost may keep pace with the dimensions in `job`, and no other."""

    name: str
    text: str
    job: str = ""
    # Run first, and not counted.
    before: str = ""
    as_tenant: bool = False


ALL = " ".join(SIZES)
# These stand for ids, which are looked up beforehand.
IDS = {
    "plain": "select task_id || ', ' || token from held where name = 'plain' limit 1",
    "gated": "select task_id || ', ' || token from held where name = 'gated' limit 1",
    "item": "select task_id || ', ' || token from held where name = 'item' limit 1",
    "batch": "select format('%L, %L', array_agg(task_id), array_agg(token)) from held where name = 'gated'",
    "running": "select min(task_id) from held where name = 'gated'",
    "later": "select task_id from mend.tasks where key = 'later'",
    "dead": "select task_id from mend.tasks where key = 'dead 1'",
    "dead2": "select task_id from mend.tasks where key = 'dead 2'",
    "incident": "select incident_id from mend.tasks where key = 'dead 1'",
    "shared": "select incident_id from mend.tasks where key = 'shared'",
    "redrive": "select min(redrive_id) from mend.redrives",
    "run": "select min(run_id) from mend.run_stats",
}


def _f(call: str, job: str = "", case: str = "", before: str = "", as_tenant: bool = False) -> Call:
    name = ", ".join(filter(None, [call.partition("(")[0], case]))
    return Call(name, f"select count(*) from mend.{call}", job, before, as_tenant)


def _view(name: str, job: str = "", where: str = "", as_tenant: bool = False) -> Call:
    case = ", a tenant's" if as_tenant else f", by {where.split()[0]}" if where else ""
    text = f"select count(v::text) from mend.{name} v where {where or 'true'}"
    return Call(name + case, text, job, as_tenant=as_tenant)


def _setting(name: str, identity: str, fields: str) -> list[Call]:
    setter = f"set_{name}({identity}, {fields})"
    return [_f(setter), _f(f"unset_{name}({identity})", before=f"select mend.{setter}")]


def _later(span: str) -> str:
    return f"select test.advance('{span}')"


_OURS = "'gated', org => 'ours'"
_POLL = "poll(time_limit => '1 hour')"
_FAIL_ROWS = "update {} set status = 'failed', error = 'timed out' where id < 0"

CALLS = [
    _f("channel('gated')"),
    _f("create_queue('new')"),
    _f("create_queue('gated', owner => 'us')", case="a change"),
    _f(f"classify('bounced', queue => {_OURS})"),
    _f(f"matching_rule('bounced', queue => {_OURS})"),
    _f(f"get_policy({_OURS})"),
    _f(f"preview_policy({_OURS})"),
    _f("fingerprint('HTTP 503')"),
    _f("mask('password=x')"),
    _f("parse_retry_after('120')"),
    _f("now()"),
    _f("version()"),
    *_setting("policy", _OURS, "max_attempts => 4"),
    *_setting("rule", "'gated', 'ours', org => 'ours'", "class => 'permanent', code => 'E2'"),
    *_setting("compensation", "'gated', 'charge'", "'undo'"),
    *_setting("recovery", "'gated', step => 'other'", "recovery_queue => 'repair'"),
    *_setting("budget", "'stories', per => '1 hour'", "amount => 5"),
    *_setting("breaker", "'plain', org => 'ours'", "failures => 4"),
    *_setting("retry_budget", _OURS, "ratio => 0.5"),
    *_setting("limit", _OURS, "concurrency => 50"),
    *_setting("escalation", _OURS, "targets => '{us}'"),
    *_setting("auto_redrive", _OURS, "canary => 2"),
    *_setting("retention", _OURS, "closed_tasks => '9 days'"),
    _f("set_steps('sql', '{first}', '{public.echo}')"),
    _f("discover()", "tasks queues"),
    _f("scan()", "tasks queues"),
    _f("guess_runnable_when('spare')"),
    _f("attach('new', 'spare', error_column => 'error')"),
    _f("watch('new', 'spare', failed_when => 'error > ''''', retry => false)"),
    _f("detach('exports')"),
    Call("attach, rows that fail", _FAIL_ROWS.format("exports")),
    *(
        call
        for queue in ("plain", "gated")
        for call in [
            _f(f"enqueue('{queue}', key => 'new', org => 'ours', once_within => '1 day')", case=queue),
            _f(f"claim('{queue}')", case=queue, before=f"select mend.enqueue('{queue}', org => 'ours')"),
            _f(f"complete(<{queue}>)", case=queue),
            _f(f"fail(<{queue}>, 'HTTP 503')", case=queue),
            _f(f"fail(<{queue}>, 'HTTP 404')", case=f"{queue}, for good"),
            _f(f"report_failure('{queue}', 'new', 'HTTP 409 new', org => 'ours')", case=queue),
            _f(f"report_success('{queue}', 'later', 'ours')", case=queue),
        ]
    ),
    _f("claim('empty')", case="idle"),
    _f("should_claim_again()"),
    _f("report_failure('gated', 'new', 'HTTP 404', org => 'new')", case="a known cause in a new org"),
    _f("report_failure('gated', 'new', 'HTTP 400', org => 'theirs')", case="into a large incident"),
    _f("report_failure('gated', 'new', 'HTTP 401', org => 'ours')", case="auth"),
    _f("enqueue_many('gated', '{1,2,3}', '{a,b,c}', org => 'ours')"),
    _f("complete_many(<batch>)"),
    _f("fail_many(<batch>, array_fill('HTTP 503'::text, '{10}'))"),
    _f("release(<batch>)"),
    _f("exchange('gated', 10)"),
    _f("decline(<gated>)"),
    _f("defer(<gated>, '1 min')"),
    _f("heartbeat(<gated>)"),
    _f("heartbeat_many(<batch>)"),
    _f("try_lock(array[<running>]::bigint[])"),
    _f("report_exit(<gated>, 'SystemExit')"),
    _f("save_session()"),
    _f("restore_session(mend.save_session())"),
    _f("begin_step(<gated>, 'charge')"),
    _f("begin_db_step(<gated>, 'charge')"),
    _f("start_step(<gated>, 'charge', 1)"),
    _f("saved_calls(<gated>)"),
    _f("report_uncaught(<gated>, '{charge}')"),
    _f("suspend(<gated>)"),
    _f("checkpoint(<gated>, 'charge')"),
    _f("report_step(<gated>, 'charge')", before="select mend.begin_step(<gated>, 'charge')"),
    _f("idempotency_key(<running>, 'charge')"),
    _f("signal('gated', 'later', 'go', org => 'ours')"),
    _f("sleep(<gated>, 'nap', '1 min')"),
    _f("wait_for(<gated>, 'go')"),
    _f("create_sweep('new', 'spare')"),
    _f("start_run('stories')"),
    _f("next_items(<run>, 5)"),
    _f("complete(<item>, cost => 1)", case="an item"),
    _f("run_wait(<run>)"),
    _f("should_stop_batch(<run>)"),
    _f("add_cost(<run>, 1)"),
    _f("add_count(<run>, 'words')"),
    _f("finish_run(<run>)"),
    _f("log_run_stats('job', mend.now(), mend.now(), 'success')"),
    _f("force_breaker('gated', 'open', 'ours')"),
    _f("claim_alerts()", before="select mend.report_failure('plain', 'new', 'HTTP 409 new')"),
    _f("claim_alerts(10000)", ALL, "after escalations", f"{_later('5 hours')}; select mend.{_POLL}"),
    _f("check_poller()"),
    _f("page_key(<dead>)"),
    _f("pages_in(array[<dead>], 'title', 'body')"),
    _f("deliver_alerts()"),
    _f("routes()"),
    _f("unset_route('default')"),
    _f("alert_severity('incident')"),
    _f("advise()", ALL),
    _f("advise('empty')", case="one queue"),
    _f("causes()", ALL),
    _f("causes('empty')", case="one queue"),
    _f("acknowledge(<incident>)"),
    _f("acknowledge_incidents(<incident>)"),
    _f("acknowledge(<shared>, all_orgs => true)", "orgs", "all orgs"),
    _f("escalate(<incident>)"),
    _f("cancel(<running>)"),
    _f("cancel_many(array[<running>])"),
    _f("compensate(<running>)"),
    _f("cancel_redrive(<redrive>)"),
    _f("drop_queue('empty')"),
    _f("drop_queue('gated', true)", "tasks orgs incidents connections", "a full one"),
    _f("extend_deadline(<later>, '1 hour', 'late')"),
    _f(f"pause({_OURS})"),
    _f(f"resume({_OURS})", before=f"select mend.pause({_OURS})"),
    _f("redrive(array[<dead>])"),
    _f("redrive(incident_id => <incident>)", case="an incident"),
    _f("redrive(incident_id => <shared>, all_orgs => true)", "orgs", "all orgs"),
    _f("redrive(queue => 'gated')", "tasks orgs incidents", "a queue"),
    _f("redrive_tasks(incident_id => <incident>, per_minute => 1)"),
    _f("resolve(array[<dead>])"),
    _f("resolve(incident_id => <incident>)", case="an incident"),
    _f("resolve(incident_id => <shared>, all_orgs => true)", "orgs", "all orgs"),
    _f("run_now(array[<later>])"),
    _f("reopen(array[<dead>])", before="select mend.resolve(array[<dead>])"),
    _f("actions(<dead>)"),
    _f("actions(incident_id => <incident>)", case="an incident"),
    _f("preview('redrive', incident_id => <incident>)"),
    _f("count_waiting('empty')"),
    _f("pausable('empty')"),
    _f("redrive_progress('{0}')"),
    _f("budgets('stories')"),
    _f("set_dashboard_url('https://example.com')"),
    _f(_POLL, "queues", "idle"),
    _f(_POLL, "queues", "rows that failed", _FAIL_ROWS.format("jobs")),
    _f(_POLL, "queues", "after 10 minutes", _later("10 min")),
    _f(_POLL, ALL, "after 5 hours", _later("5 hours")),
    _f(_POLL, ALL, "after 31 days", _later("31 days")),
    _f("explain(<dead>)"),
    _f("explain(<later>)", case="a task that waits"),
    _f("failure_counts()", ALL),
    _f("failure_counts('empty')", case="one queue"),
    _f("find_tasks(containing => 'nowhere')", ALL),
    _f("find_tasks(key => 'later')", case="by key"),
    _f("find_tasks(max_tasks => 5)", case="the newest"),
    _f("health()", ALL),
    _f("holds()", ALL),
    _f("holds('empty')", case="one queue"),
    _f("incident(<incident>)"),
    _f("incident(<shared>)", "orgs", "of many orgs"),
    _f("incident(<incident>)", case="once closed", before="select mend.resolve(incident_id => <incident>)"),
    _f("metrics()", ALL),
    _f("require_queue('gated')"),
    _f("status()", ALL),
    _f("summaries()", ALL),
    _f("summary()", ALL),
    _f("summary('empty')", case="one queue"),
    _f("uninstall(true)", ALL),
    _f("grant_access('new user', 'viewer', 'ours')"),
    _f("revoke_access('new user')", before="select mend.grant_access('new user', 'viewer', 'ours')"),
    _f("has_org_access('ours')", as_tenant=True),
    _f("has_queue_access('gated')", as_tenant=True),
    _f("trust_gateway('worker', '{}')"),
    _f("distrust_gateway('worker')", before="select mend.trust_gateway('worker', '{}')"),
    _f("repair_privileges()", "orgs"),
    _view("queues", "queues"),
    _view("queues", where="queue = 'gated'"),
    _view("settings", "queues orgs"),
    _view("settings", where="queue = 'empty'"),
    _view("watches", "queues"),
    _view("tasks", ALL),
    _view("tasks", where="task_id = <dead>"),
    _view("checkpoints", "tasks"),
    _view("checkpoints", where="task_id = <running>"),
    _view("doubts"),
    _view("compensations"),
    _view("failures", ALL),
    _view("failures", where="task_id = <dead>"),
    _view("daily_run_stats", "tasks"),
    _view("run_stats", "tasks"),
    _view("run_stats", where="run_id = <run>"),
    _view("breakers", "queues orgs"),
    _view("limits", "queues orgs"),
    _view("dashboard", ALL),
    _view("dashboard", as_tenant=True),
    _view("dead_letters", ALL),
    _view("dead_letters", as_tenant=True),
    _view("dead_letters", where="incident_id = <incident>"),
    _view("incidents", "tasks orgs incidents"),
    _view("incidents", as_tenant=True),
    _view("incidents", where="incident_id = <incident>"),
    _view("redrives"),
    _view("audit", ALL),
    _view("grants", "orgs"),
]

# These commit, so they come last, in an order in which none takes away what a later one needs.
WORK = Call(
    "work", "call mend.work()", "queues", before="select mend.enqueue('sql') from generate_series(1, 100)"
)
VERBS = [
    Call(f"pg-mend {words.split()[0]}", words, job)
    for words, job in [
        ("scan", "tasks queues"),
        ("status", ALL),
        ("incidents --limit 2", "tasks"),
        ("incident <incident>", ""),
        ("dead --limit 5", ""),
        ("tasks --limit 5", ""),
        ("causes", ALL),
        ("advise", ALL),
        ("explain <dead>", ""),
        ("health", ALL),
        ("metrics", ALL),
        ("poll", "queues"),
        ("worker bench.measures.growth_worker:app --drain", ""),
        ("ack <incident>", ""),
        ("run-now <later>", ""),
        ("cancel <running>", ""),
        ("redrive <dead> --yes --no-wait", ""),
        ("resolve <dead2>", ""),
        ("cancel-redrive <redrive>", ""),
        ("pause gated --org ours", ""),
        ("resume gated --org ours", ""),
    ]
]
VERBS.append(
    Call("pg-mend notify", "notify", before="select mend.report_failure('plain', 'a', 'HTTP 409 a')")
)
# Last, since it may start the clock again.
VERBS.append(Call("pg-mend install", "install", "queues orgs"))

# Calls that read more than their job, though never more than in step with these dimensions, and why.
KNOWN = [
    (
        "orgs",
        "A change of gate has each waiting line of its queue looked at again.",
        ["set_limit", "unset_limit", "set_retry_budget", "unset_retry_budget"],
    ),
    (
        "tasks",
        "A new or changed limit looks for running tasks among all those that are not yet due.",
        ["set_limit"],
    ),
    (
        "tasks orgs connections",
        "It seeks a neighbour's success among the last 10,000 closed tasks, and in the breaker's counts.",
        ["report_failure, auth"],
    ),
    (
        "orgs",
        "Each poll reads every org's retention, automatic redrive, circuit and waiting line once.",
        ["poll, idle", "poll, rows that failed", "poll, after 10 minutes", "pg-mend poll"],
    ),
    (
        ALL,
        "What else began at that time is sought in every queue and among all incidents.",
        ["incident", "incident, of many orgs", "incident, once closed", "pg-mend incident"],
    ),
    (
        ALL,
        "Dead letters have no index of their own, so they are sought among the open tasks.",
        ["dead_letters, a tenant's", "pg-mend dead"],
    ),
    (
        "queues",
        "They first list the queues that the caller can see.",
        [
            "find_tasks, by key",
            "find_tasks, the newest",
            "pg-mend tasks",
            "pg-mend incidents",
            "dashboard, a tenant's",
            "pg-mend dead",
        ],
    ),
    (
        "tasks",
        "Once a minute, the search for stalls reads the tasks that wait for a retry, and up to 10,000 runs.",
        ["poll, after 10 minutes"],
    ),
    (
        "queues orgs incidents",
        "It reads each incident's row, to find the tenant's.",
        ["incidents, a tenant's"],
    ),
    (
        "connections",
        "A breaker and a retry budget add up each backend's counts, and a limit looks at each running task.",
        ["claim, gated", "exchange", "fail_many", "set_limit"],
    ),
    (
        "orgs incidents",
        "The setting has each open incident of its queue considered again.",
        ["set_auto_redrive", "unset_auto_redrive"],
    ),
    (
        "queues orgs incidents",
        "At its start, it lists the owners and targets, to warn of a route that no alert takes.",
        ["pg-mend notify"],
    ),
    ("connections", "The planner reads a table of a few pages whole.", ["causes, one queue"]),
    ("orgs incidents", "It steps over newer alerts.", ["find_tasks, the newest", "pg-mend tasks"]),
    ("queues orgs", "A filter on the name does not reach each kind of setting.", ["settings, by queue"]),
]

EXCUSED = {
    "schedule_cron": "It writes four rows of pg_cron's, and reads no task, queue or incident.",
    "set_route": "It needs pg_net, and writes one row.",
    "unschedule_cron": "It deletes the rows of schedule_cron.",
    "pg-mend sql": "It prints a file, and connects to nothing.",
    "pg-mend web": "The measure `web` times its screens.",
    "pg-mend reopen": "It calls `reopen`, and reads the tasks that it was given.",
    "pg-mend demo": "It plays a fixed story on a server of its own.",
}
