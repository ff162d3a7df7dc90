-- Locks tasks before they are changed, and checks the caller's lease token and access. Every lease has a new token, and
-- a worker's report is accepted only with the current one, so a worker that has lost its lease cannot overwrite the
-- work of the next. For the order in which locks are taken, see "Lock order" in docs/CONTRIBUTING.md.

-- Locks and returns a task if `given_token` is its current lease token. Any other token raises MN001 and changes
-- nothing, or with `or_null` returns null.
create or replace function mend._lock_lease(id bigint, given_token bigint, or_null boolean default false)
returns mend._task
language plpgsql as $$
declare
    locked record;
    t mend._task;
begin
    -- The row is read as one value; see "Planner idioms" in docs/CONTRIBUTING.md.
    select s as task into locked from mend._task s
    where s.task_id = id and mend._is_current_token(s.token, given_token)
        and (mend._surely_may_work(s.org, s.site) or mend._covers(mend._scopes('worker'), s.org, s.site))
    for update;
    if found then
        return locked.task;
    elsif or_null then
        return null;
    end if;

    -- Find out which error to raise. A caller with no access to the task must not learn its state.
    select * into t from mend._task s where s.task_id = id;
    perform mend._authorize('worker', 'task ' || coalesce(id::text, 'NULL'), found, t.org, t.site);
    raise exception 'lease lost: token % no longer holds task %, which is %', given_token, id, t.state
        using errcode = 'MN001', hint = 'Stop work on this task. Its outcome is no longer yours to report.';
end;
$$;

-- Locks those tasks of a batch whose tokens are current. Returns a row for each queue, with its tasks and their
-- positions in the batch. `other_sizes` are the lengths of the caller's other arrays, which must match that of `ids`.
-- The tasks in `skipped` are left out.
create or replace function mend._lock_leases(
    ids bigint[], tokens bigint[], other_sizes integer[] default '{}', skipped bigint[] default null
)
returns table (queue_id bigint, task_ids bigint[], places integer[])
language plpgsql as $$
declare
    scopes constant text[] := mend._require_scopes('worker');
begin
    perform mend._check_batch(ids, tokens, other_sizes);

    -- Tasks are locked newest first, so that two batches cannot deadlock.
    return query
    select h.queue_id, array_agg(h.task_id), array_agg(h.place::integer)
    from (
        select distinct on (u.task_id) u.task_id, u.place, t.queue_id
        from (
            select * from unnest(ids, tokens) with ordinality b (task_id, token, place)
            where (b.task_id = any (skipped)) is not true
            order by b.task_id desc, b.place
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

create or replace function mend._check_batch(ids bigint[], tokens bigint[], other_sizes integer[]) returns void
language plpgsql as $$
declare
    size constant integer := mend._batch_size(mend._array_length(ids, 'task_ids'), 'the number of task_ids');
begin
    perform mend._require(
        size = all (other_sizes || coalesce(mend._array_length(tokens, 'tokens'), 0)), 'array lengths',
        array_to_string(size || (coalesce(cardinality(tokens), 0) || other_sizes), ', '),
        'the same for task_ids, tokens and each other array');
end;
$$;

-- Locks a worker's tasks without waiting, and returns those that another transaction has locked. A report on a task may
-- also change its undo or recovery and the tasks that it serves, so with `for_report` those must be free too. A task
-- that is missing or not the caller's is neither locked nor returned, and is left for the call that follows to refuse.
create or replace function mend._try_lock(ids bigint[], for_report boolean) returns bigint[]
language plpgsql as $$
declare
    busy bigint[] := array[]::bigint[];
    id bigint;
    needed bigint[];
    scopes text[];
    t record;
begin
    if cardinality(ids) > 1 then
        perform mend._batch_size(mend._array_length(ids, 'task_ids'), 'the number of task_ids');
    end if;
    foreach id in array coalesce(ids, '{}') loop
        needed := array[id];
        while needed[1] is not null loop
            select s.parent_id, s.child_id into t from mend._task s
            where s.task_id = needed[1]
                and (mend._surely_may_work(s.org, s.site) or mend._covers(mend._scopes('worker'), s.org, s.site))
            for update skip locked;
            if not found then
                scopes := mend._require_scopes('worker');
                busy := busy || array(
                    select id from mend._task s
                    where s.task_id = needed[1] and mend._covers(scopes, s.org, s.site));
                exit;
            end if;
            exit when not for_report;
            needed := array_remove(
                needed[2:2] || case when needed[1] = id then t.child_id end || nullif(t.parent_id, id), null);
        end loop;
    end loop;
    return busy;
end;
$$;

create or replace function mend._is_current_token(token bigint, given_token bigint) returns boolean
language sql immutable as $$
    select token = given_token;
$$;

-- Locks and returns a task without a token. The caller's role is checked first, so that nobody can lock a task to which
-- they have no access.
create or replace function mend._task_for(id bigint, role text) returns mend._task
language plpgsql as $$
declare
    t mend._task;
begin
    select * into t from mend._task where task_id = id;
    perform mend._authorize(role, 'task ' || coalesce(id::text, 'NULL'), found, t.org, t.site);

    -- Its undo or recovery is locked first, since a worker that reports on that child locks the two in this order.
    perform from mend._task where task_id = t.child_id for update;
    select * into strict t from mend._task where task_id = id for update;
    return t;
end;
$$;

-- Locks tasks for an operator. It waits for a lock only while it has none of the others, so it cannot deadlock with an
-- application that reports on the same tasks in an order of its own.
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
            -- Rolling back the block has released its locks. The next pass starts by waiting for `busy`.
            null;
        end;
    end loop;
end;
$$;
