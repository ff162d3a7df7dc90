create or replace function mend._warn_of_deadlines(scopes text[], most integer) returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    t record;
    total integer := 0;
begin
    for t in
        select s.task_id, s.queue_id, s.org, s.site, s.owner, s.deadline_at from mend._task s
        where coalesce(s.warn_at, s.deadline_at) <= moment and s.deadline_at > moment
            and mend._covers(scopes, s.org, s.site)
        order by coalesce(s.warn_at, s.deadline_at)
        limit most
        for update skip locked
    loop
        update mend._task s set warn_at = null where s.task_id = t.task_id;
        perform mend._alert('deadline_warning', mend._queue_by_id(t.queue_id), t.org, t.site, t.owner,
            format('Task %s has %s left before its deadline', t.task_id, date_trunc('second', t.deadline_at - moment)),
            jsonb_build_object('task_id', t.task_id, 'deadline_at', t.deadline_at));
        total := total + 1;
    end loop;
    return total;
end;
$$;
