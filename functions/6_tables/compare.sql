-- Tells the new failures of a job table from the old ones, by comparing a listing with mend._known_row. Only a failure
-- that is known to be new is ever requeued. A row that comes back as it was, after a reload, a restore, a detached
-- partition or a change of key, is the old failure. Where the evidence allows both, the failure is `uncertain`, and
-- becomes a dead letter for a person to judge. mend._age_of_failure holds all of those rules. docs/CONTRIBUTING.md
-- explains the planner idioms.

-- Makes a pending failure of each listed row that is not old, remembers the old ones, and marks the known rows that a
-- whole read no longer lists as `absent`.
--
-- Unless `is_final`, it may decide nothing and return what it needs first: `signatures` for rows that were listed
-- without, or `absent` for a check on the absent rows that a listed one resembles. Otherwise it returns null.
create or replace function mend._compare(queue text, listing mend._listing, is_final boolean) returns text
language plpgsql
security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    now constant timestamptz := mend.now();
    l mend._read_state;
    found_rows record;
begin
    select * into strict l from mend._read_state x where x.queue_id = q.queue_id for no key update;
    l.has_local_times := listing.has_local_times;

    with listed as (
        select u.key, coalesce(q.org, u.org) as org, coalesce(q.site, u.site) as site, u.row_time, u.facts,
            mend._indexable(u.key) collate "C" as short_key
        from (
            select unnest(listing.keys) as key, unnest(listing.orgs) as org, unnest(listing.sites) as site,
                unnest(listing.row_times) as row_time, unnest(listing.facts) as facts
        ) u
    ),
    known as (
        select k.ctid as place, k.key, k.org, k.row_time, k.signature from mend._known_row k
        where k.queue_id = q.queue_id and k.seen_as = 'failed' and listing.is_whole
        union all
        select k.* from unnest(case when not listing.is_whole then listing.keys end) u (key)
        cross join lateral (
            select s.ctid, s.key, s.org, s.row_time, s.signature from mend._known_row s
            where s.queue_id = q.queue_id and s.key = mend._indexable(u.key) and (s.seen_as = 'failed') is true offset 0
        ) k
    ),
    differences as materialized (
        select r.*, k.place
        from listed r
        full join known k on k.key = r.short_key
            -- A row that is given to another org is still the same row, if no other can have its key.
            and case when listing.is_unique then '' else k.org end
                = case when listing.is_unique then '' else coalesce(r.org, '') end collate "C"
        where r.key is null or k.key is null or l.wants_backfill
            or coalesce(r.row_time > k.row_time, num_nonnulls(r.row_time, k.row_time) = 1)
            or (r.facts).is_stuck is false
                and ((r.facts).signature, r.row_time) is distinct from (k.signature, k.row_time)
    )
    select
        array_agg(d.place) filter (where d.key is null and listing.is_whole) as absent,
        array_agg(d.key) filter (where d.is_ours) as keys, array_agg(d.org) filter (where d.is_ours) as orgs,
        array_agg(d.site) filter (where d.is_ours) as sites, array_agg(d.facts) filter (where d.is_ours) as facts,
        array_agg(d.row_time) filter (where d.is_ours) as row_times,
        bool_or(d.is_ours and d.facts is not distinct from null) as has_unsigned
    into found_rows
    from (
        select x.*, x.key is not null and ('' = any (scopes) or mend._covers(scopes, x.org, x.site)) as is_ours
        from differences x
    ) d;

    if found_rows.absent is not null then
        -- After a change of key, the former keys cannot be looked up.
        update mend._known_row k
        set seen_as = case when listing.is_baseline then 'missing' else 'absent' end, left_at = now
        where k.ctid = any (array(
            select s.ctid from mend._known_row s
            where s.ctid = any (found_rows.absent) and mend._covers(scopes, nullif(s.org, ''), q.site)
            for update skip locked));
    end if;
    if found_rows.has_unsigned and not is_final then
        return 'signatures';
    elsif found_rows.keys is not null then
        if not mend._sort_failures(
            q, l, listing, is_final,
            found_rows.keys, found_rows.orgs, found_rows.sites, found_rows.row_times, found_rows.facts
        ) then
            return 'absent';
        end if;
    end if;
    perform mend._save_read_state(l, listing);
    return null;
