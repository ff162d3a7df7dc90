-- Today's private tables and types, for reading. `make docs` writes this file from the catalog of a fresh install, with
-- the explanations of sql/comments.sql. It does not install pg_mend and cannot be run; sql/migrations makes the tables,
-- and docs/reference.md has the public views and types.
--
-- A _queue has tasks, and a task is one row of _task from start to finish. Each failure adds a row to _failure, and
-- each step that is done a row to _checkpoint. Tasks that need a person are grouped by cause in an _incident, and a
-- _redrive gives them another try. Alerts, undos and recoveries are tasks too. A gate can keep a due task from
-- starting: a _pause, the _circuit of a _breaker, a _limit or a _retry_budget. Work is enqueued, or comes from the
-- user's table that _source names: either its failed rows, or all its rows, which a sweep hands out in a _run.
--
-- A setting is a row for a queue and a scope, which is everything, an org or a site. Where `scope` is part of a replica
-- identity it is an ordinary column, since PostgreSQL 18 refuses a generated one there. Durations are stored as hours,
-- minutes and seconds, so that adding one ignores the time zone. Roles, tables and functions are stored by name,
-- because an oid does not survive a restore. Every table has a row policy, from sql/row_policies.sql. "Written by"
-- names files of functions/, and leaves out cascades.
--
-- These columns mean the same wherever they have no comment:
--   queue_id  The queue.
--   task_id   The task.
--   org       The organization. Null means none for work, and all for a setting or a grant.
--   site      The site. Null means none for work, and all for a setting or a grant.
--   scope     org and site as one value that can be indexed, with chr(31) before the site. Empty means everywhere.

-- =====================================================================================================================
-- Tasks
-- =====================================================================================================================

-- A unit of work, from start to finish. _violations lists its legal changes of state and what always holds of it. It
-- has no foreign key, which would cost more than the insert, so a poll deletes the tasks of a dropped queue. Each write
-- opens every index of the table, so what finds only some tasks is in side tables.
-- Written by 4_store/delete.sql, 4_store/details.sql, 4_store/insert.sql, 4_store/leases.sql, 4_store/outcomes.sql,
-- 4_store/steps.sql, 5_engine/circuits.sql, 5_engine/close.sql, 5_engine/compensation.sql, 5_engine/progress.sql,
-- 5_engine/spending.sql, 6_sweeps/half_done.sql, 6_tables/compare.sql, 6_tables/requeue.sql, 6_tasks/steps.sql,
-- 6_tasks/waits.sql, 7_operate/redrive_release.sql.
create table mend._task (
    task_id bigint not null generated always as identity,
    queue_id bigint not null,
    -- When it is next due. While it runs, the end of its lease, or for a requeued row its stale_at or else infinity.
    -- Infinity while it is blocked. Null while it is dead or waits for a child.
    run_at timestamptz,
    -- When it was made.
    created_at timestamptz not null,
    -- Attempts spent since its last checkpoint or redrive.
    attempt integer not null default 0,
    -- Failures that spent no attempt, since its last checkpoint or redrive.
    free_failures integer not null default 0,
    -- How many failures it has had, and so the seq of the last.
    failures integer not null default 0,
    -- How many checkpoints it has had, and so the seq of the last.
    checkpoints integer not null default 0,
    -- Open as waiting, running, recovering, compensating or dead. Closed as succeeded, resolved, wontfix or cancelled.
    state text not null default 'waiting',
    org text,
    site text,
    -- The user's name for the work, or the key of its row. Null if it has none.
    key text,
    -- Proof of the current lease, which every report must show. Null while it has no lease.
    token bigint,
    -- The length of its latest lease. Null if it was never leased.
    lease interval,
    -- The name that its latest claim gave, if any.
    worker text,
    -- When it closed. Null while it is open.
    closed_at timestamptz,
    -- When max_age began to run, which is its first failure since a checkpoint or redrive.
    failing_since timestamptz,
    -- When the watchdog checks its max_age. Null for never.
    stale_at timestamptz,
    -- The class of its last failure. Null before the first, and after a redrive or recovery.
    class text,
    -- Its incident, if any. 0 while it waits for a poll to give it one.
    incident_id bigint,
    -- The time that it is allowed, kept so that a redrive can start that afresh.
    deadline interval,
    -- When it is cut off. Null if no deadline binds it now.
    deadline_at timestamptz,
    -- When to alert that its deadline is near. Null once that is done.
    warn_at timestamptz,
    -- The step that was begun and has no checkpoint. It outlives the attempt.
    begun_step text,
    -- Why retrying stopped, as exhausted, permanent, stale, deadline, operator, cancelled, observed, uncertain,
    -- not_taken, row_deleted, row_changed, row_left, unstorable or in_doubt. With needs_help, retrying goes on while an
    -- incident or a recovery seeks a fix.
    stop_reason text,
    -- The circuit that let this attempt through, if any.
    probing bigint,
    -- For an undo, a recovery or a placeholder dead letter, the task that it serves.
    parent_id bigint,
    -- The undo or recovery that it waits for. It has one at a time.
    child_id bigint,
    -- What its recovery's success means, retry or resolve. While this is set it gets no second recovery.
    on_recovery text,
    -- In a sweep, the run that last handed it out.
    run_id bigint,
    -- A line that describes it to people.
    title text,
    -- Who answers for it. Null for the queue's owner.
    owner text,
    -- Why it closed, or what else a person should know of it.
    note text,
    -- What its attempts have cost in all, in the user's unit.
    cost numeric,
    -- Its input. The row of a table or a sweep is never copied here.
    payload jsonb,
    -- What it succeeded with.
    result jsonb,
    -- The step that this attempt is in, as breakers and limits name it. For a table's row, the kind of job.
    step text,
    -- When its row was requeued, until that try fails.
    awaited_since timestamptz,
    -- While it is blocked, when it came due.
    due_since timestamptz,
    -- An object from a step's name to how often it has been undone, which changes its idempotency key.
    undos jsonb,
    -- This attempt has saved a step that counted as its success in a slow start. Means nothing unless probing is set.
    is_credited boolean,
    -- Finds a task by its id.
    primary key (task_id)
);

-- Claims. One scan finds due retries and expired leases. Tasks with no run_at come last.
create index _task_due on mend._task (queue_id, run_at, task_id) where closed_at is null;

-- The watchdog's search for ended leases, deadlines and max_age. The expression is that of _alarm_at.
create index _task_alarm on mend._task (queue_id, least(case when token is null then stale_at else run_at end, warn_at,
    deadline_at)) where least(case when token is null then stale_at else run_at end, warn_at, deadline_at) is not null;

-- Pruning, and the search for a queue's latest successes.
create index _task_closed on mend._task (queue_id, closed_at) where closed_at is not null;

-- A tenant's dashboard. Its keys are nearly all equal, and deduplicating them slowed deletes.
create index _task_failing on mend._task (org, queue_id) with (deduplicate_items=off) where org is not null and
    failures > 0 and closed_at is null;

-- Numbers leases, so that no token is ever used twice.
create sequence mend._token;

-- The tasks of each key, of which one at most is open. This is a table because an insert into a unique index waits for
-- any uncommitted update of the row that it conflicts with. With such an index on _task, an enqueue of a key would wait
-- behind every claim or report of that key's task. Claims do not write here, so an enqueue waits only for a transaction
-- that makes or closes the task.
-- Written by 4_store/delete.sql, 4_store/keys.sql, 4_store/outcomes.sql.
create table mend._task_key (
    queue_id bigint not null,
    task_id bigint not null,
    -- The task's id once it has closed. Until then the largest bigint, so that a second open task conflicts.
    place bigint not null default '9223372036854775807',
    -- The organization, or empty for none.
    org text collate "C" not null,
    -- The task's key. One of over 1,024 bytes is shortened with a digest.
    key text collate "C" not null,
    -- In a sweep, the version of the row that the task has dealt with.
    version text,
    -- Finds the latest task of a key. The key comes first, so that no plan reads a whole queue to find one.
    primary key (key, org, queue_id, place)
);

-- The history, with a row for each failure. Its text has been masked and cut.
-- Written by 4_store/delete.sql, 4_store/outcomes.sql, 6_tables/ingest.sql.
create table mend._failure (
    task_id bigint not null,
    queue_id bigint not null,
    -- When it happened.
    failed_at timestamptz not null,
    -- Its place among the task's failures, from 1.
    seq integer not null,
    -- The number of the attempt that failed.
    attempt integer not null,
    -- What the policy allowed at the time.
    max_attempts integer not null,
    -- Whether it spent an attempt.
    spent boolean not null,
    org text,
    site text,
    -- The class of the error.
    class text not null,
    -- The rule that gave the class, if any did.
    rule text,
    -- The error's text.
    message text,
    -- When the retry was due. Null if there was none.
    retry_at timestamptz,
    -- The step or kind of job that failed, if any.
    step text,
    -- The exception's type, if given.
    error_type text,
    -- The error's code, if given.
    code text,
    -- The HTTP status, if given.
    http_status integer,
    -- The stack trace, if any.
    traceback text,
    -- For a table's row, set while only one of the table and report_failure has given this failure.
    pairing mend._pairing,
    -- For a task's first auth or quota failure, a name for the success that it followed. The prefix "shared" says that
    -- it was taken for a fault of all tasks. See _attribute_fault.
    after_success text,
    -- Equal for failures with one cause. Null until a poll fills it in, since that would slow each failure.
    fingerprint text,
    -- It was recorded by a release that revived nothing by default, so a task that died of it is left for a person.
    -- Null otherwise.
    predates_auto_redrive boolean,
    primary key (task_id, seq, queue_id)
);

-- Counting and pruning a queue's failures by age.
create index _failure_time on mend._failure (queue_id, failed_at);

-- Counts the tasks that have failed since one success.
create index _failure_after_success on mend._failure (after_success) where after_success is not null;

-- The poll's search for fingerprints to fill in.
create index _failure_no_fingerprint on mend._failure (queue_id) where fingerprint is null;

-- Tasks whose lease expired. Each may have killed its worker, so it is retried apart from others.
-- Written by 4_store/delete.sql, 5_engine/admit.sql, 5_engine/watchdog.sql.
create table mend._crash_suspect (
    task_id bigint not null,
    queue_id bigint not null,
    -- The task's count of failures then. A later failure, which its worker lived to report, clears it.
    failures integer not null,
    -- The worker of its latest lease as a suspect. Null until it has had one.
    worker text,
    -- The token of that lease.
    token bigint,
    primary key (task_id)
);

-- Tells each claim whether its queue has any suspect.
create index _crash_suspect_queue on mend._crash_suspect (queue_id, task_id);

-- Tells a claim whether its worker is running a suspect already.
create index _crash_suspect_worker on mend._crash_suspect (worker) where worker is not null;

-- Leases that were renewed while another transaction had their task locked. It is read before a lease is expired, and
-- the next such renewal deletes the rows that have ended.
-- Written by 4_store/leases.sql.
create table mend._pending_renewal (
    -- The token of the lease.
    token bigint not null,
    -- When the lease ends, unless the task's row says later.
    ends_at timestamptz not null,
    primary key (token)
);

-- Tasks that a worker keeps by heartbeats or by deferring them, for stall alerts. It is apart from _task so that other
-- tasks pay nothing. A poll deletes the rows of closed tasks.
-- Written by 4_store/leases.sql, 4_store/outcomes.sql, 7_operate/queue_actions.sql.
create table mend._no_progress (
    task_id bigint not null,
    queue_id bigint not null,
    -- The task's count of checkpoints then. Another is progress, and starts the time afresh.
    checkpoints integer not null,
    -- The lease that heartbeats have kept. Null if the task was deferred or released.
    token bigint,
    -- When this began.
    since timestamptz not null,
    -- When the row was last written.
    last_at timestamptz not null,
    primary key (task_id)
);

