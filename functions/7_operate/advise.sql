-- Advice on a queue's settings, drawn from its last 30 days of history. `advise` calls each adviser for each queue and
-- scope. An adviser returns `mend._advice` rows (a finding, its evidence and a statement to paste), or nothing if the
-- evidence is thin. The advisers here judge the queue as a whole: its breaker, rate limit, lease and a sweep's
-- spending. Those that judge one cause are in advise_retries.sql.

create or replace function mend.advise(queue text default null, fingerprint text default null)
returns setof mend.advice
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_custom_plan set jit = off set work_mem = '64MB'
as $$
declare
    scopes constant text[] := mend._require_scopes('viewer');
    since constant timestamptz := mend.now() - interval '720 hours';
    q mend._queue;
    scope mend._scope;
begin
    perform mend._check_fingerprint(fingerprint);
    for q in select * from mend._queues_to_read(queue, scopes) loop
        -- Each of the caller's widest scopes is advised from its own history, with statements for that scope.
        for scope in
            with own_scopes as (
                select distinct
                    coalesce(q.org, nullif(split_part(s, chr(31), 1), '')) as org,
                    coalesce(q.site, nullif(split_part(s, chr(31), 2), '')) as site
                from unnest(scopes) s
                where mend._overlaps(array[s], q.org, q.site)
            )
            select * from own_scopes p
            where not exists (
                select from own_scopes wider
                where wider is distinct from p
                    and mend._covers(array[mend._scope_key(wider.org, wider.site)], p.org, p.site))
            order by p.org, p.site
        loop
            return query
            select q.name, a.finding, a.evidence, a.statement
            from (
                select * from mend._advise_on_causes(q, scope, since, fingerprint)
                union all
                select * from mend._advise_breaker(q, scope, since)
                union all
                select * from mend._advise_limit(q, scope, since)
                union all
                select * from mend._advise_lease(q, scope, since)
                union all
                select * from mend._advise_on_spending(q, scope, since)
            ) a
            where fingerprint is null or fingerprint = any (a.fingerprints);
        end loop;
    end loop;
end;
$$;

comment on function mend.advise is
'What the last 30 days of a queue, or of every queue, say should change: each finding with its evidence and a '
'statement to paste. With `fingerprint`, only what applies to that cause. It changes nothing, and with too '
'little evidence it says nothing. Role: viewer.';

-- Advice to set a breaker, if most failures that no breaker covers come in bursts which outlast a retry. A burst is
-- five minutes in which ten tasks or more failed, and their orgs had no more successes than failures.
create or replace function mend._advise_breaker(q mend._queue, scope mend._scope, since timestamptz)
returns setof mend._advice
language plpgsql stable as $$
declare
    seen record;
    a mend._advice;
