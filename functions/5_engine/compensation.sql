-- Runs recoveries, which try to fix the cause of a task's failure, and compensation, which undoes the steps that a task
-- has done. Both are ordinary tasks in another queue: mend._enqueue_child enqueues one, and its parent waits as
-- `recovering` or `compensating` until mend._child_ended moves it on. A task has one such child at a time, so undos run
-- one by one, last step first. On the failure path, mend._give_up (fail.sql) starts them, and a task that has been
-- undone or was not recovered goes on to mend._dead_letter (close.sql).

create or replace function mend.set_compensation(
    queue text,
    step text,
    undo_queue text,
    org text default null,
    site text default null,
    reason text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    perform mend._set('set_compensation', 'mend._compensation', q, scope,
        jsonb_build_object('step', mend._name(coalesce(step, ''), 'step')),
        jsonb_build_object('undo_queue_id', mend._child_queue(q, scope, undo_queue, 'undo_queue')), null, reason);
end;
$$;

comment on function mend.set_compensation is
'Names the queue that undoes a step after a permanent failure, a missed deadline or `cancel`. Undo tasks '
'carry `{task_id, key, payload, step, result}` and run one at a time, last step first. Role: admin of both '
'queues.';

create or replace function mend.unset_compensation(
    queue text,
    step text,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    return mend._unset('unset_compensation', 'mend._compensation', q, scope,
        jsonb_build_object('step', step), reason);
end;
$$;

comment on function mend.unset_compensation is
'Removes a step''s undo. Compensation that has begun goes on. Role: admin.';

create or replace function mend.set_recovery(
    queue text,
    recovery_queue text,
    step text default null,
    class text default null,
    on_success text default null,
    org text default null,
    site text default null,
    reset text[] default null,
    reason text default null
) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    perform mend._set('set_recovery', 'mend._recovery', q, scope,
        jsonb_build_object('step', mend._name(step, 'step'), 'class', mend._class(q, scope, class)),
        jsonb_build_object(
            'recovery_queue_id', mend._child_queue(q, scope, recovery_queue, 'recovery_queue'),
            'on_success', mend._word(on_success, 'on_success', '{retry,resolve}')
        ),
        reset, reason);
end;
$$;

comment on function mend.set_recovery is
'Names the queue that tries to fix a task which has no retry left, once per task. Its tasks carry '
'`{task_id, queue, key, payload, step, class, message}`. `on_success` is `retry` (the default) or '
'`resolve`. Role: admin of both queues.';

create or replace function mend.unset_recovery(
    queue text,
    step text default null,
    class text default null,
    org text default null,
    site text default null,
    reason text default null
) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
begin
    return mend._unset('unset_recovery', 'mend._recovery', q, scope,
        jsonb_build_object('step', step, 'class', mend._fold(class)), reason);
end;
$$;

comment on function mend.unset_recovery is
'Removes the recovery for exactly this step, class, org and site. Role: admin.';

create or replace view mend.compensations with (security_invoker = true) as
select
    c.task_id,
    q.name as queue,
    c.org,
    c.site,
    c.step,
    c.seq,
    case
        when c.undo <> 'pending' or c.undo_task_id is null then c.undo
        when u.state = 'dead' then 'stuck'
        else 'undoing'
    end as state,
    c.undo_task_id,
    u.closed_at as ended_at
from mend._checkpoint as c
inner join mend._queue as q on c.queue_id = q.queue_id
left join mend._task as u on c.undo_task_id = u.task_id
where c.undo is not null;

comment on view mend.compensations is
'The progress of compensation: a row for each step that has an undo, until the task is redriven.';
comment on column mend.compensations.task_id is 'The task.';
comment on column mend.compensations.queue is 'The name of the queue.';
comment on column mend.compensations.org is 'The organization, if any.';
comment on column mend.compensations.site is 'The site, if any.';
comment on column mend.compensations.step is 'The step.';
comment on column mend.compensations.seq is
'The order in which the steps were done. They are undone highest first.';
comment on column mend.compensations.state is
'`pending`, `undoing`, `stuck` (the undo is a dead letter), `undone`, `resolved` (a person undid it) or '
'`skipped` (a person left it done).';
comment on column mend.compensations.undo_task_id is 'The task that undoes it.';
comment on column mend.compensations.ended_at is 'When that task closed.';

-- Returns the id of the queue that is to take the undo or recovery tasks of `q`, after checking that the two may be
-- linked. `argument` is the name that an error gives for `child_queue`.
create or replace function mend._child_queue(q mend._queue, scope mend._scope, child_queue text, argument text)
returns bigint
language plpgsql as $$
declare
    child constant mend._queue := mend._queue_for(child_queue, 'admin', null, null);
begin
    perform
        mend._require_kind(child, 'tasks'),
        mend._require(0 not in (q.queue_id, child.queue_id), argument, child_queue, 'linked to no built-in queue'),
        mend._require(
            mend._covers(array[mend._scope_key(child.org, child.site)], scope.org, scope.site), argument, child_queue,
            'a queue that can hold these tasks: a shared one, or one of the same org and site');

    -- Two transactions could each add half of a loop. Updating the row of mend.alerts serializes them.
    update mend._queue s set name = s.name where s.queue_id = 0;

    perform mend._require(not exists (
        with recursive links (parent, child) as (
            select s.queue_id, s.undo_queue_id from mend._compensation s
            union all
            select s.queue_id, s.recovery_queue_id from mend._recovery s
        ),
        downstream (queue_id) as (
            select child.queue_id
            union
            select l.child from downstream d join links l on l.parent = d.queue_id
        )
        select from downstream d where d.queue_id = q.queue_id
    ), argument, child_queue, format('a queue whose failures do not lead back to %L, which would form a loop', q.name));
    return child.queue_id;
end;
$$;

-- For tasks that still have retries: starts a recovery that names the class of their failure, unless they have had one.
create or replace function mend._start_recoveries(q mend._queue, ids bigint[]) returns void
language plpgsql as $$
declare
    t mend._task;
begin
    for t in
        select * from mend._task s
        where s.task_id = any (ids) and s.on_recovery is null
            and s.class in (select r.class from mend._recovery r where r.queue_id = q.queue_id)
    loop
        perform mend._start_recovery(q, t);
    end loop;
end;
$$;

-- Starts the most specific recovery that matches a task's last failure, and returns whether there was one.
-- A task that still has retries gets only a recovery that names its class.
create or replace function mend._start_recovery(q mend._queue, t mend._task) returns boolean
language plpgsql as $$
declare
    f constant mend._failure := mend._last_failure(t);
    r mend._recovery;
begin
    select s.* into r from unnest(mend._enclosing(t.org, t.site)) o (scope)
    cross join lateral (select * from mend._recovery x where x.queue_id = q.queue_id and x.scope = o.scope offset 0) s
    where (s.step is null or s.step in (f.step, mend._step_base_name(f.step)))
        and (s.class = f.class or (s.class is null and t.stop_reason <> 'needs_help'))
    order by s.step desc nulls last, s.class nulls last, s.site nulls last, s.org nulls last
    limit 1;
    if not found then
        return false;
    end if;

    perform mend._enqueue_child(t, r.recovery_queue_id, jsonb_build_object(
        'task_id', t.task_id, 'queue', q.name, 'key', t.key, 'payload', t.payload,
        'step', f.step, 'class', f.class, 'message', f.message
    ), 'recovering', r.on_success);
    return true;
end;
$$;

-- Sets `undo` to 'pending' on each saved step that has an undo queue, enqueues the undo of the last, and returns
-- whether there was one. A step in doubt gets `must_undo`, so that it is undone if its worker later reports it done.
create or replace function mend._start_compensation(t mend._task) returns boolean
language plpgsql as $$
begin
    update mend._checkpoint c
    set undo = 'pending', undo_task_id = null, undo_queue_id = mend._undo_queue(t, c.step)
    where c.task_id = t.task_id and coalesce(c.undo, 'skipped') = 'skipped' and mend._undo_queue(t, c.step) is not null;
    update mend._doubt d set must_undo = true where d.task_id = t.task_id;

    return mend._undo_next(t);
end;
$$;

-- Enqueues the undo of the last step still to be undone, and returns whether there was one.
create or replace function mend._undo_next(t mend._task) returns boolean
language plpgsql as $$
declare
    c mend._checkpoint;
    child bigint;
begin
    select * into c from mend._checkpoint s
    where s.task_id = t.task_id and s.undo = 'pending' and s.undo_task_id is null
    order by s.seq desc limit 1;
    if not found then
        return false;
    end if;

    child := mend._enqueue_child(t, c.undo_queue_id, jsonb_build_object(
        'task_id', t.task_id, 'key', t.key, 'payload', coalesce(c.payload, t.payload), 'step', c.step,
        'result', c.result
    ), 'compensating');
    update mend._checkpoint s set undo_task_id = child where s.task_id = t.task_id and s.step = c.step;
    return true;
end;
$$;

-- Enqueues an undo or a recovery for a task, which then waits for it in `new_state` unless it has closed.
create or replace function mend._enqueue_child(
    t mend._task, child_queue_id bigint, child_payload jsonb, new_state text, on_success text default null
)
returns bigint
language plpgsql as $$
declare
    q constant mend._queue := mend._queue_by_id(child_queue_id);
    child bigint;
begin
    child := (mend._insert_tasks(
        q, (t.org, t.site), array[child_payload], task_owner => t.owner, parent => t.task_id))[1];
    perform mend._describe(child, null, concat(
        case when new_state = 'compensating' then 'Undo ' || (child_payload ->> 'step') else 'Recovery' end,
        ' of ', coalesce(t.title, t.key, 'task ' || t.task_id)));
    perform mend._await_child(t.task_id, new_state, child, on_success) where t.closed_at is null;
    perform mend._wake(q);
    return child;
end;
$$;

-- Moves a parent on when its undo or recovery, task `id`, has closed or become a dead letter.
create or replace function mend._child_ended(id bigint) returns void
language plpgsql as $$
declare
    child mend._task;
    t mend._task;
    q mend._queue;
    undone text;
begin
    select * into child from mend._task s where s.task_id = id;
    select * into t from mend._task s where s.task_id = child.parent_id and s.child_id = id for update;

    -- This comes before the check for a waiting parent. The undo of a step that was reported late may belong to a task
    -- that has already closed, and its checkpoint must still be updated.
    update mend._checkpoint c
    set undo = case child.state when 'succeeded' then 'undone' when 'resolved' then 'resolved' else 'skipped' end
    where c.task_id = child.parent_id and c.undo_task_id = id and child.state <> 'dead'
    returning case when c.undo <> 'skipped' then c.step end into undone;
    if t.task_id is null then
        return;
    end if;
    q := mend._queue_by_id(t.queue_id);

    if t.state = 'recovering' then
        perform mend._recovery_ended(q, t, child);
    elsif child.state = 'dead' then
        -- The remaining undos wait until a person redrives or resolves this one.
        perform mend._alert('undo_failed', q, t.org, t.site, t.owner,
            format('The undo of step %s of task %s failed', child.payload ->> 'step', t.task_id),
            jsonb_build_object(
                'task_id', t.task_id, 'undo_task_id', id, 'message', (mend._last_failure(child)).message));
    else
        -- The count is part of the step's idempotency key, so a step that is done again gets a new key.
        update mend._task s
        set undos = coalesce(s.undos, '{}') || jsonb_build_object(undone, coalesce((s.undos -> undone)::integer, 0) + 1)
        where s.task_id = t.task_id and undone is not null;
        if not mend._undo_next(t) then
            if t.stop_reason = 'cancelled' then
                perform mend._forget_child(t.task_id);
                perform mend._close(array[t.task_id], 'cancelled', t.note);
            else
                perform mend._dead_letter(q, array[t.task_id]);
            end if;
        end if;
    end if;
end;
$$;

-- Moves a locked task on after its recovery. A successful recovery retries or resolves the task. A failed one raises an
-- alert, and the task goes on as it would have without a recovery.
create or replace function mend._recovery_ended(q mend._queue, t mend._task, child mend._task) returns void
language plpgsql as $$
begin
    perform mend._forget_child(t.task_id);

    if child.state <> 'succeeded' then
        perform mend._alert('recovery_failed', q, t.org, t.site, t.owner,
            format('The recovery of task %s failed', t.task_id),
            jsonb_build_object(
                'task_id', t.task_id, 'recovery_task_id', child.task_id,
                'message', (mend._last_failure(child)).message));
        if t.stop_reason = 'needs_help' then
            perform mend._resume(q, t);
            perform mend._join_incidents(q, array[t.task_id]);
        else
            perform mend._set_dead(array[t.task_id]);
            perform mend._give_up(q, array[t.task_id]);
        end if;
    elsif t.on_recovery = 'retry' then
        perform mend._start_afresh(q, array[t.task_id], is_manual_redrive => false);
    else
        perform mend._close(array[t.task_id], 'resolved', concat(
            format('Recovered by task %s.', child.task_id),
            ' Still done: ' || mend._steps_to_undo_in_words(array[t.task_id]) || '.'));
    end if;
end;
$$;

-- Cancels the recovery of a task that no longer needs it. If another transaction has the recovery locked, it is left to
-- finish and its outcome is ignored, since waiting for it would break "Lock order" in docs/CONTRIBUTING.md.
create or replace function mend._call_off_recovery(t mend._task) returns void
language plpgsql as $$
declare
    child mend._task;
begin
    if t.child_id is null then
        return;
    end if;
    perform mend._forget_child(t.task_id);

    select * into child from mend._task s where s.task_id = t.child_id for update skip locked;
    if found and child.closed_at is null then
        perform mend._cancel(child, format('Task %s no longer needs it.', t.task_id));
    end if;
end;
$$;
