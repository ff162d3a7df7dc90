-- Turns the pending failures of a job table into failures of tasks. A pending failure is a row of
-- mend._pending_failure: a failure that has been seen in the table and not yet recorded against a task. One from the
-- trigger (origin `capture`) carries its error, and enters by mend._ingest_captured. One from a read of the table
-- (origin `read` or `backfill`) has only a key, so the poller fetches its row and enters by mend._ingest_read_rows.
-- Both lead to mend._ingest, which drops duplicates and passes the rest to mend._fail. docs/CONTRIBUTING.md explains
-- the planner idioms. The trigger's successes wait in the same table, so that they keep their place among the failures.

-- Ingests up to `max_rows` of what the trigger left pending. Returns counts for the poll's report.
create or replace function mend._ingest_captured(queue text, max_rows integer) returns table (action text, tasks bigint)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    ids bigint[];
begin
    ids := array(
        select s.pending_id from mend._pending_failure s
        where s.queue_id = q.queue_id and (s.origin = 'capture') = true and mend._covers(scopes, s.org, s.site)
        order by s.pending_id
        limit max_rows
        for update skip locked);
    if ids <> '{}' then
        return query select * from mend._ingest_in_order(q, ids, is_in_trigger => false);
        -- Those whose tasks are locked stay, and a batch of nothing else would only come up again.
        return query select 'more', 0::bigint
        where cardinality(ids) = max_rows
            and (select count(*) from mend._pending_failure s where s.pending_id = any (ids)) < max_rows;
    end if;
end;
$$;

-- Ingests failures and successes that the trigger left pending, and returns counts. A breaker must see them in the
-- order in which they happened, so each unbroken run of one kind is a batch.
create or replace function mend._ingest_in_order(q mend._queue, ids bigint[], is_in_trigger boolean)
returns table (action text, tasks bigint)
language plpgsql as $$
declare
    batch record;
begin
    for batch in
        select
            array_agg(r.pending_id) as ids,
            array_agg(r.entry order by r.pending_id) filter (where r.is_success) as successes
        from (
            select s as entry, s.pending_id, s.successes is not null as is_success, row_number() over (
                order by s.pending_id) - row_number() over (partition by s.successes is null order by s.pending_id)
            from mend._pending_failure s where s.pending_id = any (ids)
        ) r (entry, pending_id, is_success, run)
        group by r.is_success, r.run
        order by min(r.pending_id)
    loop
        if batch.successes is null then
            return query select 'failures_seen', mend._ingest(q, batch.ids, null, is_in_trigger)::bigint;
        else
            return query select 'closed_as_done', mend._ingest_successes(q, batch.successes)::bigint;
            delete from mend._pending_failure s where s.pending_id = any (batch.ids);
        end if;
    end loop;
end;
$$;

-- Closes the tasks of rows that the trigger saw succeed, and returns how many. A row with no task is counted for
-- breakers and retry budgets. A task that is locked is left for a read, which finds its row done.
create or replace function mend._ingest_successes(q mend._queue, entries mend._pending_failure[]) returns integer
language plpgsql as $$
declare
    entry mend._pending_failure;
    id bigint;
    ids bigint[];
    without_task mend._pending_failure[];
begin
    foreach entry in array entries loop
        id := mend._open_task_of_row(q.queue_id, entry.org, entry.key);
        if id is null then
            without_task := array_append(without_task, entry);
            continue;
        end if;
        perform from mend._task t
        where t.task_id = id and mend._is_open(t.state) and t.state <> 'compensating'
            -- While the success was pending, another transaction may have run the row again and failed it.
            and not exists (
                select from mend._failure f
                where f.task_id = id and f.seq = t.failures and f.failed_at > entry.since offset 0)
            -- The dead letter of a deleted row is not closed by another row that has its key.
            and not exists (select from mend._known(q.queue_id, entry.org, entry.key) k where k.seen_as = 'missing')
        for update skip locked;
        if found then
            ids := array_append(ids, id);
        end if;
    end loop;

    -- A counter that is updated once for each row leaves a chain of versions, which every later update must walk.
    -- A lone success, the usual case in the application's transaction, is spared the grouping.
    if cardinality(without_task) = 1 then
        entry := without_task[1];
        perform mend._count_row_successes(q, entry.org, entry.site, null, entry.successes);
    elsif without_task is not null then
        perform mend._count_row_successes(q, e.org, e.site, null, sum(e.successes)::integer)
        from unnest(without_task) e
        group by e.org, e.site;
    end if;

    if ids <> '{}' then
        ids := array(select distinct unnest(ids));
        perform mend._note_rows(ids, 'done'), mend._succeed(q, ids);
    end if;
    return coalesce(cardinality(ids), 0);
