-- Records a step for the holder of the lease, and returns its result as it is stored.
create or replace function mend._finish_step(t mend._task, name text, given jsonb) returns jsonb
language plpgsql as $$
declare
    q constant mend._queue := mend._queue_by_id(t.queue_id);
begin
    -- Saving a step again is no progress. If it reset the attempts, a task could fail for ever.
    if not mend._save_step(t, name, given) then
        perform mend._renew_lease(t.task_id, t.lease);
        return (select c.result from mend._checkpoint c where c.task_id = t.task_id and c.step = name);
    end if;
    perform mend._end_doubt(t, name, null), mend._advance(t);

    -- Only a step's own breaker counts a checkpoint, and such a breaker is a narrow guard.
    if q.has_narrow_guards then
        perform mend._count_call(q, t.org, t.site, mend._gated_step(q, name), probing => t.probing, steps_only => true,
            was_suspect => t.class = 'unknown');
    end if;
    return given;
end;
$$;
