-- Compares the failed rows that a look found with those that are known, and notes each new failure as a sighting.
create or replace function mend._compare(queue text, listing mend._listing) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    l mend._look;
    is_baseline boolean;
    old record;
    absent tid[];
begin
    select * into strict l from mend._look x where x.queue_id = q.queue_id for no key update;
    is_baseline := listing.definition is distinct from l.definition;

    with listed as (
        select
            u.key, coalesce(q.org, u.org) as org, coalesce(q.site, u.site) as site, u.mark, u.is_new,
            mend._indexable(u.key) collate "C" as short_key
        from unnest(listing.keys, listing.orgs, listing.sites, listing.marks, listing.are_new)
            u (key, org, site, mark, is_new)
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
            or mend._is_news(row(k.queue_id, k.key, k.org, k.mark, k.is_gone, k.is_stuck), r.mark)
    ),
    news as materialized (
        select d.key, d.org, d.site, d.mark, case
            when is_baseline and not coalesce(d.is_new and d.known_key is null, false) and not exists (
                select from mend._task t
                where t.task_id = mend._task_of_key(q.queue_id, d.org, d.key) and t.state = 'running' offset 0)
                or d.known_key is not null and l.wants_backfill
                then case when l.wants_backfill then 'backfill' else 'old' end
            else 'look'
        end as origin
        from differences d
        where d.key is not null and ('' = any (scopes) or mend._covers(scopes, d.org, d.site))
    ),
    sighted as (
        insert into mend._sighting (queue_id, org, site, key, origin, since)
        select q.queue_id, min(n.org), min(n.site), n.key, min(n.origin), l.looked_at
        from (
            select x.key, x.org, x.site, x.origin from news x where x.origin <> 'old'
            union all
            -- Not again if it is waiting to be counted.
            select s.key, s.org, null, null from mend._sighting s where s.queue_id = q.queue_id
        ) n
        group by n.key, n.org
        having count(n.origin) = count(*)
    )
    select
        array_agg(n.key) as keys, array_agg(n.org) as orgs, array_agg(n.mark) as marks,
        array(
            -- The row of an open task is looked at again before anything is concluded.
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
    from news n where n.origin = 'old';

    perform mend._know_rows(q.queue_id, old.keys, old.orgs, old.marks) where old.keys is not null;
    if old.absent <> '{}' then
        absent := array(select k.ctid from mend._known_row k where k.ctid = any (old.absent) for update skip locked);
        delete from mend._known_row k where k.ctid = any (absent);
    end if;
    perform mend._note_look(l, listing);
end;
$$;
