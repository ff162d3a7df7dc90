-- Tells the new failures of a job table from the old ones, by comparing a listing with mend._known_row. Only a failure
-- that is known to be new is ever requeued. A row that comes back as it was, after a reload, a restore, a detached
-- partition or a change of key, is the old failure. Where the evidence allows both, the failure is `uncertain`, and
-- becomes a dead letter for a person to judge. mend._age_of_failure holds all of those rules. docs/CONTRIBUTING.md
-- explains the planner idioms.

-- Makes a pending failure of each listed row that is not old, remembers the old ones, and marks the known rows that a
-- whole read no longer lists as `absent`.
--
-- Unless `is_final`, it may decide nothing and return what it needs first: `signatures` for rows that were listed
-- without, or `absent` for a check on the absent rows that a listed one resembles. Even then, a part returns `time`
-- if more rows have vanished than it could mark. Otherwise it returns null.
create or replace function mend._compare(queue text, listing mend._listing, is_final boolean) returns text
language plpgsql
security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    l mend._read_state;
    found_rows record;
    max_absent integer;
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
            and mend._is_in_part(k.key, listing.buckets)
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

    -- Before a part's rows are judged, it must be known which rows have vanished or come back in all the parts. A
    -- later part has no signatures yet, so there any row that was out of sight and is listed counts as back.
    if listing.buckets is not null and found_rows.keys is not null then
        max_absent := greatest(mend._items_before(mend._stop_at(), '100 us'), 100);
        select
            (array_agg(k.place) filter (where r.key is null and k.is_failed and listing.is_whole
                and mend._covers(scopes, nullif(k.org, ''), q.site)))[1:max_absent],
            l.are_rows_back or bool_or(r.key is not null and not k.is_failed
                and mend._is_in_part(k.key, int4range(upper(listing.buckets), null)))
        into found_rows.absent, l.are_rows_back
        from (select unnest(listing.all_keys) as key, unnest(listing.all_orgs) as org) r
        full join (
            select s.ctid as place, s.key, s.org, s.seen_as = 'failed' as is_failed from mend._known_row s
            where s.queue_id = q.queue_id and s.seen_as in ('failed', 'missing', 'lost')
        ) k on k.key = mend._indexable(r.key) collate "C"
            and case when listing.is_unique then '' else k.org end
                = case when listing.is_unique then '' else coalesce(q.org, r.org, '') end collate "C";
    end if;

    if found_rows.absent is not null then
        -- After a change of key, the former keys cannot be looked up.
        update mend._known_row k
        set seen_as = case when listing.is_baseline then 'missing' else 'absent' end,
            left_at = coalesce(l.read_whole_at, l.looked_at)
        where k.ctid = any (array(
            select s.ctid from mend._known_row s
            where s.ctid = any (found_rows.absent) and mend._covers(scopes, nullif(s.org, ''), q.site)
            for update skip locked));
    end if;
    if cardinality(found_rows.absent) = max_absent then
        return 'time';
    elsif found_rows.has_unsigned and not is_final then
        return 'signatures';
    elsif found_rows.keys is not null then
        if not mend._sort_failures(
            q, l, listing, is_final,
            found_rows.keys, found_rows.orgs, found_rows.sites, found_rows.row_times, found_rows.facts
        ) then
            return 'absent';
        end if;
    end if;

    if listing.is_empty and exists (
        select from mend._known_row k where k.queue_id = q.queue_id and k.seen_as in ('missing', 'lost')
    ) then
        -- The rows may be about to come back under other keys, so the read that finds them must be a baseline too.
        listing.column_types := 'unknown';
    elsif listing.is_baseline or not listing.files <@ l.files then
        perform mend._doubt_missing_rows(q.queue_id);
    end if;
    perform mend._save_read_state(l, listing);
    return null;
end;
$$;

