-- What each private table, column, index, sequence and type is for. Every install writes these into the catalog,
-- where \d+ shows them, and `make docs` writes sql/schema.sql from there, in the order and under the headings below.
--
-- An entry is a name, a colon and a text. The columns of a table or type are indented under it, and a text goes on
-- in lines that are indented by eight. The entry `*` has the columns that mean the same wherever they have no text.
do $$
declare
    outline constant text := $outline$
*: Columns that many tables and types have.
    queue_id: The queue.
    task_id: The task.
    org: The organization. Null means none for work, and all for a setting or a grant.
    site: The site. Null means none for work, and all for a setting or a grant.
    scope: org and site as one value that can be indexed, with chr(31) before the site. Empty means everywhere.

# Tasks

_task: A unit of work, from start to finish. _violations lists its legal changes of state and what always holds of it.
        It has no foreign key, which would cost more than the insert, so a poll deletes the tasks of a dropped queue.
        Each write opens every index of the table, so what finds only some tasks is in side tables.
    run_at: When it is next due. While it runs, the end of its lease, or for a requeued row its stale_at or else
        infinity. Infinity while it is blocked. Null while it is dead or waits for a child.
    created_at: When it was made.
    attempt: Attempts spent since its last checkpoint or redrive.
    free_failures: Failures that spent no attempt, since its last checkpoint or redrive.
    failures: How many failures it has had, and so the seq of the last.
    checkpoints: How many checkpoints it has had, and so the seq of the last.
    state: Open as waiting, running, recovering, compensating or dead. Closed as succeeded, resolved, wontfix or
        cancelled.
    key: The user's name for the work, or the key of its row. Null if it has none.
    token: Proof of the current lease, which every report must show. Null while it has no lease.
    lease: The length of its latest lease. Null if it was never leased.
    worker: The name that its latest claim gave, if any.
    closed_at: When it closed. Null while it is open.
    failing_since: When max_age began to run, which is its first failure since a checkpoint or redrive.
    stale_at: When the watchdog checks its max_age. Null for never.
    class: The class of its last failure. Null before the first, and after a redrive or recovery.
    incident_id: Its incident, if any. 0 while it waits for a poll to give it one.
    deadline: The time that it is allowed, kept so that a redrive can start that afresh.
    deadline_at: When it is cut off. Null if no deadline binds it now.
    warn_at: When to alert that its deadline is near. Null once that is done.
    begun_step: The step that was begun and has no checkpoint. It outlives the attempt.
    stop_reason: Why retrying stopped, as exhausted, permanent, stale, deadline, operator, cancelled, observed,
        uncertain, not_taken, row_deleted, row_changed, row_left, unstorable or in_doubt. With needs_help, retrying goes
        on while an incident or a recovery seeks a fix.
    probing: The circuit that let this attempt through, if any.
    parent_id: For an undo, a recovery or a placeholder dead letter, the task that it serves.
    child_id: The undo or recovery that it waits for. It has one at a time.
    on_recovery: What its recovery's success means, retry or resolve. While this is set it gets no second recovery.
    run_id: In a sweep, the run that last handed it out.
    title: A line that describes it to people.
    owner: Who answers for it. Null for the queue's owner.
    note: Why it closed, or what else a person should know of it.
    cost: What its attempts have cost in all, in the user's unit.
    payload: Its input. The row of a table or a sweep is never copied here.
    result: What it succeeded with.
    step: The step that this attempt is in, as breakers and limits name it. For a table's row, the kind of job.
    awaited_since: When its row was requeued, until that try fails.
    due_since: While it is blocked, when it came due.
    undos: An object from a step's name to how often it has been undone, which changes its idempotency key.
    is_credited: This attempt has saved a step that counted as its success in a slow start. Means nothing unless
        probing is set.
_task_pkey: Finds a task by its id.
_task_due: Claims. One scan finds due retries and expired leases. Tasks with no run_at come last.
_task_alarm: The watchdog's search for ended leases, deadlines and max_age. The expression is that of _alarm_at.
_task_closed: Pruning, and the search for a queue's latest successes.
_task_failing: A tenant's dashboard. Its keys are nearly all equal, and deduplicating them slowed deletes.
_token: Numbers leases, so that no token is ever used twice.

_task_key: The tasks of each key, of which one at most is open. This is a table because an insert into a unique index
        waits for any uncommitted update of the row that it conflicts with. With such an index on _task, an enqueue of
        a key would wait behind every claim or report of that key's task. Claims do not write here, so an enqueue
        waits only for a transaction that makes or closes the task.
    place: The task's id once it has closed. Until then the largest bigint, so that a second open task conflicts.
    org: The organization, or empty for none.
    key: The task's key. One of over 1,024 bytes is shortened with a digest.
    version: In a sweep, the version of the row that the task has dealt with.
_task_key_pkey: Finds the latest task of a key. The key comes first, so that no plan reads a whole queue to find one.

_failure: The history, with a row for each failure. Its text has been masked and cut.
    failed_at: When it happened.
    seq: Its place among the task's failures, from 1.
    attempt: The number of the attempt that failed.
    max_attempts: What the policy allowed at the time.
    spent: Whether it spent an attempt.
    class: The class of the error.
    rule: The rule that gave the class, if any did.
    fingerprint: Its fingerprint. Null if that depends on its ids.
    message: The error's text.
    retry_at: When the retry was due. Null if there was none.
    step: The step or kind of job that failed, if any.
    error_type: The exception's type, if given.
    code: The error's code, if given.
    http_status: The HTTP status, if given.
    traceback: The stack trace, if any.
    pairing: For a table's row, set while only one of the table and report_failure has given this failure.
    after_success: For a task's first auth or quota failure, a name for the success that it followed. The prefix
        "shared" says that it was taken for a fault of all tasks. See _attribute_fault.
    fingerprint: Equal for failures with one cause. Null until a poll fills it in, since that would slow each failure.
    predates_auto_redrive: It was recorded by a release that revived nothing by default, so a task that died of it is
        left for a person. Null otherwise.
_failure_time: Counting and pruning a queue's failures by age.
_failure_after_success: Counts the tasks that have failed since one success.
_failure_no_fingerprint: The poll's search for fingerprints to fill in.

_crash_suspect: Tasks whose lease expired. Each may have killed its worker, so it is retried apart from others.
    failures: The task's count of failures then. A later failure, which its worker lived to report, clears it.
    worker: The worker of its latest lease as a suspect. Null until it has had one.
    token: The token of that lease.
_crash_suspect_queue: Tells each claim whether its queue has any suspect.
_crash_suspect_worker: Tells a claim whether its worker is running a suspect already.

_pending_renewal: Leases that were renewed while another transaction had their task locked. It is read before a lease is
        expired, and the next such renewal deletes the rows that have ended.
    token: The token of the lease.
    ends_at: When the lease ends, unless the task's row says later.

