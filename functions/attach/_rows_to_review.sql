-- The open tasks whose rows may have changed, up to `most` and each in its turn: those that were put back and, after
-- a whole look, all whose rows it did not find failed. The others are locked, since their rows' moving on will count.
create or replace function mend._rows_to_review(queue text, listing mend._listing, most integer)
returns table (due mend._due, were_put_back boolean)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._scopes('worker');
    q constant mend._queue := mend._table_queue(queue, scopes);
    last_time constant bigint := (select l.reviewed_up_to from mend._look l where l.queue_id = q.queue_id);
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
        from (select * from unnest(ids) u (id) order by u.id <= last_time, u.id offset 0) turn
        cross join lateral (select * from mend._task s where s.task_id = turn.id offset 0) t
        where mend._covers(scopes, t.org, t.site)
            and (t.state <> 'dead' or not exists (select from mend._known(t.queue_id, t.org, t.key) k where k.is_gone))
        limit most);
    if cardinality(ids) = most then
        update mend._look l set reviewed_up_to = coalesce(ids[most], last_time) where l.queue_id = q.queue_id;
    end if;

    return query
    select row(array_agg(r.task_id), array_agg(r.key), array_agg(r.org))::mend._due, r.is_running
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
