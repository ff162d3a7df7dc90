create or replace function mend.heartbeat(task_id bigint, token bigint, lease interval default null) returns timestamptz
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
begin
    perform mend._linger(array[task_id]);
    return mend._renew_lease(task_id, coalesce(mend._span(lease, 'lease', '1 ms'), t.lease));
end;
$$;

comment on function mend.heartbeat is
'Renews a lease, for `lease` or as long as before, and returns when it now ends. Role: worker.';