-- Decides the age of each failed row that differs from its entry or has none, and records that. The arrays are
-- parallel. Returns false, having changed nothing, if a row resembles one that is `absent` and this is not `is_final`.
--
-- A row with no entry may be a known row under a new key. So each is paired with at most one `twin`: the entry of a
-- vanished row that said exactly the same. Among rows that are all alike, that pairing is arbitrary, so `likeness` says
-- what holds for all of their twins: they are `settled`, they are `lost`, or it is `mixed` or there are too few.
-- They are too few as well if an earlier part of this read has used them up.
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
    has_vanished constant boolean := exists (
        select from mend._known_row k where k.queue_id = q.queue_id and k.seen_as in ('absent', 'missing', 'lost'));
    has_tasks constant boolean :=
        exists (select from mend._task t where t.queue_id = q.queue_id and t.closed_at is null);
    -- A column such as updated_at moves at any edit, so it does not say which failure a row shows.
    is_edit_time constant boolean := coalesce(w.failed_since ~* 'updat|modif', false);
    is_first constant boolean := listing.is_first;
    is_baseline constant boolean := listing.is_baseline;
    is_unique constant boolean := listing.is_unique;
    sorted record;
begin
    with rows as materialized (
        select u.*, k.entry, (u.facts).signature,
            case when has_vanished
                and (k.entry is not distinct from null or (k.entry).was_inserted and (k.entry).seen_as = 'failed')
                then concat((u.facts).signature, case when not is_edit_time then u.row_time end) end as says
        from (
            select unnest(keys) as key, unnest(orgs) as org, unnest(sites) as site, unnest(row_times) as row_time,
                unnest(all_facts) as facts
        ) u
        left join lateral (
            select s as entry from mend._known_row s
            where has_entries and s.queue_id = q.queue_id and s.key = mend._indexable(u.key)
                and (is_unique or s.org = coalesce(u.org, ''))
                -- At a baseline the keys may have changed, so only an entry from the last read speaks for its key.
                and (not is_baseline or s.seen_as = 'failed' and not s.was_inserted) is true
            order by s.seen_as = 'failed' desc, s.org = coalesce(u.org, '') desc
            limit 1
        ) k on true
    ),
    vanished as materialized (
        select k.ctid as place, k as entry,
            concat(k.signature, case when not is_edit_time then k.row_time end) as says,
            case
                when k.seen_as = 'lost' then 'lost'
                when has_tasks and (
                    select mend._is_open(s.state) from mend._task s
                    where s.task_id = mend._task_of_key(q.queue_id, nullif(k.org, ''), k.key)
                ) then 'mixed'
                -- Only a time or a change of key since the last read proves that it is the same row.
                when k.row_time is not null and not is_edit_time or (k.signature).time_hash is not null
                    or is_baseline and k.left_at >= last_read then 'settled'
                else 'mixed'
            end as likeness
        from mend._known_row k
        where k.queue_id = q.queue_id and k.seen_as in ('absent', 'missing', 'lost')
            and (k.signature).content_hash in (select (r.signature).content_hash from rows r where r.says <> '') is true
            and (k.key in (select (r.entry).key from rows r where r.entry is distinct from null)) is false
    ),
    paired as materialized (
        select r.*, v.place as twin_place, v.entry as twin,
            case
                when count(v.place) over alike = 0
                    then case when hashtextextended(r.says, 0) in (select unnest(l.spent_twins)) then 'mixed' end
                when count(r.key) over alike > count(v.place) over alike
                    or min(v.likeness) over alike <> max(v.likeness) over alike then 'mixed'
                else v.likeness
            end as likeness
        from (select x.*, row_number() over (partition by x.says) as n from rows x) r
        full join (select x.*, row_number() over (partition by x.says) as n from vanished x) v
            on v.says = r.says and v.n = r.n
        window alike as (partition by coalesce(r.says, v.says))
    ),
    comeback as materialized (
        select exists (
            select from paired r
            cross join lateral (select coalesce(r.entry, r.twin) as entry) e
            where r.key is not null and (e.entry).seen_as in ('missing', 'lost') and r.likeness is distinct from 'mixed'
                and (e.entry).row_time is not distinct from r.row_time
                and mend._news(r.signature, (e.entry).signature) is distinct from 'run'
        ) as are_back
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
        select r.key, r.org, r.site, r.row_time, r.signature, r.entry, r.twin_place, r.twin, r.says,
            case when r.entry is not distinct from null then c.spent_attempts end as attempts_elsewhere,
            case when l.wants_backfill and not (r.facts).is_stuck and t.state is distinct from 'running' then 'backfill'
            else mend._age_of_failure(
                is_first, is_baseline, l, r.facts, r.row_time, mend._time_of_failure(l, r.row_time, last_read, now),
                r.entry, r.likeness, t.state, mend._news(r.signature, (r.entry).signature), w.stuck_after,
                (select are_back or l.are_rows_back is true from comeback), is_edit_time)
            end as age
        from paired r
        full join consumed c on c.content_hash = (r.signature).content_hash
        left join lateral (
            select s.state from mend._task s
            where has_tasks and mend._is_open(s.state) and s.task_id = mend._task_of_key(q.queue_id, r.org, r.key)
            offset 0
        ) t on true
        -- With r.key alone, the planner would make the join one-sided, and might nest it.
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
                and mend._news(a.signature, (x.entry).signature) is distinct from 'run' as was_lost
            from (select coalesce(a.entry, a.twin) as entry) x
        ) e
        where a.age <> 'old' and (select is_ready from readiness)
            and ((a.key, coalesce(a.org, '')) in (
                select s.key, coalesce(s.org, '') from mend._pending_failure s
                where s.queue_id = q.queue_id and s.successes is null and mend._is_in_part(s.key, listing.buckets)
            )) is false
    )
    select
        (select is_ready from readiness), (select are_back from comeback) as are_back,
        array_agg(a.twin_place) filter (where a.twin_place is not null) as twins,
        array_agg(distinct hashtextextended(a.says, 0)) filter (where a.twin_place is not null) as twins_said,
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
        update mend._read_state x
        set spent_twins = x.spent_twins || sorted.twins_said, are_rows_back = x.are_rows_back or sorted.are_back
        where x.queue_id = q.queue_id and listing.buckets is not null;
        perform mend._remember_rows(q.queue_id, sorted.keys, sorted.orgs, sorted.row_times, sorted.signatures)
        where sorted.keys is not null;
        perform mend._doubt_missing_rows(q.queue_id) where sorted.are_back;
        update mend._task t set note = null
        where t.task_id = any (array(
            select s.task_id from mend._task s where s.task_id = any (array(select unnest(sorted.returned)))
                and s.state = 'dead'
            for update skip locked));
    end if;
    return sorted.is_ready;
