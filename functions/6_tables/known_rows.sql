-- pg_mend's memory of the rows of a job table that have failed, so that no read counts a failure twice, and a row that
-- comes back is recognized. mend._known_row has an entry for each row whose failure was ingested or was left alone as
-- an old one. The entry outlives the row's task and the failure itself, and `seen_as` says what became of the row:
--
--   failed    It is still failed.
--   absent    A read no longer listed it, and it has yet to be looked up.
--   active    It was queued or running again, so its next failure is a new one.
--   done      It succeeded.
--   missing   It was deleted, detached, hidden or cancelled.
--   lost      It vanished or left the queue while its task was open, and is followed again if it comes back.
--   consumed  It vanished after it was requeued, which may or may not have been a success.
--
-- docs/CONTRIBUTING.md explains the planner idioms.

-- The note of a dead letter whose row has vanished.
create or replace function mend._row_is_gone() returns text
language sql immutable as $$
    select 'Its row is gone, so there is nothing to run again.';
$$;

-- The entry of mend._known_row for one key, if there is one.
create or replace function mend._known(queue bigint, for_org text, for_key text) returns setof mend._known_row
language sql stable as $$
    select * from mend._known_row as k
    where k.queue_id = queue and k.key = mend._indexable(for_key) and k.org = coalesce(for_org, '')
    offset 0;
$$;

-- Whether the entry `known` does not yet cover a failure with this `row_time`. A row time that has appeared or vanished
-- counts as a later one.
create or replace function mend._is_unhandled(known mend._known_row, row_time timestamptz) returns boolean
language sql immutable as $$
    select known.seen_as is distinct from 'failed'
        or coalesce(row_time > known.row_time, num_nonnulls(row_time, known.row_time) = 1);
$$;

-- Records that the failures of these rows have been handled. The arrays are parallel. Without `are_stuck`, an entry
-- that is still `failed` keeps its own flag.
create or replace function mend._remember_rows(
    queue bigint, keys text[], orgs text[], row_times timestamptz[], signatures mend._signature[],
    are_stuck boolean[] default null, were_inserted boolean default false
)
returns void
language plpgsql as $$
begin
    insert into mend._known_row as k (queue_id, key, org, row_time, signature, is_stuck, was_inserted)
    select distinct on (2, 3)
        queue, mend._indexable(u.key) collate "C", coalesce(u.org, ''), u.row_time, u.signature, u.is_stuck is true,
        were_inserted
    from (
        select unnest(keys) as key, unnest(orgs) as org, unnest(row_times) as row_time,
            unnest(signatures) as signature, unnest(are_stuck) as is_stuck
    ) u
    order by 2, 3, u.row_time desc nulls last
    on conflict (queue_id, key, org) do update
    set row_time = excluded.row_time, signature = excluded.signature, was_inserted = were_inserted, seen_as = 'failed',
        is_stuck = excluded.is_stuck or are_stuck is null and k.is_stuck and k.seen_as = 'failed',
        left_at = null, spent_attempts = null, failing_since = null;
end;
$$;

-- Records what has become of the rows of these tasks. A task that `report_failure` made may have no entry yet.
create or replace function mend._note_rows(ids bigint[], new_seen_as text) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    insert into mend._known_row as k (queue_id, key, org, seen_as, left_at, spent_attempts, failing_since)
    select t.queue_id, mend._indexable(t.key), coalesce(t.org, ''), new_seen_as, now, t.attempt, t.failing_since
    from mend._task t
    where t.task_id = any (ids)
    on conflict (queue_id, key, org) do update
    set seen_as = new_seen_as, is_stuck = false, spent_attempts = excluded.spent_attempts,
        failing_since = excluded.failing_since,
        left_at = case when k.seen_as = 'missing' and new_seen_as in ('missing', 'lost') then k.left_at else now end;
end;
$$;

-- Has missing rows looked up again, when there is a sign that they may be back. One that is back and queued would
-- otherwise pass for the old failure when it next fails. A row with a time or a count of attempts shows that by itself.
create or replace function mend._doubt_missing_rows(queue bigint) returns void
language plpgsql as $$
begin
    update mend._known_row k set seen_as = 'absent'
    where k.ctid = any (array(
        select s.ctid from mend._known_row s
        where s.queue_id = queue and s.seen_as = 'missing' and s.row_time is null and (s.signature).attempts is null
            and (s.key in (
                select mend._indexable(p.key) collate "C" from mend._pending_failure p where p.queue_id = queue
            )) is false
        order by s.left_at desc
        limit 1000
        for update skip locked));
end;
$$;

-- Up to `max_rows` of the rows that are `absent`. The result's `task_ids` only numbers them.
create or replace function mend._absent_rows(queue text, max_rows integer) returns mend._row_keys
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    absent mend._row_keys;
begin
    select array(select generate_series(1, count(k.key))), array_agg(k.key), array_agg(nullif(k.org, '')) into absent
    from (
        select s.key, s.org from mend._known_row s
        where s.queue_id = q.queue_id and s.seen_as = 'absent' and mend._covers(scopes, nullif(s.org, ''), q.site)
        limit max_rows
        for update skip locked
    ) k;
    return absent;
end;
$$;

-- Records the `finding` of mend._visit_rows for absent rows. `keys` and `orgs` are parallel.
create or replace function mend._note_absent_rows(queue text, finding text, keys text[], orgs text[]) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
begin
    update mend._known_row k
    set seen_as = case
        -- A reload may have brought the row back since the listing, so the next read must compare what it says.
        when finding = 'failed' then 'failed'
        when finding = 'moved_on' then 'active'
        when finding = 'done' then 'done'
        else 'missing'
    end
    where k.ctid = any (array(
        select (
            select s.ctid from mend._known_row s
            where (s.queue_id, s.key, s.org) = (q.queue_id, u.key collate "C", coalesce(u.org, ''))
                and (s.seen_as = 'absent') is true)
        from unnest(keys, orgs) u (key, org)
        where mend._covers(scopes, u.org, q.site)));
end;
$$;

-- Deletes up to `max_rows` entries that have not been failed for a long time, in the queues within `scopes`. A row that
-- vanished is remembered for longer, since a partition may come back from the archive a year later.
create or replace function mend._prune_known_rows(scopes text[], max_rows integer) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
begin
    delete from mend._known_row k
    where k.ctid = any (array(
        select e.ctid
        from mend._queue q
        cross join (values
            ('{active,done,consumed}'::text[], interval '720 hours'), ('{missing,lost}', interval '9600 hours')
        ) r (seen_as, keep)
        cross join lateral (
            select s.ctid from mend._known_row s
            where s.queue_id = q.queue_id and s.seen_as = any (r.seen_as) and s.left_at <= now - r.keep
            for update skip locked
        ) e
        where q.kind = 'table' and mend._covers(scopes, q.org, q.site)
        limit max_rows));
end;
$$;
