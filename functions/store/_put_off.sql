-- Ends the leases of locked tasks without a failure.
create or replace function mend._put_off(q mend._queue, ids bigint[], due_at timestamptz) returns void
language plpgsql as $$
begin
    update mend._task t
    set state = 'waiting', run_at = due_at, token = null, probing = null
    where t.task_id = any (ids);

    if due_at <= mend.now() then
        perform mend._wake(q);
    end if;
end;
$$;
