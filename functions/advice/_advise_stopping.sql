-- Advice to stop retrying a cause, or null. `f` is an example of it, and `p` the policy that it has today.
create or replace function mend._advise_stopping(q mend._queue, f mend._failure, p mend.policy, cases mend._case[])
returns mend._advice
language plpgsql stable as $$
declare
    seen record;
    has_lasted boolean;
    others_succeed boolean;
    a mend._advice;
begin
    select
        count(*) filter (where c.given_up > 0 and c.failures > 1) as given_up, sum(c.failures - 1) as retries,
        bool_or(c.got_past) as has_passed, min(c.first_at) as first_at, max(c.last_at) as last_at
    into seen
    from unnest(cases) c;
    if p.max_attempts = 1 or seen.given_up < 20 or seen.has_passed then
        return null;
    end if;

    -- Nothing recovers during an outage either. What reads like one needs both signs that it is not.
    has_lasted := seen.last_at - seen.first_at >= '24 hours';
    others_succeed := (select count(*) = 5 from mend._successes(q, seen.first_at, seen.last_at, 5));
    if has_lasted::integer + others_succeed::integer < 1 + (f.class in ('transient', 'timeout'))::integer then
        return null;
    end if;

    a.finding := format('"%s" never recovers. Stop retrying it.', mend._cause_in_words(f));
    a.evidence := format(
        '%s ran out of attempts on it over %s%s. None of %s got past it.',
        mend._counted(seen.given_up, 'task', 'tasks'), mend._in_words(seen.last_at - seen.first_at),
        case when others_succeed then ', while others succeeded' end, mend._counted(seen.retries, 'retry', 'retries'));
    a.statement := case
        -- A permanent failure also undoes a task's steps, which is more than this advice means.
        when exists (
            select from mend._compensation c
            where c.queue_id = q.queue_id and mend._reaches(array[mend._scope(q.org, q.site)], c.org, c.site)
        ) or (mend._policy_for(q, f.step, 'permanent', q.org, q.site)).max_attempts > 1
            then mend._policy_for_cause(q, f, 'max_attempts => 1')
        else mend._rule_for_cause(q, f, 'permanent')
    end;
    return a;
end;
$$;
