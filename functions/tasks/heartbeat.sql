create or replace function mend.heartbeat(task_id bigint, token bigint, lease interval default null) returns timestamptz
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    t constant mend._task := mend._lock_lease(task_id, token);
    length constant interval := coalesce(mend._span(lease, 'lease', '1 ms'), t.lease);
    ends_at constant timestamptz := mend.now() + length;
begin
    update mend._task s set run_at = ends_at, lease = length where s.task_id = t.task_id;
    return ends_at;
end;
$$;

comment on function mend.heartbeat is
'Renews a lease, for `lease` or as long as before, and returns when it now ends. Role: worker.';
