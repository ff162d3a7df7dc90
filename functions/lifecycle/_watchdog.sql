-- Expires leases, deadlines and max_age, each found through its own index. Returns how many tasks it dealt with.
-- Rows of an attached table outlive max_age in mend._serve_table instead, which can look at them first.
create or replace function mend._watchdog(scopes text[], most integer) returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    tables constant bigint[] := array(select q.queue_id from mend._queue q where q.door = 'table');
    batch record;
    total integer := 0;
begin
    for batch in
        with leases as (
            select t.task_id, t.queue_id from mend._task t
            where t.token is not null and t.run_at <= moment and mend._covers(scopes, t.org, t.site)
            order by t.run_at limit most for update skip locked
        ),
        deadlines as (
            select t.task_id, t.queue_id from mend._task t
            where coalesce(t.warn_at, t.deadline_at) <= moment and t.deadline_at <= moment
                and mend._covers(scopes, t.org, t.site)
            order by coalesce(t.warn_at, t.deadline_at) limit most for update skip locked
        ),
        stale as (
            select t.task_id, t.queue_id from mend._task t
            where t.stale_at <= moment and t.token is null and t.queue_id <> all (tables)
                and mend._covers(scopes, t.org, t.site)
            order by t.stale_at limit most for update skip locked
        )
        select o.queue_id, array_agg(o.task_id) as task_ids
        from (table leases union table deadlines union table stale limit most) o
        group by o.queue_id
        order by o.queue_id
    loop
        begin
            perform mend._expire(mend._queue_by_id(batch.queue_id), batch.task_ids);
            total := total + cardinality(batch.task_ids);
        exception when lock_not_available or deadlock_detected then
            -- A parent or a run is busy. This queue can wait for the next poll; the others need not.
            continue;
        end;
    end loop;
    return total;
end;
$$;
