-- Stalls: work that has stopped moving with no incident to show for it, such as a backlog that no worker claims.
-- `_stalls` works out a queue's present stalls from its state. For the planner idioms, see "Planner idioms" in
-- docs/CONTRIBUTING.md.

-- A queue's present stalls within `scopes`; a new kind of stall is added here. Each raises an alert. Each also fails
-- the health check `stalled`, but for a pause and for a dead poller, which has a check of its own. Queue 0, which is
-- `mend.alerts`, stands for the poller itself.
create or replace function mend._stalls(q mend._queue, scopes text[]) returns setof mend._stall_report
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    -- The shortest `stalled_after` in the queue finds the candidates. Each org's own is applied at the end.
    shortest_wait constant interval := least(
        (mend._escalation_for(q.queue_id, q.org, q.site)).stalled_after,
        (select min(l.stalled_after) from mend._escalation l where l.queue_id = q.queue_id));
begin
    if q.queue_id = 0 then
        return query select * from mend._stalled_poller() where '' = any (scopes);
        return;
    end if;

    return query
    select s.* from (
        select * from mend._stalled_backlog(q, scopes, now - shortest_wait) where not (mend._kind(q)).has_runs
        union all
        select * from mend._stalled_sweep(q, scopes, now - shortest_wait) where (mend._kind(q)).has_runs
        union all
        select * from mend._stalled_workers(q, scopes, now - shortest_wait) where (mend._kind(q)).leases
        union all
        -- A failed row becomes a task only when a poll reads the table, so a table that nobody polls shows no backlog.
        select q.org, 'table', coalesce(l.looked_at, q.source_set_at), null::bigint,
            format('Its table is not being read, since role %I does not call mend.poll', q.run_as)
        from mend._watch w
        left join mend._read_state l on l.queue_id = w.queue_id
        where w.queue_id = q.queue_id and mend._covers(scopes, q.org, q.site) and not mend._has_live_poller(q)
        union all
        select p.org, 'pause', min(p.paused_at), null::bigint,
            concat('It is still paused', ' for ' || p.org, ' (' || min(p.reason) || ')')
        from mend._pause p
        where q.is_paused and p.queue_id = q.queue_id and p.paused_at is not null
            and mend._covers(scopes, p.org, p.site)
        group by p.org
    ) s
    where s.since + (mend._escalation_for(q.queue_id, s.org, q.site)).stalled_after <= now
        or s.cause in ('failed_run', 'missing_run')
    union all
    select q.org, 'trial', l.held_since - interval '1 hour',
        (select r.task_id from mend._trial_row r where r.queue_id = q.queue_id order by r.requeued_at limit 1),
        'No worker has taken a requeued row, so further rows wait. Check that a worker polls the table and that the '
            'requeue makes a row runnable, then redrive or register the table again'
    from mend._read_state l
    where l.queue_id = q.queue_id and l.held_since is not null and mend._covers(scopes, q.org, q.site);
end;
$$;

-- No poller of all orgs is running, or every poll for a quarter of an hour has had to skip a phase.
create or replace function mend._stalled_poller() returns setof mend._stall_report
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    last_poll constant record := mend._last_poll(array['']);
    -- If it has never run, it counts as last seen ten minutes after the first task, which leaves time to set it up.
    seen_at_last constant timestamptz := coalesce(last_poll.ran_at, (
        select t.created_at + interval '10 minutes' from mend._task t
        where t.task_id = (select min(s.task_id) from mend._task s)));
begin
    return query
    select null::text, 'poller', seen_at_last, null::bigint, 'mend.poll is not running, so nothing expires or escalates'
    where not last_poll.is_running and (last_poll.ran_at is not null or seen_at_last <= now - interval '5 minutes')
    union all
    select null, 'skipped', min(p.skipping_since), null, 'Every poll reports ' || string_agg(distinct p.skipped, '; ')
    from mend._poller p
    where p.seen_at >= p.skipping_since + interval '15 minutes' and p.seen_at > now - interval '24 hours'
    having count(*) > 0;
end;
$$;

-- Tasks that have been due since `before`, and that nothing has worked on. They make one stall for the whole queue. An
-- org gets a stall of its own if it has escalation settings of its own, or if it has been passed over all that time
-- while other orgs made progress. A backlog that is being worked off is no stall until it is two weeks old.
create or replace function mend._stalled_backlog(q mend._queue, scopes text[], before timestamptz)
returns setof mend._stall_report
language plpgsql as $$
declare
    long_ago constant timestamptz := mend.now() - interval '336 hours';
    -- The scopes that have been paused at any time since `before`, since time spent paused does not count. They are the
    -- keys of an object, in which a scope is found without a scan.
    paused constant jsonb := (
        select coalesce(jsonb_object_agg(p.scope, true), '{}') from mend._pause p
        where p.queue_id = q.queue_id and (p.paused_at is not null or p.resumed_at > before));
