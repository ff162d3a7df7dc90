-- Enqueues an undo or a recovery for a task, which then waits for it in `new_state` unless it has closed.
create or replace function mend._spawn(
    t mend._task, child_queue_id bigint, child_payload jsonb, new_state text, on_success text default null
)
returns bigint
language plpgsql as $$
declare
    q mend._queue := mend._queue_by_id(child_queue_id);
    child bigint;
begin
    q.org := t.org;
    q.site := t.site;
    child := (mend._insert_tasks(q, array[child_payload], task_owner => t.owner, parent => t.task_id))[1];
    perform mend._await_child(t.task_id, new_state, child, on_success) where t.closed_at is null;
    perform mend._wake(q);
    return child;
end;
$$;