-- Finds a queue's tasks that have been kept for long.
create index _no_progress_since on mend._no_progress (queue_id, since);

-- =====================================================================================================================
-- Steps
-- =====================================================================================================================

-- The steps that are done, and how far their undos have got.
-- Written by 4_store/delete.sql, 4_store/details.sql, 4_store/outcomes.sql, 4_store/steps.sql,
-- 5_engine/compensation.sql, 6_tasks/steps.sql.
create table mend._checkpoint (
    task_id bigint not null,
    queue_id bigint not null,
    org text,
    site text,
    -- The step's name.
    step text not null,
    -- Its place among the task's checkpoints, from 1. Undos go in the reverse order.
    seq integer not null,
    -- What the step returned.
    result jsonb,
    -- When it was saved.
    saved_at timestamptz not null,
    -- Null until compensation starts. A step that is undone or resolved no longer counts as done.
    undo text,
    -- The queue of its undo, chosen when compensation started.
    undo_queue_id bigint,
    -- Its undo, once that is enqueued.
    undo_task_id bigint,
    -- The payload that the step ran with, if the task's own has been replaced since.
    payload jsonb,
    -- It is a wait_for whose signal never came.
    has_timed_out boolean not null default false,
    -- It is a sleep or a wait_for, and so was made from no other step's result.
    is_wait boolean not null default false,
    primary key (task_id, step, queue_id),
    constraint undo_is_known check (undo = any (array['pending', 'undone', 'resolved', 'skipped']))
);

-- The view compensations, which reads only steps that have an undo.
create index _checkpoint_to_undo on mend._checkpoint (task_id) where undo is not null;

-- Finds a queue's latest steps, which show that its backlog is no stall.
create index _checkpoint_saved on mend._checkpoint (queue_id, saved_at);

-- Steps that were begun, and may or may not have happened. A checkpoint deletes the row.
-- Written by 4_store/delete.sql, 4_store/details.sql, 4_store/outcomes.sql, 4_store/steps.sql,
-- 5_engine/compensation.sql, 5_engine/doubts.sql, 7_operate/task_actions.sql.
create table mend._doubt (
    task_id bigint not null,
    queue_id bigint not null,
    org text,
    site text,
    -- The step's name.
    step text not null,
    -- When it was first begun.
    begun_at timestamptz not null,
    -- The key that it was given. Null if it was begun under release 0.1.
    idempotency_key text,
    -- The attempts that have yet to report it.
    tokens bigint[] not null,
    -- An attempt has reported an error that is no refusal, so the call may have gone through.
    is_unanswered boolean not null default false,
    -- The payload that the step ran with, if the task's own has been replaced since.
    payload jsonb,
    -- The task's other steps are being undone, or have been, so a late report of this one needs an undo too.
    must_undo boolean not null default false,
    -- Set when the task closes. A closed task is in no incident, so at this time a placeholder is made.
    escalate_at timestamptz,
    -- The dead letter that puts the question to a person in place of the closed task.
    placeholder_id bigint,
    primary key (task_id, step)
);

-- The poll's search for doubts that need a placeholder.
create index _doubt_to_escalate on mend._doubt (escalate_at) where escalate_at is not null and placeholder_id is null;

-- Finds the doubt behind a placeholder.
create index _doubt_placeholder on mend._doubt (placeholder_id) where placeholder_id is not null;

-- The steps that each attempt has begun and not saved. Limits count those that are running.
-- Written by 4_store/delete.sql, 4_store/running_work.sql.
create table mend._begun_step (
    task_id bigint not null,
    -- The attempt.
    token bigint not null,
    -- The step's name.
    step text not null,
    -- What the step reported, with secrets masked. Null while it is running.
    error text,
    primary key (task_id, token, step)
);

-- Attempts that have lost their tasks while their workers may still be at work, and so keep their slots.
-- Written by 4_store/delete.sql, 4_store/running_work.sql.
create table mend._revoked_lease (
    task_id bigint not null,
    -- The attempt.
    token bigint not null,
    queue_id bigint not null,
    -- When its lease would have run out. From then on it has no slot.
    ends_at timestamptz not null,
    -- The length of that lease.
    lease interval not null,
    -- A limit held one of its steps while another of them had a slot of that limit.
    waits_for_itself boolean not null,
    primary key (task_id, token)
);

-- Finds a queue's attempts for a limit that is being set.
create index _revoked_lease_ends on mend._revoked_lease (queue_id, ends_at);

-- Each sleep or wait_for that has begun and has no checkpoint yet.
-- Written by 4_store/delete.sql, 4_store/leases.sql, 4_store/outcomes.sql, 4_store/steps.sql, 6_tasks/waits.sql.
create table mend._wait (
    task_id bigint not null,
    -- The name under which it will be checkpointed.
    step text not null,
    -- True for wait_for, and false for sleep.
    is_for_signal boolean not null,
    -- When it began.
    since timestamptz not null,
    -- When it ends. Null for a wait with no timeout.
    until timestamptz,
    -- The attempt that last came to it.
    token bigint,
    primary key (task_id, step)
);

-- Each call of a step, sleep or wait that start_step was asked about. Its three times are ticks of _token.
-- Written by 4_store/delete.sql, 4_store/steps.sql, 6_tasks/replay.sql.
create table mend._step_call (
    task_id bigint not null,
    -- The name that the handler gave.
    name text not null,
    -- Its place among the calls of that name when it was made, or a later number if that was taken.
    number integer not null,
    -- The name under which it is saved. The retries of a call within an attempt share one.
    step text not null,
    -- The highest number that a step of this name had after its # when the call was made.
    suffix integer not null,
    -- A digest of its arguments.
    arguments bytea not null,
    -- When it was last told to run or wait.
    begun_at bigint not null,
    -- What it raised, masked, if it did.
    error jsonb,
    -- When that error was reported. Null if the worker has said that it was not caught.
    failed_at bigint,
    -- The step that the handler went on to from the error. If it is set, the error is raised again.
    went_on_to text,
    -- The attempt that last took it.
    token bigint not null,
    -- The place of the call that took it.
    place integer not null,
    -- A digest of the arguments of that call.
    taken_by bytea not null,
    -- A digest of the arguments of the first call that took it by position.
    alias bytea,
    -- When that was.
    lent_at bigint,
    -- Position has proved a wrong guide to the calls of this name, so only arguments match.
    is_strict boolean not null default false,
    -- A step before it has been undone, so it stays done only for the same arguments.
    is_outdated boolean not null default false,
    -- A call that matched nothing was run as a new one while this had yet to be made again.
    is_passed_over boolean not null default false,
    -- A breaker or limit has told it to wait.
    is_held boolean not null default false,
    -- The place of a second call that lays claim to it, until suspend has failed the attempt.
    mistaken_for integer,
    primary key (task_id, name, number)
);

-- Finds the calls that an attempt has taken, and those that it has not.
create index _step_call_taken on mend._step_call (task_id, name, token, place, number);

-- Finds the calls of a step.
create index _step_call_of_step on mend._step_call (task_id, step);

-- Finds the calls that raised, were taken by position or were passed over.
create index _step_call_unusual on mend._step_call (task_id, name) where error is not null or alias is not null or
    is_passed_over;

-- Signals that no wait has taken yet.
-- Written by 4_store/delete.sql, 6_tasks/waits.sql.
create table mend._signal (
    task_id bigint not null,
    -- Puts the signals of one name in order.
    signal_id bigint not null generated always as identity,
    -- The signal's name.
    name text not null,
    -- What it carries.
    payload jsonb,
    -- When it was sent.
    sent_at timestamptz not null,
    primary key (task_id, name, signal_id)
);

-- =====================================================================================================================
-- Queues and their settings
-- =====================================================================================================================

-- A queue. Queue 0 is the built-in one for alerts. _refresh_queue keeps a summary of the queue's settings in this row,
-- so that a call can skip the tables that have nothing for it.
-- Written by 3_settings/authorize.sql, 3_settings/queues.sql, 3_settings/settings.sql, 3_settings/sources.sql,
-- 5_engine/compensation.sql, 6_tables/attach.sql, 6_tasks/handlers.sql, 7_operate/queue_actions.sql.
create table mend._queue (
    queue_id bigint not null generated by default as identity,
    -- The name that calls use.
    name text not null,
    -- The organization of all its tasks. Null for a shared queue.
    org text,
    -- The site of all its tasks, if they have one in common.
    site text,
    -- Where its work comes from, which is enqueue (tasks), a watched or attached table, or a sweep.
    kind text not null default 'tasks',
    -- Who answers for tasks that name no owner.
    owner text,
    -- The default length of a lease.
    lease interval not null default '00:05:00',
    -- The default time that a task is allowed. Null for no limit.
    deadline interval,
    -- The SQL function that `work` runs for each task, if any.
    handler text,
    -- The login that may run its handlers or read its table.
    run_as text,
    -- Whether a task that becomes due wakes idle workers.
    notify boolean not null default true,
    -- Where idle workers listen. Anyone can LISTEN, so the name is random. Null until a worker asks.
    channel text,
    -- Its policy for failures of no particular step, class, org or site.
    policy mend.policy,
    -- Some policy is for a step, class, org or site.
    has_narrow_policies boolean not null default false,
    -- It has rows in _rule.
    has_rules boolean not null default false,
    -- It has rows in _pause, also for pauses that have ended.
    has_pauses boolean not null default false,
    -- All or part of it is paused now.
    is_paused boolean not null default false,
    -- One of its breakers, if it has any. The only one unless has_narrow_bindings.
    breaker_id bigint,
    -- The counter_id of one of its retry budgets, if it has any. The only one unless has_narrow_bindings.
    budget_id bigint,
    -- Some breaker or retry budget is for, or divided by, a step, org or site.
    has_narrow_bindings boolean not null default false,
    -- It is behind a breaker.
    has_breakers boolean generated always as (breaker_id is not null) stored,
    -- It has a retry budget.
    has_retry_budgets boolean generated always as (budget_id is not null) stored,
    -- It has a pause, a breaker or a retry budget.
    is_gated boolean generated always as (is_paused or breaker_id is not null or budget_id is not null) stored,
    -- It is under a limit.
    has_limits boolean not null default false,
    -- It has a gate of any kind, or a wait list that one has left.
    has_gates boolean not null default false,
    -- When it got its table or sweep, and so since when a first read or run has been awaited.
    source_set_at timestamptz,
    -- The waits after a task's first failures, before jitter. Null if a narrower policy or a pause has a say, or if
    -- failures spend no attempt.
    waits interval[],
    primary key (queue_id),
    unique (name),
    constraint kind_is_known check (kind = any (array['tasks', 'table', 'sweep'])),
    constraint users_code_has_a_role check (run_as is not null or kind = 'tasks' and handler is null)
);

-- Finds the queues whose table or handlers a login serves.
create index _queue_served on mend._queue (run_as) where run_as is not null;