end;
$$;

-- Decides the age of each failed row that differs from its entry or has none, and records that. The arrays are
-- parallel. Returns false, having changed nothing, if a row resembles one that is `absent` and this is not `is_final`.
--
-- A row with no entry may be a known row under a new key. So each is paired with at most one `twin`: the entry of a
-- vanished row that said exactly the same.
create or replace function mend._sort_failures(
    q mend._queue, l mend._read_state, listing mend._listing, is_final boolean,
    keys text[], orgs text[], sites text[], row_times timestamptz[], all_facts mend._row_facts[]
)
returns boolean
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    last_read constant timestamptz := coalesce(l.read_whole_at, l.looked_at);
    w constant mend._watch := (select x from mend._watch x where x.queue_id = q.queue_id);
    has_entries constant boolean := exists (select from mend._known_row k where k.queue_id = q.queue_id);
    has_tasks constant boolean :=
        exists (select from mend._task t where t.queue_id = q.queue_id and t.closed_at is null);
    is_resigned constant boolean := listing.signature_basis is distinct from l.signature_basis;
    is_first constant boolean := listing.is_first;
    is_baseline constant boolean := listing.is_baseline;
    is_unique constant boolean := listing.is_unique;
    sorted record;
begin
    with rows as materialized (
        select u.*, k.entry, (u.facts).signature,
            case when k.entry is not distinct from null or (k.entry).was_inserted
                then concat((u.facts).signature, u.row_time) end as likeness
        from (
            select unnest(keys) as key, unnest(orgs) as org, unnest(sites) as site, unnest(row_times) as row_time,
                unnest(all_facts) as facts
        ) u
        left join lateral (
            select s as entry from mend._known_row s
            where has_entries and s.queue_id = q.queue_id and s.key = mend._indexable(u.key)
                and (is_unique or s.org = coalesce(u.org, ''))
            order by s.seen_as = 'failed' desc, s.org = coalesce(u.org, '') desc
            limit 1
        ) k on true
    ),
    vanished as materialized (
        select k.ctid as place, k as entry, concat(k.signature, k.row_time) as likeness
        from mend._known_row k
        where k.queue_id = q.queue_id and k.seen_as in ('absent', 'missing', 'lost')
            and (k.signature).content_hash in (select (r.signature).content_hash from rows r where r.likeness <> '')
                is true
            and (k.key in (select mend._indexable(r.key) collate "C" from rows r)) is false
    ),
    -- A retry_function may move a job to another table, from which it comes back under a new key.
    consumed as materialized (
        select distinct on (1) (k.signature).content_hash, k.spent_attempts
        from mend._known_row k
        where w.retry_function is not null and k.queue_id = q.queue_id and k.seen_as = 'consumed'
            and k.left_at > now - interval '23 hours'
        order by 1, k.left_at desc
    ),
    aged as materialized (
        select r.key, r.org, r.site, r.row_time, r.signature, r.entry, v.place as twin_place, v.entry as twin,
            case when r.entry is not distinct from null then c.spent_attempts end as attempts_elsewhere,
            case when l.wants_backfill and not (r.facts).is_stuck and t.state is distinct from 'running' then 'backfill'
            else mend._age_of_failure(
                is_first, is_baseline, l, r.facts, r.row_time, mend._time_of_failure(l, r.row_time, last_read, now),
                r.entry, v.entry, t.state,
                not is_resigned and mend._says_more(r.signature, (r.entry).signature), w.stuck_after)
            end as age
        from (select x.*, row_number() over (partition by x.likeness) as n from rows x) r
        full join (select x.*, row_number() over (partition by x.likeness) as n from vanished x) v
            on v.likeness = r.likeness and v.n = r.n
        full join consumed c on c.content_hash = (r.signature).content_hash
        left join lateral (
            select s.state from mend._task s
            where has_tasks and mend._is_open(s.state) and s.task_id = case
                when v.entry is distinct from null and r.entry is not distinct from null
                    then mend._task_of_key(q.queue_id, nullif((v.entry).org, ''), (v.entry).key)
                else mend._task_of_key(q.queue_id, r.org, r.key)
            end
            offset 0
        ) t on true
        -- With r.key alone, the planner would make the joins one-sided, and might nest them.
        where coalesce(r.key is not null, false)
    ),
    readiness as materialized (
        select is_final or not exists (select from aged a where (a.twin).seen_as = 'absent') as is_ready
    ),
    inserted as (
        insert into mend._pending_failure (queue_id, org, site, key, origin, since, signature, spent_attempts)
        select distinct on (a.key collate "C", a.org)
            q.queue_id, a.org, a.site, a.key, case a.age when 'new' then 'read' else a.age end,
            -- A row whose task was cancelled because the row vanished goes on where that task was.
            case when e.was_lost then (e.entry).failing_since else last_read end, a.signature,
            case
                when e.was_lost then greatest((e.entry).spent_attempts - 1, 0)
                when (e.entry).seen_as = 'consumed' and (e.entry).left_at > now - interval '23 hours'
                    then (e.entry).spent_attempts
                else a.attempts_elsewhere
            end
        from aged a
        cross join lateral (
            select x.entry, (x.entry).seen_as = 'lost' and (x.entry).row_time is not distinct from a.row_time
                and not mend._says_more(a.signature, (x.entry).signature) as was_lost
            from (select coalesce(a.entry, a.twin) as entry) x
        ) e
        where a.age <> 'old' and (select is_ready from readiness)
            and ((a.key, coalesce(a.org, '')) in (
                select s.key, coalesce(s.org, '') from mend._pending_failure s where s.queue_id = q.queue_id)) is false
    )
    select
        (select is_ready from readiness), array_agg(a.twin_place) filter (where a.twin_place is not null) as twins,
        array_agg(a.key) filter (where a.age = 'old') as keys,
        array_agg(coalesce(nullif((a.entry).org, ''), a.org)) filter (where a.age = 'old') as orgs,
        array_agg(a.row_time) filter (where a.age = 'old') as row_times,
        array_agg(a.signature) filter (where a.age = 'old') as signatures,
        array_agg(mend._task_of_key(q.queue_id, a.org, a.key))
            filter (where a.age = 'old' and has_tasks and (a.entry).seen_as = 'missing') as returned
    into sorted
    from aged a;

    if sorted.is_ready then
        -- A vanished row explains one listed row at most.
        update mend._known_row k set signature = null where k.ctid = any (sorted.twins);
        perform mend._remember_rows(q.queue_id, sorted.keys, sorted.orgs, sorted.row_times, sorted.signatures)
        where sorted.keys is not null;
        update mend._task t set note = null
        where t.task_id = any (array(
            select s.task_id from mend._task s where s.task_id = any (sorted.returned) and s.state = 'dead'
            for update skip locked));
    end if;
    return sorted.is_ready;
