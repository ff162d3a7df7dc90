-- Anyone who works the alerts can enqueue one, so its payload is not taken on trust.
create or replace function mend._incident_of_alert(payload jsonb) returns bigint
language sql immutable as $$
    select case
        when payload ->> 'kind' = 'incident' and payload ->> 'incident_id' similar to '[0-9]{1,18}'
            then (payload ->> 'incident_id')::bigint
    end;
$$;
