-- Records the versions that items had once they were stamped, since stamping may itself change them.
create or replace function mend._note_versions(run bigint, ids bigint[], versions text[]) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    perform mend._set_versions((mend._run_for(run, must_be_running => true)).run_id, ids, versions);
end;
$$;