end;
$$;

-- Whether a failed or stuck row shows a failure that is `new`, `old` or `uncertain`.
--
-- `row_time` is the time that the row gives, and `failed_at` is that time in the writer's zone, or null if the zone is
-- unknown. `entry` is what was known under the row's key, and `news` is what the row says beyond that. `likeness`
-- is null unless a vanished row said the same under another key. `task_state` is that of the row's open task.
-- `are_back` says that this read finds rows again which had been out of sight, and `is_edit_time` that any
-- edit of a row moves its time.
create or replace function mend._age_of_failure(
    is_first boolean, is_baseline boolean, l mend._read_state, facts mend._row_facts, row_time timestamptz,
    failed_at timestamptz, entry mend._known_row, likeness text, task_state text, news text,
    stuck_after interval, are_back boolean, is_edit_time boolean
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

        -- The row may be known under another key. If it has a task as well, the trigger saw it inserted.
        when likeness = 'settled' and task_state is null then 'old'
        when likeness = 'lost' then case when task_state is null then 'new' else 'old' end
        when likeness is not null then 'uncertain'

        when task_state = 'running' and (entry.key is not null or not is_first) then 'new'
        when entry.seen_as = 'lost' and news is distinct from 'run' and row_time is not distinct from entry.row_time
            then 'new'
        -- The row may have been out of sight with those that are back, so only its own time can tell when it failed.
        when are_back and not is_baseline and (failed_at is null or l.has_local_times) and task_state is null and (
            entry.key is null or entry.seen_as in ('active', 'done', 'consumed') or news = 'run'
            or row_time is distinct from entry.row_time
        ) then 'uncertain'

        -- The row is known under its key.
        when entry.key is not null then case
            -- Nothing but its time says that it has run again. An edit explains that, if its attempts are as they were.
            when is_edit_time and row_time > entry.row_time and news is null and entry.seen_as in ('failed', 'missing')
                then case
                    when task_state <> 'dead' then 'old'
                    when (facts.signature).attempts = (entry.signature).attempts
                        and (facts.signature).content_hash <> (entry.signature).content_hash then 'old'
                    else 'uncertain'
                end
            when row_time > entry.row_time or num_nonnulls(row_time, entry.row_time) = 1 then case
                -- A baseline may have changed how every row gives its time.
                when is_baseline and (failed_at >= l.looked_at) is not true
                    then case when news is not null and task_state is null then 'uncertain' else 'old' end
                when facts.copies > 1 or failed_at < l.began_at - interval '5 minutes' then 'uncertain'
                else 'new'
            end
            when entry.seen_as = 'lost' or entry.seen_as = 'missing' and news = 'run' then 'new'
            -- Nothing is known of what it said before it vanished.
            when entry.seen_as = 'missing' and entry.signature is not distinct from null and row_time is null
                then 'uncertain'
            -- It was not failed for a while. If it is now as it was before, it was restored or has failed alike.
            when entry.seen_as in ('active', 'done', 'consumed') then case
                when row_time < entry.row_time then 'uncertain'
                when news is not null then 'new'
                when row_time is not null or facts.is_in_new_file then 'uncertain'
                -- It had no task when it left, and has not counted another attempt, so it may only have been set aside.
                when entry.spent_attempts is null and (facts.signature).attempts = (entry.signature).attempts
                    then 'uncertain'
                when entry.seen_as <> 'active' and (facts.signature).time_hash is not null then 'uncertain'
                else 'new'
            end
            -- It may have been run again between two reads, or only edited. A retry that is on its way covers both.
            when news is not null or row_time < entry.row_time
                then case when task_state <> 'dead' and facts.copies = 1 then 'old' else 'uncertain' end
            else 'old'
        end

        -- The row is not known.
        when is_first or is_baseline and failed_at < l.began_at then 'old'
        -- A time may be rounded down, or be that at which a transaction began.
        when failed_at < l.began_at - interval '5 minutes' then 'old'
        -- No earlier read went by this definition of a failure, so being unknown does not make the row new.
        when is_baseline and (failed_at >= l.looked_at and not l.has_local_times) is not true then case
            when facts.is_rewritten is false and facts.is_in_new_file is not true then 'old'
            when facts.is_rewritten is null and l.definition is null and row_time is null then 'old'
            else 'uncertain'
        end
        when facts.copies > 1 then 'uncertain'
        -- It was written before the last read, in a partition that has only now been attached.
        when facts.is_in_new_file and not facts.is_rewritten
            and (failed_at >= l.began_at and not l.has_local_times) is not true then 'uncertain'
        when failed_at is null and row_time < l.began_at then 'uncertain'
        else 'new'
    end;
$$;

-- What a row's signature says that its `former` one did not: that the job has had another `run`, only another `error`,
-- or nothing. An error that was erased is no news.
create or replace function mend._news(present mend._signature, former mend._signature) returns text
language sql immutable as $$
    select case
        when present.attempts > former.attempts then 'run'
        when (present.basis = former.basis) is not true then null
        when present.time_hash is not null and present.time_hash is distinct from former.time_hash then 'run'
        when present.error_hash is not null and present.error_hash is distinct from former.error_hash then 'error'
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
    now timestamptz := mend.now();
    failed constant bigint := listing.failed_rows;
begin
    if listing.buckets is not null then
        listing := mend._add_part(l, listing);
        if upper(listing.buckets) < 1024 then
            return;
        end if;
        now := listing.listed_at;
    end if;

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
        rows_read = greatest(listing.rows_read, failed), advice = listing.advice,
        parts_read = null, spent_twins = null, are_rows_back = null
    where x.queue_id = l.queue_id;
end;
$$;
