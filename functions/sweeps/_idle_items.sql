-- The open tasks of a run's org and site that nobody is working on.
create or replace function mend._idle_items(run bigint) returns mend._due
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
begin
    return (
        select row(array_agg(t.task_id), array_agg(t.key), array_agg(t.org))::mend._due
        from mend._task t
        where t.queue_id = r.queue_id and t.key is not null and t.closed_at is null and t.state in ('waiting', 'dead')
            and (t.org, t.site) is not distinct from (r.org, r.site)
    );
end;
$$;