begin
    with unprotected as materialized (
        select f.task_id, f.seq, f.org, f.step, f.class, f.attempt, f.failed_at, f.retry_at,
            date_bin('5 minutes', f.failed_at, timestamptz 'epoch') as period
        from mend._recent_failures(q, scope, since) f
        where f.class not in ('permanent', 'rate_limited', 'auth', 'quota') and not mend._is_lost_lease(f.message)
            and not exists (
                select from mend._breaker_binding g
                where g.queue_id = q.queue_id and g.scope = any (mend._enclosing(f.org, f.site))
                    and (g.step is null or g.step = f.step))
    ),
    busiest as (
        select u.period, count(*) as failures, count(distinct u.task_id) as tasks, min(u.failed_at) as first_at,
            max(u.failed_at) as last_at, array_agg(distinct coalesce(u.org, '') collate "C") as orgs
        from unprotected u
        group by u.period
        having count(distinct u.task_id) >= 10
    ),
    bursts as materialized (
        select b.period, b.tasks, s.own, s.others
        from busiest b
        cross join lateral (
            select count(*) filter (where coalesce(t.org, '') = any (b.orgs)) as own,
                count(*) filter (where coalesce(t.org, '') <> all (b.orgs)) as others
            from mend._successes(q, scope, b.first_at, b.last_at, (b.failures * 3)::integer) t
        ) s
        where s.own <= b.failures
    )
    select
        count(*) as failures, count(distinct u.task_id) as tasks, max(b.tasks) as worst,
        count(*) filter (where u.attempt > 1) as retries, count(*) filter (where u.retry_at is null) as given_up,
        count(*) filter (where u.class in ('transient', 'timeout')) as temporary_failures,
        case when count(u.step) = count(*) and min(u.step) = max(u.step) then min(u.step) end as step,
        bool_or(b.others > 0 and u.org is not null) as spares_others,
        array_agg(u.task_id) as task_ids, array_agg(u.seq) as seqs,
        (select count(*) from bursts) as periods, (select sum(own) from bursts) as successes,
        (select count(*) from unprotected) as all_failures,
        (select mend.now() - min(failed_at) from unprotected) as watched_for
    into seen
    from unprotected u join bursts b on b.period = u.period;

    if seen.tasks < 20 or seen.retries < 10 or seen.failures * 2 < seen.all_failures
        -- Bursts that fill over half of the time are a steady rate of failure and no outage, unless next to nothing
        -- succeeds. That exception cannot be judged for a table, where a row that succeeds at once has no task.
        or seen.periods * interval '10 minutes' > seen.watched_for
            and (seen.successes * 10 > seen.failures or not (mend._kind(q)).leases)
    then
        return;
    end if;
    -- A bug fails many tasks at once too. Its failures are not classed as temporary, and few of its tasks recover.
    if seen.temporary_failures * 2 < seen.failures and seen.tasks > 4 * (
        select count(*) from mend._task t where t.task_id = any (seen.task_ids) and t.state = 'succeeded')
    then
        return;
    end if;

    a.finding := 'Failures come in bursts across tasks. Set a breaker, so that tasks wait until an outage is over.';
    a.evidence := format(
        '%s came in bursts that hit %s, as many as %s in five minutes. %s of those calls were retries, and %s '
        'left a task with no attempt.%s',
        mend._pluralize(seen.failures, 'failure', 'failures'), mend._pluralize(seen.tasks, 'task', 'tasks'),
        seen.worst, to_char(seen.retries, 'FM999,990'), to_char(seen.given_up, 'FM999,990'),
        case when seen.spares_others then ' Other orgs'' tasks succeeded meanwhile.' end);
    a.statement := mend._statement(
        'set_breaker', q, scope, mend._argument('step', seen.step),
        mend._argument('per', case when seen.spares_others then 'org' end));
    a.fingerprints := mend._causes_among(seen.task_ids, seen.seqs);
    return next a;
end;
$$;

-- Advice to set a rate limit a tenth below what the provider accepted while it was refusing calls. A table's queue gets
-- no such advice: the application makes each row's first call without asking pg_mend, and a success leaves no task.
create or replace function mend._advise_limit(q mend._queue, scope mend._scope, since timestamptz)
returns setof mend._advice
language plpgsql stable as $$
declare
    refused record;
    accepted record;
    unit text;
    length interval;
    advised integer;
    limits mend._limit[];
    a mend._advice;
