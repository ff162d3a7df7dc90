-- The second half of a table's poll: ends the tasks that have outlived max_age, and puts due rows back.
-- Not for gateways: it plans a statement on the table that it is given.
create or replace function mend._requeue_table(t mend._table, wanted integer, ends_at timestamptz)
returns table (action text, tasks bigint)
language plpgsql as $$
declare
    due mend._row_keys := mend._due_rows(t.queue, wanted, overdue => true);
    w mend._watch;
begin
    return query select 'more', 0::bigint where cardinality(due.task_ids) = wanted;
    if not (t.read_state).is_usable then
        return query select * from mend._apply_finding(t.queue, 'overdue', due.task_ids, null, null);
        return;
    end if;

    if due.task_ids is not null then
        wanted := wanted - cardinality(due.task_ids);
        return query
        select s.* from mend._visit_rows(mend._table_of(t), due, 'check', null) v
        cross join mend._apply_finding(
            t.queue, case when v.finding in ('failed', 'moved_on', 'refused') then 'overdue' else v.finding end,
            v.ids, null, null) s;
    end if;

    due := mend._due_rows(t.queue, wanted, overdue => false);
    if due.task_ids is null then
        return;
    end if;
    t := mend._table_of(t);
    if (t.source).key_column is not null then
        w := t.watch;
        w.retry_set := mend._retry_set_of(t.source);
        t.watch := w;
        -- If the whole table is locked, this is where to find out, and not once for each row.
        perform 'pragma:disable:security_warnings';
        execute format('explain update %s set %s where false', t.relation, w.retry_set);
    end if;

    -- Each table has short waits of its own, so that the locked rows of one starve no other.
    perform set_config('mend.lock_timeouts', least(mend._lock_timeouts(), 2)::text, true);

    -- A trigger of the table's own may run the job on the spot and fail it. That counts once its task is put back.
    perform set_config('mend.is_requeuing', 'yes', true);
    return query select * from mend._requeue_in_batches(t, due, wanted, ends_at);
    perform set_config('mend.is_requeuing', '', true);
    if (t.source).capture then
        return query select 'failures_seen', mend._ingest_captured(t.queue, wanted)::bigint;
    end if;
end;
$$;

-- Locks the tasks whose rows the poller should look at. Rows that are `overdue` have been silent or
-- waiting past max_age: they are not put back, only checked for having finished or gone.
create or replace function mend._due_rows(queue text, wanted integer, overdue boolean) returns mend._row_keys
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    now constant timestamptz := mend.now();
    ids bigint[];
    due mend._row_keys;
begin
    if overdue then
        ids := array(
            select t.task_id from mend._task t
            where t.queue_id = q.queue_id and mend._alarm_at(t) <= now and t.stale_at <= now and t.token is null
                and mend._covers(scopes, t.org, t.site)
            order by mend._alarm_at(t)
            limit wanted
            for update skip locked);
    else
        ids := mend._admit(q, wanted, scopes);
        if ids <> '{}' and exists (select from mend._watch w where w.queue_id = q.queue_id and not w.retry) then
            perform mend._dead_letter(q, ids, 'observed');
            return null;
        end if;
    end if;

    select array_agg(t.task_id), array_agg(t.key), array_agg(t.org) into due
    from mend._task t
    where t.task_id = any (ids);
    return due;
end;
$$;

-- Puts due rows back until `ends_at`. Nobody knows how slow a table's triggers are, so it starts with a few rows, and
-- takes more as it learns their pace. Those that it does not get to stay due.
create or replace function mend._requeue_in_batches(t mend._table, due mend._row_keys, wanted integer, ends_at timestamptz)
returns table (action text, tasks bigint)
language plpgsql as $$
declare
    began_at constant timestamptz := clock_timestamp();
    size constant integer := cardinality(due.task_ids);
    first integer := 1;
    last integer := 32;
    counts mend._action_count[];