end;
$$;

-- The open task of a row, or null. It takes no lock.
create or replace function mend._open_task_of_row(queue bigint, for_org text, for_key text) returns bigint
language plpgsql stable as $$
declare
    id constant bigint := mend._task_of_key(queue, for_org, for_key);
begin
    if id is null then
        return null;
    end if;
    return (select t.task_id from mend._task t where t.task_id = id and mend._is_open(t.state));
end;
$$;

-- The pending failures after the id `last` whose rows have yet to be read, oldest first. The result's `task_ids` holds
-- their pending ids.
create or replace function mend._unread_rows(queue text, last bigint, max_rows integer) returns mend._row_keys
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    due mend._row_keys;
begin
    select array_agg(s.pending_id), array_agg(s.key), array_agg(s.org) into due
    from (
        select * from mend._pending_failure x
        -- The planner would turn `= false` into `<>`, which the index does not match, and sort all that are pending.
        where x.queue_id = q.queue_id and (x.origin = 'capture') is false and x.pending_id > last
            and ('' = any (scopes) or mend._covers(scopes, x.org, x.site))
        order by x.pending_id
        limit max_rows
    ) s;
    return due;
end;
$$;

-- Acts on what mend._visit_rows found in the rows of the pending failures `ids`, and returns how many failures it
-- recorded. A pending failure whose row is no longer failed is dropped. Does nothing if any id is outside the queue or
-- the caller's scopes.
create or replace function mend._ingest_read_rows(
    queue text, finding text, ids bigint[], details mend._row_details[], problem text
)
returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    ours constant bigint[] := array(
        select s.pending_id from mend._pending_failure s
        where s.pending_id = any (ids)
            and coalesce(s.queue_id = q.queue_id and s.origin <> 'capture', false)
            and ('' = any (scopes) or mend._covers(scopes, s.org, s.site)));
begin
    if cardinality(ours) is distinct from cardinality(ids) then
        return 0;
    elsif finding = 'failed' then
        return mend._ingest(q, ids, details, is_in_trigger => false);
    elsif finding = 'refused' then
        -- An expression raised an error on this row. The row was listed as failed, so the failure still counts.
        details[1].message := 'its error could not be read: ' || problem;
        return mend._ingest(q, ids, details, is_in_trigger => false);
    end if;
    delete from mend._pending_failure s where s.pending_id = any (ids);
    return 0;
end;
$$;

-- Records the pending failures `ids` against their tasks, making tasks as needed, and returns how many it recorded.
-- Every failed row comes through here, whether the trigger or a read found it. `details` is parallel to `ids`, for
-- pending failures that carry none. A pending failure whose task is locked is left for the next poll.
create or replace function mend._ingest(q mend._queue, ids bigint[], details mend._row_details[], is_in_trigger boolean)
returns integer
language plpgsql as $$
declare
    w constant mend._watch := (select x from mend._watch x where x.queue_id = q.queue_id);
    batch record;
    made_progress boolean;
    task_ids bigint[];
    total integer := 0;
