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
    insert into mend._version_check (queue_id, org, task_id)
    select r.queue_id, coalesce(r.org, ''), u.task_id from unnest(ours) u (task_id)
    on conflict do nothing;
end;
$$;

-- Reads again, with the caller's rights, the versions of rows whose attempts have ended, so that what the job wrote
-- to them is no news. The calls that end an attempt cannot: they have the owner's rights, or never come.
create or replace function mend._reread_versions(run bigint) returns void
language plpgsql set datestyle = 'ISO' set intervalstyle = 'postgres' as $$
declare
    ended constant mend._ended_item_list := mend._ended_items(run);
begin
    if ended.task_ids is not null then
        perform mend._save_checked_versions(
            run, ended.task_ids, mend._by_key(ended.source, ended.org, ended.keys, whole_row => false));
    end if;
end;
$$;

-- Takes the sweep's turn, and lists the unsettled items in a run's scope whose attempts are over.
create or replace function mend._ended_items(run bigint) returns mend._ended_item_list
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => false);
    s mend._source;
begin
    select * into s from mend._source x
    where x.queue_id = r.queue_id and x.version_column is not null
    for no key update;
    if not found then
        return null;
    end if;
    perform mend._require_safe_source(mend._queue_by_id(r.queue_id));

    return (
        select row(s, r.org, array_agg(u.task_id), array_agg(t.key))::mend._ended_item_list
        from mend._version_check u
        left join mend._task t on t.task_id = any (array[u.task_id])
        where u.queue_id = r.queue_id and u.org = coalesce(r.org, '') and mend._is_over(r, t)
    );
end;
$$;

-- Records the versions that the job left its rows with. `versions` is an object from key to version.
create or replace function mend._save_checked_versions(run bigint, ids bigint[], versions jsonb) returns void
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
        delete from mend._version_check u
        where u.queue_id = r.queue_id and u.org = coalesce(r.org, '') and u.task_id = item.marked_id;
        if found and versions ? item.key then
            perform mend._set_versions(array[item.task_id], array[versions ->> item.key]);
        end if;
    end loop;
end;
$$;

-- Whether a task is in a run's scope and nobody is working on it, or else has been pruned.
create or replace function mend._is_over(r mend._run, t mend._task) returns boolean
language sql stable as $$
    select t.task_id is null
        or (t.state <> 'running' and mend._covers(array[mend._scope_key(r.org, r.site)], t.org, t.site));
$$;
