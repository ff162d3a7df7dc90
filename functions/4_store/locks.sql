-- Locks a task for the holder of its lease. This is the fence: any other token raises, having changed nothing.
create or replace function mend._lock_lease(id bigint, given_token bigint) returns mend._task
language plpgsql as $$
declare
    locked record;
    t mend._task;
begin
    -- Locking the row as one value spares setting up each of its columns.
    select s as task into locked from mend._task s
    where s.task_id = id and mend._is_current_token(s.token, given_token)
        and (mend._surely_may_work(s.org, s.site) or mend._covers(mend._scopes('worker'), s.org, s.site))
    for update;
    if found then
        return locked.task;
    end if;

    select * into t from mend._task s where s.task_id = id;
    perform mend._authorize('worker', 'task ' || coalesce(id::text, 'NULL'), found, t.org, t.site);
    raise exception 'lease lost: token % no longer holds task %, which is %', given_token, id, t.state
        using errcode = 'MN001', hint = 'Stop work on this task. Its outcome is no longer yours to report.';
end;
$$;

-- Locks the tasks of a batch whose tokens are current, and gives their places in the batch, by queue.
create or replace function mend._lock_leases(ids bigint[], tokens bigint[], other_sizes integer[] default '{}')
returns table (queue_id bigint, task_ids bigint[], places integer[])
language plpgsql as $$
declare
    scopes constant text[] := mend._require_scopes('worker');
    size constant integer := mend._batch_size(mend._array_length(ids, 'task_ids'), 'the number of task_ids');
begin
    perform mend._require(
        size = all (other_sizes || coalesce(mend._array_length(tokens, 'tokens'), 0)), 'arrays',
        array_to_string(size || (cardinality(tokens) || other_sizes), ', ') || ' elements', 'all of one length');

    -- Newest first: see "Lock order" in docs/architecture.md.
    return query
    select h.queue_id, array_agg(h.task_id), array_agg(h.place::integer)
    from (
        select distinct on (u.task_id) u.task_id, u.place, t.queue_id
        from (
            select * from unnest(ids, tokens) with ordinality b (task_id, token, place) order by b.task_id desc, b.place
        ) u
        cross join lateral (
            select s.queue_id from mend._task s
            where s.task_id = u.task_id and mend._is_current_token(s.token, u.token)
                and ('' = any (scopes) or mend._covers(scopes, s.org, s.site))
            for update
        ) t
        order by u.task_id desc, u.place
    ) h
    group by h.queue_id
    order by h.queue_id;
end;
$$;

create or replace function mend._is_current_token(token bigint, given_token bigint) returns boolean
language sql immutable as $$
    select token = given_token;
$$;

-- A task, checked and then locked, so that nobody can hold up a task that is not theirs.
create or replace function mend._task_for(id bigint, role text) returns mend._task
language plpgsql as $$
declare
    t mend._task;
begin
    select * into t from mend._task where task_id = id;
    perform mend._authorize(role, 'task ' || coalesce(id::text, 'NULL'), found, t.org, t.site);

    -- Children before parents: see "Lock order" in docs/architecture.md.
    perform from mend._task where task_id = t.child_id for update;
    select * into strict t from mend._task where task_id = id for update;
    return t;
end;
$$;

-- Locks tasks for an operator. It waits for one at a time while it holds none of the others, so that it can
-- never close a deadlock with an application that reports on them in an order of its own.
create or replace function mend._lock_tasks(ids bigint[]) returns void
language plpgsql as $$
declare
    busy bigint;
    locked bigint[];
begin
    loop
        begin
            perform from mend._task t where t.task_id = busy for update;
            locked := array(select t.task_id from mend._task t where t.task_id = any (ids) for update skip locked);
            select t.task_id into busy from mend._task t where t.task_id = any (mend._without(ids, locked)) limit 1;
            exit when not found;
            raise sqlstate 'MN000';
        exception when sqlstate 'MN000' then
            -- That has released them.
            null;
        end;
    end loop;
end;
$$;
