-- Advice to set a rate limit a tenth below what the provider accepted while it was refusing calls.
-- A table gets none: its worker makes each first call without asking, and those that succeed are not seen.
create or replace function mend._advise_limit(q mend._queue, since timestamptz) returns setof mend._advice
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
    from mend._recent_failures(q, since) f
    where f.class = 'rate_limited';
    if refused.calls < 20 or refused.tasks < 10 or not (mend._door(q)).leases then
        return;
    end if;
    q.org := coalesce(q.org, refused.org);

    foreach unit in array '{second,minute}'::text[] loop
        length := ('1 ' || unit)::interval;
        select
            count(*) as periods, count(*) filter (where s.calls > 0) as mixed_periods, sum(s.calls) as calls,
            count(distinct date_bin('1 minute', r.period, timestamptz 'epoch')) as minutes, sum(r.calls) as refusals,
            percentile_disc(0.5) within group (order by s.calls) filter (where s.calls > 0) as usual
        into accepted
        from (
            select date_bin(length, moment, timestamptz 'epoch') as period, count(*) as calls
            from unnest(refused.times) moment group by 1 order by 1 desc limit 60
        ) r
        cross join lateral (
            select count(*) as calls from mend._successes(q, r.period, r.period + length - interval '1 us', 100000)
        ) s;
        -- A provider that counts by the second accepts some calls and refuses others in second after second.
        exit when accepted.mixed_periods >= greatest(accepted.periods * 0.8, accepted.minutes * 5);
    end loop;
    if accepted.usual is null or accepted.refusals * 20 < accepted.calls then
        return;
    end if;

    advised := greatest(accepted.usual * 9 / 10, 1)::integer;
    limits := array(
        select l from mend._limited g join mend._limit l on l.limit_id = g.limit_id
        where g.queue_id = q.queue_id and g.scope = any (mend._enclosing(q.org, q.site))
            and (g.step is null or g.step = refused.step));
    if exists (
        select from unnest(limits) l
        where l.rate is not null and (l.per is null or l.per = 'org' and q.org is not null)
            and l.period / l.rate >= length / accepted.usual
    ) then
        return;
    end if;

    a.finding := format('The provider refuses calls for coming too fast. Limit them to %s a %s.', advised, unit);
    a.evidence := format(
        '%s of %s were rate-limited. While that went on, about %s a %s succeeded.',
        mend._counted(refused.calls, 'call', 'calls'), mend._counted(refused.tasks, 'task', 'tasks'),
        accepted.usual, unit);
    a.statement := mend._statement(
        'set_limit', q, mend._argument('step', refused.step),
        -- A name of its own leaves the limits that are there as they are.
        mend._argument('name', mend._fit(concat_ws('/', q.name, refused.step), 190) || '/429'),
        'rate => ' || advised, mend._argument('period', '1 ' || unit));
    a.fingerprints := mend._causes_among(refused.task_ids, refused.seqs);
    return next a;
end;
$$;
