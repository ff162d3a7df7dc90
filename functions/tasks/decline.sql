create or replace function mend.decline(task_id bigint, token bigint, reason text default null) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
begin
    perform mend._step_failed(t, token, t.begun_step, null, 'permanent') where t.step is not null;
    perform mend._cancel(t, reason);
end;
$$;

comment on function mend.decline is
'Ends a leased task with a "no" that is not a fault, such as a refused loan. Its steps are undone, it closes as '
'`cancelled`, and nobody is alerted. Role: worker.';
