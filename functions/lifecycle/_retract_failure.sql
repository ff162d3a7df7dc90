-- Takes back a failure that this transaction captured, so that a fuller report of it can be judged instead.
create or replace function mend._retract_failure(t mend._task, former_state text, probed bigint) returns void
language plpgsql as $$
declare
    f mend._failure;
begin
    delete from mend._failure s where s.task_id = t.task_id and s.seq = t.failures returning * into f;
    perform mend._uncount_failure(f);

    if former_state not in ('waiting', 'running') then
        update mend._task s set failures = s.failures - 1 where s.task_id = t.task_id;
        return;
    end if;

    delete from mend._task s where s.task_id = t.child_id;
    update mend._task s
    set child_id = null, on_recovery = case when s.child_id is null then s.on_recovery end, probing = probed,
        state = 'waiting', failures = s.failures - 1, attempt = s.attempt - f.spent::integer,
        free_failures = greatest(s.free_failures - (not f.spent)::integer, 0),
        incident_id = case when s.verdict is null then s.incident_id end
    where s.task_id = t.task_id;

    -- An incident that this very failure opened has been seen by nobody, and neither has its alert.
    delete from mend._incident i
    where i.incident_id = t.incident_id and i.task_id = t.task_id and i.failure_seq = t.failures
        and not exists (select from mend._task s where s.incident_id = i.incident_id and s.closed_at is null);
    if found then
        delete from mend._task s
        where s.queue_id + 0 = 0 and s.key = format('incident %s level 2', t.incident_id) and s.closed_at is null;
    end if;
end;
$$;
