-- Marks each done step that has an undo, starts on the last, and returns whether there was any.
create or replace function mend._start_compensation(t mend._task) returns boolean
language plpgsql as $$
begin
    update mend._checkpoint c
    set undo = 'pending', undo_task_id = null, undo_queue_id = mend._undo_queue(t, c.step)
    where c.task_id = t.task_id and coalesce(c.undo, 'skipped') = 'skipped' and mend._undo_queue(t, c.step) is not null;
    update mend._doubt d set must_undo = true where d.task_id = t.task_id;

    return mend._undo_next(t);
end;
$$;