-- Retry policies. Field by field the most specific row wins, and a null field leaves it to wider rows. The key holds
-- nulls, so logical replication identifies a row by all its columns.
-- Written by 3_settings/policies.sql.
create table mend._policy (
    queue_id bigint not null,
    org text,
    site text,
    scope text not null,
    -- The step that it is for, or null for all.
    step text,
    -- The class of error that it is for, or null for all.
    class text,
    -- Tries in all, the first included.
    max_attempts integer,
    -- exponential, linear or fixed.
    backoff text,
    -- The first wait. For a sweep, the cooldown.
    delay interval,
    -- How much each exponential wait grows.
    factor numeric,
    -- The longest wait.
    max_delay interval,
    -- The share of a wait that may be cut off at random.
    jitter numeric,
    -- How long a task may go on failing.
    max_age interval,
    -- Whether a failure counts toward max_attempts.
    spends_attempt boolean,
    unique nulls not distinct (queue_id, scope, step, class),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade,
    check (scope = (coalesce(org, '') || coalesce(chr(31) || site, '')))
);
alter table mend._policy replica identity full;

-- Users' rules for classifying errors, which come before the built-in ones. A null condition is not tested.
-- Written by 3_settings/rules.sql.
create table mend._rule (
    queue_id bigint not null,
    org text,
    site text,
    scope text not null,
    -- The rule's name.
    name text not null,
    -- The class that it gives.
    class text not null,
    -- A regular expression that the message must match.
    pattern text,
    -- The exception's type that it requires.
    error_type text,
    -- The error code that it requires.
    code text,
    -- The HTTP status that it requires.
    http_status integer,
    -- Among rules that are otherwise equal, the highest goes first.
    priority integer not null default 0,
    -- The cause that it requires.
    fingerprint text,
    primary key (queue_id, scope, name),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade,
    check (scope = (coalesce(org, '') || coalesce(chr(31) || site, '')))
);

-- The SQL handlers of a queue's steps, which `work` runs.
-- Written by 6_tasks/handlers.sql.
create table mend._step (
    queue_id bigint not null,
    -- The order in which they run.
    position integer not null,
    -- The step's name.
    step text not null,
    -- The function's name.
    handler text not null,
    primary key (queue_id, "position"),
    unique (queue_id, step),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade
);

-- Which queue undoes each step.
-- Written by 5_engine/compensation.sql.
create table mend._compensation (
    queue_id bigint not null,
    org text,
    site text,
    scope text not null,
    -- The step.
    step text not null,
    -- The queue that gets its undo tasks.
    undo_queue_id bigint not null,
    primary key (queue_id, scope, step),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade,
    foreign key (undo_queue_id) references mend._queue(queue_id),
    check (scope = (coalesce(org, '') || coalesce(chr(31) || site, '')))
);

-- Finds the queues whose undos go to a queue.
create index _compensation_undo_queue on mend._compensation (undo_queue_id);

-- Which queue tries to fix a failure before a person is asked. Its key holds nulls, as in _policy.
-- Written by 5_engine/compensation.sql.
create table mend._recovery (
    queue_id bigint not null,
    org text,
    site text,
    scope text not null,
    -- The step that it is for, or null for all.
    step text,
    -- The class of error that it is for, or null for all.
    class text,
    -- The queue that gets the recovery tasks.
    recovery_queue_id bigint not null,
    -- What then becomes of the failed task, retry or resolve.
    on_success text not null default 'retry',
    unique nulls not distinct (queue_id, scope, step, class),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade,
    foreign key (recovery_queue_id) references mend._queue(queue_id),
    check (scope = (coalesce(org, '') || coalesce(chr(31) || site, '')))
);
alter table mend._recovery replica identity full;

-- Finds the queues whose recoveries go to a queue.
create index _recovery_queue on mend._recovery (recovery_queue_id);

-- How long polls keep things. A null leaves it to a wider row or the default.
-- Written by 7_operate/retention.sql.
create table mend._retention (
    queue_id bigint not null,
    org text,
    site text,
    scope text not null,
    -- From a task's closing until it is deleted.
    closed_tasks interval,
    -- From a failure until it is deleted, once its task has closed.
    failures interval,
    -- From a run's end until it is deleted.
    runs interval,
    -- From a dead letter's last failure until it closes as wontfix.
    dead_letters interval,
    primary key (queue_id, scope),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade,
    check (scope = (coalesce(org, '') || coalesce(chr(31) || site, '')))
);

-- =====================================================================================================================
-- Incidents and stalls
-- =====================================================================================================================

-- The tasks of one queue and org that need a person for one cause.
-- Written by 5_engine/escalation.sql, 5_engine/incidents.sql, 7_operate/alerts.sql, 7_operate/auto_redrive.sql,
-- 7_operate/queue_actions.sql, 7_operate/redrive_release.sql, 7_operate/retention.sql, 7_operate/task_actions.sql.
create table mend._incident (
    -- The incident.
    incident_id bigint not null generated always as identity,
    queue_id bigint not null,
    org text,
    -- The site of the task that opened it. An incident spans the sites of its org.
    site text,
    -- The owner of the task that opened it.
    owner text,
    -- The task that opened it.
    task_id bigint not null,
    -- The seq of the failure that opened it.
    failure_seq integer not null,
    -- Its cause.
    fingerprint text not null,
    -- Its escalation level, which is 2 at the first target and one more at each next.
    level integer not null default 1,
    -- Who was last alerted. Null if the escalation policy names nobody.
    target text,
    -- An earlier incident of this cause had closed.
    regression boolean not null,
    -- When it opened.
    opened_at timestamptz not null,
    -- When its target was last alerted.
    escalated_at timestamptz,
    -- When it was acknowledged. Null if it was not, or if that has lapsed.
    acknowledged_at timestamptz,
    -- Who acknowledged it.
    acknowledged_by text,
    -- When it was found to have no open task. Null while it is open.
    closed_at timestamptz,
    -- For a table's rows, the kind of job, since each kind has incidents of its own.
    step text,
    -- The place of target in the escalation policy, as that was then.
    target_position integer,
    -- How many tasks it had when acknowledged. Ten times as many end the acknowledgement.
    acknowledged_tasks bigint,
    -- A redrive has halted since it was acknowledged.
    has_halted boolean not null default false,
    -- The incident of another org whose acknowledgement it took over, since one page stood for both.
    folded_into bigint,
    -- When it last had its turn at an automatic redrive.
    auto_redriven_at timestamptz,
    -- The last of its tasks to be released were automatic canaries.
    is_on_trial boolean not null default false,
    -- When a poll next considers it for an automatic redrive. Null for not until it changes.
    auto_redrive_at timestamptz default '-infinity',
    -- Whoever last acknowledged it may act for all orgs.
    is_acknowledged_for_all boolean not null default true,
    primary key (incident_id, queue_id)
);

-- Finds the open incident of a cause, and keeps a second from opening.
create unique index _incident_one_per_cause on mend._incident (queue_id, fingerprint, coalesce(org, ''), coalesce(step,
    '')) where closed_at is null;

-- Tells whether a cause has had an incident before.
create index _incident_closed on mend._incident (queue_id, fingerprint) where closed_at is not null;

-- Pruning. Its odd condition keeps the planner from choosing it for a lookup by cause.
create index _incident_ended on mend._incident (queue_id, closed_at) where closed_at > '-infinity';

-- Finds the incidents to consider for an automatic redrive.
create index _incident_auto_redrive on mend._incident (auto_redrive_at) where closed_at is null and auto_redrive_at is
    not null;

-- Finds the incidents that one which has closed stood for.
create index _incident_folded on mend._incident (folded_into) where folded_into is not null and closed_at is null;

-- Finds an org's open incidents when its escalation policy changes.
create index _incident_of_org on mend._incident (org) where org is not null and closed_at is null;

-- The open tasks of each incident.
-- Written by 4_store/delete.sql, 4_store/outcomes.sql.
create table mend._incident_task (
    -- The incident, or 0 for tasks that wait for a poll to give them one.
    incident_id bigint not null,
    task_id bigint not null,
    primary key (incident_id, task_id)
);

-- When a poll is to check an incident. It checks no others, so whatever changes one adds a row here, which can neither
-- wait nor conflict.
-- Written by 5_engine/escalation.sql, 5_engine/incidents.sql.
create table mend._incident_alarm (
    -- The incident.
    incident_id bigint not null,
    -- Keeps the alarms of one incident apart.
    alarm_id bigint not null generated always as identity,
    -- When the check is due.
    check_at timestamptz not null,
    primary key (incident_id, alarm_id)
);

-- The poll's search for alarms that are due.
create index _incident_alarm_due on mend._incident_alarm (check_at);

-- What one reader is owed, or has been told, of one trouble. It lasts until the trouble is over and, if the reader was
-- paged, its all-clear is delivered.
-- Written by 5_engine/pages.sql, 7_operate/alerts.sql, 7_operate/owed_pages.sql.
create table mend._page (
    -- The page.
    page_id bigint not null generated always as identity,
    -- The kind of its alerts, which is incident, breaker_opened, stalled or pause_reminder.
    kind text not null,
    -- The incident, circuit or stall.
    trouble_id bigint not null,
    queue_id bigint,
    org text,
    site text,
    -- The identity of its cause, which other orgs' pages of that cause share.
    page_key text not null,
    -- Its target and, for the target owner, which owner.
    reader text[] not null,
    -- The payload of its alert, kept so that the alert can be raised again.
    payload jsonb not null,
    -- When that payload was written.
    raised_at timestamptz not null,
    -- It is to be sent even if its reader has had a page of the cause.
    is_repeat boolean not null default false,
    -- The alert that carries it. Null once a review has seen that alert closed.
    alert_id bigint,
    -- Since when it has needed a person and reached nobody. Null if it is delivered or muted.
    owed_since timestamptz,
    -- When it was delivered. Null before that, and while a repeat is owed.
    delivered_at timestamptz,
    -- It has been delivered at some time, at least in part, so its end calls for an all-clear.
    was_paged boolean not null default false,
    -- It went out as part of a page that stands for its cause in every org.
    is_for_all_orgs boolean not null default false,
    -- For an incident, how many tasks that page counted.
    tasks bigint,
    -- The incident that the page named.
    named_id bigint,
    -- The payload of its all-clear. Null until its trouble is known to be over.
    all_clear jsonb,
    -- The alert that carries the all-clear.
    all_clear_id bigint,
    -- Its all-clear was not sent, and waits until the cause is over in every org.
    is_held boolean not null default false,
    -- When it is next compared with its trouble, unless something changes sooner.
    check_at timestamptz not null,
    primary key (page_id)
);

-- Finds the pages of a trouble.
create unique index _page_one_per_reader on mend._page (trouble_id, kind, reader) where all_clear is null;

-- Finds the pages of a cause, in the order of their delivery.
create index _page_of_cause on mend._page (page_key, delivered_at);

-- Finds the page of an alert, and the pages that are not known to be delivered.
create index _page_of_alert on mend._page (alert_id) where alert_id is not null;

-- The same for all-clears.
create index _page_of_all_clear on mend._page (all_clear_id) where all_clear_id is not null;

-- Finds the pages that a change of escalation policy concerns.
create index _page_of_queue on mend._page (queue_id, org);

-- The search for pages that are due a review.
create index _page_due on mend._page (check_at);

-- Escalation policies. A null field leaves it to a wider row or the default.
-- Written by 5_engine/escalation.sql.
create table mend._escalation (
    queue_id bigint not null,
    org text,
    site text,
    scope text not null,
    -- Who is alerted, in order. Empty for no alerts at all.
    targets text[],
    -- How long each target has to acknowledge before the next is alerted.
    after interval,
    -- How long an acknowledgement lasts.
    acknowledged_for interval,
    -- How long work may stand still before it raises an alert.
    stalled_after interval,
    primary key (queue_id, scope),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade,
    check (scope = (coalesce(org, '') || coalesce(chr(31) || site, '')))
);

