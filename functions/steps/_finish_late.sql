-- Records a step of a locked task for a worker that has lost the lease. If the task's other steps were undone
-- meanwhile, so is this one.
create or replace function mend._finish_late(t mend._task, d mend._doubt, given jsonb) returns void
language plpgsql as $$
declare
    undo_queue constant bigint := case when d.must_undo then mend._undo_queue(t, d.step) end;
begin
    perform mend._save_step(t, d.step, given);
    update mend._checkpoint c
    set payload = d.payload, undo_queue_id = undo_queue, undo = case when undo_queue is not null then 'pending' end
    where c.task_id = t.task_id and c.step = d.step;
    perform mend._end_doubt(t, d.step, 'Its worker reported that the step was done.');

    -- A chain of undos that is under way will come to it.
    if undo_queue is not null and t.state <> 'compensating' then
        perform mend._undo_next(t);
    end if;
end;
$$;