_no_progress: Tasks that a worker keeps by heartbeats or by deferring them, for stall alerts. It is apart from _task so
        that other tasks pay nothing. A poll deletes the rows of closed tasks.
    checkpoints: The task's count of checkpoints then. Another is progress, and starts the time afresh.
    token: The lease that heartbeats have kept. Null if the task was deferred or released.
    since: When this began.
    last_at: When the row was last written.
_no_progress_since: Finds a queue's tasks that have been kept for long.

# Steps

_checkpoint: The steps that are done, and how far their undos have got.
    step: The step's name.
    seq: Its place among the task's checkpoints, from 1. Undos go in the reverse order.
    result: What the step returned.
    saved_at: When it was saved.
    undo: Null until compensation starts. A step that is undone or resolved no longer counts as done.
    undo_queue_id: The queue of its undo, chosen when compensation started.
    undo_task_id: Its undo, once that is enqueued.
    payload: The payload that the step ran with, if the task's own has been replaced since.
    has_timed_out: It is a wait_for whose signal never came.
    is_wait: It is a sleep or a wait_for, and so was made from no other step's result.
_checkpoint_to_undo: The view compensations, which reads only steps that have an undo.
_checkpoint_saved: Finds a queue's latest steps, which show that its backlog is no stall.

_doubt: Steps that were begun, and may or may not have happened. A checkpoint deletes the row.
    step: The step's name.
    begun_at: When it was first begun.
    idempotency_key: The key that it was given. Null if it was begun under release 0.1.
    tokens: The attempts that have yet to report it.
    is_unanswered: An attempt has reported an error that is no refusal, so the call may have gone through.
    payload: The payload that the step ran with, if the task's own has been replaced since.
    must_undo: The task's other steps are being undone, or have been, so a late report of this one needs an undo too.
    escalate_at: Set when the task closes. A closed task is in no incident, so at this time a placeholder is made.
    placeholder_id: The dead letter that puts the question to a person in place of the closed task.
_doubt_to_escalate: The poll's search for doubts that need a placeholder.
_doubt_placeholder: Finds the doubt behind a placeholder.

_begun_step: The steps that each attempt has begun and not saved. Limits count those that are running.
    token: The attempt.
    step: The step's name.
    error: What the step reported, with secrets masked. Null while it is running.

_revoked_lease: Attempts that have lost their tasks while their workers may still be at work, and so keep their slots.
    token: The attempt.
    ends_at: When its lease would have run out. From then on it has no slot.
    lease: The length of that lease.
    waits_for_itself: A limit held one of its steps while another of them had a slot of that limit.
_revoked_lease_ends: Finds a queue's attempts for a limit that is being set.

_wait: Each sleep or wait_for that has begun and has no checkpoint yet.
    step: The name under which it will be checkpointed.
    is_for_signal: True for wait_for, and false for sleep.
    since: When it began.
    until: When it ends. Null for a wait with no timeout.
    token: The attempt that last came to it.

_step_call: Each call of a step, sleep or wait that start_step was asked about. Its three times are ticks of _token.
    name: The name that the handler gave.
    number: Its place among the calls of that name when it was made, or a later number if that was taken.
    step: The name under which it is saved. The retries of a call within an attempt share one.
    suffix: The highest number that a step of this name had after its # when the call was made.
    arguments: A digest of its arguments.
    begun_at: When it was last told to run or wait.
    error: What it raised, masked, if it did.
    failed_at: When that error was reported. Null if the worker has said that it was not caught.
    went_on_to: The step that the handler went on to from the error. If it is set, the error is raised again.
    token: The attempt that last took it.
    place: The place of the call that took it.
    taken_by: A digest of the arguments of that call.
    alias: A digest of the arguments of the first call that took it by position.
    lent_at: When that was.
    is_strict: Position has proved a wrong guide to the calls of this name, so only arguments match.
    is_outdated: A step before it has been undone, so it stays done only for the same arguments.
    is_passed_over: A call that matched nothing was run as a new one while this had yet to be made again.
    is_held: A breaker or limit has told it to wait.
    mistaken_for: The place of a second call that lays claim to it, until suspend has failed the attempt.
_step_call_taken: Finds the calls that an attempt has taken, and those that it has not.
_step_call_of_step: Finds the calls of a step.
_step_call_unusual: Finds the calls that raised, were taken by position or were passed over.

_signal: Signals that no wait has taken yet.
    signal_id: Puts the signals of one name in order.
    name: The signal's name.
    payload: What it carries.
    sent_at: When it was sent.

# Queues and their settings

_queue: A queue. Queue 0 is the built-in one for alerts. _refresh_queue keeps a summary of the queue's settings in this
        row, so that a call can skip the tables that have nothing for it.
    name: The name that calls use.
    org: The organization of all its tasks. Null for a shared queue.
    site: The site of all its tasks, if they have one in common.
    kind: Where its work comes from, which is enqueue (tasks), a watched or attached table, or a sweep.
    owner: Who answers for tasks that name no owner.
    lease: The default length of a lease.
    deadline: The default time that a task is allowed. Null for no limit.
    handler: The SQL function that `work` runs for each task, if any.
    run_as: The login that may run its handlers or read its table.
    notify: Whether a task that becomes due wakes idle workers.
    channel: Where idle workers listen. Anyone can LISTEN, so the name is random. Null until a worker asks.
    policy: Its policy for failures of no particular step, class, org or site.
    has_narrow_policies: Some policy is for a step, class, org or site.
    has_rules: It has rows in _rule.
    has_pauses: It has rows in _pause, also for pauses that have ended.
    is_paused: All or part of it is paused now.
    breaker_id: One of its breakers, if it has any. The only one unless has_narrow_bindings.
    budget_id: The counter_id of one of its retry budgets, if it has any. The only one unless has_narrow_bindings.
    has_narrow_bindings: Some breaker or retry budget is for, or divided by, a step, org or site.
    has_breakers: It is behind a breaker.
    has_retry_budgets: It has a retry budget.
    is_gated: It has a pause, a breaker or a retry budget.
    has_limits: It is under a limit.
    has_gates: It has a gate of any kind, or a wait list that one has left.
    source_set_at: When it got its table or sweep, and so since when a first read or run has been awaited.
    waits: The waits after a task's first failures, before jitter. Null if a narrower policy or a pause has a say, or
        if failures spend no attempt.
_queue_served: Finds the queues whose table or handlers a login serves.

_policy: Retry policies. Field by field the most specific row wins, and a null field leaves it to wider rows. The key
        holds nulls, so logical replication identifies a row by all its columns.
    step: The step that it is for, or null for all.
    class: The class of error that it is for, or null for all.
    max_attempts: Tries in all, the first included.
    backoff: exponential, linear or fixed.
    delay: The first wait. For a sweep, the cooldown.
    factor: How much each exponential wait grows.
    max_delay: The longest wait.
    jitter: The share of a wait that may be cut off at random.
    max_age: How long a task may go on failing.
    spends_attempt: Whether a failure counts toward max_attempts.

