-- Adds tasks to a queue, and shows them in the view mend.tasks. A task with no key or other option takes a fast path,
-- mend._insert_one; any other goes through mend._add_tasks. A key has at most one open task in a queue and org, so
-- enqueueing it again returns that task. Workers then get the tasks from mend.claim (claim.sql).

create or replace function mend.enqueue(
    queue text,
    payload jsonb default null,
    key text default null,
    run_at timestamptz default null,
    deadline interval default null,
    owner text default null,
    org text default null,
    site text default null,
    once_within interval default null
) returns bigint
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    fast record;
    q mend._queue;
    id bigint;
begin
    -- See "Fast paths" in docs/CONTRIBUTING.md.
    if num_nonnulls(key, run_at, deadline, owner, org, site, once_within) = 0 then
        select s.queue_id, s.org, s.site, case when s.notify then s.channel end as channel into fast
        from mend._queue s
        where s.name = queue and s.kind = 'tasks' and s.deadline is null and s.queue_id <> 0
            and mend._surely_may_work(s.org, s.site);

        if found then
            id := mend._insert_one(fast.queue_id, fast.org, fast.site, mend._document(payload, 'payload'));
            if fast.channel is not null then
                perform pg_notify(fast.channel, '');
            end if;
            return id;
        end if;
    end if;

    q := mend._queue_for(queue, 'worker', org, site);
    return (mend._add_tasks(
        q, mend._scope_in(q, org, site), array[mend._document(payload, 'payload')],
        case when key is not null then array[key] end, run_at, deadline, owner, once_within))[1];
end;
$$;

comment on function mend.enqueue is
'Adds a task and returns its id. If `key` already has an open task, returns that one''s, or raises '
'`MN003` if it is a dead letter. With `once_within`, a task of that key which succeeded or was resolved so recently '
'is returned too. Such a task keeps its payload, and a warning says so if yours is another. '
'`deadline` runs from when the task is first due. Role: worker.';

create or replace function mend.enqueue_many(
    queue text,
    payloads jsonb[],
    keys text[] default null,
    run_at timestamptz default null,
    deadline interval default null,
    owner text default null,
    org text default null,
    site text default null,
    once_within interval default null
) returns setof bigint
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'worker', org, site);
    scope constant mend._scope := mend._scope_in(q, org, site);
    size constant integer := mend._batch_size(mend._array_length(payloads, 'payloads'), 'the number of payloads');
begin
    perform
        mend._require(
            mend._array_length(keys, 'keys') = size, 'keys', cardinality(keys) || ' of them',
            'as many as the payloads'),
        mend._check_documents(payloads, 'a payload');
    return query select unnest(mend._add_tasks(q, scope, payloads, keys, run_at, deadline, owner, once_within));
end;
$$;

comment on function mend.enqueue_many is
'`enqueue` for up to 10,000 payloads. Returns their ids in the same order. Role: worker.';

create or replace view mend.tasks with (security_invoker = true) as
select
    t.task_id,
    q.name as queue,
    t.org,
    t.site,
    t.key,
    t.state,
    t.attempt,
    t.failures,
    case when t.state = 'waiting' then coalesce(nullif(t.run_at, 'infinity'), t.due_since) end as run_at,
    case when t.token is not null then t.run_at end as lease_ends_at,
    t.worker,
    t.deadline_at,
    t.payload,
    t.result,
    t.cost,
    t.title,
    coalesce(t.owner, q.owner) as owner,
    t.note,
    t.parent_id,
    t.run_id,
    nullif(t.incident_id, 0) as incident_id,
    t.created_at,
    t.closed_at,
    t.step,
    (select count(*) > 0 from mend._redriven as r where r.task_id = t.task_id and r.released_at is null)
        as awaits_redrive
from mend._task as t
inner join mend._queue as q on t.queue_id = q.queue_id;

