-- Tasks that have been due since `before` while none of their org's succeeded. A backlog that is being worked off is no
-- stall until it is two weeks old. If nothing in the queue moves, that is one stall and not one for each org.
create or replace function mend._stalled_backlog(q mend._queue, scopes text[], before timestamptz)
returns setof mend._stalled
language plpgsql as $$
declare
    long_ago constant timestamptz := mend.now() - interval '336 hours';
    paused constant text[] := mend._paused(q);
begin
    if mend._covers(paused, q.org, q.site) then
        return;
    end if;

    return query
    with due as (
        (
            select t.task_id, t.org, t.run_at as since from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= before and t.state = 'waiting'
                and mend._covers(scopes, t.org, t.site) and not mend._covers(paused, t.org, t.site)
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
            and mend._covers(scopes, t.org, t.site) and not mend._covers(paused, t.org, t.site)
    ),
    moving as materialized (
        select distinct coalesce(s.org, '') as org
        from (
            select t.org, t.state from mend._task t
            where t.queue_id = q.queue_id and t.closed_at > before order by t.closed_at desc limit 10000
        ) s
        where s.state = 'succeeded'
    ),
    stuck as (
        select case when exists (select from moving) then d.org else q.org end as org,
            min(d.since) as since, count(*) as tasks, (array_agg(d.task_id order by d.since, d.task_id))[1] as task_id
        from due d
        where d.since <= long_ago or coalesce(d.org, '') not in (select m.org from moving m)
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
