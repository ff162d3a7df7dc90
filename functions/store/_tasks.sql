-- The tasks with these ids, by the primary key whatever else the query asks of them. Without the fence, a
-- condition such as `state = 'running'` lets the planner read the whole of a partial index that it takes for empty.
create or replace function mend._tasks(ids bigint[]) returns setof mend._task
language sql stable as $$
    select * from mend._task as t where t.task_id = any (ids) offset 0;
$$;
