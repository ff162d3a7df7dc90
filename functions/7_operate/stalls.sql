-- Stalls: work that has stopped moving with no incident to show for it, such as a backlog that no worker claims.
-- `_stalls` works out a queue's present stalls from its state. `_notice_stalls` compares them with the table `_stall`,
-- which holds those already alerted on, so each raises one alert when it begins and one when it ends. `poll` enters at
-- `_seek_stalls`, and `check_poller` covers the stall that a poll cannot report, its own absence. For the planner
-- idioms, see "Planner idioms" in docs/CONTRIBUTING.md.

create or replace function mend.check_poller() returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
    if '' = any (mend._require_scopes('worker')) then
        perform mend._notice_stalls(mend._alerts_queue());
    end if;
    return not exists (select from mend._stalled_poller() s where s.cause = 'poller');
end;
$$;

comment on function mend.check_poller is
'Whether `poll` has run in the last five minutes. A dead poller cannot report itself, so call this from whatever '
'delivers the alerts: for a worker of all orgs it raises one `stalled` alert for each absence. Role: worker.';

-- The poller's maintenance job: checks the queues that lie wholly within its scopes for stalls, and returns how many
-- began or ended. A queue is checked about once a minute, and at every poll while it has a stall.
create or replace function mend._seek_stalls(scopes text[], only_queue bigint) returns integer
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    is_due boolean := true;
begin
    if only_queue is null then
        update mend._poller p set stalls_sought_at = now
        where (p.login, p.job) = (
            select s.login, s.job from mend._poller s
            where s.login = session_user and s.job = 'poll'
                and coalesce(s.stalls_sought_at not between now - interval '50 seconds' and now, true)
            for update skip locked);
        is_due := found;
    end if;

    perform mend._prune_no_progress(scopes) where is_due and only_queue is null;
    return (
        select coalesce(sum(mend._notice_stalls(q)), 0)::integer from mend._queue q
        where coalesce(q.queue_id = only_queue, true) and mend._covers(scopes, q.org, q.site)
            and (is_due or q.queue_id in (select s.queue_id from mend._stall s)));
end;
$$;

-- Raises an alert for each of a queue's stalls that is new, and another for each that is over. Returns how many.
create or replace function mend._notice_stalls(q mend._queue) returns integer
language plpgsql as $$
declare
    stalls constant mend._stall_report[] := array(select s from mend._stalls(q, array['']) s);
    s mend._stall_report;
    known mend._stall;
    total integer := 0;
begin
    -- NOT IN is hashed, and there can be a stall for each org.
    for s in
        select * from unnest(stalls) u
        where (coalesce(u.org, ''), u.cause) not in (
            select coalesce(k.org, ''), k.cause from mend._stall k where k.queue_id = q.queue_id)
    loop
        insert into mend._stall (queue_id, org, cause, noticed_at) values (q.queue_id, s.org, s.cause, mend.now())
        on conflict do nothing
        returning * into known;
        continue when not found;
        perform mend._alert(
            case when s.cause = 'pause' then 'pause_reminder' else 'stalled' end, q, s.org, q.site, null,
            mend._stall_in_words(s),
            jsonb_strip_nulls(jsonb_build_object('cause', s.cause, 'since', s.since, 'task_id', s.task_id)));
        total := total + 1;
    end loop;

    for known in
        delete from mend._stall k
        where k.queue_id = q.queue_id
            and (coalesce(k.org, ''), k.cause) not in (select coalesce(u.org, ''), u.cause from unnest(stalls) u)
        returning *
    loop
        -- Whoever ends a pause knows of it.
        perform mend._alert(
            'stall_cleared', q, known.org, q.site, null,
            format(
                'The stall (%s) is over, %s after its alert',
                known.cause, mend._in_words(mend.now() - known.noticed_at)),
            jsonb_build_object('cause', known.cause))
        where known.cause <> 'pause';
        total := total + 1;
    end loop;
    return total;
end;
$$;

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
            format('Its table is not looked at, since role %I does not call mend.poll', q.run_as)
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
    union all
    select q.org, 'trial', l.held_since - interval '1 hour',
        (select r.task_id from mend._trial_row r where r.queue_id = q.queue_id order by r.requeued_at limit 1),
        'No worker has taken a requeued row, so further rows wait. Check that a worker polls the table and that the '
            'requeue makes a row runnable, then redrive or register the table again'
    from mend._read_state l
    where l.queue_id = q.queue_id and l.held_since is not null and mend._covers(scopes, q.org, q.site);
end;
$$;

-- The poller has not run for five minutes, or every poll for a quarter of an hour has had to skip a phase.
create or replace function mend._stalled_poller() returns setof mend._stall_report
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    -- If it has never run, it counts as last seen ten minutes after the first task, which leaves time to set it up.
    last_poll constant timestamptz := coalesce(
        (select max(p.seen_at) from mend._poller p where p.job = 'poll'),
        (select t.created_at + interval '10 minutes' from mend._task t
            where t.task_id = (select min(s.task_id) from mend._task s)));
