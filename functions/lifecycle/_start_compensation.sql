-- Marks each done step that has an undo, starts on the last, and returns whether there was any.
create or replace function mend._start_compensation(q mend._queue, t mend._task) returns boolean
language plpgsql as $$
begin
    update mend._checkpoint c
    set undo = 'pending', undo_task_id = null, undo_queue_id = u.undo_queue_id
    from (
        select distinct on (s.step) s.step, s.undo_queue_id
        from mend._compensation s
        where s.queue_id = q.queue_id and s.scope = any (mend._enclosing(t.org, t.site))
        order by s.step, s.site nulls last, s.org nulls last
    ) u
    where c.task_id = t.task_id and c.step = u.step and coalesce(c.undo, 'skipped') = 'skipped';

    return mend._undo_next(t);
end;
$$;
