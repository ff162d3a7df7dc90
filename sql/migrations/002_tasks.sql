-- What grows with the work. Each key holds queue_id, so that Citus could distribute on it, and there are
-- no foreign keys: one would cost more than the insert it guards. docs/model.md has the state machine.

create sequence mend._token;

create table mend._task (
    task_id bigint generated always as identity,
    queue_id bigint not null,
    -- When it is next due. While running: when the lease ends, or the wait for a row that was put back.
    run_at timestamptz not null,
    created_at timestamptz not null,
    -- Attempts spent, and failures that spent none, since the last checkpoint or redrive.
    attempt integer not null default 0,
    free_failures integer not null default 0,
    -- Rows ever written to _failure and _checkpoint; each numbers the next.
    failures integer not null default 0,
    checkpoints integer not null default 0,
    state text not null default 'waiting',
    org text,
    site text,
    key text,
    token bigint,
    lease interval,
    worker text,
    closed_at timestamptz,
    -- max_age runs from failing_since. stale_at is when to look at it again.
    failing_since timestamptz,
    stale_at timestamptz,
    class text,
    incident_id bigint,
    deadline interval,
    deadline_at timestamptz,
    warn_at timestamptz,
    begun_step text,
    -- Why retrying stopped: exhausted, permanent, stale, deadline, operator or cancelled.
    -- Or `held`: it is still retried, but its incident wants a person.
    verdict text,
    -- The open circuit that this attempt probes.
    probing bigint,
    -- An undo or a recovery is the child of the task it serves, which waits for one child at a time.
    parent_id bigint,
    child_id bigint,
    on_recovery text,
    run_id bigint,
    version text,
    -- A captured key too long to index; `key` then holds a digest of it.
    long_key text,
    -- Set by a capture or a report, so that the other one in the same transaction is the same attempt.
    unpaired text,
    title text,
    owner text,
    note text,
    cost numeric,
    payload jsonb,
    result jsonb,
    primary key (task_id, queue_id)
);

-- Any condition on plain queue_id can also be met by reading the whole primary key, which the planner
-- prefers when a drained table has left these indexes large. So hot queries write `queue_id + 0`.
--
-- An expired lease comes up in the same scan as a due retry, so a claim finds both.
create index _task_due on mend._task ((queue_id + 0), run_at, task_id) where state in ('waiting', 'running');
create unique index _task_open_key on mend._task (key, coalesce(org, ''), queue_id)
where key is not null and closed_at is null;
create index _task_leased on mend._task (run_at) where token is not null;
create index _task_stale on mend._task (stale_at) where stale_at is not null and token is null;
create index _task_deadline on mend._task (coalesce(warn_at, deadline_at)) where deadline_at is not null;
-- Its keys are nearly all equal. Folded together, they would be unfolded again at each clearing of a page.
create index _task_failing on mend._task (org, queue_id) with (deduplicate_items = off)
where failures > 0 and closed_at is null;
create index _task_incident on mend._task (incident_id, task_id)
where incident_id is not null and closed_at is null;
create index _task_closed on mend._task (queue_id, closed_at) where closed_at is not null;
create index _task_swept on mend._task (key, coalesce(org, '')) where run_id is not null;

create table mend._failure (
    task_id bigint not null,
    queue_id bigint not null,
    failed_at timestamptz not null,
    seq integer not null,
    attempt integer not null,
    max_attempts integer not null,
    spent boolean not null,
    org text,
    site text,
    class text not null,
    rule text,
    message text,
    retry_at timestamptz,
    step text,
    error_type text,
    code text,
    http_status integer,
    traceback text,
    primary key (task_id, seq, queue_id)
);
create index _failure_time on mend._failure (queue_id, failed_at);

create table mend._checkpoint (
    task_id bigint not null,
    queue_id bigint not null,
    org text,
    site text,
    step text not null,
    seq integer not null,
    result jsonb,
    saved_at timestamptz not null,
    -- Null until compensation starts. A step that is undone or resolved no longer counts as done.
    undo text,
    undo_queue_id bigint,
    undo_task_id bigint,
    primary key (task_id, step, queue_id),
    constraint undo_is_known check (undo in ('pending', 'undone', 'resolved', 'skipped'))
);

create table mend._incident (
    incident_id bigint generated always as identity,
    queue_id bigint not null,
    org text,
    -- The site, owner and failure of the task that opened it.
    site text,
    owner text,
    task_id bigint not null,
    failure_seq integer not null,
    fingerprint text not null,
    level integer not null default 1,
    target text,
    regression boolean not null,
    opened_at timestamptz not null,
    escalated_at timestamptz,
    acknowledged_at timestamptz,
    acknowledged_by text,
    closed_at timestamptz,
    primary key (incident_id, queue_id)
);
create unique index _incident_one_per_cause on mend._incident (queue_id, fingerprint, coalesce(org, ''))
where closed_at is null;
create index _incident_closed on mend._incident (queue_id, fingerprint) where closed_at is not null;

