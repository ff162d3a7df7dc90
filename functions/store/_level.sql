-- A task's escalation level. `class` is null after a redrive.
create or replace function mend._level(state text, verdict text, class text, failures integer, incident_level integer)
returns integer
language sql immutable as $$
    select case
        when mend._needs_a_person(state, verdict) then coalesce(incident_level, 2)
        when state = 'waiting' and failures = 1 and class is not null then 0
        else 1
    end;
$$;
