-- As the row policy has it: an incident spans the sites of an org, and shows to a site that has a task in it.
create or replace function mend._sees_incident(scopes text[], i mend._incident) returns boolean
language plpgsql stable as $$
begin
    if mend._covers(scopes, i.org, i.site) then
        return true;
    end if;
    return mend._reaches(scopes, i.org, null) and exists (
        select from mend._incident_task m
        cross join lateral (select s.org, s.site from mend._task s where s.task_id = m.task_id offset 0) t
        where m.incident_id = i.incident_id and mend._covers(scopes, t.org, t.site));
end;
$$;
