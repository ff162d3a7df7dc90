-- The `requeue` phase of a table's poll, which gives failed rows another try when their tasks are due. A table's task
-- is never leased to a worker. Its row is handed back to the application's own workers, and the task stays `running`
-- until a read or the trigger sees the outcome. mend._requeue_table is the entry, and rows.sql has the statements on
-- the user's table. mend._apply_finding, which updates tasks to match their rows, also serves read.sql.
-- docs/CONTRIBUTING.md explains the planner idioms.

-- Expires the tasks that have outlived max_age, unless their rows have finished or gone, and then requeues due rows.
-- Only the first batch of a poll reviews the trial.
-- Not for gateways: it plans a statement on the table that it is given.
create or replace function mend._requeue_table(
    t mend._table, wanted integer, ends_at timestamptz, is_first_batch boolean
)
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
            t.queue,
            case when v.finding in ('failed', 'moved_on', 'hidden', 'refused') then 'overdue' else v.finding end,
            v.ids, null, null) s;
    end if;

    if is_first_batch and num_nonnulls((t.read_state).trial_since, (t.read_state).held_since) > 0 then
        perform mend._review_trial(mend._table_of(t));
        t := mend._lock_read_state(t.queue);
    end if;
    if (t.read_state).held_since is not null then
        return;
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
        return query select * from mend._ingest_captured(t.queue, wanted) c where c.action <> 'more';
    end if;
end;
$$;

-- Checks whether a worker has taken any row that is on trial, and sets back those that have waited too long. It may
-- hold further requeues; see trial.sql.
create or replace function mend._review_trial(t mend._table) returns void
language plpgsql as $$
declare
    trial record;
    due mend._row_keys;
    present_hashes jsonb;
    undo mend._table := t;
    visit record;
begin
    select * into trial from mend._trial_rows(t.queue);
    due := trial.due;
    if due.task_ids is not null then
        present_hashes := mend._read_rows(t, due, mend._column_hashes(t));
    end if;
    if exists (
        select from jsonb_each(trial.column_hashes) h (id, former)
        cross join lateral (select (present_hashes ->> h.id)::jsonb) p (present)
        where case
            -- Two objects give the same in either order only if they agree on the keys that they share.
            when present_hashes ? h.id then (h.former || p.present = p.present || h.former) is not true
            -- A row that a policy hides may be untouched.
            else not row_security_active(t.relation)
        end
    ) then
        perform mend._save_trial(t.queue, was_taken => true);
        return;
    end if;

    if trial.to_set_back is not null then
        select array_agg(u.id), array_agg(u.key), array_agg(u.org) into due
        from unnest(due.task_ids, due.keys, due.orgs) u (id, key, org)
        where trial.to_set_back ? u.id::text;

        -- Setting back is a requeue with another SET list, of rows that are still as they were just read.
        undo.watch := jsonb_populate_record(t.watch, jsonb_build_object(
            'retry_function', null, 'retry_query', null, 'retry_set', mend._set_back_list(t, due, trial.to_set_back)));
        undo.read_state := jsonb_populate_record(t.read_state, '{"is_proven": true}');
        undo.is_failed := format(
            '(%s)::text = any (%L)', mend._column_hashes(t),
            array(select h.value from jsonb_each_text(present_hashes) h));
        undo.is_stuck := 'false';
        undo.is_runnable := null;
        perform set_config('mend.refusals', '0', true), set_config('mend.is_requeuing', 'yes', true);
        for visit in select * from mend._visit_rows(undo, due, 'requeue', clock_timestamp() + interval '1 second') loop
            if visit.finding = 'requeued' then
                perform mend._fail_untaken(t.queue, f.ids, f.details, null)
                from mend._find_rows(t, due, false, visit.ids) f
                where f.finding = 'requeued';
            elsif visit.finding in ('refused', 'hidden') then
                perform mend._fail_untaken(t.queue, visit.ids, null, coalesce(visit.message, 'row security hides it'));
            end if;
        end loop;
        perform set_config('mend.is_requeuing', '', true);
    end if;
    perform mend._save_trial(t.queue, was_taken => false);
end;
$$;