begin
    if paused ?| mend._enclosing(q.org, q.site) then
        return;
    end if;

    return query
    with due as (
        (
            select t.task_id, t.org, t.run_at as since from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= before and t.state = 'waiting'
                and mend._covers(scopes, t.org, t.site) and not paused ?| mend._enclosing(t.org, t.site)
            order by t.run_at limit 10000
        )
        union all
        select t.task_id, t.org, p.due_since
        from mend._wait_list l
        cross join lateral (
            select * from mend._blocked_task s where s.wait_list_id = l.wait_list_id and s.due_since <= before
            order by s.due_since limit 10000
        ) p
        cross join lateral (select * from mend._task s where s.task_id = p.task_id offset 0) t
        where l.queue_id = q.queue_id and mend._is_blocked(t) and t.due_since = p.due_since
            and mend._covers(scopes, t.org, t.site) and not paused ?| mend._enclosing(t.org, t.site)
    ),
    moving as materialized (
        select distinct coalesce(p.org, '') as org from mend._progress_between(q.queue_id, before, 'infinity') p (org)
    ),
    orgs as (
        select d.org, min(d.since) as since, count(*) as tasks,
            (array_agg(d.task_id order by d.since, d.task_id))[1] as task_id,
            coalesce(d.org, '') in (select m.org from moving m) as is_moving,
            coalesce(d.org in (select l.org from mend._escalation l where l.queue_id = q.queue_id), false)
                as has_settings
        from due d
        group by d.org
    ),
    stuck as (
        select case when o.has_settings or is_passed_over then o.org else q.org end as org,
            min(o.since) as since, sum(o.tasks)::bigint as tasks, (array_agg(o.task_id order by o.since))[1] as task_id
        from orgs o
        cross join lateral (
            select not o.is_moving and exists (select from moving)
                and exists (select from mend._progress_between(q.queue_id, o.since, before))
        ) p (is_passed_over)
        where is_passed_over or o.since <= long_ago or not exists (select from moving)
            or o.has_settings and not o.is_moving
        group by 1
    )
    select s.org, 'backlog', s.since, s.task_id, format(
        '%s due and not started: %s',
        case when s.tasks >= 10000 then 'At least ' else '' end || mend._pluralize(s.tasks, 'task is', 'tasks are'),
        coalesce(
            (select rtrim(string_agg(why, ' '), '.') from mend._task t, mend._why_held(q, t) why
                where t.task_id = s.task_id),
            case when (mend._kind(q)).leases then 'no worker is claiming' else 'no poll is requeuing rows' end))
    from stuck s;
end;
$$;

-- The org of each of a queue's latest steps saved and tasks closed between two times. A task that was cancelled or
-- resolved is left out, since a person can do that while no worker runs. The planner inlines this, so a caller that
-- asks only whether there is any progress reads no more than the first.
create or replace function mend._progress_between(queue bigint, since timestamptz, until timestamptz)
returns setof text
language sql stable as $$
    select closed.org from (
        select t.org, t.state from mend._task as t
        where t.queue_id = queue and t.closed_at between since and until
        order by t.closed_at desc limit 10000
    ) as closed
    where closed.state = 'succeeded'
    union all
    (
        select c.org from mend._checkpoint as c
        where c.queue_id = queue and c.saved_at between since and until
        order by c.saved_at desc limit 10000
    );
$$;

-- Tasks that a worker keeps alive with no checkpoint or outcome: leased for three days, or deferred for two weeks,
-- whether again and again or by more than a year at once.
create or replace function mend._stalled_workers(q mend._queue, scopes text[], before timestamptz)
returns setof mend._stall_report
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    leased_before constant timestamptz := least(before, now - interval '72 hours');
    deferred_before constant timestamptz := least(before, now - interval '336 hours');
begin
    return query
    with kept as (
        select t.org, t.site, t.task_id, l.since, case when l.token is null then 'deferred' else 'running' end as cause
        from mend._no_progress l
        cross join lateral (select * from mend._task s where s.task_id = l.task_id offset 0) t
        where l.queue_id = q.queue_id and l.since <= leased_before and t.checkpoints = l.checkpoints
            and (l.token = t.token
                or l.token is null and l.since <= deferred_before and t.state in ('waiting', 'running')
                    and (l.last_at >= l.since + interval '336 hours' or mend._due_at(t) > now + interval '1 year'))
        union
        -- A very long lease needs no heartbeat, so it has no row of _no_progress. Only an open task has a token, and
        -- `closed_at is null` would let the planner read all of _task_due.
        select t.org, t.site, t.task_id, t.run_at - t.lease, 'running'
        from mend._task t
        where t.queue_id = q.queue_id and mend._alarm_at(t) > now + interval '24 hours'
            and t.token is not null and t.run_at - t.lease <= leased_before
    )
    select k.org, k.cause, min(k.since), min(k.task_id), format(
        '%s %s with no checkpoint or outcome',
        mend._pluralize(count(distinct k.task_id), 'task has', 'tasks have'),
        case k.cause when 'running' then 'been running' else 'been put off' end)
    from kept k
    where mend._covers(scopes, k.org, k.site) and not mend._is_paused(q, k.org, k.site)
    group by k.org, k.cause;
end;
$$;

create or replace function mend._stall_in_words(s mend._stall_report) returns text
language sql as $$
    select format('%s (for %s)', s.detail, mend._in_words(mend.now() - s.since));
$$;
