-- One read of a job table, in two steps. mend._read_table has the failed rows listed (listing.sql) and compared with
-- those that are known (compare.sql), which leaves each new failure in mend._pending_failure. That may take long, so it
-- locks no task. mend._ingest_table then checks what became of the rows that are no longer listed, fetches the errors
-- of the pending failures, and hands those to ingest.sql. A read is whole if it lists every failed row; with many
-- failed rows and a `failed_since`, most reads list only the recent ones. docs/CONTRIBUTING.md explains the planner
-- idioms.

-- Finds a table's new failures, and the tasks whose rows may have changed. Returns whether the read has more parts
-- to come (parts.sql).
create or replace function mend._read_table(
    t mend._table, max_rows integer, ends_at timestamptz, is_registering boolean
)
returns boolean
language plpgsql as $$
declare
    l constant mend._read_state := t.read_state;
    is_attached constant boolean := (t.source).key_column is not null;
    now constant timestamptz := mend.now();
    -- The shortcuts below apply only within an hour of a whole read, so that whatever they miss is found in the end.
    may_read_less constant boolean := l.definition = mend._definition(t) and not l.wants_backfill
        and l.read_whole_at > now - interval '1 hour';
    is_first constant boolean := is_registering and (is_attached or l.definition is null);
    since timestamptz;
    listing mend._listing;
    needs text;
    unread integer;
begin
    if (t.source).capture is false and not l.wants_backfill then
        return false;
    end if;

    -- While a table with very many failed rows has a backlog, listing them again in each poll would be quadratic. So
    -- they are listed only every five minutes until the backlog is gone.
    if (may_read_less and l.failed_rows > 10000 and l.looked_at > now - interval '5 minutes') is not true
        or (l.parts_read).buckets is not null or not mend._is_behind(t.queue, max_rows)
    then
        -- The trigger of an attached table reports nearly every failure, so a costly listing can wait for the hourly
        -- one.
        if (may_read_less and is_attached and l.rows_read > 50000) is not true then
            -- A time with no zone may be up to 12 hours behind the time of its failure.
            since := case when may_read_less and l.failed_rows > 1000 and (t.watch).failed_since <> ''
                then l.read_from - case when t.has_local_times then interval '12 hours' else '0' end end;
            listing := mend._list_failed(t, since, is_first, signs_all => false);
            needs := mend._compare(t.queue, listing, is_final => false);
            if needs = 'signatures' then
                listing := mend._list_failed(t, since, is_first, signs_all => true);
                needs := mend._compare(t.queue, listing, is_final => false);
            end if;
            perform mend._find_absent_rows(t, ends_at);
            if needs <> 'time' then
                needs := mend._compare(t.queue, listing, is_final => true);
            end if;
        end if;
        perform mend._mark_for_review(t.queue, listing) where not is_registering;
    end if;

    -- The successes count first, since they decide whether these failures are an outage.
    if not is_attached then
        unread := cardinality((mend._unread_rows(t.queue, 0, 2500)).task_ids);
        perform mend._count_table_successes(t, greatest(2000, 10 * unread))
        where unread > 0 or mend._is_inspection_due(l);
    end if;
    return coalesce(needs = 'time' or upper(listing.buckets) < 1024, false);
end;
$$;

-- Brings the tasks up to date with what mend._read_table found. Returns counts for the poll's report, with the action
-- `more` if work is left for another batch.
create or replace function mend._ingest_table(t mend._table, max_rows integer, ends_at timestamptz)
returns table (action text, tasks bigint)
language plpgsql as $$
declare
    review record;
    due mend._row_keys;
    last bigint := 0::bigint;
begin
    if (t.read_state).to_review is null and (mend._unread_rows(t.queue, 0, 1)).task_ids is null then
        return;
    end if;
    t := mend._table_of(t);

    -- A requeued row that is queued or running (`moved_on`) is as expected, so its task is left as it is.
    for review in select * from mend._rows_to_review(t.queue, max_rows) loop
        return query
        select s.* from mend._visit_rows(t, review.due, 'check', null) v
        cross join mend._apply_finding(t.queue, v.finding, v.ids, null, null, v.details) s
        where v.finding <> 'refused' and not (review.were_requeued and v.finding in ('moved_on', 'hidden'));
    end loop;
    return query
    select 'more', 0::bigint where cardinality((t.read_state).to_review) > (t.read_state).reviewed + max_rows;

    loop
        due := mend._unread_rows(t.queue, last, least(max_rows, 2500));
        exit when due.task_ids is null;
        last := due.task_ids[cardinality(due.task_ids)];
        max_rows := max_rows - cardinality(due.task_ids);
        return query
        select 'failures_seen', mend._ingest_read_rows(t.queue, v.finding, v.ids, v.details, v.message)::bigint
        from mend._visit_rows(t, due, 'read', null) v;
        if max_rows = 0 or clock_timestamp() >= ends_at and cardinality(due.task_ids) = 2500 then
            return query select 'more', 0::bigint;
            exit;
        end if;
    end loop;