-- The SET list that gives each of these rows its `former_values`, which are an object by task id.
create or replace function mend._set_back_list(t mend._table, due mend._row_keys, former_values jsonb) returns text
language sql stable as $$
    select string_agg(
        format(
            '%1$I = (case when %2$L::jsonb ? %3$s then %2$L::jsonb ->> %3$s else %1$I::text end)::%4$s', c.name,
            c.by_row, format('concat(%s, chr(31), %s)', t.key, t.org), mend._column_type(t.relation, c.name)
        ),
        ', '
    )
    from (
        select v.key as name, jsonb_object_agg(
            concat(u.key, chr(31), case when (t.watch).org_from is not null then u.org end), v.value
        ) as by_row
        from unnest(due.task_ids, due.keys, due.orgs) as u (id, key, org)
        cross join jsonb_each(former_values -> u.id::text) as v
        group by v.key
    ) as c
    where mend._column_type(t.relation, c.name) is not null;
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
        exit when last >= size or mend._has_tried_enough() or clock_timestamp() >= ends_at;
        first := last + 1;
        last := last + least(16 * last, ceil(last
            * extract(epoch from ends_at - clock_timestamp()) / extract(epoch from clock_timestamp() - began_at))
        )::integer;
        last := greatest(first, last);
    end loop;

    return query
    select * from unnest(counts)
    union all
    select case when mend._has_tried_enough() then 'later' else 'more' end, 0
    -- A full batch of nothing but locked rows does not ask for more, since the same rows would come up again.
    where mend._has_tried_enough() or last < size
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

    if requeued is not null and finding in ('done', 'gone_as_done') then
        perform mend._end_trial(q.queue_id);
    end if;

    tasks := coalesce(cardinality(active), 0)::bigint;
    case finding
        when 'requeued', 'moved_on', 'hidden' then
            action := case finding when 'requeued' then 'requeued' else 'awaiting_outcome' end;
            perform mend._note_rows(ids, 'active') where finding <> 'hidden';
            perform mend._await_rows(active);
            update mend._read_state l set lost_at = null
            where finding = 'requeued' and l.queue_id = q.queue_id and l.lost_at is not null;
            -- A requeue may leave the old start time in the row. Remembering it keeps the next read from counting the
            -- row as stuck again.
            perform mend._remember_rows(q.queue_id, array_agg(t.key), array_agg(t.org), array_agg(u.row_time), null)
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
            where (u.task_id in (select unnest(requeued))) is true and mend._is_unhandled(k, u.row_time);
            return;
        when 'done' then
            action := 'closed_as_done';
            tasks := cardinality(ids)::bigint;
            perform mend._note_rows(ids, 'done'), mend._succeed(q, ids);
        when 'cancelled', 'reassigned' then
            action := 'closed_as_cancelled';
            tasks := cardinality(ids)::bigint;
            perform mend._note_rows(ids, case finding when 'cancelled' then 'lost' else 'active' end);
            perform mend._close(ids, 'cancelled', 'Its row was cancelled, or left this queue.');
        when 'gone_as_cancelled', 'gone_as_done', 'gone_as_lost', 'gone_as_resolved' then
            return query select * from mend._lose_rows(q, ids, replace(finding, 'gone_as_', ''));
            return;
        when 'refused' then
            action := 'requeue_failed';
            -- MN003 says that the requeue itself is wrong, which another try would not change.
            perform mend._fail(q, array(
                select mend._error(
                    q, id, 'its row could not be put back: ' || message, code => code,
                    class => case when code = 'MN003' then 'permanent' end)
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

-- Handles locked tasks whose rows have been deleted, and returns counts for the poll's report. `meaning` is what the
-- watch says of a deletion:
--
--   done       A requeued row has succeeded.
--   resolved   Someone has dealt with the failure in the library's own tools, so even a dead letter closes.
--   lost       The library prunes failed rows, so the work may never have been done. The task becomes a dead letter.
--   cancelled  None of those, so the task is cancelled.
--
-- A dead letter otherwise stays, since its work was never done. If waiting rows vanish at three different times with no
-- requeue in between, something prunes them, and they are `lost` whatever the watch says.
create or replace function mend._lose_rows(q mend._queue, ids bigint[], meaning text)
returns table (action text, tasks bigint)
language plpgsql as $$
declare
    minute constant timestamptz := date_trunc('minute', mend.now());
    requeued bigint[];
    waiting bigint[];
    dead bigint[];
    is_pruned boolean;
begin
    select
        coalesce(array_agg(t.task_id) filter (where t.state = 'running'), '{}'),
        coalesce(array_agg(t.task_id) filter (where t.state in ('waiting', 'recovering')), '{}'),
        coalesce(array_agg(t.task_id) filter (where t.state = 'dead'), '{}')
    into requeued, waiting, dead
    from mend._task t
    where t.task_id = any (ids);

    if meaning = 'resolved' then
        perform mend._note_rows(ids, 'missing');
        perform mend._close(ids, 'resolved', 'Its row was retried or discarded outside pg_mend.');
        return query select 'closed_as_deleted', cardinality(ids)::bigint;
        return;
    end if;

    perform mend._note_rows(requeued, 'consumed');
    if meaning = 'done' then
        perform mend._succeed(q, requeued) where requeued <> '{}';
        return query select 'closed_as_done', cardinality(requeued)::bigint;
        requeued := array[]::bigint[];
    elsif meaning = 'lost' then
        waiting := waiting || requeued;
        requeued := array[]::bigint[];
    end if;

    update mend._read_state l set lost_at = (minute || array_remove(l.lost_at, minute))[1:3]
    where waiting <> '{}' and l.queue_id = q.queue_id
    returning meaning = 'lost' or cardinality(l.lost_at) = 3 into is_pruned;
    if is_pruned then
        perform mend._call_off_recovery(t) from mend._task t where t.task_id = any (waiting);
        perform mend._dead_letter(q, waiting, 'row_deleted');
        dead := dead || waiting;
        waiting := array[]::bigint[];
    end if;

    perform mend._note_rows(dead, 'missing'), mend._annotate(dead, mend._row_is_gone());
    perform mend._note_rows(waiting, 'lost'), mend._close(requeued || waiting, 'cancelled', 'Its row was deleted.');
    return query select 'closed_as_deleted', cardinality(requeued || waiting)::bigint;
end;
$$;
