create or replace function mend.checkpoint(task_id bigint, token bigint, step text, result jsonb default null)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
begin
    perform mend._finish_step(t, mend._name(coalesce(step, ''), 'step'), mend._document(result, 'result'));
end;
$$;

comment on function mend.checkpoint is
'Records that a step is done, renews the lease, and starts the attempts afresh for the next step. Saving '
'a step twice keeps its first result. With an old token it raises `MN001`, which suits a step that commits with it; '
'for a step with effects elsewhere, use `report_step`. Role: worker.';
