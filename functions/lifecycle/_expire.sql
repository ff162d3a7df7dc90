-- The watchdog's verdict on locked tasks that may have outlived a deadline, a lease or max_age.
create or replace function mend._expire(q mend._queue, ids bigint[]) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    t mend._task;
    reports mend._report[];
    stale bigint[];
    unwanted bigint[];
begin
    for t in select * from mend._task s where s.task_id = any (ids) loop
        if t.deadline_at <= moment then
            reports := reports || mend._error(
                q, t.task_id, 'deadline exceeded', class => 'timeout', origin => 'deadline');
        elsif t.token is not null then
            continue when t.run_at > moment;
            reports := reports || mend._error(
                q, t.task_id, 'lease expired: the worker stopped without reporting',
                class => 'timeout', origin => 'lease');
        elsif t.stale_at is not null then
            -- A pause or a change of policy may have moved the limit since it was noted.
            t.stale_at := mend._stale_at(q, t, coalesce(t.failing_since, mend._due_at(t)),
                mend._policy_of_task(q, t));
            if t.stale_at is null or t.stale_at > moment then
                perform mend._set_alarms(t);
            elsif t.failures = 0 then
                unwanted := unwanted || t.task_id;
            else
                stale := stale || t.task_id;
            end if;
        end if;
    end loop;

    if reports is not null then
        perform mend._fail(q, reports);
        -- Any of them may be what killed the worker. Alerts and a sweep's items are not kept apart.
        insert into mend._suspect (task_id, queue_id, failures)
        select s.task_id, s.queue_id, s.failures from mend._task s
        where s.task_id = any (array(select r.task_id from unnest(reports) r where r.origin = 'lease'))
            and s.state = 'waiting' and q.door = 'tasks' and q.queue_id <> 0
        on conflict (task_id) do update set failures = excluded.failures, worker = null, token = null;
    end if;
    if stale is not null then
        perform mend._dead_letter(q, stale, 'stale');
    end if;
    if unwanted is not null then
        perform mend._close(unwanted, 'cancelled', 'Nobody claimed it in time.');
    end if;
end;
$$;
