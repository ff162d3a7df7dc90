-- Enqueues an undo or a recovery for a task, which then waits for it in `new_state`.
create or replace function mend._spawn(t mend._task, child_queue_id bigint, child_payload jsonb, new_state text)
returns bigint
language plpgsql as $$
declare
    q mend._queue := mend._queue_by_id(child_queue_id);
    child bigint;
begin
    q.org := t.org;
    q.site := t.site;
    child := (mend._insert_tasks(q, array[child_payload], task_owner => t.owner, parent => t.task_id))[1];
    perform mend._wake(q);

    -- A deadline still binds a recovery, but an undo has to finish however long it takes.
    update mend._task s
    set state = new_state, child_id = child, token = null, probing = null, stale_at = null,
        deadline_at = case when new_state = 'recovering' then s.deadline_at end,
        warn_at = case when new_state = 'recovering' then s.warn_at end
    where s.task_id = t.task_id;
    return child;
end;
$$;
