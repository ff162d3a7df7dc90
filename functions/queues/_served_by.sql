-- Which call runs a queue's table or handlers: `poll`, `work` or neither.
create or replace function mend._served_by(q mend._queue) returns text
language sql stable as $$
    select case
        when not (mend._door(q)).leases then 'poll'
        when q.handler is not null or exists (select from mend._step as s where s.queue_id = q.queue_id) then 'work'
    end;
$$;