end;
$$;

-- Whether a failed or stuck row shows a failure that is `new`, `old` or `uncertain`.
--
-- `row_time` is the time that the row gives, and `failed_at` is that time in the writer's zone, or null if the zone is
-- unknown. `entry` is what was known under the row's key, and `twin` is a vanished row that said the same under
-- another. `task_state` is that of the open task of the row, or of a twin that stands in for its entry.
create or replace function mend._age_of_failure(
    is_first boolean, is_baseline boolean, l mend._read_state, facts mend._row_facts, row_time timestamptz,
    failed_at timestamptz, entry mend._known_row, twin mend._known_row, task_state text, says_more boolean,
    stuck_after interval
)
returns text
language sql stable as $$
    select case
        when facts.is_stuck then case
            when row_time = entry.row_time then 'old'
            -- By its time it was already stuck at the last read, which did not find it so. Its zone must be another.
            when l.has_local_times and not is_baseline and row_time + stuck_after < l.looked_at
                then 'uncertain'
            else 'new'
        end

        -- The row is known under its key.
        when entry.key is not null and twin.key is null then case
            when task_state = 'running' then 'new'
            when row_time > entry.row_time or num_nonnulls(row_time, entry.row_time) = 1 then case
                -- A baseline may have changed how every row gives its time.
                when is_baseline and entry.seen_as = 'failed' and (failed_at >= l.looked_at) is not true
                    then case when says_more and task_state is null then 'uncertain' else 'old' end
                when facts.copies > 1 then 'uncertain'
                else 'new'
            end
            when entry.seen_as in ('active', 'lost') then 'new'
            when entry.seen_as in ('done', 'consumed', 'missing') and says_more then 'new'
            -- It may have been run again between two reads, or only edited. A retry that is on its way covers both.
            when says_more or row_time < entry.row_time
                then case when task_state <> 'dead' and facts.copies = 1 then 'old' else 'uncertain' end
            -- It succeeded, and now says exactly what it did before: a restore, or the same failure again.
            when entry.seen_as in ('done', 'consumed') then case
                when row_time is not null or (facts.signature).time_hash is not null or facts.is_in_new_file
                    then 'uncertain'
                else 'new'
            end
            else 'old'
        end

        -- The row is known under another key. Only a time or a change of key proves that it is the same row.
        when twin.key is not null then case
            when twin.seen_as = 'lost' then case when entry.key is null then 'new' else 'old' end
            when task_state is null and (
                row_time is not null or (facts.signature).time_hash is not null or is_baseline
            ) then 'old'
            else 'uncertain'
        end

        -- The row is not known.
        when is_first or is_baseline and failed_at < l.began_at then 'old'
        -- A time may be rounded down, or be that at which a transaction began.
        when failed_at < l.began_at - interval '5 minutes' then 'old'
        when task_state = 'running' then 'new'
        -- No earlier read went by this definition of a failure, so being unknown does not make the row new.
        when is_baseline and (failed_at >= l.looked_at) is not true then case
            when facts.is_rewritten is false then 'old'
            when facts.is_rewritten is null and l.definition is null and row_time is null then 'old'
            else 'uncertain'
        end
        when facts.copies > 1 then 'uncertain'
        when failed_at is not null then 'new'
        when row_time < l.began_at then 'uncertain'
        -- It was written before the last read, in a partition that has only now been attached.
        when facts.is_in_new_file and not facts.is_rewritten then 'uncertain'
        else 'new'
    end;
