-- Finds the new failures of a job table by comparing its failed rows with those that have already been handled.
-- mend._read_table is the entry. It lists the keys of the failed rows, compares them with mend._known_row, and stores
-- each new failure in mend._pending_failure. It then checks what became of the rows of open tasks, fetches the errors
-- of the pending failures, and hands those to ingest.sql. A read is whole if it lists every failed row; with many
-- failed rows and a `failed_since`, most reads list only the recent ones. docs/CONTRIBUTING.md explains the planner
-- idioms.

-- One read of a table. Returns counts for the poll's report, with the action `more` if work is left for another batch.
create or replace function mend._read_table(
    t mend._table, max_rows integer, ends_at timestamptz, is_registering boolean
)
returns table (action text, tasks bigint)
language plpgsql as $$
declare
    l constant mend._read_state := t.read_state;
    is_attached constant boolean := (t.source).key_column is not null;
    now constant timestamptz := mend.now();
    -- The shortcuts below apply only within an hour of a whole read, so that whatever they miss is found in the end.
    may_read_less constant boolean := l.definition = mend._definition(t) and not l.wants_backfill
        and l.read_whole_at > now - interval '1 hour';
    listing mend._listing;
    review record;
    counts mend._action_count[];
    due mend._row_keys;
    last bigint := 0::bigint;
begin
    if (t.source).capture is false and not l.wants_backfill then
        return;
    end if;

    -- While a table with very many failed rows has a backlog, listing them again for each batch would be quadratic. So
    -- they are listed only every five minutes until the backlog is gone.
    if (may_read_less and l.failed_rows > 10000 and l.looked_at > now - interval '5 minutes') is not true
        or not mend._is_behind(t.queue, max_rows)
    then
        -- The trigger of an attached table reports nearly every failure, so a costly listing can wait for the hourly
        -- one.
        if (may_read_less and is_attached and l.rows_read > 50000) is not true then
            listing := mend._list_failed(
                t,
                case when may_read_less and l.failed_rows > 1000 and (t.watch).failed_since <> '' then l.read_from end,
                is_registering and (is_attached or l.definition is null));
            perform mend._compare(t.queue, listing);
        end if;

        -- A requeued row that is queued or running (`moved_on`) is as expected, so its task is left as it is.
        for review in select * from mend._rows_to_review(t.queue, listing, max_rows) where not is_registering loop
            counts := counts || array(
                select s::mend._action_count from mend._visit_rows(t, review.due, 'check', null) v
                cross join mend._apply_finding(t.queue, v.finding, v.ids, null, null, v.details) s
                where v.finding <> 'refused' and not (review.were_requeued and v.finding = 'moved_on'));
        end loop;
        return query
        select * from unnest(counts)
        union all
        select 'more', 0 from unnest(counts) s having sum(s.tasks) * 2 >= max_rows;
    end if;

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
    return exists (select from mend._pending_failure s where s.queue_id = q.queue_id and (s.origin = 'capture') = false)
        or exists (
            select from mend._task t where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= now
            offset greatest(max_rows - 1, 0));
end;
$$;

-- Lists the keys of a table's failed and stuck rows. If `since` is given, rows that failed before it are left out.
-- `is_first` says that the table is being registered, so that every failure in it is an old one.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._list_failed(t mend._table, since timestamptz, is_first boolean) returns mend._listing
language plpgsql as $$
declare
    w constant mend._watch := t.watch;
    l constant mend._read_state := t.read_state;
    read_before constant bigint := mend._rows_scanned(t.relation);
    columns constant text := format(
        '%s as key, %s as org, %s as site, %s as row_time', t.key, t.org, mend._name_from(w.site_from), t.row_time);
    listing mend._listing;
    is_new text;
begin
    listing.is_whole := since is null;
    listing.is_filtered := row_security_active(t.relation);
    listing.is_unique := t.is_unique;
    listing.definition := mend._definition(t);
    listing.horizon := pg_snapshot_xmin(pg_current_snapshot());

    -- No earlier read used this definition of a failure, so mend._known_row cannot say which failures are new. A
    -- failure is then new only if the row's time and its xmin, where each is available, both date it after the last
    -- read or the registration.
    if not is_first and l.looked_at is not null and listing.definition is distinct from l.definition then
        is_new := nullif(concat_ws(' and ',
            case when w.failed_since is not null then format('%s >= %L', t.row_time, l.looked_at) end,
            case when mend._is_local(t.relation) and has_table_privilege(t.relation, 'select')
                then format(
                    'age(xmin) between -1000000 and age(%L::xid) - %s',
                    l.read_xact::xid, (w.failed_since is null)::integer)
            end), '');
    end if;

    -- Every piece of this SQL was quoted by the function that made it, or is an argument of mend.watch.
    perform 'pragma:disable:security_warnings';
    execute format(
        $sql$
        with r as materialized (
            select %2$s, %3$s as is_new from %1$s where %4$s and %5$s
            union all
            select %2$s, true from %1$s where %6$s
        )
        select
            array_agg(key), array_agg(org) filter (where $1), array_agg(site) filter (where $2),
            array_agg(row_time) filter (where $3), array_agg(is_new) filter (where $4),
            (select count(*) from r where key is null)
        from r where key is not null
        $sql$,
        t.relation, columns, coalesce(is_new, 'false'), t.is_failed,
        case when since is null then 'true' else format(e'(%s\n) >= %L::timestamptz', w.failed_since, since) end,
        t.is_stuck)
    into listing.keys, listing.orgs, listing.sites, listing.row_times, listing.are_new, listing.keyless_rows
    using w.org_from is not null, w.site_from is not null, num_nonnulls(w.failed_since, w.stuck_after) > 0,
        listing.definition is distinct from l.definition;

    listing.rows_read := mend._rows_scanned(t.relation) - read_before;
    if listing.rows_read > 50000 + 5 * coalesce(cardinality(listing.keys), 0) then
        listing.advice := mend._index_for(t);
    end if;
    return listing;