create table mend._redrive (
    redrive_id bigint generated always as identity,
    queue_id bigint not null,
    org text,
    site text,
    state text not null default 'releasing',
    canary integer,
    per_minute integer,
    started_at timestamptz not null,
    started_by text not null,
    -- Tasks that it ended without releasing.
    withheld integer not null default 0,
    primary key (redrive_id, queue_id),
    constraint state_is_known check (state in ('releasing', 'released', 'halted', 'cancelled'))
);
create index _redrive_state on mend._redrive (state, queue_id, started_at);

create table mend._redriven (
    redrive_id bigint not null,
    task_id bigint not null,
    queue_id bigint not null,
    org text,
    site text,
    released_at timestamptz,
    -- The task's count of failures when it was released; any more are this redrive's.
    failures integer,
    primary key (redrive_id, task_id, queue_id)
);
create unique index _redriven_queued_once on mend._redriven (task_id, queue_id) where released_at is null;

-- A breaker that is not closed, for everyone or for one organization. Each outage gets a new row.
create table mend._circuit (
    circuit_id bigint generated always as identity primary key,
    breaker_id bigint not null references mend._breaker on delete cascade,
    org text,
    opened_at timestamptz not null,
    probe_at timestamptz not null,
    probe_ids bigint[] not null default '{}',
    probed_at timestamptz,
    forced text,
    constraint forced_is_known check (forced in ('open', 'closed'))
);
create unique index _circuit_lane on mend._circuit (breaker_id, coalesce(org, ''));

-- Recent calls. Each backend has rows of its own, so counting never waits. Ticks put the calls of all
-- backends in one order. A crash empties the table, which only delays a breaker by a few calls.
-- The low fillfactor has a page cleared of old versions before their chain gets long.
create sequence mend._tick;

create unlogged table mend._tally (
    meter_id bigint not null,
    org text not null,
    bucket timestamptz not null,
    backend integer not null,
    successes bigint not null default 0,
    failures bigint not null default 0,
    retries bigint not null default 0,
    -- Retries set aside for this backend, until the bucket or this generation of the budget ends.
    reserved bigint not null default 0,
    generation bigint,
    success_tick bigint not null default 0,
    failure_ticks bigint[] not null default '{}',
    primary key (meter_id, org, bucket, backend)
) with (fillfactor = 10);

create table mend._run (
    run_id bigint generated always as identity primary key,
    queue_id bigint,
    org text,
    site text,
    job text not null,
    environment text,
    status text not null default 'running',
    started_at timestamptz not null,
    active_at timestamptz not null,
    finished_at timestamptz,
    ends_at timestamptz,
    budget numeric,
    item_cost numeric not null default 0,
    succeeded bigint not null default 0,
    failed bigint not null default 0,
    skipped_budget bigint not null default 0,
    cost numeric not null default 0,
    counters jsonb not null default '{}',
    stop_reason text,
    holds_until timestamptz,
    -- How far the run has read its source: the pass, and the last row's order value and key.
    pass text not null default 'new',
    bookmark text[],
    constraint status_is_known check (status in ('running', 'success', 'partial_success', 'failed', 'abandoned')),
    constraint only_running_runs_are_unfinished check ((status = 'running') = (finished_at is null))
);
create index _run_finished on mend._run (queue_id, finished_at);
create index _run_holding on mend._run (queue_id, holds_until) where holds_until is not null;

-- What runs spent, by the minute, for budgets that span runs.
create table mend._spend (
    run_id bigint not null,
    queue_id bigint not null,
    org text,
    site text,
    minute timestamptz not null,
    last_at timestamptz not null,
    amount numeric not null,
    primary key (queue_id, minute, run_id)
);

-- When each login last called poll or work.
create table mend._poller (
    login text not null,
    job text not null,
    scopes text[] not null,
    seen_at timestamptz not null,
    primary key (login, job)
);

create table mend._audit (
    audit_id bigint generated always as identity primary key,
    acted_at timestamptz not null,
    actor text not null,
    login text not null,
    action text not null,
    queue text,
    org text,
    site text,
    task_ids bigint[],
    incident_id bigint,
    reason text,
    detail jsonb
);
create index _audit_tasks on mend._audit using gin (task_ids) where task_ids is not null;