begin
    select
        count(*) as calls, count(distinct f.task_id) as tasks, array_agg(f.failed_at) as times,
        array_agg(f.task_id) as task_ids, array_agg(f.seq) as seqs,
        case when count(f.step) = count(*) and min(f.step) = max(f.step) then min(f.step) end as step,
        case when count(f.org) = count(*) and min(f.org) = max(f.org) then min(f.org) end as org
    into refused
    from mend._recent_failures(q, scope, since) f
    where f.class = 'rate_limited';
    if refused.calls < 20 or refused.tasks < 10 or not (mend._kind(q)).leases then
        return;
    end if;
    scope.org := coalesce(scope.org, refused.org);

    foreach unit in array '{second,minute}'::text[] loop
        length := ('1 ' || unit)::interval;
        select
            count(*) as periods, count(*) filter (where s.calls > 0) as mixed_periods, sum(s.calls) as calls,
            count(distinct date_bin('1 minute', r.period, timestamptz 'epoch')) as minutes, sum(r.calls) as refusals,
            percentile_disc(0.5) within group (order by s.calls) filter (where s.calls > 0) as usual
        into accepted
        from (
            select date_bin(length, refused_at, timestamptz 'epoch') as period, count(*) as calls
            from unnest(refused.times) refused_at group by 1 order by 1 desc limit 60
        ) r
        cross join lateral (
            select count(*) as calls
            from mend._successes(q, scope, r.period, r.period + length - interval '1 us', 100000)
        ) s;
        -- A provider that counts by the second accepts some calls and refuses others in second after second.
        exit when accepted.mixed_periods >= greatest(accepted.periods * 0.8, accepted.minutes * 5);
    end loop;
    if accepted.usual is null or accepted.refusals * 20 < accepted.calls then
        return;
    end if;

    advised := greatest(accepted.usual * 9 / 10, 1)::integer;
    limits := array(
        select l from mend._limit_binding g join mend._limit l on l.limit_id = g.limit_id
        where g.queue_id = q.queue_id and g.scope = any (mend._enclosing(scope.org, scope.site))
            and (g.step is null or g.step = refused.step));
    if exists (
        select from unnest(limits) l
        where l.rate is not null and (l.per is null or l.per = 'org' and scope.org is not null)
            and l.period / l.rate >= length / accepted.usual
    ) then
        return;
    end if;

    a.finding := format('The provider refuses calls for coming too fast. Limit them to %s a %s.', advised, unit);
    a.evidence := format(
        '%s of %s were rate-limited. While that went on, about %s a %s succeeded.',
        mend._pluralize(refused.calls, 'call', 'calls'), mend._pluralize(refused.tasks, 'task', 'tasks'),
        accepted.usual, unit);
    a.statement := mend._statement(
        'set_limit', q, scope, mend._argument('step', refused.step),
        -- The new limit has a name of its own, so that the statement does not overwrite an existing one.
        mend._argument('name', mend._fit(concat_ws('/', q.name, refused.step), 190) || '/429'),
        'rate => ' || advised, mend._argument('period', '1 ' || unit));
    a.fingerprints := mend._causes_among(refused.task_ids, refused.seqs);
    return next a;
end;
$$;

-- Advice to lengthen the lease. A worker that is killed loses leases too, so lost leases alone prove nothing. Either
-- tasks that succeed must come close to the end of their lease, or the same tasks must lose it again and again.
create or replace function mend._advise_lease(q mend._queue, scope mend._scope, since timestamptz)
returns setof mend._advice
language plpgsql stable as $$
declare
    lost record;
    done record;
    advised text;
    a mend._advice;
begin
    if not exists (select from mend._recent_failures(q, scope, since) f where mend._is_lost_lease(f.message)) then
        return;
    end if;
    -- Only what happened since the queue's lease was last changed is evidence about today's lease.
    select greatest(since, max(s.acted_at) + interval '1 us') into since
    from (
        select l.acted_at, l.detail ->> 'lease' as lease, lag(l.detail ->> 'lease') over (order by l.audit_id) as former
        from mend._audit l
        where l.queue = q.name and l.action = 'create_queue' and l.detail ->> 'lease' is not null
    ) s
    where s.lease is distinct from s.former;

    select
        count(*) as tasks, count(*) filter (where s.times > 1) as repeaters,
        count(*) filter (where t.state = 'succeeded') as recovered, mode() within group (order by t.lease) as lease,
        array_agg(s.task_id) as task_ids, array_agg(s.seq) as seqs
    into lost
    from (
        select f.task_id, count(*) as times, max(f.seq) as seq from mend._recent_failures(q, scope, since) f
        where mend._is_lost_lease(f.message) group by f.task_id
    ) s
    join mend._task t on t.task_id = any (array[s.task_id]);
    if lost.tasks < 10 then
        return;
    end if;

    -- A task that succeeds keeps, in run_at, when its lease would have ended.
    select count(*) filter (where used >= lost.lease * 0.75) as close_calls, max(used) as longest into done
    from mend._successes(q, scope, since, 'infinity', 5000) t, greatest(t.closed_at - (t.run_at - t.lease), '0') used
    where t.lease = lost.lease and (t.failures = 0 or t.class = 'timeout');
    if done.close_calls < 5 and (lost.repeaters < 10 or lost.repeaters * 2 < lost.tasks) then
        return;
    end if;

    advised := mend._rounded_up(least(greatest(lost.lease * 3, done.longest * 2), lost.lease * 10));
    a.finding := format('Tasks outlast their lease of %s. Lengthen it to %s.', mend._rounded_up(lost.lease), advised);
    a.evidence := format(
        '%s lost a lease, %s of them more than once, and %s later succeeded. ',
        mend._pluralize(lost.tasks, 'task', 'tasks'), lost.repeaters, lost.recovered
    ) || case
        when done.close_calls >= 5
            then format('%s that succeeded used over three quarters of the lease.', done.close_calls)
        else 'A task that crashes its worker looks the same, so check that the workers stayed up.'
    end;
    if lost.lease <> q.lease then
        a.evidence := a.evidence || ' The workers ask for that lease themselves, so change it there.';
    elsif (q.org, q.site) is distinct from (scope.org, scope.site) then
        a.evidence := a.evidence || ' The queue is shared, so have your workers pass the lease to claim or heartbeat.';
    else
        a.statement := mend._statement('create_queue', q, scope, mend._argument('lease', advised));
    end if;
    a.fingerprints := mend._causes_among(lost.task_ids, lost.seqs);
    return next a;
