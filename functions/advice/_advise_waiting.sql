-- Advice to retry a cause for longer, or null. `f` is an example of it, and `p` the policy that it has today.
create or replace function mend._advise_waiting(q mend._queue, f mend._failure, p mend.policy, cases mend._case[])
returns mend._advice
language plpgsql stable as $$
declare
    patience constant interval := mend._patience(p);
    seen record;
    needed interval;
    better mend.policy := mend._policy_for(q, f.step, 'cause_' || f.fingerprint, q.org, q.site);
    a mend._advice;
begin
    select
        count(*) filter (where c.given_up > 0) as given_up,
        count(*) filter (where c.given_up > 1 or (c.given_up > 0 and c.got_past)) as tried_again,
        count(*) filter (where c.given_up = 0 and c.got_past) as in_time,
        count(*) filter (where is_late) as late,
        percentile_disc(0.9) within group (order by c.succeeded_at - c.first_at) filter (where is_late) as late_by,
        max(c.first_at) filter (where is_late) > min(c.succeeded_at) filter (where is_late) as has_come_back,
        count(*) filter (where c.max_attempts = p.max_attempts and c.given_up > 0 and not c.got_past) as lost,
        count(*) filter (
            where c.max_attempts = p.max_attempts and c.given_up = 0 and c.attempt = c.max_attempts - 1
                and c.succeeded_at - c.first_at >= patience / 2) as just_in_time
    into seen
    from unnest(cases) c,
        -- What took over a week was mended, not waited out.
        coalesce(
            c.given_up > 0 and c.succeeded_at - c.first_at between patience + '1 s' and '168 hours', false) is_late;

    -- A bug also goes away, once, when its fix is deployed. So what may be one has to have passed twice.
    if seen.late >= 10 and seen.late * 2 >= seen.tried_again
        and (seen.has_come_back or f.class not in ('unknown', 'permanent'))
    then
        needed := seen.late_by;
        a.evidence := format(
            '%s ran out of attempts on it. %s of them succeeded later, nine in ten within %s of first failing.',
            mend._counted(seen.given_up, 'task', 'tasks'), seen.late, mend._rounded_up(needed));
    elsif seen.just_in_time >= 10 and seen.lost >= 10 and seen.just_in_time * 3 >= seen.lost then
        needed := greatest(patience * 4, '1 minute');
        a.evidence := format(
            'Of %s that came to their last attempt, %s succeeded on it and %s were given up.',
            mend._counted(seen.just_in_time + seen.lost, 'task', 'tasks'), seen.just_in_time, seen.lost);
    end if;
    if needed is null or needed > '720 hours' then
        return null;
    end if;

    -- Early retries are kept if they save a tenth of the tasks. Otherwise they are wasted calls.
    better.jitter := least(better.jitter, 0.5);
    better.max_delay := mend._rounded_up(needed / 2 / (1 - better.jitter::float8))::interval;
    better.delay := case
        when seen.in_time * 10 >= seen.in_time + seen.given_up
            then least(mend._rounded_up(p.delay)::interval, better.max_delay)
        else better.max_delay
    end;
    better.backoff := 'exponential';
    better.factor := 2;
    better.max_attempts := case when better.delay < better.max_delay then least(p.max_attempts, 20) else 1 end;
    better.max_age := null;
    while mend._patience(better) * (1 - better.jitter::float8) < needed loop
        better.max_attempts := better.max_attempts + 1;
    end loop;
    -- One to spare.
    better.max_attempts := better.max_attempts + 1;

    a.finding := format(
        '"%s" recovers, but later than the policy waits. Retry it for %s.',
        mend._cause_in_words(f), mend._rounded_up(needed));
    a.evidence := a.evidence || case
        when p.max_attempts = 1 then ' The policy never retries it.'
        else format(' The policy gives up after %s.', mend._rounded_up(patience))
    end;
    a.statement := mend._policy_for_cause(
        q, f, 'max_attempts => ' || better.max_attempts, mend._argument('backoff', better.backoff), 'factor => 2',
        mend._argument('delay', mend._rounded_up(better.delay)),
        mend._argument('max_delay', mend._rounded_up(better.max_delay)),
        'jitter => ' || better.jitter,
        case when p.max_age is not null or not (mend._door(q)).has_runs
            then mend._argument('max_age', mend._rounded_up(greatest(p.max_age, mend._patience(better) * 1.5)))
        end);
    return a;
end;
$$;