-- Stalls that have raised an alert and have not ended.
-- Written by 7_operate/queue_actions.sql, 7_operate/stall_alerts.sql.
create table mend._stall (
    -- A primary key, since the natural one holds nulls.
    stall_id bigint not null generated always as identity,
    -- The queue, or 0 for the poller itself.
    queue_id bigint not null,
    org text,
    -- backlog, sweep, failed_run, missing_run, table, running, deferred, pause, poller or skipped.
    cause text not null,
    -- When its alert was raised.
    noticed_at timestamptz not null,
    primary key (stall_id),
    unique nulls not distinct (queue_id, org, cause)
);

-- =====================================================================================================================
-- Redrives
-- =====================================================================================================================

-- A release of dead letters, which polls carry on as its canaries and its rate allow.
-- Written by 7_operate/auto_redrive.sql, 7_operate/queue_actions.sql, 7_operate/redrive.sql,
-- 7_operate/redrive_release.sql, 7_operate/retention.sql.
create table mend._redrive (
    -- The redrive.
    redrive_id bigint not null generated always as identity,
    queue_id bigint not null,
    -- The organization of its tasks, if they have one in common.
    org text,
    -- The site of its tasks, if they have one in common.
    site text,
    -- releasing, until it has released all, a canary has failed (halted), or someone has cancelled it.
    state text not null default 'releasing',
    -- How many tasks must succeed before the rest go. Null for none.
    canary integer,
    -- How many it may release in a minute. Null for any number.
    per_minute integer,
    -- When it began.
    started_at timestamptz not null,
    -- Who began it.
    started_by text not null,
    -- How many tasks it ended without releasing.
    withheld integer not null default 0,
    -- Set only for an automatic redrive, which releases no task that first failed longer ago than this.
    within interval,
    -- Its canaries have succeeded, so the tasks that it has released need not be read again.
    has_passed boolean not null default false,
    -- Set only for the redrive of an outage, whose cause it is. So are the columns below.
    fingerprint text,
    -- For a table's rows, the kind of job.
    step text,
    -- When its latest wave of tasks began, or else when it did.
    wave_at timestamptz,
    -- The rate beyond which it grows slowly, since the provider or the workers managed no more.
    safe_per_minute integer,
    -- The orgs that it passes over, since their tasks still fail.
    failing_orgs text[],
    -- How long after wave_at the cause is due its next canary.
    next_wait interval,
    primary key (redrive_id, queue_id),
    constraint state_is_known check (state = any (array['releasing', 'released', 'halted', 'cancelled']))
);

-- Finds the last redrive of an outage.
create index _redrive_of_cause on mend._redrive (fingerprint, queue_id, redrive_id) where fingerprint is not null;

-- Finds the redrives to carry on, and those to prune.
create index _redrive_state on mend._redrive (state, queue_id, started_at);

-- The tasks of each redrive.
-- Written by 6_sweeps/half_done.sql, 7_operate/queue_actions.sql, 7_operate/redrive_release.sql,
-- 7_operate/retention.sql.
create table mend._redriven (
    -- The redrive.
    redrive_id bigint not null,
    task_id bigint not null,
    queue_id bigint not null,
    org text,
    site text,
    -- When the task was released. Null while it is still dead.
    released_at timestamptz,
    -- The task's count of failures at its release. Any more happened under this redrive.
    failures integer,
    -- The task's count of checkpoints at its release.
    checkpoints integer,
    primary key (redrive_id, task_id, queue_id)
);

-- Finds the next tasks to release, and counts those of the current minute.
create index _redriven_order on mend._redriven (redrive_id, released_at, task_id);

-- Keeps a task from waiting in two redrives, and tells whether it waits in one.
create unique index _redriven_queued_once on mend._redriven (task_id, queue_id) where released_at is null;

-- Settings for redrives that start by themselves.
-- Written by 7_operate/auto_redrive.sql.
create table mend._auto_redrive (
    queue_id bigint not null,
    org text,
    site text,
    scope text not null,
    -- How often each open incident is tried.
    every interval not null default '01:00:00',
    -- How many tasks must succeed before the rest go.
    canary integer not null default 1,
    -- No task is redriven that first failed longer ago than this.
    within interval not null default '72:00:00',
    -- False turns off automatic redrives, also those of outages.
    enabled boolean,
    primary key (queue_id, scope),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade
);

-- =====================================================================================================================
-- Gates
-- =====================================================================================================================

-- Pauses. The row outlives its pause, because max_age counts from resumed_at.
-- Written by 7_operate/queue_actions.sql.
create table mend._pause (
    queue_id bigint not null,
    org text,
    site text,
    scope text not null,
    -- When it began. Null once it has ended.
    paused_at timestamptz,
    -- When it last ended.
    resumed_at timestamptz,
    -- What the person who paused said.
    reason text,
    primary key (queue_id, scope),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade,
    check (scope = (coalesce(org, '') || coalesce(chr(31) || site, '')))
);

-- Finds the pauses in force, without reading those that have ended.
create index _pause_held on mend._pause (queue_id, scope) where paused_at is not null;

-- A circuit breaker's settings. Queues that give the same name share one.
-- Written by 5_engine/breakers.sql.
create table mend._breaker (
    -- The breaker, which is also its counter_id in _call_count.
    breaker_id bigint not null default nextval('mend._counter_id'),
    org text,
    site text,
    scope text generated always as (coalesce(org, '') || coalesce(chr(31) || site, '')) stored,
    -- Its name.
    name text not null,
    -- How many failures in a row open it.
    failures integer not null default 5,
    -- The share of failed calls that opens it.
    failure_rate numeric not null default 0.5,
    -- How many calls there must be for failure_rate to count.
    min_calls integer not null default 20,
    -- The time over which calls are counted.
    sample_window interval not null default '00:01:00',
    -- How long it holds work before it probes.
    open_for interval not null default '00:01:00',
    -- How many probes may be out at once.
    probes integer not null default 1,
    -- org, site or step for a circuit each. queue gives a table one circuit for all its kinds of job.
    per text,
    primary key (breaker_id),
    unique (name, scope)
);

-- Puts a queue, or one of its steps, behind a breaker. Its key holds nulls, as in _policy.
-- Written by 5_engine/breakers.sql.
create table mend._breaker_binding (
    queue_id bigint not null,
    org text,
    site text,
    scope text not null,
    -- The step, or null for the start of each task.
    step text,
    -- The breaker.
    breaker_id bigint not null,
    unique nulls not distinct (queue_id, scope, step),
    foreign key (breaker_id) references mend._breaker(breaker_id),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade,
    check (scope = (coalesce(org, '') || coalesce(chr(31) || site, '')))
);
alter table mend._breaker_binding replica identity full;

-- Finds the queues behind a breaker.
create index _breaker_binding_of_breaker on mend._breaker_binding (breaker_id);

-- Recent calls, for breakers and retry budgets. Each backend has rows of its own, so counting never waits. A crash
-- empties the table, which only delays a breaker by a few calls. The low fillfactor has a page cleared of old row
-- versions before their chain gets long.
-- Written by 5_engine/breaker_calls.sql, 5_engine/call_counts.sql, 5_engine/circuits.sql, 5_engine/retry_budgets.sql.
create unlogged table mend._call_count (
    -- The breaker or retry budget, or the negated id of a table's queue for its rows that never failed.
    counter_id bigint not null,
    -- The org, site and step whose calls these are, as _partition_key spells them. Empty for all calls.
    partition_key text not null,
    -- The start of a tenth of the window.
    bucket timestamptz not null,
    -- The process id of the backend that counted.
    backend integer not null,
    -- Calls that succeeded.
    successes bigint not null default 0,
    -- Calls that failed.
    failures bigint not null default 0,
    -- Retries that were started, for a retry budget.
    retries bigint not null default 0,
    -- The value of _tick at the last success, or 0.
    success_tick bigint not null default 0,
    -- The values of _tick at the failures since, the latest first. It keeps 1,000, or the breaker's failures if that is
    -- more.
    failure_ticks bigint[] not null default '{}',
    primary key (counter_id, partition_key, bucket, backend)
) with (fillfactor=10);

-- Numbers breakers, retry budgets and limits. The first two share _call_count, so their ids must differ.
create sequence mend._counter_id;

-- Puts the calls of all backends in one order, so that failures in a row can be counted.
create sequence mend._tick;

-- An outage, from the opening of a breaker until its slow start is over. A closed breaker has no row unless it is
-- forced.
-- Written by 5_engine/breaker_alerts.sql, 5_engine/breaker_calls.sql, 5_engine/breakers.sql, 5_engine/circuits.sql.
create table mend._circuit (
    -- The outage. The next one gets a new id.
    circuit_id bigint not null generated always as identity,
    -- The breaker.
    breaker_id bigint not null,
    -- The organization that it holds, or null for all.
    org text,
    -- When it opened.
    opened_at timestamptz not null,
    -- Nothing starts before this time. Infinity if it is forced.
    probe_at timestamptz not null,
    -- The tasks that were sent as probes. One counts only while it is still running.
    probe_ids bigint[] not null default '{}',
    -- When a probe was last sent.
    probed_at timestamptz,
    -- What force_breaker set. Null if it follows the calls.
    forced text,
    -- The transaction that opened it, so that a failure which is taken back can take back its outage.
    opened_in xid8,
    -- The site that it holds, or null for all.
    site text,
    -- The step or kind of job that it holds, or null for all.
    step text,
    -- Starts that successes have earned. With none, only probes go.
    credit integer not null default 0,
    -- How often probes have been sent, which varies the choice of the next.
    probes_sent integer not null default 0,
    -- Failures in a row.
    streak integer not null default 0,
    -- How long it will next hold work. Null for the breaker's open_for.
    next_hold interval,
    -- A call has succeeded since it opened.
    has_answered boolean not null default false,
    -- A call has failed after that.
    has_relapsed boolean not null default false,
    -- When it last had trouble. The outage ends only after eight minutes without.
    troubled_at timestamptz,
    -- Its opening has raised an alert, and its closing not yet.
    is_announced boolean not null default false,
    -- Tasks that failed as unknown twice although others succeed. From three, such errors are taken for bugs. Null once
    -- one such task has recovered.
    repeated_unknowns integer default 0,
    -- How many starts the provider allows in a cycle, as learnt from its Retry-After. Null if unknown.
    ceiling integer,
    -- The length of that cycle.
    cycle interval,
    -- When the current cycle began.
    cycle_at timestamptz,
    -- Starts in the current cycle.
    cycle_starts integer not null default 0,
    -- Successes in the current cycle.
    cycle_successes integer not null default 0,
    primary key (circuit_id),
    foreign key (breaker_id) references mend._breaker(breaker_id) on delete cascade,
    constraint forced_is_known check (forced = any (array['open', 'closed']))
);

-- Finds the circuit of a breaker, org, site and step, and keeps a second from opening.
create unique index _circuit_one_per_partition on mend._circuit (breaker_id, coalesce(org, ''), coalesce(site, ''),
    coalesce(step, ''));

-- Outcomes of calls that are yet to be applied to a circuit. A report only appends here, so it never waits for the
-- circuit's row.
-- Written by 5_engine/circuits.sql.
create table mend._circuit_event (
    -- The order in which to apply them.
    event_id bigint not null generated always as identity,
    -- The circuit.
    circuit_id bigint not null,
    -- When the outcome was reported.
    reported_at timestamptz not null,
    -- How many calls had this outcome.
    calls integer not null,
    -- The class of their error. Null for successes.
    class text,
    -- How long the provider said to wait, if it did.
    retry_after interval,
    -- The task's previous failure was of class unknown.
    follows_unknown boolean not null,
    -- The circuit let the call through.
    was_admitted boolean not null,
    -- The work was a requeued row, so a round of the slow start takes a whole poll.
    is_polled boolean not null,
    -- A run chose the work, and a run takes new rows in the order of their source.
    is_swept boolean not null,
    primary key (circuit_id, event_id)
);

