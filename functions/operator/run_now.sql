create or replace function mend.run_now(task_ids bigint[], reason text default null) returns integer
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    selected bigint[];
    part record;
    ids bigint[] := array[]::bigint[];
begin
    perform mend._require(task_ids is not null, 'task_ids', task_ids::text, 'a list of task ids');
    selected := mend._select_tasks(task_ids, null, null, false);
    perform mend._lock_tasks(selected);
    for part in
        select t.queue_id, array_agg(t.task_id) as task_ids from mend._task t
        where t.task_id = any (selected)
        group by t.queue_id
    loop
        ids := ids || mend._hasten(mend._queue_by_id(part.queue_id), part.task_ids);
    end loop;

    perform mend._log_tasks('run_now', ids, reason);
    return cardinality(ids);
end;
$$;

comment on function mend.run_now is
'Makes tasks that wait for a later time due now, and returns how many. Their attempts stay as they are, and pauses, '
'breakers and limits still hold them. It leaves any other task alone; for a dead letter, use `redrive`. '
'Role: operator.';
