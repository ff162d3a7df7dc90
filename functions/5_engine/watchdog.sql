-- Expires leases, deadlines and max_age. Returns how many tasks it dealt with.
-- Rows of a table outlive max_age in the poll of that table instead, which can look at them first.
create or replace function mend._watchdog(scopes text[], max_rows integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    q mend._queue;
    ids bigint[];
    total integer := 0;
begin
    for q in
        select * from mend._queue s
        where coalesce(s.queue_id = only_queue, true) and (s.queue_id = 0 or exists (
            select from mend._task t where t.queue_id = s.queue_id and mend._alarm_at(t) <= now offset 0))
        order by s.queue_id
    loop
        ids := array(
            select t.task_id from mend._task t
            where t.queue_id = q.queue_id and mend._alarm_at(t) <= now and mend._covers(scopes, t.org, t.site)
                and case
                    when t.deadline_at <= now then true
                    when t.token is not null then t.run_at <= now
                    else t.stale_at <= now and (mend._kind(q)).leases
                end
            order by mend._alarm_at(t)
            limit max_rows - total
            for update skip locked);
        if q.queue_id = 0 then
            -- Nothing judges an alert that nobody claims, so it would never learn of a shorter max_age.
            ids := ids || array(
                select t.task_id from mend._task t
                where t.queue_id = 0 and t.closed_at is null
                    and t.run_at <= now - (select min(p.max_age) from mend._policy p where p.queue_id = 0)
                    and t.failures = 0 and t.token is null and t.stale_at > now
                    and t.stale_at > mend._stale_at(q, t, t.run_at, mend._policy_of_task(q, t))
                    and mend._covers(scopes, t.org, t.site)
                limit max_rows - total - cardinality(ids)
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

-- The watchdog's verdict on locked tasks that may have outlived a deadline, a lease or max_age.
create or replace function mend._expire(q mend._queue, ids bigint[]) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    t mend._task;
    reports mend._report[];
    stale bigint[];
    unwanted bigint[];
begin
    for t in select * from mend._task s where s.task_id = any (ids) loop
        if t.deadline_at <= now then
            reports := reports || mend._error(
                q, t.task_id, 'deadline exceeded', class => 'timeout', origin => 'deadline');
        elsif t.token is not null then
            continue when t.run_at > now;
            reports := reports || mend._error(
                q, t.task_id, 'lease expired: the worker stopped without reporting',
                class => 'timeout', origin => 'lease');
        elsif t.stale_at is not null then
            -- A pause or a change of policy may have moved the limit since it was noted.
            t.stale_at := mend._stale_at(q, t, coalesce(t.failing_since, mend._due_at(t)),
                mend._policy_of_task(q, t));
            if t.stale_at is null or t.stale_at > now then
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
        insert into mend._crash_suspect (task_id, queue_id, failures)
        select s.task_id, s.queue_id, s.failures from mend._task s
        where s.task_id = any (array(select r.task_id from unnest(reports) r where r.origin = 'lease'))
            and s.state = 'waiting' and q.kind = 'tasks' and q.queue_id <> 0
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

create or replace function mend._warn_of_deadlines(scopes text[], max_rows integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    t mend._task;
    total integer := 0;
begin
    for t in
        select due.* from mend._queue q
        cross join lateral (
            select * from mend._task s
            where s.queue_id = q.queue_id and mend._alarm_at(s) <= now
                and s.warn_at <= now and s.deadline_at > now and mend._covers(scopes, s.org, s.site)
            order by mend._alarm_at(s)
            for update skip locked
        ) due
        where coalesce(q.queue_id = only_queue, true)
        limit max_rows
    loop
        t.warn_at := null;
        perform mend._set_alarms(t);
        perform mend._alert('deadline_warning', mend._queue_by_id(t.queue_id), t.org, t.site, t.owner,
            format('Task %s has %s left before its deadline', t.task_id, date_trunc('second', t.deadline_at - now)),
            jsonb_build_object('task_id', t.task_id, 'deadline_at', t.deadline_at));
        total := total + 1;
    end loop;
    return total;
end;
$$;