-- Caps a queue's retries in any minute.
-- Written by 5_engine/retry_budgets.sql.
create table mend._retry_budget (
    queue_id bigint not null,
    org text,
    site text,
    scope text not null,
    -- Its id in _call_count.
    counter_id bigint not null default nextval('mend._counter_id'),
    -- Retries allowed for each success.
    ratio numeric not null default 0.2,
    -- Retries allowed besides those.
    min_per_minute integer not null default 10,
    -- Raised by a claim when few retries are left. The write makes another claim under REPEATABLE READ fail, where it
    -- would have trusted an old count.
    generation bigint not null default 0,
    primary key (queue_id, scope),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade,
    check (scope = (coalesce(org, '') || coalesce(chr(31) || site, '')))
);

-- A rate or concurrency limit's settings. Queues that give the same name share one.
-- Written by 5_engine/limits.sql.
create table mend._limit (
    -- The limit.
    limit_id bigint not null default nextval('mend._counter_id'),
    org text,
    site text,
    scope text not null,
    -- Its name.
    name text not null,
    -- org, site or step if each has the whole limit to itself. Otherwise null.
    per text,
    -- How many tasks may run at once. Null for any number.
    concurrency integer,
    -- How many may start in any period. Null for any number.
    rate integer,
    -- The time that rate is for.
    period interval not null default '00:00:01',
    primary key (limit_id),
    unique (name, scope)
);

-- The limits that were set since the last poll. A claim that was uncommitted then may have taken no slot.
-- Written by 5_engine/limit_recount.sql.
create table mend._limit_recount (
    -- The limit.
    limit_id bigint not null,
    primary key (limit_id),
    foreign key (limit_id) references mend._limit(limit_id) on delete cascade
);

-- Puts a queue, or one of its steps, under a limit. Its key holds nulls, as in _policy.
-- Written by 5_engine/limits.sql.
create table mend._limit_binding (
    queue_id bigint not null,
    org text,
    site text,
    scope text not null,
    -- The step, or null for the start of each task.
    step text,
    -- The limit.
    limit_id bigint not null,
    unique nulls not distinct (queue_id, scope, step, limit_id),
    foreign key (limit_id) references mend._limit(limit_id),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade
);
alter table mend._limit_binding replica identity full;

-- Finds the queues under a limit.
create index _limit_binding_of_limit on mend._limit_binding (limit_id, queue_id, scope);

-- What is using a limit. Whoever starts work under it locks this row, which keeps the count exact.
-- Written by 5_engine/gates.sql, 5_engine/limit_recount.sql, 5_engine/limit_usage.sql.
create table mend._limit_usage (
    -- The limit.
    limit_id bigint not null,
    -- The scope or step whose share this is. Empty if the limit is not divided.
    part text not null,
    -- How many starts there have been in all.
    started bigint not null default 0,
    -- The tasks that were let through. One has a slot for each attempt that is still running its step.
    task_ids bigint[] not null default '{}',
    -- The step of each of those, such as send#2, or null for a whole task.
    steps text[] not null default '{}',
    primary key (limit_id, part),
    foreign key (limit_id) references mend._limit(limit_id) on delete cascade
);

-- When the recent starts under a rate limit were made.
-- Written by 5_engine/limit_recount.sql, 5_engine/limit_usage.sql.
create table mend._limit_start (
    -- The limit.
    limit_id bigint not null,
    -- As in _limit_usage.
    part text not null,
    -- When one or more tasks started.
    started_at timestamptz not null,
    -- How many starts there had been before.
    place bigint not null,
    primary key (limit_id, part, started_at, place),
    foreign key (limit_id) references mend._limit(limit_id) on delete cascade
);

-- A list of due tasks that one gate has turned away, kept where claims need not step over them. A gate can have
-- several, so that nobody waits for the lock on one.
-- Written by 3_settings/settings.sql, 5_engine/admit.sql, 5_engine/gate_maintenance.sql.
create table mend._wait_list (
    -- The list.
    wait_list_id bigint not null generated always as identity,
    queue_id bigint not null,
    -- The gate.
    gate mend._gate not null,
    -- When a claim should next ask the gate.
    check_at timestamptz not null,
    primary key (wait_list_id),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade
);

-- A claim's search for lists to check.
create index _wait_list_due on mend._wait_list (queue_id, check_at);

-- Finds a gate's lists, to join one or to wake them.
create index _wait_list_of_gate on mend._wait_list (((gate).id), ((gate).part));

-- The tasks in each wait list. An entry whose task has moved on is dropped when it is reached.
-- Written by 4_store/delete.sql, 4_store/leases.sql, 7_operate/queue_actions.sql, 7_operate/retention.sql.
create table mend._blocked_task (
    -- The list.
    wait_list_id bigint not null,
    -- When the task came due. The longest due leaves first.
    due_since timestamptz not null,
    task_id bigint not null,
    primary key (wait_list_id, due_since, task_id)
);

-- Finds the entries of a task that is being deleted.
create index _blocked_task_of_task on mend._blocked_task (task_id);

-- =====================================================================================================================
-- Watched and attached tables
-- =====================================================================================================================

-- The table or view behind a queue. A watched table has only its name here, and the rest in _watch.
-- Written by 3_settings/sources.sql, 6_sweeps/next_items.sql, 6_tables/attach.sql.
create table mend._source (
    queue_id bigint not null,
    -- Its schema.
    schema_name text not null,
    -- Its name.
    table_name text not null,
    -- Its oid when registered, which only lets the trigger recognize the table after a rename.
    last_oid oid not null,
    -- The column that identifies a row. Null for a watched table.
    key_column text,
    -- The column with a row's organization, if any.
    org_column text,
    -- For attach, the column with a row's status.
    status_column text,
    -- For attach, the statuses that mean failure.
    failed_statuses text[],
    -- For attach, the status that a requeue sets.
    retry_status text,
    -- For attach, the statuses that mean success.
    done_statuses text[],
    -- For attach, the column with a row's error, if any.
    error_column text,
    -- For attach, the column with a row's title, if any.
    title_column text,
    -- For attach, the column with a row's owner, if any.
    owner_column text,
    -- For attach, the column with a row's site, if any.
    site_column text,
    -- For attach, the columns that a requeue sets to the time.
    touch_columns text[],
    -- For attach, the columns that a requeue sets to their defaults.
    clear_columns text[],
    -- For attach, whether the table has triggers.
    capture boolean,
    -- For a sweep, the column that is stamped when a row is handed out, if any.
    attempted_at_column text,
    -- For a sweep, the column whose change makes a row new again, if any.
    version_column text,
    -- For a sweep, the column by which rows go out. Null for the key.
    order_column text,
    primary key (queue_id),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade
);

-- Finds the queues that follow a table.
create index _source_of_table on mend._source (schema_name, table_name);

-- The arguments of `watch`, with its preset's values filled in. Each *_from, *_when and *_since is SQL over a row of
-- the table, and null if not used.
-- Written by 6_tables/attach.sql, 6_tables/watch.sql.
create table mend._watch (
    queue_id bigint not null,
    -- The job library whose preset was used, if any.
    preset text,
    -- The arguments that the caller gave, which outlive a change of the preset.
    given text[] not null,
    -- The caller's search path, on which the expressions are evaluated.
    search_path text,
    -- The columns, or the one expression, that identify a row.
    key_from text not null,
    -- The row belongs to this queue.
    only_when text,
    -- The application has given up on the row.
    failed_when text not null,
    -- The row has succeeded.
    done_when text,
    -- The row is no longer wanted.
    cancelled_when text,
    -- What a deleted row means: done or cancelled, or from a preset lost or resolved. Null for not known.
    deleted_means text,
    -- When the row failed.
    failed_since text,
    -- When the row began to run.
    running_since text,
    -- How long a row may run before it counts as failed. Null for ever.
    stuck_after interval,
    -- The error's text.
    error_from text,
    -- The exception's type.
    error_type_from text,
    -- The HTTP status.
    http_status_from text,
    -- The stack trace.
    traceback_from text,
    -- The row's title.
    title_from text,
    -- The row's owner.
    owner_from text,
    -- The row's organization.
    org_from text,
    -- The row's site.
    site_from text,
    -- The kind of job, which becomes the task's step.
    kind_from text,
    -- False if the table is only observed, and never written.
    retry boolean not null,
    -- The SET list that requeues a row.
    retry_set text,
    -- A function of the key that requeues a row, in place of retry_set.
    retry_function text,
    -- Only from a preset. A statement over {rows} that requeues them, in place of retry_set.
    retry_query text,
    -- Only from a preset. What the loss of the row {key} means, in place of deleted_means.
    deleted_from text,
    -- A worker would claim the row. A row that it would claim, now or later, has not failed.
    runnable_when text,
    -- Only from a preset. The row is in a state that the preset does not know.
    unknown_when text,
    primary key (queue_id),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade
);

-- How far the reads of a watched or attached table have got. A poll locks this row to have the table to itself.
-- Written by 6_tables/attach.sql, 6_tables/compare.sql, 6_tables/inspect.sql, 6_tables/parts.sql,
-- 6_tables/poll_table.sql, 6_tables/read.sql, 6_tables/requeue.sql, 6_tables/successes.sql, 6_tables/trial.sql,
-- 6_tables/watch.sql.
create table mend._read_state (
    queue_id bigint not null,
    -- A digest of what counted as a failure at the last read. Null before the first.
    definition text,
    -- The next read is to adopt old failures as dead letters.
    wants_backfill boolean not null default false,
    -- When the table was first registered. A row that says it failed before then is an old failure.
    began_at timestamptz,
    -- When the table was last read or, before that, registered.
    looked_at timestamptz,
    -- The transaction that did so.
    read_xact xid8,
    -- When all its failed rows were last read.
    read_whole_at timestamptz,
    -- Every failure before this time has been seen. Null if each read must be of all failed rows.
    read_from timestamptz,
    -- What read_from becomes once next_after has ended, since a row can commit long after its time.
    next_read_from timestamptz,
    -- A transaction that must have ended by then, with all before it.
    next_after xid8,
    -- How many failed rows the table had.
    failed_rows bigint,
    -- How many of them cannot be followed, since their key is empty or has a null in it.
    keyless_rows bigint,
    -- How many rows the last read went through.
    rows_read bigint,
    -- What the last poll found wrong with the table, if anything.
    problem text,
    -- False if the table is no longer as registered, so that its rows can be neither read nor requeued.
    is_usable boolean not null default true,
    -- The CREATE INDEX that would make reads cheap. Null if they are.
    advice text,
    -- Every transaction before this one had ended when the last whole read began.
    horizon xid8,
    -- The transaction that first registered the table.
    first_horizon xid8,
    -- The files that held the table's rows then. A TRUNCATE or a new partition shows as another file.
    files oid[],
    -- The types of the key and of the time of failure then. See _signature_of.
    column_types text,
    -- A digest of the columns that the stored signatures were made from.
    signature_basis integer,
    -- The time zone of the session that registered the table.
    time_zone text not null default current_setting('timezone'),
    -- The table's times have no zone, and so may be UTC or local.
    has_local_times boolean not null default false,
    -- How many keys belong to more than one failed row.
    shared_keys bigint,
    -- When _inspect_table last ran.
    inspected_at timestamptz,
    -- A digest of the row policies that applied to the poller at the first inspection.
    row_security text,
    -- What the last inspection found amiss, if anything. The table is followed all the same.
    caution text,
    -- The caller of attach did not give a retry_status.
    is_retry_status_assumed boolean not null default false,
    -- When recently requeued rows vanished, where that may or may not mean a success.
    lost_at timestamptz[],
    -- Hashes of the keys of the newest rows that were done at the last count, and 0 if it read them all.
    done_keys bigint[],
    -- The table's count of deletions at that count, where a success deletes its row.
    deleted_rows bigint,
    -- A worker has taken a requeued row, so the trial is over.
    is_proven boolean not null default false,
    -- When the oldest row on trial was requeued, or the last hold ended if later. Infinity during a hold.
    trial_since timestamptz,
    -- Since when requeues have been held because no worker took those on trial.
    held_since timestamptz,
    -- The tasks whose rows a read said to check. Null once all have been checked.
    to_review bigint[],
    -- How many of them have been checked.
    reviewed integer not null default 0,
    -- How many of the 1,024 buckets of keys one part of a read covers. Null until a read is cut off.
    buckets_at_once integer,
    -- The parts of the read that is under way, added up and without their rows.
    parts_read mend._listing,
    -- Hashes of what the vanished rows said that those parts have paired with listed ones.
    spent_twins bigint[],
    -- Those parts have found rows again that had been out of sight.
    are_rows_back boolean,
    primary key (queue_id),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade
);

