-- Records the versions that items had once they were stamped, since stamping may itself change them.
create or replace function mend._note_versions(run bigint, ids bigint[], versions text[]) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
begin
    update mend._task t
    set version = u.version
    from unnest(ids, versions) u (task_id, version)
    where t.task_id = any (array[u.task_id]) and t.version is distinct from u.version
        and coalesce(t.run_id = r.run_id and t.state = 'running', false);
end;
$$;
