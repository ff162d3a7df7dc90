-- Takes back the slots of a queue's tasks, which nothing will bring to an end.
create or replace function mend._free_slots(queue bigint) returns void
language plpgsql as $$
begin
    update mend._meter m
    set (task_ids, steps) = (
        select coalesce(array_agg(u.task_id), '{}'), coalesce(array_agg(u.step), '{}')
        from unnest(m.task_ids, m.steps) u (task_id, step)
        join mend._task t on t.task_id = any (array[u.task_id])
        where t.queue_id <> queue)
    where m.limit_id in (select g.limit_id from mend._limited g where g.queue_id = queue);
end;
$$;
