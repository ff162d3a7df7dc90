-- Advice to set a breaker, if most failures that none guards come in bursts which outlast a retry.
-- A burst is five minutes in which ten tasks or more failed, and no more of their orgs' tasks succeeded.
create or replace function mend._advise_breaker(q mend._queue, since timestamptz) returns setof mend._advice
language plpgsql stable as $$
declare
    seen record;
    a mend._advice;
begin
    with unguarded as materialized (
        select f.task_id, f.seq, f.org, f.step, f.class, f.attempt, f.failed_at, f.retry_at,
            date_bin('5 minutes', f.failed_at, timestamptz 'epoch') as period
        from mend._recent_failures(q, since) f
        where f.class not in ('permanent', 'rate_limited', 'auth', 'quota') and not mend._is_lost_lease(f.message)
            and not exists (
                select from mend._guard g
                where g.queue_id = q.queue_id and g.scope = any (mend._enclosing(f.org, f.site))
                    and (g.step is null or g.step = f.step))
    ),
    busiest as (
        select u.period, count(*) as failures, count(distinct u.task_id) as tasks, min(u.failed_at) as first_at,
            max(u.failed_at) as last_at, array_agg(distinct coalesce(u.org, '') collate "C") as orgs
        from unguarded u
        group by u.period
        having count(distinct u.task_id) >= 10
    ),
    bursts as materialized (
        select b.period, b.tasks, s.own, s.others
        from busiest b
        cross join lateral (
            select count(*) filter (where coalesce(t.org, '') = any (b.orgs)) as own,
                count(*) filter (where coalesce(t.org, '') <> all (b.orgs)) as others
            from mend._successes(q, b.first_at, b.last_at, (b.failures * 3)::integer) t
        ) s
        where s.own <= b.failures
    )
    select
        count(*) as failures, count(distinct u.task_id) as tasks, max(b.tasks) as worst,
        count(*) filter (where u.attempt > 1) as retries, count(*) filter (where u.retry_at is null) as given_up,
        count(*) filter (where u.class in ('transient', 'timeout')) as passing,
        case when count(u.step) = count(*) and min(u.step) = max(u.step) then min(u.step) end as step,
        bool_or(b.others > 0 and u.org is not null) as spares_others,
        array_agg(u.task_id) as task_ids, array_agg(u.seq) as seqs,
        (select count(*) from bursts) as periods, (select sum(own) from bursts) as successes,
        (select count(*) from unguarded) as all_failures,
        (select mend.now() - min(failed_at) from unguarded) as watched_for
    into seen
    from unguarded u join bursts b on b.period = u.period;

    if seen.tasks < 20 or seen.retries < 10 or seen.failures * 2 < seen.all_failures
        -- With no quiet around them they are a steady trickle, unless next to nothing succeeds. That cannot be told
        -- of a table, whose first-time successes are not seen.
        or seen.periods * interval '10 minutes' > seen.watched_for
            and (seen.successes * 10 > seen.failures or not (mend._door(q)).leases)
    then
        return;
    end if;
    -- A bug fails many tasks at once too, but they stay failed.
    if seen.passing * 2 < seen.failures and seen.tasks > 4 * (
        select count(*) from mend._task t where t.task_id = any (seen.task_ids) and t.state = 'succeeded')
    then
        return;
    end if;

    a.finding := 'Failures come in bursts across tasks. Set a breaker, so that tasks wait until an outage is over.';
    a.evidence := format(
        '%s came in bursts that hit %s, as many as %s in five minutes. %s of those calls were retries, and %s '
        'left a task with no attempt.%s',
        mend._counted(seen.failures, 'failure', 'failures'), mend._counted(seen.tasks, 'task', 'tasks'), seen.worst,
        to_char(seen.retries, 'FM999,990'), to_char(seen.given_up, 'FM999,990'),
        case when seen.spares_others then ' Other orgs'' tasks succeeded meanwhile.' end);
    a.statement := mend._statement(
        'set_breaker', q, mend._argument('step', seen.step),
        mend._argument('per', case when seen.spares_others then 'org' end));
    a.fingerprints := mend._causes_among(seen.task_ids, seen.seqs);
    return next a;
end;
$$;
