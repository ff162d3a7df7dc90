-- Expires the lapsed leases of a run's sweep, which frees what they had reserved, without waiting for a poller.
create or replace function mend._watch_leases(q mend._queue, r mend._run) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    ids constant bigint[] := array(
        select t.task_id from mend._task t
        where t.queue_id = q.queue_id and mend._alarm_at(t) <= moment and t.token is not null and t.run_at <= moment
            and mend._covers(array[mend._scope(r.org, r.site)], t.org, t.site)
        limit 10000
        for update skip locked);
begin
    if ids = '{}' then
        return;
    end if;

    -- Their runs will be charged, and the caller's own locked next. All at once keeps to the lock order.
    perform from mend._run s
    where s.run_id = any (r.run_id || array(select t.run_id from mend._task t where t.task_id = any (ids)))
    order by s.run_id
    for no key update;
    perform mend._expire(q, ids);
end;
$$;
