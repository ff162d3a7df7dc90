-- Lets a task sleep, or wait for a signal, without keeping a worker or a lease. A wait is a step: the first call stores
-- its end in mend._wait and defers the task, and when the task is claimed again the same call finds the wait over and
-- saves a checkpoint. mend.signal stores its payload in mend._signal until a wait takes it, so a signal may come early.

create or replace function mend.sleep(
    task_id bigint, token bigint, step text, duration interval, out action text, out result jsonb
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
begin
    perform mend._require(duration is not null, 'duration', duration, 'an interval');
    -- A negative duration is taken as zero, since one that was computed from a time of day may just have passed.
    select * into action, result
    from mend._await(
        t, mend._name(coalesce(step, ''), 'step'), false, mend._duration(greatest(duration, '0'), 'duration'));
end;
$$;

comment on function mend.sleep is
'A step that takes `duration`, from the first call. `wait`: the task has been deferred until then, with no attempt '
'spent, so stop. `skip`: the time is over, so go on. Role: worker.';

create or replace function mend.wait_for(
    task_id bigint, token bigint, step text, timeout interval default null, out action text, out result jsonb
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
begin
    if t.key is null then
        perform mend._wrong_state(
            format('task %s has no key, so no signal could reach it', task_id), 'Enqueue it with a key.');
    end if;
    select * into action, result
    from mend._await(
        t, mend._name(coalesce(step, ''), 'step'), true,
        mend._duration(case when timeout < '0' then '0' else timeout end, 'timeout'));
end;
$$;

comment on function mend.wait_for is
'A step that ends when the `signal` of its name comes. `wait`: the task has been deferred until then, with no attempt '
'spent, so stop. `skip`: it has come, and `result` is its payload. `timeout`: it did not come within `timeout` of the '
'first call. Role: worker.';

create or replace function mend.signal(
    queue text,
    key text,
    name text,
    payload jsonb default null,
    org text default null,
    site text default null
) returns bigint
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'worker', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
    t mend._task;
begin
    perform
        mend._require_kind(q, 'tasks'),
        mend._require(key is not null, 'key', key, 'the key that the task was enqueued with'),
        mend._name(coalesce(name, ''), 'name'),
        mend._document(payload, 'payload');

    t := mend._lock_key(q, scope, mend._key(key), or_create => false);
    if t.task_id is null then
        select * into t from mend._task s
        where s.task_id = (select mend._task_of_key(q.queue_id, scope.org, signal.key));
    end if;
    if t.task_id is null then
        perform mend._raise(
            'MN002', format('queue %L has no task with the key %s', q.name, mend._quote_given(key)),
            'Enqueue the task before you signal it. If it has an org, pass that too.');
    elsif t.site is distinct from scope.site then
        perform mend._scope_for('worker', t.org, t.site);
    end if;
    if t.closed_at is not null then
        perform mend._wrong_state(
            format('task %s, with the key %L, has closed as %s', t.task_id, key, t.state),
            'Only an open task can be signalled.');
    end if;

    insert into mend._signal (task_id, name, payload, sent_at) values (t.task_id, name, payload, mend.now());
    -- This update changes no value. It gives a repeatable read transaction with an older snapshot a serialization
    -- failure when it locks the task, where it would otherwise begin to wait without seeing the signal.
    update mend._task s set note = s.note where s.task_id = t.task_id;
    -- A task that has failed since it began to wait keeps its backoff, and is not woken.
    if t.failing_since is null and exists (
        select from mend._wait w
        where w.task_id = t.task_id and w.is_for_signal and name in (w.step, mend._step_base_name(w.step)))
    then
        perform mend._make_due(q, array[t.task_id]);
    end if;
    return t.task_id;
end;
$$;

comment on function mend.signal is
'Ends the `wait_for` called `name` in the open task of a key, and returns the task''s id. A signal that comes early is '
'kept, and each wait takes the oldest of its name. Role: worker.';

-- The body of mend.sleep and mend.wait_for: defers the task until the wait can end, and then saves the step. Both this
-- and mend.signal lock the task, so a signal is either seen here or sees the row of mend._wait.
create or replace function mend._await(
    t mend._task, name text, for_signal boolean, longest interval, out action text, out result jsonb
)
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    q constant mend._queue := mend._queue_by_id(t.queue_id);
    ends_at timestamptz;
    is_signalled boolean;
begin
    perform mend._require_kind(q, 'tasks');
    select case when c.has_timed_out then 'timeout' else 'skip' end, c.result into action, result
    from mend._checkpoint c where c.task_id = t.task_id and c.step = name;
    if found then
        return;
    end if;

    insert into mend._wait as w (task_id, step, is_for_signal, since, until)
    values (t.task_id, name, for_signal, now, now + longest)
    on conflict (task_id, step) do update set is_for_signal = for_signal
    returning w.until into ends_at;

    delete from mend._signal s
    where s.ctid = (
        select x.ctid from mend._signal x
        where for_signal and x.task_id = t.task_id and x.name in (_await.name, mend._step_base_name(_await.name))
        order by x.signal_id limit 1)
    returning s.payload into result;
    is_signalled := found;

    perform mend._reset_after_progress(t);
    if is_signalled or ends_at <= now then
        action := case when for_signal and not is_signalled then 'timeout' else 'skip' end;
        delete from mend._wait w where w.task_id = t.task_id and w.step = name;
        perform mend._save_step(t, name, result, action = 'timeout'), mend._end_doubt(t, name, null);
        perform mend._credit_step(q, t, name) where t.probing is not null;
    else
        action := 'wait';
        perform mend._defer(q, array[t.task_id], coalesce(ends_at, now + interval '100 years'));
        -- With no timeout, only the stall checks would ever report a signal that does not come.
        perform mend._note_no_progress(array[t.task_id]) where ends_at is null;
    end if;
end;
$$;