begin
    return query
    select null::text, 'poller', last_poll, null::bigint, 'mend.poll is not running, so nothing expires or escalates'
    where last_poll <= now - interval '5 minutes'
    union all
    select null, 'skipped', min(p.skipping_since), null, 'Every poll reports ' || string_agg(distinct p.skipped, '; ')
    from mend._poller p
    where p.seen_at >= p.skipping_since + interval '15 minutes' and p.seen_at > now - interval '24 hours'
    having count(*) > 0;
end;
$$;

-- Tasks that have been due since `before`, and that nothing has worked on. They make one stall for the whole queue. An
-- org gets a stall of its own if it has escalation settings of its own, or if it has been passed over all that time
-- while other orgs' tasks succeeded. A backlog that is being worked off is no stall until it is two weeks old.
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
        case when s.tasks >= 10000 then 'At least ' else '' end || mend._pluralize(s.tasks, 'task is', 'tasks are'),
        coalesce(
            (select rtrim(string_agg(why, ' '), '.') from mend._task t, mend._why_held(q, t) why
                where t.task_id = s.task_id),
            case when (mend._kind(q)).leases then 'no worker is claiming' else 'no poll is putting rows back' end))
    from stuck s;
end;
$$;

-- A sweep's rows wait for its next run, which may be days away. So a sweep has stalled only when a spending cap holds
-- it, when its runs come to nothing for three days, or when runs have stopped coming or never came.
create or replace function mend._stalled_sweep(q mend._queue, scopes text[], before timestamptz)
returns setof mend._stall_report
language plpgsql as $$
declare
    now constant timestamptz := mend.now();
    org_runs record;
    last_run mend._run;
    usual_gap interval;
    has_due_tasks boolean;
begin
    return query
    select q.org, 'sweep', q.source_set_at, null::bigint, 'No run has started'
    where q.source_set_at <= least(before, now - interval '192 hours')
        and not exists (select from mend._run r where r.queue_id = q.queue_id)
        and mend._covers(scopes, q.org, q.site) and not mend._is_paused(q, q.org, q.site);

    for org_runs in
        select r.org, max(r.run_id) as run_id, max(r.started_at) as last_at,
            coalesce(max(r.active_at) filter (where r.succeeded + r.failed > 0), min(r.started_at)) as worked_at,
            count(distinct date_bin('24 hours', r.started_at, now)) as days, min(r.started_at) as first_at,
            count(*) as runs
        from (select * from mend._run s where s.queue_id = q.queue_id order by s.finished_at desc limit 10000) r
        where mend._covers(scopes, r.org, r.site) and not mend._is_paused(q, r.org, r.site)
        group by r.org
    loop
        continue when org_runs.worked_at > before;
        select * into last_run from mend._run r where r.run_id = org_runs.run_id;
        last_run.budget := null;
        usual_gap := (org_runs.last_at - org_runs.first_at) / greatest(org_runs.days - 1, 1);
        has_due_tasks := exists (
            select from mend._task t
            where t.queue_id = q.queue_id and t.closed_at is null and t.run_at <= now
                and t.created_at <= now - interval '72 hours' and (org_runs.org is null or t.org = org_runs.org));

        if last_run.stop_reason = 'budget' and mend._affordable(last_run) = 0 then
            return next (org_runs.org, 'sweep'::text, org_runs.worked_at, null::bigint,
                'Its spending cap is reached, and rows are waiting'::text)::mend._stall_report;
        elsif org_runs.last_at - org_runs.worked_at >= '72 hours' and (
            last_run.stop_reason is not null or has_due_tasks or 'abandoned' = (
                select r.status from mend._run r
                where r.queue_id = q.queue_id and r.org is not distinct from org_runs.org
                    and r.finished_at > org_runs.worked_at
                order by r.finished_at desc limit 1))
        then
            return next (org_runs.org, 'sweep'::text, org_runs.worked_at, null::bigint,
                concat('Its runs end with nothing done', ' (' || last_run.stop_reason || ')'))::mend._stall_report;
        -- Runs have stopped coming. But a few runs that left no work behind were a one-off job, and are no stall.
        elsif org_runs.last_at + greatest(least(3 * usual_gap, '672 hours'), 1.25 * usual_gap, '192 hours') <= now
            and (org_runs.days >= 3 or org_runs.runs >= 10 or last_run.stop_reason is not null or has_due_tasks)
        then
            return next (org_runs.org, 'sweep'::text, org_runs.last_at, null::bigint,
                'No run has started'::text)::mend._stall_report;
        end if;
    end loop;
end;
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