end;
$$;

-- This backend's running count of the rows that it has read from a table and its partitions by sequential scan. Only
-- the difference between two calls in one transaction has a meaning.
create or replace function mend._rows_scanned(relation regclass) returns bigint
language plpgsql as $$
begin
    return (
        select sum(pg_stat_get_xact_tuples_returned(r.relid))::bigint
        from (select relation union select p.relid from pg_partition_tree(relation) p) r (relid)
    );
end;
$$;

-- Compares the failed rows in `listing` with mend._known_row, and inserts each new failure into mend._pending_failure.
-- After a whole read, it deletes the known rows that are no longer failed.
--
-- The first read under a definition (see mend._definition) is a baseline. The failures that it finds are `old`, and
-- only become known rows, unless the listing dates them as new, their task awaits a retry's outcome, or a backfill is
-- wanted.
create or replace function mend._compare(queue text, listing mend._listing) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    l mend._read_state;
    is_baseline boolean;
    old record;
    absent tid[];
begin
    select * into strict l from mend._read_state x where x.queue_id = q.queue_id for no key update;
    is_baseline := listing.definition is distinct from l.definition;

    with listed as (
        select
            u.key, coalesce(q.org, u.org) as org, coalesce(q.site, u.site) as site, u.row_time, u.is_new,
            mend._indexable(u.key) collate "C" as short_key
        from unnest(listing.keys, listing.orgs, listing.sites, listing.row_times, listing.are_new)
            u (key, org, site, row_time, is_new)
    ),
    known as (
        select k.ctid as place, k.* from mend._known_row k where k.queue_id = q.queue_id and listing.is_whole
        union all
        select k.* from unnest(case when not listing.is_whole then listing.keys end) u (key)
        cross join lateral (
            select s.ctid, s.* from mend._known_row s
            where s.queue_id = q.queue_id and s.key = mend._indexable(u.key) offset 0
        ) k
    ),
    differences as materialized (
        select r.*, k.place, k.key as known_key, k.org as known_org, k.is_gone
        from listed r
        full join known k on k.key = r.short_key
            -- A row that is given to another org is still the same row, if no other can have its key.
            and case when listing.is_unique then '' else k.org end
                = case when listing.is_unique then '' else coalesce(r.org, '') end collate "C"
        where r.key is null or l.wants_backfill
            or mend._is_new_failure(row(k.queue_id, k.key, k.org, k.row_time, k.is_gone, k.is_stuck), r.row_time)
    ),
    classified as materialized (
        select d.key, d.org, d.site, d.row_time, case
            when is_baseline and not coalesce(d.is_new and d.known_key is null, false) and not exists (
                select from mend._task t
                where t.task_id = mend._task_of_key(q.queue_id, d.org, d.key) and t.state = 'running' offset 0)
                or d.known_key is not null and l.wants_backfill
                then case when l.wants_backfill then 'backfill' else 'old' end
            else 'read'
        end as origin
        from differences d
        where d.key is not null and ('' = any (scopes) or mend._covers(scopes, d.org, d.site))
    ),
    inserted as (
        insert into mend._pending_failure (queue_id, org, site, key, origin, since)
        select q.queue_id, min(n.org), min(n.site), n.key, min(n.origin), l.looked_at
        from (
            select x.key, x.org, x.site, x.origin from classified x where x.origin <> 'old'
            union all
            -- A row that already has a pending failure gets a null origin here, so that HAVING leaves it out.
            select s.key, s.org, null, null from mend._pending_failure s where s.queue_id = q.queue_id
        ) n
        group by n.key, n.org
        having count(n.origin) = count(*)
    )
    select
        array_agg(n.key) as keys, array_agg(n.org) as orgs, array_agg(n.row_time) as row_times,
        array(
            -- The known row of an open task stays until mend._rows_to_review has had the row checked. In
            -- mend._task_key, the largest bigint is the place of a key's open task.
            select d.place from differences d
            where d.key is null and listing.is_whole and listing.is_filtered is not true
                and mend._covers(scopes, nullif(d.known_org, ''), q.site)
                and not exists (
                    select from mend._task_key k
                    where (k.key, k.org, k.queue_id, k.place)
                        = (d.known_key, d.known_org, q.queue_id, 9223372036854775807)
                    offset 0)
        ) as absent
    into old
    from classified n where n.origin = 'old';

    perform mend._remember_rows(q.queue_id, old.keys, old.orgs, old.row_times) where old.keys is not null;
    if old.absent <> '{}' then
        absent := array(select k.ctid from mend._known_row k where k.ctid = any (old.absent) for update skip locked);
        delete from mend._known_row k where k.ctid = any (absent);
    end if;
    perform mend._save_read_state(l, listing);
