-- Makes a dead letter for each step that a closed task has left in doubt, and returns how many. It only stands in for
-- that task, so that an incident holds the question until a person answers it.
create or replace function mend._tell_of_doubts(scopes text[], most integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    d mend._doubt;
    t mend._task;
    q mend._queue;
    stand_in bigint;
    total integer := 0;
begin
    for d in
        select * from mend._doubt s
        where s.tell_at <= moment and s.stand_in_id is null and coalesce(s.queue_id = only_queue, true)
            and mend._covers(scopes, s.org, s.site)
        order by s.tell_at
        limit most
        for update skip locked
    loop
        select * into t from mend._task s where s.task_id = d.task_id;
        q := mend._queue_by_id(d.queue_id);
        q.org := d.org;
        q.site := d.site;
        stand_in := (mend._insert_tasks(q, array[jsonb_build_object(
            'task_id', t.task_id, 'key', t.key, 'payload', coalesce(d.payload, t.payload), 'step', d.step,
            'idempotency_key', d.idempotency_key)], task_owner => t.owner, parent => t.task_id))[1];
        update mend._doubt s set stand_in_id = stand_in where s.task_id = d.task_id and s.step = d.step;

        perform mend._fail(q, array[mend._error(
            q, stand_in,
            format('step %s may have happened, and its task is %s', mend._first_of_its_name(d.step), t.state),
            class => 'permanent', step => d.step, origin => 'in_doubt')]);
        total := total + 1;
    end loop;
    return total;
end;
$$;
