-- Advice to give a sweep's rows fewer attempts, if most of its money goes on rows that use them all in vain.
create or replace function mend._advise_on_spending(q mend._queue, since timestamptz) returns setof mend._advice
language plpgsql stable as $$
declare
    p constant mend.policy := mend._policy_for(q, null, null, q.org, q.site);
    seen record;
    advised integer;
    a mend._advice;
begin
    if not (mend._door(q)).has_runs then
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
        where s.queue_id = q.queue_id and s.closed_at >= since and mend._is_within(q, s.org, s.site)
        union all
        select s.task_id, s.state, s.cost, s.attempt, s.failures from mend._task s
        where s.queue_id = q.queue_id and s.closed_at is null and s.created_at >= since
            and mend._is_within(q, s.org, s.site)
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
        mend._counted(seen.lost, 'row', 'rows'), mend._counted(seen.succeeded, 'row', 'rows'),
        mend._counted(seen.enough, 'attempt', 'attempts'));
    a.statement := mend._statement('set_policy', q, 'max_attempts => ' || advised);
    a.fingerprints := mend._causes_among(seen.task_ids, seen.seqs);
    return next a;
end;
$$;
