-- Those of a meter's slots whose tasks still run the step that they were let in for, or are about to. Nothing has
-- to give a slot back, so none can leak.
create or replace function mend._slots_taken(m mend._meter, starting bigint[], out task_ids bigint[], out steps text[])
language plpgsql stable as $$
begin
    select coalesce(array_agg(s.task_id), '{}'), coalesce(array_agg(s.step), '{}') into task_ids, steps
    from (
        select distinct on (u.task_id) u.task_id, u.step
        from unnest(m.task_ids, m.steps) u (task_id, step)
        join mend._task t on t.task_id = any (array[u.task_id])
        where t.state = 'running' and (u.step is null or t.step = u.step) or t.task_id in (select unnest(starting))
        order by u.task_id, u.step nulls first
    ) s;
end;
$$;
