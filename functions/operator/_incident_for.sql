-- An open incident, checked and locked for an operator of all its tasks.
create or replace function mend._incident_for(id bigint, must_be_open boolean default true) returns mend._incident
language plpgsql as $$
declare
    i mend._incident;
    sites text[];
    viewer constant text[] := mend._scopes('viewer');
begin
    select * into i from mend._incident s where s.incident_id = id;
    if not (found and mend._covers(mend._scopes('operator'), i.org, null)) then
        sites := coalesce(nullif(
            array(select distinct t.site from mend._tasks_in(id) t), '{}'
        ), array[i.site]);
        if i.incident_id is null
            or exists (select from unnest(sites) s where not mend._covers(mend._scopes('operator'), i.org, s))
        then
            perform mend._refuse('operator', 'incident ' || coalesce(id::text, 'NULL'),
                i.incident_id is not null
                    and exists (select from unnest(sites) s where mend._covers(viewer, i.org, s)));
        end if;
    end if;

    if must_be_open then
        select * into i from mend._incident s where s.incident_id = id for no key update;
        if i.closed_at is not null then
            perform mend._wrong_state(format('incident %s is closed', id), 'mend.incidents lists the open ones.');
        end if;
    end if;
    return i;
end;
$$;
