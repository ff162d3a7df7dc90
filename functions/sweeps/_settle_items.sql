-- Closes the tasks whose rows have left the source, and leases those in `present` to the run.
create or replace function mend._settle_items(run bigint, gone bigint[], present bigint[]) returns mend.claimed[]
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run, must_be_running => true);
    q constant mend._queue := mend._queue_by_id(r.queue_id);
    ours constant bigint[] := array(
        select t.task_id
        from unnest(gone || present) u (task_id)
        cross join lateral (
            select s.task_id from mend._task s
            where s.task_id = u.task_id and s.queue_id = r.queue_id
                and (s.state = 'waiting' or (s.state = 'dead' and s.task_id = any (gone)))
                and mend._covers(array[mend._scope(r.org, r.site)], s.org, s.site)
            for update skip locked
        ) t);
    to_lease constant bigint[] := mend._without(ours, gone);
begin
    perform mend._close(mend._without(ours, to_lease), 'cancelled', 'Its row left the source.');
    return array(select l from mend._lease(to_lease, null, q.lease, run) l);
end;
$$;
