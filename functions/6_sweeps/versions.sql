-- Keeps a job's own write to a source row from counting as a change of that row. A new value in a sweep's
-- version_column makes a row eligible afresh, but stamping the row or working on it may change that value too. So a
-- leased item gets a row of mend._version_check, and changes of its version are ignored while that row exists. After
-- the attempt, `next_items` or `finish_run` calls mend._reread_versions, which saves the version that the job left and
-- deletes the check.

-- Records the versions that leased items have after stamping, and adds the items to mend._version_check.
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

-- Reads the versions of the rows whose attempts have ended, with the caller's rights, and saves them. `complete` and
-- `fail` cannot do this, since they run with the rights of pg_mend's owner, and after a crash neither is called.
-- What a statement_timeout leaves no time for is left for the next call.
create or replace function mend._reread_versions(run bigint) returns void
language plpgsql set datestyle = 'ISO' set intervalstyle = 'postgres' as $$
declare
    ended constant mend._ended_item_list := mend._ended_items(run);
begin
    for n in 1..coalesce(cardinality(ended.task_ids), 0) by 200 loop
        perform mend._save_checked_versions(
            run, ended.task_ids[n:n + 199],
            mend._read_by_key(ended.source, ended.org, ended.keys[n:n + 199], whole_row => false));
        exit when clock_timestamp() >= mend._stop_at(null);
    end loop;
end;
$$;

-- Locks the sweep's row of mend._source, and lists the items of mend._version_check in a run's scope whose attempts are
-- over. Returns null if the sweep has no version_column.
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
        where u.queue_id = r.queue_id and u.org = coalesce(r.org, '') and mend._is_attempt_over(r, t)
    );
end;
$$;

-- Saves the versions that the job left its rows with, and deletes their rows of mend._version_check. `versions` is an
-- object from key to version.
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
        select t.task_id, t.key, u.task_id as check_id
        from unnest(ids) u (task_id)
        left join mend._task t on t.task_id = any (array[u.task_id])
        where mend._is_attempt_over(r, t)
    loop
        delete from mend._version_check u
        where u.queue_id = r.queue_id and u.org = coalesce(r.org, '') and u.task_id = item.check_id;
        if found and versions ? item.key then
            perform mend._set_versions(array[item.task_id], array[versions ->> item.key]);
        end if;
    end loop;
end;
$$;

-- Whether a task is in a run's scope and the job has stopped writing to its row, or else has been pruned, in which case
-- `t` is all nulls.
create or replace function mend._is_attempt_over(r mend._run, t mend._task) returns boolean
language sql stable as $$
    select t.task_id is null or (mend._covers(array[mend._scope_key(r.org, r.site)], t.org, t.site) and case t.state
        when 'running' then false
        -- A recovery may well fix the row, and the task must then go on from its steps.
        when 'recovering' then t.checkpoints = 0
        -- A change during an undo may be a person's correction, so it earns a fresh start. If that is undone too, it
        -- was more likely the undo's own write, and the row would be done and undone in every run.
        when 'compensating' then not mend._follows_an_undo(t)
        else true
    end);
$$;

-- Whether the row's task before `t` had a step undone.
create or replace function mend._follows_an_undo(t mend._task) returns boolean
language plpgsql stable as $$
begin
    return coalesce((
        select (select s.undos is not null from mend._task s where s.task_id = k.task_id)
        from mend._task_key k
        where k.key = mend._indexable(t.key) and k.org = coalesce(t.org, '') and k.queue_id = t.queue_id
            and k.place < t.task_id
        order by k.place desc
        limit 1), false);
end;
$$;