begin
    perform set_config('mend.refusals', '0', true);
    loop
        counts := counts || array(
            select s::mend._action_count
            from mend._visit_rows(
                t, (due.task_ids[first:last], due.keys[first:last], due.orgs[first:last]), 'requeue',
                began_at + interval '1 second') v
            cross join mend._apply_finding(t.queue, v.finding, v.ids, v.code, v.message, v.details) s);
        exit when last >= size or mend._has_refused_enough() or clock_timestamp() >= ends_at;
        first := last + 1;
        last := last + least(16 * last, ceil(last
            * extract(epoch from ends_at - clock_timestamp()) / extract(epoch from clock_timestamp() - began_at))
        )::integer;
        last := greatest(first, last);
    end loop;

    return query
    select * from unnest(counts)
    union all
    select case when mend._has_refused_enough() then 'later' else 'more' end, 0
    -- Rows that are locked would only be met again.
    where mend._has_refused_enough() or last < size
        or size = wanted and exists (select from unnest(counts) d where d.action <> 'still_failed');
end;
$$;

-- Records what the poller found of the rows of some tasks, and returns the name of the action for its report.
create or replace function mend._apply_finding(
    queue text, finding text, task_ids bigint[], code text, message text, details mend._row_details[] default null
)
returns table (action text, tasks bigint)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    ids bigint[];
    active bigint[];
    requeued bigint[];
begin
    select
        coalesce(array_agg(t.task_id), '{}'), array_agg(t.task_id) filter (where t.state in ('waiting', 'running')),
        array_agg(t.task_id) filter (where t.state = 'running')
    into ids, active, requeued
    from (
        select s.task_id, s.state from mend._task s
        where s.task_id = any (task_ids) and s.queue_id = q.queue_id
            and s.state in ('waiting', 'running', 'recovering', 'dead')
            and ('' = any (scopes) or mend._covers(scopes, s.org, s.site))
        for update skip locked
    ) t;

    tasks := coalesce(cardinality(active), 0)::bigint;
    case finding
        when 'requeued', 'moved_on' then
            action := case finding when 'requeued' then 'requeued' else 'awaiting_outcome' end;
            perform mend._forget_rows(ids), mend._await_rows(active);
            -- A time of starting that is left in the row must not make it look stuck.
            perform mend._remember_rows(q.queue_id, array_agg(t.key), array_agg(t.org), array_agg(u.row_time))
            from rows from (unnest(task_ids), unnest(details)) u (task_id)
            cross join lateral (select * from mend._task s where s.task_id = u.task_id offset 0) t
            where finding = 'requeued' and u.row_time is not null and (u.task_id in (select unnest(active))) is true;
        when 'failed' then
            -- Again, with a time that a look for new failures does not reach.
            insert into mend._pending_failure (queue_id, org, site, key, origin)
            select q.queue_id, t.org, t.site, t.key, 'read'
            from rows from (unnest(task_ids), unnest(details)) u (task_id)
            cross join lateral (select * from mend._task s where s.task_id = u.task_id offset 0) t
            left join lateral mend._known(q.queue_id, t.org, t.key) k on true
            where (u.task_id in (select unnest(requeued))) is true and mend._is_new_failure(k, u.row_time);
            return;
        when 'done' then
            action := 'closed_as_done';
            tasks := cardinality(ids)::bigint;
            perform mend._forget_rows(ids), mend._succeed(q, ids);
        when 'cancelled' then
            action := 'closed_as_cancelled';
            tasks := cardinality(ids)::bigint;
            perform mend._forget_rows(ids), mend._close(ids, 'cancelled', 'Its row was cancelled, or left this queue.');
        when 'gone', 'gone_as_done' then
            if finding = 'gone_as_done' and requeued is not null then
                return query select * from mend._apply_finding(queue, 'done', requeued, null, null);
                ids := mend._without(ids, requeued);
                tasks := tasks - cardinality(requeued);
            end if;
            action := 'closed_as_deleted';
            perform mend._lose_rows(ids);
        when 'refused' then
            action := 'requeue_failed';
            perform mend._fail(q, array(
                select mend._error(q, id, 'its row could not be put back: ' || message, code => code)
                from unnest(active) id));
        when 'overdue' then
            action := 'expired';
            perform mend._expire(q, active);
        when 'locked' then
            -- It goes to the back, to hold up no other.
            action := 'still_failed';
            update mend._task t set run_at = greatest(t.run_at, (select mend.now())) where t.task_id = any (active);
    end case;
    return next;
end;
$$;