-- The rows with a failure that has been dealt with, by being counted or left alone as an old one. It outlives the row's
-- task, so that neither retention nor an upgrade makes an old failure look new.
-- Written by 6_tables/attach.sql, 6_tables/compare.sql, 6_tables/known_rows.sql, 7_operate/queue_actions.sql.
create table mend._known_row (
    queue_id bigint not null,
    -- The row's key, as in _task_key.
    key text collate "C" not null,
    -- The organization, or empty for none.
    org text collate "C" not null,
    -- When the row says that it failed or began to run, if it does. A later time is another failure.
    row_time timestamptz,
    -- It was counted as stuck and has not been requeued, so a failure in it is the end of that same try.
    is_stuck boolean not null default false,
    -- What has become of the row. known_rows.sql lists the values.
    seen_as text not null default 'failed',
    -- When it was last seen failed, or when its task learned what became of it.
    left_at timestamptz,
    -- What the row said when it failed.
    signature mend._signature,
    -- The trigger saw it arrive already failed, as the rows of a reload do.
    was_inserted boolean not null default false,
    -- The attempts that its task had spent when the row left.
    spent_attempts integer,
    -- When that task began to fail.
    failing_since timestamptz,
    primary key (queue_id, key, org)
);

-- Lists a queue's failed rows, and those that left long ago. Its condition is always true, and keeps a lookup by key
-- from choosing it.
create index _known_row_seen on mend._known_row (queue_id, seen_as, left_at) where seen_as is not null;

-- The rows that were requeued in a queue of which no worker has yet been seen to take one.
-- Written by 4_store/delete.sql, 6_tables/attach.sql, 6_tables/trial.sql, 6_tables/watch.sql.
create table mend._trial_row (
    -- The row's task.
    task_id bigint not null,
    queue_id bigint not null,
    -- When the row was requeued.
    requeued_at timestamptz not null,
    -- The values that the requeue overwrote, as texts by column. Null after a retry_function.
    former_values jsonb,
    -- A hash of each column as the requeue left it, by the column's name and type.
    column_hashes jsonb not null,
    primary key (task_id),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade
);

-- Lists a queue's rows on trial, oldest first.
create index _trial_row_age on mend._trial_row (queue_id, requeued_at);

-- Failures that have been seen in a table and not yet counted against a task.
-- Written by 6_tables/attach.sql, 6_tables/compare.sql, 6_tables/ingest.sql, 6_tables/requeue.sql,
-- 6_tables/successes.sql, 6_tables/trial.sql, 6_tables/trigger.sql, 7_operate/queue_actions.sql.
create table mend._pending_failure (
    -- The order in which they were seen.
    pending_id bigint not null generated always as identity,
    queue_id bigint not null,
    org text,
    site text,
    -- The row's key.
    key text not null,
    -- capture from the trigger. From a read of the table, read, backfill, or uncertain if it may be an old one.
    origin text not null,
    -- For a capture, the transaction that failed the row.
    xact xid8,
    -- The row failed no earlier than this.
    since timestamptz,
    -- What the row says. Only the trigger brings this; for the others the row has yet to be read.
    details mend._row_details,
    -- What the row said when it was seen.
    signature mend._signature,
    -- For a capture, the row was inserted already failed.
    is_insert boolean not null default false,
    -- The attempts that the same job spent under an earlier task, if it left and came back.
    spent_attempts integer,
    -- As in _call.
    is_superseded boolean not null default false,
    -- For a success that the trigger put off, how many rows it stands for. Null for a failure.
    successes integer,
    primary key (pending_id)
);

-- Lists a queue's captured failures, or its others, oldest first.
create index _pending_failure_order on mend._pending_failure (queue_id, (origin = 'capture'), pending_id);

-- =====================================================================================================================
-- Sweeps
-- =====================================================================================================================

-- A run of a sweep, or one that log_run_stats recorded for some other job.
-- Written by 5_engine/run_holds.sql, 5_engine/spending.sql, 6_sweeps/cooldown.sql, 6_sweeps/next_items.sql,
-- 6_sweeps/run_history.sql, 6_sweeps/runs.sql, 7_operate/queue_actions.sql, 7_operate/retention.sql.
create table mend._run (
    -- The run.
    run_id bigint not null generated always as identity,
    -- The sweep. For a logged run, the queue of the job's name, or null.
    queue_id bigint,
    org text,
    site text,
    -- The name of the sweep or job.
    job text not null,
    -- The caller's label for where it ran.
    environment text,
    -- running, and then how it ended.
    status text not null default 'running',
    -- When it began.
    started_at timestamptz not null,
    -- Its last sign of life. A run that is silent for long is abandoned.
    active_at timestamptz not null,
    -- When it ended.
    finished_at timestamptz,
    -- When its time limit stops it handing out items. Null for never.
    ends_at timestamptz,
    -- The most that it may spend. Null for any amount.
    budget numeric,
    -- The caller's estimate for one item, or 0 for none.
    item_cost numeric not null default 0,
    -- Attempts that succeeded.
    succeeded bigint not null default 0,
    -- Attempts that failed.
    failed bigint not null default 0,
    -- Rows left over for want of budget.
    skipped_budget bigint not null default 0,
    -- What it has spent.
    cost numeric not null default 0,
    -- The caller's own counts, by name.
    counters jsonb not null default '{}',
    -- Why it gets no items, as in the view run_stats. Null if nothing has cut it short.
    stop_reason text,
    -- After an auth or quota failure, until when no run of this sweep and org gets items.
    holds_until timestamptz,
    -- Which rows it is handing out. It goes through new, due and cooled, in that order.
    pass text not null default 'new',
    -- How far this pass has read, as the last row's order value and key. Null at the start.
    bookmark text[],
    -- When a run that a gate or a rate limit has stopped may get items again.
    resumes_at timestamptz,
    -- Since when every call of next_items has been told to come back.
    held_since timestamptz,
    -- The id of the gate that last stopped it.
    held_by bigint,
    -- How often its provider has said to slow down since its last success.
    refusals integer not null default 0,
    -- Until when the runs of this sweep and org obey that.
    waits_until timestamptz,
    -- The most that one of its items is known to have cost.
    highest_cost numeric not null default 0,
    -- The part of cost that was spent before its first item.
    setup_cost numeric not null default 0,
    -- The part of cost that was charged by estimate, for items that reported none.
    assumed_cost numeric not null default 0,
    -- How many attempts reported a cost and neither succeeded nor failed. They count in the mean cost.
    other_priced bigint not null default 0,
    -- One of its charges took spending past a cap.
    has_overspent boolean not null default false,
    -- If its items all failed and no incident says so, that in words. Null again once a later run has a success.
    trouble text,
    -- Null unless the last call of next_items ran out of time with no item. Then, whether its search had been to the
    -- top of the source.
    has_seen_the_start boolean,
    -- If that call ran out of time while it counted skipped_budget, the bookmark of the last row counted.
    counted_to text[],
    primary key (run_id),
    constraint only_running_runs_are_unfinished check ((status = 'running') = (finished_at is null)),
    constraint status_is_known check (status = any (array['running', 'success', 'partial_success', 'failed',
        'abandoned']))
);

-- Finds the runs that are a stall.
create index _run_in_trouble on mend._run (queue_id) where trouble is not null;

-- Finds a sweep's unfinished runs, its latest ones, and those to prune.
create index _run_finished on mend._run (queue_id, finished_at);

-- Tells whether a sweep is on hold.
create index _run_holding on mend._run (queue_id, holds_until) where holds_until is not null;

-- Tells whether a sweep is waiting out a rate limit.
create index _run_waiting on mend._run (queue_id, waits_until) where waits_until is not null;

-- When a sweep's runs have started, which outlasts the runs. Runs that start at the same moment may each write a row,
-- so as not to wait, and a reader adds up the rows of an org.
-- Written by 6_sweeps/run_history.sql, 7_operate/queue_actions.sql.
create table mend._run_history (
    -- A primary key, since there is no natural one.
    history_id bigint not null generated always as identity,
    queue_id bigint not null,
    org text,
    site text,
    -- When the first run started.
    first_at timestamptz not null,
    -- When the latest run started.
    last_at timestamptz not null,
    -- The longest time from one start in the org to the next, for each of the last 30 days that had a run, newest
    -- first. The org's row with the latest start has the current list.
    gaps interval[] not null,
    -- The same for the times that were long enough to be a stall, which `gaps` leaves out.
    breaks interval[] not null,
    -- How many have started.
    runs bigint not null,
    -- On how many days, in UTC.
    days bigint not null,
    primary key (history_id)
);

-- Finds the history of a sweep, or of one of its orgs.
create index _run_history_of_org on mend._run_history (queue_id, coalesce(org, ''));

-- What a sweep's pruned task said of its row, so that a cooldown or a wontfix outlasts the task.
-- Written by 6_sweeps/swept_rows.sql.
create table mend._swept_row (
    queue_id bigint not null,
    -- The task. A later task of the row overrules it.
    task_id bigint not null,
    -- The run that last handed it out.
    run_id bigint not null,
    -- When it closed.
    closed_at timestamptz not null,
    -- Since when a wontfix row has not been in the source. Null while it is there.
    missing_since timestamptz,
    -- The state in which it closed.
    state text not null,
    -- The organization, or empty for none.
    org text collate "C" not null,
    site text,
    -- The row's key, as in _task_key.
    key text collate "C" not null,
    -- The version of the row that it dealt with.
    version text,
    -- The steps that it left done, in words, if a person must hear of them before the row starts again.
    unreported_steps text,
    primary key (queue_id, org, key),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade
);

-- The rows whose cooldown is over, listed once for each run so that the longest waiting go first.
-- Written by 6_sweeps/cooldown.sql, 6_sweeps/runs.sql.
create table mend._cooled_row (
    -- The run.
    run_id bigint not null,
    -- When the row's cooldown began, in microseconds since 1970, and then its place in the source.
    place bigint[] not null,
    -- The row's key.
    key text not null,
    primary key (run_id, place),
    foreign key (run_id) references mend._run(run_id) on delete cascade
);

