-- Where a task is listed in its incident. A join in its place could be planned to read all of the incident.
create or replace function mend._membership(incident bigint, id bigint) returns tid
language plpgsql stable as $$
begin
    perform mend._require_recent_snapshot();
    return (select m.ctid from mend._incident_task m where m.incident_id = incident and m.task_id = id);
end;
$$;
