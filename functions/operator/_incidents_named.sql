-- The incident named and, with `all_orgs`, the open ones of its cause in the other orgs that the caller operates.
create or replace function mend._incidents_named(id bigint, all_orgs boolean) returns bigint[]
language plpgsql as $$
begin
    if all_orgs is not true then
        return array[id];
    end if;
    perform
        mend._require(id is not null, 'incident_id', id, 'given together with all_orgs'),
        mend._incident_for(id, must_be_open => false);
    return array(
        select i.incident_id from mend._same_cause(id) i
        where i.closed_at is null
            and (i.incident_id = id or mend._covers((select mend._scopes('operator')), i.org, null))
        order by 1);
end;
$$;