-- Items of a sweep with a version_column that are still out, or whose rows have not been read since. Until then, a
-- change of version is taken for the job's own write.
-- Written by 6_sweeps/versions.sql.
create table mend._version_check (
    queue_id bigint not null,
    -- The organization, or empty for none.
    org text not null,
    task_id bigint not null,
    primary key (queue_id, org, task_id),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade
);

-- Caps on what all runs of a sweep may spend.
-- Written by 5_engine/spending.sql.
create table mend._budget (
    queue_id bigint not null,
    org text,
    site text,
    scope text not null,
    -- The length of the period.
    per interval not null,
    -- The most that may be spent in any such period.
    amount numeric not null,
    -- The zone whose calendar the periods follow. Null for a rolling period.
    time_zone text,
    -- With a time_zone, the period as it was given, in which a month is not 30 days.
    calendar_period interval,
    primary key (queue_id, scope, per),
    foreign key (queue_id) references mend._queue(queue_id) on delete cascade,
    check (scope = (coalesce(org, '') || coalesce(chr(31) || site, '')))
);

-- What each run spent in each minute, for the caps in _budget.
-- Written by 5_engine/spending.sql, 7_operate/queue_actions.sql, 7_operate/retention.sql.
create table mend._spend (
    -- The run.
    run_id bigint not null,
    queue_id bigint not null,
    org text,
    site text,
    -- The start of the minute.
    minute timestamptz not null,
    -- When it last spent in that minute.
    last_at timestamptz not null,
    -- What it spent.
    amount numeric not null,
    primary key (queue_id, minute, run_id)
);

-- Charges for leased items that were cancelled or compensated, not yet added to _run and _spend.
-- Written by 5_engine/spending.sql, 7_operate/queue_actions.sql.
create table mend._pending_charge (
    queue_id bigint not null,
    -- The run that had leased the item.
    run_id bigint not null,
    -- The charge.
    charge_id bigint not null generated always as identity,
    org text,
    site text,
    -- When the item was stopped.
    charged_at timestamptz not null,
    -- What the run had reserved for it.
    amount numeric not null,
    -- How many failed attempts it adds to the run.
    failed bigint not null,
    primary key (queue_id, run_id, charge_id)
);

-- Runs whose holds_until and waits_until no longer count, because of a resume or a redrive.
-- Written by 5_engine/run_holds.sql.
create table mend._lifted_hold (
    -- The run.
    run_id bigint not null,
    -- Lets two transactions lift one hold without waiting for each other.
    lift_id bigint not null generated always as identity,
    primary key (run_id, lift_id),
    foreign key (run_id) references mend._run(run_id) on delete cascade
);

-- =====================================================================================================================
-- Access
-- =====================================================================================================================

-- Who has which role where. The GRANTs on the schema are derived from this table and _gateway.
-- Written by 3_settings/grants.sql.
create table mend._grant (
    -- The name of a database role, or of a gateway's user.
    principal text not null,
    -- Whether it is a database role. One kind never passes for the other.
    is_role boolean not null,
    -- 1 for viewer, 2 for worker, 3 for operator and 4 for admin.
    rank integer not null,
    org text,
    site text,
    scope text not null,
    -- When the grant ends. Null for never.
    expires_at timestamptz,
    primary key (principal, is_role, scope, rank),
    check (scope = (coalesce(org, '') || coalesce(chr(31) || site, ''))),
    constraint rank_is_a_role check (rank >= 1 and rank <= 4),
    constraint site_is_within_an_org check (site is null or org is not null)
);

-- The quick check for a role that has a lasting grant on everything.
create index _grant_everywhere on mend._grant (principal, rank) where is_role and org is null and expires_at is null;

-- Finds the roles that may work on a task's org and site.
create index _grant_of_scope on mend._grant (scope) where is_role;

-- Where the web page is. It has one row at most.
-- Written by 7_operate/alerts.sql.
create table mend._dashboard (
    -- Always true, which allows one row.
    is_only_row boolean not null default true,
    -- Its address, with no slash at the end.
    url text not null,
    primary key (is_only_row),
    check (is_only_row)
);

-- Where deliver_alerts posts pages. Only pg_mend's owner may read it.
-- Written by 7_operate/routes.sql.
create table mend._route (
    -- The name of a target or an owner, in lower case and with `_` for punctuation, or `default`.
    target text not null,
    -- The webhook's address, which is a secret.
    url text not null,
    -- `slack`, `discord`, `telegram`, `pagerduty` or `json`.
    format text not null,
    primary key (target)
);

-- The leased alerts that pg_net is to send. A crash empties it, as it does pg_net's own tables.
-- Written by 7_operate/deliver.sql.
create unlogged table mend._request (
    -- The alert.
    task_id bigint not null,
    -- Its lease.
    token bigint not null,
    -- The id that net.http_post gave. The alerts of one message share it.
    request_id bigint not null,
    -- The name of the route that it took.
    route text not null,
    -- When it was handed to pg_net.
    sent_at timestamptz not null,
    primary key (task_id)
);

-- Logins that are trusted to name their end user in request.jwt.claims.
-- Written by 3_settings/grants.sql.
create table mend._gateway (
    -- The gateway's login.
    login text not null,
    -- The database roles that it switches to, which get GRANTs but no access of their own.
    roles text[] not null,
    primary key (login)
);

-- The audit log. A trigger refuses every change but an insert.
-- Written by 3_settings/audit.sql.
create table mend._audit (
    -- The entry.
    audit_id bigint not null generated always as identity,
    -- When it was done.
    acted_at timestamptz not null,
    -- The gateway's user, or else the database role.
    actor text not null,
    -- The session's login.
    login text not null,
    -- What was done, usually as the name of the function.
    action text not null,
    -- The queue's name, which outlives the queue. Null if the action was on none.
    queue text,
    -- The organization that was acted on. Null for none, or all.
    org text,
    -- The site that was acted on. Null for none, or all.
    site text,
    -- The tasks that were acted on, if any.
    task_ids bigint[],
    -- Their incident, if any.
    incident_id bigint,
    -- What the caller gave as the reason.
    reason text,
    -- The call's other arguments.
    detail jsonb,
    primary key (audit_id)
);

-- Finds the entries about a task, for `explain`.
create index _audit_tasks on mend._audit using gin (task_ids) where task_ids is not null;

-- Finds the entries about an incident, for `incident`.
create index _audit_of_incident on mend._audit (incident_id) where incident_id is not null;

-- =====================================================================================================================
-- The poller and the error cache
-- =====================================================================================================================

-- When each login last called `poll` or `work`.
-- Written by 5_engine/pollers.sql, 7_operate/owed_pages.sql, 7_operate/poll.sql, 7_operate/stall_alerts.sql.
create table mend._poller (
    -- The login.
    login text not null,
    -- poll or work.
    job text not null,
    -- Where it had the worker role then.
    scopes text[] not null,
    -- When it last called.
    seen_at timestamptz not null,
    -- When its polls last searched all queues for stalls.
    stalls_sought_at timestamptz,
    -- What its last poll had to skip, in words. Null for nothing.
    skipped text,
    -- Since when every one of its polls has skipped something.
    skipping_since timestamptz,
    -- Its polls have seen the alerts that closed before this time.
    alerts_read_at timestamptz,
    -- The `_poll_phase` fields that its next poll starts from, by name and queue, for the phases that are slow, failed
    -- or were passed over.
    phases jsonb,
    -- The queue at which that search goes on, if it is unfinished.
    stalls_sought_from bigint,
    -- The highest value that it has seen of each sequence, by name. Logical replication copies this row and no
    -- sequence, so a sequence that is below its mark was left behind.
    sequence_marks jsonb,
    primary key (login, job)
);

-- A sample of recent errors that hold no secret. One that is found here skips masking and the built-in rules. An
-- upgrade empties it.
-- Written by 2_errors/cache.sql, 7_operate/retention.sql.
create table mend._error_cache (
    -- The error's type, code, status, traceback's digest and message, with its ids made alike.
    cache_key text collate "C" not null,
    -- When a poll may delete it.
    expires_at timestamptz not null,
    -- Lets two rows have one cache_key, so that adding one never waits.
    error_id bigint not null generated always as identity,
    -- The class that the built-in rules give it.
    class text not null,
    -- The rule that gave the class, if any did.
    rule text,
    -- Its fingerprint. Null if that depends on its ids.
    fingerprint text,
    primary key (cache_key, error_id)
);

-- The poll's search for entries to delete.
create index _error_cache_age on mend._error_cache (expires_at);

-- =====================================================================================================================
-- Types on the path of a failure
-- =====================================================================================================================

-- One failure on its way into _fail, as _error has masked and cut it.
create type mend._report as (
    task_id bigint,
    -- As in _failure.
    message text,
    -- As in _failure.
    error_type text,
    -- As in _failure.
    code text,
    -- As in _failure.
    http_status integer,
    -- How long the provider said to wait, if it did.
    retry_after interval,
    -- The class that the caller gave. Null leaves it to the rules.
    class text,
    -- The step that the caller named, if any.
    step text,
    -- As in _failure.
    traceback text,
    -- What the attempt cost, if given.
    cost numeric,
    -- Null for a worker's own report. For a table's row, capture, read, report, or amendment when a report replaces a
    -- capture. lease for an expired lease. Any other stops the task without spending an attempt, and becomes its
    -- stop_reason.
    origin text,
    -- When it happened, if that was before it was reported.
    failed_at timestamptz,
    -- What the built-in rules make of it, if _error_cache knew.
    cached mend._classification,
    -- As in _call.
    is_superseded boolean,
    -- Its fingerprint, if _error_cache knew.
    fingerprint text
);

-- What _parse_error makes of an error. Its class, fingerprint and headline all come from this.
create type mend._parsed_error as (
    -- The error that was raised last, without frames.
    message text,
    -- The error at the root of the chain, if that is another.
    root_cause text,
    -- The words of the whole chain, without anything that the user supplied.
    wording text,
    -- The same for the error that was raised last.
    outer_wording text,
    -- The same for the root cause.
    root_wording text,
    -- The quoted names of what broke, such as columns. They tell faults apart, but say nothing of the class.
    names text
);

-- An error's class, and where it came from.
create type mend._classification as (
    -- The class.
    class text,
    -- The rule that gave it, if any did.
    rule text
);

-- A built-in rule that matches an error.
create type mend._ranked_rule as (
    -- The lowest wins. See _index_rules.
    rank integer,
    -- The class that it gives.
    class text,
    -- Its name.
    rule text
);

-- What _decide made of one failure, for _record to write.
create type mend._decision as (
    -- The failure.
    report mend._report,
    -- For the new row of _failure.
    failed_at timestamptz,
    -- The number of the attempt that failed.
    failed_attempt integer,
    -- For the new row of _failure.
    max_attempts integer,
    -- For the new row of _failure.
    spent boolean,
    -- For the new row of _failure.
    class text,
    -- For the new row of _failure.
    rule text,
    -- For the new row of _failure.
    step text,
    -- For the new row of _failure.
    pairing mend._pairing,
    -- The task's new value.
    state text,
    -- The task's new value.
    stop_reason text,
    -- When the retry is due. Null if there is none.
    retry_at timestamptz,
    -- The task's new value.
    attempt integer,
    -- The task's new value.
    free_failures integer,
    -- The task's new value.
    failing_since timestamptz,
    -- The task's new value.
    stale_at timestamptz,
    -- For the new row of _failure.
    after_success text,
    -- True when an auth or quota failure is taken for this task's own, and not one that all share.
    is_own boolean
);

