-- Expires leases, deadlines and max_age. Returns how many tasks it dealt with.
-- Rows of a table outlive max_age in the poll of that table instead, which can look at them first.
create or replace function mend._watchdog(scopes text[], most integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    q mend._queue;
    ids bigint[];
    total integer := 0;
begin
    for q in
        select * from mend._queue s
        where coalesce(s.queue_id = only_queue, true) and (s.queue_id = 0 or exists (
            select from mend._task t where t.queue_id = s.queue_id and mend._alarm_at(t) <= moment offset 0))
        order by s.queue_id
    loop
        ids := array(
            select t.task_id from mend._task t
            where t.queue_id = q.queue_id and mend._alarm_at(t) <= moment and mend._covers(scopes, t.org, t.site)
                and case
                    when t.deadline_at <= moment then true
                    when t.token is not null then t.run_at <= moment
                    else t.stale_at <= moment and (mend._door(q)).leases
                end
            order by mend._alarm_at(t)
            limit most - total
            for update skip locked);
        if q.queue_id = 0 then
            -- Nothing judges an alert that nobody claims, so it would never learn of a shorter max_age.
            ids := ids || array(
                select t.task_id from mend._task t
                where t.queue_id = 0 and t.closed_at is null
                    and t.run_at <= moment - (select min(p.max_age) from mend._policy p where p.queue_id = 0)
                    and t.failures = 0 and t.token is null and t.stale_at > moment
                    and t.stale_at > mend._stale_at(q, t, t.run_at, mend._policy_of_task(q, t))
                    and mend._covers(scopes, t.org, t.site)
                limit most - total - cardinality(ids)
                for update skip locked);
        end if;
        continue when ids = '{}';

        begin
            perform mend._expire(q, ids);
            total := total + cardinality(ids);
        exception when lock_not_available or deadlock_detected then
            -- A parent or a run is busy. This queue can wait for the next poll; the others need not.
            continue;
        end;
    end loop;
    return total;
end;
$$;
