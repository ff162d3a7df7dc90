-- Locks the failed, released and redriven items that may go out again, for the caller to look their rows up.
-- When there are fewer than wanted, the run moves on to its last pass.
create or replace function mend._due_items(run bigint, wanted integer) returns mend._due
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
    ids constant bigint[] := mend._admit(
        mend._queue_by_id(r.queue_id), wanted, array[mend._scope(r.org, r.site)]);
begin
    if cardinality(ids) < wanted then
        update mend._run s set pass = 'rested', bookmark = null where s.run_id = run;
    end if;
    return (
        select row(array_agg(t.task_id), array_agg(t.key), array_agg(t.org))::mend._due
        from unnest(ids) u (task_id)
        join mend._task t on t.task_id = any (array[u.task_id])
    );
end;
$$;
