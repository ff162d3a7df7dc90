-- Locks tasks for an operator. It waits for one at a time while it holds none of the others, so that it can
-- never close a deadlock with an application that reports on them in an order of its own.
create or replace function mend._lock_tasks(ids bigint[]) returns void
language plpgsql as $$
declare
    busy bigint;
    locked bigint[];
begin
    loop
        begin
            perform from mend._task t where t.task_id = busy for update;
            locked := array(select t.task_id from mend._task t where t.task_id = any (ids) for update skip locked);
            select t.task_id into busy from mend._task t where t.task_id = any (mend._without(ids, locked)) limit 1;
            exit when not found;
            raise sqlstate 'MN000';
        exception when sqlstate 'MN000' then
            -- That has released them.
            null;
        end;
    end loop;
end;
$$;
