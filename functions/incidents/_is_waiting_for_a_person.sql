-- Whether an incident has a task that no redrive is taking care of. An automatic one counts only once its canaries
-- have succeeded.
-- After a storm, statistics say that any row will do, and a small incident would read the whole table.
create or replace function mend._is_waiting_for_a_person(incident bigint) returns boolean
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return exists (
        select from mend._incident_task m
        where m.incident_id = incident
            and (select mend._needs_a_person(t.state, t.verdict) from mend._task t where t.task_id = m.task_id)
            and (not exists (select from mend._redriven r where r.task_id = m.task_id and r.released_at is null)
                or (select i.is_on_trial from mend._incident i where i.incident_id = incident))
    );
end;
$$;