_rule: Users' rules for classifying errors, which come before the built-in ones. A null condition is not tested.
    name: The rule's name.
    class: The class that it gives.
    pattern: A regular expression that the message must match.
    error_type: The exception's type that it requires.
    code: The error code that it requires.
    http_status: The HTTP status that it requires.
    priority: Among rules that are otherwise equal, the highest goes first.
    fingerprint: The cause that it requires.

_step: The SQL handlers of a queue's steps, which `work` runs.
    position: The order in which they run.
    step: The step's name.
    handler: The function's name.

_compensation: Which queue undoes each step.
    step: The step.
    undo_queue_id: The queue that gets its undo tasks.
_compensation_undo_queue: Finds the queues whose undos go to a queue.

_recovery: Which queue tries to fix a failure before a person is asked. Its key holds nulls, as in _policy.
    step: The step that it is for, or null for all.
    class: The class of error that it is for, or null for all.
    recovery_queue_id: The queue that gets the recovery tasks.
    on_success: What then becomes of the failed task, retry or resolve.
_recovery_queue: Finds the queues whose recoveries go to a queue.

_retention: How long polls keep things. A null leaves it to a wider row or the default.
    closed_tasks: From a task's closing until it is deleted.
    failures: From a failure until it is deleted, once its task has closed.
    runs: From a run's end until it is deleted.
    dead_letters: From a dead letter's last failure until it closes as wontfix.

# Incidents and stalls

_incident: The tasks of one queue and org that need a person for one cause.
    incident_id: The incident.
    site: The site of the task that opened it. An incident spans the sites of its org.
    owner: The owner of the task that opened it.
    task_id: The task that opened it.
    failure_seq: The seq of the failure that opened it.
    fingerprint: Its cause.
    level: Its escalation level, which is 2 at the first target and one more at each next.
    target: Who was last alerted. Null if the escalation policy names nobody.
    regression: An earlier incident of this cause had closed.
    opened_at: When it opened.
    escalated_at: When its target was last alerted.
    acknowledged_at: When it was acknowledged. Null if it was not, or if that has lapsed.
    acknowledged_by: Who acknowledged it.
    closed_at: When it was found to have no open task. Null while it is open.
    step: For a table's rows, the kind of job, since each kind has incidents of its own.
    target_position: The place of target in the escalation policy, as that was then.
    acknowledged_tasks: How many tasks it had when acknowledged. Ten times as many end the acknowledgement.
    has_halted: A redrive has halted since it was acknowledged.
    auto_redriven_at: When it last had its turn at an automatic redrive.
    auto_redrive_at: When a poll next considers it for an automatic redrive. Null for not until it changes.
    is_acknowledged_for_all: Whoever last acknowledged it may act for all orgs.
    folded_into: The incident of another org whose acknowledgement it took over, since one page stood for both.
    is_on_trial: The last of its tasks to be released were automatic canaries.
_incident_one_per_cause: Finds the open incident of a cause, and keeps a second from opening.
_incident_closed: Tells whether a cause has had an incident before.
_incident_ended: Pruning. Its odd condition keeps the planner from choosing it for a lookup by cause.
_incident_auto_redrive: Finds the incidents to consider for an automatic redrive.
_incident_folded: Finds the incidents that one which has closed stood for.
_incident_of_org: Finds an org's open incidents when its escalation policy changes.

_incident_task: The open tasks of each incident.
    incident_id: The incident, or 0 for tasks that wait for a poll to give them one.

_incident_alarm: When a poll is to check an incident. It checks no others, so whatever changes one adds a row here,
        which can neither wait nor conflict.
    incident_id: The incident.
    alarm_id: Keeps the alarms of one incident apart.
    check_at: When the check is due.
_incident_alarm_due: The poll's search for alarms that are due.

_page: What one reader is owed, or has been told, of one trouble. It lasts until the trouble is over and, if the reader
        was paged, its all-clear is delivered.
    page_id: The page.
    kind: The kind of its alerts, which is incident, breaker_opened, stalled or pause_reminder.
    trouble_id: The incident, circuit or stall.
    page_key: The identity of its cause, which other orgs' pages of that cause share.
    reader: Its target and, for the target owner, which owner.
    payload: The payload of its alert, kept so that the alert can be raised again.
    raised_at: When that payload was written.
    is_repeat: It is to be sent even if its reader has had a page of the cause.
    alert_id: The alert that carries it. Null once a review has seen that alert closed.
    owed_since: Since when it has needed a person and reached nobody. Null if it is delivered or muted.
    delivered_at: When it was delivered. Null before that, and while a repeat is owed.
    was_paged: It has been delivered at some time, at least in part, so its end calls for an all-clear.
    is_for_all_orgs: It went out as part of a page that stands for its cause in every org.
    tasks: For an incident, how many tasks that page counted.
    named_id: The incident that the page named.
    all_clear: The payload of its all-clear. Null until its trouble is known to be over.
    all_clear_id: The alert that carries the all-clear.
    is_held: Its all-clear was not sent, and waits until the cause is over in every org.
    check_at: When it is next compared with its trouble, unless something changes sooner.
_page_one_per_reader: Finds the pages of a trouble.
_page_of_cause: Finds the pages of a cause, in the order of their delivery.
_page_of_alert: Finds the page of an alert, and the pages that are not known to be delivered.
_page_of_all_clear: The same for all-clears.
_page_of_queue: Finds the pages that a change of escalation policy concerns.
_page_due: The search for pages that are due a review.

_escalation: Escalation policies. A null field leaves it to a wider row or the default.
    targets: Who is alerted, in order. Empty for no alerts at all.
    after: How long each target has to acknowledge before the next is alerted.
    acknowledged_for: How long an acknowledgement lasts.
    stalled_after: How long work may stand still before it raises an alert.

_stall: Stalls that have raised an alert and have not ended.
    stall_id: A primary key, since the natural one holds nulls.
    queue_id: The queue, or 0 for the poller itself.
    cause: backlog, sweep, failed_run, missing_run, table, running, deferred, pause, poller or skipped.
    noticed_at: When its alert was raised.

# Redrives

_redrive: A release of dead letters, which polls carry on as its canaries and its rate allow.
    redrive_id: The redrive.
    org: The organization of its tasks, if they have one in common.
    site: The site of its tasks, if they have one in common.
    state: releasing, until it has released all, a canary has failed (halted), or someone has cancelled it.
    canary: How many tasks must succeed before the rest go. Null for none.
    per_minute: How many it may release in a minute. Null for any number.
    started_at: When it began.
    started_by: Who began it.
    withheld: How many tasks it ended without releasing.
    within: Set only for an automatic redrive, which releases no task that first failed longer ago than this.
    has_passed: Its canaries have succeeded, so the tasks that it has released need not be read again.
    fingerprint: Set only for the redrive of an outage, whose cause it is. So are the columns below.
    step: For a table's rows, the kind of job.
    wave_at: When its latest wave of tasks began, or else when it did.
    safe_per_minute: The rate beyond which it grows slowly, since the provider or the workers managed no more.
    failing_orgs: The orgs that it passes over, since their tasks still fail.
    next_wait: How long after wave_at the cause is due its next canary.
