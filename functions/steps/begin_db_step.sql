create or replace function mend.begin_db_step(
    task_id bigint, token bigint, step text, out action text, out result jsonb
)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    select * into action, result from mend._begin_step(mend._lock_lease(task_id, token), step, is_atomic => true);
end;
$$;

comment on function mend.begin_db_step is
'`begin_step` for a step whose only effects are writes that commit together with its `checkpoint`. Such a step is '
'never in doubt. Role: worker.';
