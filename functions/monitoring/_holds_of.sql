-- The gates that hold back a queue's tasks within `scopes`. It goes by the tasks and not by the lines, since a gate
-- before the whole queue has no line, and a task in one line may be held by other gates too.
create or replace function mend._holds_of(q mend._queue, scopes text[]) returns table (
    org text, site text, step text, kind text, name text, tasks bigint, opens_at timestamptz, reason text
)
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    unrestricted constant boolean := '' = any (scopes);
begin
    return query
    with due as (
        select t.org, t.site, t.step, null as stopped_at, t.failing_since
        from mend._task t
        where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= moment and t.state = 'waiting'
        union all
        select t.org, t.site, t.step, (l.gate).step, t.failing_since
        from mend._line l
        cross join lateral (select * from mend._parked s where s.line_id = l.line_id offset 0) p
        cross join lateral (select * from mend._task s where s.task_id = p.task_id offset 0) t
        where l.queue_id = q.queue_id and t.state = 'waiting' and t.run_at = 'infinity' and t.due_since = p.due_since
    ),
    lanes as (
        select d.org, d.site, d.step, d.stopped_at, d.failing_since is not null as is_retry, count(*) as tasks
        from due d
        where unrestricted or mend._covers(scopes, d.org, d.site)
        group by 1, 2, 3, 4, 5
        union all
        -- A sweep's rows are not tasks until they go out, so its gates may hold work that cannot be counted.
        select q.org, q.site, null, null, false, 0 where (mend._door(q)).has_runs
    ),
    gates as (
        select g as gate, sum(l.tasks)::bigint as tasks
        from lanes l
        cross join unnest(mend._gates(q, l.org, l.site, array['', l.step, l.stopped_at], l.is_retry)) g
        where l.tasks > 0 or g.is_wide
        group by 1
    )
    select d.org, d.site, (g.gate).step, d.kind, d.name, g.tasks, d.opens_at, d.reason
    from gates g
    cross join mend._describe_gate(g.gate) d;
end;
$$;
