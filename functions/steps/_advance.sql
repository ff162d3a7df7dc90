-- A leased task has got further. If it was held, it no longer needs a person. A dead letter that was redriven stays
-- in its incident to the end.
create or replace function mend._advance(t mend._task) returns void
language plpgsql as $$
begin
    perform mend._note_progress(t.task_id);
    if t.incident_id is not null and (
        t.verdict = 'held'
        or not exists (select from mend._failure f where f.task_id = t.task_id and f.retry_at is null)
    ) then
        perform mend._close_empty_incidents(mend._set_incident(array[t.task_id], null));
    end if;
end;
$$;
