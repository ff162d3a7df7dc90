create or replace function mend._has_open_task(incident bigint) returns boolean
language plpgsql stable as $$
begin
    return exists (select from mend._incident_task m where m.incident_id = incident);
end;
$$;