end;
$$;

-- Advice to give a sweep's rows fewer attempts, if most of its money goes on rows that use them all in vain.
create or replace function mend._advise_on_spending(q mend._queue, scope mend._scope, since timestamptz)
returns setof mend._advice
language plpgsql stable as $$
declare
    p constant mend.policy := mend._policy_for(q, null, null, scope.org, scope.site);
    seen record;
    advised integer;
    a mend._advice;
begin
    if not (mend._kind(q)).has_runs then
        return;
    end if;

    select
        sum(t.cost) as spent, sum(t.cost) filter (where is_lost) as wasted, count(*) filter (where is_lost) as lost,
        count(*) filter (where t.state = 'succeeded') as succeeded,
        percentile_disc(0.99) within group (order by t.attempt + 1) filter (where t.state = 'succeeded') as enough,
        array_agg(t.task_id) filter (where is_lost) as task_ids, array_agg(t.failures) filter (where is_lost) as seqs
    into seen
    from (
        select s.task_id, s.state, s.cost, s.attempt, s.failures from mend._task s
        where s.queue_id = q.queue_id and s.closed_at >= since and mend._is_within(scope, s.org, s.site)
        union all
        select s.task_id, s.state, s.cost, s.attempt, s.failures from mend._task s
        where s.queue_id = q.queue_id and s.closed_at is null and s.created_at >= since
            and mend._is_within(scope, s.org, s.site)
    ) t, coalesce(t.state in ('dead', 'wontfix') and t.attempt > 1, false) is_lost;

    -- One retry is always kept, or a short outage would end every row that it met.
    advised := greatest(seen.enough, 2);
    if seen.lost < 10 or seen.succeeded < 10 or advised >= p.max_attempts
        or not coalesce(seen.wasted * 2 > seen.spent, false)
    then
        return;
    end if;

    a.finding := format(
        'The sweep spends most of its money on rows that never succeed. Give a row %s attempts, not %s.',
        advised, p.max_attempts);
    a.evidence := format(
        '%s of %s spent (%s%%) went on %s that ran out of attempts. Of %s that succeeded, at least 99%% needed no '
        'more than %s.',
        trim_scale(round(seen.wasted, 4)), trim_scale(round(seen.spent, 4)), round(seen.wasted * 100 / seen.spent),
        mend._pluralize(seen.lost, 'row', 'rows'), mend._pluralize(seen.succeeded, 'row', 'rows'),
        mend._pluralize(seen.enough, 'attempt', 'attempts'));
    a.statement := mend._statement('set_policy', q, scope, 'max_attempts => ' || advised);
    a.fingerprints := mend._causes_among(seen.task_ids, seen.seqs);
    return next a;
end;
$$;
