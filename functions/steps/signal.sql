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
    t mend._task;
begin
    perform
        mend._require_door(q, 'tasks'),
        mend._require(key is not null, 'key', key, 'the key that the task was enqueued with'),
        mend._name(coalesce(name, ''), 'name'),
        mend._document(payload, 'payload');

    t := mend._lock_key(q, mend._key(key), or_create => false);
    if t.task_id is null then
        select * into t from mend._task s where s.task_id = (select mend._task_of_key(q.queue_id, q.org, signal.key));
    end if;
    if t.task_id is null then
        raise exception 'queue % has no task with the key %', quote_literal(q.name), quote_literal(key)
            using errcode = 'MN002', hint = 'Enqueue the task before you signal it. If it has an org, pass that too.';
    elsif t.site is distinct from q.site then
        perform mend._scope_for('worker', t.org, t.site);
    end if;
    if t.closed_at is not null then
        perform mend._wrong_state(
            format('task %s, with the key %L, has closed as %s', t.task_id, key, t.state),
            'Only an open task can be signalled.');
    end if;

    insert into mend._signal (task_id, name, payload, sent_at) values (t.task_id, name, payload, mend.now());
    perform mend._touch(t.task_id);
    -- One that has failed since it began to wait keeps to its backoff.
    if t.failing_since is null and exists (
        select from mend._wait w
        where w.task_id = t.task_id and w.is_for_signal and name in (w.step, mend._first_of_its_name(w.step)))
    then
        perform mend._hasten(q, array[t.task_id]);
    end if;
    return t.task_id;
end;
$$;

comment on function mend.signal is
'Ends the `wait_for` called `name` in the open task of a key, and returns the task''s id. A signal that comes early is '
'kept, and each wait takes the oldest of its name. Role: worker.';