_redrive_of_cause: Finds the last redrive of an outage.
_redrive_state: Finds the redrives to carry on, and those to prune.

_redriven: The tasks of each redrive.
    redrive_id: The redrive.
    released_at: When the task was released. Null while it is still dead.
    failures: The task's count of failures at its release. Any more happened under this redrive.
    checkpoints: The task's count of checkpoints at its release.
_redriven_order: Finds the next tasks to release, and counts those of the current minute.
_redriven_queued_once: Keeps a task from waiting in two redrives, and tells whether it waits in one.

_auto_redrive: Settings for redrives that start by themselves.
    enabled: False turns off automatic redrives, also those of outages.
    every: How often each open incident is tried.
    canary: How many tasks must succeed before the rest go.
    within: No task is redriven that first failed longer ago than this.

# Gates

_pause: Pauses. The row outlives its pause, because max_age counts from resumed_at.
    paused_at: When it began. Null once it has ended.
    resumed_at: When it last ended.
    reason: What the person who paused said.
_pause_held: Finds the pauses in force, without reading those that have ended.

_breaker: A circuit breaker's settings. Queues that give the same name share one.
    breaker_id: The breaker, which is also its counter_id in _call_count.
    name: Its name.
    failures: How many failures in a row open it.
    failure_rate: The share of failed calls that opens it.
    min_calls: How many calls there must be for failure_rate to count.
    sample_window: The time over which calls are counted.
    open_for: How long it holds work before it probes.
    probes: How many probes may be out at once.
    per: org, site or step for a circuit each. queue gives a table one circuit for all its kinds of job.

_breaker_binding: Puts a queue, or one of its steps, behind a breaker. Its key holds nulls, as in _policy.
    step: The step, or null for the start of each task.
    breaker_id: The breaker.
_breaker_binding_of_breaker: Finds the queues behind a breaker.

_call_count: Recent calls, for breakers and retry budgets. Each backend has rows of its own, so counting never waits. A
        crash empties the table, which only delays a breaker by a few calls. The low fillfactor has a page cleared of
        old row versions before their chain gets long.
    counter_id: The breaker or retry budget, or the negated id of a table's queue for its rows that never failed.
    partition_key: The org, site and step whose calls these are, as _partition_key spells them. Empty for all calls.
    bucket: The start of a tenth of the window.
    backend: The process id of the backend that counted.
    successes: Calls that succeeded.
    failures: Calls that failed.
    retries: Retries that were started, for a retry budget.
    success_tick: The value of _tick at the last success, or 0.
    failure_ticks: The values of _tick at the failures since, the latest first. It keeps 1,000, or the breaker's
        failures if that is more.
_counter_id: Numbers breakers, retry budgets and limits. The first two share _call_count, so their ids must differ.
_tick: Puts the calls of all backends in one order, so that failures in a row can be counted.

_circuit: An outage, from the opening of a breaker until its slow start is over. A closed breaker has no row unless it
        is forced.
    circuit_id: The outage. The next one gets a new id.
    breaker_id: The breaker.
    org: The organization that it holds, or null for all.
    opened_at: When it opened.
    probe_at: Nothing starts before this time. Infinity if it is forced.
    probe_ids: The tasks that were sent as probes. One counts only while it is still running.
    probed_at: When a probe was last sent.
    forced: What force_breaker set. Null if it follows the calls.
    opened_in: The transaction that opened it, so that a failure which is taken back can take back its outage.
    site: The site that it holds, or null for all.
    step: The step or kind of job that it holds, or null for all.
    credit: Starts that successes have earned. With none, only probes go.
    probes_sent: How often probes have been sent, which varies the choice of the next.
    streak: Failures in a row.
    next_hold: How long it will next hold work. Null for the breaker's open_for.
    has_answered: A call has succeeded since it opened.
    has_relapsed: A call has failed after that.
    troubled_at: When it last had trouble. The outage ends only after eight minutes without.
    is_announced: Its opening has raised an alert, and its closing not yet.
    repeated_unknowns: Tasks that failed as unknown twice although others succeed. From three, such errors are taken
        for bugs. Null once one such task has recovered.
    ceiling: How many starts the provider allows in a cycle, as learnt from its Retry-After. Null if unknown.
    cycle: The length of that cycle.
    cycle_at: When the current cycle began.
    cycle_starts: Starts in the current cycle.
    cycle_successes: Successes in the current cycle.
_circuit_one_per_partition: Finds the circuit of a breaker, org, site and step, and keeps a second from opening.

_circuit_event: Outcomes of calls that are yet to be applied to a circuit. A report only appends here, so it never
        waits for the circuit's row.
    event_id: The order in which to apply them.
    circuit_id: The circuit.
    reported_at: When the outcome was reported.
    calls: How many calls had this outcome.
    class: The class of their error. Null for successes.
    retry_after: How long the provider said to wait, if it did.
    follows_unknown: The task's previous failure was of class unknown.
    was_admitted: The circuit let the call through.
    is_polled: The work was a requeued row, so a round of the slow start takes a whole poll.
    is_swept: A run chose the work, and a run takes new rows in the order of their source.

_retry_budget: Caps a queue's retries in any minute.
    counter_id: Its id in _call_count.
    ratio: Retries allowed for each success.
    min_per_minute: Retries allowed besides those.
    generation: Raised by a claim when few retries are left. The write makes another claim under REPEATABLE READ fail,
        where it would have trusted an old count.

_limit: A rate or concurrency limit's settings. Queues that give the same name share one.
    limit_id: The limit.
    name: Its name.
    per: org, site or step if each has the whole limit to itself. Otherwise null.
    concurrency: How many tasks may run at once. Null for any number.
    rate: How many may start in any period. Null for any number.
    period: The time that rate is for.

_limit_recount: The limits that were set since the last poll. A claim that was uncommitted then may have taken no slot.
    limit_id: The limit.

_limit_binding: Puts a queue, or one of its steps, under a limit. Its key holds nulls, as in _policy.
    step: The step, or null for the start of each task.
    limit_id: The limit.
_limit_binding_of_limit: Finds the queues under a limit.

_limit_usage: What is using a limit. Whoever starts work under it locks this row, which keeps the count exact.
    limit_id: The limit.
    part: The scope or step whose share this is. Empty if the limit is not divided.
    started: How many starts there have been in all.
    task_ids: The tasks that were let through. One has a slot for each attempt that is still running its step.
    steps: The step of each of those, such as send#2, or null for a whole task.

_limit_start: When the recent starts under a rate limit were made.
    limit_id: The limit.
    part: As in _limit_usage.
    started_at: When one or more tasks started.
    place: How many starts there had been before.

_wait_list: A list of due tasks that one gate has turned away, kept where claims need not step over them. A gate can
        have several, so that nobody waits for the lock on one.
    wait_list_id: The list.
    gate: The gate.
    check_at: When a claim should next ask the gate.
