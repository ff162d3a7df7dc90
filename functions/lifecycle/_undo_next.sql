-- Enqueues the undo of the last step still to be undone, and returns whether there was one.
create or replace function mend._undo_next(t mend._task) returns boolean
language plpgsql as $$
declare
    c mend._checkpoint;
    child bigint;
begin
    select * into c from mend._checkpoint s
    where s.task_id = t.task_id and s.undo = 'pending' and s.undo_task_id is null
    order by s.seq desc limit 1;
    if not found then
        return false;
    end if;

    child := mend._spawn(t, c.undo_queue_id, jsonb_build_object(
        'task_id', t.task_id, 'payload', coalesce(c.payload, t.payload), 'step', c.step, 'result', c.result
    ), 'compensating');
    update mend._checkpoint s set undo_task_id = child where s.task_id = t.task_id and s.step = c.step;
    return true;
end;
$$;
