-- The trial of a table's requeue. A table does not show whether any worker polls it, so until a worker has taken one
-- requeued row, pg_mend keeps in mend._trial_row what it needs to undo each requeue. Any change to such a row, or its
-- deletion, ends the trial for good. A row that stays untouched for an hour is reported as a stall and holds further
-- requeues, and after 36 hours its columns are set back. A library's preset needs no trial.

create or replace function mend._is_on_trial(t mend._table) returns boolean
language sql immutable as $$
    select not (t.read_state).is_proven and coalesce((t.watch).preset, 'none') = 'none';
$$;

-- SQL for the values that a requeue is about to overwrite, as a JSON object of texts. Null for a retry_function, which
-- cannot be undone.
create or replace function mend._former_values(t mend._table) returns text
language sql stable as $$
    select 'jsonb_object(array[' || string_agg(format('%1$L, %1$I::text', a.attname), ', ') || '])'
    from pg_catalog.pg_attribute as a
    where a.attrelid = t.relation and a.attname::text = any (mend._assigned_columns(t.relation, (t.watch).retry_set))
        and has_column_privilege(t.relation, a.attnum, 'select');
$$;

-- SQL for a hash of a requeued row's first `column_count` columns, so that a column added later changes nothing. It is
-- null for a row that has failed again, which a worker must have run.
create or replace function mend._row_hash(t mend._table, column_count integer) returns text
language sql stable as $$
    select format(
        'case when %s is not true then md5(row(%s)::text) end', t.is_failed,
        string_agg(quote_ident(a.attname), ', ' order by a.attnum))
    from pg_catalog.pg_attribute as a
    where a.attrelid = t.relation and a.attnum between 1 and column_count and not a.attisdropped
        and has_column_privilege(t.relation, a.attnum, 'select');
$$;

-- Puts the requeued rows of the tasks `ids` on trial. `former_values` and `row_hashes` are objects by task id.
create or replace function mend._start_trial(
    queue text, ids bigint[], former_values jsonb, row_hashes jsonb, column_count integer
)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    now constant timestamptz := mend.now();
begin
    -- A row with no hash is gone or has failed again already. Its outcome will end the trial, if it is a worker's.
    insert into mend._trial_row (task_id, queue_id, requeued_at, former_values, column_count, row_hash)
    select t.task_id, q.queue_id, now, (former_values ->> t.task_id::text)::jsonb, _start_trial.column_count,
        row_hashes ->> t.task_id::text
    from mend._task t
    where t.task_id = any (ids) and (t.queue_id = q.queue_id) is true and mend._covers(scopes, t.org, t.site)
        and row_hashes ->> t.task_id::text is not null
    on conflict do nothing;

    update mend._read_state l set trial_since = now where found and l.queue_id = q.queue_id and l.trial_since is null;
end;
$$;

-- Some of a queue's rows on trial: those that are due to be set back, and a sample of the others. They all have one
-- `column_count`, and the JSON objects are by task id.
create or replace function mend._trial_rows(queue text)
returns table (due mend._row_keys, column_count integer, row_hashes jsonb, to_set_back jsonb)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    expired_before constant timestamptz := mend.now() - interval '36 hours';
begin
    return query
    select
        row(array_agg(r.task_id), array_agg(t.key), array_agg(t.org))::mend._row_keys,
        min(r.column_count), jsonb_object_agg(r.task_id, r.row_hash),
        jsonb_object_agg(r.task_id, r.former_values)
            filter (where r.requeued_at <= expired_before and r.former_values is not null and t.closed_at is null)
    from (
        select * from mend._trial_row s
        where s.queue_id = q.queue_id and s.column_count = (
            select x.column_count from mend._trial_row x where x.queue_id = q.queue_id order by x.requeued_at limit 1)
        order by s.requeued_at > expired_before, random()
        limit 500
    ) r
    cross join lateral (select * from mend._task x where x.task_id = r.task_id offset 0) t
    where mend._covers(scopes, t.org, t.site);
end;
$$;

-- Records what a review of a queue's trial found, and returns whether requeues are held. `was_taken` ends the trial.
-- The tasks in `set_back`, whose rows are failed again with these `details`, become dead letters.
create or replace function mend._save_trial(
    queue text, was_taken boolean, set_back bigint[], details mend._row_details[]
)
returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    now constant timestamptz := mend.now();
    l mend._read_state;
    rows record;
begin
    if was_taken then
        perform mend._end_trial(q.queue_id);
        return false;
    end if;

    select array_agg(t.task_id) as ids, array_agg(t.key) as keys, array_agg(t.org) as orgs,
        array_agg(u.row_time) as row_times
    into rows
    from rows from (unnest(set_back), unnest(details)) u (task_id)
    cross join lateral (
        select * from mend._task s where s.task_id = u.task_id and mend._is_open(s.state) for update
    ) t
    where t.queue_id = q.queue_id and mend._covers(scopes, t.org, t.site);
    if rows.ids is not null then
        -- An attached table's trigger has taken the change of status for a failure.
        delete from mend._pending_failure s where s.queue_id = q.queue_id and s.key = any (rows.keys);
        perform mend._remember_rows(q.queue_id, rows.keys, rows.orgs, rows.row_times, null);
        perform mend._fail(q, array(
            select mend._error(
                q, id, 'no worker took the requeued row, so it was set back as it was',
                class => 'permanent', origin => 'not_taken')
            from unnest(rows.ids) id));
    end if;

    -- The row of a task that a person has closed is theirs to deal with.
    delete from mend._trial_row r
    where r.queue_id = q.queue_id and (r.task_id = any (rows.ids)
        or (select mend._is_open(t.state) from mend._task t where t.task_id = r.task_id) is not true);

    select * into l from mend._read_state s where s.queue_id = q.queue_id;
    l.trial_since := (select min(r.requeued_at) from mend._trial_row r where r.queue_id = q.queue_id);
    l.held_since := case
        when l.trial_since <= now - interval '1 hour' then coalesce(l.held_since, l.trial_since + interval '1 hour')
        -- Otherwise each batch of waiting rows would be stranded in its turn, so the hold stays until a person acts.
        when rows.ids is not null and l.held_since is not null then now
        when not exists (select from mend._redrive r where r.queue_id = q.queue_id and r.started_at >= l.held_since)
            then l.held_since
    end;
    update mend._read_state s set trial_since = l.trial_since, held_since = l.held_since
    where s.queue_id = q.queue_id and (s.trial_since, s.held_since) is distinct from (l.trial_since, l.held_since);
    return l.held_since is not null;
end;
$$;

-- A worker has taken a requeued row of this queue. The caller has locked its read state.
create or replace function mend._end_trial(queue bigint) returns void
language plpgsql as $$
begin
    update mend._read_state l set is_proven = true, trial_since = null, held_since = null
    where l.queue_id = queue and not l.is_proven;
    if found then
        delete from mend._trial_row r where r.queue_id = queue;
    end if;
end;
$$;
