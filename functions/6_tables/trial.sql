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

-- SQL for a JSON object with a hash of each column of a requeued row. It is null for a row that has failed again, which
-- a worker must have run. Its keys are the columns' names and types, so that a migration is not taken for a worker.
create or replace function mend._column_hashes(t mend._table) returns text
language sql stable as $$
    select format(
        'case when %s is not true then jsonb_object(array[%s]) end', t.is_failed,
        string_agg(
            format('%L, left(md5(%I::text), 12)', a.attname || ' ' || format_type(a.atttypid, a.atttypmod), a.attname),
            ', '
        )
    )
    from pg_catalog.pg_attribute as a
    where a.attrelid = t.relation and a.attnum > 0 and not a.attisdropped
        and has_column_privilege(t.relation, a.attnum, 'select');
$$;

-- Puts the requeued rows of the tasks `ids` on trial. `former_values` and `column_hashes` are objects by task id.
create or replace function mend._start_trial(queue text, ids bigint[], former_values jsonb, column_hashes jsonb)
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
    -- A row with no hashes is gone or has failed again already. Its outcome will end the trial, if it is a worker's.
    insert into mend._trial_row (task_id, queue_id, requeued_at, former_values, column_hashes)
    select t.task_id, q.queue_id, now, (former_values ->> t.task_id::text)::jsonb,
        (column_hashes ->> t.task_id::text)::jsonb
    from mend._task t
    where t.task_id = any (ids) and (t.queue_id = q.queue_id) is true and mend._covers(scopes, t.org, t.site)
        and column_hashes ->> t.task_id::text is not null
    on conflict do nothing;

    update mend._read_state l set trial_since = now where found and l.queue_id = q.queue_id and l.trial_since is null;
end;
$$;

-- Some of a queue's rows on trial: those that are due to be set back, and a sample of the others. The JSON objects are
-- by task id.
create or replace function mend._trial_rows(queue text)
returns table (due mend._row_keys, column_hashes jsonb, to_set_back jsonb)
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
        jsonb_object_agg(r.task_id, r.column_hashes),
        jsonb_object_agg(r.task_id, r.former_values) filter (where r.is_expired and t.closed_at is null)
    from (
        select s.*, s.requeued_at <= expired_before and s.former_values is not null as is_expired
        from mend._trial_row s
        where s.queue_id = q.queue_id
        order by is_expired desc, random()
        limit 500
    ) r
    cross join lateral (select * from mend._task x where x.task_id = r.task_id offset 0) t
    where mend._covers(scopes, t.org, t.site);
end;
$$;

-- Makes dead letters of the tasks `ids`, whose rows no worker took. The rows are failed again with these `details`,
-- unless the table would not have them set back, with the error `refusal`.
create or replace function mend._fail_untaken(queue text, ids bigint[], details mend._row_details[], refusal text)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    rows record;
begin
    select array_agg(t.task_id) as ids, array_agg(t.key) as keys, array_agg(t.org) as orgs,
        array_agg(u.row_time) as row_times, array_agg(u.is_stuck) as are_stuck
    into rows
    from rows from (unnest(ids), unnest(details)) u (task_id)
    cross join lateral (
        select * from mend._task s where s.task_id = u.task_id and mend._is_open(s.state) for update
    ) t
    where t.queue_id = q.queue_id and mend._covers(scopes, t.org, t.site);
    if rows.ids is null then
        return;
    elsif refusal is null then
        -- An attached table's trigger has taken the change of status for a failure.
        delete from mend._pending_failure s where s.queue_id = q.queue_id and s.key = any (rows.keys)
            and (s.key, coalesce(s.org, '')) in (
                select u.key, coalesce(u.org, '') from unnest(rows.keys, rows.orgs) u (key, org));
        perform mend._remember_rows(q.queue_id, rows.keys, rows.orgs, rows.row_times, null, rows.are_stuck);
    end if;
    perform mend._fail(q, array(
        select mend._error(
            q, id, 'no worker took the requeued row, '
                || coalesce('and it could not be set back: ' || refusal, 'so it was set back as it was'),
            class => 'permanent', origin => 'not_taken')
        from unnest(rows.ids) id));
    delete from mend._trial_row r where r.task_id = any (rows.ids);
end;
$$;

-- Records what a review of a queue's trial found, and whether requeues are held. `was_taken` ends the trial.
--
-- A hold outlasts the rows that caused it, since each batch of waiting rows would otherwise be stranded in its turn.
-- It ends when a person redrives or registers the table again, and the rows still on trial then get another hour.
create or replace function mend._save_trial(queue text, was_taken boolean) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._table_queue(queue, mend._scopes('worker'));
    now constant timestamptz := mend.now();
    l mend._read_state;
    has_succeeded boolean;
    oldest timestamptz := (select min(r.requeued_at) from mend._trial_row r where r.queue_id = q.queue_id);
begin
    -- The row of a task that a person has closed is theirs to deal with. A whole storm can be on trial, so the search
    -- starts from the tasks that have closed, and not from the rows.
    with closed as (
        delete from mend._trial_row r
        where r.task_id = any (array(
            select t.task_id from mend._task t where t.queue_id = q.queue_id and t.closed_at >= oldest))
        returning (select t.state from mend._task t where t.task_id = r.task_id)
    )
    select bool_or(c.state = 'succeeded') into has_succeeded from closed c;
    if was_taken or has_succeeded then
        perform mend._end_trial(q.queue_id);
        return;
    end if;

    select * into l from mend._read_state s where s.queue_id = q.queue_id;
    oldest := (select min(r.requeued_at) from mend._trial_row r where r.queue_id = q.queue_id);
    -- Only an automatic redrive has a `within`.
    if l.held_since is not null and exists (
        select from mend._redrive r where r.queue_id = q.queue_id and r.started_at >= l.held_since and r.within is null
    ) then
        l.held_since := null;
    end if;
    if l.held_since is null then
        l.trial_since := greatest(least(l.trial_since, now), oldest);
        -- With no row left, the last was either set back or closed early by a person. A table that is now only observed
        -- has no requeues to hold.
        if l.trial_since <= now - (case when oldest is null then interval '36 hours' else interval '1 hour' end)
            and not exists (select from mend._watch w where w.queue_id = q.queue_id and not w.retry)
        then
            l.held_since := l.trial_since + interval '1 hour';
        end if;
    end if;
    l.trial_since := case when l.held_since is not null then 'infinity' when oldest is not null then l.trial_since end;

    update mend._read_state s set trial_since = l.trial_since, held_since = l.held_since
    where s.queue_id = q.queue_id and (s.trial_since, s.held_since) is distinct from (l.trial_since, l.held_since);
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
