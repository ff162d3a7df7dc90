-- Notes the version of the row behind each of a run's leased tasks. `versions` runs parallel to `ids`.
create or replace function mend._set_versions(run bigint, ids bigint[], versions text[]) returns void
language plpgsql as $$
begin
    update mend._task_key k
    set version = u.version
    from unnest(ids, versions) u (task_id, version)
    join mend._task t on t.task_id = any (array[u.task_id])
    where t.run_id = run and t.state = 'running' and k.version is distinct from u.version
        and k.key = any (array[mend._indexable(t.key)]) and k.org = coalesce(t.org, '') and k.queue_id = t.queue_id
        and k.place = 9223372036854775807;
end;
$$;
