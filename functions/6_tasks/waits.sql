-- Lets a task sleep, or wait for a signal, without keeping a worker or a lease. A wait is a step: the first call stores
-- its end in mend._wait, the task is deferred, and when the task is claimed again the same call finds the wait over and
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
    select * into action, result from mend._await(t, mend._name(coalesce(step, ''), 'step'), false, duration);
    if action = 'wait' then
        perform mend._defer_waiting(mend._queue_by_id(t.queue_id), t, mend._end_of_waits(t));
    end if;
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
    select * into action, result from mend._await(t, mend._name(coalesce(step, ''), 'step'), true, timeout);
    if action = 'wait' then
        perform mend._defer_waiting(mend._queue_by_id(t.queue_id), t, mend._end_of_waits(t));
    end if;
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
'kept, and each wait takes the oldest of its name that was sent before its timeout. Role: worker.';

-- Begins a sleep or a wait for a signal, or saves its step if it can end. Both this and mend.signal lock the task, so a
-- signal is either seen here or sees the row of mend._wait.
create or replace function mend._await(
    t mend._task, name text, for_signal boolean, longest interval, out action text, out result jsonb
)
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    q constant mend._queue := mend._queue_by_id(t.queue_id);
    w mend._wait;
    ending record;
begin
    perform mend._require_kind(q, 'tasks');
    perform mend._require(for_signal or longest is not null, 'duration', longest, 'an interval');
    if for_signal and t.key is null then
        perform mend._wrong_state(
            format('task %s has no key, so no signal could reach it', t.task_id), 'Enqueue it with a key.');
    end if;
    -- A negative span is taken as zero, since one that was computed from a time of day may just have passed.
    longest := mend._duration(
        case when longest < '0' then '0' else longest end, case when for_signal then 'timeout' else 'duration' end);

    select case when c.has_timed_out then 'timeout' else 'skip' end, c.result into action, result
    from mend._checkpoint c where c.task_id = t.task_id and c.step = name;
    if found then
        return;
    end if;

    insert into mend._wait as s (task_id, step, is_for_signal, since, until, token)
    values (t.task_id, name, for_signal, now, now + longest, t.token)
    on conflict (task_id, step) do update set is_for_signal = for_signal
    returning * into w;
    ending := mend._end_of_wait(w);

    -- Of the waits that an earlier attempt left together, the one that ended first is answered first. Another is put
    -- off only once, since the handler may no longer ask for that one.
    if ending.at > now or exists (
        select from mend._wait s, mend._end_of_wait(s) e
        where s.task_id = t.task_id and s.token = w.token and s.token <> t.token
            and (e.at, e.signal_id) < (ending.at, ending.signal_id) and s.step <> name
            and e.signal_id is distinct from coalesce(ending.signal_id, 0)
    ) then
        action := 'wait';
        update mend._wait s set token = t.token
        where s.task_id = t.task_id and s.step = name and s.token is distinct from t.token;
        return;
    end if;

    delete from mend._signal s where s.task_id = t.task_id and s.signal_id = ending.signal_id
    returning s.payload into result;
    action := case when for_signal and not found then 'timeout' else 'skip' end;
    delete from mend._wait s where s.task_id = t.task_id and s.step = name;
    perform mend._save_step(t, name, result, action), mend._end_doubt(t, name, null);
    perform mend._reset_after_progress(t, name);
    perform mend._credit_step(q, t, name) where t.probing is not null;
end;
$$;

-- When a wait ends, as far as is known now, and the signal that ends it, if any. A signal counts by when it was sent,
-- however late a worker comes to it.
create or replace function mend._end_of_wait(w mend._wait, out at timestamptz, out signal_id bigint)
language plpgsql stable as $$
begin
    at := coalesce(w.until, 'infinity');
    if w.is_for_signal then
        select coalesce(min(s.sent_at), at), min(s.signal_id) into at, signal_id from mend._signal s
        where s.task_id = w.task_id and s.name in (w.step, mend._step_base_name(w.step)) and s.sent_at <= at;
    end if;
end;
$$;

-- When the first of the waits ends that a leased task has met in this attempt. Null if it has met none.
create or replace function mend._end_of_waits(t mend._task) returns timestamptz
language plpgsql stable as $$
begin
    return (select min((mend._end_of_wait(w)).at) from mend._wait w where w.task_id = t.task_id and w.token = t.token);
end;
$$;

-- Gives back a leased task until `due_at`. Coming to a wait is progress, so its attempts start afresh.
create or replace function mend._defer_waiting(q mend._queue, t mend._task, due_at timestamptz) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    perform mend._reset_after_progress(t) where mend._end_of_waits(t) is not null;
    perform mend._defer(q, array[t.task_id], least(greatest(due_at, now), now + interval '100 years'));
    -- With no timeout, only the stall checks would ever report a signal that does not come.
    perform mend._note_no_progress(array[t.task_id]) where due_at = 'infinity';
end;
$$;