$$;

-- Whether a row's signature tells of a failure that its `former` one did not. An error that was erased does not.
create or replace function mend._says_more(present mend._signature, former mend._signature) returns boolean
language sql immutable as $$
    select coalesce(former.content_hash is not null and (
        present.error_hash is not null and present.error_hash is distinct from former.error_hash
        or present.time_hash is not null and present.time_hash is distinct from former.time_hash
        or present.attempts > former.attempts), false);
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
    if listing.is_whole then
        l.read_whole_at := now;
        l.horizon := listing.horizon;
        l.files := listing.files;
        l.signature_basis := listing.signature_basis;
        l.shared_keys := case when listing.is_signed then listing.shared_keys else l.shared_keys end;
    end if;

    update mend._read_state x
    set definition = listing.definition, column_types = listing.column_types, has_local_times = l.has_local_times,
        wants_backfill = false, looked_at = now, read_xact = pg_current_xact_id(), read_whole_at = l.read_whole_at,
        horizon = l.horizon, files = l.files, signature_basis = l.signature_basis, shared_keys = l.shared_keys,
        -- A partial read would miss a row that has no row time, so while there is one, every read is whole.
        read_from = case when array_position(listing.row_times, null) is null then l.read_from end,
        next_read_from = l.next_read_from, next_after = l.next_after,
        failed_rows = case when listing.is_whole then failed else greatest(x.failed_rows, failed) end,
        keyless_rows = greatest(listing.keyless_rows, case when not listing.is_whole then x.keyless_rows end),
        rows_read = greatest(listing.rows_read, failed), advice = listing.advice
    where x.queue_id = l.queue_id;
end;
$$;
