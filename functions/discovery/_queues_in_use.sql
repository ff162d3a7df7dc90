-- The queues that the caller can see, each with the table that it watches or is attached to, if any.
--
-- Where this release is not installed, the command's scan runs a copy of it under another schema name. It leaves a
-- quoted name as it is, so this reads the real installation, which may be older, closed to the caller or missing.
create or replace function mend._queues_in_use() returns table (queue text, source text)
language plpgsql stable as $$
begin
    return query
    select q.name, quote_ident(s.schema_name) || '.' || quote_ident(s.table_name)
    from "mend"._queue q left join "mend"._source s on s.queue_id = q.queue_id and q.door = 'table';
exception when undefined_table or invalid_schema_name or insufficient_privilege then
    return;
end;
$$;
