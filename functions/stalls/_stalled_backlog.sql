-- Tasks that have been due since `before`, and that nothing has worked on. It is one stall for the whole queue, but for
-- an org that has settings of its own, or that has been passed over all that time while others' tasks succeeded.
-- A backlog that is being worked off is no stall until it is two weeks old.
create or replace function mend._stalled_backlog(q mend._queue, scopes text[], before timestamptz)
returns setof mend._stalled
language plpgsql as $$
declare
    long_ago constant timestamptz := mend.now() - interval '336 hours';
    -- Time spent paused does not count. The scopes are the keys of an object, where one is found without a scan.
    resting constant jsonb := (
        select coalesce(jsonb_object_agg(p.scope, true), '{}') from mend._pause p
        where p.queue_id = q.queue_id and (p.paused_at is not null or p.resumed_at > before));
begin
    if resting ?| mend._enclosing(q.org, q.site) then
        return;
    end if;

    return query
    with due as (
        (
            select t.task_id, t.org, t.run_at as since from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= before and t.state = 'waiting'
                and mend._covers(scopes, t.org, t.site) and not resting ?| mend._enclosing(t.org, t.site)
            order by t.run_at limit 10000
        )
        union all
        select t.task_id, t.org, p.due_since
        from mend._line l
        cross join lateral (
            select * from mend._parked s where s.line_id = l.line_id and s.due_since <= before
            order by s.due_since limit 10000
        ) p
        cross join lateral (select * from mend._task s where s.task_id = p.task_id offset 0) t
        where l.queue_id = q.queue_id and mend._is_parked(t) and t.due_since = p.due_since
            and mend._covers(scopes, t.org, t.site) and not resting ?| mend._enclosing(t.org, t.site)
    ),
    moving as materialized (
        select distinct coalesce(s.org, '') as org
        from (
            select t.org, t.state from mend._task t
            where t.queue_id = q.queue_id and t.closed_at between before and 'infinity'
            order by t.closed_at desc limit 10000
        ) s
        where s.state = 'succeeded'
    ),
    orgs as (
        select d.org, min(d.since) as since, count(*) as tasks,
            (array_agg(d.task_id order by d.since, d.task_id))[1] as task_id,
            coalesce(d.org, '') in (select m.org from moving m) as is_moving,
            coalesce(d.org in (select l.org from mend._ladder l where l.queue_id = q.queue_id), false) as has_settings
        from due d
        group by d.org
    ),
    stuck as (
        select case when o.has_settings or is_passed_over then o.org else q.org end as org,
            min(o.since) as since, sum(o.tasks)::bigint as tasks, (array_agg(o.task_id order by o.since))[1] as task_id
        from orgs o
        cross join lateral (
            select not o.is_moving and exists (select from moving) and exists (
                select from mend._task t
                where t.queue_id = q.queue_id and t.closed_at between o.since and before and t.state = 'succeeded')
        ) p (is_passed_over)
        where is_passed_over or o.since <= long_ago or not exists (select from moving)
            or o.has_settings and not o.is_moving
        group by 1
    )
    select s.org, 'backlog', s.since, s.task_id, format(
        '%s due and not started: %s',
        case when s.tasks >= 10000 then 'At least ' else '' end || mend._counted(s.tasks, 'task is', 'tasks are'),
        coalesce(
            (select rtrim(string_agg(why, ' '), '.') from mend._task t, mend._why_held(q, t) why
                where t.task_id = s.task_id),
            case when (mend._door(q)).leases then 'no worker is claiming' else 'no poll is putting rows back' end))
    from stuck s;
end;
$$;
