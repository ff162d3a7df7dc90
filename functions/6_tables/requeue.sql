-- The `requeue` phase of a table's poll, which gives failed rows another try when their tasks are due. A table's task
-- is never leased to a worker. Its row is handed back to the application's own workers, and the task stays `running`
-- until a read or the trigger sees the outcome. mend._requeue_table is the entry, and rows.sql has the statements on
-- the user's table. mend._apply_finding, which updates tasks to match their rows, also serves read.sql.
-- docs/CONTRIBUTING.md explains the planner idioms.

-- Expires the tasks that have outlived max_age, unless their rows have finished or gone, and then requeues due rows.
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
        -- Planning the UPDATE takes its table lock. If the whole table is locked, the phase fails here once, and does
        -- not time out batch after batch.
        perform 'pragma:disable:security_warnings';
        execute format('explain update %s set %s where false', t.relation, w.retry_set);
    end if;

    -- Give this table its own allowance of 1 ms waits, so that the locked rows of one table starve no other. The two
    -- long waits stay spent; see mend._lock_timeouts.
    perform set_config('mend.lock_timeouts', least(mend._lock_timeouts(), 2)::text, true);

    -- A user's trigger may run the job during the requeue and fail it at once. This setting makes the capture trigger
    -- leave that failure pending, so that it is ingested below, after the task is recorded as requeued.
    perform set_config('mend.is_requeuing', 'yes', true);
    return query select * from mend._requeue_in_batches(t, due, wanted, ends_at);
    perform set_config('mend.is_requeuing', '', true);
    if (t.source).capture then
        return query select 'failures_seen', mend._ingest_captured(t.queue, wanted)::bigint;
    end if;
end;
$$;

-- Locks up to `wanted` tasks and returns the keys of their rows. With `overdue`, these are the tasks that have outlived
-- max_age, whose rows are only checked. Otherwise they are the due tasks that the gates admit; if the table is only
-- observed, those become dead letters and none is returned.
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

-- Requeues due rows until `ends_at`. The table's triggers may be slow, so the first batch has 32 rows, and each later
-- one is sized by the pace so far. Rows that are not reached stay due. Besides the counts, it returns the action `more`
-- to ask for another batch in this poll, or `later` to leave the rest for the next poll.
create or replace function mend._requeue_in_batches(
    t mend._table, due mend._row_keys, wanted integer, ends_at timestamptz
)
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
    -- A full batch of nothing but locked rows does not ask for more, since the same rows would come up again.
    where mend._has_refused_enough() or last < size
        or size = wanted and exists (select from unnest(counts) d where d.action <> 'still_failed');
end;
$$;

-- Updates tasks to match what was found of their rows, and returns the action and its count for the poll's report.
-- `finding` is one of those of mend._visit_rows, or `overdue` for tasks to expire. Tasks that another transaction has
-- locked are skipped.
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
            -- A requeue may leave the old start time in the row. Remembering it keeps the next read from counting the
            -- row as stuck again.
            perform mend._remember_rows(q.queue_id, array_agg(t.key), array_agg(t.org), array_agg(u.row_time))
            from rows from (unnest(task_ids), unnest(details)) u (task_id)
            cross join lateral (select * from mend._task s where s.task_id = u.task_id offset 0) t
            where finding = 'requeued' and u.row_time is not null and (u.task_id in (select unnest(active))) is true;
        when 'failed' then
            -- A requeued row has failed again, but the listing missed it, as a partial read does when the row's time is
            -- before `read_from`. So its pending failure is made here.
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
            -- The task moves behind the other due tasks, so that a locked row does not delay them.
            action := 'still_failed';
            update mend._task t set run_at = greatest(t.run_at, (select mend.now())) where t.task_id = any (active);
    end case;
    return next;
end;
$$;
