-- Steps in doubt, steps that wait, and tasks that may have killed their worker.

-- How often each step has been undone, by name. Its idempotency key changes with that.
alter table mend._task add column undos jsonb;

alter table mend._checkpoint
-- The payload that the step ran with, once the task's own has been replaced.
add column payload jsonb,
add column has_timed_out boolean not null default false;

-- A step that has been begun, and whose outcome nobody has told. Its checkpoint ends that.
create table mend._doubt (
    task_id bigint not null,
    queue_id bigint not null,
    org text,
    site text,
    step text not null,
    begun_at timestamptz not null,
    -- Null if it was begun before pg_mend gave keys.
    idempotency_key text,
    -- The attempts that have yet to report it.
    tokens bigint[] not null,
    -- Whether one has reported that its call got no answer.
    is_unanswered boolean not null default false,
    -- As in _checkpoint.
    payload jsonb,
    -- Whether the task's other steps have been undone, or are being.
    must_undo boolean not null default false,
    -- A closed task is in no incident. So at this time a dead letter is made, to stand in for it.
    tell_at timestamptz,
    stand_in_id bigint,
    primary key (task_id, step)
);
create index _doubt_untold on mend._doubt (tell_at) where tell_at is not null and stand_in_id is null;
create index _doubt_stand_in on mend._doubt (stand_in_id) where stand_in_id is not null;

-- A SQL handler's step commits with its checkpoint, and so is never in doubt.
insert into mend._doubt (task_id, queue_id, org, site, step, begun_at, tokens, is_unanswered)
select
    t.task_id, t.queue_id, t.org, t.site, t.begun_step,
    coalesce(case when t.token is not null then t.run_at - t.lease end, f.failed_at) as begun_at,
    array_remove(array[t.token], null) as tokens,
    t.token is null as is_unanswered
from mend._task as t
left join mend._failure as f on t.task_id = f.task_id and t.failures = f.seq
where t.closed_at is null and t.begun_step is not null
    and (t.token is not null or f.message like 'lease expired:%' or t.verdict in ('deadline', 'operator', 'cancelled'))
    and not exists (select from mend._step as s where s.queue_id = t.queue_id and s.step = t.begun_step)
    and (t.token is not null or f.failed_at is not null);

-- A `sleep` or a `wait_for` that has begun and has no checkpoint yet.
create table mend._wait (
    task_id bigint not null,
    step text not null,
    is_for_signal boolean not null,
    since timestamptz not null,
    -- Null for a wait with no timeout.
    until timestamptz,
    primary key (task_id, step)
);

-- Signals that no wait has taken yet.
create table mend._signal (
    task_id bigint not null,
    signal_id bigint generated always as identity,
    name text not null,
    payload jsonb,
    sent_at timestamptz not null,
    primary key (task_id, name, signal_id)
);

-- A task whose lease ran out. It may be what killed its worker, so it is retried apart from others.
create table mend._suspect (
    task_id bigint primary key,
    queue_id bigint not null,
    -- The task's count of failures then. Any later failure that its worker lived to report clears it.
    failures integer not null,
    -- Its latest lease as a suspect.
    worker text,
    token bigint
);
create index _suspect_queue on mend._suspect (queue_id, task_id);
create index _suspect_worker on mend._suspect (worker) where worker is not null;