begin
    -- One row can have several pending failures. Each round takes the oldest of each row, so that they count in order.
    loop
        made_progress := false;
        for batch in
            select
                f.disposition, f.origin, f.org, f.site, f.task_id is null as is_new, f.is_insert,
                array_agg(f.pending_id) as ids, array_agg(f.signature) as signatures,
                array_agg(f.spent_attempts) as spent_attempts, array_agg(f.failing_since) as failing_since,
                array_agg(f.is_superseded) as are_superseded,
                array_agg(f.task_id) as task_ids, array_agg(f.key) as keys, array_agg(f.details) as details,
                array_agg(f.org) as orgs, array_agg((f.details).row_time) as row_times,
                array_agg(f.failed_at) as times, array_agg((f.details).is_stuck) as are_stuck,
                bool_or(f.was_requeued) as was_requeued
            from mend._dispositions(q, ids, details, w.stuck_after) f
            where f.disposition <> 'later'
            group by 1, 2, 3, 4, 5, 6
            order by min(f.pending_id)
        loop
            made_progress := true;
            task_ids := batch.task_ids;
            if batch.disposition = 'replaces' then
                perform mend._close(task_ids, 'cancelled', 'Its row is gone, and another has its key.');
                -- The pending failures stay, and the next round makes new tasks for them.
                continue;
            elsif batch.disposition = 'twin' then
                -- The table and mend.report_failure have now both reported this failure, so a further report from
                -- either is another attempt.
                update mend._failure f set pairing = null
                where f.task_id = any (task_ids) and f.pairing is distinct from null;
            elsif batch.disposition in ('counts', 'uncertain') then
                if batch.is_new then
                    task_ids := mend._insert_rows(
                        q, (batch.org, batch.site), batch.keys, batch.details, batch.spent_attempts,
                        batch.failing_since);
                    -- A null id means that another transaction has just made a task for that key.
                    if array_position(task_ids, null) is not null then
                        raise lock_not_available using message = 'a failed row is being reported elsewhere';
                    end if;
                else
                    perform mend._describe_rows(task_ids, batch.details);
                end if;
                perform mend._fail_rows(q, task_ids, batch.details, batch.times, batch.are_superseded, w, case
                    when not w.retry then 'observed'
                    when batch.origin = 'backfill' then 'backfill'
                    when batch.disposition = 'uncertain' then 'uncertain'
                    when is_in_trigger then 'capture'
                    else 'read'
                end);
                perform mend._annotate(task_ids, concat(
                    'pg_mend cannot tell whether this failure is new, so the row is left as it is. ',
                    'Redrive it to run it again.', (
                        select ' The table''s times have no zone: give it to mend.watch with AT TIME ZONE.'
                        from mend._read_state l where l.queue_id = q.queue_id and l.has_local_times)))
                where batch.disposition = 'uncertain' and w.retry is not false;
                total := total + cardinality(task_ids);
            end if;

            perform mend._remember_rows(
                q.queue_id, batch.keys, batch.orgs, batch.row_times, batch.signatures, batch.are_stuck, batch.is_insert)
            where batch.disposition <> 'unread';
            -- A row that fails again after its requeue has been run by a worker.
            perform mend._end_trial(q.queue_id) where batch.was_requeued and not is_in_trigger;
            delete from mend._pending_failure s where s.pending_id = any (batch.ids);
        end loop;
        exit when not made_progress
            or not exists (select from mend._pending_failure s where s.pending_id = any (ids));
    end loop;
    return total;
end;
$$;

