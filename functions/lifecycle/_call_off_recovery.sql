-- Cancels the recovery of a task that no longer waits for it. If its worker is reporting at this
-- moment it is left to finish, since waiting would break the lock order; its outcome is then ignored.
create or replace function mend._call_off_recovery(t mend._task) returns void
language plpgsql as $$
declare
    child mend._task;
begin
    if t.child_id is null then
        return;
    end if;
    perform mend._forget_child(t.task_id);

    select * into child from mend._task s where s.task_id = t.child_id for update skip locked;
    if found and child.closed_at is null then
        perform mend._cancel(child, format('Task %s no longer needs it.', t.task_id));
    end if;
end;
$$;
