-- An incident, and the open ones of its cause in other orgs.
create or replace function mend._same_cause(id bigint) returns setof mend._incident
language sql stable as $$
    select i.* from mend._incident as i where i.incident_id = id
    union all
    select s.* from mend._incident as i
    inner join mend._incident as s on i.queue_id = s.queue_id and i.fingerprint = s.fingerprint
    where i.incident_id = id and s.incident_id <> id and s.closed_at is null and s.step is not distinct from i.step;
$$;