-- Decides what to do with the oldest pending failure of each row, and locks the row's open task if it has one.
--
--   counts     Record it as a failure of that task, or of a new task.
--   uncertain  The same, but make the task a dead letter, because the failure may be an old one.
--   twin       Drop it, because mend.report_failure has already recorded the same failure.
--   known      Drop it, because it is already handled, or because a person has closed its task.
--   unread     Drop it, because the trigger saw a known row inserted, and only a read can tell if that is a reload.
--   replaces   Cancel the task first, because that is the dead letter of a deleted row with the same key.
--   later      Leave it pending, because another transaction has the task locked.
--
-- `failing_since` is the earliest that a row with no sure time can have failed. Its max_age counts from then.
create or replace function mend._dispositions(
    q mend._queue, ids bigint[], given mend._row_details[], stuck_after interval
)
returns table (
    disposition text, pending_id bigint, origin text, key text, org text, site text, task_id bigint,
    details mend._row_details, failed_at timestamptz, failing_since timestamptz, signature mend._signature,
    spent_attempts integer, is_insert boolean, is_superseded boolean, was_requeued boolean
)
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    l constant mend._read_state := (select x from mend._read_state x where x.queue_id = q.queue_id);
begin
    return query
    select
        case
            when mend._is_open((latest.task).state) and locked.task is not distinct from null then 'later'
            when s.is_insert and k.seen_as <> 'active' and (reported.failure).seq is null then case
                -- No read has seen what the row said before, so none could tell.
                when k.seen_as in ('failed', 'missing') and k.signature is not distinct from null
                    and locked.task is not distinct from null then 'uncertain'
                else 'unread'
            end
            when k.seen_as = 'missing' and (locked.task).state = 'dead' then 'replaces'
            when s.origin = 'backfill'
                then case when (latest.task).state not in ('succeeded', 'cancelled') then 'known' else 'counts' end
            when s.origin = 'read' and not mend._is_unhandled(k, (s.details).row_time) then 'known'
            when ((reported.failure).pairing).xact = coalesce(s.xact, ((reported.failure).pairing).xact)
                and locked.task is distinct from null then 'twin'
            -- This run was already counted when it got stuck, so its own failure is not a second attempt.
            when s.origin = 'read' and k.is_stuck and k.seen_as = 'failed' and (s.details).is_stuck is not true
                then 'known'
            -- A person closed the task before the outcome of its last try had been seen.
            when s.origin = 'read' and (latest.task).closed_at >= least(s.failed_at, s.since)
                and ((latest.task).state in ('resolved', 'wontfix') or (latest.task).stop_reason = 'cancelled')
                and ((latest.task).awaited_since is not null or (reported.failure).seq is not null) then case
                    when s.failed_at <= (latest.task).closed_at or (reported.failure).seq is not null
                        or (latest.task).stop_reason is distinct from 'stale' then 'known'
                    -- They closed a dead letter that had expired while its row ran, and it may have failed only since.
                    else 'uncertain'
                end
            when s.origin = 'uncertain' and (locked.task).state is distinct from 'dead' then 'uncertain'
            else 'counts'
        end,
        s.pending_id, s.origin, s.key, s.org, s.site, (locked.task).task_id, s.details,
        -- An application may leave the time of an earlier failure in the row, so a failure is dated no earlier than the
        -- requeue.
        greatest(coalesce(s.failed_at, now), (locked.task).awaited_since),
        case
            when s.failed_at is null then s.since
            -- The longer the poller was away, the more zones fit. None is over 14 hours ahead of UTC.
            when l.has_local_times and s.origin <> 'capture' and (s.details).is_stuck is not true
                then least(s.failed_at, greatest(s.since, (s.details).row_time - interval '14 hours'))
        end,
        s.signature, s.spent_attempts, s.is_insert, s.is_superseded,
        (locked.task).awaited_since is not null and (s.details).is_stuck is not true
    from (
        select distinct on (x.key collate "C", x.org)
            x.pending_id, x.origin, x.xact, x.key, x.org, x.site, x.since, x.signature, x.spent_attempts, x.is_insert,
            x.is_superseded, d.details,
            case
                when x.origin = 'capture' then x.since
                when (d.details).is_stuck then case when not l.has_local_times
                    then (d.details).row_time + stuck_after else now end
                else mend._time_of_failure(l, (d.details).row_time, coalesce(x.since, l.looked_at), now)
            end as failed_at
        from (select unnest(ids) as id, unnest(given) as details) u
        join mend._pending_failure x on x.pending_id = any (array[u.id])
        cross join lateral (select coalesce(x.details, u.details)) d (details)
        order by x.key collate "C", x.org, x.pending_id
    ) s
    left join lateral mend._known(q.queue_id, s.org, s.key) k on true
    left join lateral (
        select t as task from mend._task_key y join mend._task t on t.task_id = any (array[y.task_id])
        where (y.key, y.org, y.queue_id) = (mend._indexable(s.key), coalesce(s.org, ''), q.queue_id)
        order by y.place desc
        limit 1
    ) latest on true
    left join lateral (
        select t as task from mend._task t
        where t.task_id = (latest.task).task_id and mend._is_open(t.state)
        for update skip locked
    ) locked on true
    left join lateral (
        select mend._unpaired_failure(coalesce(locked.task, latest.task), 'report') as failure
        where latest.task is distinct from null
        offset 0
    ) reported on true
    order by s.pending_id;
end;
$$;

-- Builds an error from the details of each failed row, and passes them all to mend._fail. The arrays are parallel.
create or replace function mend._fail_rows(
    q mend._queue, ids bigint[], details mend._row_details[], times timestamptz[], are_superseded boolean[],
    w mend._watch, origin text
)
returns void
language plpgsql as $$
begin
    perform mend._fail(q, array(
        select case
            -- Any error in a stuck row is that of an earlier try.
            when u.is_stuck then mend._error(
                q, u.task_id, format('still running after %s: its worker may have crashed', w.stuck_after),
                class => 'timeout', origin => origin, failed_at => u.failed_at, is_superseded => u.is_superseded)
            else mend._error(
                q, u.task_id, u.message, u.error_type, http_status => u.http_status, traceback => u.traceback,
                origin => origin, failed_at => u.failed_at, is_superseded => u.is_superseded)
        end
        from rows from (unnest(ids), unnest(times), unnest(are_superseded), unnest(details))
            u (task_id, failed_at, is_superseded)));
end;
$$;