_wait_list_due: A claim's search for lists to check.
_wait_list_of_gate: Finds a gate's lists, to join one or to wake them.

_blocked_task: The tasks in each wait list. An entry whose task has moved on is dropped when it is reached.
    wait_list_id: The list.
    due_since: When the task came due. The longest due leaves first.
_blocked_task_of_task: Finds the entries of a task that is being deleted.

# Watched and attached tables

_source: The table or view behind a queue. A watched table has only its name here, and the rest in _watch.
    schema_name: Its schema.
    table_name: Its name.
    last_oid: Its oid when registered, which only lets the trigger recognize the table after a rename.
    key_column: The column that identifies a row. Null for a watched table.
    org_column: The column with a row's organization, if any.
    status_column: For attach, the column with a row's status.
    failed_statuses: For attach, the statuses that mean failure.
    retry_status: For attach, the status that a requeue sets.
    done_statuses: For attach, the statuses that mean success.
    error_column: For attach, the column with a row's error, if any.
    title_column: For attach, the column with a row's title, if any.
    owner_column: For attach, the column with a row's owner, if any.
    site_column: For attach, the column with a row's site, if any.
    touch_columns: For attach, the columns that a requeue sets to the time.
    clear_columns: For attach, the columns that a requeue sets to their defaults.
    capture: For attach, whether the table has triggers.
    attempted_at_column: For a sweep, the column that is stamped when a row is handed out, if any.
    version_column: For a sweep, the column whose change makes a row new again, if any.
    order_column: For a sweep, the column by which rows go out. Null for the key.
_source_of_table: Finds the queues that follow a table.

_watch: The arguments of `watch`, with its preset's values filled in. Each *_from, *_when and *_since is SQL
        over a row of the table, and null if not used.
    preset: The job library whose preset was used, if any.
    given: The arguments that the caller gave, which outlive a change of the preset.
    search_path: The caller's search path, on which the expressions are evaluated.
    key_from: The columns, or the one expression, that identify a row.
    only_when: The row belongs to this queue.
    failed_when: The application has given up on the row.
    done_when: The row has succeeded.
    cancelled_when: The row is no longer wanted.
    runnable_when: A worker would claim the row. A row that it would claim, now or later, has not failed.
    unknown_when: Only from a preset. The row is in a state that the preset does not know.
    deleted_means: What a deleted row means: done or cancelled, or from a preset lost or resolved. Null for not known.
    failed_since: When the row failed.
    running_since: When the row began to run.
    stuck_after: How long a row may run before it counts as failed. Null for ever.
    error_from: The error's text.
    error_type_from: The exception's type.
    http_status_from: The HTTP status.
    traceback_from: The stack trace.
    title_from: The row's title.
    owner_from: The row's owner.
    org_from: The row's organization.
    site_from: The row's site.
    kind_from: The kind of job, which becomes the task's step.
    retry: False if the table is only observed, and never written.
    retry_set: The SET list that requeues a row.
    retry_function: A function of the key that requeues a row, in place of retry_set.
    retry_query: Only from a preset. A statement over {rows} that requeues them, in place of retry_set.
    deleted_from: Only from a preset. What the loss of the row {key} means, in place of deleted_means.

_read_state: How far the reads of a watched or attached table have got. A poll locks this row to have the table to
        itself.
    definition: A digest of what counted as a failure at the last read. Null before the first.
    wants_backfill: The next read is to adopt old failures as dead letters.
    began_at: When the table was first registered. A row that says it failed before then is an old failure.
    looked_at: When the table was last read or, before that, registered.
    read_xact: The transaction that did so.
    read_whole_at: When all its failed rows were last read.
    read_from: Every failure before this time has been seen. Null if each read must be of all failed rows.
    next_read_from: What read_from becomes once next_after has ended, since a row can commit long after its time.
    next_after: A transaction that must have ended by then, with all before it.
    to_review: The tasks whose rows a read said to check. Null once all have been checked.
    reviewed: How many of them have been checked.
    buckets_at_once: How many of the 1,024 buckets of keys one part of a read covers. Null until a read is cut off.
    parts_read: The parts of the read that is under way, added up and without their rows.
    spent_twins: Hashes of what the vanished rows said that those parts have paired with listed ones.
    are_rows_back: Those parts have found rows again that had been out of sight.
    failed_rows: How many failed rows the table had.
    keyless_rows: How many of them cannot be followed, since their key is empty or has a null in it.
    rows_read: How many rows the last read went through.
    horizon: Every transaction before this one had ended when the last whole read began.
    first_horizon: The transaction that first registered the table.
    files: The files that held the table's rows then. A TRUNCATE or a new partition shows as another file.
    column_types: The types of the key and of the time of failure then. See _signature_of.
    signature_basis: A digest of the columns that the stored signatures were made from.
    time_zone: The time zone of the session that registered the table.
    has_local_times: The table's times have no zone, and so may be UTC or local.
    shared_keys: How many keys belong to more than one failed row.
    inspected_at: When _inspect_table last ran.
    row_security: A digest of the row policies that applied to the poller at the first inspection.
    caution: What the last inspection found amiss, if anything. The table is followed all the same.
    is_retry_status_assumed: The caller of attach did not give a retry_status.
    lost_at: When recently requeued rows vanished, where that may or may not mean a success.
    done_keys: Hashes of the keys of the newest rows that were done at the last count, and 0 if it read them all.
    deleted_rows: The table's count of deletions at that count, where a success deletes its row.
    is_proven: A worker has taken a requeued row, so the trial is over.
    trial_since: When the oldest row on trial was requeued, or the last hold ended if later. Infinity during a hold.
    held_since: Since when requeues have been held because no worker took those on trial.
    problem: What the last poll found wrong with the table, if anything.
    is_usable: False if the table is no longer as registered, so that its rows can be neither read nor requeued.
    advice: The CREATE INDEX that would make reads cheap. Null if they are.

_known_row: The rows with a failure that has been dealt with, by being counted or left alone as an old one. It outlives
        the row's task, so that neither retention nor an upgrade makes an old failure look new.
    key: The row's key, as in _task_key.
    org: The organization, or empty for none.
    row_time: When the row says that it failed or began to run, if it does. A later time is another failure.
    seen_as: What has become of the row. known_rows.sql lists the values.
    left_at: When it was last seen failed, or when its task learned what became of it.
    signature: What the row said when it failed.
    was_inserted: The trigger saw it arrive already failed, as the rows of a reload do.
    spent_attempts: The attempts that its task had spent when the row left.
    failing_since: When that task began to fail.
    is_stuck: It was counted as stuck and has not been requeued, so a failure in it is the end of that same try.
_known_row_seen: Lists a queue's failed rows, and those that left long ago. Its condition is always true, and keeps a
        lookup by key from choosing it.

