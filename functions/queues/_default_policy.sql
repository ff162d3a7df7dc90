create or replace function mend._default_policy(q mend._queue) returns mend.policy
language sql immutable as $$
    select case
        when q.door = 'sweep' then row(5, 'fixed', '12:00', 2, null, 0, null, true)::mend.policy
        -- An alert is worth more tries than a task, and is wanted sooner.
        when q.queue_id = 0 then row(20, 'exponential', '00:00:30', 2, '01:00', 0.1, '72:00', true)::mend.policy
        else row(3, 'exponential', '00:02', 2, '01:00', 0.1, '72:00', true)::mend.policy
    end;
$$;
