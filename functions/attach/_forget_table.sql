-- The half of detach that needs the owner's rights. Returns the source that the queue had.
create or replace function mend._forget_table(queue text, reason text) returns mend._source
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', null, null);
    s mend._source;
begin
    if q.door = 'tasks' then
        return s;
    end if;
    perform mend._require_door(q, 'table');

    update mend._queue x set door = 'tasks', run_as = null where x.queue_id = q.queue_id;
    delete from mend._source x where x.queue_id = q.queue_id returning * into s;
    perform mend._refresh_queue(q), mend._log('detach', q, reason);
    return s;
end;
$$;
