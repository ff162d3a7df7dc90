-- The items that the runs of a queue have out. Each has an alarm, and few other tasks of a sweep do.
create or replace function mend._leased_items(queue bigint) returns setof mend._task
language sql stable as $$
    select * from mend._task as t where t.queue_id = queue and mend._alarm_at(t) is not null and t.token is not null;
$$;
