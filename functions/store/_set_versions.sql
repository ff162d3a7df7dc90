-- Notes the version of the row behind each of a sweep's tasks. `versions` runs parallel to `ids`.
create or replace function mend._set_versions(ids bigint[], versions text[]) returns void
language plpgsql as $$
declare
    item record;
begin
    for item in
        select mend._key_entry(t.queue_id, t.org, t.key, t.task_id) as entry, u.version
        from unnest(ids, versions) u (task_id, version)
        join mend._task t on t.task_id = any (array[u.task_id])
    loop
        update mend._task_key k set version = item.version
        where k.ctid = item.entry and k.version is distinct from item.version;
    end loop;
end;
$$;
