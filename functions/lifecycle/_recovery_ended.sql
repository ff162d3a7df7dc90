create or replace function mend._recovery_ended(q mend._queue, t mend._task, child mend._task) returns void
language plpgsql as $$
begin
    update mend._task s set child_id = null where s.task_id = t.task_id;

    if child.state <> 'succeeded' then
        perform mend._alert('recovery_failed', q, t.org, t.site, t.owner,
            format('The recovery of task %s failed', t.task_id),
            jsonb_build_object(
                'task_id', t.task_id, 'recovery_task_id', child.task_id, 'message', mend._last_message(child)));
        if t.verdict = 'held' then
            update mend._task s
            set state = 'waiting',
                stale_at = mend._stale_at(q, t, t.failing_since, mend._policy_of_task(q, t))
            where s.task_id = t.task_id;
            perform mend._join_incidents(q, array[t.task_id]);
        else
            update mend._task s set state = 'dead' where s.task_id = t.task_id;
            perform mend._give_up(q, array[t.task_id]);
        end if;
    elsif t.on_recovery = 'retry' then
        perform mend._start_afresh(q, array[t.task_id], is_redrive => false);
    else
        perform mend._close(array[t.task_id], 'resolved', format('Recovered by task %s.', child.task_id));
    end if;
end;
$$;