end;
$$;

-- Records how far a read got.
--
-- A row can commit long after the time that it gives for its failure. So `read_from`, the time at which a partial read
-- starts, advances only to five minutes before an earlier read, and only once every transaction that was writing during
-- that read has ended.
create or replace function mend._save_read_state(l mend._read_state, listing mend._listing) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    failed constant bigint := coalesce(cardinality(listing.keys), 0)::bigint;
begin
    if listing.horizon >= l.next_after then
        l.read_from := l.next_read_from;
    end if;
    -- Choose the next `read_from`, unless the last choice is still waiting for transactions to end. A `next_after` in
    -- the future is a transaction id from before a restore, and is not waited for.
    if (listing.horizon < l.next_after and l.next_after <= pg_current_xact_id()) is not true then
        l.next_read_from := now - interval '5 minutes';
        l.next_after := pg_current_xact_id();
    end if;

    update mend._read_state x
    set definition = listing.definition, wants_backfill = false, looked_at = now, read_xact = pg_current_xact_id(),
        read_whole_at = case when listing.is_whole then now else x.read_whole_at end,
        -- A partial read would miss a row that has no row time, so while there is one, every read is whole.
        read_from = case when array_position(listing.row_times, null) is null then l.read_from end,
        next_read_from = l.next_read_from, next_after = l.next_after,
        failed_rows = case when listing.is_whole then failed else greatest(x.failed_rows, failed) end,
        keyless_rows = greatest(listing.keyless_rows, case when not listing.is_whole then x.keyless_rows end),
        rows_read = greatest(listing.rows_read, failed), advice = listing.advice
    where x.queue_id = l.queue_id;
end;
$$;

-- The open tasks whose rows may have changed. After a whole read these are the tasks whose rows were not listed as
-- failed, and otherwise those whose rows were requeued. It takes up to `max_rows`, going on from `reviewed_up_to` so
-- that every task is reached.
--
-- Returns one set for the requeued tasks and one for the others. The others are locked before their rows are read,
-- since finding such a row queued or running again will change the task.
create or replace function mend._rows_to_review(queue text, listing mend._listing, max_rows integer)
returns table (due mend._row_keys, were_requeued boolean)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    last_reviewed constant bigint := (select l.reviewed_up_to from mend._read_state l where l.queue_id = q.queue_id);
    ids bigint[];
begin
    if listing.is_whole then
        ids := array(
            select min(u.task_id)
            from (
                select t.key, t.org, t.task_id from mend._task t
                where t.queue_id = q.queue_id and t.closed_at is null and t.state <> 'compensating'
                union all
                select r.key, coalesce(q.org, r.org), null from unnest(listing.keys, listing.orgs) r (key, org)
                where exists (select from mend._task t where t.queue_id = q.queue_id and t.closed_at is null)
            ) u
            group by u.key, u.org
            having count(u.task_id) = count(*));
    else
        ids := array(
            select t.task_id from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= 'infinity' and t.state = 'running');
    end if;
    if ids = '{}' then
        return;
    end if;

    ids := array(
        select t.task_id
        from (select * from unnest(ids) u (id) order by u.id <= last_reviewed, u.id offset 0) rotation
        cross join lateral (select * from mend._task s where s.task_id = rotation.id offset 0) t
        where mend._covers(scopes, t.org, t.site)
            and (t.state <> 'dead' or not exists (select from mend._known(t.queue_id, t.org, t.key) k where k.is_gone))
        limit max_rows);
    if cardinality(ids) = max_rows then
        update mend._read_state l set reviewed_up_to = coalesce(ids[max_rows], last_reviewed)
        where l.queue_id = q.queue_id;
    end if;

    return query
    select row(array_agg(r.task_id), array_agg(r.key), array_agg(r.org))::mend._row_keys, r.is_running
    from (
        select t.task_id, t.key, t.org, true as is_running from mend._task t
        where t.task_id = any (ids) and t.state = 'running'
        union all
        select * from (
            select t.task_id, t.key, t.org, false from mend._task t
            where t.task_id = any (ids) and t.state <> 'running'
            for update skip locked
        ) others
    ) r
    group by r.is_running;
end;
$$;
