create or replace function mend._save_steps(queue text, steps text[], handlers text[], run_as text, reason text)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'admin', null, null);
begin
    perform
        mend._require_door(q, 'tasks'),
        mend._require(
            coalesce(cardinality(steps) = cardinality(handlers), false),
            'steps', steps::text, 'as many as the handlers'),
        mend._require(
            (select count(distinct s) from unnest(steps) s) = cardinality(steps),
            'steps', steps::text, 'distinct names');

    update mend._queue s set run_as = mend._run_as(s, _save_steps.run_as) where s.queue_id = q.queue_id;
    delete from mend._step s where s.queue_id = q.queue_id;
    insert into mend._step (queue_id, position, step, handler)
    select q.queue_id, u.position, mend._name(u.step, 'step'), u.handler
    from unnest(steps, handlers) with ordinality u (step, handler, position);

    perform mend._log(
        'set_steps', q, reason, jsonb_build_object('steps', steps, 'handlers', handlers, 'run_as', run_as));
end;
$$;
