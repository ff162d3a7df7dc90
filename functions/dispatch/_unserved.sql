-- Queues with due work and nobody attending to it.
create or replace function mend._unserved() returns table (queue text, login text, job text, tasks bigint)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('viewer');
    moment constant timestamptz := mend.now();
begin
    return query
    select q.name::text, q.run_as, mend._served_by(q), due.tasks
    from mend._queue q
    cross join lateral (
        select count(*) as tasks from (
            select from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= moment
                and mend._covers(scopes, t.org, t.site)
            limit 10000
        ) s
    ) due
    where mend._served_by(q) is not null and not mend._is_attended(q) and due.tasks > 0;
end;
$$;
