-- Lets a worker divide a task into steps, so that a retry skips those that are done. mend.begin_step says whether to
-- run a step and puts it in doubt; mend.report_step or mend.checkpoint saves its result and ends the doubt.
-- mend.report_step accepts a report even from a worker that has lost its lease, because the step has happened all the
-- same and may have to be undone. Steps that are never reported are dealt with in 5_engine/doubts.sql, and undos in
-- 5_engine/compensation.sql.

create or replace function mend.begin_step(task_id bigint, token bigint, step text, out action text, out result jsonb)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    select * into action, result from mend._begin_step(mend._lock_lease(task_id, token), step, is_atomic => false);
end;
$$;

comment on function mend.begin_step is
'Asks whether to do a step. `run`: do it, then `report_step`; until then it is in doubt. `skip`: it is done, and here '
'is its result. `wait`: a breaker or limit holds the step, and the task has been deferred with no attempt spent, so '
'stop. Role: worker.';

create or replace function mend.begin_db_step(
    task_id bigint, token bigint, step text, out action text, out result jsonb
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    select * into action, result from mend._begin_step(mend._lock_lease(task_id, token), step, is_atomic => true);
end;
$$;

comment on function mend.begin_db_step is
'`begin_step` for a step whose only effects are writes that commit together with its `checkpoint`. Such a step is '
'never in doubt. Role: worker.';

create or replace function mend.checkpoint(task_id bigint, token bigint, step text, result jsonb default null)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
begin
    perform mend._finish_step(t, mend._name(coalesce(step, ''), 'step'), mend._document(result, 'result'));
end;
$$;

comment on function mend.checkpoint is
'Records that a step is done, renews the lease, and starts the attempts afresh for the next step. Saving '
'a step twice keeps its first result. With an old token it raises `MN001`, which suits a step that commits with it; '
'for a step with effects elsewhere, use `report_step`. Role: worker.';

create or replace function mend.report_step(
    task_id bigint,
    token bigint,
    step text,
    inout result jsonb default null,
    error text default null,
    unstorable text default null,
    error_type text default null,
    code text default null,
    http_status integer default null,
    class text default null,
    details jsonb default null,
    out action text
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := coalesce(
        mend._lock_lease(task_id, token, or_null => true), mend._task_for(task_id, 'worker'));
    name constant text := mend._name(coalesce(step, ''), 'step');
    q constant mend._queue := mend._queue_by_id(t.queue_id);
    has_lease constant boolean := coalesce(mend._is_current_token(t.token, token), false);
    doubt mend._doubt;
    e mend._report;
begin
    perform mend._require(error is null or num_nonnulls(result, unstorable) = 0, 'error', 'given with a result'::text,
        'left out for a step that was done');
    perform mend._require(error is not null or num_nonnulls(error_type, code, http_status, class) = 0, 'error', error,
        'given together with error_type, code, http_status or class');
    action := case when has_lease then 'go_on' else 'stop' end;

    if error is not null then
        e := mend._error(q, task_id, error, error_type, code, http_status);
        -- A class that is misspelled must not lose the report. It is no refusal, and mend.fail will say what is wrong.
        e.class := mend._fold(class);
        perform mend._note_step_ended(t, token, name, e.message);
        perform mend._step_failed(t, token, name, e);
        -- A document that is too large must not lose the report either.
        perform mend._save_step_error(task_id, name, coalesce(
            case when octet_length(details::text) <= 65536 then mend._mask_document(nullif(details, 'null')) end,
            jsonb_strip_nulls(jsonb_build_object(
                'message', e.message, 'error_type', e.error_type, 'code', e.code, 'http_status', e.http_status))))
        where has_lease;
        -- Steps may run side by side. Make this one the current step, so that a mend.fail that follows is charged to
        -- it.
        perform mend._enter_step(task_id, name, mend._gated_step(q, name))
        where has_lease and t.begun_step is distinct from name;
        return;
    end if;

    -- The step has happened, so no fault of its result may keep that from being recorded.
    if unstorable is null and mend._may_be_large(result) then
        begin
            perform mend._document(result, 'the result');
        exception when sqlstate 'MN004' then
            unstorable := sqlerrm;
        end;
    end if;
    if unstorable is not null then
        result := null;
    end if;

    if has_lease then
        result := mend._finish_step(t, name, result);
        if unstorable is not null then
            action := 'stop';
            perform mend._fail(q, array[mend._error(
                q, task_id, format('step %s was done, but its result cannot be stored: %s', name, unstorable),
                class => 'permanent', step => name, origin => 'unstorable')]);
        end if;
    else
        perform mend._note_step_ended(t, token, name);
        select * into doubt from mend._doubt d
        where d.task_id = t.task_id and d.step = name and token = any (d.tokens) and t.state <> 'succeeded'
        for update;
        -- Without the lease, a step whose result cannot be stored is saved only so that it can be undone. Otherwise the
        -- task would skip the step and go on without its result, so the step stays in doubt.
        if found and (unstorable is null or doubt.must_undo) then
            perform mend._finish_late(t, doubt, result);
        end if;
        result := null;
    end if;
end;
$$;

comment on function mend.report_step is
'Reports how a step ended: with its `result`, or with an `error`, which does not yet fail the task. `go_on` comes with '
'the result as it is stored. `stop` means that the task is no longer yours; the step is still recorded, and undone if '
'the others were. `unstorable` says why a step that was done has no result. That, or a result past the limit, makes '
'the task a dead letter, whose redrive goes on after the step. An error leaves the step in doubt unless it is a '
'refusal, which is told from its text and from `error_type`, `code`, `http_status` and `class`. If '
'`start_step` later answers `raise`, it gives back its `details`, masked, or else those facts. Role: worker.';

create or replace function mend.idempotency_key(task_id bigint, step text) returns text
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t mend._task;
begin
    select * into t from mend._task s where s.task_id = idempotency_key.task_id;
    perform mend._authorize('viewer', 'task ' || coalesce(task_id::text, 'NULL'), found, t.org, t.site);
    return mend._idempotency_key(t, mend._name(coalesce(step, ''), 'step'));
end;
$$;

comment on function mend.idempotency_key is
'A key to send with the outside call of a step, shaped like a UUID. It is the same on every retry and redrive, and '
'another for each task, each step, and a step that has been undone. Role: viewer.';

create or replace view mend.checkpoints with (security_invoker = true) as
select
    c.task_id,
    q.name as queue,
    c.org,
    c.site,
    c.step,
    c.seq,
    c.result,
    c.saved_at
from mend._checkpoint as c
inner join mend._queue as q on c.queue_id = q.queue_id
where coalesce(c.undo, '') not in ('undone', 'resolved');

comment on view mend.checkpoints is 'The steps that are done and have not been undone.';
comment on column mend.checkpoints.task_id is 'The task.';
comment on column mend.checkpoints.queue is 'The name of the queue.';
comment on column mend.checkpoints.org is 'The organization, if any.';
comment on column mend.checkpoints.site is 'The site, if any.';
comment on column mend.checkpoints.step is 'The step.';
comment on column mend.checkpoints.seq is 'The order in which the task''s steps were done.';
comment on column mend.checkpoints.result is 'Its result.';
comment on column mend.checkpoints.saved_at is 'When it was done.';

create or replace view mend.doubts with (security_invoker = true) as
select
    d.task_id,
    q.name as queue,
    d.org,
    d.site,
    t.key,
    d.step,
    d.idempotency_key,
    d.begun_at,
    coalesce(d.payload, t.payload) as payload,
    l.task_id as dead_letter_id,
    nullif(l.incident_id, 0) as incident_id
from mend._doubt as d
inner join mend._task as t on d.task_id = t.task_id
inner join mend._queue as q on d.queue_id = q.queue_id
left join mend._task as l on coalesce(d.placeholder_id, d.task_id) = l.task_id and l.state = 'dead'
where t.state not in ('waiting', 'running');

comment on view mend.doubts is
'Steps that may or may not have happened, of tasks that are no longer retried. None of them has been undone.';
comment on column mend.doubts.task_id is 'The task.';
comment on column mend.doubts.queue is 'The name of the queue.';
comment on column mend.doubts.org is 'The organization, if any.';
comment on column mend.doubts.site is 'The site, if any.';
comment on column mend.doubts.key is 'The task''s key.';
comment on column mend.doubts.step is 'The step.';
comment on column mend.doubts.idempotency_key is 'What to look for at the provider.';
comment on column mend.doubts.begun_at is 'When it was first begun.';
comment on column mend.doubts.payload is 'The payload that it was begun with.';
comment on column mend.doubts.dead_letter_id is
'The dead letter to `resolve` once you know: the task, or a placeholder if the task has closed. '
'Null until there is one.';
comment on column mend.doubts.incident_id is 'That dead letter''s incident.';

-- Takes a leased task into a step, unless the step is done ('skip') or a gate holds it ('wait'). An atomic step commits
-- together with its checkpoint, so it is never in doubt.
create or replace function mend._begin_step(
    t mend._task, given text, is_atomic boolean, out action text, out result jsonb
)
language plpgsql as $$
declare
    name constant text := mend._name(coalesce(given, ''), 'step');
    q constant mend._queue := mend._queue_by_id(t.queue_id);
    capacity mend._capacity;
begin
    select 'skip', c.result into action, result from mend._checkpoint c where c.task_id = t.task_id and c.step = name;
    if found then
        return;
    end if;

    capacity := mend._start_step(q, t, name, is_atomic);
    action := case when capacity.slots = 0 then 'wait' else 'run' end;
    if action = 'wait' then
        -- The worker may be running other steps beside this one.
        perform mend._revoke_leases(array[t.task_id], only_in_step => true);
        perform mend._wait_at_gate(q, t, capacity);
    end if;
end;
$$;

-- Saves a step for the worker that has the lease, and returns its result as it is stored.
create or replace function mend._finish_step(t mend._task, name text, given jsonb) returns jsonb
language plpgsql as $$
declare
    q constant mend._queue := mend._queue_by_id(t.queue_id);
begin
    perform mend._note_step_ended(t, t.token, name);
    -- Saving a step again is no progress. If it reset the attempts, a task could fail for ever.
    if not mend._save_step(t, name, given) then
        perform mend._renew_lease(t.task_id, t.lease);
        return (select c.result from mend._checkpoint c where c.task_id = t.task_id and c.step = name);
    end if;
    perform mend._end_doubt(t, name, null), mend._reset_after_progress(t, name);

    if t.probing is not null then
        perform mend._credit_step(q, t, name);
    end if;
    -- For a breaker on the step a checkpoint is always a success. A queue with such a breaker has
    -- `has_narrow_bindings`.
    if q.has_narrow_bindings then
        perform mend._count_call(q, t.org, t.site, mend._gated_step(q, name), probing => t.probing, steps_only => true,
            follows_unknown => t.class = 'unknown');
    end if;
    return given;
end;
$$;

-- Restarts the lease, attempts and max_age of a leased task that has made progress, and counts its `saved_step`. The
-- task also leaves its incident, unless it is a redriven dead letter, which stays in its incident until it closes.
create or replace function mend._reset_after_progress(t mend._task, saved_step text default null) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    update mend._task s
    set run_at = now + s.lease, attempt = 0, free_failures = 0, failing_since = null, stale_at = null,
        stop_reason = null, checkpoints = s.checkpoints + num_nonnulls(saved_step),
        begun_step = nullif(s.begun_step, saved_step),
        step = case when (s.begun_step = saved_step) is not true then s.step end
    where s.task_id = t.task_id;

    if t.incident_id is not null and (
        t.stop_reason = 'needs_help'
        or not exists (select from mend._failure f where f.task_id = t.task_id and f.retry_at is null)
    ) then
        perform mend._close_empty_incidents(mend._set_incident(array[t.task_id], null));
    end if;
end;
$$;

-- Saves a step of a locked task for a worker that has lost the lease. If compensation has begun meanwhile, this step is
-- undone too.
create or replace function mend._finish_late(t mend._task, d mend._doubt, given jsonb) returns void
language plpgsql as $$
declare
    undo_queue constant bigint := case when d.must_undo then mend._undo_queue(t, d.step) end;
begin
    if mend._save_step(t, d.step, given) then
        update mend._task s
        set checkpoints = s.checkpoints + 1, begun_step = nullif(s.begun_step, d.step),
            step = case when s.begun_step is distinct from d.step then s.step end
        where s.task_id = t.task_id;
    end if;
    update mend._checkpoint c
    set payload = d.payload, undo_queue_id = undo_queue, undo = case when undo_queue is not null then 'pending' end
    where c.task_id = t.task_id and c.step = d.step;
    perform mend._end_doubt(t, d.step, 'Its worker reported that the step was done.');

    -- If compensation is still under way, mend._child_ended will reach this step by itself.
    if undo_queue is not null and t.state <> 'compensating' then
        perform mend._undo_next(t);
    end if;
end;
$$;
