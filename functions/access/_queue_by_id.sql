-- No access check: for a task or run that has had its own.
create or replace function mend._queue_by_id(id bigint) returns mend._queue
language plpgsql stable as $$
declare
    whole record;
begin
    -- Reading the row as one value spares setting up each of its columns.
    select q into strict whole from mend._queue q where q.queue_id = id;
    return whole.q;
end;
$$;
