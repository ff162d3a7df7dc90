create or replace function mend._save_steps(queue text, steps text[], handlers text[], run_as text, reason text)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', null, null);
    dropped record;
begin
    perform
        mend._require_door(q, 'tasks'),
        mend._require(
            coalesce(cardinality(steps) = cardinality(handlers), false),
            'steps', steps::text, 'as many as the handlers'),
        mend._require(
            (select count(distinct s) from unnest(steps) s) = cardinality(steps),
            'steps', steps::text, 'distinct names');

    -- If one of the new steps is an old one renamed, the tasks that have done it would do it again.
    if exists (select unnest(steps) except select s.step from mend._step s where s.queue_id = q.queue_id) then
        for dropped in
            select c.step, count(*) as tasks
            from mend._task t
            cross join lateral (select * from mend._checkpoint x where x.task_id = t.task_id offset 0) c
            where t.queue_id = q.queue_id and t.closed_at is null and t.checkpoints > 0
                and coalesce(c.undo, 'skipped') = 'skipped' and c.step <> all (steps)
                and c.step in (select s.step from mend._step s where s.queue_id = q.queue_id)
            group by c.step order by c.step limit 1
        loop
            perform mend._wrong_state(
                format('step %L cannot be replaced: %s done it, and would run the new step too',
                    dropped.step, mend._counted(dropped.tasks, 'open task has', 'open tasks have')),
                'Keep the name and change only its handler, or wait for those tasks to close. '
                'If the new step is meant to run for them, add it in one call and remove the old one in another.');
        end loop;
    end if;

    update mend._queue s set run_as = mend._run_as(s, _save_steps.run_as) where s.queue_id = q.queue_id;
    delete from mend._step s where s.queue_id = q.queue_id;
    insert into mend._step (queue_id, position, step, handler)
    select q.queue_id, u.position, mend._name(u.step, 'step'), u.handler
    from unnest(steps, handlers) with ordinality u (step, handler, position);

    perform mend._log(
        'set_steps', q, reason, jsonb_build_object('steps', steps, 'handlers', handlers, 'run_as', run_as));
end;
$$;