comment on view mend.tasks is 'Every task, open or closed.';
comment on column mend.tasks.task_id is 'The task.';
comment on column mend.tasks.queue is 'The name of the queue.';
comment on column mend.tasks.org is 'The organization, if any.';
comment on column mend.tasks.site is 'The site, if any.';
comment on column mend.tasks.key is 'The key that the caller or the source row gave the task.';
comment on column mend.tasks.state is
'`waiting`, `running`, `recovering`, `compensating` or `dead` while open; then `succeeded`, `resolved`, '
'`wontfix` or `cancelled`.';
comment on column mend.tasks.attempt is 'Attempts spent since the last checkpoint or redrive.';
comment on column mend.tasks.failures is 'How often it has ever failed.';
comment on column mend.tasks.run_at is 'When it is due, while it waits.';
comment on column mend.tasks.lease_ends_at is 'When its lease runs out, while it has one.';
comment on column mend.tasks.worker is 'Who last claimed it.';
comment on column mend.tasks.deadline_at is 'Its deadline, while one is running.';
comment on column mend.tasks.payload is 'What it was given.';
comment on column mend.tasks.result is 'What it completed with.';
comment on column mend.tasks.cost is 'What its attempts have cost.';
comment on column mend.tasks.title is 'What people call it.';
comment on column mend.tasks.owner is 'Its owner, or else its queue''s.';
comment on column mend.tasks.note is 'Why it was closed, or what to know about a dead letter.';
comment on column mend.tasks.parent_id is 'The task that this one undoes or recovers.';
comment on column mend.tasks.run_id is 'The run that last had it.';
comment on column mend.tasks.incident_id is 'The incident that it is or was in.';
comment on column mend.tasks.created_at is 'When it was enqueued, first failed or was first handed out.';
comment on column mend.tasks.closed_at is 'When it closed.';
comment on column mend.tasks.step is 'The step that it is running or, in a watched table, its kind of job.';
comment on column mend.tasks.awaits_redrive is 'Whether a redrive has taken it on, and has yet to release it.';

-- The general path of mend.enqueue and mend.enqueue_many. Returns an id for each payload: that of a new task, or of the
-- task that its key already has.
create or replace function mend._add_tasks(
    q mend._queue,
    scope mend._scope,
    payloads jsonb[],
    keys text[],
    due_at timestamptz,
    time_allowed interval,
    task_owner text,
    once_within interval
) returns bigint[]
language plpgsql as $$
declare
    ids bigint[];
    item record;
    t mend._task;
    unused bigint[];
    resolved bigint[];
begin
    if q.kind <> 'tasks' or num_nonnulls(due_at, time_allowed, task_owner) > 0 then
        perform
            mend._require_kind(q, 'tasks'),
            mend._require(due_at between '0001-01-01' and '9000-01-01', 'run_at', due_at, 'a finite time');
        time_allowed := mend._duration(time_allowed, 'deadline', '1 ms');
        task_owner := mend._name(task_owner, 'owner');
    end if;

    if once_within is not null then
        once_within := mend._once_within(
            q, scope, once_within, keys is not null and array_position(keys, null) is null);
    end if;

    if keys is null then
        ids := mend._insert_tasks(q, scope, payloads, null, due_at, time_allowed, task_owner);
    else
        -- Insert in the order of the keys, so that two batches cannot deadlock.
        ids := array_fill(null::bigint, array[cardinality(payloads)]);
        for item in select * from unnest(payloads, keys) with ordinality u (payload, key, n) order by u.key, u.n loop
            loop
                ids[item.n] := (mend._insert_tasks(
                    q, scope, array[item.payload], mend._key(item.key), due_at, time_allowed, task_owner))[1];
                if ids[item.n] is null then
                    select * into t from mend._task s
                    where s.task_id = (select mend._task_of_key(q.queue_id, scope.org, item.key))
                        and mend._is_open(s.state);
                    -- The task that had the key has closed meanwhile, so try the insert again.
                    continue when not found;
                else
                    exit when once_within is null;
                    -- Check for a success only after the insert, which may have waited for that very success to commit.
                    t := mend._recent_success(q, scope, item.key, once_within);
                    exit when t.task_id is null;
                    perform mend._delete_tasks(array[ids[item.n]]);
                end if;

                if t.site is distinct from scope.site then
                    perform mend._scope_for('worker', t.org, t.site);
                end if;
                if t.state = 'dead' then
                    perform mend._wrong_state(
                        format('key %L of queue %L is a dead letter, task %s', item.key, q.name, t.task_id),
                        case when once_within is null then 'Redrive or resolve it first.'
                            else 'Redrive it, or resolve it as wontfix first.' end);
                elsif t.state = 'resolved' then
                    resolved := resolved || t.task_id;
                elsif item.payload <> 'null' and item.payload is distinct from t.payload then
                    unused := unused || t.task_id;
                end if;
                ids[item.n] := t.task_id;
                exit;
            end loop;
        end loop;
        perform mend._warn_not_added(
            q, unused, 'has a task with another payload',
            'Enqueue it again once that task has closed, without once_within, or give it a key of its own.')
        where unused is not null;
        perform mend._warn_not_added(
            q, resolved, 'has a task that was resolved', 'To run it all the same, leave out once_within.')
        where resolved is not null;
    end if;

    if q.channel is not null then
        perform mend._wake(q);
    end if;
    return ids;
