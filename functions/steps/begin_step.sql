create or replace function mend.begin_step(task_id bigint, token bigint, step text, out action text, out result jsonb)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    select * into action, result from mend._begin_step(mend._lock_lease(task_id, token), step, is_atomic => false);
end;
$$;

comment on function mend.begin_step is
'Asks whether to do a step. `run`: do it, then `report_step`; until then it is in doubt. `skip`: it is done, and here '
'is its result. `wait`: a breaker or limit holds the step, and the task has been put back with no attempt spent, so '
'stop. Role: worker.';
