-- What keeps a waiting task from starting now, a sentence for each thing.
create or replace function mend._why_held(q mend._queue, t mend._task) returns setof text
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    enclosing constant text[] := mend._enclosing(t.org, t.site);
begin
    return query
    select format(
        '%s: it is due in %s.',
        case when t.class is null then 'schedule' else 'backoff' end,
        date_trunc('second', t.run_at - moment))
    where t.run_at > moment
    union all
    select format('pause: the queue is paused%s. Call mend.resume.', coalesce(' (' || p.reason || ')', ''))
    from mend._pause p
    where p.queue_id = q.queue_id and p.scope = any (enclosing) and p.paused_at is not null
    union all
    select format('breaker: %s is %s.', b.name, case
        when c.forced is not null then 'forced open. Call mend.force_breaker'
        when c.probe_at > moment then format('open, and probes in %s', date_trunc('second', c.probe_at - moment))
        else 'half open, and admits only probes' end)
    from mend._guard g
    join mend._breaker b on b.breaker_id = g.breaker_id
    join mend._circuit c on c.breaker_id = g.breaker_id
    where g.queue_id = q.queue_id and g.scope = any (enclosing) and c.forced is distinct from 'closed'
        and (c.org is null or c.org = t.org) and not mend._checkpoints(t.task_id) ? coalesce(g.step, '')
    union all
    select 'budget: the retry budget is spent for this minute.'
    from mend._retry_budget b
    where b.queue_id = q.queue_id and b.scope = any (enclosing)
        and t.failing_since is not null and mend._retries_left(b) <= 0
    union all
    select case
        when r.holds_until > moment then format('%s: the sweep is on hold.', r.stop_reason)
        else 'budget: the sweep has spent its budget.'
    end
    from mend._run r
    where r.run_id = t.run_id
        and (r.holds_until > moment or mend._affordable(jsonb_populate_record(r, '{"budget": null}')) = 0)
    union all
    select format('no poller: role %I has not called mend.%s in five minutes.', q.run_as, mend._served_by(q))
    where mend._served_by(q) is not null and not mend._is_attended(q)
    union all
    select format('drift: %s.', problem)
    from mend._drift_of(q) problem
    where problem is not null;
end;
$$;
