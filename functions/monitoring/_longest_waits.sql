-- How long each queue's due work has waited for no good reason: a pause, a limit and a sweep's next run are good ones.
-- A retry is what the health check `overdue` takes for one, so an undo or a recovery counts as a retry.
create or replace function mend._longest_waits()
returns table (queue_id bigint, is_retry boolean, due_since timestamptz)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    scopes constant text[] := mend._require_scopes('viewer');
    moment constant timestamptz := mend.now();
begin
    return query
    with due as materialized (
        select
            t.queue_id, t.failures > 0 or t.parent_id is not null as is_retry, t.state, t.org, t.site, t.step,
            mend._is_parked(t) as is_parked, min(mend._due_at(t)) as since
        from mend._queue q
        join mend._task t on t.queue_id = q.queue_id
        where not (mend._door(q)).has_runs and q.queue_id <> 0 and t.closed_at is null and mend._due_at(t) <= moment
        group by 1, 2, 3, 4, 5, 6, 7
    ),
    -- A task that begin_step put in a line has no step of its own.
    stops as materialized (
        select s.queue_id, array_agg(distinct (s.gate).step) as steps from mend._line s group by 1
    )
    select d.queue_id, d.is_retry, min(d.since)
    from due d
    join mend._queue q on q.queue_id = d.queue_id
    left join stops s on s.queue_id = d.queue_id and d.is_parked and d.step is null
    where mend._covers(scopes, d.org, d.site) and not mend._is_paused(q, d.org, d.site)
        and (d.state <> 'waiting' or not q.has_limits
            or not mend._waits_for_limit(
                q, d.org, d.site, array['', d.step] || s.steps, moment - interval '15 minutes'))
    group by 1, 2;
end;
$$;
