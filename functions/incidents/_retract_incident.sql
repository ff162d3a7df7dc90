-- Takes back an incident, and its alert, that this transaction opened for a failure which it has taken back.
create or replace function mend._retract_incident(t mend._task) returns void
language plpgsql as $$
begin
    delete from mend._incident i
    where i.incident_id = t.incident_id and i.task_id = t.task_id and i.failure_seq = t.failures
        and not mend._has_open_task(i.incident_id);
    if found then
        perform mend._delete_tasks(array[mend._task_of_key(0, t.org, format('incident %s level 2', t.incident_id))]);
    end if;
end;
$$;
