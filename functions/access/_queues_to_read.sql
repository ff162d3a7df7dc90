-- The queue named, or all that reach into the scopes but for the alerts.
create or replace function mend._queues_to_read(queue text, scopes text[]) returns setof mend._queue
language plpgsql as $$
begin
    if queue is not null then
        return next mend._queue_within(queue, 'viewer', scopes);
    else
        return query
        select * from mend._queue q where q.queue_id <> 0 and mend._reaches(scopes, q.org, q.site) order by q.name;
    end if;
end;
$$;
