-- Tasks that a worker keeps alive with no checkpoint or outcome: leased for three days, or put off for two weeks,
-- whether again and again or by more than a year at once.
create or replace function mend._stalled_workers(q mend._queue, scopes text[], before timestamptz)
returns setof mend._stalled
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    leased_before constant timestamptz := least(before, moment - interval '72 hours');
    put_off_before constant timestamptz := least(before, moment - interval '336 hours');
begin
    return query
    with kept as (
        select t.org, t.site, t.task_id, l.since, case when l.token is null then 'deferred' else 'running' end as cause
        from mend._lingering l
        cross join lateral (select * from mend._task s where s.task_id = l.task_id offset 0) t
        where l.queue_id = q.queue_id and l.since <= leased_before and t.checkpoints = l.checkpoints
            and (l.token = t.token
                or l.token is null and l.since <= put_off_before and t.state in ('waiting', 'running')
                    and (l.last_at >= l.since + interval '336 hours' or mend._due_at(t) > moment + interval '1 year'))
        union
        -- A lease that is long enough needs no heartbeat. Only an open task has a token, and saying that it is open
        -- would offer the planner all of _task_due.
        select t.org, t.site, t.task_id, t.run_at - t.lease, 'running'
        from mend._task t
        where t.queue_id = q.queue_id and mend._alarm_at(t) > moment + interval '24 hours'
            and t.token is not null and t.run_at - t.lease <= leased_before
    )
    select k.org, k.cause, min(k.since), min(k.task_id), format(
        '%s %s with no checkpoint or outcome',
        mend._counted(count(distinct k.task_id), 'task has', 'tasks have'),
        case k.cause when 'running' then 'been running' else 'been put off' end)
    from kept k
    where mend._covers(scopes, k.org, k.site) and not mend._is_paused(q, k.org, k.site)
    group by k.org, k.cause;
end;
$$;