_trial_row: The rows that were requeued in a queue of which no worker has yet been seen to take one.
    task_id: The row's task.
    requeued_at: When the row was requeued.
    former_values: The values that the requeue overwrote, as texts by column. Null after a retry_function.
    column_hashes: A hash of each column as the requeue left it, by the column's name and type.
_trial_row_age: Lists a queue's rows on trial, oldest first.

_pending_failure: Failures that have been seen in a table and not yet counted against a task.
    pending_id: The order in which they were seen.
    key: The row's key.
    origin: capture from the trigger. From a read of the table, read, backfill, or uncertain if it may be an old one.
    xact: For a capture, the transaction that failed the row.
    since: The row failed no earlier than this.
    details: What the row says. Only the trigger brings this; for the others the row has yet to be read.
    signature: What the row said when it was seen.
    successes: For a success that the trigger put off, how many rows it stands for. Null for a failure.
    is_insert: For a capture, the row was inserted already failed.
    spent_attempts: The attempts that the same job spent under an earlier task, if it left and came back.
    is_superseded: As in _call.
_pending_failure_order: Lists a queue's captured failures, or its others, oldest first.

# Sweeps

_run: A run of a sweep, or one that log_run_stats recorded for some other job.
    run_id: The run.
    queue_id: The sweep. For a logged run, the queue of the job's name, or null.
    job: The name of the sweep or job.
    environment: The caller's label for where it ran.
    status: running, and then how it ended.
    started_at: When it began.
    active_at: Its last sign of life. A run that is silent for long is abandoned.
    finished_at: When it ended.
    ends_at: When its time limit stops it handing out items. Null for never.
    budget: The most that it may spend. Null for any amount.
    item_cost: The caller's estimate for one item, or 0 for none.
    succeeded: Attempts that succeeded.
    failed: Attempts that failed.
    skipped_budget: Rows left over for want of budget.
    cost: What it has spent.
    counters: The caller's own counts, by name.
    stop_reason: Why it gets no items, as in the view run_stats. Null if nothing has cut it short.
    holds_until: After an auth or quota failure, until when no run of this sweep and org gets items.
    pass: Which rows it is handing out. It goes through new, due and cooled, in that order.
    bookmark: How far this pass has read, as the last row's order value and key. Null at the start.
    resumes_at: When a run that a gate or a rate limit has stopped may get items again.
    held_since: Since when every call of next_items has been told to come back.
    held_by: The id of the gate that last stopped it.
    has_seen_the_start: Null unless the last call of next_items ran out of time with no item. Then, whether its search
        had been to the top of the source.
    counted_to: If that call ran out of time while it counted skipped_budget, the bookmark of the last row counted.
    refusals: How often its provider has said to slow down since its last success.
    waits_until: Until when the runs of this sweep and org obey that.
    highest_cost: The most that one of its items is known to have cost.
    setup_cost: The part of cost that was spent before its first item.
    assumed_cost: The part of cost that was charged by estimate, for items that reported none.
    other_priced: How many attempts reported a cost and neither succeeded nor failed. They count in the mean cost.
    has_overspent: One of its charges took spending past a cap.
    trouble: If its items all failed and no incident says so, that in words. Null again once a later run has a success.
_run_in_trouble: Finds the runs that are a stall.
_run_finished: Finds a sweep's unfinished runs, its latest ones, and those to prune.
_run_holding: Tells whether a sweep is on hold.
_run_waiting: Tells whether a sweep is waiting out a rate limit.

_run_history: When a sweep's runs have started, which outlasts the runs. Runs that start at the same moment may each
        write a row, so as not to wait, and a reader adds up the rows of an org.
    history_id: A primary key, since there is no natural one.
    first_at: When the first run started.
    last_at: When the latest run started.
    gaps: The longest time from one start in the org to the next, for each of the last 30 days that had a run, newest
        first. The org's row with the latest start has the current list.
    breaks: The same for the times that were long enough to be a stall, which `gaps` leaves out.
    runs: How many have started.
    days: On how many days, in UTC.
_run_history_of_org: Finds the history of a sweep, or of one of its orgs.

_swept_row: What a sweep's pruned task said of its row, so that a cooldown or a wontfix outlasts the task.
    task_id: The task. A later task of the row overrules it.
    run_id: The run that last handed it out.
    closed_at: When it closed.
    missing_since: Since when a wontfix row has not been in the source. Null while it is there.
    state: The state in which it closed.
    org: The organization, or empty for none.
    key: The row's key, as in _task_key.
    version: The version of the row that it dealt with.
    unreported_steps: The steps that it left done, in words, if a person must hear of them before the row starts again.

_cooled_row: The rows whose cooldown is over, listed once for each run so that the longest waiting go first.
    run_id: The run.
    place: When the row's cooldown began, in microseconds since 1970, and then its place in the source.
    key: The row's key.

_version_check: Items of a sweep with a version_column that are still out, or whose rows have not been read since. Until
        then, a change of version is taken for the job's own write.
    org: The organization, or empty for none.

_budget: Caps on what all runs of a sweep may spend.
    per: The length of the period.
    amount: The most that may be spent in any such period.
    time_zone: The zone whose calendar the periods follow. Null for a rolling period.
    calendar_period: With a time_zone, the period as it was given, in which a month is not 30 days.

_spend: What each run spent in each minute, for the caps in _budget.
    run_id: The run.
    minute: The start of the minute.
    last_at: When it last spent in that minute.
    amount: What it spent.

_pending_charge: Charges for leased items that were cancelled or compensated, not yet added to _run and _spend.
    run_id: The run that had leased the item.
    charge_id: The charge.
    charged_at: When the item was stopped.
    amount: What the run had reserved for it.
    failed: How many failed attempts it adds to the run.

_lifted_hold: Runs whose holds_until and waits_until no longer count, because of a resume or a redrive.
    run_id: The run.
    lift_id: Lets two transactions lift one hold without waiting for each other.

# Access

_grant: Who has which role where. The GRANTs on the schema are derived from this table and _gateway.
    principal: The name of a database role, or of a gateway's user.
    is_role: Whether it is a database role. One kind never passes for the other.
    rank: 1 for viewer, 2 for worker, 3 for operator and 4 for admin.
    expires_at: When the grant ends. Null for never.
_grant_everywhere: The quick check for a role that has a lasting grant on everything.
_grant_of_scope: Finds the roles that may work on a task's org and site.

_dashboard: Where the web page is. It has one row at most.
    is_only_row: Always true, which allows one row.
    url: Its address, with no slash at the end.

_route: Where deliver_alerts posts pages. Only pg_mend's owner may read it.
    target: The name of a target or an owner, in lower case and with `_` for punctuation, or `default`.
    url: The webhook's address, which is a secret.
    format: `slack`, `discord`, `telegram`, `pagerduty` or `json`.

_request: The leased alerts that pg_net is to send. A crash empties it, as it does pg_net's own tables.
    task_id: The alert.
    token: Its lease.
    request_id: The id that net.http_post gave. The alerts of one message share it.
    route: The name of the route that it took.
    sent_at: When it was handed to pg_net.

