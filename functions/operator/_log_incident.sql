create or replace function mend._log_incident(action text, i mend._incident, note text) returns void
language plpgsql as $$
declare
    q mend._queue := mend._queue_by_id(i.queue_id);
begin
    q.org := i.org;
    q.site := i.site;
    perform mend._log(action, q, note, incident_id => i.incident_id);
end;
$$;
