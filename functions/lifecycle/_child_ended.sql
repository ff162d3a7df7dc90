-- Moves a task on when its undo or recovery has closed or died.
create or replace function mend._child_ended(id bigint) returns void
language plpgsql as $$
declare
    child mend._task;
    t mend._task;
    q mend._queue;
    undone text;
begin
    select * into child from mend._task s where s.task_id = id;
    select * into t from mend._task s where s.task_id = child.parent_id and s.child_id = id for update;

    -- A task that has closed does not wait for the undo of a step that was reported late.
    update mend._checkpoint c
    set undo = case child.state when 'succeeded' then 'undone' when 'resolved' then 'resolved' else 'skipped' end
    where c.task_id = child.parent_id and c.undo_task_id = id and child.state <> 'dead'
    returning case when c.undo <> 'skipped' then c.step end into undone;
    if t.task_id is null then
        return;
    end if;
    q := mend._queue_by_id(t.queue_id);

    if t.state = 'recovering' then
        perform mend._recovery_ended(q, t, child);
    elsif child.state = 'dead' then
        -- The chain waits here until a person redrives or resolves the undo.
        perform mend._alert('undo_failed', q, t.org, t.site, t.owner,
            format('The undo of step %s of task %s failed', child.payload ->> 'step', t.task_id),
            jsonb_build_object(
                'task_id', t.task_id, 'undo_task_id', id, 'message', (mend._last_failure(child)).message));
    else
        perform mend._count_undo(t.task_id, undone) where undone is not null;
        if not mend._undo_next(t) then
            if t.verdict = 'cancelled' then
                perform mend._forget_child(t.task_id);
                perform mend._close(array[t.task_id], 'cancelled', t.note);
            else
                perform mend._dead_letter(q, array[t.task_id]);
            end if;
        end if;
    end if;
end;
$$;