end;
$$;

-- Looks up the known rows that a read no longer listed, since a row that was run again must be told from one that is
-- only out of sight. Those that it does not reach by `ends_at` are left for the next read.
create or replace function mend._find_absent_rows(t mend._table, ends_at timestamptz) returns void
language plpgsql as $$
declare
    size constant integer := greatest(mend._items_before(mend._stop_at(null), '100 us'), 100);
    absent mend._row_keys;
begin
    loop
        absent := mend._absent_rows(t.queue, size);
        exit when absent.keys is null;
        perform mend._note_absent_rows(
            t.queue, v.finding, mend._elements_at(absent.keys, v.ids::integer[]),
            mend._elements_at(absent.orgs, v.ids::integer[]))
        from mend._visit_rows(t, absent, 'check', null) v;
        exit when cardinality(absent.keys) < size or clock_timestamp() >= ends_at;
    end loop;
end;
$$;

-- Whether a table has a backlog: a pending failure whose row has yet to be read, or at least `max_rows` due tasks.
create or replace function mend._is_behind(queue text, max_rows integer) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._table_queue(queue, mend._scopes('worker'));
    now constant timestamptz := mend.now();
begin
    return exists (
            select from mend._pending_failure s where s.queue_id = q.queue_id and (s.origin = 'capture') is false)
        or exists (
            select from mend._task t where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= now
            offset greatest(max_rows - 1, 0));
end;
$$;

-- Saves in `to_review` the open tasks whose rows may have changed. After a whole read these are the tasks whose rows
-- were not listed as failed, and otherwise those whose rows were requeued. A review that takes several polls is
-- finished before the next is begun, except that each part of a divided read adds its own tasks.
create or replace function mend._mark_for_review(queue text, listing mend._listing) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    l constant mend._read_state := (select x from mend._read_state x where x.queue_id = q.queue_id);
    -- A dead letter whose row is gone is checked only once an hour, in case the row has come back done.
    rechecks_gone constant boolean := mend._is_inspection_due(l);
    left_over bigint[];
    ids bigint[];
begin
    if l.to_review is not null and listing.buckets is null then
        return;
    elsif listing.is_whole then
        ids := array(
            select min(u.task_id)
            from (
                select t.key, t.org, t.task_id from mend._task t
                where t.queue_id = q.queue_id and t.closed_at is null and t.state <> 'compensating'
                    and mend._is_in_part(t.key, listing.buckets)
                    and ('' = any (scopes) or mend._covers(scopes, t.org, t.site))
                    and (t.note is distinct from mend._row_is_gone() or rechecks_gone)
                union all
                select r.key, coalesce(q.org, r.org), null from unnest(listing.keys, listing.orgs) r (key, org)
                where exists (select from mend._task t where t.queue_id = q.queue_id and t.closed_at is null)
            ) u
            group by u.key, u.org
            having count(u.task_id) = count(*)
            order by 1);
    else
        ids := array(
            select t.task_id from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= 'infinity' and t.state = 'running'
                and mend._is_in_part(t.key, listing.buckets)
                and ('' = any (scopes) or mend._covers(scopes, t.org, t.site))
            order by t.task_id);
    end if;

    if l.to_review is not null then
        left_over := l.to_review[l.reviewed + 1:];
        ids := mend._without(ids, left_over);
    end if;
    update mend._read_state x set to_review = left_over || ids, reviewed = 0
    where x.queue_id = q.queue_id and ids <> '{}';
end;
$$;

-- Takes the next `max_rows` tasks of `to_review`. Returns one set for the requeued tasks and one for the others. The
-- others are locked before their rows are read, since finding such a row queued or running again will change the task.
create or replace function mend._rows_to_review(queue text, max_rows integer)
returns table (due mend._row_keys, were_requeued boolean)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    ids constant bigint[] := (
        select l.to_review[l.reviewed + 1:coalesce(l.reviewed + max_rows, cardinality(l.to_review))]
        from mend._read_state l
        where l.queue_id = q.queue_id);
begin
    -- The list stays as it is until the last batch, since rewriting it for each would take quadratic time.
    update mend._read_state l
    set reviewed = l.reviewed + cardinality(ids),
        to_review = case when l.reviewed + cardinality(ids) < cardinality(l.to_review) then l.to_review end
    where l.queue_id = q.queue_id and ids <> '{}';

    return query
    select row(array_agg(r.task_id), array_agg(r.key), array_agg(r.org))::mend._row_keys, r.is_running
    from (
        select t.task_id, t.key, t.org, t.site, true as is_running from mend._task t
        where t.task_id = any (ids) and t.state = 'running'
        union all
        select * from (
            select t.task_id, t.key, t.org, t.site, false from mend._task t
            where t.task_id = any (ids) and t.state <> 'running'
            for update skip locked
        ) others
    ) r
    where mend._covers(scopes, r.org, r.site)
    group by r.is_running;
end;
$$;
