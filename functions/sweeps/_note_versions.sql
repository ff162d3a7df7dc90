-- Records the versions that items had once they were stamped, since stamping may itself change them.
-- So may the job, and they stay unsettled until they have been read again after it.
create or replace function mend._note_versions(run bigint, ids bigint[], versions text[]) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
    ours bigint[];
begin
    select array_agg(u.task_id), array_agg(u.version) into ours, versions
    from unnest(ids, versions) u (task_id, version)
    join mend._task t on t.task_id = any (array[u.task_id])
    where t.run_id = run and t.state = 'running';

    perform mend._set_versions(ours, versions);
    insert into mend._unsettled (queue_id, org, task_id)
    select r.queue_id, coalesce(r.org, ''), u.task_id from unnest(ours) u (task_id)
    on conflict do nothing;
end;
$$;