_gateway: Logins that are trusted to name their end user in request.jwt.claims.
    login: The gateway's login.
    roles: The database roles that it switches to, which get GRANTs but no access of their own.

_audit: The audit log. A trigger refuses every change but an insert.
    audit_id: The entry.
    acted_at: When it was done.
    actor: The gateway's user, or else the database role.
    login: The session's login.
    action: What was done, usually as the name of the function.
    queue: The queue's name, which outlives the queue. Null if the action was on none.
    org: The organization that was acted on. Null for none, or all.
    site: The site that was acted on. Null for none, or all.
    task_ids: The tasks that were acted on, if any.
    incident_id: Their incident, if any.
    reason: What the caller gave as the reason.
    detail: The call's other arguments.
_audit_tasks: Finds the entries about a task, for `explain`.
_audit_of_incident: Finds the entries about an incident, for `incident`.

# The poller and the error cache

_poller: When each login last called `poll` or `work`.
    login: The login.
    job: poll or work.
    scopes: Where it had the worker role then.
    seen_at: When it last called.
    stalls_sought_at: When its polls last searched all queues for stalls.
    stalls_sought_from: The queue at which that search goes on, if it is unfinished.
    alerts_read_at: Its polls have seen the alerts that closed before this time.
    phases: The `_poll_phase` fields that its next poll starts from, by name and queue, for the phases that are slow,
        failed or were passed over.
    skipped: What its last poll had to skip, in words. Null for nothing.
    skipping_since: Since when every one of its polls has skipped something.
    sequence_marks: The highest value that it has seen of each sequence, by name. Logical replication copies this row
        and no sequence, so a sequence that is below its mark was left behind.

_error_cache: A sample of recent errors that hold no secret. One that is found here skips masking and the built-in
        rules. An upgrade empties it.
    cache_key: The error's type, code, status, traceback's digest and message, with its ids made alike.
    expires_at: When a poll may delete it.
    error_id: Lets two rows have one cache_key, so that adding one never waits.
    class: The class that the built-in rules give it.
    rule: The rule that gave the class, if any did.
    fingerprint: Its fingerprint. Null if that depends on its ids.
_error_cache_age: The poll's search for entries to delete.

# Types on the path of a failure

_report: One failure on its way into _fail, as _error has masked and cut it.
    message, error_type, code, http_status, traceback: As in _failure.
    retry_after: How long the provider said to wait, if it did.
    class: The class that the caller gave. Null leaves it to the rules.
    step: The step that the caller named, if any.
    cost: What the attempt cost, if given.
    origin: Null for a worker's own report. For a table's row, capture, read, report, or amendment when a report
        replaces a capture. lease for an expired lease. Any other stops the task without spending an attempt,
        and becomes its stop_reason.
    failed_at: When it happened, if that was before it was reported.
    cached: What the built-in rules make of it, if _error_cache knew.
    is_superseded: As in _call.
    fingerprint: Its fingerprint, if _error_cache knew.

_parsed_error: What _parse_error makes of an error. Its class, fingerprint and headline all come from this.
    message: The error that was raised last, without frames.
    root_cause: The error at the root of the chain, if that is another.
    wording: The words of the whole chain, without anything that the user supplied.
    outer_wording: The same for the error that was raised last.
    root_wording: The same for the root cause.
    names: The quoted names of what broke, such as columns. They tell faults apart, but say nothing of the class.

_classification: An error's class, and where it came from.
    class: The class.
    rule: The rule that gave it, if any did.

_ranked_rule: A built-in rule that matches an error.
    rank: The lowest wins. See _index_rules.
    class: The class that it gives.
    rule: Its name.

_decision: What _decide made of one failure, for _record to write.
    report: The failure.
    failed_at, max_attempts, spent, class, rule, step, pairing, after_success: For the new row of _failure.
    failed_attempt: The number of the attempt that failed.
    state, stop_reason, attempt, free_failures, failing_since, stale_at: The task's new value.
    retry_at: When the retry is due. Null if there is none.
    is_own: True when an auth or quota failure is taken for this task's own, and not one that all share.

_pairing: A row's failure can arrive twice, from the table and from report_failure. The first is stored with this, so
        that the second counts as the same attempt.
    origin: Which came first, capture or report.
    xact: Its transaction.
    former_state: The task's state before, in case the failure has to be decided again.
    probing: The task's probing before, for the same reason.

# Types for queues and gates

_scope: The org and site that a call acts on.

_queue_kind: All that the lower layers know of a queue's kind. See _kind.
    leases: Work goes out on a lease. Otherwise a poll requeues its row.
    has_runs: Work goes out only during a run, which is charged for it.
    policy: The default policy.
    described_as, work_comes_from, due_task_is: Words for messages.

_call: One use of a dependency, for breakers and retry budgets to count.
    step: The step or kind of job that made it, if any.
    class: The class of its error. Null for a success.
    probing: The circuit that let it through, if any.
    retry_after, follows_unknown: As in _circuit_event.
    is_superseded: The failure was seen late, and a later call has already succeeded.
    is_credited: As in _task.

_gate: One gate, as it stands before some task.
    kind: pause, circuit, limit or budget.
    id: The id of the circuit or limit, or else of the queue.
    part: The scope of a pause or retry budget, or the part of a limit.
    step: The step that it stands before. Null for the start of the task.
    is_wide: It stands before every task of the queue, and so needs no wait list there.

_capacity: How many tasks may start at a gate.
    slots: The number. Null for any.
    opens_at: If that is fewer than wanted, the first time worth asking again.
    is_probing: Those that start will be a circuit's probes.
    gate: The gate that gave this answer.

# Types for tables and sweeps

_table: A watched or attached table, with the pieces of SQL that every statement over it is made of.
    queue: The queue's name.
    source, read_state: Its row of the table of that name.
    watch: Its row of _watch, or for an attached table one made from its source.
    relation: The table.
    key_parts: The key's columns, quoted, or else its one expression.
    key_types: The type of each.
    is_unique: No two rows can have one key.
    key: SQL for a row's key, as text.
    org: SQL for a row's organization.
    is_failed: SQL for whether a row has failed.
    is_stuck: SQL for whether a row has run for too long.
    row_time: SQL for when a row failed or began to run.
    is_runnable: SQL for whether a worker would claim a row, now or later. Null if that is not known.
    has_local_times: As in _read_state.

_amended_watch: A watch as a call of `watch` leaves it.
    watch: Its new row.
    note: What its preset has to say to the caller, if anything.

_row: A row of an attached table, as the trigger reads it.
    key, status, message, title, owner, org, site: The text of the column that _source names for it.

_row_details: What a failed row says.
    row_time: When it failed or began to run, if it says.
    is_stuck: It has not failed, but has run for too long.
    message, error_type, http_status, traceback: As in _failure.
    title, owner: As in _task.
    kind: The kind of job.