-- A row's failure can arrive twice, from the table and from report_failure. The first is stored with this, so that the
-- second counts as the same attempt.
create type mend._pairing as (
    -- Which came first, capture or report.
    origin text,
    -- Its transaction.
    xact xid8,
    -- The task's state before, in case the failure has to be decided again.
    former_state text,
    -- The task's probing before, for the same reason.
    probing bigint
);

-- =====================================================================================================================
-- Types for queues and gates
-- =====================================================================================================================

-- The org and site that a call acts on.
create type mend._scope as (
    org text,
    site text
);

-- All that the lower layers know of a queue's kind. See _kind.
create type mend._queue_kind as (
    -- Work goes out on a lease. Otherwise a poll requeues its row.
    leases boolean,
    -- Work goes out only during a run, which is charged for it.
    has_runs boolean,
    -- The default policy.
    policy mend.policy,
    -- Words for messages.
    described_as text,
    -- Words for messages.
    work_comes_from text,
    -- Words for messages.
    due_task_is text
);

-- One use of a dependency, for breakers and retry budgets to count.
create type mend._call as (
    org text,
    site text,
    -- The step or kind of job that made it, if any.
    step text,
    -- The class of its error. Null for a success.
    class text,
    -- The circuit that let it through, if any.
    probing bigint,
    -- As in _circuit_event.
    retry_after interval,
    -- As in _circuit_event.
    follows_unknown boolean,
    -- The failure was seen late, and a later call has already succeeded.
    is_superseded boolean,
    -- As in _task.
    is_credited boolean
);

-- One gate, as it stands before some task.
create type mend._gate as (
    -- pause, circuit, limit or budget.
    kind text,
    -- The id of the circuit or limit, or else of the queue.
    id bigint,
    -- The scope of a pause or retry budget, or the part of a limit.
    part text,
    -- The step that it stands before. Null for the start of the task.
    step text,
    -- It stands before every task of the queue, and so needs no wait list there.
    is_wide boolean
);

-- How many tasks may start at a gate.
create type mend._capacity as (
    -- The number. Null for any.
    slots integer,
    -- If that is fewer than wanted, the first time worth asking again.
    opens_at timestamptz,
    -- Those that start will be a circuit's probes.
    is_probing boolean,
    -- The gate that gave this answer.
    gate mend._gate
);

-- =====================================================================================================================
-- Types for tables and sweeps
-- =====================================================================================================================

-- A watched or attached table, with the pieces of SQL that every statement over it is made of.
create type mend._table as (
    -- The queue's name.
    queue text,
    -- Its row of the table of that name.
    source mend._source,
    -- Its row of _watch, or for an attached table one made from its source.
    watch mend._watch,
    -- Its row of the table of that name.
    read_state mend._read_state,
    -- The table.
    relation regclass,
    -- The key's columns, quoted, or else its one expression.
    key_parts text[],
    -- The type of each.
    key_types text[],
    -- No two rows can have one key.
    is_unique boolean,
    -- SQL for a row's key, as text.
    key text,
    -- SQL for a row's organization.
    org text,
    -- SQL for whether a row has failed.
    is_failed text,
    -- SQL for whether a row has run for too long.
    is_stuck text,
    -- SQL for when a row failed or began to run.
    row_time text,
    -- SQL for whether a worker would claim a row, now or later. Null if that is not known.
    is_runnable text,
    -- As in _read_state.
    has_local_times boolean
);

-- A watch as a call of `watch` leaves it.
create type mend._amended_watch as (
    -- Its new row.
    watch mend._watch,
    -- What its preset has to say to the caller, if anything.
    note text
);

-- A row of an attached table, as the trigger reads it.
create type mend._row as (
    -- The text of the column that _source names for it.
    key text,
    -- The text of the column that _source names for it.
    status text,
    -- The text of the column that _source names for it.
    message text,
    -- The text of the column that _source names for it.
    title text,
    -- The text of the column that _source names for it.
    owner text,
    -- The text of the column that _source names for it.
    org text,
    -- The text of the column that _source names for it.
    site text
);

-- What a failed row says.
create type mend._row_details as (
    -- When it failed or began to run, if it says.
    row_time timestamptz,
    -- It has not failed, but has run for too long.
    is_stuck boolean,
    -- As in _failure.
    message text,
    -- As in _failure.
    error_type text,
    -- As in _failure.
    http_status integer,
    -- As in _failure.
    traceback text,
    -- As in _task.
    title text,
    -- As in _task.
    owner text,
    -- The kind of job.
    kind text
);

-- Rows for a function with the caller's rights to look up. The arrays run parallel.
create type mend._row_keys as (
    -- The task of each row, or the id of its pending failure.
    task_ids bigint[],
    -- The key of each.
    keys text[],
    -- The organization of each.
    orgs text[]
);

-- What a failed row says, in few bytes. See _signature_of.
create type mend._signature as (
    -- A hash of its error, or null if it has none.
    error_hash bigint,
    -- Its own count of attempts, if it has one.
    attempts bigint,
    -- A hash of the times at which it was made and run, if it has any.
    time_hash bigint,
    -- A hash of the rest, without its key.
    content_hash bigint,
    -- A hash of the names and types of the columns behind the first three.
    basis integer
);

-- The evidence on whether a listed row's failure is a new one.
create type mend._row_facts as (
    -- What the row says. Null for a stuck row.
    signature mend._signature,
    -- It has not failed, but has run for too long.
    is_stuck boolean,
    -- It was written since the last read. Null where the table cannot tell.
    is_rewritten boolean,
    -- It is in a file that the last read did not see. Null where the table cannot tell.
    is_in_new_file boolean,
    -- How many failed rows have its key.
    copies integer
);

-- The failed rows that one read of a table found. The arrays run parallel, and one that would say nothing is null.
create type mend._listing as (
    -- The key of each row.
    keys text[],
    -- The organization of each.
    orgs text[],
    -- The site of each.
    sites text[],
    -- When each failed or began to run.
    row_times timestamptz[],
    -- These are all the failed rows, and not only the recent ones.
    is_whole boolean,
    -- No two rows can have one key.
    is_unique boolean,
    -- As in _read_state.
    definition text,
    -- Every transaction before this one had ended when the read began.
    horizon xid8,
    -- As in _read_state.
    keyless_rows bigint,
    -- As in _read_state.
    rows_read bigint,
    -- As in _read_state.
    advice text,
    -- What more is known of each. Null for a row that has not been written since the last read.
    facts mend._row_facts[],
    -- The table is being registered, so every failure in it is an old one.
    is_first boolean,
    -- No earlier read went by this definition of a failure and these column types.
    is_baseline boolean,
    -- Every row has its facts.
    is_signed boolean,
    -- It is a baseline, and the table has no rows at all.
    is_empty boolean,
    -- As in _read_state.
    files oid[],
    -- As in _read_state.
    column_types text,
    -- As in _read_state.
    signature_basis integer,
    -- As in _read_state.
    has_local_times boolean,
    -- As in _read_state.
    shared_keys bigint,
    -- When the read began.
    listed_at timestamptz,
    -- The same by the server's clock, which tests do not move.
    began_at timestamptz,
    -- As in _read_state.
    failed_rows bigint,
    -- The buckets of keys that it is limited to, if it is one part of a read.
    buckets int4range,
    -- In a part, the keys of the failed rows of all buckets.
    all_keys text[],
    -- The organization of each of those.
    all_orgs text[]
);

-- Tasks or pending failures whose rows were all found in one state.
create type mend._finding as (
    -- The state. _visit_rows lists the values.
    finding text,
    -- The ids of the tasks or pending failures.
    ids bigint[],
    -- What the row of each says.
    details mend._row_details[]
);

-- A row of a sweep's source.
create type mend._item as (
    -- Its key, as text.
    key text,
    -- Its version_column, as text.
    version text,
    -- Its attempted_at_column.
    attempted_at timestamptz,
    -- Its order_column as text, or its place in _cooled_row.
    sort_value text
);

-- Where a run stands at the start of next_items.
create type mend._run_position as (
    -- The sweep's row of _source.
    source mend._source,
    org text,
    -- As in _run.
    pass text,
    -- As in _run.
    bookmark text[],
    -- How many items it may have now.
    wanted integer,
    -- Those would use up a budget.
    is_capped boolean,
    -- The run's skipped_budget.
    skipped bigint,
    -- As in _run.
    has_seen_the_start boolean,
    -- As in _run.
    counted_to text[]
);

-- Items of _version_check whose attempts are over. The arrays run parallel.
create type mend._ended_item_list as (
    -- The sweep's row of _source.
    source mend._source,
    org text,
    -- The task of each item.
    task_ids bigint[],
    -- The key of each.
    keys text[]
);

-- =====================================================================================================================
-- Types for polls and advice
-- =====================================================================================================================

-- One phase of a poll.
create type mend._poll_phase as (
    -- The name of a maintenance job, or read, ingest or requeue for a table.
    name text,
    -- The table's queue. Null for a maintenance job.
    queue text,
    -- How many rows its next batch may take.
    batch integer,
    -- How many rows its batches have been allowed so far.
    done bigint,
    -- For how many polls it has had no turn.
    waits integer,
    -- It took long, and a smaller batch would not help.
    is_slow boolean,
    -- The action that reported the error of its last batch, if that failed.
    problem text,
    -- How many of its batches in a row statement_timeout has cut off.
    cut_offs integer,
    -- When the last of those was.
    cut_off_at timestamptz
);

-- What a poll has done so far.
create type mend._poll_progress as (
    -- The rows of its report.
    counts mend._action_count[],
    -- Each phase as it stood after each of its batches.
    ran mend._poll_phase[],
    -- The phases that were stopped with work left, or not begun.
    unfinished mend._poll_phase[],
    -- How many tasks the requeues of all tables have dealt with.
    requeued bigint,
    -- statement_timeout has struck.
    was_cut_off boolean
);

-- A row of a poll's report.
create type mend._action_count as (
    -- What was done.
    action text,
    -- To how many tasks, incidents or runs.
    tasks bigint
);

-- Which rows one pass of pruning may delete.
create type mend._retention_rule as (
    -- Where the poller has the worker role.
    callers_scopes text[],
    -- The length of time that this pass is for, as text.
    keep text,
    -- An object from each scope of the queue to the length that it has chosen.
    keeps jsonb
);

-- A stall that exists now.
create type mend._stall_report as (
    org text,
    -- As in _stall.
    cause text,
    -- When the work stopped moving.
    since timestamptz,
    -- One of the tasks, for a person to ask about.
    task_id bigint,
    -- The stall in words.
    detail text
);

-- How one task fared with one cause.
create type mend._cause_history as (
    -- Its first failure of that cause.
    first_at timestamptz,
    -- Its last.
    last_at timestamptz,
    -- How many there were.
    failures integer,
    -- The attempt that failed last.
    attempt integer,
    -- What the policy allowed then.
    max_attempts integer,
    -- How often the cause left it with no retry.
    given_up integer,
    -- It succeeded, saved a step, or went on to fail in another way.
    got_past boolean,
    -- When it succeeded. Null unless it did so with no other failure since, and with no recovery.
    succeeded_at timestamptz
);

-- A row of `advise`, and the causes that it applies to.
create type mend._advice as (
    -- As in the public type advice.
    finding text,
    -- As in the public type advice.
    evidence text,
    -- As in the public type advice.
    statement text,
    -- The causes.
    fingerprints text[]
);
