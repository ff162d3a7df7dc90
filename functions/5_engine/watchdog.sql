-- Expires the leases, deadlines and max_age of tasks, and warns of deadlines that are near. The poller runs
-- mend._watchdog and mend._warn_of_deadlines, which find their tasks through the index _task_alarm. Claims call
-- mend._expire_in_time on the overdue tasks that they meet, so a crashed worker's task is retried even with no poller.
-- An expired lease or deadline goes to mend._fail (fail.sql) like any other failure.

-- Expires up to `max_rows` overdue tasks, and returns how many it dealt with. The max_age of a job table's task is left
-- to the poll of that table, which can first read the row to see whether it has succeeded.
create or replace function mend._watchdog(scopes text[], max_rows integer, only_queue bigint) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    q mend._queue;
    ids bigint[];
    id bigint;
    expired integer;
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
            -- An alert's `stale_at` is set when it is enqueued, and only a failure recomputes it. So find the unclaimed
            -- alerts that are past a max_age which has been shortened since.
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

        perform mend._expire(q, ids);
        total := total + cardinality(ids);
    end loop;
    return total;
exception when lock_not_available or deadlock_detected then
    -- A parent task or a run is locked. Leave its queue for the next poll, and do each of the others alone.
    total := 0;
    for id in
        select s.queue_id from mend._queue s where only_queue is null and s.queue_id <> q.queue_id order by s.queue_id
    loop
        exit when mend._subtransactions() >= 24;
        expired := mend._watchdog(scopes, max_rows - total, id);
        perform mend._subtransactions(1) where expired > 0;
        total := total + expired;
    end loop;
    return total;
end;
$$;

-- Passes locked tasks to mend._expire, in batches that fit the time that the statement has. Returns false if that time
-- has run out, in which case some of them may still be overdue.
create or replace function mend._expire_in_time(q mend._queue, ids bigint[]) returns boolean
language plpgsql as $$
declare
    began_at constant timestamptz := clock_timestamp();
    ends_at constant timestamptz := mend._stop_at();
    -- The first batch allows for the worst, which is that each task opens an incident.
    batch integer := mend._items_before(ends_at, '20 ms');
    done integer := 0;
begin
    while done < cardinality(ids) loop
        -- The end of a task in an earlier batch may have ended one in this batch.
        perform mend._expire(q, array(
            select t.task_id from mend._task t
            where t.task_id = any (ids[done + 1:done + batch]) and (done = 0 or t.state in ('waiting', 'running'))));
        if clock_timestamp() >= ends_at then
            return false;
        end if;
        done := done + batch;
        batch := least(done * 4, mend._items_before(ends_at, (clock_timestamp() - began_at) / done));
    end loop;
    return true;
end;
$$;

-- Deals with locked tasks that may be past a deadline, a lease or max_age. The first two are recorded as failures. Past
-- max_age, a task that has failed becomes a dead letter, and one that has not, such as an alert, is cancelled.
create or replace function mend._expire(q mend._queue, ids bigint[]) returns void
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    t mend._task;
    reports mend._report[];
    stale bigint[];
    unclaimed bigint[];
begin
    for t in select * from mend._task s where s.task_id = any (ids) loop
        if t.deadline_at <= now then
            reports := reports || mend._error(
                q, t.task_id, 'deadline exceeded', class => 'timeout', origin => 'deadline');
        elsif t.token is not null then
            continue when t.run_at > now;
            continue when mend._apply_pending_renewal(t);
            reports := reports || mend._error(
                q, t.task_id, 'lease expired: the worker stopped without reporting',
                class => 'timeout', origin => 'lease');
        elsif t.stale_at is not null then
            -- A pause or a change of policy may have moved `stale_at` since it was stored.
            t.stale_at := mend._stale_at(q, t, coalesce(t.failing_since, mend._due_at(t)),
                mend._policy_of_task(q, t));
            if t.stale_at is null or t.stale_at > now then
                perform mend._set_alarms(t);
            elsif t.failures = 0 then
                unclaimed := unclaimed || t.task_id;
            else
                stale := stale || t.task_id;
            end if;
        end if;
    end loop;

    if reports is not null then
        perform mend._fail(q, reports);
        -- Any task whose lease expired may be what killed its worker, so each becomes a crash suspect, which
        -- mend._lease_isolated retries alone. Alerts and a sweep's items are never isolated.
        insert into mend._crash_suspect (task_id, queue_id, failures)
        select s.task_id, s.queue_id, s.failures from mend._task s
        where s.task_id = any (array(select r.task_id from unnest(reports) r where r.origin = 'lease'))
            and s.state = 'waiting' and q.kind = 'tasks' and q.queue_id <> 0
        on conflict (task_id) do update set failures = excluded.failures, worker = null, token = null;
    end if;
    if stale is not null then
        perform mend._dead_letter(q, stale, 'stale');
    end if;
    if unclaimed is not null then
        perform mend._close(unclaimed, 'cancelled', 'Nobody claimed it in time.');
    end if;
end;
$$;

-- Raises one alert for each task that has reached `warn_at`, at 80% of the time to its deadline. Returns how many.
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
