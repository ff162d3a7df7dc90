-- What the end of its recovery means for a locked task.
create or replace function mend._recovery_ended(q mend._queue, t mend._task, child mend._task) returns void
language plpgsql as $$
begin
    perform mend._forget_child(t.task_id);

    if child.state <> 'succeeded' then
        perform mend._alert('recovery_failed', q, t.org, t.site, t.owner,
            format('The recovery of task %s failed', t.task_id),
            jsonb_build_object(
                'task_id', t.task_id, 'recovery_task_id', child.task_id,
                'message', (mend._last_failure(child)).message));
        if t.verdict = 'held' then
            perform mend._resume(q, t);
            perform mend._join_incidents(q, array[t.task_id]);
        else
            perform mend._mark_dead(array[t.task_id]);
            perform mend._give_up(q, array[t.task_id]);
        end if;
    elsif t.on_recovery = 'retry' then
        perform mend._start_afresh(q, array[t.task_id], is_redrive => false);
    else
        perform mend._close(array[t.task_id], 'resolved', format('Recovered by task %s.', child.task_id));
    end if;
end;
$$;
