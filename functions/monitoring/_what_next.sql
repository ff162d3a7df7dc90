create or replace function mend._what_next(q mend._queue, t mend._task) returns text
language sql stable as $$
    select case t.state
        when 'waiting' then (mend._door(q)).due_task_is || case
            when t.run_at > mend.now()
                and exists (select from mend._wait as w where w.task_id = t.task_id and w.is_for_signal)
                then ' once its signal comes, or else at this time.'
            else ' once it is due.'
        end
        when 'running' then case
            when t.token is null
                then 'Its row is with the application. If it is still silent at this time, it becomes a dead letter.'
            else format(
                'It is leased to %s. If the lease runs out at this time, that is a failed attempt.',
                coalesce(t.worker, 'a worker'))
        end
        when 'recovering' then format('It waits for its recovery, task %s.', t.child_id)
        when 'compensating' then format(
            'It waits for an undo, task %s. If that is a dead letter, redrive or resolve it.', t.child_id)
        when 'dead' then case
            when exists (select from mend._redriven as r where r.task_id = t.task_id and r.released_at is null)
                then 'A redrive will release it; see mend.redrives.'
            when t.verdict = 'in_doubt'
                then 'Look the step up at its provider, undo it by hand if it happened, and resolve this task.'
            when t.verdict = 'observed'
                then 'Its table is only observed. Run the job again with your job system, or resolve the task.'
            else format('It is a dead letter (%s), and waits for a person to redrive or resolve it.', t.verdict)
        end
        else 'Nothing: it is closed.'
    end;
$$;
