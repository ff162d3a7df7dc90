-- The queue named, or all that the caller can see but for the alerts.
create or replace function mend._visible_queues(queue text) returns bigint[]
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
begin
    return array(select q.queue_id from mend._queues_to_read(queue, mend._require_scopes('viewer')) q);
end;
$$;
