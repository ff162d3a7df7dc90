-- Takes the last failure of a locked task back, with the recovery that it started, so that the task waits again.
-- Only for a failure that this transaction recorded, which nobody has seen.
create or replace function mend._unrecord(t mend._task, f mend._failure) returns void
language plpgsql as $$
begin
    delete from mend._failure s where s.task_id = f.task_id and s.seq = f.seq;

    if (f.pairing).former_state not in ('waiting', 'running') then
        update mend._task s set failures = s.failures - 1 where s.task_id = t.task_id;
        return;
    end if;

    update mend._task s
    set state = 'waiting', run_at = f.failed_at, verdict = null, probing = (f.pairing).probing,
        child_id = null, on_recovery = case when s.child_id is null then s.on_recovery end,
        failures = s.failures - 1, attempt = s.attempt - f.spent::integer,
        free_failures = greatest(s.free_failures - (not f.spent)::integer, 0)
    where s.task_id = t.task_id;
    perform mend._delete_tasks(array[t.child_id]);
    perform mend._set_incident(array[t.task_id], null) where t.verdict is not null;
end;
$$;
