create or replace function mend._warn_of_deadlines(scopes text[], most integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    t mend._task;
    total integer := 0;
begin
    for t in
        select due.* from mend._queue q
        cross join lateral (
            select * from mend._task s
            where s.queue_id = q.queue_id and mend._alarm_at(s) <= moment
                and s.warn_at <= moment and s.deadline_at > moment and mend._covers(scopes, s.org, s.site)
            order by mend._alarm_at(s)
            for update skip locked
        ) due
        where coalesce(q.queue_id = only_queue, true)
        limit most
    loop
        t.warn_at := null;
        perform mend._set_alarms(t);
        perform mend._alert('deadline_warning', mend._queue_by_id(t.queue_id), t.org, t.site, t.owner,
            format('Task %s has %s left before its deadline', t.task_id, date_trunc('second', t.deadline_at - moment)),
            jsonb_build_object('task_id', t.task_id, 'deadline_at', t.deadline_at));
        total := total + 1;
    end loop;
    return total;
end;
$$;
