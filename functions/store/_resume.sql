-- Recovering to waiting, for a locked task that still has retries: its wait goes on where it was.
create or replace function mend._resume(q mend._queue, t mend._task) returns void
language plpgsql as $$
begin
    update mend._task s
    set state = 'waiting', stale_at = mend._stale_at(q, t, t.failing_since, mend._policy_of_task(q, t)),
        run_at = (
            select f.retry_at from mend._failure f
            where f.task_id = t.task_id and f.retry_at is not null
            order by f.seq desc limit 1)
    where s.task_id = t.task_id;
end;
$$;
