-- Which call runs a queue's table or handlers: `poll`, `work` or neither.
create or replace function mend._served_by(q mend._queue) returns text
language plpgsql stable as $$
begin
    if not (mend._door(q)).leases then
        return 'poll';
    elsif q.handler is not null or exists (select from mend._step s where s.queue_id = q.queue_id) then
        return 'work';
    end if;
    return null;
end;
$$;