end;
$$;

-- Warns, once for a whole batch, that the tasks `ids` were returned in place of new ones. Keys and payloads are left
-- out, since a warning goes to the server's log.
create or replace function mend._warn_not_added(q mend._queue, ids bigint[], why text, advice text) returns void
language plpgsql as $$
begin
    raise warning 'the new payload was not used, since its key in queue % %: task %', quote_literal(q.name), why,
        concat(
            array_to_string(ids[1:5], ', '), case when ids[6] > 0 then format(' and %s more', cardinality(ids) - 5) end)
        using errcode = '01MN1', hint = advice;
end;
$$;

-- Checks the argument `once_within`. It cannot exceed the queue's retention, since a success is known only for as long
-- as its task is kept.
create or replace function mend._once_within(q mend._queue, scope mend._scope, within interval, has_keys boolean)
returns interval
language plpgsql stable as $$
declare
    span constant interval := mend._duration(within, 'once_within');
    kept_for constant interval := coalesce((
        select r.closed_tasks from unnest(mend._enclosing(scope.org, scope.site)) with ordinality o (scope, n)
        cross join lateral (
            select * from mend._retention x where x.queue_id = q.queue_id and x.scope = o.scope offset 0
        ) r
        where r.closed_tasks is not null
        order by o.n desc limit 1), '720 hours');
begin
    perform
        mend._require(has_keys, 'once_within', within, 'given with a key'),
        mend._require(span <= kept_for, 'once_within', within, format(
            'at most %s, for which the queue keeps closed tasks (see mend.set_retention)', mend._in_words(kept_for)));
    return span;
end;
$$;

-- The latest task of a key that has succeeded or been resolved within a time, if any.
create or replace function mend._recent_success(q mend._queue, scope mend._scope, for_key text, within interval)
returns mend._task
language plpgsql as $$
declare
    since constant timestamptz := mend.now() - within;
    t mend._task;
begin
    for t in
        select s.* from mend._task_key k
        cross join lateral (select * from mend._task x where x.task_id = k.task_id offset 0) s
        where k.key = for_key and k.org = coalesce(scope.org, '') and k.queue_id = q.queue_id
        order by k.place desc
    loop
        exit when t.closed_at <= since;
        if t.state in ('succeeded', 'resolved') then
            return t;
        elsif t.closed_at is null then
            -- This is the caller's new task, or one that closed after this transaction's snapshot was taken and may
            -- have succeeded. Locking the latter raises a serialization failure, in place of running the key twice.
            perform from mend._task x where x.task_id = t.task_id for share;
        end if;
    end loop;
    return null;
end;
$$;
