-- What keeps a waiting task from starting now, a sentence for each thing.
create or replace function mend._why_held(q mend._queue, t mend._task) returns setof text
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    -- Its start, its kind of job, and the steps that it has yet to do.
    steps constant text[] := array['', t.step] || array(
        select s.step from (
            select g.step from unnest(mend._enclosing(t.org, t.site)) o (scope)
            cross join lateral (
                select x.step from mend._guard x where x.queue_id = q.queue_id and x.scope = o.scope
                union
                select x.step from mend._limited x where x.queue_id = q.queue_id and x.scope = o.scope
            ) g
            union
            select (l.gate).step from mend._line l
            where mend._is_parked(t) and l.queue_id = q.queue_id and (l.gate).step is not null and exists (
                select from mend._parked p
                where (p.line_id, p.due_since, p.task_id) = (l.line_id, t.due_since, t.task_id))
        ) s
        where (mend._door(q)).leases and not mend._checkpoints(t.task_id) ? s.step);
begin
    return query
    select format(
        '%s: it is due in %s.',
        case when t.class is null then 'schedule' else 'backoff' end, date_trunc('second', t.run_at - moment))
    where t.run_at > moment and not mend._is_parked(t)
    union all
    select concat(d.kind, ': ', d.reason)
    from unnest(mend._gates(q, t.org, t.site, steps, t.failing_since is not null)) g
    cross join mend._describe_gate(g) d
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
