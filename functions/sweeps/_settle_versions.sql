-- Records the versions that the job left its rows with. `versions` is an object from key to version.
create or replace function mend._settle_versions(run bigint, ids bigint[], versions jsonb) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => false);
    item record;
begin
    for item in
        select t.task_id, t.key, u.task_id as marked_id
        from unnest(ids) u (task_id)
        left join mend._task t on t.task_id = any (array[u.task_id])
        where mend._is_over(r, t)
    loop
        delete from mend._unsettled u
        where u.queue_id = r.queue_id and u.org = coalesce(r.org, '') and u.task_id = item.marked_id;
        if found and versions ? item.key then
            perform mend._set_versions(array[item.task_id], array[versions ->> item.key]);
        end if;
    end loop;
end;
$$;