_row_keys: Rows for a function with the caller's rights to look up. The arrays run parallel.
    task_ids: The task of each row, or the id of its pending failure.
    keys: The key of each.
    orgs: The organization of each.

_signature: What a failed row says, in few bytes. See _signature_of.
    error_hash: A hash of its error, or null if it has none.
    attempts: Its own count of attempts, if it has one.
    time_hash: A hash of the times at which it was made and run, if it has any.
    content_hash: A hash of the rest, without its key.
    basis: A hash of the names and types of the columns behind the first three.

_row_facts: The evidence on whether a listed row's failure is a new one.
    signature: What the row says. Null for a stuck row.
    is_stuck: It has not failed, but has run for too long.
    is_rewritten: It was written since the last read. Null where the table cannot tell.
    is_in_new_file: It is in a file that the last read did not see. Null where the table cannot tell.
    copies: How many failed rows have its key.

_listing: The failed rows that one read of a table found. The arrays run parallel, and one that would say nothing is
        null.
    keys: The key of each row.
    orgs: The organization of each.
    sites: The site of each.
    row_times: When each failed or began to run.
    facts: What more is known of each. Null for a row that has not been written since the last read.
    is_first: The table is being registered, so every failure in it is an old one.
    is_baseline: No earlier read went by this definition of a failure and these column types.
    is_signed: Every row has its facts.
    is_empty: It is a baseline, and the table has no rows at all.
    is_whole: These are all the failed rows, and not only the recent ones.
    is_unique: No two rows can have one key.
    definition, keyless_rows, rows_read, advice, files, column_types: As in _read_state.
    signature_basis, has_local_times, shared_keys, failed_rows: As in _read_state.
    listed_at: When the read began.
    began_at: The same by the server's clock, which tests do not move.
    buckets: The buckets of keys that it is limited to, if it is one part of a read.
    all_keys: In a part, the keys of the failed rows of all buckets.
    all_orgs: The organization of each of those.
    horizon: Every transaction before this one had ended when the read began.

_finding: Tasks or pending failures whose rows were all found in one state.
    finding: The state. _visit_rows lists the values.
    ids: The ids of the tasks or pending failures.
    details: What the row of each says.

_item: A row of a sweep's source.
    key: Its key, as text.
    version: Its version_column, as text.
    attempted_at: Its attempted_at_column.
    sort_value: Its order_column as text, or its place in _cooled_row.

_run_position: Where a run stands at the start of next_items.
    source: The sweep's row of _source.
    pass, bookmark: As in _run.
    wanted: How many items it may have now.
    is_capped: Those would use up a budget.
    skipped: The run's skipped_budget.
    has_seen_the_start, counted_to: As in _run.

_ended_item_list: Items of _version_check whose attempts are over. The arrays run parallel.
    source: The sweep's row of _source.
    task_ids: The task of each item.
    keys: The key of each.

# Types for polls and advice

_poll_phase: One phase of a poll.
    name: The name of a maintenance job, or read, ingest or requeue for a table.
    queue: The table's queue. Null for a maintenance job.
    batch: How many rows its next batch may take.
    done: How many rows its batches have been allowed so far.
    waits: For how many polls it has had no turn.
    is_slow: It took long, and a smaller batch would not help.
    problem: The action that reported the error of its last batch, if that failed.
    cut_offs: How many of its batches in a row statement_timeout has cut off.
    cut_off_at: When the last of those was.

_poll_progress: What a poll has done so far.
    counts: The rows of its report.
    ran: Each phase as it stood after each of its batches.
    unfinished: The phases that were stopped with work left, or not begun.
    requeued: How many tasks the requeues of all tables have dealt with.
    was_cut_off: statement_timeout has struck.

_action_count: A row of a poll's report.
    action: What was done.
    tasks: To how many tasks, incidents or runs.

_retention_rule: Which rows one pass of pruning may delete.
    callers_scopes: Where the poller has the worker role.
    keep: The length of time that this pass is for, as text.
    keeps: An object from each scope of the queue to the length that it has chosen.

_stall_report: A stall that exists now.
    cause: As in _stall.
    since: When the work stopped moving.
    task_id: One of the tasks, for a person to ask about.
    detail: The stall in words.

_cause_history: How one task fared with one cause.
    first_at: Its first failure of that cause.
    last_at: Its last.
    failures: How many there were.
    attempt: The attempt that failed last.
    max_attempts: What the policy allowed then.
    given_up: How often the cause left it with no retry.
    got_past: It succeeded, saved a step, or went on to fail in another way.
    succeeded_at: When it succeeded. Null unless it did so with no other failure since, and with no recovery.

_advice: A row of `advise`, and the causes that it applies to.
    finding, evidence, statement: As in the public type advice.
    fingerprints: The causes.
$outline$;
    line text;
    names text[];
    explanation text;
    relation regclass;
    explained regclass[];
    explained_columns text[];
    shared jsonb := '{}';
    target text;
begin
    foreach line in array string_to_array(replace(outline, e'\n        ', ' '), e'\n') loop
        continue when line = '' or starts_with(line, '#');
        names := string_to_array(btrim(split_part(line, ': ', 1)), ', ');
        explanation := substr(line, strpos(line, ': ') + 2);
        if starts_with(line, '_') then
            relation := format('mend.%I', names[1]);
            explained := explained || relation;
            execute format('comment on %s %s is %L', (
                select case relkind when 'r' then 'table' when 'i' then 'index' when 'S' then 'sequence' else 'type' end
                from pg_catalog.pg_class where oid = relation
            ), relation, explanation);
        elsif relation is null then
            shared := shared || jsonb_build_object(names[1], explanation);
        else
            foreach target in array names loop
                execute format('comment on column %s.%I is %L', relation, target, explanation);
                explained_columns := explained_columns || format('%s.%I', relation, target);
            end loop;
        end if;
    end loop;

    -- What the outline leaves out: the shared columns, the indexes of keys, and the sequences of identity columns.
    for target, explanation in
        select format('column %s.%I', a.attrelid::regclass, a.attname), shared ->> a.attname
        from pg_catalog.pg_attribute a join pg_catalog.pg_class c on c.oid = a.attrelid
        where c.oid = any (explained) and c.relkind in ('r', 'c') and shared ? a.attname
            and format('%s.%I', a.attrelid::regclass, a.attname) <> all (explained_columns)
        union all
        select 'index ' || k.conindid::regclass, 'Finds a row by this key, and keeps the key unique.'
        from pg_catalog.pg_constraint k
        where k.conrelid = any (explained) and k.contype in ('p', 'u') and k.conindid <> all (explained)
        union all
        select 'sequence ' || pg_get_serial_sequence(a.attrelid::regclass::text, a.attname),
            format('Numbers the rows of %s.', a.attrelid::regclass)
        from pg_catalog.pg_attribute a where a.attrelid = any (explained) and a.attidentity <> ''
    loop
        execute format('comment on %s is %L', target, explanation);
    end loop;
end;
$$;
