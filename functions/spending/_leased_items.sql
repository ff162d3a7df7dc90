-- The items that the runs of a queue have out. The fence is as in mend._tasks.
create or replace function mend._leased_items(queue bigint) returns setof mend._task
language sql stable as $$
    select * from mend._task as t where t.token is not null and t.queue_id + 0 = queue offset 0;
$$;
