-- The open tasks of an incident.
create or replace function mend._tasks_in(incident bigint) returns setof mend._task
language sql stable as $$
    select t.* from mend._incident_task as m
    cross join lateral (select * from mend._task as s where s.task_id = m.task_id offset 0) as t
    where m.incident_id = incident;
$$;
