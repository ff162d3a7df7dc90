-- Each queue is planned afresh, since the best way to read a history depends on its size.
create or replace function mend.causes(queue text default null, since timestamptz default null)
returns setof mend.cause
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_custom_plan set jit = off set work_mem = '64MB'
as $$
declare
    scopes constant text[] := mend._require_scopes('viewer');
    q mend._queue;
begin
    for q in select * from mend._queues_to_read(queue, scopes) loop
        return query
        with by_task as (
            select h.fingerprint, h.task_id, count(*) as failures, min(h.failed_at) as first_at,
                max(h.failed_at) as last_at
            from (
                select f.task_id, f.failed_at, f.fingerprint from mend._failure f
                where f.queue_id = q.queue_id and f.fingerprint is not null and (since is null or f.failed_at >= since)
                    and ('' = any (scopes) or mend._covers(scopes, f.org, f.site))
                union all
                select u.task_id, u.failed_at, u.fingerprint
                from mend._unread_failures(q.queue_id, scopes, coalesce(since, '-infinity')) u
            ) h
            group by h.task_id, h.fingerprint
        ),
        by_cause as (
            select b.fingerprint collate "C" as fingerprint, count(*) as tasks,
                count(distinct t.org collate "C") as orgs, sum(b.failures)::bigint as failures,
                count(*) filter (where t.state = 'succeeded') as recovered,
                percentile_disc(0.5) within group (order by t.closed_at - b.first_at)
                    filter (where t.state = 'succeeded') as recovered_after,
                min(b.first_at) as first_at, max(b.last_at) as last_at, max(b.task_id) as newest
            from by_task b join mend._task t on t.task_id = b.task_id and t.failures > 0
            group by 1
        )
        select q.name, c.fingerprint collate "default", mend._cause_in_words(f), f.class, c.tasks,
            c.orgs, c.failures, c.recovered, c.recovered_after, c.first_at, c.last_at
        from by_cause c, mend._failure_of_cause(c.newest, c.fingerprint collate "default") f
        order by c.tasks desc, c.failures desc, c.fingerprint;
    end loop;
end;
$$;

comment on function mend.causes is
'A row for each cause in the history of a queue, or of every queue, with those that hit most tasks first. '
'With `since`, only failures from then on count. Role: viewer.';
