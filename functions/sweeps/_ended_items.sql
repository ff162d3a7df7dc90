-- Takes the sweep's turn, and lists the unsettled items in a run's scope whose attempts are over.
create or replace function mend._ended_items(run bigint) returns mend._ended
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => false);
    s mend._source;
begin
    select * into s from mend._source x
    where x.queue_id = r.queue_id and x.version_column is not null
    for no key update;
    if not found then
        return null;
    end if;
    perform mend._require_safe_source(mend._queue_by_id(r.queue_id));

    return (
        select row(s, r.org, array_agg(u.task_id), array_agg(t.key))::mend._ended
        from mend._unsettled u
        left join mend._task t on t.task_id = any (array[u.task_id])
        where u.queue_id = r.queue_id and u.org = coalesce(r.org, '') and mend._is_over(r, t)
    );
end;
$$;
